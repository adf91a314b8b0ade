//! Arrays, copies to and from them, and texture and surface objects and references.

use CUaddress_mode::*;
use CUarray_format::*;
use CUfilter_mode::*;
use CUmemorytype::*;
use CUresourcetype::*;

use crate::*;

/// Each kernel replaces its operands by a texel.
const TEXTURES: &str = "
    .version 8.0
    .target sm_70
    .address_size 64
    .global .texref picture = { filter_mode = linear };
    .global .surfref canvas;
    .entry layered(.param .u64 data, .param .u64 texture) {
        .reg .b64 %at, %texture;
        .reg .b32 %r<4>;
        ld.param.u64 %at, [data];
        ld.param.u64 %texture, [texture];
        ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%at];
        tex.level.a2d.v4.f32.f32 {%r0, %r1, %r2, %r3}, [%texture, {%r0, %r1, %r2, %r2}], %r3;
        st.global.v4.b32 [%at], {%r0, %r1, %r2, %r3};
    }
    .entry by_reference(.param .u64 data, .param .u64 surface) {
        .reg .b64 %at, %surface;
        .reg .b32 %r<4>, %o<3>, %fetched;
        ld.param.u64 %at, [data];
        ld.param.u64 %surface, [surface];
        ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%at];
        sust.b.2d.b32.zero [canvas, {4, 0}], {%r3};
        sust.b.2d.b32.trap [%surface, {0, %r3}], {%r3};
        tex.1d.v4.u32.s32 {%fetched, %o0, %o1, %o2}, [picture, {%r2}];
        tex.2d.v4.f32.f32 {%r0, %r1, %r2, %r3}, [picture, {%r0, %r1}];
        st.global.v4.b32 [%at], {%r0, %r1, %fetched, %fetched};
    }\0";

fn zeroed<T>() -> T {
    unsafe { std::mem::zeroed() }
}

fn descriptor(size: [usize; 3], format: CUarray_format, channels: u32, flags: u32) -> CUDA_ARRAY3D_DESCRIPTOR {
    let [width, height, depth] = size;
    CUDA_ARRAY3D_DESCRIPTOR {
        Width: width,
        Height: height,
        Depth: depth,
        Format: format,
        NumChannels: channels,
        Flags: flags,
    }
}

fn array(descriptor: CUDA_ARRAY3D_DESCRIPTOR) -> CUarray {
    get(|array| unsafe { cuArray3DCreate_v2(array, &descriptor) })
}

/// A copy from the host, where rows and slices have no gaps.
fn upload_to<T>(array: CUarray, values: &[T], extent: [usize; 3]) -> CUDA_MEMCPY3D {
    CUDA_MEMCPY3D {
        srcMemoryType: CU_MEMORYTYPE_HOST,
        srcHost: values.as_ptr().cast(),
        dstMemoryType: CU_MEMORYTYPE_ARRAY,
        dstArray: array,
        dstPitch: 0,
        ..memory::dense_copy(0, 0, extent)
    }
}

fn over(array: CUarray) -> CUDA_RESOURCE_DESC {
    let mut resource: CUDA_RESOURCE_DESC = zeroed();
    resource.res.array.hArray = array;
    resource
}

fn texture(resource: &CUDA_RESOURCE_DESC, sampling: &CUDA_TEXTURE_DESC, view: *const CUDA_RESOURCE_VIEW_DESC) -> u64 {
    get(|texture| unsafe { cuTexObjectCreate(texture, resource, sampling, view) })
}

fn call(kernel: CUfunction, operands: [u32; 4], handle: u64) -> [u32; 4] {
    let data = upload(&operands);
    ok(launch(kernel, 1, DEFAULT, &[address_of(&data), address_of(&handle)]));
    download(data)
}

fn sample(kernel: CUfunction, texture: u64, layer: u32, [x, y, level]: [f32; 3]) -> [f32; 4] {
    call(kernel, [layer, x.to_bits(), y.to_bits(), level.to_bits()], texture).map(f32::from_bits)
}

