//! For passes that add edges past a definition, which no thread takes on its way to a use.

use rustc_hash::FxHashMap;

use super::repair::reconnect;
use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Function, Value};
use crate::options::Options;
use crate::util::Table;

/// Carries each value to the uses that its definition no longer dominates. Requires a reducible function.
pub fn restore_dominance(function: &mut Function, options: &Options) {
    let cfg = Cfg::of(function);
    let (loops, dominators, defined_in) = (Loops::new(&cfg), cfg.dominators(), function.defining_blocks());
    // The innermost loop around the definition and all such uses. No value needs to live from one of its iterations to
    // the next.
    let mut scopes: Table<Value, Option<Block>> = Table::filled(function.insts.len(), None);
    for &block in cfg.order() {
        let mut note = |value: Value| {
            if !dominators.dominates(defined_in[value], block) {
                let mut around = loops.around(scopes[value].unwrap_or(defined_in[value]));
                scopes[value] = around.find(|&header| loops.contains(header, block)).or(Some(Block::ENTRY));
            }
        };
        function[block].insts.iter().for_each(|&value| function.operands(value, &mut note));
        function[block].terminator.values().for_each(note);
    }
    let mut zeros: FxHashMap<Block, Vec<(Value, Value)>> = FxHashMap::default();
    for (value, scope) in scopes.iter().filter_map(|(value, &scope)| Some((value, scope?))) {
        zeros.entry(scope).or_default().push((value, function.constant(function[value].ty, 0)));
    }
    reconnect(function, options, cfg.order(), &zeros);
}
