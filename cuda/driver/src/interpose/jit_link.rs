//! Wraps nvJitLink. NVIDIA's library turns LTO IR into PTX, and our linker joins that with all other inputs.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char};
use std::mem::transmute;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};
use std::{fs, ptr, slice};

use cuda_core::error::Error;
use cuda_core::image;
use cuda_core::link::Linker;
use ptx::fatbin::{self, ImageKind};

use super::{Loaded, lock};

type Handle = usize;
type Status = u32;

const SUCCESS: Status = 0;
const INVALID_INPUT: Status = 3;
const PTX_COMPILE: Status = 4;
const INPUT_LTOIR: u32 = 3;
const INPUT_ANY: u32 = 10;

/// The functions of NVIDIA's library.
#[derive(Clone, Copy)]
struct Real {
    create: unsafe extern "C" fn(*mut Handle, u32, *const *const c_char) -> Status,
    destroy: unsafe extern "C" fn(*mut Handle) -> Status,
    add_data: unsafe extern "C" fn(Handle, u32, *const u8, usize, *const c_char) -> Status,
    complete: unsafe extern "C" fn(Handle) -> Status,
    ptx: Output,
    error_log: Output,
}

/// A pair of functions that give a size, and then that many bytes.
#[derive(Clone, Copy)]
struct Output {
    size: unsafe extern "C" fn(Handle, *mut usize) -> Status,
    bytes: unsafe extern "C" fn(Handle, *mut u8) -> Status,
}

/// What is kept beside one of NVIDIA's handles.
struct Link {
    real: Real,
    linker: Linker,
    lto: bool,
    /// The caller asked for PTX, so all inputs are NVIDIA's to link.
    wants_ptx: bool,
    has_real_inputs: bool,
    image: Option<Vec<u8>>,
    errors: String,
}

/// The library that is wrapped, by its cookie. A second one in the process is left alone, as handles would mix.
static LIBRARY: Mutex<Option<(usize, Real)>> = Mutex::new(None);
static LINKS: Mutex<BTreeMap<Handle, Arc<Mutex<Link>>>> = Mutex::new(BTreeMap::new());

/// Our function for a name such as `nvJitLinkCreate` or `__nvJitLinkCreate_12_9`.
pub unsafe fn replacement(library: &Loaded, name: &str) -> Option<usize> {
    let (prefix, rest) = name.split_once("nvJitLink")?;
    let (function, version) = rest.split_at(rest.find('_').unwrap_or(rest.len()));
    let wrapper = match function {
        "Create" => create as *const (),
        "Destroy" => destroy as _,
        "AddData" => add_data as _,
        "AddFile" => add_file as _,
        "Complete" => complete as _,
        "GetLinkedCubinSize" => image_size as _,
        "GetLinkedCubin" => image_bytes as _,
        "GetErrorLogSize" => error_log_size as _,
        "GetErrorLog" => error_log_bytes as _,
        _ => return None,
    };
    let cookie = ptr::from_ref(library).addr();
    let mut wrapped = lock(&LIBRARY);
    if wrapped.is_none() {
        *wrapped =
            Some((cookie, Real::find(|function| library.function(&format!("{prefix}nvJitLink{function}{version}")))?));
    }
    wrapped.filter(|&(owner, _)| owner == cookie).map(|_| wrapper.expose_provenance())
}

/// Lets go of a library that is being unloaded.
pub fn forget(library: &Loaded) {
    lock(&LIBRARY).take_if(|&mut (owner, _)| owner == ptr::from_ref(library).addr());
}

impl Real {
    #[expect(clippy::missing_transmute_annotations, reason = "the fields have the types")]
    unsafe fn find(address: impl Fn(&str) -> Option<usize>) -> Option<Self> {
        let output =
            |name| Some(Output { size: transmute(address(&format!("{name}Size"))?), bytes: transmute(address(name)?) });
        Some(Self {
            create: transmute(address("Create")?),
            destroy: transmute(address("Destroy")?),
            add_data: transmute(address("AddData")?),
            complete: transmute(address("Complete")?),
            ptx: output("GetLinkedPtx")?,
            error_log: output("GetErrorLog")?,
        })
    }
}

impl Output {
    unsafe fn read(self, handle: Handle) -> Result<Vec<u8>, Status> {
        let mut size = 0;
        check((self.size)(handle, &mut size))?;
        // Some sizes leave out the NUL.
        let mut text = vec![0; size + 1];
        check((self.bytes)(handle, text.as_mut_ptr()))?;
        text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(size));
        Ok(text)
    }
}

fn check(status: Status) -> Result<(), Status> {
    if status == SUCCESS { Ok(()) } else { Err(status) }
}

fn with_link(handle: Handle, work: impl FnOnce(&mut Link) -> Result<(), Status>) -> Status {
    let link = lock(&LINKS).get(&handle).cloned();
    link.map_or(INVALID_INPUT, |link| work(&mut lock(&link)).err().unwrap_or(SUCCESS))
}

