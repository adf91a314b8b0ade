//! Arrays, and texture and surface objects.

use std::mem::{offset_of, zeroed};

use cuda_core::texture::{Array, Element, MipmappedArray, Source, Surface, Texture};
use rt::cudaChannelFormatKind::{self, *};
use rt::cudaTextureReadMode::*;
use rt::{cudaChannelFormatDesc, cudaExtent, cudaTextureDesc};
use sys::CUarray_format::{self, *};
use sys::CUresourcetype::{self, *};
use sys::{CUDA_ARRAY3D_DESCRIPTOR, CUDA_RESOURCE_VIEW_DESC, CUDA_TEXTURE_DESC};

use super::prelude::*;
use crate::plain::Plain;
use crate::texture::array::*;
use crate::texture::object::*;

/// Each kind of channel with its bits, as the driver names it.
const FORMATS: [(cudaChannelFormatKind, i32, CUarray_format); 20] = [
    (cudaChannelFormatKindUnsigned, 8, CU_AD_FORMAT_UNSIGNED_INT8),
    (cudaChannelFormatKindUnsigned, 16, CU_AD_FORMAT_UNSIGNED_INT16),
    (cudaChannelFormatKindUnsigned, 32, CU_AD_FORMAT_UNSIGNED_INT32),
    (cudaChannelFormatKindSigned, 8, CU_AD_FORMAT_SIGNED_INT8),
    (cudaChannelFormatKindSigned, 16, CU_AD_FORMAT_SIGNED_INT16),
    (cudaChannelFormatKindSigned, 32, CU_AD_FORMAT_SIGNED_INT32),
    (cudaChannelFormatKindFloat, 16, CU_AD_FORMAT_HALF),
    (cudaChannelFormatKindFloat, 32, CU_AD_FORMAT_FLOAT),
    (cudaChannelFormatKindUnsignedNormalized8X1, 8, CU_AD_FORMAT_UNORM_INT8X1),
    (cudaChannelFormatKindUnsignedNormalized8X2, 8, CU_AD_FORMAT_UNORM_INT8X2),
    (cudaChannelFormatKindUnsignedNormalized8X4, 8, CU_AD_FORMAT_UNORM_INT8X4),
    (cudaChannelFormatKindUnsignedNormalized16X1, 16, CU_AD_FORMAT_UNORM_INT16X1),
    (cudaChannelFormatKindUnsignedNormalized16X2, 16, CU_AD_FORMAT_UNORM_INT16X2),
    (cudaChannelFormatKindUnsignedNormalized16X4, 16, CU_AD_FORMAT_UNORM_INT16X4),
    (cudaChannelFormatKindSignedNormalized8X1, 8, CU_AD_FORMAT_SNORM_INT8X1),
    (cudaChannelFormatKindSignedNormalized8X2, 8, CU_AD_FORMAT_SNORM_INT8X2),
    (cudaChannelFormatKindSignedNormalized8X4, 8, CU_AD_FORMAT_SNORM_INT8X4),
    (cudaChannelFormatKindSignedNormalized16X1, 16, CU_AD_FORMAT_SNORM_INT16X1),
    (cudaChannelFormatKindSignedNormalized16X2, 16, CU_AD_FORMAT_SNORM_INT16X2),
    (cudaChannelFormatKindSignedNormalized16X4, 16, CU_AD_FORMAT_SNORM_INT16X4),
];

/// As much of `cudaResourceDesc` as CUDA 12 and 13 share, with its union as the largest member.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Resource {
    kind: Raw<CUresourcetype>,
    /// Or an array's handle.
    address: u64,
    channels: Channels,
    /// The bytes of linear memory, or the width, the height and the pitch.
    sizes: [usize; 3],
}

/// A `cudaChannelFormatDesc` that may hold anything.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Channels {
    bits: [i32; 4],
    kind: u32,
}

/// As much of `cudaResourceViewDesc` as CUDA 12 and 13 share, which is how the driver's structure starts.
type View = [u8; offset_of!(CUDA_RESOURCE_VIEW_DESC, reserved)];

// SAFETY: Any bytes are a value of each field.
unsafe impl Plain for Resource {}
// SAFETY: As above.
unsafe impl Plain for Channels {}

impl Channels {
    fn new(element: Element) -> Result<Self> {
        let &(kind, bits, _) = FORMATS.iter().find(|row| row.2 == element.format).ok_or(CUDA_ERROR_NOT_SUPPORTED)?;
        Ok(Self { bits: [0, 1, 2, 3].map(|index| if index < element.channels { bits } else { 0 }), kind: kind as u32 })
    }

