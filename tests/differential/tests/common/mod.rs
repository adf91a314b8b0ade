use std::path::Path;

use differential::{Backend, Case, Runner};
use harness::Device;
use reference::Schedule;

/// Each selected device must leave in the first buffer what the interpreter allows.
pub fn agree(cases: &[Case]) {
    for device in Device::selected() {
        let worker = Path::new(env!("CARGO_BIN_EXE_differential"));
        let mut runner = Runner::new(worker, Backend::Translated(device), None).unwrap();
        let is_wrong = |case: &&Case| {
            let allowed = case.interpret(Schedule::Forward).unwrap();
            let buffers = runner.run(case).expect(&case.ptx).unwrap();
            allowed.mismatches(0, &buffers[0]).next().is_some()
        };
        let wrong: Vec<_> = cases.iter().filter(is_wrong).collect();
        assert!(wrong.is_empty(), "{} kernels are wrong on {device}, such as\n{}", wrong.len(), wrong[0].ptx);
    }
}
