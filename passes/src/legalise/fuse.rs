//! Fuses the multiplications and additions that PTX allows to round only once.

use crate::ir::{Clamp, FloatMode, FloatOp, Function, Op, Value};
use crate::util::Table;

/// The operations to look at.
#[derive(Clone, Copy)]
pub enum Kind {
    /// [`Op::Float`].
    Floats,
    /// [`Op::Half`] without a clamp.
    Halves,
}

/// Turns each fusable addition that is the only user of a fusable product into an fma, and leaves the aliases.
pub fn fuse(function: &mut Function, kind: Kind) {
    let sums = Vec::from_iter(function.placed().filter_map(|value| match kind.read(function, value)? {
        (FloatOp::Add, mode, terms) if mode.fusable => Some((value, mode, terms)),
        _ => None,
    }));
    if sums.is_empty() {
        return;
    }
    let uses = function.uses();
    for (sum, mode, [left, right]) in sums {
        for (term, c) in [(left, right), (right, left)] {
            if let Some([a, b]) = kind.take_factors(function, &uses, term, mode) {
                kind.write(function, sum, FloatOp::Fma, mode, &[a, b, c]);
                break;
            }
        }
    }
}

impl Kind {
    /// If `term` is a product or a negated one that nothing else needs, removes the multiplication and gives the
    /// factors.
    fn take_factors(
        self,
        function: &mut Function,
        uses: &Table<Value, u32>,
        term: Value,
        sum: FloatMode,
    ) -> Option<[Value; 2]> {
        let product = match self.read(function, term)? {
            (FloatOp::Neg, mode, [negated, _]) if sum.ftz || !mode.ftz => negated,
            _ => term,
        };
        let (op, mode, [a, b]) = self.read(function, product)?;
        if (op, mode) != (FloatOp::Mul, sum) || uses[term] != 1 || uses[product] != 1 {
            return None;
        }
        function.replace(product, a);
        if term == product {
            return Some([a, b]);
        }
        self.write(function, term, FloatOp::Neg, FloatMode::NEAREST, &[a]);
        Some([term, b])
    }

    /// The operation that gives `value`, its mode and its first two operands.
    fn read(self, function: &Function, value: Value) -> Option<(FloatOp, FloatMode, [Value; 2])> {
        match (self, function[value].op) {
            (Self::Floats, Op::Float { op, mode, a, b, .. }) => Some((op, mode, [a, b])),
            (Self::Halves, Op::Half { op, mode, clamp: Clamp::Unclamped, operands }) => {
                let operands = &function[operands];
                Some((op, mode, [operands[0], *operands.get(1).unwrap_or(&operands[0])]))
            }
            _ => None,
        }
    }

    fn write(self, function: &mut Function, value: Value, op: FloatOp, mode: FloatMode, operands: &[Value]) {
        function[value].op = match self {
            Self::Floats => {
                let unused = function.constant(function[value].ty, 0);
                let [a, b, c] = [0, 1, 2].map(|nth| operands.get(nth).copied().unwrap_or(unused));
                Op::Float { op, mode, a, b, c }
            }
            Self::Halves => Op::Half { op, mode, clamp: Clamp::Unclamped, operands: function.list(operands) },
        };
    }
}