#[test]
fn copies_reach_arrays_and_stay_inside_them() {
    in_context(|| unsafe {
        let (bytes, volume) =
            (Vec::from_iter(1..=24u8), array(descriptor([3, 2, 4], CU_AD_FORMAT_UNSIGNED_INT8, 1, 0)));
        let whole = upload_to(volume, &bytes, [3, 2, 4]);
        ok(cuMemcpy3D_v2(&whole));
        let mut part = [0u8; 4];
        let back = CUDA_MEMCPY3D {
            srcMemoryType: CU_MEMORYTYPE_ARRAY,
            srcArray: volume,
            srcXInBytes: 1,
            srcY: 1,
            srcZ: 2,
            ..whole
        };
        let back = CUDA_MEMCPY3D {
            dstMemoryType: CU_MEMORYTYPE_HOST,
            dstHost: part.as_mut_ptr().cast(),
            dstPitch: 2,
            dstHeight: 1,
            ..back
        };
        ok(cuMemcpy3D_v2(&CUDA_MEMCPY3D { WidthInBytes: 2, Height: 1, Depth: 2, ..back }));
        assert_eq!(part, [17, 18, 23, 24]);
        for outside in [
            CUDA_MEMCPY3D { dstXInBytes: 1, ..whole },
            CUDA_MEMCPY3D { dstY: 1, ..whole },
            CUDA_MEMCPY3D { dstZ: 1, ..whole },
        ] {
            assert_eq!(cuMemcpy3D_v2(&outside), CUDA_ERROR_INVALID_VALUE);
        }

        let line = CUDA_ARRAY_DESCRIPTOR { Width: 4, Height: 0, Format: CU_AD_FORMAT_UNSIGNED_INT32, NumChannels: 1 };
        let ([first, second], device) =
            ([(); 2].map(|()| get(|array| cuArrayCreate_v2(array, &line))), upload(&[5, 6]));
        assert_eq!(get(|described| cuArrayGetDescriptor_v2(described, first)).Width, 4);
        ok(cuMemcpyHtoA_v2(first, 0, address_of(&[1u32, 2]), 8));
        ok(cuMemcpyDtoA_v2(first, 8, device, 8));
        ok(cuMemcpyAtoA_v2(second, 0, first, 4, 12));
        ok(cuMemcpyHtoAAsync_v2(second, 12, address_of(&9u32), 4, DEFAULT));
        ok(cuMemcpyAtoD_v2(device, second, 8, 8));
        assert_eq!(download(device), [6, 9]);
        assert_eq!(get(|words: *mut [u32; 2]| cuMemcpyAtoH_v2(words.cast(), second, 0, 8)), [2, 5]);
        assert_eq!(cuMemcpyDtoA_v2(first, 12, device, 8), CUDA_ERROR_INVALID_VALUE);
        ok(cuArrayDestroy(first));
        assert_eq!(cuMemcpyDtoA_v2(first, 0, device, 8), CUDA_ERROR_INVALID_HANDLE);
    });
}

#[test]
fn wrong_arrays_are_refused() {
    in_context(|| unsafe {
        let limit = get(|value| {
            cuDeviceGetAttribute(value, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH, 0)
        });
        for (size, format, channels, flags, outcome) in [
            ([limit as usize, 0, 0], CU_AD_FORMAT_HALF, 2, 0, CUDA_SUCCESS),
            ([limit as usize + 1, 0, 0], CU_AD_FORMAT_HALF, 2, 0, CUDA_ERROR_INVALID_VALUE),
            ([4, 0, 3], CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_LAYERED, CUDA_SUCCESS),
            ([4, 0, 3], CU_AD_FORMAT_FLOAT, 1, 0, CUDA_ERROR_INVALID_VALUE),
            ([4, 4, 12], CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED, CUDA_SUCCESS),
            ([4, 4, 12], CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP, CUDA_ERROR_INVALID_VALUE),
            ([4, 4, 0], CU_AD_FORMAT_FLOAT, 3, 0, CUDA_ERROR_INVALID_VALUE),
            ([4, 4, 0], CU_AD_FORMAT_SNORM_INT16X2, 2, 0, CUDA_SUCCESS),
            ([4, 4, 0], CU_AD_FORMAT_BC1_UNORM, 4, 0, CUDA_ERROR_NOT_SUPPORTED),
            ([4, 4, 0], CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SPARSE, CUDA_ERROR_NOT_SUPPORTED),
        ] {
            assert_eq!(
                cuArray3DCreate_v2(ignored(), &descriptor(size, format, channels, flags)),
                outcome,
                "{size:?} {flags}"
            );
        }
        let plain = array(descriptor([4, 4, 0], CU_AD_FORMAT_FLOAT, 1, 0));
        assert_eq!(cuSurfObjectCreate(ignored(), &over(plain)), CUDA_ERROR_INVALID_VALUE);
    });
}

