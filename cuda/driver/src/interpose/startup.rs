//! Keeps the second copy of this library from disturbing the program that it is loaded into.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::fs;
use std::mem::MaybeUninit;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::{Mutex, OnceLock};

use super::lock;

const RTLD_DL_LINKMAP: i32 = 2;
const TUNABLES: &str = "GLIBC_TUNABLES=";
const RESERVE: &str = "glibc.rtld.optional_static_tls=";
/// glibc's default for [`RESERVE`], and about as much as it always has beyond that.
const DEFAULT_RESERVE_BYTES: u64 = 512;
const SPARE_BYTES: u64 = 512;

/// The program, while none of its code has run.
struct Starting {
    environment: Vec<&'static CStr>,
    thread_local_bytes: u64,
}

static STARTING: Mutex<Option<Starting>> = Mutex::new(None);
/// The folder of this library, and of those that go with it.
pub static LIBRARIES: OnceLock<PathBuf> = OnceLock::new();

/// Its priority puts it before the runtime's constructor.
#[used]
#[unsafe(link_section = ".init_array.00090")]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) = begin;

unsafe extern "C" fn begin(_count: c_int, _arguments: *const *const c_char, environment: *const *const c_char) {
    let (mut info, mut object, mut namespace) = (MaybeUninit::uninit(), null_mut(), libc::LM_ID_BASE);
    if libc::dladdr1(begin as _, info.as_mut_ptr(), &mut object, RTLD_DL_LINKMAP) != 0 {
        libc::dlinfo(object, libc::RTLD_DI_LMID, (&raw mut namespace).cast());
    }
    if namespace != libc::LM_ID_BASE && !environment.is_null() {
        let own = Path::new(OsStr::from_bytes(CStr::from_ptr(info.assume_init().dli_fname).to_bytes()));
        LIBRARIES.get_or_init(|| own.with_file_name(""));
        let entries = (0..).map(|index| *environment.add(index)).take_while(|entry| !entry.is_null());
        let environment = entries.map(|entry| CStr::from_ptr(entry)).collect();
        *lock(&STARTING) = Some(Starting { environment, thread_local_bytes: 0 });
        // The variables are meant for the first copy, such as the one that starts a worker. This copy has a C library
        // of its own, so the program keeps them.
        libc::clearenv();
    }
}

/// The program's code is about to run.
pub fn end() {
    *lock(&STARTING) = None;
}

/// Makes room for a library's thread-local variables.
///
/// With an auditor, glibc lays out that storage before it loads the program's libraries, and some, such as jemalloc and
/// the sanitizers, then fail to load. Nothing has run yet, so the program can start again with a larger reserve.
pub fn make_room(bytes: impl FnOnce() -> u64) {
    let Some(Starting { environment, thread_local_bytes }) = &mut *lock(&STARTING) else { return };
    *thread_local_bytes += bytes();
    let tunables = environment.iter().find_map(|entry| entry.to_str().ok()?.strip_prefix(TUNABLES));
    let settings = Vec::from_iter(tunables.unwrap_or_default().split(':').filter(|setting| !setting.is_empty()));
    let reserve = settings.iter().rev().find_map(|setting| setting.strip_prefix(RESERVE)?.parse::<u64>().ok());
    if *thread_local_bytes > reserve.unwrap_or(DEFAULT_RESERVE_BYTES).saturating_add(SPARE_BYTES) {
        let larger = format!("{RESERVE}{}", *thread_local_bytes + DEFAULT_RESERVE_BYTES);
        restart(environment, format!("{TUNABLES}{}", [&settings[..], &[&larger]].concat().join(":")));
    }
}

/// Returns only if it cannot. `Command` would also reset signals.
fn restart(environment: &[&CStr], tunables: String) -> Option<()> {
    let program = CString::new(fs::read_link("/proc/self/exe").ok()?.into_os_string().into_vec()).ok()?;
    let (line, tunables) = (fs::read("/proc/self/cmdline").ok()?, CString::new(tunables).ok()?);
    let arguments = line.strip_suffix(&[0]).map(|_| line.split_inclusive(|&byte| byte == 0))?;
    let arguments = Vec::from_iter(arguments.map(|argument| argument.as_ptr().cast()).chain([null()]));
    let others = environment.iter().filter(|entry| !entry.to_bytes().starts_with(TUNABLES.as_bytes()));
    let environment = Vec::from_iter(others.map(|entry| entry.as_ptr()).chain([tunables.as_ptr(), null()]));
    // SAFETY: Both lists end in a null pointer, and each string in a NUL.
    unsafe { libc::execve(program.as_ptr(), arguments.as_ptr(), environment.as_ptr()) };
    None
}
