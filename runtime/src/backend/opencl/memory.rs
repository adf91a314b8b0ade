//! Real addresses in OpenCL: by USM, by SVM, or from buffer objects.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use parking_lot::RwLock;

use super::api::{self, BufferAddress, Usm};
use super::{ClContext, ClDevice};
use crate::backend::ffi::{self, Handle, Owned};
use crate::{Addressing, Error, MemoryKind, Result};

pub struct Memory {
    scheme: Scheme,
    /// Empty under USM, where a kernel declares access to all allocations at once.
    live: RwLock<Live>,
}

enum Scheme {
    Usm(Usm),
    Svm { fine_grained: bool },
    Buffers(BufferAddress),
}

#[derive(Default)]
struct Live {
    /// By address, with each buffer object and its size.
    allocations: BTreeMap<u64, Option<(Owned, usize)>>,
    /// Counts changes, so that a kernel can tell whether its list is current.
    generation: u64,
}

impl Memory {
    pub fn new(device: &ClDevice, addressing: Addressing) -> Result<Self> {
        let loader = ffi::open_library("libOpenCL.so.1").ok_or(Error::Unsupported("OpenCL"))?;
        let find = |name: &CStr| match loader(name) {
            // SAFETY: The platform is the device's.
            core if core.is_null() => unsafe {
                (device.cl.clGetExtensionFunctionAddressForPlatform)(device.platform, name.as_ptr())
            },
            core => core,
        };
        let scheme = match addressing {
            // SAFETY: The device lists the extension.
            Addressing::Usm => unsafe { Usm::load(find) }.map(Scheme::Usm),
            Addressing::Svm => {
                let fine_grained =
                    device.value::<u64>(api::CL_DEVICE_SVM_CAPABILITIES) & api::CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0;
                Some(Scheme::Svm { fine_grained })
            }
            // SAFETY: As above.
            Addressing::BufferAddress => unsafe { BufferAddress::load(find) }.map(Scheme::Buffers),
        };
        let scheme = scheme.ok_or(Error::Unsupported("all functions of the memory extension that it lists"))?;
        Ok(Self { scheme, live: RwLock::default() })
    }

    /// The buffer object that holds `address`, and the offset in it.
    fn buffer(&self, address: u64) -> Option<(Handle, usize)> {
        let live = self.live.read();
        let (start, buffer) = live.allocations.range(..=address).next_back()?;
        let (buffer, size) = buffer.as_ref()?;
        let offset = (address - start) as usize;
        (offset < *size).then_some((buffer.handle, offset))
    }
}

impl ClContext {
    pub fn allocate_memory(&self, kind: MemoryKind, size: usize) -> Result<u64> {
        let (cl, context, device) = (self.cl, self.context.handle, self.device.handle);
        let is_large = self.device.plain_allocation_bytes.is_some_and(|plain| size as u64 > plain);
        let size_flag = if is_large { api::CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL } else { 0 };
        let (flags, large) = (api::CL_MEM_READ_WRITE | size_flag, [api::CL_MEM_FLAGS_INTEL, size_flag, 0]);
        let usm_properties = if is_large { large.as_ptr() } else { null() };
        // SAFETY: The handles are live, and the lists of properties end in zero.
        let (address, buffer) = unsafe {
            match (&self.memory.scheme, kind) {
                (Scheme::Usm(usm), MemoryKind::Device) => {
                    return create!(usm, clDeviceMemAllocINTEL(context, device, usm_properties, size, 0))
                        .map(|address| address as u64);
                }
                (Scheme::Usm(usm), MemoryKind::Shared) => {
                    return create!(usm, clSharedMemAllocINTEL(context, device, usm_properties, size, 0))
                        .map(|address| address as u64);
                }
                (Scheme::Usm(usm), MemoryKind::Host) => {
                    return create!(usm, clHostMemAllocINTEL(context, usm_properties, size, 0))
                        .map(|address| address as u64);
                }
                (Scheme::Svm { .. }, MemoryKind::Device) => ((cl.clSVMAlloc)(context, flags, size, 0) as u64, None),
                (Scheme::Svm { fine_grained: true }, _) => {
                    ((cl.clSVMAlloc)(context, flags | api::CL_MEM_SVM_FINE_GRAIN_BUFFER, size, 0) as u64, None)
                }
                (Scheme::Buffers(extension), MemoryKind::Device) => {
                    let properties = [api::CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, 1, 0];
                    let buffer = create!(
                        extension,
                        clCreateBufferWithProperties(context, properties.as_ptr(), flags, size, null_mut())
                    )?;
                    let owned = Owned::new(buffer, cl.clReleaseMemObject);
                    let address = api::value(query!(cl, clGetMemObjectInfo(buffer, api::CL_MEM_DEVICE_ADDRESS_EXT)))?;
                    (address, Some((owned, size)))
                }
                _ => return Err(Error::Unsupported("memory that both the host and kernels can address")),
            }
        };
        if address == 0 {
            return Err(Error::OutOfMemory { size: size as u64 });
        }
        let mut live = self.memory.live.write();
        live.allocations.insert(address, buffer);
        live.generation += 1;
        Ok(address)
    }

