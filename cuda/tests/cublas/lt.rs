//! cuBLASLt's descriptors and epilogues.

use std::mem::transmute;

use cudarc::cublaslt::sys::cublasLtEpilogue_t::*;
use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t::*;
use cudarc::cublaslt::sys::cublasLtMatrixLayoutAttribute_t::*;
use cudarc::cublaslt::sys::{self as lt};

use crate::gemm::{Case, PRECISIONS, Precision, compute_type};
use crate::*;

type Activation = fn(f64) -> f64;

/// cudarc declares the types that the two libraries share twice.
macro_rules! shared {
    ($value:expr) => {{
        #[allow(clippy::missing_transmute_annotations)]
        transmute($value)
    }};
}

macro_rules! set {
    ($function:ident, $descriptor:expr, $attribute:expr, $value:expr) => {{
        let value = $value;
        ok(shared!(lt::$function($descriptor, $attribute, (&raw const value).cast(), size_of_val(&value))))
    }};
}

fn describe([scale, _, output]: Precision) -> lt::cublasLtMatmulDesc_t {
    get(|new| unsafe {
        lt::cublasLtMatmulDescCreate(
            new,
            shared!(compute_type(if output == I8 { I32 } else { scale })),
            shared!(data_type(scale)),
        )
    })
}

/// As a matrix by rows, the same memory holds the transpose.
fn layout(operand: &Operand, [rows, columns, batch]: [usize; 3], by_rows: bool) -> lt::cublasLtMatrixLayout_t {
    let ([rows, columns], ty) =
        (if by_rows { [columns, rows] } else { [rows, columns] }, data_type(operand.array.element));
    unsafe {
        let layout = get(|new| {
            lt::cublasLtMatrixLayoutCreate(new, shared!(ty), rows as _, columns as _, operand.leading().into())
        });
        set!(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_ORDER, i32::from(by_rows));
        set!(cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch as i32);
        set!(
            cublasLtMatrixLayoutSetAttribute,
            layout,
            CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
            operand.batch_stride
        );
        layout
    }
}

