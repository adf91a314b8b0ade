//! Exports functions, and gives each call what the runtime API implies: a context, and the thread's last error.

use std::cell::Cell;
use std::collections::BTreeMap;

use cuda_core::context::{self, primary};
use parking_lot::Mutex;

use super::error::record;
use super::prelude::*;

/// Defines and exports functions that return a [`Result`]. `use` names the function of this file that precedes each.
///
/// `#[per_thread("_ptsz")]` also exports the function with that suffix, where a null stream is the thread's own.
macro_rules! api {
    (use $prepare:ident; $(
        $(#[doc = $doc:literal])* $(#[per_thread($suffix:literal)])? fn $name:ident $parameters:tt $body:block
    )*) => {$(
        $(#[doc = $doc])* pub unsafe fn $name $parameters -> Result $body
        super::entry::export!($prepare, $name $parameters, "", LEGACY);
        $(super::entry::export!($prepare, $name $parameters, $suffix, PER_THREAD);)?
    )*};
}

/// Like [`api!`], for functions that are the driver's under another name.
macro_rules! forward {
    (use $prepare:ident; $(
        $name:ident $(+ $suffix:literal)? = $target:ident($($parameter:ident: $ty:ty),* $(,)?);
    )*) => {
        api!(use $prepare; $($(#[per_thread($suffix)])? fn $name($($parameter: $ty),*) { $target($($parameter),*) })*);
    };
}

macro_rules! export {
    ($prepare:ident, $name:ident($($parameter:ident: $ty:ty),* $(,)?), $suffix:literal, $default:ident) => {
        const _: () = {
            #[unsafe(export_name = concat!("ptx2spv_", stringify!($name), $suffix))]
            unsafe extern "C" fn exported($($parameter: $ty),*) -> cudaError {
                super::entry::guard(stringify!($name), Stream::$default, || {
                    super::entry::$prepare()?;
                    $name($($parameter),*)
                })
            }
        };
    };
}

pub(super) use {api, export, forward};

pub fn guard(name: &str, default_stream: Handle<Stream>, body: impl FnOnce() -> Result) -> cudaError {
    crate::entry::contain(default_stream, body).map_or_else(|error| record(name, error), |()| cudaSuccess)
}

/// For functions that work without a device.
pub fn at_any_time() -> Result {
    Ok(())
}

pub fn with_devices() -> Result {
    cuda_core::device::initialize()
}

thread_local! {
    /// The context of the thread's last call.
    static LAST_SEEN: Cell<Handle<Context>> = const { Cell::new(Handle::NULL) };
}

/// A thread with no context gets the first device's primary one.
pub fn in_context() -> Result {
    with_devices()?;
    match context::top()? {
        None => context::set_current(primary_context(Device::get(0)?)?),
        // What the runtime makes in a primary context must outlive the driver API's users of that.
        Some(top) if LAST_SEEN.replace(top) != top => {
            primary::owner(top).map_or(Ok(()), |device| primary_context(device).map(drop))
        }
        Some(_) => Ok(()),
    }
}

/// The runtime counts as one user of each primary context, and never lets go.
pub fn primary_context(device: &'static Device) -> Result<Handle<Context>> {
    static RETAINED: Mutex<BTreeMap<i32, Handle<Context>>> = Mutex::new(BTreeMap::new());
    let mut retained = RETAINED.lock();
    match retained.get(&device.ordinal) {
        Some(&context) => Ok(context),
        None => primary::retain(device).inspect(|&context| _ = retained.insert(device.ordinal, context)),
    }
}
