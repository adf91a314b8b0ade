//! The folder with our libcuda, and with the libraries that pass their calls on to it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use crate::failure::Failure;

/// The name that Cargo gives the library, and the one that linked programs ask for.
pub const LIBCUDA: &str = "libcuda.so";
pub const SONAME: &str = "libcuda.so.1";

/// This program's own folder in a Cargo build, or `lib/ptx2spv` in an unpacked archive. `cargo install` takes only the
/// program, which then unpacks its copy into the cache.
pub fn folder() -> Result<PathBuf, Failure> {
    let program = env::current_exe().map_err(|error| Failure::io("find", "ptx2spv".as_ref(), error))?;
    let beside = program.parent().unwrap_or(&program);
    let mut installed = [beside.to_owned(), beside.with_file_name("lib/ptx2spv")].into_iter();
    installed.find(|folder| folder.join(LIBCUDA).exists()).map_or_else(|| unpack(&program), Ok)
}

fn unpack(program: &Path) -> Result<PathBuf, Failure> {
    let library = embedded().ok_or_else(|| Failure::input(format_args!("a debug build needs {LIBCUDA} beside it")))?;
    let cache = crate::cache::find()?;
    // Each installation has a folder of its own, and an upgrade replaces what is in it.
    let installation = BuildHasherDefault::<DefaultHasher>::new().hash_one(program);
    let folder = cache.folder().join(format!("lib/{installation:016x}"));
    let written = cache.prepare().and_then(|()| fs::create_dir_all(&folder));
    written
        .and_then(|()| update(&folder, LIBCUDA, library))
        .and_then(|()| path::absolute(&folder))
        .map_err(|error| Failure::io("write the libraries in", &folder, error))
}

#[cfg(debug_assertions)]
fn embedded() -> Option<&'static [u8]> {
    None
}

// Unlike `include_bytes!`, the assembler does not run under `cargo check`, which makes no library.
#[cfg(not(debug_assertions))]
std::arch::global_asm!(
    ".pushsection .rodata; .globl libcuda_start, libcuda_end; .hidden libcuda_start, libcuda_end",
    concat!("libcuda_start: .incbin ", env!("QUOTED_LIBCUDA")),
    "libcuda_end: .popsection",
    options(raw)
);

#[cfg(not(debug_assertions))]
fn embedded() -> Option<&'static [u8]> {
    unsafe extern "C" {
        static libcuda_start: u8;
        static libcuda_end: u8;
    }
    let (start, end) = (&raw const libcuda_start, &raw const libcuda_end);
    // SAFETY: The file lies between the two labels, in read-only memory.
    Some(unsafe { std::slice::from_raw_parts(start, end.addr() - start.addr()) })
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
