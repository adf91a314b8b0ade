//! Triangular systems. Each right-hand side is made from a solution.

use cublasDiagType_t::*;
use cublasFillMode_t::*;
use cublasSideMode_t::*;

use crate::*;

fn solve(handle: cublasHandle_t, random: &mut Rng, element: Element) {
    let [is_left, is_lower, is_transposed, is_unit] = [(); 4].map(|()| random.bool());
    let (form, alpha) = (random.u8(..if is_left { 3 } else { 2 }), any_factor(random));
    let [m, n, batch] = [any_size(random, 100), any_size(random, 40), random.usize(..3)];
    let (n, batch, alpha) = [(n, batch, alpha), (n, 1, alpha), (1, 1, 1.)][form as usize];
    let size = if is_left { m } else { n };
    let is_read = |row, column| if row == column { !is_unit } else { (row > column) == is_lower };
    // A heavy diagonal keeps errors small.
    let a = Operand::matrices(random, element, [size, size, batch], 1, |random, row, column| match row == column {
        _ if !is_read(row, column) || alpha == 0. => f64::NAN,
        true => 1. + random.f64(),
        false => any_number(random, element) / size as f64,
    });
    let factor = |matrix, row, column| {
        let (row, column) = if is_transposed { (column, row) } else { (row, column) };
        if is_read(row, column) { a.at([matrix, row, column]) } else { f64::from(row == column) }
    };
    let solution = |row: usize, column: usize| ((row * 7 + column * 3) % 11) as f64 - 5.;
    let mut matrix = (0..batch).flat_map(|matrix| std::iter::repeat_n(matrix, m * n));
    let mut b = Operand::matrices(random, element, [m, n, batch], 1, |_, row, column| {
        let matrix = matrix.next().unwrap();
        let left = |deep| factor(matrix, row, deep) * solution(deep, column);
        let right = |deep| solution(row, deep) * factor(matrix, deep, column);
        (0..size).map(|deep| if is_left { left(deep) } else { right(deep) }).sum()
    });

    let side = if is_left { CUBLAS_SIDE_LEFT } else { CUBLAS_SIDE_RIGHT };
    let fill = if is_lower { CUBLAS_FILL_MODE_LOWER } else { CUBLAS_FILL_MODE_UPPER };
    let (transpose, diagonal) =
        (operation(is_transposed), if is_unit { CUBLAS_DIAG_UNIT } else { CUBLAS_DIAG_NON_UNIT });
    let mut factor = Single::new(element, alpha, any_pointer_mode(handle, random));
    let (lda, ldb) = (a.leading(), b.leading());
    macro_rules! call {
        ($function:ident, $place:ident $(, $batch:expr)?) => {
            $function(
                handle, side, fill, transpose, diagonal, m as _, n as _, factor.pointer(), a.$place(), lda, b.$place(),
                ldb $(, $batch as _)?
            )
        };
    }
    ok(unsafe {
        match (element, form) {
            (F32, 0) => call!(cublasStrsmBatched, table, batch),
            (F32, 1) => call!(cublasStrsm_v2, pointer),
            (F32, _) => cublasStrsv_v2(handle, fill, transpose, diagonal, m as _, a.pointer(), lda, b.pointer(), 1),
            (_, 0) => call!(cublasDtrsmBatched, table, batch),
            (_, 1) => call!(cublasDtrsm_v2, pointer),
            _ => cublasDtrsv_v2(handle, fill, transpose, diagonal, m as _, a.pointer(), lda, b.pointer(), 1),
        }
    });
    for (matrix, row, column) in indices([batch, m, n]) {
        b.expect([matrix, row, column], (alpha * solution(row, column), 200. * epsilon(element) * alpha.abs()));
    }
    b.array.check(&(form, side, fill, transpose, diagonal, [m, n, batch], alpha));
}

#[test]
fn triangular_systems_are_solved() {
    with_handle(|handle, random| (0..60).for_each(|_| solve(handle, random, F32)));
}

#[test]
#[ignore = "builds every kernel"]
fn many_triangular_systems_are_solved() {
    with_handle(|handle, random| [F32, F64].repeat(200).into_iter().for_each(|element| solve(handle, random, element)));
}
