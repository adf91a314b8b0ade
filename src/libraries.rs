//! The folder with our libcuda, and with the libraries that pass their calls on to it.

use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::failure::Failure;

/// The name that Cargo gives the library, and the one that linked programs ask for.
pub const LIBCUDA: &str = "libcuda.so";
pub const SONAME: &str = "libcuda.so.1";

/// This program's own folder in a Cargo build, or `lib/ptx2spv` in an unpacked archive.
pub fn folder() -> Result<PathBuf, Failure> {
    let program = env::current_exe().map_err(|error| Failure::io("find", "ptx2spv".as_ref(), error))?;
    let beside = program.parent().unwrap_or(&program);
    let mut installed = [beside.to_owned(), beside.with_file_name("lib/ptx2spv")].into_iter();
    let missing = || Failure::input(format_args!("there is no {LIBCUDA}; use the archive from scripts/package.sh"));
    installed.find(|folder| folder.join(LIBCUDA).exists()).ok_or_else(missing)
}

/// Adds what Cargo does not make, unless it is there as in an archive.
pub fn complete(folder: &Path) -> io::Result<()> {
    let link = |target: &str, name: &str| match symlink(target, folder.join(name)) {
        Err(error) if !folder.join(name).exists() => Err(error),
        _ => Ok(()),
    };
    link(LIBCUDA, SONAME)?;
    for library @ stubs::Library { name, major, .. } in stubs::LIBRARIES {
        update(folder, &library.soname(), library.bytes)?;
        // The linker takes a shared library for `-lcudart_static` too.
        fs::create_dir_all(folder.join(format!("cuda-{major}")))?;
        for suffix in ["", "_static"] {
            link(&format!("../{}", library.soname()), &format!("cuda-{major}/lib{name}{suffix}.so"))?;
        }
    }
    Ok(())
}

/// A running program keeps the file that it has loaded.
pub fn update(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    if fs::read(folder.join(name)).is_ok_and(|present| present == bytes) {
        return Ok(());
    }
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    Ok(file.persist(folder.join(name)).map(drop)?)
}
