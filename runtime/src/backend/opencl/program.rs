//! Builds OpenCL programs and sets their arguments.

use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use super::{ClContext, api};
use crate::Result;
use crate::backend::ffi::{Handle, Owned};
use crate::backend::{Input, Program, Properties, Value, build_failure};

pub struct ClProgram {
    pub kernel: Owned,
    /// For [`ClContext::with_indirect_access`].
    pub declared: Option<u64>,
    /// The arguments of up to eight bytes that the kernel has already, by their index.
    words: Vec<Option<u64>>,
    program: Owned,
    properties: Properties,
    context: Arc<ClContext>,
}

impl ClProgram {
    pub fn build(context: &Arc<ClContext>, input: Input<'_>, entry: &CStr) -> Result<Self> {
        let (cl, owner, device) = (context.cl, context.context.handle, context.device.handle);
        // SAFETY: Each list has one element, with its true length. The driver copies the input.
        let program = unsafe {
            let created = match input {
                Input::Spirv { code, .. } => {
                    create!(cl, clCreateProgramWithIL(owner, code.as_ptr().cast(), code.len()))
                }
                Input::OpenClC { text, .. } => {
                    create!(cl, clCreateProgramWithSource(owner, 1, &mut text.as_ptr().cast(), &text.len()))
                }
                Input::Binary(code) => {
                    create!(
                        cl,
                        clCreateProgramWithBinary(owner, 1, &device, &code.len(), &mut code.as_ptr(), null_mut())
                    )
                }
            };
            Owned::new(created?, cl.clReleaseProgram)
        };
        let extra = match input {
            Input::Spirv { optimise: false, .. } => "-cl-opt-disable",
            Input::OpenClC { options, .. } => options,
            _ => "",
        };
        let options = [context.device.build_options.to_bytes(), b" ", extra.as_bytes(), b"\0"].concat();
        let (handle, options) = (program.handle, options.as_ptr().cast());
        // SAFETY: Without a callback, the build is over when the call returns.
        let (kernel, log) = unsafe {
            let kernel = call!(cl, clBuildProgram(handle, 1, &device, options, None, null_mut()))
                .and_then(|()| create!(cl, clCreateKernel(handle, entry.as_ptr())))
                .map(|kernel| Owned::new(kernel, cl.clReleaseKernel));
            (kernel, api::string(query!(cl, clGetProgramBuildInfo(handle, device, api::CL_PROGRAM_BUILD_LOG)))?)
        };
        let kernel = kernel.map_err(|cause| build_failure(entry, &cause, &log))?;
        let properties = properties(context, kernel.handle, log)?;
        Ok(Self { kernel, declared: None, words: Vec::new(), program, properties, context: context.clone() })
    }
}

fn properties(context: &ClContext, kernel: Handle, log: String) -> Result<Properties> {
    let (cl, device) = (context.cl, context.device.handle);
    // SAFETY: Each property is read as the type that the specification gives it.
    unsafe {
        let property = |name| {
            move |size, value, needed| call!(cl, clGetKernelWorkGroupInfo(kernel, device, name, size, value, needed))
        };
        let max_threads: usize = api::value(property(api::CL_KERNEL_WORK_GROUP_SIZE))?;
        let shared_bytes: u64 = api::value(property(api::CL_KERNEL_LOCAL_MEM_SIZE))?;
        let block = match api::value::<[usize; 3]>(property(api::CL_KERNEL_COMPILE_WORK_GROUP_SIZE))? {
            [0, 0, 0] => [max_threads, 1, 1],
            required => required,
        };
        let (name, shape) = (api::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, block.as_ptr());
        let width = api::value::<usize>(query!(
            cl,
            clGetKernelSubGroupInfo(kernel, device, name, size_of_val(&block), shape.cast())
        ));
        Ok(Properties {
            log,
            max_threads: max_threads.try_into().unwrap_or(u32::MAX),
            shared_bytes: shared_bytes.try_into().unwrap_or(u32::MAX),
            subgroup_size: width.ok().map(|width| width as u32),
        })
    }
}

impl Program for ClProgram {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn binary(&self) -> Result<Vec<u8>> {
        let (cl, program) = (self.context.cl, self.program.handle);
        // SAFETY: The program has one device, so both properties are lists of one.
        unsafe {
            let mut binary =
                vec![0u8; api::value(query!(cl, clGetProgramInfo(program, api::CL_PROGRAM_BINARY_SIZES)))?];
            let mut places = [binary.as_mut_ptr()];
            let (size, places) = (size_of_val(&places), places.as_mut_ptr().cast());
            call!(cl, clGetProgramInfo(program, api::CL_PROGRAM_BINARIES, size, places, null_mut()))?;
            Ok(binary)
        }
    }

    fn set_argument(&mut self, index: u32, value: Value<'_>) -> Result<()> {
        let (cl, kernel) = (self.context.cl, self.kernel.handle);
        let word = match value {
            Value::Bytes(bytes) if bytes.len() <= 8 => {
                Some(bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)))
            }
            _ => None,
        };
        self.words.resize(self.words.len().max(index as usize + 1), None);
        let known = &mut self.words[index as usize];
        if word.is_some() && word == *known {
            return Ok(());
        }
        // SAFETY: `&mut self` keeps other threads off the kernel. The driver copies the bytes.
        unsafe {
            match value {
                Value::Bytes(bytes) => call!(cl, clSetKernelArg(kernel, index, bytes.len(), bytes.as_ptr().cast())),
                Value::LocalMemory(size) => call!(cl, clSetKernelArg(kernel, index, size as usize, null())),
                Value::Pointer(address) => self.context.set_pointer(kernel, index, address),
            }
        }?;
        *known = word;
        Ok(())
    }
}
