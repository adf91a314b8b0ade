//! Products with vectors, and sums of matrices.

use crate::*;

fn any_matrices(random: &mut Rng, element: Element, size: [usize; 3]) -> Operand {
    Operand::matrices(random, element, size, 1, |random, _, _| any_number(random, element))
}

fn gemv(handle: cublasHandle_t, random: &mut Rng, element: Element) {
    let (form, is_transposed, factors) = (random.u8(..3), random.bool(), [any_factor(random), any_factor(random)]);
    let size @ [rows, columns, batch] = [any_size(random, 200), any_size(random, 200), if form == 2 { 1 } else { 2 }];
    let ([m, k], [incx, incy]) =
        (if is_transposed { [columns, rows] } else { [rows, columns] }, [(); 2].map(|()| any_stride(random)));
    let (a, x) = (any_matrices(random, element, size), Operand::vectors(random, element, [k, batch], incx));
    let (mut y, on_device) = (Operand::vectors(random, element, [m, batch], incy), any_pointer_mode(handle, random));
    let [mut alpha, mut beta] = factors.map(|factor| Single::new(element, factor, on_device));
    macro_rules! call {
        ($function:ident, $place:ident, [$($a:expr, $x:expr, $y:expr)?] $(, $batch:expr)?) => {
            $function(
                handle, operation(is_transposed), rows as _, columns as _, alpha.pointer(), a.$place(), a.leading(),
                $($a,)? x.$place(), incx, $($x,)? beta.pointer(), y.$place(), incy $(, $y)? $(, $batch as _)?
            )
        };
    }
    ok(unsafe {
        match (element, form) {
            (F32, 0) => call!(cublasSgemvBatched, table, [], batch),
            (F32, 1) => {
                call!(cublasSgemvStridedBatched, pointer, [a.batch_stride, x.batch_stride, y.batch_stride], batch)
            }
            (F32, _) => call!(cublasSgemv_v2, pointer, []),
            (_, 0) => call!(cublasDgemvBatched, table, [], batch),
            (_, 1) => {
                call!(cublasDgemvStridedBatched, pointer, [a.batch_stride, x.batch_stride, y.batch_stride], batch)
            }
            _ => call!(cublasDgemv_v2, pointer, []),
        }
    });
    // With nothing to sum, y is not even scaled.
    for (matrix, row, _) in indices([batch, m, k.min(1)]) {
        let terms = (0..k).map(|deep| a.at_transposed_if(is_transposed, [matrix, row, deep]) * x.at([matrix, deep, 0]));
        y.expect([matrix, row, 0], update(element, factors, terms, y.at([matrix, row, 0])));
    }
    y.array.check(&("gemv", form, is_transposed, size, factors, incx, incy));
}

fn ger(handle: cublasHandle_t, random: &mut Rng) {
    let (size @ [m, n, _], alpha) = ([any_size(random, 80), any_size(random, 80), 1], any_factor(random));
    let [incx, incy] = [(); 2].map(|()| any_stride(random));
    let (x, y) = (Operand::vectors(random, F32, [m, 1], incx), Operand::vectors(random, F32, [n, 1], incy));
    let (mut a, mut factor) =
        (any_matrices(random, F32, size), Single::new(F32, alpha, any_pointer_mode(handle, random)));
    ok(unsafe {
        cublasSger_v2(
            handle,
            m as _,
            n as _,
            factor.pointer(),
            x.pointer(),
            incx,
            y.pointer(),
            incy,
            a.pointer(),
            a.leading(),
        )
    });
    for (row, column, _) in indices(size) {
        let term = x.at([0, row, 0]) * y.at([0, column, 0]);
        a.expect([0, row, column], update(F32, [alpha, 1.], [term].into_iter(), a.at([0, row, column])));
    }
    a.array.check(&("ger", size, alpha, incx, incy));
}

fn geam(handle: cublasHandle_t, random: &mut Rng) {
    let (size @ [m, n, _], transposes) =
        ([any_size(random, 80), any_size(random, 80), 1], [random.bool(), random.bool()]);
    let [a, b, mut c] =
        [transposes[0], transposes[1], false].map(|it| any_matrices(random, F32, if it { [n, m, 1] } else { size }));
    let (factors, on_device) = ([any_factor(random), any_factor(random)], any_pointer_mode(handle, random));
    let ([mut alpha, mut beta], [ta, tb]) =
        (factors.map(|factor| Single::new(F32, factor, on_device)), transposes.map(operation));
    let ([lda, ldb, ldc], [alpha, beta]) = ([&a, &b, &c].map(Operand::leading), [alpha.pointer(), beta.pointer()]);
    ok(unsafe {
        cublasSgeam(handle, ta, tb, m as _, n as _, alpha, a.pointer(), lda, beta, b.pointer(), ldb, c.pointer(), ldc)
    });
    for (row, column, _) in indices(size) {
        let place = [0, row, column];
        let term = [a.at_transposed_if(transposes[0], place)].into_iter();
        c.expect(place, update(F32, factors, term, b.at_transposed_if(transposes[1], place)));
    }
    c.array.check(&("geam", size, transposes, factors));
}

#[test]
fn products_with_vectors_and_sums_agree() {
    with_handle(|handle, random| {
        for _ in 0..40 {
            gemv(handle, random, F32);
            ger(handle, random);
            geam(handle, random);
        }
    });
}

#[test]
#[ignore = "builds every kernel"]
fn many_products_with_vectors_agree() {
    with_handle(|handle, random| [F32, F64].repeat(300).into_iter().for_each(|element| gemv(handle, random, element)));
}
