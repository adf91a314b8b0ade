//! Shows a driver's compiler where the lanes of a subgroup exchange through memory.
//!
//! It takes plain accesses for each thread's own affair. So it may copy their block, or their loop, for each side of a
//! branch on which the lanes disagree. It copies none that has a subgroup operation whose result is used.

use crate::convergence::scratch::Scratch;
use crate::ir::{AtomicOp, Exchange, Op, Program, WarpKind};
use crate::options::Options;

pub fn add(program: &mut Program, options: &Options) {
    let word = Scratch::new(program, 1);
    let mut anchored = None;
    program.kernel_mut().rewrite(options, |b, _, inst| {
        match inst.op {
            Op::Warp { kind: WarpKind::Share(Exchange::Matrix), .. } if anchored != Some(b.block()) => {
                word.update(b, 0, AtomicOp::Store, b.aligned_warp(WarpKind::Ballot, &[b.bool(true)]));
                anchored = Some(b.block());
            }
            // Later passes may end the block at these.
            Op::Float { .. } | Op::Half { .. } | Op::Atomic { .. } => anchored = None,
            _ => {}
        }
        None
    });
}