    fn element(self) -> Result<Element> {
        let row = FORMATS.iter().find(|&&(kind, bits, _)| (kind as u32, bits) == (self.kind, self.bits[0]));
        let channels = self.bits.iter().filter(|&&bits| bits != 0).count() as u32;
        let element = Element { format: row.ok_or(cudaErrorInvalidChannelDescriptor)?.2, channels };
        cudaErrorInvalidChannelDescriptor.unless(channels != 3 && Self::new(element)?.bits == self.bits)?;
        Ok(element)
    }
}

impl Resource {
    unsafe fn new(source: Source) -> Result<Self> {
        let (kind, address, element, sizes) = match source {
            Source::Array(array) => (CU_RESOURCE_TYPE_ARRAY, array.number() as u64, None, [0; 3]),
            Source::Mipmapped(array) => (CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, array.number() as u64, None, [0; 3]),
            Source::Linear { address, element, bytes } => {
                (CU_RESOURCE_TYPE_LINEAR, address, Some(element), [bytes, 0, 0])
            }
            Source::Pitched { address, element, size: [width, height], pitch } => {
                (CU_RESOURCE_TYPE_PITCH2D, address, Some(element), [width, height, pitch])
            }
        };
        Ok(Self { kind: Raw::new(kind as u32), address, channels: element.map_or(Ok(zeroed()), Channels::new)?, sizes })
    }

    fn source(self) -> Result<Source> {
        let Self { kind, address, channels, sizes: [width, height, pitch] } = self;
        Ok(match kind.get()? {
            CU_RESOURCE_TYPE_ARRAY => Source::Array(Handle::from_number(address as usize)),
            CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => Source::Mipmapped(Handle::from_number(address as usize)),
            CU_RESOURCE_TYPE_LINEAR => Source::Linear { address, element: channels.element()?, bytes: width },
            CU_RESOURCE_TYPE_PITCH2D => {
                Source::Pitched { address, element: channels.element()?, size: [width, height], pitch }
            }
        })
    }
}

unsafe fn descriptor(channels: In<Channels>, extent: cudaExtent, Flags: u32) -> Result<CUDA_ARRAY3D_DESCRIPTOR> {
    let Element { format: Format, channels: NumChannels } = channels.get()?.element()?;
    let cudaExtent { width: Width, height: Height, depth: Depth } = extent;
    Ok(CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, Flags })
}

unsafe fn to_driver(sampling: cudaTextureDesc) -> Result<CUDA_TEXTURE_DESC> {
    let flags = [
        (sampling.readMode == cudaReadModeElementType, sys::CU_TRSF_READ_AS_INTEGER),
        (sampling.normalizedCoords != 0, sys::CU_TRSF_NORMALIZED_COORDINATES),
        (sampling.sRGB != 0, sys::CU_TRSF_SRGB),
        (sampling.disableTrilinearOptimization != 0, sys::CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
        (sampling.seamlessCubemap != 0, sys::CU_TRSF_SEAMLESS_CUBEMAP),
    ];
    Ok(CUDA_TEXTURE_DESC {
        addressMode: twin(&sampling.addressMode)?,
        filterMode: twin(&sampling.filterMode)?,
        flags: flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).sum(),
        maxAnisotropy: sampling.maxAnisotropy,
        mipmapFilterMode: twin(&sampling.mipmapFilterMode)?,
        mipmapLevelBias: sampling.mipmapLevelBias,
        minMipmapLevelClamp: sampling.minMipmapLevelClamp,
        maxMipmapLevelClamp: sampling.maxMipmapLevelClamp,
        borderColor: sampling.borderColor,
        reserved: zeroed(),
    })
}

unsafe fn from_driver(sampling: CUDA_TEXTURE_DESC) -> Result<cudaTextureDesc> {
    let has = |flag| sampling.flags & flag != 0;
    Ok(cudaTextureDesc {
        addressMode: twin(&sampling.addressMode)?,
        filterMode: twin(&sampling.filterMode)?,
        readMode: if has(sys::CU_TRSF_READ_AS_INTEGER) { cudaReadModeElementType } else { cudaReadModeNormalizedFloat },
        sRGB: has(sys::CU_TRSF_SRGB).into(),
        borderColor: sampling.borderColor,
        normalizedCoords: has(sys::CU_TRSF_NORMALIZED_COORDINATES).into(),
        maxAnisotropy: sampling.maxAnisotropy,
        mipmapFilterMode: twin(&sampling.mipmapFilterMode)?,
        mipmapLevelBias: sampling.mipmapLevelBias,
        minMipmapLevelClamp: sampling.minMipmapLevelClamp,
        maxMipmapLevelClamp: sampling.maxMipmapLevelClamp,
        disableTrilinearOptimization: has(sys::CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION).into(),
        seamlessCubemap: has(sys::CU_TRSF_SEAMLESS_CUBEMAP).into(),
    })
}

/// The other API's form of an enumeration that both number alike.
unsafe fn twin<T, U: Plain>(value: &T) -> Result<U> {
    const { assert!(size_of::<T>() == size_of::<U>()) };
    std::ptr::from_ref(value).cast::<U>().get()
}

