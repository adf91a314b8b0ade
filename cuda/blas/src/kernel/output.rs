//! How kernels reach matrices and scalars, and how a sum becomes an element of the result.

use std::f64::consts::{FRAC_2_PI, LN_2, LOG2_E};

use super::code::{Condition, Operand};
use super::grid::{Axis, locate};
use super::{Code, Declare, Generator, Value, parameters};
use crate::Element::{self, *};
use crate::{Activation, Matrix, Output, Scalar, Types};

/// One matrix of a batch.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub element: Element,
    pub address: Value<'a>,
    pub row_stride: Value<'a>,
    pub column_stride: Value<'a>,
}

impl<'a> Matrix<Value<'a>> {
    pub(super) fn is_present(self) -> Condition<'a> {
        self.address.ne(0) | self.table.ne(0)
    }

    pub(super) fn view(self, element: Element, batch: Value<'a>) -> View<'a> {
        let listed = (self.table + batch * 8).load_if(I64, self.table.ne(0));
        let address = listed + self.address + batch * self.batch_stride * element.bytes();
        View { element, address, row_stride: self.row_stride, column_stride: self.column_stride }
    }
}

impl<'a> View<'a> {
    /// The part from that row and column on.
    pub fn part(self, row: impl Operand<'a>, column: impl Operand<'a>) -> Self {
        let index = self.column_stride * column + self.row_stride * row;
        Self { address: self.address + index * self.element.bytes(), ..self }
    }

    /// Tells the compiler that the elements of a column are consecutive.
    pub fn column_major(self) -> Self {
        Self { row_stride: self.row_stride.like(1), ..self }
    }

    pub fn transposed(self) -> Self {
        Self { row_stride: self.column_stride, column_stride: self.row_stride, ..self }
    }

    /// Its first element, in the type that it is computed in.
    pub fn load(self) -> Value<'a> {
        self.address.load(self.element).widened()
    }

    pub fn store(self, value: Value<'a>) {
        self.address.store(value.to(self.element));
    }

    /// Takes a product from its first element.
    pub fn subtract(self, a: Value<'a>, b: Value<'a>) {
        let rest = self.load();
        rest.accumulate(a.unary("neg"), b);
        self.store(rest);
    }

    /// Exchanges their first elements.
    pub fn swap(self, other: Self) {
        let [first, second] = [self, other].map(Self::load);
        self.store(second);
        other.store(first);
    }
}

impl<'a> Scalar<Value<'a>> {
    pub(super) fn load(self, element: Element) -> Value<'a> {
        let value = self.bits.as_bits_of(element);
        for stored in [element].into_iter().chain((element == F32).then_some(F16)) {
            value.code.when(self.bytes.eq(stored.bytes()), || value.set(self.bits.load(stored)));
        }
        value
    }
}

/// Where a block puts its sums.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    alpha: Value<'a>,
    beta: Value<'a>,
    c: View<'a>,
    bias: View<'a>,
    has_bias: Value<'a>,
    activation: Value<'a>,
    d: View<'a>,
}

impl<'a> Output<Value<'a>> {
    pub(super) fn destination(self, types: Types, batch: Value<'a>) -> Destination<'a> {
        Destination {
            alpha: self.alpha.load(types.scale()),
            beta: self.beta.load(types.scale()),
            c: self.c.view(types.output, batch),
            bias: self.bias.view(types.bias(), batch),
            has_bias: self.bias.address,
            activation: self.activation,
            d: self.d.view(types.output, batch),
        }
    }
}

impl<'a> Destination<'a> {
    pub fn part(self, row: impl Operand<'a>, column: impl Operand<'a>) -> Self {
        let [c, bias, d] = [self.c, self.bias, self.d].map(|view| view.part(row, column));
        Self { c, bias, d, ..self }
    }

    pub fn column_major(self) -> Self {
        Self { c: self.c.column_major(), d: self.d.column_major(), ..self }
    }

