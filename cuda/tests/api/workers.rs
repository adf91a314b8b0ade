//! The processes that build kernels, as the program sees them.

use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::*;

static SIGNALLED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_signal(_: i32) {
    SIGNALLED.store(true, Relaxed);
}

/// A kernel that changes a word by `body`.
fn new_kernel(body: &str) -> CUfunction {
    let text = format!(
        ".version 8.0\n.target sm_75\n.address_size 64
        .entry change(.param .u64 data) {{
            .reg .u64 at; .reg .u32 word;
            ld.param.u64 at, [data]; ld.global.u32 word, [at]; {body} st.global.u32 [at], word;
        }}\0"
    );
    function(load(&text), c"change")
}

fn run_new_kernel(value: u32) {
    let out = upload(&[0]);
    ok(launch(new_kernel(&format!("mov.u32 word, {value};")), 1, DEFAULT, &[address_of(&out)]));
    assert_eq!(download(out), [value]);
}

/// Like [`in_context`], with no cache, no probes, and these settings.
fn building(settings: &[[&str; 2]], body: impl FnOnce()) {
    harness::with_libcuda(|_| unsafe {
        let always = [["PTX2SPV_CACHE_MIB", "0"], ["POCL_KERNEL_CACHE", "0"], ["PTX2SPV_SKIP_PROBES", "1"]];
        always.iter().chain(settings).for_each(|[name, value]| std::env::set_var(name, value));
        ok(cuInit(0));
        new_context();
        body();
    });
}

#[test]
fn launches_return_and_keep_their_order_while_their_kernels_are_built() {
    building(&[], || unsafe {
        run_new_kernel(1);
        let [worker] = harness::workers_of(libc::getpid())[..] else { panic!("there is not just one worker") };
        libc::kill(worker, libc::SIGSTOP);
        let (data, kernels) = (upload(&[5]), ["add.u32 word, word, 2;", "mul.lo.u32 word, word, 10;"].map(new_kernel));
        [0, 1, 0].into_iter().for_each(|index| ok(launch(kernels[index], 1, DEFAULT, &[address_of(&data)])));
        assert_eq!(cuStreamQuery(DEFAULT), CUDA_ERROR_NOT_READY);
        libc::kill(worker, libc::SIGCONT);
        assert_eq!(download(data), [72]);
    });
}

const NO_TIME: [&str; 2] = ["PTX2SPV_BUILD_SECONDS", "0.001"];

/// No compiler is done with this by the time that its clock is first read.
fn launch_long_kernel() -> CUresult {
    let body = "st.global.u32 [at], word; bar.sync 0; atom.global.add.u32 word, [at], word;".repeat(1000);
    launch(new_kernel(&body), 1, DEFAULT, &[address_of(&upload(&[0]))])
}

#[test]
fn a_build_that_fails_after_its_launch_sticks_to_the_context() {
    building(&[NO_TIME], || unsafe {
        let (bystander, failing) = (get(|context| cuCtxGetCurrent(context)), new_context());
        ok(launch_long_kernel());
        let outcomes = [cuStreamSynchronize(DEFAULT), cuCtxSynchronize(), cuMemAlloc_v2(ignored(), 4)];
        assert_eq!(outcomes, [CUDA_ERROR_INVALID_PTX; 3]);

        ok(cuCtxPushCurrent_v2(bystander));
        ok(cuCtxSynchronize());
        let freed = upload(&[1]);
        ok(cuMemFree_v2(freed));
        assert_eq!(upload(&[2]), freed, "the memory has leaked");

        ok(cuCtxDestroy_v2(failing));
        new_context();
        assert_eq!(download(upload(&[7])), [7]);
        ok(cuCtxSynchronize());
    });
}

#[test]
fn a_blocking_launch_reports_its_failed_build_and_spares_the_context() {
    building(&[NO_TIME, ["CUDA_LAUNCH_BLOCKING", "1"]], || {
        assert_eq!(launch_long_kernel(), CUDA_ERROR_INVALID_PTX);
        ok(unsafe { cuCtxSynchronize() });
    });
}

#[test]
fn a_blocking_launch_reports_its_own_fault() {
    building(&[["CUDA_LAUNCH_BLOCKING", "1"]], || {
        assert_eq!(launch(new_kernel("trap;"), 1, DEFAULT, &[address_of(&upload(&[0]))]), CUDA_ERROR_LAUNCH_FAILED);
    });
}

#[test]
fn a_worker_is_kept_replaced_when_it_dies_and_never_seen() {
    harness::with_libcuda(|_| unsafe {
        // Nothing may come from a cache, and PoCL would betray compiling here by the linker that it starts.
        std::env::set_var("PTX2SPV_CACHE_MIB", "0");
        std::env::set_var("POCL_KERNEL_CACHE", "0");
        libc::signal(libc::SIGCHLD, note_signal as extern "C" fn(i32) as libc::sighandler_t);
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        let (mut reader, writer) = io::pipe().unwrap();
        libc::fcntl(writer.as_raw_fd(), libc::F_SETFD, 0);
        libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK);
        ok(cuInit(0));
        new_context();

        let workers = || harness::workers_of(libc::getpid());
        run_new_kernel(1);
        let [first] = workers()[..] else { panic!("there is not just one worker") };
        run_new_kernel(2);
        assert_eq!(workers(), [first]);
        libc::kill(first, libc::SIGKILL);
        run_new_kernel(3);
        assert!(workers().iter().any(|&worker| worker != first));

        assert_eq!(libc::waitpid(-1, null_mut(), libc::WNOHANG), -1);
        assert!(!SIGNALLED.load(Relaxed));
        drop(writer);
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
    });
}
