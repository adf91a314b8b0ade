//! What routines work on. The host has numbers where a kernel has registers, so each structure takes either.

use crate::Element::{self, *};
use crate::kernel::parameters;

parameters! {
    /// A batch of matrices. Strides count elements, and may be zero or negative.
    #[derive(Default)]
    pub struct Matrix {
        /// Of the first element. With a table, it is added to each address there.
        address: T,
        /// Where the address of each matrix is, or zero.
        table: T,
        row_stride: T,
        column_stride: T,
        batch_stride: T,
    }

    /// A factor, which a kernel may have to read.
    pub struct Scalar {
        /// Its address, or else its bits: those of an f64 until it is encoded for a kernel.
        bits: T,
        /// Its size in device memory, or zero if it is not there.
        bytes: T,
    }

    /// What becomes of a sum: `d = activation(alpha * sum + beta * c + bias)`. A term whose factor is zero is zero.
    pub struct Output {
        alpha: Scalar<T>,
        beta: Scalar<T>,
        c: Matrix<T>,
        /// There is none if its address is zero.
        bias: Matrix<T>,
        /// An [`Activation`].
        activation: T,
        d: Matrix<T>,
    }

    #[derive(Default)]
    pub struct Vector {
        /// Of the first element.
        address: T,
        stride: T,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    None,
    Relu,
    /// In its approximation by `tanh`.
    Gelu,
}

/// The elements of the factors of a product, and those of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types {
    pub input: Element,
    pub output: Element,
}

impl Types {
    pub const fn all(element: Element) -> Self {
        Self { input: element, output: element }
    }

    /// What products are summed in.
    pub const fn sum(self) -> Element {
        self.output.widened()
    }

    /// What an [`Output`] is computed in.
    pub fn scale(self) -> Element {
        if self.output == I8 { F32 } else { self.sum() }
    }

    pub fn bias(self) -> Element {
        if self.output == I8 { F32 } else { self.output }
    }
}

impl Matrix {
    /// It has no strides yet.
    pub fn at(address: u64) -> Self {
        Self { address: address as i64, ..Self::default() }
    }

    /// A batch whose addresses are in a table. It has no strides yet.
    pub fn listed(table: u64) -> Self {
        Self { table: table as i64, ..Self::default() }
    }

    /// A batch whose matrices are that far apart.
    pub fn strided(self, batch_stride: i64) -> Self {
        Self { batch_stride, ..self }
    }

    pub fn column_major(self, column_stride: i64) -> Self {
        Self { row_stride: 1, column_stride, ..self }
    }

    /// One column, given as for [`Vector::new`].
    pub fn column(self, element: Element, len: i64, stride: i64) -> Self {
        let Vector { address, stride } = Vector::new(element, len, self.address as u64, stride);
        Self { address, row_stride: stride, column_stride: 1, ..self }
    }

    pub fn transposed(self) -> Self {
        Self { row_stride: self.column_stride, column_stride: self.row_stride, ..self }
    }

    pub fn is_null(self) -> bool {
        self.address == 0 && self.table == 0
    }

    /// The part from that row and column on.
    pub(crate) fn part(self, element: Element, row: i64, column: i64) -> Self {
        let index = row.wrapping_mul(self.row_stride).wrapping_add(column.wrapping_mul(self.column_stride));
        Self { address: self.address.wrapping_add(index.wrapping_mul(element.bytes())), ..self }
    }
}

impl Scalar {
    pub fn known(number: f64) -> Self {
        Self { bits: number.to_bits() as i64, bytes: 0 }
    }

    /// It is an f16, or has the type that it is used in.
    pub fn on_device(address: u64, element: Element) -> Self {
        Self { bits: address as i64, bytes: element.bytes() }
    }

    /// Whether the host knows that it has this value.
    pub fn is(self, number: f64) -> bool {
        self.bytes == 0 && f64::from_bits(self.bits as u64) == number
    }

    /// As a kernel that computes in `element` takes it. Not every device could convert an f64.
    pub(crate) fn encoded(self, element: Element) -> Self {
        if self.bytes == 0 {
            Self { bits: element.encode(f64::from_bits(self.bits as u64)) as i64, ..self }
        } else {
            self
        }
    }
}

impl Output {
    /// `c = alpha * sum + beta * c`
    pub fn update(alpha: Scalar, beta: Scalar, c: Matrix) -> Self {
        Self { alpha, beta, c, bias: Matrix::default(), activation: Activation::None as i64, d: c }
    }

    pub(crate) fn transposed(self) -> Self {
        Self { c: self.c.transposed(), bias: self.bias.transposed(), d: self.d.transposed(), ..self }
    }

    pub(crate) fn encoded(self, types: Types) -> Self {
        Self { alpha: self.alpha.encoded(types.scale()), beta: self.beta.encoded(types.scale()), ..self }
    }
}

impl Vector {
    /// As BLAS gives one of `len` elements: by its lowest address, which with a negative stride is that of the last.
    pub fn new(element: Element, len: i64, lowest: u64, stride: i64) -> Self {
        let before = (1 - len.max(1)).wrapping_mul(stride.min(0)).wrapping_mul(element.bytes());
        Self { address: (lowest as i64).wrapping_add(before), stride }
    }
}
