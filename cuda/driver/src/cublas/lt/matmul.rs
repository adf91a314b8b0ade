//! The product that a set of descriptors stands for.

use blas::Activation;
use blas::lt_sys::cublasLtBatchMode_t::*;
use blas::lt_sys::cublasLtEpilogue_t::*;
use blas::lt_sys::cublasLtMatmulDescAttributes_t::*;
use blas::lt_sys::cublasLtMatrixLayoutAttribute_t::*;
use blas::lt_sys::cublasLtOrder_t::*;
use blas::lt_sys::cublasLtPointerMode_t::*;
use blas::sys::cublasOperation_t::CUBLAS_OP_N;

use super::attributes::{Algorithm, Layout, Matmul};
use crate::cublas::prelude::*;

/// What a layout says of the matrices at some address.
#[derive(Clone, Copy)]
struct Operand {
    data_type: DataType,
    size: [Int; 2],
    batch: Int,
    is_row_major: bool,
    matrix: Matrix,
}

/// A product that lacks only its factors.
pub struct Described {
    product: Product,
    scale: Element,
    scalars_on_device: bool,
    has_bias: bool,
}

/// The meaning of `value`, if it is among the `known` ones.
fn choose<T, const N: usize>(what: &str, value: i64, known: [(i64, T); N]) -> Result<T> {
    let found = known.into_iter().find(|&(number, _)| number == value).map(|(_, meaning)| meaning);
    found.ok_or_else(|| CUDA_ERROR_NOT_SUPPORTED.explained(format_args!("{what} {value} is not implemented")))
}

impl Operand {
    unsafe fn new(layout: Layout, address: u64) -> Result<Self> {
        layout.require_implemented()?;
        let orders = [(CUBLASLT_ORDER_COL as i64, false), (CUBLASLT_ORDER_ROW as i64, true)];
        let is_row_major = choose("order", layout.get(CUBLASLT_MATRIX_LAYOUT_ORDER)?, orders)?;
        let places = [
            (
                CUBLASLT_BATCH_MODE_STRIDED as i64,
                Matrix::at(address).strided(layout.get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)?),
            ),
            (CUBLASLT_BATCH_MODE_POINTER_ARRAY as i64, Matrix::listed(address)),
        ];
        let place = choose("batch mode", layout.get(CUBLASLT_MATRIX_LAYOUT_BATCH_MODE)?, places)?;
        let [rows, columns] = [layout.get(CUBLASLT_MATRIX_LAYOUT_ROWS)?, layout.get(CUBLASLT_MATRIX_LAYOUT_COLS)?];
        let (batch, leading) =
            (layout.get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)?, layout.get(CUBLASLT_MATRIX_LAYOUT_LD)?);
        require_sizes(&[rows, columns, batch, leading])?;
        let matrix = if is_row_major { place.column_major(leading).transposed() } else { place.column_major(leading) };
        // Zero repeats one line, which makes sense for all but the result.
        require(leading == 0 || leading >= if is_row_major { columns } else { rows }, "a leading dimension")?;
        Ok(Self {
            data_type: layout.get(CUBLASLT_MATRIX_LAYOUT_TYPE)? as u32,
            size: [rows, columns],
            batch,
            is_row_major,
            matrix,
        })
    }

    fn with(self, transpose: i64) -> Result<Self> {
        let transposed = Self { size: [self.size[1], self.size[0]], matrix: self.matrix.transposed(), ..self };
        Ok(if Transpose::new(transpose as u32).get()? == CUBLAS_OP_N { self } else { transposed })
    }
}

/// The types of a product, from those of its matrices and of its factors.
pub fn types(compute_type: ComputeType, scale: Element, [a, b, c, d]: [DataType; 4]) -> Result<Types> {
    let precision = precision(compute_type)?;
    if (precision, scale, element(a)?) == (I32, F32, I8) {
        return require_types([b, c, d] == [a; 3]).map(|()| Types::all(I8));
    }
    require_types(scale == precision && c == d).and(product_types(precision, [a, b, c]))
}

