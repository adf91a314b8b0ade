//! Routines that change vectors element by element.

use super::{Code, Declare, Generator, Value, parameters};
use crate::{Element, Scalar, Vector};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elementwise {
    /// `x = alpha x`
    Scale,
    /// `y = alpha x + y`
    Axpy,
    /// `y = x`
    Copy,
    Swap,
    /// By the angle whose cosine is `alpha` and whose sine is `beta`.
    Rotate,
}

parameters! {
    pub struct MapParameters {
        n: T,
        alpha: Scalar<T>,
        beta: Scalar<T>,
        x: Vector<T>,
        y: Vector<T>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Map {
    pub routine: Elementwise,
    pub element: Element,
    /// Whether both strides may be taken for one.
    pub is_dense: bool,
}

impl Map {
    pub const THREADS: i64 = 256;
}

impl<'a> Vector<Value<'a>> {
    /// The address of an element.
    pub(super) fn at(self, element: Element, is_dense: bool, index: Value<'a>) -> Value<'a> {
        self.address + if is_dense { index } else { index * self.stride } * element.bytes()
    }
}

impl Generator for Map {
    type Parameters = MapParameters;

    fn name(self) -> String {
        format!("{:?}_{:?}{}", self.routine, self.element, if self.is_dense { "_dense" } else { "" })
    }

    fn block(self) -> [i64; 3] {
        [Self::THREADS, 1, 1]
    }

    fn write(self, code: &Code) {
        let MapParameters::<Value<'_>> { n, alpha, beta, x, y } = Declare::declare(code, "the");
        let (element, index) = (self.element, code.block() * Self::THREADS + code.thread()[0]);
        let [x, y] = [x, y].map(|vector| vector.at(element, self.is_dense, index));
        let [alpha, beta] = [alpha, beta].map(|factor| move || factor.load(element.widened()));
        code.when(index.lt(n), || match self.routine {
            Elementwise::Scale => x.store((alpha() * x.load(element)).to(element)),
            Elementwise::Axpy => {
                let alpha = alpha();
                code.when(alpha.ne(0), || {
                    let sum = y.load(element).widened();
                    sum.accumulate(alpha, x.load(element).widened());
                    y.store(sum.to(element));
                });
            }
            Elementwise::Copy => y.store(x.load(element)),
            Elementwise::Swap => {
                let [first, second] = [x, y].map(|address| address.load(element));
                x.store(second);
                y.store(first);
            }
            Elementwise::Rotate => {
                let ([first, second], cosine, sine) = ([x, y].map(|at| at.load(element).widened()), alpha(), beta());
                x.store((cosine * first + sine * second).to(element));
                y.store((cosine * second - sine * first).to(element));
            }
        });
    }
}
