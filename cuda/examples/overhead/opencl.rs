//! The same work and the same SPIR-V through OpenCL alone, on the same device and with its unified shared memory.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null;

use crate::calls::{Api, GRAPH_LAUNCHES};
use crate::foreign::{Object, find_device};
use crate::{BLOCK, Result, SAXPY, open, succeed};

type Sizes = *const [usize; 3];

functions! {
    struct Core {
        fn clGetExtensionFunctionAddressForPlatform(Object, *const c_char) -> *mut c_void;
        fn clCreateContext(usize, u32, &Object, usize, usize, usize) -> Object;
        fn clCreateCommandQueueWithProperties(Object, Object, usize, usize) -> Object;
        fn clCreateProgramWithIL(Object, *const u8, usize, usize) -> Object;
        fn clBuildProgram(Object, u32, &Object, usize, usize, usize) -> i32;
        fn clCreateKernel(Object, *const c_char, usize) -> Object;
        fn clSetKernelArg(Object, u32, usize, &u64) -> i32;
        fn clEnqueueNDRangeKernel(Object, Object, u32, Sizes, Sizes, Sizes, u32, usize, usize) -> i32;
        fn clFinish(Object) -> i32;
    }
}

functions! {
    struct Usm {
        fn clDeviceMemAllocINTEL(Object, Object, usize, usize, u32, &mut i32) -> u64;
        fn clMemFreeINTEL(Object, u64) -> i32;
        fn clEnqueueMemFillINTEL(Object, u64, &u8, usize, usize, u32, usize, usize) -> i32;
        fn clEnqueueMemcpyINTEL(Object, u32, u64, u64, usize, u32, usize, usize) -> i32;
    }
}

pub struct OpenCl {
    cl: Core,
    usm: Usm,
    device: Object,
    context: Object,
    queue: Object,
    kernel: Object,
}

impl OpenCl {
    pub fn new() -> Result<Self> {
        let (cl, chosen) = (Core::find(open("libOpenCL.so.1")?)?, runtime::Device::select(None)?);
        let (platform, device) = find_device(&chosen.info().name)?;
        let usm = Usm::find(|name| {
            let address = (cl.clGetExtensionFunctionAddressForPlatform)(platform, CString::new(name)?.as_ptr());
            if address.is_null() { Err("the device has no unified shared memory".into()) } else { Ok(address) }
        })?;
        let options = ptx::Options { target: chosen.info().target, block: Some(BLOCK), ..ptx::Options::default() };
        let spirv = ptx::translate(SAXPY, &options)?.spirv_bytes();
        let context = (cl.clCreateContext)(0, 1, &device, 0, 0, 0);
        let program = (cl.clCreateProgramWithIL)(context, spirv.as_ptr(), spirv.len(), 0);
        succeed((cl.clBuildProgram)(program, 1, &device, 0, 0, 0))?;
        let queue = (cl.clCreateCommandQueueWithProperties)(context, device, 0, 0);
        Ok(Self { kernel: (cl.clCreateKernel)(program, c"saxpy".as_ptr(), 0), cl, usm, device, context, queue })
    }
}

impl Api for OpenCl {
    fn launch(&self) -> Result {
        let block = BLOCK.map(|size| size as usize);
        for (index, size) in (0..).zip([4, 4, 8, 8]) {
            succeed((self.cl.clSetKernelArg)(self.kernel, index, size, &0))?;
        }
        succeed((self.cl.clEnqueueNDRangeKernel)(self.queue, self.kernel, 3, null(), &block, &block, 0, 0, 0))
    }

    fn launch_graph(&self) -> Result {
        (0..GRAPH_LAUNCHES).try_for_each(|_| self.launch())
    }

    fn allocate(&self, len: usize) -> Result<u64> {
        let mut status = 0;
        let address = (self.usm.clDeviceMemAllocINTEL)(self.context, self.device, 0, len, 0, &mut status);
        succeed(status).map(|()| address)
    }

    fn free(&self, address: u64) -> Result {
        succeed((self.usm.clMemFreeINTEL)(self.context, address))
    }

    fn fill(&self, to: u64, len: usize) -> Result {
        succeed((self.usm.clEnqueueMemFillINTEL)(self.queue, to, &1, 1, len, 0, 0, 0))
    }

    fn copy(&self, to: u64, from: u64, len: usize) -> Result {
        succeed((self.usm.clEnqueueMemcpyINTEL)(self.queue, 1, to, from, len, 0, 0, 0))
    }

    fn copy_on_device(&self, to: u64, from: u64, len: usize) -> Result {
        succeed((self.usm.clEnqueueMemcpyINTEL)(self.queue, 0, to, from, len, 0, 0, 0))
    }

    fn finish(&self) -> Result {
        succeed((self.cl.clFinish)(self.queue))
    }
}
