//! Which values are computed from a coordinate of the launch.

use crate::ir::cfg::Cfg;
use crate::ir::{Builtin, Function, Op, Value};
use crate::util::Table;

/// It follows arithmetic and forward edges, but not memory.
pub fn computed_from(function: &Function, cfg: &Cfg, which: Builtin) -> Table<Value, bool> {
    let mut marks = Table::filled(function.insts.len(), false);
    for &block in cfg.order() {
        for &value in &function[block].insts {
            let mut marked = function[value].op == Op::Builtin { which };
            function.operands(value, |operand| marked |= marks[operand]);
            marks[value] = marked && function[value].op.is_pure();
        }
        for edge in &function[block].terminator.edges {
            for (&argument, &param) in edge.arguments.iter().zip(&function[edge.target].params) {
                marks[param] |= marks[argument];
            }
        }
    }
    marks
}
