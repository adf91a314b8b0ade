//! Each device's primary context, which its users count.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{Context, checked_flags};
use crate::device::Device;
use crate::error::*;
use crate::handle::Handle;

struct Primary {
    /// Stays the same, whether or not the context is active.
    handle: Handle<Context>,
    users: usize,
    flags: u32,
}

/// By the ordinal of their device.
static PRIMARIES: Mutex<BTreeMap<i32, Primary>> = Mutex::new(BTreeMap::new());

fn with_primary<T>(device: &Device, change: impl FnOnce(&mut Primary) -> T) -> T {
    let unused = || Primary { handle: Handle::reserve(), users: 0, flags: 0 };
    change(PRIMARIES.lock().entry(device.ordinal).or_insert_with(unused))
}

/// The device whose primary context this is.
pub fn owner(context: Handle<Context>) -> Option<&'static Device> {
    Device::get(*PRIMARIES.lock().iter().find(|(_, primary)| primary.handle == context)?.0).ok()
}

pub fn retain(device: &'static Device) -> Result<Handle<Context>> {
    with_primary(device, |primary| {
        if primary.handle.find().is_none() {
            Context::open(primary.handle, device, primary.flags)?;
        }
        primary.users += 1;
        Ok(primary.handle)
    })
}

pub fn release(device: &Device) -> Result {
    with_primary(device, |primary| {
        primary.users = primary.users.checked_sub(1).ok_or(CUDA_ERROR_INVALID_CONTEXT)?;
        primary.handle.find().filter(|_| primary.users == 0).inspect(|context| context.close());
        Ok(())
    })
}

/// Libraries that hold the context go on using it, so a fresh one takes its place at once.
pub fn reset(device: &'static Device) -> Result {
    with_primary(device, |primary| {
        primary.handle.find().inspect(|context| context.close());
        if primary.users > 0 { Context::open(primary.handle, device, primary.flags) } else { Ok(()) }
    })
}

pub fn set_flags(device: &Device, flags: u32) -> Result {
    with_primary(device, |primary| {
        primary.flags = checked_flags(flags)?;
        primary.handle.find().map_or(Ok(()), |context| context.set_flags(flags))
    })
}

/// Its flags, and whether it is active.
pub fn state(device: &Device) -> (u32, bool) {
    with_primary(device, |primary| (primary.flags, primary.handle.find().is_some()))
}
