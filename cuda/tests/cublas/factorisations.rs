//! The factorisations of cuSOLVER and cuBLAS. Factors must multiply to their matrix, and solutions to their sides.

use crate::*;

/// Rows of numbers.
type Dense = Vec<Vec<f64>>;

/// Around the edges of a panel, and of a block of threads.
const SHAPES: [[usize; 2]; 9] = [[0, 0], [1, 1], [3, 0], [5, 5], [7, 32], [33, 33], [20, 70], [70, 70], [131, 40]];
/// As `cusolverStatus_t` has them.
const INVALID_VALUE: u32 = 3;
const NOT_SUPPORTED: u32 = 9;

macro_rules! status {
    ($name:expr $(, $argument:expr)*) => {
        call(&$name, &[$($argument as i64),*])
    };
}

/// Calls the function whose name has the letter of the case's type in place of `?`, with its library's handle.
macro_rules! run {
    ($case:ident, $name:literal $(, $argument:expr)*) => {
        let handle = if $name.starts_with("cublas") { $case.blas } else { $case.solver };
        let name = $name.replace('?', if $case.element == F32 { "S" } else { "D" });
        assert_eq!(status!(name, handle $(, $argument)*), 0, "{name}");
    };
}

struct Case<'a> {
    blas: usize,
    solver: usize,
    element: Element,
    random: &'a mut Rng,
}

fn dense([m, n]: [usize; 2], mut number: impl FnMut(usize, usize) -> f64) -> Dense {
    (0..m).map(|row| (0..n).map(|column| number(row, column)).collect()).collect()
}

fn transposed(a: &Dense, n: usize) -> Dense {
    dense([n, a.len()], |row, column| a[column][row])
}

fn product(a: &Dense, b: &Dense, n: usize) -> Dense {
    dense([a.len(), n], |row, column| a[row].iter().zip(b).map(|(a, b)| a * b[column]).sum())
}

fn place(operand: &Operand) -> *mut u8 {
    operand.pointer()
}

fn table(operand: &Operand) -> *mut u8 {
    operand.table()
}

/// Room for statuses or pivots, none of which it has yet.
fn integers(len: usize) -> Array {
    Array::new(I32, vec![-7.; len])
}

