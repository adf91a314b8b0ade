//! Copies in one, two and three dimensions.

use cuda_core::context::Context;
use cuda_core::copy::{Extent, Rows, Transfer};
use cuda_core::operation::Operation;
use cuda_core::stream::Stream;
use cuda_core::texture::Array;
use sys::CUmemorytype::{self, *};
use sys::{CUDA_MEMCPY2D, CUDA_MEMCPY3D};

use crate::prelude::*;

fn linear(to: Rows, from: Rows, len: u64) -> Result<Operation> {
    Transfer::new(to, from, [len, 1, 1]).map(Operation::Copy)
}

fn in_array(array: Handle<Array>, offset: u64, len: u64) -> Result<Rows> {
    array.get()?.rows([offset, 0, 0], [len, 1, 1])
}

/// Runs a synchronous call's work on the default stream.
pub fn complete(operation: Operation) -> Result {
    resolve(Handle::NULL)?.complete(operation)
}

/// One side of a copy in two or three dimensions.
struct Side {
    kind: CUmemorytype,
    host: u64,
    device: u64,
    array: Handle<Array>,
    origin: [usize; 3],
    pitch: usize,
    height: usize,
}

impl Side {
    unsafe fn rows(self, extent: Extent) -> Result<Rows> {
        let origin = self.origin.map(|index| index as u64);
        let start = match self.kind {
            CU_MEMORYTYPE_HOST => Rows::any(self.host),
            CU_MEMORYTYPE_DEVICE => Rows::known(self.device),
            CU_MEMORYTYPE_UNIFIED => Rows::any(self.device),
            CU_MEMORYTYPE_ARRAY => return self.array.get()?.rows(origin, extent),
        };
        start.within(origin, self.pitch as u64, self.height as u64, extent)
    }
}

/// Both structures name their fields alike. The arguments are what the one for two dimensions lacks.
macro_rules! transfer {
    ($copy:ident, $depth:expr, to: $to_z:expr, $to_height:expr, from: $from_z:expr, $from_height:expr) => {{
        let extent = [$copy.WidthInBytes, $copy.Height, $depth].map(|size| size as u64);
        let to = Side {
            kind: $copy.dstMemoryType,
            host: $copy.dstHost as u64,
            device: $copy.dstDevice,
            array: handle($copy.dstArray),
            origin: [$copy.dstXInBytes, $copy.dstY, $to_z],
            pitch: $copy.dstPitch,
            height: $to_height,
        };
        let from = Side {
            kind: $copy.srcMemoryType,
            host: $copy.srcHost as u64,
            device: $copy.srcDevice,
            array: handle($copy.srcArray),
            origin: [$copy.srcXInBytes, $copy.srcY, $from_z],
            pitch: $copy.srcPitch,
            height: $from_height,
        };
        Transfer::new(to.rows(extent)?, from.rows(extent)?, extent).map(Operation::Copy)
    }};
}

unsafe fn copy_2d(copy: In<CUDA_MEMCPY2D>) -> Result<Operation> {
    let copy = copy.get()?;
    transfer!(copy, 1, to: 0, 0, from: 0, 0)
}

pub unsafe fn copy_3d(copy: In<CUDA_MEMCPY3D>) -> Result<Operation> {
    let copy = copy.get()?;
    CUDA_ERROR_INVALID_VALUE.unless(copy.dstLOD == 0 && copy.srcLOD == 0)?;
    transfer!(copy, copy.Depth, to: copy.dstZ, copy.dstHeight, from: copy.srcZ, copy.srcHeight)
}

