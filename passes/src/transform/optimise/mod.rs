//! Passes that only make a kernel faster. Its results are the same without them.

pub mod builtins;
pub mod fences;
pub mod gathers;
pub mod guards;
pub mod indices;
pub mod prefetches;
pub mod remainders;

use crate::ir::Program;
use crate::options::Options;

/// Requires that accesses have pointers, and that the only barriers are the device's own.
pub fn optimise(program: &mut Program, options: &Options) {
    if options.target.is_vectorised() {
        builtins::spell_out_shared_calls(program.kernel_mut(), options);
        guards::sink_guards(program.kernel_mut());
        remainders::copy_unrolled_loops(program.kernel_mut());
        indices::widen_terms(program, options);
    }
    fences::narrow_barriers(program.kernel_mut());
}
