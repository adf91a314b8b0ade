//! Finds a kernel's refusal without translating it to the end.

use ptx_parser::{Diagnostic, FunctionId};

use crate::front::link::{Linked, Symbol};
use crate::front::ssa;
use crate::options::Options;
use crate::pipeline;
use crate::transform::memory::layout;

/// After this pass a kernel has all its memory. Only the limits on that can still refuse it for a target that lacks
/// nothing, and the later passes take most of the time.
const LAST_PASS: &str = "reserved memory";

/// Whether [`pipeline::translate`] takes a kernel with the default options.
pub fn screen(linked: &Linked, kernel: Symbol<FunctionId>) -> Result<(), Diagnostic> {
    let options = &Options::default();
    let mut program = ssa::convert(linked, kernel, options)?;
    for (name, pass) in pipeline::passes() {
        pass.run(&mut program, options)?;
        if name == LAST_PASS {
            break;
        }
    }
    layout::lay_out(&mut program, options).map(drop)
}
