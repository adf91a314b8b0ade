//! Products of matrices, through the API and with the kernels for GPUs.

use std::collections::HashMap;
use std::ffi::{CString, c_void};

use blas::{Machine, Matrix, Output, Plan, Product, Scalar, Step, Style, Types};
use cublasComputeType_t::*;

use crate::*;

/// The type of the factors, of A and B, and of C.
pub type Precision = [Element; 3];

pub const PRECISIONS: [Precision; 9] = [
    [F32, F32, F32],
    [F16, F16, F16],
    [F32, Bf16, F32],
    [I32, I8, I32],
    [F64, F64, F64],
    [F32, F16, F16],
    [F32, F16, F32],
    [F32, Bf16, Bf16],
    [F32, I8, F32],
];

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub precision: Precision,
    /// `m`, `n` and `k`
    pub sizes: [usize; 3],
    pub batch: usize,
    pub transposes: [bool; 2],
    pub factors: [f64; 2],
    /// What offsets and leading dimensions are multiples of.
    pub unit: usize,
}

pub fn compute_type(element: Element) -> cublasComputeType_t {
    match element {
        F16 => CUBLAS_COMPUTE_16F,
        F64 => CUBLAS_COMPUTE_64F,
        I32 => CUBLAS_COMPUTE_32I,
        _ => CUBLAS_COMPUTE_32F,
    }
}

impl Case {
    pub fn any(random: &mut Rng, precision: Precision, limit: usize) -> Self {
        let mut sizes = [(); 3].map(|()| any_size(random, limit));
        if random.u8(..8) == 0 {
            sizes = [sizes[0] % 24, sizes[1] % 24, random.usize(1024..2000)];
        }
        let (batch, factors) =
            (random.choice([1, 1, 1, 1, 1, 2, 2, 3, 0]).unwrap(), [(); 2].map(|()| any_factor(random)));
        let case = Self { precision, sizes, batch, transposes: [random.bool(), random.bool()], factors, unit: 1 };
        // NVIDIA's library takes only these integer products.
        let is_restricted = precision[1] == I8 && !is_ours();
        let case = if is_restricted || random.u8(..4) == 0 { case.aligned() } else { case };
        if is_restricted { Self { transposes: [true, false], ..case } } else { case }
    }

    pub fn aligned(self) -> Self {
        Self { sizes: self.sizes.map(|size| size.next_multiple_of(16)), unit: 16, ..self }
    }

    /// A, B and C. Whatever has a factor of zero is full of NaNs.
    pub fn operands(self, random: &mut Rng) -> [Operand; 3] {
        let Self { precision: [_, input, output], sizes: [m, n, k], transposes, factors: [alpha, beta], .. } = self;
        let shapes =
            [(input, m, k, transposes[0], alpha), (input, k, n, transposes[1], alpha), (output, m, n, false, beta)];
        shapes.map(|(element, rows, columns, is_transposed, factor)| {
            let size = if is_transposed { [columns, rows, self.batch] } else { [rows, columns, self.batch] };
            let number =
                |random: &mut Rng, _, _| if factor == 0. { poison(element) } else { any_number(random, element) };
            Operand::matrices(random, element, size, self.unit, number)
        })
    }

    /// One element of the result, and the error that it may have.
    pub fn result(self, [a, b, c]: &[Operand; 3], [matrix, row, column]: [usize; 3]) -> (f64, f64) {
        let terms = (0..self.sizes[2]).map(|deep| {
            a.at_transposed_if(self.transposes[0], [matrix, row, deep])
                * b.at_transposed_if(self.transposes[1], [matrix, deep, column])
        });
        update(self.precision[2], self.factors, terms, c.at([matrix, row, column]))
    }

    pub fn places(self) -> impl Iterator<Item = [usize; 3]> {
        indices([self.batch, self.sizes[0], self.sizes[1]]).map(Into::into)
    }

    #[track_caller]
    pub fn check(self, mut operands: [Operand; 3]) {
        for place in self.places() {
            let result = self.result(&operands, place);
            operands[2].expect(place, result);
        }
        operands[2].array.check(&self);
    }

