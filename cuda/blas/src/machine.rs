//! What the choice of kernels depends on.

use ptx::Capabilities;
use runtime::{DeviceInfo, DeviceKind};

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
    /// A CPU whose driver turns threads into the lanes of vectors, through loops too.
    VectorisedCpu,
    /// A CPU whose driver does that only where the code between two barriers has no loop.
    PlainCpu,
}

/// The tiles for a vectorised CPU need this much.
const VECTORISED_SHARED_BYTES: u32 = 128 << 10;

impl Machine {
    pub fn of(device: &DeviceInfo) -> Self {
        let style = match device.kind {
            DeviceKind::Cpu if device.target.is_vectorised() && device.shared_bytes >= VECTORISED_SHARED_BYTES => {
                Style::VectorisedCpu
            }
            DeviceKind::Cpu => Style::PlainCpu,
            _ if device.target.has(Capabilities::MATRIX_UNITS) => Style::MatrixUnits,
            _ => Style::Gpu,
        };
        Self { style, blocks: device.compute_units.into() }
    }

    pub(crate) fn is_cpu(self) -> bool {
        matches!(self.style, Style::VectorisedCpu | Style::PlainCpu)
    }
}
