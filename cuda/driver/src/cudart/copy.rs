//! Copies in one, two and three dimensions, and to and from variables and arrays.

use cuda_core::copy::{Extent, Rows, Transfer};
use cuda_core::operation::Operation;
use cuda_core::texture::{Array, Element};
use rt::cudaMemcpyKind::{self, *};
use rt::{cudaExtent, cudaMemcpy3DParms, cudaMemcpy3DPeerParms, cudaPitchedPtr, cudaPos};

use super::prelude::*;
use super::registry::variable;
use crate::copy::{complete, cuMemcpyBatchAsync, cuMemcpyBatchAsync_v2};

pub type Kind = Raw<cudaMemcpyKind>;

const ON_DEVICE: Kind = Raw::new(cudaMemcpyDeviceToDevice as u32);

/// One side of a copy in two or three dimensions. An origin is in bytes, rows and slices.
#[derive(Clone, Copy)]
enum Side {
    Memory { address: u64, origin: [u64; 3], pitch: u64, height: u64 },
    Array(Handle<Array>, [u64; 3]),
}

/// Whether the kind says that the destination and the source are on the device, if it says anything.
fn on_device(kind: Kind) -> Result<[Option<bool>; 2]> {
    Ok(match kind.get().map_err(|_| cudaErrorInvalidMemcpyDirection)? {
        cudaMemcpyHostToHost => [Some(false), Some(false)],
        cudaMemcpyHostToDevice => [Some(true), Some(false)],
        cudaMemcpyDeviceToHost => [Some(false), Some(true)],
        cudaMemcpyDeviceToDevice => [Some(true), Some(true)],
        cudaMemcpyDefault => [None, None],
    })
}

unsafe fn start(address: u64, on_device: Option<bool>) -> Rows {
    if on_device == Some(true) { Rows::known(address) } else { Rows::any(address) }
}

pub unsafe fn linear(to: u64, from: u64, len: u64, kind: Kind) -> Result<Operation> {
    let [to_device, from_device] = on_device(kind)?;
    Transfer::new(start(to, to_device), start(from, from_device), [len, 1, 1]).map(Operation::Copy)
}

/// The address of `len` bytes at `offset` in a variable.
unsafe fn in_variable(symbol: usize, offset: u64, len: u64, on_device: Option<bool>) -> Result<u64> {
    let [address, size] = variable(symbol)?;
    cudaErrorInvalidMemcpyDirection.unless(on_device != Some(false))?;
    CUDA_ERROR_INVALID_VALUE.unless(offset.checked_add(len).is_some_and(|end| end <= size)).map(|()| address + offset)
}

pub unsafe fn to_symbol(symbol: usize, from: u64, len: u64, offset: u64, kind: Kind) -> Result<Operation> {
    linear(in_variable(symbol, offset, len, on_device(kind)?[0])?, from, len, kind)
}

pub unsafe fn from_symbol(to: u64, symbol: usize, len: u64, offset: u64, kind: Kind) -> Result<Operation> {
    linear(to, in_variable(symbol, offset, len, on_device(kind)?[1])?, len, kind)
}

impl Side {
    fn pitched(address: u64, pitch: u64) -> Self {
        Self::Memory { address, origin: [0; 3], pitch, height: 0 }
    }

    unsafe fn rows(self, extent: Extent, on_device: Option<bool>) -> Result<Rows> {
        match self {
            _ if extent.contains(&0) => Ok(Rows::known(0)),
            Self::Memory { address, origin, pitch, height } => {
                cudaErrorInvalidPitchValue.unless(extent[1..] == [1, 1] || extent[0] <= pitch)?;
                start(address, on_device).within(origin, pitch, height, extent)
            }
            Self::Array(array, origin) => {
                cudaErrorInvalidMemcpyDirection.unless(on_device != Some(false))?;
                array.get()?.rows(origin, extent)
            }
        }
    }
}

unsafe fn between(to: Side, from: Side, extent: Extent, kind: Kind) -> Result<Operation> {
    let [to_device, from_device] = on_device(kind)?;
    Transfer::new(to.rows(extent, to_device)?, from.rows(extent, from_device)?, extent).map(Operation::Copy)
}