#[test]
fn texture_objects_follow_their_descriptions() {
    in_context(|| unsafe {
        let kernel = function(load(TEXTURES), c"layered");
        let described = descriptor([2, 1, 2], CU_AD_FORMAT_UNSIGNED_INT8, 2, CUDA_ARRAY3D_LAYERED);
        let mipmapped = get(|array| cuMipmappedArrayCreate(array, &described, 9));
        let [large, small] = [0, 1].map(|number| get(|level| cuMipmappedArrayGetLevel(level, mipmapped, number)));
        assert_eq!(cuMipmappedArrayGetLevel(ignored(), mipmapped, 2), CUDA_ERROR_INVALID_VALUE);
        let level = get(|described| cuArray3DGetDescriptor_v2(described, small));
        assert_eq!([level.Width, level.Height, level.Depth], [1, 1, 2]);
        ok(cuMemcpy3D_v2(&upload_to(large, &[0u8, 255, 255, 255, 255, 0, 0, 0], [4, 1, 2])));
        ok(cuMemcpy3D_v2(&upload_to(small, &[255u8, 0, 51, 255], [2, 1, 2])));

        let mut resource = CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, ..zeroed() };
        resource.res.mipmap.hMipmappedArray = mipmapped;
        let sampling = CUDA_TEXTURE_DESC {
            addressMode: [CU_TR_ADDRESS_MODE_MIRROR, CU_TR_ADDRESS_MODE_BORDER, CU_TR_ADDRESS_MODE_WRAP],
            mipmapFilterMode: CU_TR_FILTER_MODE_LINEAR,
            flags: CU_TRSF_NORMALIZED_COORDINATES,
            maxMipmapLevelClamp: 5.0,
            borderColor: [0.5, 2.0, 3.0, 4.0],
            ..zeroed()
        };
        let whole = texture(&resource, &sampling, null_mut());
        let blend = sample(kernel, whole, 0, [1.75, 0.5, 0.25]).map(|channel| (channel * 1e4).round());
        assert_eq!(blend, [2500.0, 7500.0, 0.0, 0.0]);
        assert_eq!(sample(kernel, whole, 0, [0.5, 1.5, 0.0]), [127.0 / 255.0, 1.0, 0.0, 0.0]);
        assert_eq!(get(|sampling| cuTexObjectGetTextureDesc(sampling, whole)).borderColor, sampling.borderColor);
        assert_eq!(get(|resource| cuTexObjectGetResourceDesc(resource, whole)).res.mipmap.hMipmappedArray, mipmapped);

        let view = CUDA_RESOURCE_VIEW_DESC { width: 2, height: 1, depth: 2, firstLayer: 1, lastLayer: 1, ..zeroed() };
        let view = CUDA_RESOURCE_VIEW_DESC { firstMipmapLevel: 1, lastMipmapLevel: 1, ..view };
        assert_eq!(sample(kernel, texture(&resource, &sampling, &view), 0, [0.5, 0.5, 0.0]), [0.2, 1.0, 0.0, 0.0]);
        let view = CUDA_RESOURCE_VIEW_DESC { format: CUresourceViewFormat::CU_RES_VIEW_FORMAT_SINT_1X16, ..view };
        let integers = CUDA_TEXTURE_DESC { flags: CU_TRSF_READ_AS_INTEGER, ..sampling };
        let viewed = texture(&resource, &integers, &view);
        assert_eq!(call(kernel, [0; 4], viewed), [0xffff_ff33, 0, 0, 0]);
        assert_eq!(get(|view| cuTexObjectGetResourceViewDesc(view, viewed)).firstLayer, 1);
        let filtered = CUDA_TEXTURE_DESC { filterMode: CU_TR_FILTER_MODE_LINEAR, ..integers };
        assert_eq!(cuTexObjectCreate(ignored(), &resource, &filtered, &view), CUDA_ERROR_INVALID_VALUE);

        let mut pitched = CUDA_RESOURCE_DESC { resType: CU_RESOURCE_TYPE_PITCH2D, ..zeroed() };
        let rows = &mut pitched.res.pitch2D;
        (rows.devPtr, rows.format, rows.numChannels) =
            (upload(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].map(|n| (n as f32).to_bits())), CU_AD_FORMAT_FLOAT, 1);
        (rows.width, rows.height, rows.pitchInBytes) = (2, 2, 32);
        let filtered = CUDA_TEXTURE_DESC { filterMode: CU_TR_FILTER_MODE_LINEAR, ..zeroed() };
        assert_eq!(sample(kernel, texture(&pitched, &filtered, null_mut()), 0, [1.0, 0.75, 0.0])[0], 2.5);
        pitched.res.pitch2D.height = 3;
        assert_eq!(cuTexObjectCreate(ignored(), &pitched, &filtered, null_mut()), CUDA_ERROR_INVALID_VALUE);

        ok(cuTexObjectDestroy(whole));
        assert_eq!(cuTexObjectDestroy(whole), CUDA_ERROR_INVALID_VALUE);
        ok(cuMipmappedArrayDestroy(mipmapped));
        assert_eq!(cuArrayDestroy(small), CUDA_ERROR_INVALID_HANDLE);
    });
}

