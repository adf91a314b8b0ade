//! Routines on vectors.

use blas::{Elementwise, Reduction, Vector};
use cuda_core::copy::{Rows, Transfer};
use cuda_core::operation::Operation;

use super::prelude::*;

/// The address and the stride of each vector. A routine with one has it twice.
type Vectors = [(u64, Int); 2];

/// The type of an index, which has as many bits as the export's other integers.
const fn index<Int>() -> Element {
    if size_of::<Int>() == 4 { I32 } else { I64 }
}

fn vectors(element: Element, n: Int, given: Vectors) -> Result<[Vector; 2]> {
    require(n == 0 || given.iter().all(|&(address, _)| address != 0), "a null pointer")?;
    Ok(given.map(|(address, stride)| Vector::new(element, n, address, stride)))
}

/// The type of the vectors of a routine that is told its types. `wide` are those that must be what it is computed in.
fn common(stored: &[DataType], wide: &[DataType]) -> Result<Element> {
    let first = element(stored[0])?;
    require_types(first.is_float())?;
    stored.iter().try_for_each(|&other| require_types(element(other)? == first))?;
    wide.iter().try_for_each(|&other| require_types(element(other)? == first.widened())).map(|()| first)
}

unsafe fn map(
    handle: Handle<Blas>,
    routine: Elementwise,
    element: Result<Element>,
    n: Int,
    factors: &[u64],
    given: Vectors,
) -> Result {
    let (call, element) = (Call::of(handle)?, element?);
    if n <= 0 || routine == Elementwise::Scale && given[0].1 <= 0 {
        return Ok(());
    }
    let mut scalars = [Scalar::known(0.); 2];
    for (scalar, &address) in scalars.iter_mut().zip(factors) {
        *scalar = call.scalar(address, element.widened())?;
    }
    let vectors = vectors(element, n, given)?;
    call.run(|plan| plan.map(routine, element, n, scalars, vectors))
}

unsafe fn reduce(
    handle: Handle<Blas>,
    routine: Reduction,
    element: Result<Element>,
    n: Int,
    given: Vectors,
    result: Option<Element>,
    address: u64,
) -> Result {
    let (call, element) = (Call::of(handle)?, element?);
    require(address != 0, "the address of the result")?;
    let n = if routine == Reduction::Dot || given[0].1 > 0 { n.max(0) } else { 0 };
    let (vectors, result) = (vectors(element, n, given)?, result.unwrap_or(element));
    if call.scalars_on_device {
        return call.run(|plan| plan.reduce(routine, element, n, vectors, (result, address)));
    }
    let len = result.bytes() as u64;
    let scratch = call.stream.context.scratch(len)?;
    call.run(|plan| plan.reduce(routine, element, n, vectors, (result, scratch.address())))?;
    let fetch = Transfer::new(Rows::any(address), Rows::known(scratch.address()), [len, 1, 1])?;
    call.stream.complete(Operation::Copy(fetch))
}

