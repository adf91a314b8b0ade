//! Finds functions by name and version, and the names of errors.

use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use cuda_core::device::DRIVER_VERSION;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sys::CUdriverProcAddress_flags::CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
use sys::CUdriverProcAddressQueryResult::{self, *};

use crate::entry::Entry;
use crate::prelude::*;
use crate::{
    context, copy, device, event, fill, function, graph, launch, library, link, memory, module, pool, stream,
    tensor_map, texture, unsupported,
};

/// Every exported function.
const CHAPTERS: &[&[Entry]] = &[
    ENTRIES,
    context::ENTRIES,
    copy::ENTRIES,
    device::ENTRIES,
    event::ENTRIES,
    fill::ENTRIES,
    function::ENTRIES,
    graph::ENTRIES,
    graph::capture::ENTRIES,
    graph::executable::ENTRIES,
    graph::memory::ENTRIES,
    graph::nodes::ENTRIES,
    graph::queries::ENTRIES,
    graph::tagged::ENTRIES,
    launch::ENTRIES,
    library::ENTRIES,
    link::ENTRIES,
    memory::ENTRIES,
    memory::advice::ENTRIES,
    memory::mapping::ENTRIES,
    memory::value::ENTRIES,
    module::ENTRIES,
    pool::ENTRIES,
    stream::ENTRIES,
    tensor_map::ENTRIES,
    texture::array::ENTRIES,
    texture::object::ENTRIES,
    texture::reference::ENTRIES,
    unsupported::ENTRIES,
];

/// The entries by name without the version suffix.
static VERSIONS: LazyLock<FxHashMap<&str, Vec<&Entry>>> = LazyLock::new(|| {
    let mut versions = FxHashMap::<_, Vec<_>>::default();
    for entry in CHAPTERS.iter().copied().flatten() {
        versions.entry(entry.name.split("_v").next().unwrap_or(entry.name)).or_default().push(entry);
    }
    versions
});

api!(
    fn cuGetProcAddress(symbol: Text, function: Out<*const c_void>, version: i32, flags: u64) {
        cuGetProcAddress_v2(symbol, function, version, flags, null_mut())?;
        CUDA_ERROR_NOT_FOUND.unless(!function.get()?.is_null())
    }

    #[since(12000)]
    fn cuGetProcAddress_v2(
        symbol: Text,
        function: Out<*const c_void>,
        version: i32,
        flags: u64,
        status: Out<CUdriverProcAddressQueryResult>,
    ) {
        let per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM as u64;
        CUDA_ERROR_INVALID_VALUE.unless(version <= DRIVER_VERSION && flags <= per_thread)?;
        let known = VERSIONS.get(&*text(symbol)?);
        let entry = known.into_iter().flatten().filter(|entry| entry.since <= version).max_by_key(|entry| entry.since);
        status.set_if_wanted(match (known, entry) {
            (None, _) => CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND,
            (_, None) => CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT,
            _ => CU_GET_PROC_ADDRESS_SUCCESS,
        });
        function.set(match entry {
            Some(entry) if flags == per_thread && !entry.per_thread.is_null() => entry.per_thread,
            Some(entry) => entry.legacy,
            None => null(),
        })
    }

    fn cuGetErrorName(code: Raw<CUresult>, name: Out<Text>) {
        static NAMES: Mutex<BTreeMap<CUresult, CString>> = Mutex::new(BTreeMap::new());
        name.set(null())?;
        let spell = |code: &CUresult| CString::new(format!("{code:?}")).unwrap_or_default();
        name.set(NAMES.lock().entry(code.get()?).or_insert_with_key(spell).as_ptr())
    }

    fn cuGetErrorString(code: Raw<CUresult>, description: Out<Text>) {
        description.set(null())?;
        description.set(describe(code.get()?).as_ptr())
    }
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_of_a_function_starts_later_than_the_one_before() {
        for versions in VERSIONS.values() {
            let mut versions = Vec::from_iter(versions.iter().map(|entry| (entry.name, entry.since)));
            versions.sort();
            assert!(versions.is_sorted_by(|earlier, later| earlier.1 < later.1), "{versions:?}");
        }
    }
}
