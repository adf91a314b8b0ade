//! What the choice of kernels depends on.

use runtime::DeviceInfo;

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub style: Style,
    /// How many blocks keep it busy.
    pub blocks: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Gpu,
    /// A GPU on which `mma` runs on matrix units.
    MatrixUnits,
    /// A CPU, whose driver turns threads into the lanes of vectors.
    Cpu,
}

/// A CPU's tiles need this much.
const CPU_SHARED_BYTES: u32 = 256 << 10;

impl Machine {
    pub fn of(device: &DeviceInfo) -> Self {
        let is_cpu = device.target.is_vectorised() && device.shared_bytes >= CPU_SHARED_BYTES;
        Self { style: if is_cpu { Style::Cpu } else { Style::Gpu }, blocks: device.compute_units.into() }
    }
}