#[unsafe(export_name = "ptx2spv_cudaCreateChannelDesc")]
extern "C" fn cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: u32) -> Channels {
    const { assert!(size_of::<Channels>() == size_of::<cudaChannelFormatDesc>()) };
    Channels { bits: [x, y, z, w], kind }
}

api!(
    use in_context;

    fn cudaMallocArray(array: Out<Handle<Array>>, channels: In<Channels>, width: usize, height: usize, flags: u32) {
        cudaMalloc3DArray(array, channels, cudaExtent { width, height, depth: 0 }, flags)
    }

    fn cudaMalloc3DArray(array: Out<Handle<Array>>, channels: In<Channels>, extent: cudaExtent, flags: u32) {
        cuArray3DCreate_v2(array, &descriptor(channels, extent, flags)?)
    }

    fn cudaMallocMipmappedArray(
        array: Out<Handle<MipmappedArray>>,
        channels: In<Channels>,
        extent: cudaExtent,
        levels: u32,
        flags: u32,
    ) {
        cuMipmappedArrayCreate(array, &descriptor(channels, extent, flags)?, levels)
    }

    fn cudaFreeArray(array: Handle<Array>) {
        if array.is_null() { Ok(()) } else { cuArrayDestroy(array) }
    }

    fn cudaFreeMipmappedArray(array: Handle<MipmappedArray>) {
        if array.is_null() { Ok(()) } else { cuMipmappedArrayDestroy(array) }
    }

    fn cudaGetChannelDesc(channels: Out<Channels>, array: Handle<Array>) {
        let descriptor = array.get()?.descriptor;
        channels.set(Channels::new(Element { format: descriptor.Format, channels: descriptor.NumChannels })?)
    }

    fn cudaArrayGetInfo(channels: Out<Channels>, extent: Out<cudaExtent>, flags: Out<u32>, array: Handle<Array>) {
        let CUDA_ARRAY3D_DESCRIPTOR { Width: width, Height: height, Depth: depth, Flags, .. } = array.get()?.descriptor;
        extent.set_if_wanted(cudaExtent { width, height, depth });
        flags.set_if_wanted(Flags);
        if channels.is_null() { Ok(()) } else { cudaGetChannelDesc(channels, array) }
    }

    fn cudaDeviceGetTexture1DLinearMaxWidth(width: Out<u64>, channels: In<Channels>, device: i32) {
        let Element { format, channels } = channels.get()?.element()?;
        cuDeviceGetTexture1DLinearMaxWidth(width, Raw::new(format as u32), channels, device)
    }

    fn cudaCreateTextureObject(
        texture: Out<u64>,
        resource: In<Resource>,
        sampling: In<cudaTextureDesc>,
        view: In<View>,
    ) {
        let mut whole = [0u64; size_of::<CUDA_RESOURCE_VIEW_DESC>() / 8];
        let widen = |view| whole.as_mut_ptr().cast::<View>().set(view).and_then(|()| twin(&whole));
        let (view, sampling) = (view.get().ok().map(widen).transpose()?, to_driver(sampling.get()?)?);
        texture.set_with(|| Texture::create(&*Context::current()?, resource.get()?.source()?, sampling, view))
    }

    fn cudaGetTextureObjectResourceDesc(resource: Out<Resource>, texture: u64) {
        resource.set(Resource::new(Texture::get(texture)?.source)?)
    }

    fn cudaGetTextureObjectTextureDesc(sampling: Out<cudaTextureDesc>, texture: u64) {
        sampling.set(from_driver(Texture::get(texture)?.details.0)?)
    }

    fn cudaGetTextureObjectResourceViewDesc(view: Out<View>, texture: u64) {
        let mut whole = [0u64; size_of::<CUDA_RESOURCE_VIEW_DESC>() / 8];
        cuTexObjectGetResourceViewDesc(whole.as_mut_ptr().cast(), texture)?;
        view.set(whole.as_ptr().cast::<View>().get()?)
    }

    fn cudaCreateSurfaceObject(surface: Out<u64>, resource: In<Resource>) {
        surface.set_with(|| Surface::create(&*Context::current()?, resource.get()?.source()?))
    }

    fn cudaGetSurfaceObjectResourceDesc(resource: Out<Resource>, surface: u64) {
        resource.set(Resource::new(Surface::get(surface)?.source)?)
    }
);

forward! {
    use in_context;

    cudaDestroyTextureObject = cuTexObjectDestroy(texture: u64);
    cudaDestroySurfaceObject = cuSurfObjectDestroy(surface: u64);
    cudaGetMipmappedArrayLevel = cuMipmappedArrayGetLevel(
        level: Out<Handle<Array>>, array: Handle<MipmappedArray>, number: u32
    );
}
