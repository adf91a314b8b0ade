//! Routines on vectors.

use blas::{Reduction, Style, Vector};

use crate::gemm::StandIn;
use crate::*;

/// Calls the function for f32, that for f64, or the one that is told its types.
macro_rules! typed {
    ($element:expr, $single:ident $double:ident $arguments:tt, $told:expr) => {
        ok(unsafe {
            match $element {
                F32 => $single $arguments,
                F64 => $double $arguments,
                _ => $told,
            }
        })
    };
}

fn change(handle: cublasHandle_t, random: &mut Rng, element: Element, [incx, incy]: [i32; 2]) {
    let (len, routine) = (any_size(random, 600), random.u8(..if matches!(element, F32 | F64) { 5 } else { 4 }));
    let [mut x, mut y] = [incx, incy].map(|stride| Operand::vectors(random, element, [len, 1], stride));
    let (factors @ [a, b], on_device) = ([any_factor(random), any_factor(random)], any_pointer_mode(handle, random));
    let [mut alpha, mut beta] = factors.map(|factor| Single::new(element.widened(), factor, on_device));
    let (n, ty, wide) = (len as i32, data_type(element), data_type(element.widened()));
    match routine {
        0 => typed!(element, cublasSscal_v2 cublasDscal_v2(handle, n, alpha.pointer(), x.pointer(), incx),
            cublasScalEx(handle, n, alpha.pointer(), wide, x.pointer(), ty, incx, wide)),
        1 => {
            typed!(element, cublasSaxpy_v2 cublasDaxpy_v2(handle, n, alpha.pointer(), x.pointer(), incx, y.pointer(), incy),
            cublasAxpyEx(handle, n, alpha.pointer(), wide, x.pointer(), ty, incx, y.pointer(), ty, incy, wide))
        }
        2 => typed!(element, cublasScopy_v2 cublasDcopy_v2(handle, n, x.pointer(), incx, y.pointer(), incy),
            cublasCopyEx(handle, n, x.pointer(), ty, incx, y.pointer(), ty, incy)),
        3 => typed!(element, cublasSswap_v2 cublasDswap_v2(handle, n, x.pointer(), incx, y.pointer(), incy),
            cublasSwapEx(handle, n, x.pointer(), ty, incx, y.pointer(), ty, incy)),
        _ => typed!(element,
            cublasSrot_v2 cublasDrot_v2(handle, n, x.pointer(), incx, y.pointer(), incy, alpha.pointer(), beta.pointer()),
            CUBLAS_STATUS_NOT_SUPPORTED),
    }
    for place in (0..len).map(|index| [0, index, 0]) {
        let (u, v, error) = (x.at(place), y.at(place), 16. * epsilon(element.widened()));
        let scaled = if incx > 0 { a * u } else { u };
        let [u, v] = [[scaled, v], [u, a * u + v], [u, u], [v, u], [a * u + b * v, a * v - b * u]][routine as usize];
        x.expect(place, (u, error));
        y.expect(place, (v, error));
    }
    [x, y].iter().for_each(|vector| vector.array.check(&(routine, element, len, incx, incy, factors)));
}

