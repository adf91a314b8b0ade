//! A handle, and its settings.

use std::sync::Arc;

use blas::sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
use blas::sys::cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE;
use blas::sys::{cublasAtomicsMode_t, cublasPointerMode_t};
use blas::{Machine, Plan};
use cuda_core::handle::{Object, ROOT};
use parking_lot::Mutex;

use super::prelude::*;
use crate::cudart::in_context;

pub struct Blas(Mutex<Settings>);

impl Object for Blas {
    const INVALID: CUresult = CUDA_ERROR_NOT_INITIALIZED;
}

/// Those after the first two are only remembered: they allow shortcuts that no kernel takes.
#[derive(Clone, Copy)]
struct Settings {
    stream: Handle<Stream>,
    pointer_mode: u32,
    math_mode: u32,
    atomics_mode: u32,
    emulation_strategy: u32,
    multiprocessors: u32,
}

/// Where a routine runs, and where its factors and results are.
pub struct Call {
    pub stream: Arc<Stream>,
    pub scalars_on_device: bool,
}

impl Call {
    pub fn of(handle: Handle<Blas>) -> Result<Self> {
        let settings = *handle.get()?.0.lock();
        Self::on(settings.stream, settings.pointer_mode == CUBLAS_POINTER_MODE_DEVICE as u32)
    }

    pub fn on(stream: Handle<Stream>, scalars_on_device: bool) -> Result<Self> {
        in_context()?;
        Ok(Self { stream: Stream::resolve(stream)?, scalars_on_device })
    }

    pub unsafe fn scalar(&self, address: u64, element: Element) -> Result<Scalar> {
        scalar(address, element, self.scalars_on_device)
    }

    /// `c = alpha * sum + beta * c`
    pub unsafe fn update(&self, [alpha, beta]: [u64; 2], element: Element, c: Matrix) -> Result<Output> {
        Ok(Output::update(self.scalar(alpha, element)?, self.scalar(beta, element)?, c))
    }

    pub unsafe fn run(&self, routine: impl FnOnce(&mut Plan<'_>) -> Result) -> Result {
        blas::run(&self.stream, Machine::of(self.stream.context.device.info()), routine)
    }

    pub unsafe fn multiply(&self, product: Product) -> Result {
        require_operands(product)?;
        self.run(|plan| plan.multiply(product))
    }
}

unsafe fn get<T>(handle: Handle<Blas>, value: Out<T>, setting: fn(Settings) -> T) -> Result {
    value.set(setting(*handle.get()?.0.lock()))
}

/// `value` is an error if the caller's is invalid.
fn set<T>(handle: Handle<Blas>, value: Result<T>, setting: fn(&mut Settings) -> &mut T) -> Result {
    let handle = handle.get()?;
    value.map(|value| *setting(&mut handle.0.lock()) = value)
}

api!(
    fn cublasCreate_v2(handle: Out<Handle<Blas>>) {
        in_context().map_err(|error| Error { code: CUDA_ERROR_NOT_INITIALIZED, ..error })?;
        let settings = Settings {
            stream: Handle::NULL,
            pointer_mode: 0,
            math_mode: 0,
            atomics_mode: 0,
            emulation_strategy: 0,
            multiprocessors: 0,
        };
        handle.set_with(|| Handle::new(ROOT, Blas(Mutex::new(settings))))
    }

    /// Static destructors call this after the devices are gone.
    fn cublasDestroy_v2(handle: Handle<Blas>) {
        Blas::INVALID.unless(handle.find().is_some() && handle.forget())
    }

    fn cublasSetStream_v2(handle: Handle<Blas>, stream: Handle<Stream>) {
        set(handle, Ok(stream), |settings| &mut settings.stream)
    }

    fn cublasGetStream_v2(handle: Handle<Blas>, stream: Out<Handle<Stream>>) {
        get(handle, stream, |settings| settings.stream)
    }

    /// The few routines that need memory take their own.
    fn cublasSetWorkspace_v2(handle: Handle<Blas>, _workspace: u64, _len: usize) {
        handle.get().map(drop)
    }

    fn cublasSetPointerMode_v2(handle: Handle<Blas>, mode: Raw<cublasPointerMode_t>) {
        set(handle, mode.get().map(|mode| mode as u32), |settings| &mut settings.pointer_mode)
    }

    fn cublasGetPointerMode_v2(handle: Handle<Blas>, mode: Out<u32>) {
        get(handle, mode, |settings| settings.pointer_mode)
    }

    fn cublasSetMathMode(handle: Handle<Blas>, mode: u32) {
        let checked = require(mode < 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION as u32, "the mode");
        set(handle, checked.map(|()| mode), |settings| &mut settings.math_mode)
    }

    fn cublasGetMathMode(handle: Handle<Blas>, mode: Out<u32>) {
        get(handle, mode, |settings| settings.math_mode)
    }

    fn cublasSetAtomicsMode(handle: Handle<Blas>, mode: Raw<cublasAtomicsMode_t>) {
        set(handle, mode.get().map(|mode| mode as u32), |settings| &mut settings.atomics_mode)
    }

    fn cublasGetAtomicsMode(handle: Handle<Blas>, mode: Out<u32>) {
        get(handle, mode, |settings| settings.atomics_mode)
    }

    fn cublasSetEmulationStrategy(handle: Handle<Blas>, strategy: u32) {
        let last = blas::sys::cublasEmulationStrategy_t::CUBLAS_EMULATION_STRATEGY_EAGER as u32;
        set(handle, require(strategy <= last, "the strategy").map(|()| strategy), |settings| {
            &mut settings.emulation_strategy
        })
    }

    fn cublasGetEmulationStrategy(handle: Handle<Blas>, strategy: Out<u32>) {
        get(handle, strategy, |settings| settings.emulation_strategy)
    }

    fn cublasSetSmCountTarget(handle: Handle<Blas>, count: i32) {
        set(handle, require(count >= 0, "the count").map(|()| count as u32), |settings| &mut settings.multiprocessors)
    }

    fn cublasGetSmCountTarget(handle: Handle<Blas>, count: Out<u32>) {
        get(handle, count, |settings| settings.multiprocessors)
    }
);
