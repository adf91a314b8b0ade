//! Routines that make one number of vectors. Each block reduces a stretch of them, and then one block of the same
//! kernel reduces those states, so the result does not depend on the order in which blocks run.

use super::code::Condition;
use super::{Code, Declare, Generator, Value, parameters};
use crate::Element::{self, *};
use crate::Vector;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Dot,
    /// The Euclidean norm. No square overflows or underflows on the way.
    Norm,
    AbsoluteSum,
    /// The place, from 1, of the first element with the largest magnitude.
    Largest,
    Smallest,
}

parameters! {
    pub struct ReduceParameters {
        n: T,
        /// How many elements each block takes.
        stretch: T,
        x: Vector<T>,
        y: Vector<T>,
        /// How many states it takes from `states`.
        earlier: T,
        states: T,
        /// If this is zero, each block leaves its state in `states`.
        result: T,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduce {
    pub routine: Reduction,
    pub element: Element,
    pub result: Element,
    /// Whether both strides may be taken for one.
    pub is_dense: bool,
    /// A power of two.
    pub threads: i64,
}

/// What a search has as its place until it meets a number.
const NOWHERE: i64 = 1 << 62;

impl Reduce {
    /// The room for a state: eight bytes for each of its values.
    pub const STATE_BYTES: i64 = 24;

    fn is_search(self) -> bool {
        matches!(self.routine, Reduction::Largest | Reduction::Smallest)
    }

    /// Magnitudes beyond the first and its reciprocal are also summed after scaling by the second.
    fn norm_range(self) -> [f64; 2] {
        if self.element == F64 { [250, 563] } else { [30, 86] }.map(|power| 2f64.powi(power))
    }

    fn empty(self, code: &Code) -> Vec<Value<'_>> {
        let (element, sums) = (self.element.widened(), if self.routine == Reduction::Norm { 3 } else { 1 });
        if self.is_search() {
            vec![code.variable(element, f64::NEG_INFINITY), code.variable(I64, NOWHERE)]
        } else {
            (0..sums).map(|_| code.variable(element, 0)).collect()
        }
    }

    /// The state of one element.
    fn single<'a>(self, [x, y]: [Vector<Value<'a>>; 2], index: Value<'a>) -> Vec<Value<'a>> {
        let load =
            |vector: Vector<Value<'a>>| vector.at(self.element, self.is_dense, index).load(self.element).widened();
        let (x, [limit, scale]) = (load(x), self.norm_range());
        let size = x.unary("abs");
        match self.routine {
            Reduction::Dot => vec![x * load(y)],
            Reduction::Norm => {
                let [large, small] = [size.gt(limit).select(x, 0) * scale.recip(), x * scale];
                vec![x * x, large * large, small * small]
            }
            Reduction::AbsoluteSum => vec![size],
            Reduction::Largest => vec![size, index],
            Reduction::Smallest => vec![size.unary("neg"), index],
        }
    }

    fn merge<'a>(self, state: &[Value<'a>], other: &[Value<'a>]) {
        if self.is_search() {
            let is_better = other[0].gt(state[0]) | other[0].eq(state[0]) & other[1].lt(state[1]);
            state.iter().zip(other).for_each(|(&own, &other)| own.set(is_better.select(other, own)));
        } else {
            state.iter().zip(other).for_each(|(&own, &other)| own.set(own + other));
        }
    }

    fn finish<'a>(self, state: &[Value<'a>], is_empty: Condition<'a>) -> Value<'a> {
        match (state, self.norm_range()) {
            (&[_, place], _) => is_empty.select(place.like(0), place.lt(NOWHERE).select(place, 0) + 1),
            (&[plain, large, small], [limit, scale]) => {
                let (overflows, underflows) = (plain.eq(f64::INFINITY), plain.lt(limit.powi(-2)));
                let root = overflows.select(large, underflows.select(small, plain)).unary("sqrt.rn");
                root * overflows.select(root.like(scale), underflows.select(root.like(scale.recip()), 1))
            }
            _ => state[0],
        }
    }
}

impl Generator for Reduce {
    type Parameters = ReduceParameters;

    fn name(self) -> String {
        let density = if self.is_dense { "_dense" } else { "" };
        format!("{:?}_{:?}_{:?}_{}{density}", self.routine, self.element, self.result, self.threads)
    }

    fn block(self) -> [i64; 3] {
        [self.threads, 1, 1]
    }

    fn write(self, code: &Code) {
        let ReduceParameters::<Value<'_>> { n, stretch, x, y, earlier, states, result } = Declare::declare(code, "the");
        let (block, [thread, ..], state) = (code.block(), code.thread(), self.empty(code));
        let saved = |index| (0..).map(move |part| states + index * Self::STATE_BYTES + part * 8);

        let end = n.min((block + 1) * stretch);
        code.count(block * stretch, end, self.threads, |start| {
            let index = start + thread;
            code.when(index.lt(end), || self.merge(&state, &self.single([x, y], index)));
        });
        code.count(thread, earlier, self.threads, |index| {
            self.merge(&state, &Vec::from_iter(saved(index).zip(&state).map(|(at, own)| at.load(own.element))));
        });

        let arrays = Vec::from_iter(state.iter().map(|own| code.shared(own.element, self.threads)));
        for half in (0..self.threads.ilog2()).rev().map(|power| 1 << power) {
            let publish = || arrays.iter().zip(&state).for_each(|(array, &own)| array.from(thread).store(&[own]));
            code.when(thread.gt(half - 1) & thread.lt(2 * half), publish);
            code.barrier();
            code.when(thread.lt(half), || {
                self.merge(&state, &Vec::from_iter(arrays.iter().map(|array| array.from(thread + half).load())));
            });
        }
        code.when(thread.eq(0) & result.eq(0), || saved(block).zip(&state).for_each(|(at, &own)| at.store(own)));
        code.when(thread.eq(0) & result.ne(0), || {
            result.store(self.finish(&state, (n + earlier).eq(0)).to(self.result))
        });
    }
}