    /// Through any of the functions that can do it.
    pub fn call(self, handle: cublasHandle_t, random: &mut Rng, [a, b, c]: &[Operand; 3], factors: &mut [Single; 2]) {
        let ([m, n, k], [ta, tb]) = (self.sizes.map(|size| size as i32), self.transposes.map(operation));
        let ([lda, ldb, ldc], [sa, sb, sc]) = ([a, b, c].map(Operand::leading), [a, b, c].map(|it| it.batch_stride));
        let ([alpha, beta], batch) = (factors.each_mut().map(Single::pointer::<c_void>), self.batch as i32);
        let ([_, input, output], compute) = (self.precision.map(data_type), compute_type(self.precision[0]));
        let (algorithm, form) =
            (cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT_TENSOR_OP, random.u8(..if batch == 1 { 4 } else { 2 }));
        let [a, b, c] = [a, b, c].map(|it| if form == 0 { it.table::<c_void>() } else { it.pointer() });
        macro_rules! call {
            ($function:ident($($argument:expr),*)) => {
                $function(handle, ta, tb, m as _, n as _, k as _, alpha as _, $($argument as _),*)
            };
        }
        ok(unsafe {
            match (random.bool().then_some(self.precision), form) {
                (Some([F32, F32, F32]), 0) => call!(cublasSgemmBatched(a, lda, b, ldb, beta, c, ldc, batch)),
                (Some([F32, F32, F32]), 1) => {
                    call!(cublasSgemmStridedBatched(a, lda, sa, b, ldb, sb, beta, c, ldc, sc, batch))
                }
                (Some([F32, F32, F32]), 2) => call!(cublasSgemm_v2(a, lda, b, ldb, beta, c, ldc)),
                (Some([F32, F32, F32]), 3) => call!(cublasSgemm_v2_64(a, lda, b, ldb, beta, c, ldc)),
                (Some([F64, ..]), 0) => call!(cublasDgemmBatched_64(a, lda, b, ldb, beta, c, ldc, batch)),
                (Some([F64, ..]), 1) => {
                    call!(cublasDgemmStridedBatched(a, lda, sa, b, ldb, sb, beta, c, ldc, sc, batch))
                }
                (Some([F64, ..]), _) => call!(cublasDgemm_v2(a, lda, b, ldb, beta, c, ldc)),
                (Some([F32, ..]), 2..) => call!(cublasSgemmEx(a, input, lda, b, input, ldb, beta, c, output, ldc)),
                (_, 0) => call!(cublasGemmBatchedEx(
                    a, input, lda, b, input, ldb, beta, c, output, ldc, batch, compute, algorithm
                )),
                (_, 1) => call!(cublasGemmStridedBatchedEx(
                    a, input, lda, sa, b, input, ldb, sb, beta, c, output, ldc, sc, batch, compute, algorithm
                )),
                _ => call!(cublasGemmEx(a, input, lda, b, input, ldb, beta, c, output, ldc, compute, algorithm)),
            }
        });
    }

    fn test(self, handle: cublasHandle_t, random: &mut Rng) {
        let (operands, on_device) = (self.operands(random), any_pointer_mode(handle, random));
        let mut factors = self.factors.map(|factor| Single::new(self.precision[0], factor, on_device));
        self.call(handle, random, &operands, &mut factors);
        self.check(operands);
    }

    fn test_on(self, stand_in: &mut StandIn, random: &mut Rng) {
        let (operands, [m, n, k]) = (self.operands(random), self.sizes.map(|size| size as i64));
        let [a, b, c] = [0, 1, 2].map(|index| {
            let it = &operands[index];
            let matrix =
                Matrix::at(it.pointer::<u8>() as u64).column_major(it.leading().into()).strided(it.batch_stride);
            if self.transposes.get(index) == Some(&true) { matrix.transposed() } else { matrix }
        });
        let (types, [alpha, beta]) =
            (Types { input: self.precision[1], output: self.precision[2] }, self.factors.map(Scalar::known));
        let product =
            Product { types, m, n, k, batch: self.batch as i64, a, b, output: Output::update(alpha, beta, c) };
        stand_in.run(|plan| plan.multiply(product).unwrap());
        self.check(operands);
    }
}