impl Link {
    unsafe fn add(&mut self, handle: Handle, kind: u32, bytes: &[u8], name: *const c_char) -> Result<(), Status> {
        if self.wants_ptx || kind == INPUT_LTOIR || self.lto && holds_ir(kind, bytes) {
            self.has_real_inputs = true;
            return check((self.real.add_data)(handle, kind, bytes.as_ptr(), bytes.len(), name));
        }
        let name = if name.is_null() { c"<input>" } else { CStr::from_ptr(name) };
        self.add_ptx(&name.to_string_lossy(), bytes.to_vec())
    }

    fn add_ptx(&mut self, name: &str, bytes: Vec<u8>) -> Result<(), Status> {
        let sources = image::from_bytes(name, bytes).map_err(|error| log(&mut self.errors, error, INVALID_INPUT))?;
        self.linker.add(sources).map_err(|error| log(&mut self.errors, error, PTX_COMPILE))
    }

    unsafe fn error_log(&self, handle: Handle) -> Vec<u8> {
        [&self.real.error_log.read(handle).unwrap_or_default(), self.errors.as_bytes(), b"\0"].concat()
    }
}

fn log(errors: &mut String, error: Error, status: Status) -> Status {
    errors.extend([&error.reason, "\n"]);
    status
}

/// Whether an input has code for link-time optimisation.
fn holds_ir(kind: u32, bytes: &[u8]) -> bool {
    if !fatbin::is_binary(bytes) {
        let is_text = bytes.trim_ascii_start().starts_with(b"/") || bytes.trim_ascii_start().starts_with(b".");
        return kind == INPUT_ANY && !is_text;
    }
    let containers = fatbin::read(bytes).unwrap_or_default();
    containers.iter().flat_map(|container| &container.images).any(|image| image.kind == ImageKind::Other)
}

unsafe extern "C" fn create(handle: *mut Handle, count: u32, options: *const *const c_char) -> Status {
    let Some((_, real)) = *lock(&LIBRARY) else { return INVALID_INPUT };
    let mut options =
        if options.is_null() { Vec::new() } else { slice::from_raw_parts(options, count as usize).to_vec() };
    let has = |wanted| options.iter().any(|&option| !option.is_null() && CStr::from_ptr(option) == wanted);
    let (lto, wants_ptx) = (has(c"-lto"), has(c"-ptx"));
    options.extend((lto && !wants_ptx).then_some(c"-ptx".as_ptr()));
    let status = (real.create)(handle, options.len() as u32, options.as_ptr());
    // After a bad option there is a handle too, for the log.
    if let Some(&handle) = handle.as_ref().filter(|&&handle| handle != 0) {
        let (linker, errors) = Default::default();
        let link = Link { real, linker, lto, wants_ptx, has_real_inputs: false, image: None, errors };
        lock(&LINKS).insert(handle, Arc::new(Mutex::new(link)));
    }
    status
}

unsafe extern "C" fn destroy(handle: *mut Handle) -> Status {
    let link = handle.as_ref().and_then(|handle| lock(&LINKS).remove(handle));
    link.map_or(INVALID_INPUT, |link| (lock(&link).real.destroy)(handle))
}

unsafe extern "C" fn add_data(handle: Handle, kind: u32, data: *const u8, size: usize, name: *const c_char) -> Status {
    with_link(handle, |link| {
        link.add(handle, kind, ptr::slice_from_raw_parts(data, size).as_ref().ok_or(INVALID_INPUT)?, name)
    })
}

unsafe extern "C" fn add_file(handle: Handle, kind: u32, name: *const c_char) -> Status {
    with_link(handle, |link| {
        let path = OsStr::from_bytes(CStr::from_ptr(name.as_ref().map(|_| name).ok_or(INVALID_INPUT)?).to_bytes());
        let bytes = fs::read(path).inspect_err(|error| link.errors += &format!("cannot read {path:?}: {error}\n"));
        link.add(handle, kind, &bytes.or(Err(INVALID_INPUT))?, name)
    })
}

unsafe extern "C" fn complete(handle: Handle) -> Status {
    with_link(handle, |link| {
        if link.has_real_inputs {
            check((link.real.complete)(handle))?;
            if link.wants_ptx {
                return Ok(());
            }
            link.add_ptx("<link-time optimisation>", link.real.ptx.read(handle)?)?;
        }
        link.image = Some(link.linker.complete().map_err(|error| log(&mut link.errors, error, PTX_COMPILE))?.to_vec());
        Ok(())
    })
}

unsafe extern "C" fn image_size(handle: Handle, size: *mut usize) -> Status {
    with_link(handle, |link| write(&[link.image.as_ref().ok_or(INVALID_INPUT)?.len()], size))
}

unsafe extern "C" fn image_bytes(handle: Handle, bytes: *mut u8) -> Status {
    with_link(handle, |link| write(link.image.as_ref().ok_or(INVALID_INPUT)?, bytes))
}

unsafe extern "C" fn error_log_size(handle: Handle, size: *mut usize) -> Status {
    with_link(handle, |link| write(&[link.error_log(handle).len()], size))
}

unsafe extern "C" fn error_log_bytes(handle: Handle, bytes: *mut u8) -> Status {
    with_link(handle, |link| write(&link.error_log(handle), bytes))
}

unsafe fn write<T: Copy>(values: &[T], to: *mut T) -> Result<(), Status> {
    ptr::slice_from_raw_parts_mut(to, values.len()).as_mut().ok_or(INVALID_INPUT)?.copy_from_slice(values);
    Ok(())
}
