//! Streams, and the host functions that run in them.

use std::sync::Arc;

use cuda_core::context::Context;
use cuda_core::hint;
use cuda_core::operation::Operation;
use cuda_core::stream::Stream;
use sys::CUstream_flags::{self, *};
use sys::{CUhostFn, CUlaunchAttributeID};

use crate::prelude::*;

/// A callback with its data, as a closure for any thread.
pub unsafe fn callback(function: CUhostFn, data: usize) -> Result<impl Fn() + Send + Sync> {
    let function = function.ok_or(CUDA_ERROR_INVALID_VALUE)?;
    Ok(move || function(data as _))
}

pub unsafe fn host_call(function: CUhostFn, data: usize) -> Result<Operation> {
    Ok(Operation::Host(Arc::new(callback(function, data)?), [function.map_or(0, |function| function as usize), data]))
}

api!(
    fn cuStreamCreate(stream: Out<Handle<Stream>>, non_blocking: u32) {
        let context = Context::current()?;
        stream.set_with(|| Stream::create(&context, !flag(non_blocking)?))
    }

    /// The range of priorities holds only zero, and any other is clamped to it.
    fn cuStreamCreateWithPriority(stream: Out<Handle<Stream>>, flags: u32, _priority: i32) {
        cuStreamCreate(stream, flags)
    }

    #[since(4000)]
    fn cuStreamDestroy_v2(stream: Handle<Stream>) {
        stream.get()?.destroy()
    }

    #[per_thread("_ptsz")]
    fn cuStreamSynchronize(stream: Handle<Stream>) {
        resolve(stream)?.synchronize()
    }

    #[per_thread("_ptsz")]
    fn cuStreamQuery(stream: Handle<Stream>) {
        CUDA_ERROR_NOT_READY.unless(resolve(stream)?.is_idle()?)
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetFlags(stream: Handle<Stream>, flags: Out<CUstream_flags>) {
        flags.set(if resolve(stream)?.is_blocking() { CU_STREAM_DEFAULT } else { CU_STREAM_NON_BLOCKING })
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetPriority(stream: Handle<Stream>, priority: Out<i32>) {
        resolve(stream)?;
        priority.set(0)
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetDevice(stream: Handle<Stream>, device: Out<i32>) {
        device.set(resolve(stream)?.context.device.ordinal)
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetId(stream: Handle<Stream>, id: Out<u64>) {
        id.set(resolve(stream)?.handle.number() as u64)
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetCtx(stream: Handle<Stream>, context: Out<Handle<Context>>) {
        context.set(resolve(stream)?.context.handle)
    }

    #[since(12050)]
    #[per_thread("_ptsz")]
    fn cuStreamGetCtx_v2(stream: Handle<Stream>, context: Out<Handle<Context>>, green_context: Out<usize>) {
        context.set_if_wanted(resolve(stream)?.context.handle);
        green_context.set_if_wanted(0);
        Ok(())
    }

    #[per_thread("_ptsz")]
    fn cuStreamGetAttribute(stream: Handle<Stream>, id: Raw<CUlaunchAttributeID>, value: Out<hint::Value>) {
        value.set(resolve(stream)?.attribute(id.get()?)?)
    }

    #[per_thread("_ptsz")]
    fn cuStreamSetAttribute(stream: Handle<Stream>, id: Raw<CUlaunchAttributeID>, value: In<hint::Value>) {
        resolve(stream)?.set_attribute(id.get()?, value.get()?)
    }

    #[per_thread("_ptsz")]
    fn cuStreamCopyAttributes(to: Handle<Stream>, from: Handle<Stream>) {
        resolve(to)?.copy_attributes(&*resolve(from)?);
        Ok(())
    }

    #[per_thread("_ptsz")]
    fn cuStreamAddCallback(stream: Handle<Stream>, function: sys::CUstreamCallback, data: usize, flags: u32) {
        let function = function.filter(|_| flags == 0).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        resolve(stream)?.call(move |status| function(field(stream), status, data as _))
    }

    #[per_thread("_ptsz")]
    fn cuLaunchHostFunc(stream: Handle<Stream>, function: CUhostFn, data: usize) {
        resolve(stream)?.enqueue(host_call(function, data)?)
    }

    /// The last parameter only says whether to spin while waiting.
    #[since(13010)]
    #[per_thread("_ptsz")]
    fn cuLaunchHostFunc_v2(stream: Handle<Stream>, function: CUhostFn, data: usize, _mode: u32) {
        cuLaunchHostFunc(stream, function, data)
    }
);
