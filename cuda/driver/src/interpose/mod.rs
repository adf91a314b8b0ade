//! Puts our libraries in the place of NVIDIA's, and makes its compilers hand out PTX for machine code.
//!
//! `ptx2spv exec` names this library in `LD_AUDIT`. The dynamic linker then loads a second copy, apart from the
//! program's own libraries, and calls the functions below, as `rtld-audit(7)` describes. Unlike a search path, this
//! reaches what is run or opened by its full path. That copy never opens a device.

mod jit_link;
mod nvcc;
mod programs;
mod search;
mod startup;

use std::ffi::{CStr, CString, OsStr, c_char, c_long};
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::Mmap;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSymbol};

const LA_ACT_CONSISTENT: u32 = 0;
const LA_FLG_BINDTO: u32 = 1;
const LA_FLG_BINDFROM: u32 = 2;

/// The public start of the dynamic linker's `link_map`. Its address is the object's cookie.
#[repr(C)]
struct Loaded {
    base: usize,
    path: *const c_char,
}

impl Loaded {
    unsafe fn path(&self) -> &Path {
        OsStr::from_bytes(CStr::from_ptr(self.path).to_bytes()).as_ref()
    }

    unsafe fn is_compiler(&self) -> bool {
        let name = self.path().file_name().unwrap_or_default().as_bytes();
        name.starts_with(b"libnvrtc") || name.starts_with(b"libnvJitLink")
    }

    /// The address of an exported function. `dlsym` cannot be used while the linker is binding a symbol.
    unsafe fn function(&self, name: &str) -> Option<usize> {
        self.inspect(|file| {
            let symbol = file.dynamic_symbols().find(|symbol| symbol.is_definition() && symbol.name() == Ok(name))?;
            Some(self.base + symbol.address() as usize)
        })
    }

    unsafe fn thread_local_bytes(&self) -> Option<u64> {
        self.inspect(|file| {
            let mut segments = file.elf_program_headers().iter();
            let segment = segments.find(|segment| segment.p_type(LittleEndian) == object::elf::PT_TLS)?;
            Some(segment.p_memsz(LittleEndian) + segment.p_align(LittleEndian))
        })
    }

    unsafe fn inspect<T>(&self, read: impl FnOnce(ElfFile64<'_, LittleEndian>) -> Option<T>) -> Option<T> {
        read(ElfFile64::parse(&*Mmap::map(&File::open(self.path()).ok()?).ok()?).ok()?)
    }
}

/// The standard library's mutex, unlike parking_lot's, needs nothing of the threads, which another C library made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[unsafe(no_mangle)]
extern "C" fn la_version(newest: u32) -> u32 {
    newest.min(2)
}

#[unsafe(no_mangle)]
extern "C" fn la_activity(_first: *const &Loaded, activity: u32) {
    if activity == LA_ACT_CONSISTENT {
        startup::end();
    }
}

/// Runs before the program's `main`.
#[unsafe(no_mangle)]
extern "C" fn la_preinit(_program: *const &Loaded) {
    nvcc::steer();
    programs::intercept();
}

/// Sees each name that a program asks for, and each path at which that is then looked for.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _asker: *const &Loaded, _stage: u32) -> *const c_char {
    let asked = Path::new(OsStr::from_bytes(CStr::from_ptr(name).to_bytes()));
    let ours = startup::LIBRARIES.get().and_then(|folder| search::replacement(asked, folder));
    // The linker neither copies nor frees it.
    ours.and_then(|ours| CString::new(ours.into_os_string().into_vec()).ok()).map_or(name, |ours| ours.into_raw())
}

/// Asks to see every binding to a compiler.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(object: &Loaded, _namespace: c_long, _cookie: *const &Loaded) -> u32 {
    startup::make_room(|| object.thread_local_bytes().unwrap_or(0));
    if object.is_compiler() { LA_FLG_BINDTO } else { LA_FLG_BINDFROM }
}

#[unsafe(no_mangle)]
extern "C" fn la_objclose(object: &&Loaded) -> u32 {
    jit_link::forget(object);
    0
}

/// Gives the address that a call or a `dlsym` gets.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_symbind64(
    symbol: &libc::Elf64_Sym,
    _index: u32,
    user: &&Loaded,
    owner: &&Loaded,
    _flags: *mut u32,
    name: *const c_char,
) -> usize {
    let replacement = match CStr::from_ptr(name).to_str() {
        _ if !owner.is_compiler() || std::ptr::eq(*user, *owner) => None,
        // NVRTC keeps the PTX that it made its machine code from, and the functions for both have one signature.
        Ok("nvrtcGetCUBIN") => owner.function("nvrtcGetPTX"),
        Ok("nvrtcGetCUBINSize") => owner.function("nvrtcGetPTXSize"),
        Ok(name) => jit_link::replacement(owner, name),
        Err(_) => None,
    };
    replacement.unwrap_or(symbol.st_value as usize)
}