impl Case<'_> {
    fn any(&mut self, size: [usize; 2]) -> Dense {
        dense(size, |_, _| any_number(self.random, self.element))
    }

    fn upload(&mut self, matrices: &[Dense], [m, n]: [usize; 2]) -> Operand {
        let mut numbers = indices([matrices.len(), n, m]).map(|(matrix, column, row)| matrices[matrix][row][column]);
        Operand::matrices(self.random, self.element, [m, n, matrices.len()], 1, |_, _, _| numbers.next().unwrap())
    }

    /// It also checks that the gaps are as they were.
    fn download(&self, operand: &mut Operand, matrix: usize, size: [usize; 2]) -> Dense {
        let numbers = operand.array.download();
        assert!(numbers.iter().zip(&operand.array.numbers).all(|(new, old)| new.is_nan() == old.is_nan()));
        operand.array.numbers = numbers;
        dense(size, |row, column| operand.at([matrix, row, column]))
    }

    /// To within some roundings of numbers of that size.
    #[track_caller]
    fn agree(&self, found: &Dense, expected: &Dense, size: f64) {
        assert_eq!(found.concat().len(), expected.concat().len());
        for (index, (found, expected)) in found.concat().into_iter().zip(expected.concat()).enumerate() {
            let allowed = 500. * epsilon(self.element) * size;
            assert!((found - expected).abs() <= allowed, "element {index} is {found}, not {expected}");
        }
    }

    #[track_caller]
    fn solves(&self, a: &Dense, x: &Dense, b: &Dense) {
        let largest = x.concat().into_iter().fold(1., |largest: f64, number| largest.max(number.abs()));
        self.agree(&product(a, x, b.first().map_or(0, Vec::len)), b, largest);
    }

    fn lu(&mut self, size @ [m, n]: [usize; 2], batch: usize) {
        let (k, originals) = (m.min(n), Vec::from_iter((0..batch).map(|_| self.any(size))));
        let (mut a, pivots, info) = (self.upload(&originals, size), integers(k * batch), integers(batch));
        if batch == 1 {
            run!(self, "cusolverDn?getrf", m, n, place(&a), a.leading(), 0, pivots.address, info.address);
        } else {
            run!(self, "cublas?getrfBatched", n, table(&a), a.leading(), pivots.address, info.address, batch);
        }
        assert_eq!(info.download(), vec![0.; batch]);
        for (matrix, mut expected) in originals.iter().cloned().enumerate() {
            let factors = self.download(&mut a, matrix, size);
            let l =
                dense([m, k], |row, column| if row > column { factors[row][column] } else { (row == column).into() });
            let u = dense([k, n], |row, column| if row > column { 0. } else { factors[row][column] });
            (0..k)
                .zip(&pivots.download()[matrix * k..])
                .for_each(|(row, &pivot)| expected.swap(row, pivot as usize - 1));
            self.agree(&product(&l, &u, n), &expected, 1.);
            assert!(l.concat().iter().all(|multiple| multiple.abs() <= 1.));
        }

        for (is_transposed, sides) in [(false, 1), (true, 3)].into_iter().filter(|_| m == n) {
            let given = Vec::from_iter((0..batch).map(|_| self.any([n, sides])));
            let (mut b, info, mut on_host) = (self.upload(&given, [n, sides]), integers(1), -7);
            let (op, lda, ldb, pivots) = (operation(is_transposed), a.leading(), b.leading(), pivots.address);
            if batch == 1 {
                run!(self, "cusolverDn?getrs", op, n, sides, place(&a), lda, pivots, place(&b), ldb, info.address);
            } else {
                let info = &raw mut on_host;
                run!(self, "cublas?getrsBatched", op, n, sides, table(&a), lda, pivots, table(&b), ldb, info, batch);
            }
            assert_eq!(if batch == 1 { info.download()[0] as i32 } else { on_host }, 0);
            for (matrix, a) in originals.iter().enumerate() {
                let a = if is_transposed { &transposed(a, n) } else { a };
                self.solves(a, &self.download(&mut b, matrix, [n, sides]), &given[matrix]);
            }
        }
    }

    fn cholesky(&mut self, n: usize, batch: usize, is_upper: bool) {
        let mut factor = || {
            let small = self.any([n, n]);
            let root = |row: usize, column: usize| small[row][column] / (n as f64) + f64::from(row == column) * 2.;
            dense([n, n], |row, column| if row < column { 0. } else { root(row, column) })
        };
        let factors = Vec::from_iter((0..batch).map(|_| factor()));
        let whole = Vec::from_iter(factors.iter().map(|l| product(l, &transposed(l, n), n)));
        let is_stored = |row, column| row == column || (row < column) == is_upper;
        let half =
            |a: &Dense| dense([n, n], |row, column| if is_stored(row, column) { a[row][column] } else { f64::NAN });
        let given = Vec::from_iter((0..batch).map(|_| self.any([n, 1])));
        let (mut a, mut b) =
            (self.upload(&Vec::from_iter(whole.iter().map(half)), [n, n]), self.upload(&given, [n, 1]));
        let (lda, ldb, ty) = (a.leading(), b.leading(), data_type(self.element));
        let (info, solved) = (integers(batch), integers(1));
        if batch > 1 {
            run!(self, "cusolverDn?potrfBatched", is_upper, n, table(&a), lda, info.address, batch);
            run!(
                self,
                "cusolverDn?potrsBatched",
                is_upper,
                n,
                1,
                table(&a),
                lda,
                table(&b),
                ldb,
                solved.address,
                batch
            );
        } else if is_upper {
            run!(self, "cusolverDn?potrf", is_upper, n, place(&a), lda, 0, 0, info.address);
            run!(self, "cusolverDn?potrs", is_upper, n, 1, place(&a), lda, place(&b), ldb, solved.address);
        } else {
            run!(self, "cusolverDnXpotrf", 0, is_upper, n, ty, place(&a), lda, ty, 0, 0, 0, 0, info.address);
            run!(self, "cusolverDnXpotrs", 0, is_upper, n, 1, ty, place(&a), lda, ty, place(&b), ldb, solved.address);
        }
        assert_eq!([info.download(), solved.download()].concat(), vec![0.; batch + 1]);
        for matrix in 0..batch {
            let found = self.download(&mut a, matrix, [n, n]);
            let found = if is_upper { transposed(&found, n) } else { found };
            self.agree(
                &dense([n, n], |row, column| if row < column { 0. } else { found[row][column] }),
                &factors[matrix],
                1.,
            );
            self.solves(&whole[matrix], &self.download(&mut b, matrix, [n, 1]), &given[matrix]);
        }
    }

    /// Of a matrix whose numbers are up to `scale`.
    fn qr(&mut self, original: &Dense, size @ [m, n]: [usize; 2], scale: f64) {
        let (k, mut a, info) = (m.min(n), self.upload(std::slice::from_ref(original), size), integers(1));
        let (tau, lda, ty) = (Array::new(self.element, vec![f64::NAN; k]), a.leading(), data_type(self.element));
        if m > n {
            run!(self, "cusolverDn?geqrf", m, n, place(&a), lda, tau.address, 0, 0, info.address);
        } else {
            run!(self, "cusolverDnXgeqrf", 0, m, n, ty, place(&a), lda, ty, tau.address, ty, 0, 0, 0, 0, info.address);
        }
        assert_eq!(info.download(), [0.]);
        let factors = self.download(&mut a, 0, size);
        let mut q = self.upload(&[dense([m, m], |row, column| factors[row].get(column).map_or(9., |&it| it))], [m, m]);
        run!(self, "cusolverDn?orgqr", m, m, k, place(&q), q.leading(), tau.address, 0, 0, info.address);
        let q = self.download(&mut q, 0, [m, m]);
        let r = dense(size, |row, column| if row > column { 0. } else { factors[row][column] });
        self.agree(&product(&q, &r, n), original, scale);
        self.agree(&product(&transposed(&q, m), &q, m), &dense([m, m], |row, column| (row == column).into()), 1.);

        for (is_right, is_transposed) in [(false, false), (false, true), (true, false), (true, true)] {
            let size @ [rows, columns] = if is_right { [3, m] } else { [m, 3] };
            let (given, q) = (self.any(size), if is_transposed { &transposed(&q, m) } else { &q });
            let mut c = self.upload(std::slice::from_ref(&given), size);
            let (a, tau, ldc, info) = (place(&a), tau.address, c.leading(), info.address);
            run!(
                self,
                "cusolverDn?ormqr",
                is_right,
                is_transposed,
                rows,
                columns,
                k,
                a,
                lda,
                tau,
                place(&c),
                ldc,
                0,
                0,
                info
            );
            let expected = if is_right { product(&given, q, columns) } else { product(q, &given, columns) };
            self.agree(&self.download(&mut c, 0, size), &expected, 1.);
        }
    }

    /// The residual is orthogonal to each column, and the matrix is left as `geqrfBatched` leaves it.
    fn least_squares(&mut self, size @ [m, n]: [usize; 2]) {
        let [originals, given] = [size, [m, 2]].map(|size| [self.any(size), self.any(size)]);
        let [mut a, mut same] = [(); 2].map(|()| self.upload(&originals, size));
        let (mut b, tau) = (self.upload(&given, [m, 2]), Operand::vectors(self.random, self.element, [n, 2], 1));
        let (statuses, mut on_host) = (integers(2), [-7; 2]);
        let ([solved, factorised], lda, ldb) = (on_host.each_mut().map(std::ptr::from_mut), a.leading(), b.leading());
        run!(self, "cublas?gelsBatched", 0, m, n, 2, table(&a), lda, table(&b), ldb, solved, statuses.address, 2);
        run!(self, "cublas?geqrfBatched", m, n, table(&same), same.leading(), table(&tau), factorised, 2);
        assert_eq!((on_host, statuses.download()), ([0; 2], vec![0.; 2]));
        for (matrix, original) in originals.iter().enumerate() {
            let (x, across) = (self.download(&mut b, matrix, [n, 2]), transposed(original, n));
            self.agree(&product(&product(&across, original, n), &x, 2), &product(&across, &given[matrix], 2), 10.);
            assert_eq!(self.download(&mut a, matrix, size), self.download(&mut same, matrix, size));
        }
    }

    fn every_routine(&mut self, shapes: impl IntoIterator<Item = [usize; 2]>) {
        for size @ [m, n] in shapes {
            let original = self.any(size);
            self.qr(&original, size, 1.);
            self.lu(size, 1);
            if m == n {
                self.lu(size, 2);
                for (batch, is_upper) in [(1, false), (1, true), (2, m > 40)] {
                    self.cholesky(n, batch, is_upper);
                }
            } else if m > 2 * n {
                self.least_squares(size);
            }
        }
    }

    /// Its squares overflow, and some columns need no reflector.
    fn extreme_qr(&mut self) {
        let (scale, any) = (if self.element == F32 { 1e30 } else { 1e200 }, self.any([6, 4]));
        let is_zero = |row, column| column == 2 || column == 0 && row > 0;
        self.qr(
            &dense([6, 4], |row, column| if is_zero(row, column) { 0. } else { any[row][column] * scale }),
            [6, 4],
            scale,
        );
    }

    /// Each matrix reports its first bad column, whichever panel has it.
    fn singular_matrices(&mut self) {
        let diagonal = |zeros: &[usize]| dense([40, 40], |row, column| (row == column && !zeros.contains(&row)).into());
        let given = [diagonal(&[2, 5, 36]), diagonal(&[]), diagonal(&[36])];
        let ([a, b, c], pivots) = ([(); 3].map(|()| self.upload(&given, [40, 40])), integers(120));
        let [pivoted, plain, definite] = [(); 3].map(|()| integers(3));
        run!(self, "cublas?getrfBatched", 40, table(&a), a.leading(), pivots.address, pivoted.address, 3);
        run!(self, "cublas?getrfBatched", 40, table(&b), b.leading(), 0, plain.address, 3);
        run!(self, "cusolverDn?potrfBatched", 0, 40, table(&c), c.leading(), definite.address, 3);
        assert_eq!([pivoted, plain, definite].map(|info| info.download()), [[3., 0., 37.]; 3]);
        a.array.check(&"pivoted");
        b.array.check(&"plain");
    }
}