/// Runs the kernels for another machine on this device.
pub struct StandIn(Machine, HashMap<String, cu::CUfunction>);

impl StandIn {
    pub fn new(style: Style, blocks: i64) -> Self {
        Self(Machine { style, blocks }, HashMap::new())
    }

    pub fn run(&mut self, routine: impl FnOnce(&mut Plan<'_>)) {
        let mut scratch = Vec::new();
        let mut allocate = |len| Ok(scratch.push_mut(Array::new(I8, vec![-1.; len as usize])).address);
        let mut plan = Plan::new(self.0, &mut allocate);
        routine(&mut plan);
        for Step { kernel, blocks, mut parameters } in plan.steps {
            let function = *self.1.entry(kernel.name()).or_insert_with(|| {
                let [text, name] = [kernel.ptx(), kernel.name()].map(|text| CString::new(text).unwrap());
                let module = get(|module| unsafe { cu::cuModuleLoadData(module, text.as_ptr().cast()) });
                get(|function| unsafe { cu::cuModuleGetFunction(function, module, name.as_ptr()) })
            });
            let mut list = Vec::from_iter(parameters.chunks_mut(8).map(|bytes| bytes.as_mut_ptr().cast()));
            let [x, y, z] = kernel.block().map(|threads| threads as u32);
            driver(unsafe {
                cu::cuLaunchKernel(function, blocks, 1, 1, x, y, z, 0, null_mut(), list.as_mut_ptr(), null_mut())
            });
        }
        driver(unsafe { cu::cuCtxSynchronize() });
    }
}

/// A few kernels serve these, so that they are quick to build.
fn tiled(random: &mut Rng, precision: Precision) -> Case {
    let sizes = [random.usize(33..140), random.usize(33..140), random.usize(1..80)];
    Case { sizes, batch: 1, transposes: [true, false], ..Case::any(random, precision, 16) }
}

#[test]
fn single_precision_agrees_on_random_shapes() {
    with_handle(|handle, random| (0..60).for_each(|_| Case::any(random, [F32; 3], 80).test(handle, random)));
}

#[test]
fn other_types_agree() {
    with_handle(|handle, random| {
        for &precision in &PRECISIONS[1..5] {
            let case = Case { factors: [2., -1.], ..tiled(random, precision) };
            if precision[1] == I8 { case.aligned() } else { case }.test(handle, random);
        }
    });
}

#[test]
fn the_tiles_for_gpus_agree() {
    with_handle(|_, random| {
        let mut stand_in = StandIn::new(Style::Gpu, 1);
        for factors in [[1., 0.], [2., -1.]] {
            Case { factors, transposes: [false; 2], ..tiled(random, [F32; 3]) }.test_on(&mut stand_in, random);
        }
    });
}

#[test]
fn the_kernel_for_matrix_units_agrees() {
    with_handle(|_, random| {
        let case = Case { factors: [2., -1.], transposes: [false; 2], ..tiled(random, [F32, F16, F32]) }.aligned();
        let mut stand_in = StandIn::new(Style::MatrixUnits, 1);
        case.test_on(&mut stand_in, random);
        assert_eq!(Vec::from_iter(stand_in.1.keys()), ["blas_mma_f16_f32_across_deep"]);
    });
}

#[test]
#[ignore = "builds every kernel"]
fn every_type_agrees_on_random_shapes() {
    with_handle(|handle, random| {
        for precision in PRECISIONS {
            (0..150).for_each(|_| Case::any(random, precision, 140).test(handle, random));
        }
    });
}

#[test]
#[ignore = "builds every kernel"]
fn every_kernel_for_gpus_agrees() {
    with_handle(|_, random| {
        for mut stand_in in [1, 512].map(|blocks| StandIn::new(Style::Gpu, blocks)) {
            for precision in PRECISIONS[..2].repeat(40) {
                Case::any(random, precision, 140).test_on(&mut stand_in, random);
            }
        }
        let mut stand_in = StandIn::new(Style::MatrixUnits, 8);
        for precision in PRECISIONS[1..4].repeat(30) {
            Case::any(random, precision, 140).aligned().test_on(&mut stand_in, random);
        }
    });
}
