//! The capabilities that are derived from what real drivers report.

use ptx::{Capabilities, Quirks};
use runtime::Device;

fn capabilities() -> Capabilities {
    Device::select(None).unwrap().info().target.capabilities
}

#[test]
#[ignore = "its driver needs Debian 12 and root; .ci/run runs it"]
fn tiger_lake_neither_mixes_shared_atomics_nor_lets_subgroups_wait() {
    harness::on_device(harness::Device::ZeNoop, || {
        let target = Device::select(None).unwrap().info().target;
        assert!(target.suffers(Quirks::MIXED_SHARED_ATOMICS) && !target.has(Capabilities::INDEPENDENT_SUBGROUPS));
    });
}

#[test]
#[ignore = "its driver needs Debian 12 and root; .ci/run runs it"]
fn mesa_promises_neither_independent_subgroups_nor_system_scope() {
    harness::on_device(harness::Device::RadeonsiNoop, || {
        assert!(!capabilities().intersects(Capabilities::INDEPENDENT_SUBGROUPS | Capabilities::SYSTEM_SCOPE));
        assert!(capabilities().contains(Capabilities::SUBGROUPS_32 | Capabilities::SOUND_FLOATS));
    });
}

#[test]
fn a_device_that_reports_atomics_across_devices_has_system_scope() {
    harness::on_device(harness::Device::Pocl, || assert!(capabilities().contains(Capabilities::SYSTEM_SCOPE)));
}

/// A cooperative launch has a block for each, and never ends unless all of them run at once.
#[test]
#[ignore = "its driver needs Debian 12 and root; .ci/run runs it"]
fn llvmpipe_has_no_more_compute_units_than_there_are_cores() {
    harness::on_device(harness::Device::Llvmpipe, || {
        let cores = std::thread::available_parallelism().unwrap().get();
        assert!(Device::select(None).unwrap().info().compute_units as usize <= cores);
    });
}
