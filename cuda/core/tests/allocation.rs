//! What the user is told of an allocation that fails.

use cuda_core::context::primary;
use cuda_core::device::{self, Device};
use cuda_core::error::*;
use cuda_core::memory::{self, MemoryKind};

#[test]
fn only_the_drivers_limit_on_one_allocation_is_explained() {
    harness::on_device(harness::Device::Intel, || {
        device::initialize().unwrap();
        let device = Device::get(0).unwrap();
        let context = primary::retain(device).unwrap().get().unwrap();
        let [too_large, too_much] = [device.info().max_allocation_bytes, device.free_bytes() + 1]
            .map(|len| memory::allocate(&context, MemoryKind::Device, len, 0).unwrap_err());
        assert_eq!([too_large.code, too_much.code], [CUDA_ERROR_OUT_OF_MEMORY; 2]);
        assert!(too_large.urgent && too_large.reason.contains("each allocation") && !too_much.urgent);
    });
}