    /// Writes some elements of its first column. The branches that all threads take alike are the outer ones, where a
    /// vectoriser keeps them.
    pub fn write(self, sums: &[Sum<'a>]) {
        let code = self.alpha.code;
        let results = Vec::from_iter(sums.iter().map(|sum| self.alpha.ne(0).select(self.alpha * sum.value, 0)));
        let each = |change: &dyn Fn(Value<'a>, &Sum<'a>)| {
            results.iter().zip(sums).for_each(|(&result, sum)| change(result, sum))
        };
        let load = |view: View<'a>, sum: &Sum<'a>| view.part(sum.row, 0).address.load_if(view.element, sum.is_inside);
        let activate = |activation: Activation, function: fn(Value<'a>) -> Value<'a>| {
            code.when(self.activation.eq(activation as i64), || each(&|result, _| result.set(function(result))));
        };
        code.when(self.beta.ne(0), || {
            each(&|result, sum| result.accumulate(self.beta, result.like(load(self.c, sum))))
        });
        code.when(self.has_bias.ne(0), || each(&|result, sum| result.set(result + load(self.bias, sum))));
        activate(Activation::Relu, |x| x.max(0));
        if self.alpha.element.is_float() {
            activate(Activation::Gelu, gelu);
        }
        each(&|result, sum| code.when(sum.is_inside, || self.d.part(sum.row, 0).store(result)));
    }
}

/// A thread's sum for some row, which may lie past the edge.
pub struct Sum<'a> {
    pub row: i64,
    pub is_inside: Condition<'a>,
    pub value: Value<'a>,
}

/// `x (1 + tanh u) / 2`, which is `x / (1 + exp(-2u))`.
fn gelu(x: Value<'_>) -> Value<'_> {
    let power = x * (x * x * 0.044715 + 1) * (-2. * FRAC_2_PI.sqrt() * LOG2_E);
    match x.element {
        F64 => x / (exp2(power) + 1),
        _ => x * (power.unary("ex2.approx") + 1).unary("rcp.approx"),
    }
}

/// PTX has none for f64. Beyond the range of normal numbers it gives zero or infinity.
fn exp2(power: Value<'_>) -> Value<'_> {
    let power = power.max(-1023).min(1024);
    let whole = power.to(I64);
    let rest = (power - whole) * LN_2;
    let series = (1..14).rev().fold(rest.like(1), |sum, term| sum * rest * (1. / f64::from(term)) + 1);
    series * ((whole + 1023) * (1 << 52)).as_bits_of(F64)
}

parameters! {
    pub struct CombineParameters {
        m: T,
        n: T,
        down: Axis<T>,
        across: Axis<T>,
        /// How many consecutive matrices of `parts` make one sum.
        terms: T,
        parts: Matrix<T>,
        output: Output<T>,
    }
}

/// Takes its sums from matrices: the parts of a split product, or just one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Combine(pub Types);

impl Combine {
    pub const TILE: [i64; 2] = [32, 8];
}

impl Generator for Combine {
    type Parameters = CombineParameters;

    fn name(self) -> String {
        format!("{:?}_{:?}", self.0.input, self.0.output)
    }

    fn block(self) -> [i64; 3] {
        [Self::TILE[0], Self::TILE[1], 1]
    }

    fn write(self, code: &Code) {
        let CombineParameters::<Value<'_>> { m, n, down, across, terms, parts, output } = Declare::declare(code, "the");
        let ([x, y, _], [rows, columns]) = (code.thread(), Self::TILE);
        let ([down, across], batch) = locate([down, across]);
        let (row, column) = (down * rows + x, across * columns + y);
        let destination = output.destination(self.0, batch);
        let (is_inside, value) = (row.lt(m) & column.lt(n), code.variable(self.0.sum(), 0));
        code.count(0, terms, 1, |term| {
            let part = parts.view(self.0.input, batch * terms + term).part(row, column);
            value.set(value + part.address.load_if(part.element, is_inside));
        });
        destination.part(row, column).write(&[Sum { row: 0, is_inside, value }]);
    }
}
