//! Recognises the lane that a shuffle with a constant distance reads.

use crate::ir::{Binary, Builtin, Compare, Exchange, Function, Op, Value};

/// How the number of the lane that is read follows from that of the lane that reads.
#[derive(Clone, Copy)]
pub struct Source {
    /// `Up`, `Down` or `Butterfly`.
    pub route: Exchange,
    pub distance: u8,
    /// A lane for which this does not hold reads itself.
    pub in_range: Option<Value>,
    /// Whether it holds at least for each lane whose source is in the warp.
    pub is_unclamped: bool,
}

impl Source {
    pub fn of(function: &Function, lane: Value) -> Option<Self> {
        let lanes = Lanes(function);
        let Op::Select { condition, a: moved, b: own } = function[lane].op else {
            let (route, distance) = lanes.moved(lane).filter(|&(route, _)| route == Exchange::Butterfly)?;
            return Some(Self { route, distance, in_range: None, is_unclamped: true });
        };
        let (route, distance) = lanes.moved(moved).filter(|_| lanes.own_bits(own) == Some(31))?;
        let last = match function[condition].op {
            Op::Compare { op: Compare::ULe, a, b } if a == moved => Some(b),
            _ => None,
        };
        // A butterfly that is narrower than its segment never leaves it.
        let stays = route == Exchange::Butterfly
            && last
                .and_then(|last| lanes.end_of_segment(last))
                .is_some_and(|within| u32::from(distance) & !within == 0);
        let is_unclamped = stays || last.and_then(|last| function.bits(last)) == Some(31);
        Some(Self { route, distance, in_range: (!stays).then_some(condition), is_unclamped })
    }
}

struct Lanes<'a>(&'a Function);

impl Lanes<'_> {
    fn with_constant(&self, value: Value, wanted: Binary) -> Option<(Value, u32)> {
        match self.0[value].op {
            Op::Binary { op, a, b } if op == wanted => Some((a, self.0.bits(b)? as u32)),
            _ => None,
        }
    }

    /// The bits of the thread's number that `value` is.
    fn own_bits(&self, value: Value) -> Option<u32> {
        let (thread, bits) = self.with_constant(value, Binary::And)?;
        (self.0[thread].op == Op::Builtin { which: Builtin::FlatThreadId }).then_some(bits)
    }

    fn moved(&self, lane: Value) -> Option<(Exchange, u8)> {
        let (route, own, distance) = match self.with_constant(lane, Binary::Add) {
            Some((own, step @ ..32)) => (Exchange::Down, own, step),
            Some((own, step)) => (Exchange::Up, own, step.wrapping_neg()),
            None => {
                let (flipped, 31) = self.with_constant(lane, Binary::And)? else { return None };
                let (own, bits) = self.with_constant(flipped, Binary::Xor)?;
                (Exchange::Butterfly, own, bits)
            }
        };
        (distance < 32 && self.own_bits(own) == Some(31)).then_some((route, distance as u8))
    }

    /// If `last` is the last lane of the thread's segment, the bits in which the lanes of a segment differ.
    fn end_of_segment(&self, last: Value) -> Option<u32> {
        let (first, within) = self.with_constant(last, Binary::Or)?;
        (self.own_bits(first)? ^ within == 31).then_some(within)
    }
}
