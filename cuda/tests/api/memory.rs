//! Allocation, copies, memsets and pointer queries.

use CUmemorytype::*;
use CUpointer_attribute::*;

use crate::*;

/// A copy of `extent` bytes, rows and slices between dense blocks on the device.
pub fn dense_copy(to: CUdeviceptr, from: CUdeviceptr, [width, height, depth]: [usize; 3]) -> CUDA_MEMCPY3D {
    CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: CU_MEMORYTYPE_DEVICE,
        srcHost: null_mut(),
        srcDevice: from,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: width,
        srcHeight: height,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: CU_MEMORYTYPE_DEVICE,
        dstHost: null_mut(),
        dstDevice: to,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: width,
        dstHeight: height,
        WidthInBytes: width,
        Height: height,
        Depth: depth,
    }
}

#[test]
fn bad_ranges_and_double_frees_are_refused() {
    in_context(|| unsafe {
        let (memory, host) = (upload(&[1, 2]), address_of(&[0u32; 4]));
        let outcomes = [
            cuMemAlloc_v2(ignored(), 0),
            cuMemAlloc_v2(null_mut(), 4),
            cuMemcpyHtoD_v2(memory + 4, host, 5),
            cuMemcpyHtoD_v2(memory, null_mut(), 4),
            cuMemcpyHtoD_v2(host as u64, host, 4),
            cuMemcpyDtoH_v2(ignored::<[u8; 9]>().cast(), memory, 9),
            cuMemcpyDtoD_v2(memory, memory + 4, usize::MAX),
            cuMemsetD32_v2(memory, 0, 3),
            cuMemsetD32_v2(memory + 2, 0, 1),
            cuMemsetD2D8_v2(memory, usize::MAX, 0, 1, 2),
            cuMemFree_v2(memory + 4),
            cuMemFreeHost(memory as *mut c_void),
        ];
        assert_eq!(outcomes, [CUDA_ERROR_INVALID_VALUE; 12]);
        assert_eq!(download(memory), [1, 2]);
        assert_eq!(cuMemAlloc_v2(ignored(), usize::MAX), CUDA_ERROR_OUT_OF_MEMORY);
        ok(cuMemFree_v2(memory));
        assert_eq!([cuMemFree_v2(memory), cuMemsetD8_v2(memory, 0, 1)], [CUDA_ERROR_INVALID_VALUE; 2]);
    });
}

#[test]
fn memsets_fill_rows() {
    in_context(|| unsafe {
        let memory = upload(&[0; 6]);
        ok(cuMemsetD32_v2(memory, 0x0102_0304, 6));
        ok(cuMemsetD2D16Async(memory + 2, 12, 0xAABB, 3, 2, DEFAULT));
        ok(cuMemsetD8_v2(memory + 23, 0xFF, 1));
        assert_eq!(download(memory), [0xAABB_0304, 0xAABB_AABB, 0x0102_0304, 0xAABB_0304, 0xAABB_AABB, 0xFF02_0304]);
    });
}

#[test]
fn copies_in_two_and_three_dimensions() {
    in_context(|| unsafe {
        let (cube, small) = (Vec::from_iter(0..27), upload(&[0; 8]));
        let on_host = CUDA_MEMCPY3D {
            srcMemoryType: CU_MEMORYTYPE_HOST,
            srcHost: cube.as_ptr().cast(),
            ..dense_copy(small, 0, [8, 2, 2])
        };
        let corner = CUDA_MEMCPY3D { srcXInBytes: 4, srcY: 1, srcZ: 1, srcPitch: 12, srcHeight: 3, ..on_host };
        ok(cuMemcpy3D_v2(&corner));
        assert_eq!(download(small), [13, 14, 16, 17, 22, 23, 25, 26]);
        let top_rows = CUDA_MEMCPY3D { srcHeight: 3, ..dense_copy(small, upload(&cube), [8, 2, 2]) };
        ok(cuMemcpy3DAsync_v2(&top_rows, DEFAULT));
        assert_eq!(download(small), [0, 1, 2, 3, 6, 7, 8, 9]);
        for wrong in [
            CUDA_MEMCPY3D { dstZ: 1, ..corner },
            CUDA_MEMCPY3D { srcY: 2, ..corner },
            CUDA_MEMCPY3D { srcPitch: 8, ..corner },
        ] {
            assert_eq!(cuMemcpy3D_v2(&wrong), CUDA_ERROR_INVALID_VALUE);
        }

        let mut column = [0u32; 3];
        ok(cuMemcpy2D_v2(&CUDA_MEMCPY2D {
            srcXInBytes: 4,
            srcY: 1,
            srcMemoryType: CU_MEMORYTYPE_UNIFIED,
            srcHost: null_mut(),
            srcDevice: small,
            srcArray: null_mut(),
            srcPitch: 8,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: CU_MEMORYTYPE_HOST,
            dstHost: column.as_mut_ptr().cast(),
            dstDevice: 0,
            dstArray: null_mut(),
            dstPitch: 4,
            WidthInBytes: 4,
            Height: 3,
        }));
        assert_eq!(column, [3, 7, 9]);
    });
}

