//! Brings a factor into shared memory, one panel at a time.

use super::code::{Shared, set_all};
use super::output::View;
use super::{Order, Value};
use crate::Element::{self, I32};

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

/// How a block's threads share the copying.
#[derive(Clone, Copy)]
pub struct Copiers<'a> {
    /// How many lie along a line of the factor, and how many lines they take at once.
    pub threads: [i64; 2],
    /// This thread's place among those.
    pub own: [Value<'a>; 2],
    /// How much each copies at once: one element, or a vector of words, which is not converted.
    pub bytes: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Staging {
    /// Loops copy what the factor has, and leave the rest of a panel undefined. A CPU is slow to skip a load by a mask.
    Exact,
    /// A panel has zeros past the factor's edges.
    Padded,
    /// The same, and the next panels are on their way into registers during the product.
    Ahead,
}

pub struct Panel<'a> {
    shared: Shared<'a>,
    layout: Layout,
    factor: View<'a>,
    /// That of the factor.
    order: Order,
    /// How much of the width the factor has.
    width: Value<'a>,
    copiers: Copiers<'a>,
}

impl Layout {
    /// The length of a line in that order, and the number of lines.
    pub fn lines(self, order: Order) -> [i64; 2] {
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
    pub fn new(layout: Layout, factor: View<'a>, order: Order, width: Value<'a>, copiers: Copiers<'a>) -> Self {
        let shared = width.code.shared(layout.element, layout.pitch() * layout.lines(layout.order)[1]);
        Self { shared, layout, factor: order.of(factor), order, width, copiers }
    }

    /// The element that lies `beyond` a place. Constants come last, so that they become an instruction's offset.
    pub fn at(&self, place: [Value<'a>; 2], beyond: [i64; 2]) -> Shared<'a> {
        let ([place, line], [places, lines]) = (along(self.layout.order, place), along(self.layout.order, beyond));
        self.shared.from(line * self.layout.pitch() + place).from(lines * self.layout.pitch() + places)
    }

    /// The first place that this thread copies, and the way from there to each. Neighbours take neighbouring elements.
    fn places(&self) -> ([Value<'a>; 2], Vec<[i64; 2]>) {
        let (Copiers { threads, own: [x, y], bytes }, [len, lines]) = (self.copiers, self.layout.lines(self.order));
        let (run, steps) = (bytes / self.factor.element.bytes(), |end: i64, step: i64| (0..end).step_by(step as usize));
        let line = |line| steps(len, threads[0] * run).map(move |place| along(self.order, [place, line]));
        (along(self.order, [x * run, y]), steps(lines, threads[1]).flat_map(line).collect())
    }

    /// Copies the part of the panel that the factor has, if it starts at column `start` of `depth`.
    fn copy(&self, start: Value<'a>, depth: Value<'a>) {
        let (Copiers { threads, own: [x, y], .. }, code) = (self.copiers, start.code);
        let [len, lines] = along(self.layout.order, [self.width, (depth - start).at_most(self.layout.depth)]);
        let [own_across, own_deep] = along(self.layout.order, [x, x.like(0)]);
        let first = self.factor.part(0, start).part(own_across, own_deep);
        code.count(y, lines, threads[1], |line| {
            code.count(0, len, threads[0], |place| {
                let [across, deep] = along(self.layout.order, [place, line]);
                code.when(x.lt(len - place), || {
                    self.at([own_across + across, own_deep + deep], [0; 2])
                        .store(&[first.part(across, deep).load().to(self.layout.element)]);
                });
            });
        });
    }

    fn copies_words(&self) -> bool {
        self.copiers.bytes > self.factor.element.bytes()
    }

    /// Loads the panel that starts at column `start` of `depth`.
    fn fetch(&self, start: Value<'a>, depth: Value<'a>) -> Vec<Vec<Value<'a>>> {
        let (([across, deep], offsets), left) = (self.places(), (depth - start).at_most(self.layout.depth));
        let first = self.factor.part(0, start).part(across, deep);
        let element = if self.copies_words() { I32 } else { first.element };
        let load = |[more_across, deeper]: [i64; 2]| {
            let is_inside = across.lt(self.width - more_across) & deep.lt(left - deeper);
            first.part(more_across, deeper).address.load_vector_if(
                element,
                self.copiers.bytes / element.bytes(),
                is_inside,
            )
        };
        offsets.into_iter().map(load).collect()
    }

    fn store(&self, fetched: &[Vec<Value<'a>>]) {
        let (first, offsets) = self.places();
        for (offset, values) in offsets.into_iter().zip(fetched) {
            let values = if self.copies_words() { values.clone() } else { vec![values[0].to(self.layout.element)] };
            self.at(first, offset).store(&values);
        }
    }
}

/// Fills the panels in turn, and tells `multiply` how much of their depth the factors have.
pub fn for_each_panel<'a>(
    panels: &[Panel<'a>; 2],
    depth: Value<'a>,
    staging: Staging,
    multiply: impl FnOnce(Value<'a>),
) {
    let (code, step) = (depth.code, panels[0].layout.depth);
    let fetch = |start| panels.each_ref().map(|panel| panel.fetch(start, depth));
    let ahead = (staging == Staging::Ahead).then(|| fetch(depth.like(0)));
    code.count(0, depth, step, |start| {
        if staging == Staging::Exact {
            panels.iter().for_each(|panel| panel.copy(start, depth));
        } else {
            let fetched = ahead.clone().unwrap_or_else(|| fetch(start));
            panels.iter().zip(&fetched).for_each(|(panel, values)| panel.store(values));
        }
        code.barrier();
        if let Some(ahead) = &ahead {
            set_all(&ahead.concat().concat(), &fetch(start + step).concat().concat());
        }
        multiply((depth - start).at_most(step));
        code.barrier();
    });
}