    /// # Safety
    /// As for [`Driver::free`](crate::backend::Driver::free).
    pub unsafe fn free_memory(&self, address: u64) {
        let mut live = self.memory.live.write();
        live.allocations.remove(&address);
        live.generation += 1;
        // SAFETY: The caller's promise. Neither function waits.
        unsafe {
            match &self.memory.scheme {
                Scheme::Usm(usm) => _ = (usm.clMemFreeINTEL)(self.context.handle, address as _),
                Scheme::Svm { .. } => (self.cl.clSVMFree)(self.context.handle, address as _),
                Scheme::Buffers(_) => {}
            }
        }
    }

    /// # Safety
    /// As for [`Queue::copy`](crate::backend::Queue::copy).
    pub unsafe fn copy(&self, queue: Handle, to: u64, from: u64, len: usize) -> Result<()> {
        let cl = self.cl;
        // SAFETY: The caller's promise.
        unsafe {
            match &self.memory.scheme {
                Scheme::Usm(usm) => {
                    call!(usm, clEnqueueMemcpyINTEL(queue, 0, to as _, from as _, len, 0, null(), null_mut()))
                }
                Scheme::Svm { .. } => {
                    call!(cl, clEnqueueSVMMemcpy(queue, 0, to as _, from as _, len, 0, null(), null_mut()))
                }
                Scheme::Buffers(_) => match (self.memory.buffer(to), self.memory.buffer(from)) {
                    (Some((to, to_offset)), Some((from, from_offset))) => {
                        call!(
                            cl,
                            clEnqueueCopyBuffer(queue, from, to, from_offset, to_offset, len, 0, null(), null_mut())
                        )
                    }
                    (Some((to, offset)), None) => {
                        call!(cl, clEnqueueWriteBuffer(queue, to, 0, offset, len, from as _, 0, null(), null_mut()))
                    }
                    (None, Some((from, offset))) => {
                        call!(cl, clEnqueueReadBuffer(queue, from, 0, offset, len, to as _, 0, null(), null_mut()))
                    }
                    (None, None) => Err(Error::OutOfRange { address: to, len: len as u64 }),
                },
            }
        }
    }

    /// # Safety
    /// As for [`Queue::fill`](crate::backend::Queue::fill).
    pub unsafe fn fill(&self, queue: Handle, to: u64, pattern: &[u8], len: usize) -> Result<()> {
        let (cl, bytes, step) = (self.cl, pattern.as_ptr().cast::<c_void>(), pattern.len());
        // SAFETY: The caller's promise. The pattern is copied before each function returns.
        unsafe {
            match &self.memory.scheme {
                Scheme::Usm(usm) => {
                    call!(usm, clEnqueueMemFillINTEL(queue, to as _, bytes, step, len, 0, null(), null_mut()))
                }
                Scheme::Svm { .. } => {
                    call!(cl, clEnqueueSVMMemFill(queue, to as _, bytes, step, len, 0, null(), null_mut()))
                }
                Scheme::Buffers(_) => {
                    let outside = Error::OutOfRange { address: to, len: len as u64 };
                    let (buffer, offset) = self.memory.buffer(to).ok_or(outside)?;
                    call!(cl, clEnqueueFillBuffer(queue, buffer, bytes, step, offset, len, 0, null(), null_mut()))
                }
            }
        }
    }

    /// # Safety
    /// No other thread uses `kernel`.
    pub unsafe fn set_pointer(&self, kernel: Handle, index: u32, address: u64) -> Result<()> {
        // SAFETY: The caller's promise. The address is not dereferenced.
        unsafe {
            match &self.memory.scheme {
                Scheme::Usm(usm) => call!(usm, clSetKernelArgMemPointerINTEL(kernel, index, address as _)),
                Scheme::Svm { .. } => call!(self.cl, clSetKernelArgSVMPointer(kernel, index, address as _)),
                Scheme::Buffers(extension) => call!(extension, clSetKernelArgDevicePointerEXT(kernel, index, address)),
            }
        }
    }

    /// Declares that `kernel` may reach every allocation, and calls `launch` while that set cannot change.
    /// `declared` remembers the kernel's last declaration.
    ///
    /// # Safety
    /// No other thread uses `kernel`.
    pub unsafe fn with_indirect_access(
        &self,
        kernel: Handle,
        declared: &mut Option<u64>,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let declare = |name, value: *const u64, size| {
            // SAFETY: Each value below has the stated size.
            unsafe { call!(self.cl, clSetKernelExecInfo(kernel, name, size, value.cast())) }
        };
        let list = match self.memory.scheme {
            Scheme::Usm(_) => {
                if declared.is_none() {
                    for name in [
                        api::CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
                        api::CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
                        api::CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL,
                    ] {
                        declare(name, std::ptr::from_ref(&1u32).cast(), size_of::<u32>())?;
                    }
                    *declared = Some(0);
                }
                return launch();
            }
            Scheme::Svm { .. } => api::CL_KERNEL_EXEC_INFO_SVM_PTRS,
            Scheme::Buffers(_) => api::CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT,
        };
        let live = self.memory.live.read();
        if *declared != Some(live.generation) {
            let addresses = Vec::from_iter(live.allocations.keys().copied());
            declare(list, addresses.as_ptr(), size_of_val(addresses.as_slice()))?;
            *declared = Some(live.generation);
        }
        launch()
    }
}