impl Described {
    pub unsafe fn new(matmul: Matmul, layouts: [Layout; 4], addresses: [u64; 4]) -> Result<Self> {
        matmul.require_implemented()?;
        let [a, b, c, d] = [0, 1, 2, 3].map(|index| Operand::new(layouts[index], addresses[index]));
        let a = a?.with(matmul.get(CUBLASLT_MATMUL_DESC_TRANSA)?)?;
        let (b, c, d) = (b?.with(matmul.get(CUBLASLT_MATMUL_DESC_TRANSB)?)?, c?, d?);
        let ([m, n], k, batch) = (d.size, a.size[1], d.batch);
        require([a.size, b.size, c.size] == [[m, k], [k, n], [m, n]], "the size of a matrix")?;
        require(d.matrix.row_stride.min(d.matrix.column_stride) > 0 || m.min(n) == 0, "the leading dimension of D")?;
        require([a.batch, b.batch, c.batch] == [batch; 3], "the size of a batch")?;
        require(c.is_row_major == d.is_row_major, "the order of C")?;
        require(a.data_type == b.data_type && c.data_type == d.data_type, "the type of a matrix")?;

        let scale = element(matmul.get(CUBLASLT_MATMUL_DESC_SCALE_TYPE)? as u32)?;
        let compute_type = matmul.get(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE)? as u32;
        let types = types(compute_type, scale, [a, b, c, d].map(|operand| operand.data_type))?;
        let modes = [(CUBLASLT_POINTER_MODE_HOST as i64, false), (CUBLASLT_POINTER_MODE_DEVICE as i64, true)];
        let scalars_on_device = choose("pointer mode", matmul.get(CUBLASLT_MATMUL_DESC_POINTER_MODE)?, modes)?;

        let (activation, has_bias) = epilogue(matmul, types)?;
        let bias = Matrix::at(if has_bias { matmul.get(CUBLASLT_MATMUL_DESC_BIAS_POINTER)? as u64 } else { 0 });
        let bias = bias.column_major(0).strided(matmul.get(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE)?);
        let (unknown, activation) = (Scalar::known(1.), activation as i64);
        let output = Output { alpha: unknown, beta: unknown, c: c.matrix, bias, activation, d: d.matrix };
        let product = Product { types, m, n, k, batch, a: a.matrix, b: b.matrix, output };
        Ok(Self { product, scale, scalars_on_device, has_bias })
    }
}

/// The activation, and whether there is a bias.
unsafe fn epilogue(matmul: Matmul, types: Types) -> Result<(Activation, bool)> {
    let epilogues = [
        (CUBLASLT_EPILOGUE_DEFAULT as i64, (Activation::None, false)),
        (CUBLASLT_EPILOGUE_BIAS as i64, (Activation::None, true)),
        (CUBLASLT_EPILOGUE_RELU as i64, (Activation::Relu, false)),
        (CUBLASLT_EPILOGUE_RELU_BIAS as i64, (Activation::Relu, true)),
        (CUBLASLT_EPILOGUE_GELU as i64, (Activation::Gelu, false)),
        (CUBLASLT_EPILOGUE_GELU_BIAS as i64, (Activation::Gelu, true)),
    ];
    let (activation, has_bias) = choose("epilogue", matmul.get(CUBLASLT_MATMUL_DESC_EPILOGUE)?, epilogues)?;
    let bias_type = matmul.get(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE)?;
    require_types(!has_bias || bias_type == -1 || element(bias_type as u32)? == types.bias())?;
    require_types(types.scale().is_float() || activation != Activation::Gelu).map(|()| (activation, has_bias))
}

api!(
    fn cublasLtMatmul(
        handle: Handle<Blas>,
        matmul: Matmul,
        alpha: u64,
        a: u64,
        a_layout: Layout,
        b: u64,
        b_layout: Layout,
        beta: u64,
        c: u64,
        c_layout: Layout,
        d: u64,
        d_layout: Layout,
        _algorithm: Algorithm,
        _workspace: u64,
        _workspace_len: usize,
        stream: Handle<Stream>,
    ) {
        handle.get()?;
        let Described { mut product, scale, scalars_on_device, has_bias } =
            Described::new(matmul, [a_layout, b_layout, c_layout, d_layout], [a, b, c, d])?;
        require_present(has_bias, &[product.output.bias])?;
        let call = Call::on(stream, scalars_on_device)?;
        (product.output.alpha, product.output.beta) = (call.scalar(alpha, scale)?, call.scalar(beta, scale)?);
        call.multiply(product)
    }
);