#[test]
fn references_and_surfaces() {
    in_context(|| unsafe {
        let module = load(TEXTURES);
        let kernel = function(module, c"by_reference");
        let picture = get(|reference| cuModuleGetTexRef(reference, module, c"picture".as_ptr()));
        let canvas = get(|reference| cuModuleGetSurfRef(reference, module, c"canvas".as_ptr()));
        assert_eq!(cuModuleGetTexRef(ignored(), module, c"canvas".as_ptr()), CUDA_ERROR_NOT_FOUND);
        assert_eq!(get(|filter| cuTexRefGetFilterMode(filter, picture)), CU_TR_FILTER_MODE_LINEAR);

        let [source, target] =
            [0, CUDA_ARRAY3D_SURFACE_LDST].map(|flags| array(descriptor([2, 2, 0], CU_AD_FORMAT_FLOAT, 1, flags)));
        ok(cuMemcpy3D_v2(&upload_to(source, &[1f32, 2.0, 3.0, 4.0], [8, 2, 1])));
        ok(cuTexRefSetArray(picture, source, CU_TRSA_OVERRIDE_FORMAT));
        ok(cuSurfRefSetArray(canvas, target, 0));
        assert_eq!(get(|array| cuSurfRefGetArray(array, canvas)), target);
        let surface = get(|surface| cuSurfObjectCreate(surface, &over(target)));
        let at = |x: f32, y: f32| f32::from_bits(call(kernel, [x.to_bits(), y.to_bits(), 0, 1], surface)[0]);
        assert_eq!(at(1.0, 1.0), 2.5);
        assert_eq!(get(|word: *mut u32| cuMemcpyAtoH_v2(word.cast(), target, 4, 4)), 1);
        ok(cuTexRefSetFlags(picture, CU_TRSF_NORMALIZED_COORDINATES));
        ok(cuTexRefSetAddressMode(picture, 1, CU_TR_ADDRESS_MODE_CLAMP));
        assert_eq!(at(1.25, 1.25), 3.0);

        // As is usual, the format comes after the address, and the old array is gone by then.
        ok(cuArrayDestroy(source));
        ok(cuTexRefSetFlags(picture, CU_TRSF_READ_AS_INTEGER));
        let words = upload(&[0x0002_0001, 0x0004_0003, 0x0006_0005]);
        assert_eq!(get(|offset| cuTexRefSetAddress_v2(offset, picture, words + 4, 4)), 4);
        ok(cuTexRefSetFormat(picture, CU_AD_FORMAT_UNSIGNED_INT16, 1));
        assert_eq!([3, 4, u32::MAX].map(|index| call(kernel, [0, 0, index, 0], surface)[2]), [4, 0, 0]);
        assert_eq!(get(|address| cuTexRefGetAddress_v2(address, picture)), words);
        assert_eq!(cuTexRefGetArray(ignored(), picture), CUDA_ERROR_INVALID_VALUE);

        let data = upload(&[0, 0, 0, 2]);
        ok(launch(kernel, 1, DEFAULT, &[address_of(&data), address_of(&surface)]));
        assert_eq!(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    });
}