api!(
    #[per_thread("_ptds")]
    fn cuMemcpy(to: u64, from: u64, len: u64) {
        complete(linear(Rows::any(to), Rows::any(from), len)?)
    }

    #[since(3020)]
    #[per_thread("_ptds")]
    fn cuMemcpyHtoD_v2(to: u64, from: u64, len: u64) {
        complete(linear(Rows::known(to), Rows::any(from), len)?)
    }

    #[since(3020)]
    #[per_thread("_ptds")]
    fn cuMemcpyDtoH_v2(to: u64, from: u64, len: u64) {
        complete(linear(Rows::any(to), Rows::known(from), len)?)
    }

    #[since(3020)]
    #[per_thread("_ptds")]
    fn cuMemcpyDtoD_v2(to: u64, from: u64, len: u64) {
        complete(linear(Rows::known(to), Rows::known(from), len)?)
    }

    #[per_thread("_ptds")]
    fn cuMemcpyPeer(to: u64, to_context: Handle<Context>, from: u64, from_context: Handle<Context>, len: u64) {
        to_context.get()?.synchronize()?;
        from_context.get()?;
        complete(linear(Rows::known(to), Rows::known(from), len)?)?;
        resolve(Handle::NULL)?.synchronize()
    }

    #[since(3020)]
    #[per_thread("_ptds")]
    fn cuMemcpy2D_v2(copy: In<CUDA_MEMCPY2D>) {
        complete(copy_2d(copy)?)
    }

    #[since(3020)]
    #[per_thread("_ptds")]
    fn cuMemcpy2DUnaligned_v2(copy: In<CUDA_MEMCPY2D>) {
        cuMemcpy2D_v2(copy)
    }

    #[since(3020)]
    #[per_thread("_ptds")]
    fn cuMemcpy3D_v2(copy: In<CUDA_MEMCPY3D>) {
        complete(copy_3d(copy)?)
    }

    #[per_thread("_ptsz")]
    fn cuMemcpyAsync(to: u64, from: u64, len: u64, stream: Handle<Stream>) {
        resolve(stream)?.enqueue(linear(Rows::any(to), Rows::any(from), len)?)
    }

    #[since(3020)]
    #[per_thread("_ptsz")]
    fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, len: u64, stream: Handle<Stream>) {
        resolve(stream)?.enqueue(linear(Rows::known(to), Rows::any(from), len)?)
    }

    #[since(3020)]
    #[per_thread("_ptsz")]
    fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, len: u64, stream: Handle<Stream>) {
        resolve(stream)?.enqueue(linear(Rows::any(to), Rows::known(from), len)?)
    }

    #[since(3020)]
    #[per_thread("_ptsz")]
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: u64, stream: Handle<Stream>) {
        resolve(stream)?.enqueue(linear(Rows::known(to), Rows::known(from), len)?)
    }

    #[per_thread("_ptsz")]
    fn cuMemcpyPeerAsync(
        to: u64,
        to_context: Handle<Context>,
        from: u64,
        from_context: Handle<Context>,
        len: u64,
        stream: Handle<Stream>,
    ) {
        to_context.get().and(from_context.get())?;
        resolve(stream)?.enqueue(linear(Rows::known(to), Rows::known(from), len)?)
    }

    #[since(3020)]
    #[per_thread("_ptsz")]
    fn cuMemcpy2DAsync_v2(copy: In<CUDA_MEMCPY2D>, stream: Handle<Stream>) {
        resolve(stream)?.enqueue(copy_2d(copy)?)
    }

    #[since(3020)]
    #[per_thread("_ptsz")]
    fn cuMemcpy3DAsync_v2(copy: In<CUDA_MEMCPY3D>, stream: Handle<Stream>) {
        resolve(stream)?.enqueue(copy_3d(copy)?)
    }

    #[since(3020)]
    #[per_thread("_ptds")]
    fn cuMemcpyHtoA_v2(to: Handle<Array>, offset: u64, from: u64, len: u64) {
        complete(linear(in_array(to, offset, len)?, Rows::any(from), len)?)
    }

    #[since(3020)]
    #[per_thread("_ptds")]
    fn cuMemcpyAtoH_v2(to: u64, from: Handle<Array>, offset: u64, len: u64) {
        complete(linear(Rows::any(to), in_array(from, offset, len)?, len)?)
    }

    #[since(3020)]
    #[per_thread("_ptds")]
    fn cuMemcpyDtoA_v2(to: Handle<Array>, offset: u64, from: u64, len: u64) {
        complete(linear(in_array(to, offset, len)?, Rows::known(from), len)?)
    }

    #[since(3020)]
    #[per_thread("_ptds")]
    fn cuMemcpyAtoD_v2(to: u64, from: Handle<Array>, offset: u64, len: u64) {
        complete(linear(Rows::known(to), in_array(from, offset, len)?, len)?)
    }

    #[since(3020)]
    #[per_thread("_ptds")]
    fn cuMemcpyAtoA_v2(to: Handle<Array>, to_offset: u64, from: Handle<Array>, from_offset: u64, len: u64) {
        complete(linear(in_array(to, to_offset, len)?, in_array(from, from_offset, len)?, len)?)
    }

    #[since(3020)]
    #[per_thread("_ptsz")]
    fn cuMemcpyHtoAAsync_v2(to: Handle<Array>, offset: u64, from: u64, len: u64, stream: Handle<Stream>) {
        resolve(stream)?.enqueue(linear(in_array(to, offset, len)?, Rows::any(from), len)?)
    }

    #[since(3020)]
    #[per_thread("_ptsz")]
    fn cuMemcpyAtoHAsync_v2(to: u64, from: Handle<Array>, offset: u64, len: u64, stream: Handle<Stream>) {
        resolve(stream)?.enqueue(linear(Rows::any(to), in_array(from, offset, len)?, len)?)
    }

    /// Of each set of attributes, only the first word matters: when the source may be read.
    #[since(13000)]
    #[per_thread("_ptsz")]
    fn cuMemcpyBatchAsync_v2(
        to: In<u64>,
        from: In<u64>,
        lens: In<u64>,
        count: usize,
        attributes: In<[u32; 6]>,
        _first_copies: In<usize>,
        attribute_count: usize,
        stream: Handle<Stream>,
    ) {
        const DURING_CALL: u32 = sys::CUmemcpySrcAccessOrder::CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL as u32;
        let (stream, [to, from, lens]) = (resolve(stream)?, [to.slice(count)?, from.slice(count)?, lens.slice(count)?]);
        let must_wait = attributes.slice(attribute_count)?.iter().any(|words| words[0] == DURING_CALL);
        let copies = (0..count).map(|index| linear(Rows::any(to[index]), Rows::any(from[index]), lens[index]));
        copies.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(|copy| stream.enqueue(copy))?;
        if must_wait { stream.synchronize() } else { Ok(()) }
    }

    #[per_thread("_ptsz")]
    fn cuMemcpyBatchAsync(
        to: In<u64>,
        from: In<u64>,
        lens: In<u64>,
        count: usize,
        attributes: In<[u32; 6]>,
        first_copies: In<usize>,
        attribute_count: usize,
        culprit: Out<usize>,
        stream: Handle<Stream>,
    ) {
        culprit.set_if_wanted(usize::MAX);
        cuMemcpyBatchAsync_v2(to, from, lens, count, attributes, first_copies, attribute_count, stream)
    }
);
