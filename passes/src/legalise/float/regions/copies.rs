//! Copies of a region's members, each with the ranges that it is to be expanded with.

use rustc_hash::FxHashMap;

use super::plan::Member;
use crate::ir::{Builder, Op, Value};
use crate::legalise::float::range::Around;
use crate::legalise::float::ranges::Ranges;

/// Those of one arm.
#[derive(Default)]
pub struct Copies {
    latest: FxHashMap<Value, Value>,
    pub operations: Vec<(Value, Around)>,
}

impl Copies {
    /// What stands for `value` in this arm.
    pub fn of(&self, value: Value) -> Value {
        self.latest.get(&value).copied().unwrap_or(value)
    }

    pub fn set(&mut self, member: Value, copy: Value) {
        self.latest.insert(member, copy);
    }

    /// Appends a copy that relies on the region's tests.
    pub fn add_fast(&mut self, b: &Builder, member: &Member) {
        self.add(b, member.value, member.assumed);
    }

    /// Appends a copy that does not.
    pub fn add_careful(&mut self, b: &Builder, member: Value, ranges: &Ranges) {
        self.add(b, member, matches!(b.op(member), Op::Float { .. }).then(|| ranges.around(member)));
    }

    fn add(&mut self, b: &Builder, member: Value, around: Option<Around>) {
        let inst = b.function()[member];
        let copy = b.function().insts.push(inst);
        b.function().map_operands(copy, |operand| self.of(operand));
        b.append(copy);
        self.set(member, copy);
        self.operations.extend(around.map(|around| (copy, around)));
    }
}
