//! The environment in which libcuda takes the place of NVIDIA's libraries, and steers its compilers.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

const AUDITORS: &str = "LD_AUDIT";

/// The variables that place caches whose keys cannot tell our images from machine code, and our names for them.
const CACHES: [(&str, &str); 5] = [
    ("CACHEDB", "tinygrad/cache.db"),
    ("CUPY_CACHE_DIR", "cupy"),
    ("NUMBA_CACHE_DIR", "numba"),
    ("PYTORCH_KERNEL_CACHE_PATH", "pytorch"),
    ("TORCHINDUCTOR_CACHE_DIR", "torchinductor"),
];

/// The variables that load `libcuda` into every process, and keep the images that it makes from a real GPU.
pub fn environment(libcuda: &Path) -> Vec<(&'static str, OsString)> {
    let mut auditors = libcuda.as_os_str().to_owned();
    let inherited = env::var_os(AUDITORS).unwrap_or_default();
    // One `exec` may run another, and the library must be there only once.
    let others = env::split_paths(&inherited).filter(|other| !other.as_os_str().as_bytes().is_empty());
    for other in others.filter(|other| other.file_name() != libcuda.file_name()) {
        auditors.extend([":".into(), other.into_os_string()]);
    }
    let caches = clients_folder()
        .into_iter()
        .flat_map(|folder| CACHES.map(|(variable, name)| (variable, folder.join(name).into())));
    [(AUDITORS, auditors)].into_iter().chain(caches).collect()
}

fn clients_folder() -> Option<PathBuf> {
    let cache = crate::cache::find().ok()?;
    let folder = std::path::absolute(cache.folder().join("clients")).ok()?;
    // A client would make the cache's folder with wider permissions than ours allows, and PyTorch makes no parent of
    // its own folder. Each can report a failure itself.
    if cache.prepare().is_ok() {
        _ = fs::create_dir(&folder);
    }
    Some(folder)
}
