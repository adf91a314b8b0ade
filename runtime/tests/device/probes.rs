//! The probes against what is known of each device.

use std::time::{Duration, Instant};

use ptx::{Capabilities as C, Quirks as Q, Target, Tuning};
use runtime::Claim::{Has, Lacks};
use runtime::{Config, Context, Device, Launch, Probes};

#[test]
fn a_device_passes_what_it_claims_and_fails_what_it_is_known_to_lack() {
    harness::on_each_device(|device| {
        let in_subgroups = [Lacks(Q::DROPPED_THREADS), Lacks(Q::LARGE_FRAMES)];
        let untrue = match device {
            harness::Device::Intel => &[
                Has(C::INDEPENDENT_SUBGROUPS),
                Has(C::ACCURATE_NATIVE_MATH),
                Has(C::FLUSHES_F32_SUBNORMALS),
                Lacks(Q::UNIFORM_NEGATION),
                Lacks(Q::MIXED_SHARED_ATOMICS),
            ][..],
            harness::Device::Pocl => &[Has(C::SUBGROUPS_32), Has(C::CLOCK), Lacks(Q::UNDEFINED_NANS)],
            harness::Device::Llvmpipe => {
                &[Has(C::SUBGROUPS_32), Has(C::F32_SUBNORMALS), Has(C::SOUND_FLOATS), Has(C::FLOAT16_ARITHMETIC)]
            }
            _ => &[],
        };
        let untrue = [untrue, if untrue.is_empty() { &[] } else { &in_subgroups }].concat();
        let device = Device::select(None).unwrap();
        let target = untrue.iter().fold(device.info().target, |target, claim| claim.set(target, true));
        let probes = device.probe(target, &Config { log: true, ..Config::default() });
        let Probes::Done { failed, .. } = &probes else { panic!("{probes:?}") };
        assert!(failed.len() == untrue.len() && untrue.iter().all(|claim| failed.contains(claim)), "{failed:?}");
    });
}

/// Code for a CPU leaves these instructions alone, so its own probes do not show that theirs are right.
#[test]
fn the_native_instructions_of_gpus_pass_their_probes() {
    harness::on_device(harness::Device::Intel, || {
        let device = Device::select(None).unwrap();
        let target =
            Target { tuning: Tuning::Simt, quirks: Q::INTEL_CPU - Q::MIXED_SHARED_ATOMICS, ..Target::INTEL_CPU };
        let probes = device.probe(target, &Config { log: true, ..Config::default() });
        let Probes::Done { passed, .. } = &probes else { panic!("{probes:?}") };
        let atomics = C::F32_ATOMIC_ADD | C::F64_ATOMIC_ADD | C::SHARED_F32_ATOMIC_ADD;
        let native = C::BYTE_DOT_PRODUCTS | C::FLOAT16_ARITHMETIC | atomics;
        assert!(native.iter().all(|capability| passed.contains(&Has(capability))), "{probes:?}");
    });
}

/// However slow the machine, the kernel's two readings lie within the host's outer ones, and around its inner ones.
#[test]
fn the_timer_measures_time_where_the_device_has_a_clock() {
    harness::on_device(harness::Device::Intel, || {
        let source = ".version 8.0\n.target sm_80\n.address_size 64
            .entry now(.param .u64 to) { .reg .b64 a, t; ld.param.u64 a, [to]; mov.u64 t, %globaltimer; st.global.u64 [a], t; }";
        let context = Context::with_config(&Device::select(None).unwrap(), Config::default()).unwrap();
        let kernel = context.load(ptx::Module::new(vec![source.into()]).unwrap()).unwrap().kernel("now").unwrap();
        let (stream, time) = (context.stream().unwrap(), context.zeroed(8).unwrap());
        let read = || {
            let before = Instant::now();
            // SAFETY: The kernel writes only the eight bytes that it is given.
            unsafe { stream.launch(&kernel, &Launch::new([1; 3], [1; 3]), &[time.as_argument()]) }.unwrap();
            let nanoseconds = u64::from_le_bytes(stream.download(&time).unwrap().try_into().unwrap());
            (before, Duration::from_nanos(nanoseconds), Instant::now())
        };
        let [_, first, last] = [0, 0, 300].map(|milliseconds| {
            std::thread::sleep(Duration::from_millis(milliseconds));
            read()
        });
        let possible = (last.0 - first.2).mul_f64(0.8)..(last.2 - first.0).mul_f64(1.2);
        assert!(possible.contains(&(last.1 - first.1)), "{:?} is not in {possible:?}", last.1 - first.1);
    });
}
