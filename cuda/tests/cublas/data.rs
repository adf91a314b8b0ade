//! Operands on the device, with their numbers on the host.

use crate::*;

/// An allocation, and the numbers that it should hold.
pub struct Array {
    pub element: Element,
    pub numbers: Vec<f64>,
    /// How far each may be off, besides the rounding to its type.
    pub errors: Vec<f64>,
    pub address: u64,
}

/// A batch of matrices with gaps between their columns, or a batch of vectors. The gaps must stay as they are.
pub struct Operand {
    pub array: Array,
    /// The lowest index.
    offset: usize,
    /// The index of the first element.
    first: usize,
    pub strides: [i32; 2],
    pub batch_stride: i64,
    table: Array,
}

/// A number that a routine takes or gives by its address.
pub struct Single(Array, Box<u64>, bool);

/// The largest relative error of one rounding.
pub fn epsilon(element: Element) -> f64 {
    match element {
        F64 => f64::EPSILON / 2.,
        F32 => 0.5f64.powi(24),
        F16 => 0.5f64.powi(11),
        Bf16 => 0.5f64.powi(8),
        I8 | I32 | I64 => 0.,
    }
}

/// The narrow types get small integers, whose sums are exact however they are taken.
pub fn any_number(random: &mut Rng, element: Element) -> f64 {
    if matches!(element, F32 | F64) {
        random.f64() * 2. - 1.
    } else {
        random.choice([-3., -2., -1., 1., 2., 3.]).unwrap()
    }
}

/// What spoils any result that it gets into.
pub fn poison(element: Element) -> f64 {
    if element.is_float() { f64::NAN } else { 99. }
}

impl Array {
    pub fn new(element: Element, numbers: Vec<f64>) -> Self {
        let size = element.bytes() as usize;
        let mut bytes = Vec::new();
        numbers.iter().for_each(|&number| bytes.extend_from_slice(&element.encode(number).to_le_bytes()[..size]));
        let address = get(|address| unsafe { cu::cuMemAlloc_v2(address, bytes.len().max(1)) });
        driver(unsafe { cu::cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len()) });
        let numbers = Vec::from_iter(bytes.chunks(size).map(|bytes| element.decode(bytes)));
        Self { element, errors: vec![0.; numbers.len()], numbers, address }
    }

    pub fn pointer<T>(&self) -> *mut T {
        self.address as *mut T
    }

    pub fn download(&self) -> Vec<f64> {
        let mut bytes = vec![0u8; self.numbers.len() * self.element.bytes() as usize];
        driver(unsafe { cu::cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), self.address, bytes.len()) });
        bytes.chunks(self.element.bytes() as usize).map(|bytes| self.element.decode(bytes)).collect()
    }

    #[track_caller]
    pub fn check(&self, case: &dyn std::fmt::Debug) {
        for (index, (found, &expected)) in self.download().into_iter().zip(&self.numbers).enumerate() {
            let allowed = self.errors[index] + epsilon(self.element) * expected.abs();
            let agrees =
                found == expected || (found - expected).abs() <= allowed || found.is_nan() && expected.is_nan();
            assert!(agrees, "element {index} is {found}, not {expected}, in {case:?}");
        }
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        unsafe { cu::cuMemFree_v2(self.address) };
    }
}

impl Operand {
    /// Offsets and strides are multiples of `unit`. `number` is told the row and the column.
    pub fn matrices(
        random: &mut Rng,
        element: Element,
        [rows, columns, batch]: [usize; 3],
        unit: usize,
        number: impl FnMut(&mut Rng, usize, usize) -> f64,
    ) -> Self {
        let leading = (rows.max(1) + random.usize(..3)).next_multiple_of(unit);
        Self::new(random, element, [rows, columns, batch], [1, leading as i32], unit, number)
    }

    pub fn vectors(random: &mut Rng, element: Element, [len, batch]: [usize; 2], stride: i32) -> Self {
        Self::new(random, element, [len, 1, batch], [stride, 0], 1, |random, _, _| any_number(random, element))
    }

