//! Matrix operations keep a warp together, and programs count on that for the code between them too: a lane reads what
//! others have stored in shared memory, with no barrier. Subgroups give that by themselves. Without them, the lanes
//! reconverge in front of such a load.

use rustc_hash::FxHashSet;

use crate::ir::{Function, Op, Space, Type};
use crate::options::Options;

pub fn order_shared_loads(kernel: &mut Function, options: &Options) {
    let mut addresses = FxHashSet::default();
    kernel.propagate_flag(false, |op, has_stored| match *op {
        Op::Store { access, .. } if access.space == Space::Shared => *has_stored = true,
        Op::Load { access, address } if access.space == Space::Shared && *has_stored => _ = addresses.insert(address),
        Op::Barrier { .. } | Op::LoadMatrix { .. } => *has_stored = false,
        _ => {}
    });
    // The block in which the lanes have reconverged since the last store.
    let mut settled = None;
    kernel.rewrite(options, |b, _, inst| {
        match inst.op {
            Op::Store { access, .. } if access.space == Space::Shared => settled = None,
            Op::Load { address, .. } if addresses.contains(&address) && settled != Some(b.block()) => {
                settled = Some(b.block());
                b.emit(Op::Reconverge {}, Type::VOID);
            }
            _ => {}
        }
        None
    });
}
