//! Searches for an algorithm. There is one, which chooses its kernels when it runs.

use blas::lt_sys::cublasLtMatmulAlgo_t;
use blas::lt_sys::cublasLtMatmulHeuristicResult_t as Found;

use super::attributes::{Algorithm, Layout, Matmul, Preference};
use super::matmul::{Described, types};
use crate::cublas::prelude::*;

const ID: i32 = 0;

/// Says that the algorithm serves the product, if it does.
unsafe fn find(matmul: Matmul, layouts: [Layout; 4]) -> Result<Found> {
    Described::new(matmul, layouts, [0; 4])?;
    let mut found = Found { wavesCount: 1., ..std::mem::zeroed() };
    Algorithm::at((&raw mut found.algo).cast()).initialize(size_of::<cublasLtMatmulAlgo_t>(), &[]).map(|()| found)
}

api!(
    fn cublasLtMatmulAlgoGetHeuristic(
        handle: Handle<Blas>,
        matmul: Matmul,
        a: Layout,
        b: Layout,
        c: Layout,
        d: Layout,
        preference: Preference,
        wanted: i32,
        results: Out<Found>,
        count: Out<i32>,
    ) {
        handle.get().and(preference.require_valid()).and(require(wanted > 0, "the number of results"))?;
        count.set(0)?;
        results.set_with(|| find(matmul, [a, b, c, d])).and_then(|()| count.set(1))
    }

    fn cublasLtMatmulAlgoCheck(
        handle: Handle<Blas>,
        matmul: Matmul,
        a: Layout,
        b: Layout,
        c: Layout,
        d: Layout,
        algorithm: Algorithm,
        result: Out<Found>,
    ) {
        handle.get().and(algorithm.require_valid())?;
        // The result's own algorithm stays as it is, and may be the one that is checked.
        result.set_with(|| Ok(Found { algo: (&raw const (*result).algo).read(), ..find(matmul, [a, b, c, d])? }))
    }

    fn cublasLtMatmulAlgoGetIds(
        handle: Handle<Blas>,
        compute: ComputeType,
        scale: DataType,
        a: DataType,
        b: DataType,
        c: DataType,
        d: DataType,
        wanted: i32,
        ids: Out<i32>,
        count: Out<i32>,
    ) {
        handle.get().and(require(wanted > 0, "the number of results"))?;
        let id = element(scale).and_then(|scale| types(compute, scale, [a, b, c, d])).map(|_| ID);
        count.set(ids.set_all(1, id)? as i32)
    }

    fn cublasLtMatmulAlgoInit(
        handle: Handle<Blas>,
        compute: ComputeType,
        scale: DataType,
        a: DataType,
        b: DataType,
        c: DataType,
        d: DataType,
        id: i32,
        algorithm: Algorithm,
    ) {
        handle.get().and(require(id == ID, "the id"))?;
        types(compute, element(scale)?, [a, b, c, d])?;
        algorithm.initialize(size_of::<cublasLtMatmulAlgo_t>(), &[])
    }
);
