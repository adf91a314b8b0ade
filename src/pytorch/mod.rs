//! A plug-in that PyTorch finds on Python's search path. It has no variable that turns cuDNN off.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::libraries::update;

pub const SEARCH_PATH: &str = "PYTHONPATH";
/// Otherwise PyTorch gives some shapes to MAGMA, which cannot start without cuSPARSE.
pub const PREFER_CUSOLVER: &str = "TORCH_LINALG_PREFER_CUSOLVER";

/// Writes the plug-in as an installed Python package, and gives the folder that Python must search.
pub fn install(libraries: &Path) -> io::Result<PathBuf> {
    let folder = libraries.join("python");
    let metadata = folder.join("ptx2spv_torch.dist-info");
    fs::create_dir_all(&metadata)?;
    update(&folder, "ptx2spv_torch.py", include_bytes!("ptx2spv_torch.py"))?;
    update(&metadata, "METADATA", b"Metadata-Version: 2.1\nName: ptx2spv-torch\nVersion: 0\n")?;
    update(&metadata, "entry_points.txt", b"[torch.backends]\nptx2spv = ptx2spv_torch:load\n")?;
    Ok(folder)
}
