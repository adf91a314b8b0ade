//! Brings a factor into shared memory, one panel at a time.

use super::code::Shared;
use super::output::View;
use super::{Order, Value};
use crate::Element;

/// The shape of a panel, and how it lies in shared memory.
#[derive(Clone, Copy)]
pub struct Layout {
    pub element: Element,
    pub width: i64,
    pub depth: i64,
    pub order: Order,
    /// The unused elements after each line, which keep lines out of each other's banks.
    pub padding: i64,
}

pub struct Panel<'a> {
    shared: Shared<'a>,
    layout: Layout,
    factor: View<'a>,
    /// That of the factor.
    order: Order,
    /// How much of the width the factor has.
    width: Value<'a>,
    threads: [i64; 2],
}

impl Layout {
    /// The length of a line in that order, and the number of lines.
    fn lines(self, order: Order) -> [i64; 2] {
        along(order, [self.width, self.depth])
    }

    fn pitch(self) -> i64 {
        self.lines(self.order)[0] + self.padding
    }
}

/// Turns a place across and a depth into a place in a line and a line, and back.
fn along<T>(order: Order, [across, deep]: [T; 2]) -> [T; 2] {
    if order == Order::Across { [across, deep] } else { [deep, across] }
}

impl<'a> Panel<'a> {
    pub fn new(layout: Layout, factor: View<'a>, order: Order, width: Value<'a>, threads: [i64; 2]) -> Self {
        let shared = width.code.shared(layout.element, layout.pitch() * layout.lines(layout.order)[1]);
        Self { shared, layout, factor: order.of(factor), order, width, threads }
    }

    pub fn at(&self, across: Value<'a>, deep: Value<'a>) -> Shared<'a> {
        let [place, line] = along(self.layout.order, [across, deep]);
        self.shared.from(line * self.layout.pitch() + place)
    }

    /// The places that this thread copies. Neighbours take neighbouring elements of the factor.
    fn places(&self) -> Vec<[Value<'a>; 2]> {
        let ([x, y, _], [len, lines]) = (self.width.code.thread(), self.layout.lines(self.order));
        let steps = |count: i64, threads: i64| (0..count).step_by(threads as usize);
        let line = |line| steps(len, self.threads[0]).map(move |place| along(self.order, [x + place, y + line]));
        steps(lines, self.threads[1]).flat_map(line).collect()
    }

    /// Loads the panel that starts at column `start` of `depth`. Past the factor's edges it has zeros.
    pub fn fetch(&self, start: Value<'a>, depth: Value<'a>) -> Vec<Value<'a>> {
        let (panel, left) = (self.factor.part(0, start), (depth - start).at_most(self.layout.depth));
        let load = |[across, deep]: [Value<'a>; 2]| {
            panel.part(across, deep).address.load_if(panel.element, across.lt(self.width) & deep.lt(left))
        };
        self.places().into_iter().map(load).collect()
    }

    pub fn store(&self, fetched: &[Value<'a>]) {
        for ([across, deep], value) in self.places().into_iter().zip(fetched) {
            self.at(across, deep).store(&[value.to(self.layout.element)]);
        }
    }
}