    fn new(
        random: &mut Rng,
        element: Element,
        [rows, columns, batch]: [usize; 3],
        strides: [i32; 2],
        unit: usize,
        mut number: impl FnMut(&mut Rng, usize, usize) -> f64,
    ) -> Self {
        let (offset, down) = (random.usize(..3) * unit, rows.saturating_sub(1) * strides[0].unsigned_abs() as usize);
        let batch_stride = (down + 1 + columns * strides[1] as usize + random.usize(..3)).next_multiple_of(unit);
        let first = if strides[0] < 0 { offset + down } else { offset };
        let mut numbers = vec![poison(element); offset + batch * batch_stride];
        for (matrix, column, row) in indices([batch, columns, rows]) {
            numbers[index(first, strides, batch_stride as i64, [matrix, row, column])] = number(random, row, column);
        }
        let array = Array::new(element, numbers);
        let start =
            |matrix| (array.address + ((offset + matrix * batch_stride) * element.bytes() as usize) as u64) as f64;
        let table = Array::new(I64, (0..batch).map(start).collect());
        Self { array, offset, first, strides, batch_stride: batch_stride as i64, table }
    }

    pub fn pointer<T>(&self) -> *mut T {
        (self.array.address + self.offset as u64 * self.array.element.bytes() as u64) as *mut T
    }

    pub fn table<T>(&self) -> *mut T {
        self.table.pointer()
    }

    pub fn leading(&self) -> i32 {
        self.strides[1]
    }

    /// The number at that matrix, row and column.
    pub fn at(&self, place: [usize; 3]) -> f64 {
        self.array.numbers[index(self.first, self.strides, self.batch_stride, place)]
    }

    pub fn at_transposed_if(&self, is_transposed: bool, [matrix, row, column]: [usize; 3]) -> f64 {
        self.at(if is_transposed { [matrix, column, row] } else { [matrix, row, column] })
    }

    pub fn expect(&mut self, place: [usize; 3], (number, error): (f64, f64)) {
        let index = index(self.first, self.strides, self.batch_stride, place);
        (self.array.numbers[index], self.array.errors[index]) = (number, error);
    }
}

fn index(first: usize, strides: [i32; 2], batch_stride: i64, place: [usize; 3]) -> usize {
    let [matrix, row, column] = [place[0] as i64, place[1] as i64, place[2] as i64];
    (first as i64 + matrix * batch_stride + row * i64::from(strides[0]) + column * i64::from(strides[1])) as usize
}

pub fn indices([a, b, c]: [usize; 3]) -> impl Iterator<Item = (usize, usize, usize)> {
    (0..a * b * c).map(move |index| (index / (b * c), index / c % b, index % c))
}

/// `alpha * sum + beta * old`, and the error that sums in `element` may have. A factor of zero hides any NaN.
pub fn update(element: Element, [alpha, beta]: [f64; 2], terms: impl Iterator<Item = f64>, old: f64) -> (f64, f64) {
    let old = if beta == 0. { 0. } else { beta * old };
    let (mut sum, mut size, mut count) = (old, old.abs(), 4f64);
    for term in terms.take_while(|_| alpha != 0.) {
        (sum, size, count) = (sum + alpha * term, size + (alpha * term).abs(), count + 1.);
    }
    (sum, 2. * count.sqrt() * epsilon(element.widened()) * size)
}

impl Single {
    pub fn new(element: Element, number: f64, is_on_device: bool) -> Self {
        Self(Array::new(element, vec![number]), Box::new(element.encode(number)), is_on_device)
    }

    pub fn pointer<T>(&mut self) -> *mut T {
        if self.2 { self.0.pointer() } else { (&raw mut *self.1).cast() }
    }

    pub fn value(&self) -> f64 {
        if self.2 { self.0.download()[0] } else { self.0.element.decode(&self.1.to_le_bytes()) }
    }
}
