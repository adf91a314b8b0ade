//! Initialisation, and the devices that a process sees.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use runtime::DeviceInfo;

use crate::error::*;
use crate::process;

/// The version of the API that is served.
pub const DRIVER_VERSION: i32 = 13050;

/// The usual compute capability, times ten. Every instruction that it has is translated.
const CAPABILITY: u32 = ptx::fatbin::PREFERRED_SM;

/// The newest architecture among the PTX that the program has brought, or zero.
static NEWEST_PTX: AtomicU32 = AtomicU32::new(0);

/// The capability that the user has chosen, as in `8.6`.
static CHOSEN: LazyLock<Result<Option<u32>>> = LazyLock::new(|| {
    const VARIABLE: &str = runtime::variables::CAPABILITY;
    let Some(text) = std::env::var_os(VARIABLE).filter(|text| !text.is_empty()) else { return Ok(None) };
    let parts = text.to_str().and_then(|text| text.split_once('.'));
    match parts.map(|(major, minor)| [major, minor].map(str::parse::<u32>)) {
        Some([Ok(major @ 1..=99), Ok(minor @ 0..=9)]) => Ok(Some(major * 10 + minor)),
        _ => Err(CUDA_ERROR_INVALID_VALUE.explained(format_args!("{VARIABLE} must be like 8.6, not {text:?}"))),
    }
});

/// The architecture by which a fatbin's PTX is picked.
pub fn architecture() -> u32 {
    CHOSEN.clone().ok().flatten().unwrap_or(CAPABILITY)
}

/// Notes that the program has kernels whose PTX is for this architecture.
pub fn note_ptx(architecture: u32) {
    NEWEST_PTX.fetch_max(architecture, Relaxed);
}

/// The capability that the program sees. Its host code chooses kernels by this, and must not count on newer ones than
/// it has PTX for. Once told, it stays.
pub fn capability() -> u32 {
    static TOLD: OnceLock<u32> = OnceLock::new();
    *TOLD.get_or_init(|| match (&*CHOSEN, NEWEST_PTX.load(Relaxed)) {
        (Ok(None), newest @ 1..CAPABILITY) => newest,
        _ => architecture(),
    })
}

/// Whether each launch waits for its work, so that a failure shows at the call that caused it.
pub(crate) static LAUNCHES_BLOCK: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1"));

static DEVICES: OnceLock<Result<Vec<Device>>> = OnceLock::new();

pub struct Device {
    pub ordinal: i32,
    /// All contexts on the device are siblings of this one, so that they share one address space.
    pub(crate) root: runtime::Context,
}

/// Opens the device that the environment chooses, unless the process has its devices already.
pub fn initialize() -> Result {
    initialize_with(|| {
        CHOSEN.clone()?;
        // An empty list, or -1, is how people keep a program off the GPU.
        let visible = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or("0".into());
        if visible.trim().is_empty() || visible.trim().starts_with('-') {
            return Err(CUDA_ERROR_NO_DEVICE.because("CUDA_VISIBLE_DEVICES hides every device"));
        }
        Ok(vec![runtime::Device::select(None)?])
    })
}

/// Like [`initialize`], for any devices. Their order gives their ordinals.
pub fn initialize_with(choose: impl FnOnce() -> Result<Vec<runtime::Device>>) -> Result {
    let open = |(device, ordinal)| {
        let build_in_background = !*LAUNCHES_BLOCK;
        let config =
            runtime::Config { printer: process::printer(), build_in_background, ..runtime::Config::from_env()? };
        Ok(Device { ordinal, root: runtime::Context::with_config(&device, config)? })
    };
    let open_all = || choose()?.into_iter().zip(0..).map(open).collect::<Result<_>>().inspect(|_| process::start());
    DEVICES.get_or_init(open_all).as_ref().map_err(Error::clone)?;
    process::require_ready()
}

impl Device {
    pub fn all() -> Result<&'static [Self]> {
        process::require_ready()?;
        DEVICES.wait().as_deref().map_err(Error::clone)
    }

    pub fn get(ordinal: i32) -> Result<&'static Self> {
        Ok(Self::all()?.get(ordinal as usize).ok_or(CUDA_ERROR_INVALID_DEVICE)?)
    }

    /// The device with that [`Device::pci_bus_id`], of which the domain or the function may be left out.
    pub fn on_bus(id: &str) -> Result<&'static Self> {
        let matches = |own: &str| [own, &own[5..], &own[..own.len() - 2]].contains(&&*id.to_lowercase());
        Ok(Self::all()?.iter().find(|device| matches(&device.pci_bus_id())).ok_or(CUDA_ERROR_INVALID_DEVICE)?)
    }

    pub fn info(&self) -> &DeviceInfo {
        self.root.device().info()
    }

    pub fn pci_bus_id(&self) -> String {
        let [domain, bus, slot] = self.info().pci.unwrap_or_default();
        format!("{domain:04x}:{bus:02x}:{slot:02x}.0")
    }

    /// No driver says what other processes hold, so these are the bytes that this one has not taken.
    pub fn free_bytes(&self) -> u64 {
        self.info().memory_bytes.saturating_sub(self.root.allocated_bytes())
    }
}
