//! Modules, libraries, linking and the JIT's log.

use std::ffi::CString;

use CUjit_option::*;
use harness::fatbin::{Compression, ImageKind, container, image};

use crate::*;

const HEADER: &str = ".version 8.0\n.target sm_75\n.address_size 64\n";

/// Calls `load` with the options for an error log of `capacity` bytes. Gives its result and the log.
fn logged(capacity: usize, load: impl FnOnce(*mut CUjit_option, *mut *mut c_void) -> CUresult) -> (CUresult, String) {
    let mut log = vec![b'?'; capacity + 1];
    let mut values = [log.as_mut_ptr().cast(), capacity as *mut c_void];
    let result = load([CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES].as_mut_ptr(), values.as_mut_ptr());
    let text = CStr::from_bytes_until_nul(&log).unwrap().to_str().unwrap();
    assert!(log[capacity] == b'?' && values[1] as usize <= capacity && values[1] as usize >= text.len());
    (result, text.to_owned())
}

fn variable(module: CUmodule, name: &CStr) -> CUdeviceptr {
    get(|address| unsafe { cuModuleGetGlobal_v2(address, null_mut(), module, name.as_ptr()) })
}

#[test]
fn each_load_has_its_own_variables() {
    in_context(|| unsafe {
        let (first, second) = (load(KERNELS), load(KERNELS));
        ok(cuMemsetD32_v2(variable(first, c"step"), 7, 1));
        for (module, expected) in [(first, 121), (second, 115)] {
            ok(launch(function(module, c"accumulate"), 3, DEFAULT, &[]));
            assert_eq!(download(variable(module, c"total")), [expected]);
        }
        assert_eq!(cuModuleGetGlobal_v2(ignored(), null_mut(), first, c"affine".as_ptr()), CUDA_ERROR_NOT_FOUND);
        assert_eq!(cuModuleGetFunction(ignored(), first, c"total".as_ptr()), CUDA_ERROR_NOT_FOUND);
        assert_eq!(cuMemFree_v2(variable(first, c"step")), CUDA_ERROR_INVALID_VALUE);
        let stale = function(first, c"accumulate");
        ok(cuModuleUnload(first));
        assert_eq!(launch(stale, 3, DEFAULT, &[]), CUDA_ERROR_INVALID_HANDLE);
    });
}

#[test]
fn a_library_is_loaded_into_each_context_that_uses_it() {
    in_context(|| unsafe {
        let none = null_mut();
        let library =
            get(|out| cuLibraryLoadData(out, KERNELS.as_ptr().cast(), null_mut(), none, 0, null_mut(), none, 0));
        let kernel = get(|kernel| cuLibraryGetKernel(kernel, library, c"accumulate".as_ptr()));
        assert_eq!(get(|count| cuLibraryGetKernelCount(count, library)), 3);
        for _ in 0..2 {
            new_context();
            ok(launch(kernel.cast(), 2, DEFAULT, &[]));
            ok(launch(get(|function| cuKernelGetFunction(function, kernel)), 2, DEFAULT, &[]));
            assert_eq!(download(get(|total| cuLibraryGetGlobal(total, null_mut(), library, c"total".as_ptr()))), [120]);
        }
        assert_eq!(cuModuleUnload(get(|module| cuLibraryGetModule(module, library))), CUDA_ERROR_NOT_PERMITTED);
        ok(cuLibraryUnload(library));
        assert_eq!(launch(kernel.cast(), 2, DEFAULT, &[]), CUDA_ERROR_INVALID_HANDLE);
    });
}

#[test]
fn fatbins_load_from_memory_and_files_and_machine_code_does_not() {
    in_context(|| unsafe {
        let folder = tempfile::tempdir().unwrap();
        let path = CString::new(folder.path().join("k.fatbin").to_str().unwrap()).unwrap();
        assert_eq!(cuModuleLoad(ignored(), path.as_ptr()), CUDA_ERROR_FILE_NOT_FOUND);
        let machine_code = image(ImageKind::MachineCode, 89, Compression::None, b"?");
        let fatbin =
            container(&[machine_code.clone(), image(ImageKind::Ptx, 75, Compression::Zstd, KERNELS.as_bytes())]);
        std::fs::write(path.to_str().unwrap(), &fatbin).unwrap();
        let wrapper = [1 << 32 | 0x4662_43B1, fatbin.as_ptr() as u64, 0];
        // After separate compilation, only the parts that were linked have PTX.
        let (linked, parts) = (container(&[machine_code]), [wrapper[1], 0]);
        let of_parts = [2 << 32 | 0x4662_43B1, linked.as_ptr() as u64, parts.as_ptr() as u64];
        for module in [
            get(|module| cuModuleLoad(module, path.as_ptr())),
            get(|module| cuModuleLoadData(module, fatbin.as_ptr().cast())),
            get(|module| cuModuleLoadFatBinary(module, address_of(&wrapper))),
            get(|module| cuModuleLoadFatBinary(module, address_of(&of_parts))),
        ] {
            assert_eq!(download(variable(module, c"total")), [100]);
        }
        for binary in [&linked[..], b"\x7FELF\x02\x01\x01\0"] {
            assert_eq!(cuModuleLoadData(ignored(), binary.as_ptr().cast()), CUDA_ERROR_NO_BINARY_FOR_GPU);
        }
    });
}

#[test]
fn bad_ptx_is_explained_in_the_log() {
    in_context(|| unsafe {
        let bad = format!("{HEADER}.entry k() {{\n  frobnicate.u32;\n}}\0");
        let load = |options, values| cuModuleLoadDataEx(ignored(), bad.as_ptr().cast(), 2, options, values);
        let (result, log) = logged(1000, load);
        assert!(result == CUDA_ERROR_INVALID_PTX && log.contains(":5:3") && log.contains("frobnicate"), "{log}");
        assert_eq!(logged(6, load).1, log[..5]);
    });
}

#[test]
fn the_linker_joins_modules_into_an_image_that_outlives_it() {
    in_context(|| unsafe {
        let caller = format!(
            "{HEADER}.extern .global .u32 total;\n.visible .entry reset() {{ st.global.u32 [total], 1; ret; }}\n"
        );
        let add = |linker, name: &CStr, ptx: &str| {
            let (kind, data) = (CUjitInputType::CU_JIT_INPUT_PTX, ptx.as_ptr().cast_mut().cast());
            ok(cuLinkAddData_v2(linker, kind, data, ptx.len(), name.as_ptr(), 0, null_mut(), null_mut()));
        };
        let linker = get(|linker| cuLinkCreate_v2(0, null_mut(), null_mut(), linker));
        add(linker, c"caller.ptx", &caller);
        add(linker, c"kernels.ptx", KERNELS);
        let mut len = 0;
        let image = get(|image| cuLinkComplete(linker, image, &mut len));
        let image = String::from_utf8(std::slice::from_raw_parts(image.cast(), len).to_vec()).unwrap();
        ok(cuLinkDestroy(linker));
        let module = load(&image);
        ok(launch(function(module, c"reset"), 1, DEFAULT, &[]));
        ok(launch(function(module, c"accumulate"), 1, DEFAULT, &[]));
        assert_eq!(download(variable(module, c"total")), [6]);

        let (result, log) = logged(1000, |options, values| {
            let linker = get(|linker| cuLinkCreate_v2(2, options, values, linker));
            add(linker, c"one.ptx", &caller);
            add(linker, c"two.ptx", &caller);
            cuLinkComplete(linker, ignored(), ignored())
        });
        assert!(result == CUDA_ERROR_INVALID_PTX && log.contains("reset") && log.contains("two.ptx"), "{log}");
    });
}