fn reduce(handle: cublasHandle_t, random: &mut Rng, element: Element, [incx, incy]: [i32; 2]) {
    let (len, routine) = (any_size(random, 10_000), random.u8(..5));
    let [x, y] = [incx, incy].map(|stride| Operand::vectors(random, element, [len, 1], stride));
    let mut result = Single::new(
        [element, element, element.widened(), I32, I32][routine as usize],
        77.,
        any_pointer_mode(handle, random),
    );
    let (n, ty, wide) = (len as i32, data_type(element), data_type(element.widened()));
    match routine {
        0 => {
            typed!(element, cublasSdot_v2 cublasDdot_v2(handle, n, x.pointer(), incx, y.pointer(), incy, result.pointer()),
            cublasDotEx(handle, n, x.pointer(), ty, incx, y.pointer(), ty, incy, result.pointer(), ty, wide))
        }
        1 => typed!(element, cublasSnrm2_v2 cublasDnrm2_v2(handle, n, x.pointer(), incx, result.pointer()),
            cublasNrm2Ex(handle, n, x.pointer(), ty, incx, result.pointer(), ty, wide)),
        2 => typed!(element, cublasSasum_v2 cublasDasum_v2(handle, n, x.pointer(), incx, result.pointer()),
            cublasAsumEx(handle, n, x.pointer(), ty, incx, result.pointer(), wide, wide)),
        3 => typed!(element, cublasIsamax_v2 cublasIdamax_v2(handle, n, x.pointer(), incx, result.pointer()),
            cublasIamaxEx(handle, n, x.pointer(), ty, incx, result.pointer())),
        _ => typed!(element, cublasIsamin_v2 cublasIdamin_v2(handle, n, x.pointer(), incx, result.pointer()),
            cublasIaminEx(handle, n, x.pointer(), ty, incx, result.pointer())),
    }
    // Only a dot product takes a negative stride.
    let sizes = Vec::from_iter((0..if incx > 0 { len } else { 0 }).map(|index| x.at([0, index, 0]).abs()));
    let sum = |terms: &mut dyn Iterator<Item = f64>| update(element, [1., 0.], terms, 0.);
    let place =
        |best: Option<f64>| (sizes.iter().position(|&size| Some(size) == best).map_or(0., |at| at as f64 + 1.), 0.);
    let (expected, error) = match routine {
        0 => sum(&mut (0..len).map(|index| x.at([0, index, 0]) * y.at([0, index, 0]))),
        1 => Some(sum(&mut sizes.iter().map(|size| size * size)))
            .map(|(sum, error)| (sum.sqrt(), error / sum.sqrt()))
            .unwrap(),
        2 => sum(&mut sizes.iter().copied()),
        3 => place(sizes.iter().copied().reduce(f64::max)),
        _ => place(sizes.iter().copied().reduce(f64::min)),
    };
    let (found, rounding) = (result.value(), if routine < 3 { epsilon(element) * expected.abs() } else { 0. });
    let agrees = found == expected || (found - expected).abs() <= error + rounding;
    assert!(agrees, "{found} is not {expected} in {:?}", (routine, element, len, incx, incy));
}

#[test]
fn routines_on_vectors_agree() {
    with_handle(|handle, random| {
        for _ in 0..40 {
            let strides = [any_stride(random), -2];
            change(handle, random, F32, strides);
            reduce(handle, random, F32, [if strides[0] == 1 { 2 } else { strides[0] }, 1]);
        }
    });
}

#[test]
#[ignore = "builds every kernel"]
fn routines_on_vectors_agree_in_every_type() {
    with_handle(|handle, random| {
        for element in [F32, F64, F16, Bf16].repeat(150) {
            let strides = [any_stride(random), any_stride(random)];
            change(handle, random, element, strides);
            reduce(handle, random, element, strides);
        }
    });
}

#[test]
fn a_norm_neither_overflows_nor_underflows() {
    with_handle(|handle, _| {
        for power in [-140, -100, -40, -31, 0, 31, 62, 100, 125] {
            let scale = 2f64.powi(power);
            let (x, mut norm) = (Array::new(F32, vec![3. * scale, f64::NAN, -4. * scale]), 0.);
            ok(unsafe { cublasSnrm2_v2(handle, 2, x.pointer(), 2, &mut norm) });
            assert!((f64::from(norm) / scale - 5.).abs() < 1e-5, "{norm} for 2^{power}");
        }
    });
}

#[test]
fn the_reduction_for_gpus_agrees() {
    with_handle(|_, random| {
        let (x, mut result) = (Operand::vectors(random, F32, [9000, 1], 1), Single::new(F32, 0., true));
        let (vector, place) =
            (Vector::new(F32, 9000, x.pointer::<u8>() as u64, 1), (F32, result.pointer::<u8>() as u64));
        StandIn::new(Style::Gpu, 8).run(|plan| plan.reduce(Reduction::Dot, F32, 9000, [vector; 2], place).unwrap());
        let (expected, error) = update(F32, [1., 0.], (0..9000).map(|index| x.at([0, index, 0]).powi(2)), 0.);
        assert!((result.value() - expected).abs() <= error);
    });
}

#[test]
fn vectors_and_matrices_are_copied_with_their_strides() {
    with_handle(|_, _| unsafe {
        let (device, mut host) = (Array::new(F32, vec![0.; 6]), [1f32, 2., 3., 4., 5., 6.]);
        ok(cublasSetVector(3, 4, host.as_ptr().cast(), 1, device.pointer(), 2));
        assert_eq!(device.download(), [1., 0., 2., 0., 3., 0.]);
        ok(cublasGetMatrix(2, 2, 4, device.pointer(), 2, host.as_mut_ptr().cast(), 3));
        assert_eq!(host, [1., 0., 3., 2., 0., 6.]);
    });
}
