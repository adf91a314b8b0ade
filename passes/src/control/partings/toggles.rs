//! The driver's compiler takes a predicate that a loop negates in each round for a counter. If it then vectorises that
//! loop, it may lose the first value.

use super::Partings;
use crate::ir::Type;

/// The variant of [`super::guard`] that uses an `or`.
const BY_OR: usize = 1;

impl Partings<'_> {
    /// Sends each changing predicate round its loop through an `or`, since an xor would still count.
    pub(super) fn hide_toggles(&self) {
        let Self { b, cfg, loops, .. } = *self;
        for header in loops.headers() {
            let params = b.params(header);
            for &edge in cfg.incoming()[header].iter().filter(|edge| loops.contains(header, edge.0)) {
                let may_toggle = |&index: &usize| {
                    let next = self.argument(edge, index);
                    b.ty(next) == Type::BOOL && next != params[index] && b.function().bits(next).is_none()
                };
                let indices: Vec<_> = (0..params.len()).filter(may_toggle).collect();
                self.guard_arguments(edge, &indices, self.zero, BY_OR);
            }
        }
    }
}