fn texel_bytes(array: Handle<Array>) -> Result<u64> {
    let descriptor = array.get()?.descriptor;
    let format = Element { format: descriptor.Format, channels: descriptor.NumChannels }.format()?;
    Ok((format.channel_bytes * format.channels).into())
}

/// A side of a copy in three dimensions, and the size of its texels if it has any.
fn side_3d(array: Handle<Array>, at: cudaPos, memory: cudaPitchedPtr) -> Result<(Side, Option<u64>)> {
    let [x, y, z] = [at.x, at.y, at.z].map(|index| index as u64);
    CUDA_ERROR_INVALID_VALUE.unless(array.is_null() != memory.ptr.is_null())?;
    if array.is_null() {
        let (address, pitch, height) = (memory.ptr as u64, memory.pitch as u64, memory.ysize as u64);
        return Ok((Side::Memory { address, origin: [x, y, z], pitch, height }, None));
    }
    texel_bytes(array).map(|bytes| (Side::Array(array, [x.saturating_mul(bytes), y, z]), Some(bytes)))
}

/// The width is in texels if an array takes part.
pub unsafe fn copy_3d(copy: In<cudaMemcpy3DParms>) -> Result<Operation> {
    let copy = copy.get()?;
    let (to, to_texel) = side_3d(handle(copy.dstArray), copy.dstPos, copy.dstPtr)?;
    let (from, from_texel) = side_3d(handle(copy.srcArray), copy.srcPos, copy.srcPtr)?;
    CUDA_ERROR_INVALID_VALUE.unless(to_texel.or(from_texel) == from_texel.or(to_texel))?;
    let cudaExtent { width, height, depth } = copy.extent;
    let width = (width as u64).saturating_mul(to_texel.or(from_texel).unwrap_or(1));
    between(to, from, [width, height as u64, depth as u64], Raw::new(copy.kind as u32))
}

unsafe fn peer_3d(copy: In<cudaMemcpy3DPeerParms>) -> Result<Operation> {
    let cudaMemcpy3DPeerParms { srcArray, srcPos, srcPtr, srcDevice, dstArray, dstPos, dstPtr, dstDevice, extent } =
        copy.get()?;
    Device::get(srcDevice).and(Device::get(dstDevice))?;
    let kind = cudaMemcpyDeviceToDevice;
    copy_3d(&cudaMemcpy3DParms { srcArray, srcPos, srcPtr, dstArray, dstPos, dstPtr, extent, kind })
}

/// The shape of `len` bytes of an array, which are a part of a row or whole rows.
fn as_rows(array: Handle<Array>, len: u64) -> Result<Extent> {
    let width = array.get()?.descriptor.Width as u64 * texel_bytes(array)?;
    match len {
        _ if len <= width => Ok([len, 1, 1]),
        _ if len.is_multiple_of(width) => Ok([width, len / width, 1]),
        _ => Err(CUDA_ERROR_NOT_SUPPORTED.explained("a copy of several rows of an array must be of whole rows")),
    }
}

/// Defines each copy's synchronous form, and the one that takes a stream as well.
macro_rules! copies {
    ($($name:ident, $in_stream:ident($($parameter:ident: $ty:ty),*) => $operation:expr;)*) => {
        api!(use in_context; $(
            #[per_thread("_ptds")]
            fn $name($($parameter: $ty),*) {
                complete($operation?)
            }

            #[per_thread("_ptsz")]
            fn $in_stream($($parameter: $ty,)* stream: Handle<Stream>) {
                resolve(stream)?.enqueue($operation?)
            }
        )*);
    };
}

