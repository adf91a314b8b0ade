//! Tells when two fragments have a register in common, whatever copies and casts lie between them.

use crate::ir::{Builder, Convert, Op, Value};

/// A lane of a vector, or a scalar.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Register {
    pub source: Value,
    pub lane: u8,
}

impl Register {
    /// Those of a fragment, each by where it first appears.
    pub fn all(b: &Builder, fragment: Value) -> Vec<Self> {
        (0..b.ty(fragment).lanes() as u8).map(|lane| Self { source: fragment, lane }.trace(b)).collect()
    }

    fn trace(mut self, b: &Builder) -> Self {
        loop {
            self = match b.op(self.source) {
                Op::Alias { value } => Self { source: value, ..self },
                Op::Vector { items } => Self { source: b.function()[items][usize::from(self.lane)], lane: 0 },
                Op::Extract { lane, vector } => Self { source: vector, lane },
                Op::Convert { op: Convert::Bitcast, a } if b.ty(a).lanes() == b.ty(self.source).lanes() => {
                    Self { source: a, ..self }
                }
                _ => return self,
            };
        }
    }

    /// It is an integer or a float, as its source is.
    pub fn value(self, b: &Builder) -> Value {
        b.emit(Op::Extract { lane: self.lane, vector: self.source }, b.ty(self.source).element())
    }
}