routines! {
    #[export(cublasSscal_v2 = F32, cublasDscal_v2 = F64)]
    fn scal(element: Element, handle: Handle<Blas>, n: Int, alpha: u64, x: u64, incx: Int) {
        map(handle, Elementwise::Scale, Ok(element), n, &[alpha], [(x, incx); 2])
    }

    #[export(cublasScalEx = Elementwise::Scale)]
    fn scal_typed(
        routine: Elementwise, handle: Handle<Blas>, n: Int, alpha: u64, alpha_type: DataType, x: u64, x_type: DataType,
        incx: Int, execution_type: DataType,
    ) {
        map(handle, routine, common(&[x_type], &[alpha_type, execution_type]), n, &[alpha], [(x, incx); 2])
    }

    #[export(cublasSaxpy_v2 = F32, cublasDaxpy_v2 = F64)]
    fn axpy(element: Element, handle: Handle<Blas>, n: Int, alpha: u64, x: u64, incx: Int, y: u64, incy: Int) {
        map(handle, Elementwise::Axpy, Ok(element), n, &[alpha], [(x, incx), (y, incy)])
    }

    #[export(cublasAxpyEx = Elementwise::Axpy)]
    fn axpy_typed(
        routine: Elementwise, handle: Handle<Blas>, n: Int, alpha: u64, alpha_type: DataType, x: u64, x_type: DataType,
        incx: Int, y: u64, y_type: DataType, incy: Int, execution_type: DataType,
    ) {
        let element = common(&[x_type, y_type], &[alpha_type, execution_type]);
        map(handle, routine, element, n, &[alpha], [(x, incx), (y, incy)])
    }

    #[export(
        cublasScopy_v2 = (Elementwise::Copy, F32), cublasDcopy_v2 = (Elementwise::Copy, F64),
        cublasSswap_v2 = (Elementwise::Swap, F32), cublasDswap_v2 = (Elementwise::Swap, F64),
    )]
    fn transfer(kind: (Elementwise, Element), handle: Handle<Blas>, n: Int, x: u64, incx: Int, y: u64, incy: Int) {
        map(handle, kind.0, Ok(kind.1), n, &[], [(x, incx), (y, incy)])
    }

    #[export(cublasCopyEx = Elementwise::Copy, cublasSwapEx = Elementwise::Swap)]
    fn transfer_typed(
        routine: Elementwise, handle: Handle<Blas>, n: Int, x: u64, x_type: DataType, incx: Int, y: u64,
        y_type: DataType, incy: Int,
    ) {
        map(handle, routine, common(&[x_type, y_type], &[]), n, &[], [(x, incx), (y, incy)])
    }

    #[export(cublasSrot_v2 = F32, cublasDrot_v2 = F64)]
    fn rot(element: Element, handle: Handle<Blas>, n: Int, x: u64, incx: Int, y: u64, incy: Int, cos: u64, sin: u64) {
        map(handle, Elementwise::Rotate, Ok(element), n, &[cos, sin], [(x, incx), (y, incy)])
    }

    #[export(cublasSdot_v2 = F32, cublasDdot_v2 = F64)]
    fn dot(element: Element, handle: Handle<Blas>, n: Int, x: u64, incx: Int, y: u64, incy: Int, result: u64) {
        reduce(handle, Reduction::Dot, Ok(element), n, [(x, incx), (y, incy)], None, result)
    }

    #[export(cublasDotEx = Reduction::Dot, cublasDotcEx = Reduction::Dot)]
    fn dot_typed(
        routine: Reduction, handle: Handle<Blas>, n: Int, x: u64, x_type: DataType, incx: Int, y: u64, y_type: DataType,
        incy: Int, result: u64, result_type: DataType, execution_type: DataType,
    ) {
        let element = common(&[x_type, y_type, result_type], &[execution_type]);
        reduce(handle, routine, element, n, [(x, incx), (y, incy)], None, result)
    }

    #[export(
        cublasSnrm2_v2 = (Reduction::Norm, F32), cublasDnrm2_v2 = (Reduction::Norm, F64),
        cublasSasum_v2 = (Reduction::AbsoluteSum, F32), cublasDasum_v2 = (Reduction::AbsoluteSum, F64),
    )]
    fn norm(kind: (Reduction, Element), handle: Handle<Blas>, n: Int, x: u64, incx: Int, result: u64) {
        reduce(handle, kind.0, Ok(kind.1), n, [(x, incx); 2], None, result)
    }

    #[export(cublasNrm2Ex = Reduction::Norm)]
    fn norm_typed(
        routine: Reduction, handle: Handle<Blas>, n: Int, x: u64, x_type: DataType, incx: Int, result: u64,
        result_type: DataType, execution_type: DataType,
    ) {
        reduce(handle, routine, common(&[x_type, result_type], &[execution_type]), n, [(x, incx); 2], None, result)
    }

    #[export(cublasAsumEx = Reduction::AbsoluteSum)]
    fn asum_typed(
        routine: Reduction, handle: Handle<Blas>, n: Int, x: u64, x_type: DataType, incx: Int, result: u64,
        result_type: DataType, execution_type: DataType,
    ) {
        let stored = common(&[x_type], &[result_type, execution_type]);
        reduce(handle, routine, stored, n, [(x, incx); 2], element(result_type).ok(), result)
    }

    #[export(
        cublasIsamax_v2 = (Reduction::Largest, F32, index::<Int>()),
        cublasIdamax_v2 = (Reduction::Largest, F64, index::<Int>()),
        cublasIsamin_v2 = (Reduction::Smallest, F32, index::<Int>()),
        cublasIdamin_v2 = (Reduction::Smallest, F64, index::<Int>()),
    )]
    fn search(kind: (Reduction, Element, Element), handle: Handle<Blas>, n: Int, x: u64, incx: Int, result: u64) {
        reduce(handle, kind.0, Ok(kind.1), n, [(x, incx); 2], Some(kind.2), result)
    }

    #[export(cublasIamaxEx = (Reduction::Largest, index::<Int>()), cublasIaminEx = (Reduction::Smallest, index::<Int>()))]
    fn search_typed(
        kind: (Reduction, Element), handle: Handle<Blas>, n: Int, x: u64, x_type: DataType, incx: Int, result: u64,
    ) {
        reduce(handle, kind.0, common(&[x_type], &[]), n, [(x, incx); 2], Some(kind.1), result)
    }
}
