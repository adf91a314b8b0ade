//! The work through libcudart, with the calls that nvcc's host code makes.

use std::ffi::{c_char, c_void};

use cudarc::runtime::sys::dim3;
use harness::fatbin::{self, Compression, ImageKind};

use crate::calls::{Api, GRAPH_LAUNCHES};
use crate::{BLOCK, Result, SAXPY, open, pointer, succeed};

/// Stands for the address of the kernel's host function.
const ENTRY: usize = 1;
const DEFAULT_DIRECTION: u32 = 4;

functions! {
    struct Functions {
        fn __cudaRegisterFatBinary(&[usize; 3]) -> usize;
        fn __cudaRegisterFunction(usize, usize, *const c_char, *const c_char) -> ();
        fn __cudaPushCallConfiguration(dim3, dim3, usize, usize) -> i32;
        fn __cudaPopCallConfiguration(&mut dim3, &mut dim3, &mut usize, &mut usize) -> i32;
        fn __cudaLaunchKernel(usize, dim3, dim3, &[*mut c_void; 4], usize, usize) -> i32;
        fn cudaStreamCreate(&mut usize) -> i32;
        fn cudaStreamBeginCapture(usize, u32) -> i32;
        fn cudaStreamEndCapture(usize, &mut usize) -> i32;
        fn cudaGraphInstantiate(&mut usize, usize, u64) -> i32;
        fn cudaGraphLaunch(usize, usize) -> i32;
        fn cudaMalloc(&mut u64, usize) -> i32;
        fn cudaFree(u64) -> i32;
        fn cudaMemset(u64, i32, usize) -> i32;
        fn cudaMemcpy(u64, u64, usize, u32) -> i32;
        fn cudaDeviceSynchronize() -> i32;
    }
}

pub struct Cudart {
    call: Functions,
    graph: usize,
}

impl Cudart {
    pub fn new() -> Result<Self> {
        let call = Functions::find(open("libcudart.so.13")?)?;
        let image = fatbin::image(ImageKind::Ptx, 80, Compression::None, SAXPY.trim_end_matches('\0').as_bytes());
        let wrapper = Box::leak(Box::new([0x1_4662_43B1, fatbin::container(&[image]).leak().as_ptr().addr(), 0]));
        (call.__cudaRegisterFunction)(
            (call.__cudaRegisterFatBinary)(wrapper),
            ENTRY,
            c"saxpy".as_ptr(),
            c"saxpy".as_ptr(),
        );

        let (mut this, mut stream, mut graph) = (Self { call, graph: 0 }, 0, 0);
        succeed((this.call.cudaStreamCreate)(&mut stream))?;
        succeed((this.call.cudaStreamBeginCapture)(stream, 0))?;
        (0..GRAPH_LAUNCHES).try_for_each(|_| this.launch_on(stream))?;
        succeed((this.call.cudaStreamEndCapture)(stream, &mut graph))?;
        succeed((this.call.cudaGraphInstantiate)(&mut this.graph, graph, 0)).map(|()| this)
    }

    fn launch_on(&self, mut stream: usize) -> Result {
        let ([mut grid, mut block], mut shared) = ([[1; 3], BLOCK].map(|[x, y, z]| dim3 { x, y, z }), 0);
        succeed((self.call.__cudaPushCallConfiguration)(grid, block, shared, stream))?;
        succeed((self.call.__cudaPopCallConfiguration)(&mut grid, &mut block, &mut shared, &mut stream))?;
        succeed((self.call.__cudaLaunchKernel)(ENTRY, grid, block, &[pointer(&0u64); 4], shared, stream))
    }
}

impl Api for Cudart {
    fn launch(&self) -> Result {
        self.launch_on(0)
    }

    fn launch_graph(&self) -> Result {
        succeed((self.call.cudaGraphLaunch)(self.graph, 0))
    }

    fn allocate(&self, len: usize) -> Result<u64> {
        let mut address = 0;
        succeed((self.call.cudaMalloc)(&mut address, len)).map(|()| address)
    }

    fn free(&self, address: u64) -> Result {
        succeed((self.call.cudaFree)(address))
    }

    fn fill(&self, to: u64, len: usize) -> Result {
        succeed((self.call.cudaMemset)(to, 1, len))
    }

    fn copy(&self, to: u64, from: u64, len: usize) -> Result {
        succeed((self.call.cudaMemcpy)(to, from, len, DEFAULT_DIRECTION))
    }

    fn copy_on_device(&self, to: u64, from: u64, len: usize) -> Result {
        self.copy(to, from, len)
    }

    fn finish(&self) -> Result {
        succeed((self.call.cudaDeviceSynchronize)())
    }
}