copies! {
    cudaMemcpy, cudaMemcpyAsync(to: u64, from: u64, len: u64, kind: Kind) => linear(to, from, len, kind);
    cudaMemcpyPeer, cudaMemcpyPeerAsync(to: u64, to_device: i32, from: u64, from_device: i32, len: u64) =>
        Device::get(to_device).and(Device::get(from_device)).and_then(|_| linear(to, from, len, ON_DEVICE));
    cudaMemcpyToSymbol, cudaMemcpyToSymbolAsync(symbol: usize, from: u64, len: u64, offset: u64, kind: Kind) =>
        to_symbol(symbol, from, len, offset, kind);
    cudaMemcpyFromSymbol, cudaMemcpyFromSymbolAsync(to: u64, symbol: usize, len: u64, offset: u64, kind: Kind) =>
        from_symbol(to, symbol, len, offset, kind);
    cudaMemcpy2D, cudaMemcpy2DAsync(
        to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: Kind
    ) => between(Side::pitched(to, to_pitch), Side::pitched(from, from_pitch), [width, height, 1], kind);
    cudaMemcpy2DToArray, cudaMemcpy2DToArrayAsync(
        to: Handle<Array>, x: u64, y: u64, from: u64, pitch: u64, width: u64, height: u64, kind: Kind
    ) => between(Side::Array(to, [x, y, 0]), Side::pitched(from, pitch), [width, height, 1], kind);
    cudaMemcpy2DFromArray, cudaMemcpy2DFromArrayAsync(
        to: u64, pitch: u64, from: Handle<Array>, x: u64, y: u64, width: u64, height: u64, kind: Kind
    ) => between(Side::pitched(to, pitch), Side::Array(from, [x, y, 0]), [width, height, 1], kind);
    cudaMemcpyToArray, cudaMemcpyToArrayAsync(to: Handle<Array>, x: u64, y: u64, from: u64, len: u64, kind: Kind) =>
        as_rows(to, len).and_then(|rows| between(Side::Array(to, [x, y, 0]), Side::pitched(from, rows[0]), rows, kind));
    cudaMemcpyFromArray, cudaMemcpyFromArrayAsync(to: u64, from: Handle<Array>, x: u64, y: u64, len: u64, kind: Kind) =>
        as_rows(from, len)
            .and_then(|rows| between(Side::pitched(to, rows[0]), Side::Array(from, [x, y, 0]), rows, kind));
    cudaMemcpy3D, cudaMemcpy3DAsync(copy: In<cudaMemcpy3DParms>) => copy_3d(copy);
    cudaMemcpy3DPeer, cudaMemcpy3DPeerAsync(copy: In<cudaMemcpy3DPeerParms>) => peer_3d(copy);
}

api!(
    use in_context;

    #[per_thread("_ptds")]
    fn cudaMemcpy2DArrayToArray(
        to: Handle<Array>,
        to_x: u64,
        to_y: u64,
        from: Handle<Array>,
        from_x: u64,
        from_y: u64,
        width: u64,
        height: u64,
        kind: Kind,
    ) {
        let (to, from) = (Side::Array(to, [to_x, to_y, 0]), Side::Array(from, [from_x, from_y, 0]));
        complete(between(to, from, [width, height, 1], kind)?)
    }

    #[per_thread("_ptds")]
    fn cudaMemcpyArrayToArray(
        to: Handle<Array>,
        to_x: u64,
        to_y: u64,
        from: Handle<Array>,
        from_x: u64,
        from_y: u64,
        len: u64,
        kind: Kind,
    ) {
        let [width, height, _] = as_rows(to, len)?;
        if as_rows(from, len)?[0] != width {
            return Err(CUDA_ERROR_NOT_SUPPORTED.explained("a copy of several rows needs arrays of the same width"));
        }
        cudaMemcpy2DArrayToArray(to, to_x, to_y, from, from_x, from_y, width, height, kind)
    }
);

forward! {
    use in_context;

    cudaMemcpyBatchAsync + "_ptsz" = cuMemcpyBatchAsync_v2(
        to: In<u64>, from: In<u64>, lens: In<u64>, count: usize, attributes: In<[u32; 6]>, first_copies: In<usize>,
        attribute_count: usize, stream: Handle<Stream>
    );
    cudaMemcpyBatchAsync_12 + "_ptsz" = cuMemcpyBatchAsync(
        to: In<u64>, from: In<u64>, lens: In<u64>, count: usize, attributes: In<[u32; 6]>, first_copies: In<usize>,
        attribute_count: usize, culprit: Out<usize>, stream: Handle<Stream>
    );
}