#[test]
fn every_kind_of_memory_is_recognised() {
    in_context(|| unsafe {
        let mut own = [0u32; 4];
        let registered = own.as_mut_ptr().cast();
        ok(cuMemHostRegister_v2(registered, 16, 0));
        assert_eq!(cuMemHostRegister_v2(registered.byte_add(8), 16, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
        let pinned = get(|address| cuMemHostAlloc(address, 16, 0));
        let managed = get(|address| cuMemAllocManaged(address, 16, 1));
        let device = upload(&[1, 2, 3, 4]);
        for (address, kind, is_managed) in
            [(device, 2, 0), (managed, 2, 1), (pinned as u64, 1, 0), (registered as u64, 1, 0)]
        {
            let attribute = |which| get(|value: *mut u64| cuPointerGetAttribute(value.cast(), which, address + 5));
            let asked = [
                CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                CU_POINTER_ATTRIBUTE_IS_MANAGED,
                CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            ];
            assert_eq!(asked.map(attribute), [kind, is_managed, address]);
            assert_eq!(get(|len| cuMemGetAddressRange_v2(null_mut(), len, address + 15)), 16);
            ok(cuMemcpy(address, device, 16));
            ok(cuMemsetD32_v2(address + 4, 9, 1));
            assert_eq!(download(address), [1, 9, 3, 4]);
        }
        assert_eq!([*(managed as *const [u32; 4]), *pinned.cast(), *registered.cast()], [[1, 9, 3, 4]; 3]);
        ok(cuMemHostUnregister(registered));
        assert_eq!(cuMemHostUnregister(pinned), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
        let unknown =
            cuPointerGetAttribute(ignored::<u64>().cast(), CU_POINTER_ATTRIBUTE_MEMORY_TYPE, registered as u64);
        assert_eq!(unknown, CUDA_ERROR_INVALID_VALUE);
        ok(cuMemFreeHost(pinned));
        ok(cuMemFree_v2(managed));
    });
}

#[test]
fn allocations_end_when_no_memory_is_free() {
    in_context(|| unsafe {
        let free = || get(|free| cuMemGetInfo_v2(free, ignored()));
        let (before, part) = (free(), free() / 32);
        let parts = [(); 32].map(|()| get(|address| cuMemAlloc_v2(address, part)));
        assert_eq!(free(), before % 32);
        let outcomes = [
            cuMemAlloc_v2(ignored(), part),
            cuMemAllocManaged(ignored(), part, 1),
            cuMemAllocPitch_v2(ignored(), ignored(), 1024, 1024, 4),
        ];
        assert_eq!(outcomes, [CUDA_ERROR_OUT_OF_MEMORY; 3]);
        ok(cuMemFree_v2(parts[0]));
        ok(cuMemAlloc_v2(ignored(), free()));
    });
}

#[test]
fn freeing_waits_only_for_the_streams_that_were_given_the_memory() {
    in_context(|| unsafe {
        let (kernel, busy, used, idle) =
            (function(load(KERNELS), c"affine"), stream(0), upload(&[1, 2]), upload(&[0, 0]));
        let pinned = get(|address| cuMemAllocHost_v2(address, 8));
        ok(affine(kernel, busy, idle, 1, 1));
        ok(cuMemcpyDtoHAsync_v2(pinned, idle, 8, busy));
        let release = hold(busy);
        ok(affine(kernel, busy, used, 1, 1));
        ok(cuMemFree_v2(idle));
        // Elsewhere this waits for the whole device.
        if can_map_host_memory() {
            ok(cuMemFreeHost(pinned));
        }
        assert_eq!(cuStreamQuery(busy), CUDA_ERROR_NOT_READY);
        std::thread::spawn(move || (std::thread::sleep(std::time::Duration::from_millis(50)), drop(release)));
        ok(cuMemFree_v2(used));
        ok(cuStreamQuery(busy));
    });
}