fn gelu(x: f64) -> f64 {
    x / 2. * (1. + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

fn matmul(handle: lt::cublasLtHandle_t, random: &mut Rng, precision: Precision) {
    let case = Case::any(random, precision, 70);
    let case = Case { sizes: case.sizes.map(|size| size.max(case.unit)), batch: case.batch.max(1), ..case };
    // A result of 8 bits is rounded and saturates.
    let case = Case { factors: case.factors.map(|it| if precision[2] == I8 { 2.25 * it } else { it }), ..case };
    let (Case { sizes: [m, n, k], batch, transposes, unit, .. }, [scale, input, output]) = (case, precision);
    let epilogues: [(_, Activation); 6] = [
        (CUBLASLT_EPILOGUE_DEFAULT, |x| x),
        (CUBLASLT_EPILOGUE_BIAS, |x| x),
        (CUBLASLT_EPILOGUE_RELU, |x| x.max(0.)),
        (CUBLASLT_EPILOGUE_RELU_BIAS, |x| x.max(0.)),
        (CUBLASLT_EPILOGUE_GELU, gelu),
        (CUBLASLT_EPILOGUE_GELU_BIAS, gelu),
    ];
    let choice = if input == I8 || random.u8(..3) == 0 { 0 } else { random.usize(..6) };
    let ((epilogue, activation), has_bias) = (epilogues[choice], choice % 2 == 1);
    // By rows, the same memory gives the transposed product, of B and A.
    let (by_rows, on_device) = (choice == 0 && input != I8 && random.bool(), random.bool());
    let operands = case.operands(random);
    let mut d = Operand::matrices(random, output, [m, n, batch], unit, |_, _, _| poison(output));
    let bias = Operand::matrices(random, output, [m, 1, batch], 16, |random, _, _| any_number(random, output));
    let [mut alpha, mut beta] = case.factors.map(|factor| Single::new(scale, factor, on_device));
    let stored =
        |rows, columns, is_transposed| if is_transposed { [columns, rows, batch] } else { [rows, columns, batch] };
    let mut factors = [(0, stored(m, k, transposes[0])), (1, stored(k, n, transposes[1]))].map(|(index, size)| {
        (operands[index].pointer(), layout(&operands[index], size, by_rows), operation(transposes[index]))
    });
    factors.rotate_left(by_rows.into());
    let ([(a, a_layout, ta), (b, b_layout, tb)], matmul) = (factors, describe(precision));
    let [c_layout, d_layout] = [&operands[2], &d].map(|operand| layout(operand, [m, n, batch], by_rows));
    unsafe {
        set!(cublasLtMatmulDescSetAttribute, matmul, CUBLASLT_MATMUL_DESC_TRANSA, ta);
        set!(cublasLtMatmulDescSetAttribute, matmul, CUBLASLT_MATMUL_DESC_TRANSB, tb);
        set!(cublasLtMatmulDescSetAttribute, matmul, CUBLASLT_MATMUL_DESC_POINTER_MODE, i32::from(on_device));
        set!(cublasLtMatmulDescSetAttribute, matmul, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
        set!(cublasLtMatmulDescSetAttribute, matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.pointer::<u8>());
        set!(cublasLtMatmulDescSetAttribute, matmul, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, bias.batch_stride);
        let (preference, mut count) = (get(|new| lt::cublasLtMatmulPreferenceCreate(new)), 0);
        let found = get(|found| {
            lt::cublasLtMatmulAlgoGetHeuristic(
                handle, matmul, a_layout, b_layout, c_layout, d_layout, preference, 1, found, &mut count,
            )
        });
        assert_eq!((count, found.workspaceSize), (1, 0));
        // The preference has promised more alignment than most of the operands have.
        let algorithm = if is_ours() { &raw const found.algo } else { std::ptr::null() };
        let (alpha, beta, c) = (alpha.pointer(), beta.pointer(), operands[2].pointer());
        let status = lt::cublasLtMatmul(
            handle,
            matmul,
            alpha,
            a,
            a_layout,
            b,
            b_layout,
            beta,
            c,
            c_layout,
            d.pointer(),
            d_layout,
            algorithm,
            null_mut(),
            0,
            null_mut(),
        );
        assert_eq!(status, lt::cublasStatus_t::CUBLAS_STATUS_SUCCESS, "{:?}", (case, epilogue, by_rows));
        [a_layout, b_layout, c_layout, d_layout]
            .into_iter()
            .for_each(|it| ok(shared!(lt::cublasLtMatrixLayoutDestroy(it))));
        ok(shared!(lt::cublasLtMatmulDescDestroy(matmul)));
        ok(shared!(lt::cublasLtMatmulPreferenceDestroy(preference)));
    }
    for place @ [matrix, row, _] in case.places() {
        let (sum, error) = case.result(&operands, place);
        let sum = if has_bias { sum + bias.at([matrix, row, 0]) } else { sum };
        let sum = if output == I8 { sum.round_ties_even().clamp(-128., 127.) } else { sum };
        // NVIDIA's tanh is an estimate, and f16 has a coarse range near zero.
        let slack = if choice >= 4 && (!is_ours() || output == F16) { 2e-3 } else { 8. * epsilon(output.widened()) };
        d.expect(place, (activation(sum), 2. * error + slack * (1. + sum.abs())));
    }
    d.array.check(&(case, epilogue, by_rows));
    operands[2].array.check(&case);
}

#[test]
fn epilogues_and_orders_agree() {
    with_handle(|_, random| {
        let handle = get(|new| unsafe { lt::cublasLtCreate(new) });
        (0..50).for_each(|_| matmul(handle, random, [F32; 3]));
    });
}

#[test]
#[ignore = "builds every kernel"]
fn epilogues_agree_in_every_type() {
    with_handle(|handle, random| {
        for &precision in PRECISIONS[..8].iter().chain([&[F32, I8, I8]]) {
            (0..50).for_each(|_| matmul(handle.cast(), random, precision));
        }
    });
}

#[test]
fn attributes_keep_their_sizes_and_defaults() {
    with_handle(|_, _| unsafe {
        let (matmul, mut value, mut written) = (describe([F32; 3]), 0u64, 0);
        let mut read = |attribute, room| {
            let status =
                lt::cublasLtMatmulDescGetAttribute(matmul, attribute, (&raw mut value).cast(), room, &mut written);
            (shared!(status), value as i32, written)
        };
        assert_eq!(read(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 0), (CUBLAS_STATUS_SUCCESS, 0, 8));
        assert_eq!(read(CUBLASLT_MATMUL_DESC_EPILOGUE, 4), (CUBLAS_STATUS_SUCCESS, 1, 4));
        assert_eq!(read(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, 4), (CUBLAS_STATUS_SUCCESS, -1, 4));
        assert_eq!(read(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, 4), (CUBLAS_STATUS_SUCCESS, 68, 4));
        assert_eq!(read(CUBLASLT_MATMUL_DESC_EPILOGUE, 2).0, CUBLAS_STATUS_INVALID_VALUE);
        let status =
            lt::cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_TRANSA, [0u8; 8].as_ptr().cast(), 2);
        assert_eq!(status, lt::cublasStatus_t::CUBLAS_STATUS_INVALID_VALUE);
    });
}

#[test]
fn descriptors_that_do_not_fit_have_no_algorithm() {
    with_handle(|handle, _| unsafe {
        let new = |element, rows, leading| {
            get(|new| lt::cublasLtMatrixLayoutCreate(new, shared!(data_type(element)), rows, 16, leading))
        };
        let (good, matmul, preference) =
            (new(F32, 16, 16), describe([F32; 3]), get(|new| lt::cublasLtMatmulPreferenceCreate(new)));
        let search = |a, d| -> cublasStatus_t {
            let (mut found, mut count) = (std::mem::zeroed(), 0);
            shared!(lt::cublasLtMatmulAlgoGetHeuristic(
                handle.cast(),
                matmul,
                a,
                good,
                good,
                d,
                preference,
                1,
                &mut found,
                &mut count
            ))
        };
        ok(search(good, good));
        for bad in [new(F32, 8, 16), new(F32, 16, 8), new(F16, 16, 16), null_mut()] {
            assert_eq!([search(bad, good), search(good, bad)], [CUBLAS_STATUS_INVALID_VALUE; 2]);
        }
        set!(cublasLtMatmulDescSetAttribute, matmul, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BGRADA);
        assert_eq!(search(good, good), CUBLAS_STATUS_NOT_SUPPORTED);
    });
}
