//! Replaces a pure instruction by an equal one that has always run before it.

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::analysis::cfg::Cfg;
use crate::analysis::dominators::Dominators;
use crate::ir::{Binary, Function, Op};
use crate::options::Options;

pub fn remove_duplicates(function: &mut Function, options: &Options) {
    let dominators = Dominators::new(&Cfg::new(function));
    let count = function.blocks.values().map(|block| block.insts.len()).sum();
    let mut latest = FxHashMap::with_capacity_and_hasher(count, FxBuildHasher);
    function.rewrite(options, |b, value, inst| {
        if !inst.op.is_pure() {
            return None;
        }
        // Its operands may just have become one value, and Intel's GPU compiler of 2022 crashes on `p | p`.
        if let Op::Binary { op: Binary::And | Binary::Or, a, b } = inst.op
            && a == b
        {
            return Some(a);
        }
        let known = latest.entry((inst.op, inst.ty)).or_insert((value, b.block()));
        if !dominators.dominates(known.1, b.block()) {
            *known = (value, b.block());
        }
        Some(known.0).filter(|&earlier| earlier != value)
    });
}