fn with_case(element: Element, body: impl FnOnce(&mut Case<'_>)) {
    with_handle(|blas, random| {
        let mut solver = 0usize;
        assert_eq!(status!("cusolverDnCreate", &raw mut solver), 0);
        body(&mut Case { blas: blas as usize, solver, element, random });
        assert_eq!(status!("cusolverDnDestroy", solver), 0);
    });
}

#[test]
fn matrices_are_factorised_and_systems_solved() {
    with_case(F32, |case| {
        case.every_routine(SHAPES);
        case.extreme_qr();
        case.singular_matrices();
    });
}

#[test]
#[ignore = "builds every kernel"]
fn many_matrices_are_factorised() {
    with_case(F32, |case| {
        for element in [F32, F64] {
            case.element = element;
            let sizes = Vec::from_iter((0..20).map(|_| [(); 2].map(|()| any_size(case.random, 140))));
            case.every_routine(sizes.into_iter().flat_map(|[m, n]| [[m, n], [n, n]]));
            case.extreme_qr();
            case.singular_matrices();
        }
    });
}

#[test]
fn the_solver_refuses_bad_arguments_and_what_it_lacks() {
    with_case(F32, |&mut Case { solver, .. }| {
        let (array, mut len) = (Array::new(F32, vec![1.; 16]), 0);
        let (a, complex) = (array.address, cudaDataType::CUDA_C_32F);
        assert_eq!((status!("cusolverDnDgetrf_bufferSize", solver, 2, 2, a, 2, &raw mut len), len), (0, 1));
        assert_eq!(status!("cusolverDnSgetrf", solver, 3, 2, a, 2, 0, 0, 0), INVALID_VALUE);
        assert_eq!(status!("cusolverDnSgetrf", solver, 2, 2, 0, 2, 0, 0, 0), INVALID_VALUE);
        assert_eq!(status!("cusolverDnSorgqr", solver, 2, 2, 3, a, 2, a, 0, 0, 0), INVALID_VALUE);
        assert_eq!(status!("cusolverDnXpotrs", solver, 0, 0, 2, 1, complex, a, 2, complex, a, 2, 0), NOT_SUPPORTED);
        assert_eq!(status!("cusolverDnSgesvd", solver), NOT_SUPPORTED);
        array.check(&"refused");
    });
}
