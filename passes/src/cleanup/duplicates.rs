//! Replaces a pure instruction by a simpler value, or by an equal instruction that has always run before it.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::analysis::cfg::Cfg;
use crate::analysis::dominators::Dominators;
use crate::ir::{Function, fold};
use crate::options::Options;

pub fn fold_and_reuse(function: &mut Function, options: &Options) {
    let dominators = Dominators::new(&Cfg::new(function));
    // By the hash alone, which keeps the map small. A collision loses no more than a reuse.
    let count = function.blocks.values().map(|block| block.insts.len()).sum();
    let mut latest = FxHashMap::with_capacity_and_hasher(count, FxBuildHasher);
    function.rewrite(options, |b, value, inst| {
        if !inst.op.is_pure() {
            return None;
        }
        fold::simplify(b, inst.op, inst.ty).or_else(|| {
            let hash = FxBuildHasher.hash_one((inst.op, inst.ty)) as u32;
            let known = latest.entry(hash).or_insert((value, b.block()));
            let (earlier, home) = *known;
            if earlier != value
                && dominators.dominates(home, b.block())
                && (b.op(earlier), b.ty(earlier)) == (inst.op, inst.ty)
            {
                return Some(earlier);
            }
            *known = (value, b.block());
            None
        })
    });
}
