//! Writes a kernel's PTX from Rust expressions.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Arguments, Display, Write};
use std::ops;

use crate::Element::{self, *};

/// A kernel that is being written.
#[derive(Default)]
pub struct Code {
    parameters: RefCell<Vec<String>>,
    declarations: RefCell<String>,
    body: RefCell<String>,
    names: Cell<u32>,
}

/// A register. Only [`Value::set`] changes one.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub code: &'a Code,
    pub element: Element,
    number: u32,
}

/// A predicate register.
#[derive(Clone, Copy)]
pub struct Condition<'a>(&'a Code, u32);

/// A value, or a number that takes the type of the other operands.
pub trait Operand<'a>: Copy {
    fn typed(self, code: &'a Code, element: Element) -> Value<'a>;
}

/// An array in shared memory.
#[derive(Clone, Copy)]
pub struct Shared<'a> {
    start: Value<'a>,
    element: Element,
}

impl Code {
    /// The module of this one kernel.
    pub fn finish(&self, name: &str, [x, y, z]: [i64; 3]) -> String {
        let (parameters, declarations, body) =
            (self.parameters.borrow().join(", "), self.declarations.borrow(), self.body.borrow());
        format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n\n.visible .entry {name}({parameters})\n\
             .reqntid {x}, {y}, {z}\n{{\n{declarations}{body}\tret;\n}}\n"
        )
    }

    pub fn emit(&self, instruction: Arguments<'_>) {
        _ = writeln!(self.body.borrow_mut(), "\t{instruction};");
    }

    fn new_number(&self) -> u32 {
        self.names.replace(self.names.get() + 1)
    }

    fn declare(&self, ty: impl Display) -> u32 {
        let number = self.new_number();
        _ = writeln!(self.declarations.borrow_mut(), "\t.reg .{ty} %r{number};");
        number
    }

    pub fn register(&self, element: Element) -> Value<'_> {
        Value { code: self, element, number: self.declare(register_type(element)) }
    }

    /// The result of an instruction.
    pub fn compute(&self, element: Element, opcode: impl Display, operands: impl Display) -> Value<'_> {
        let result = self.register(element);
        self.emit(format_args!("{opcode} {result}, {operands}"));
        result
    }

    fn decide(&self, opcode: impl Display, operands: impl Display) -> Condition<'_> {
        let result = Condition(self, self.declare("pred"));
        self.emit(format_args!("{opcode} {result}, {operands}"));
        result
    }

    /// A new register with that value.
    pub fn variable<'a>(&'a self, element: Element, value: impl Operand<'a>) -> Value<'a> {
        self.compute(element, format_args!("mov.{}", register_type(element)), value.typed(self, element))
    }

    /// The next parameter. Each has 64 bits.
    pub fn parameter(&self, name: &str) -> Value<'_> {
        self.parameters.borrow_mut().push(format!(".param .s64 {name}"));
        self.compute(I64, "ld.param.s64", format_args!("[{name}]"))
    }

    /// The thread's place in its block.
    pub fn thread(&self) -> [Value<'_>; 3] {
        ["%tid.x", "%tid.y", "%tid.z"].map(|name| self.compute(I32, "mov.u32", name))
    }

    /// The block's place in a grid of one dimension.
    pub fn block(&self) -> Value<'_> {
        self.compute(I32, "mov.u32", "%ctaid.x").to(I64)
    }

    pub fn shared(&self, element: Element, len: i64) -> Shared<'_> {
        let (number, bytes) = (self.new_number(), len * element.bytes());
        _ = writeln!(self.declarations.borrow_mut(), "\t.shared .align 64 .b8 array{number}[{bytes}];");
        Shared { start: self.compute(I32, "mov.u32", format_args!("array{number}")), element }
    }

    pub fn barrier(&self) {
        self.emit(format_args!("bar.sync 0"));
    }

    pub fn when(&self, condition: Condition<'_>, body: impl FnOnce()) {
        let end = self.new_number();
        self.emit(format_args!("@!{condition} bra L{end}"));
        body();
        self.label(end);
    }

    /// Runs `body` from `start` in steps of `step`, while below `end`. It asks that the loop stay rolled.
    pub fn count<'a>(
        &'a self,
        start: impl Operand<'a>,
        end: Value<'a>,
        step: impl Operand<'a>,
        body: impl FnOnce(Value<'a>),
    ) {
        let (index, top) = (self.variable(end.element, start), self.new_number());
        self.when(index.lt(end), || {
            self.label(top);
            self.emit(format_args!(".pragma \"nounroll\""));
            body(index);
            index.set(index + step);
            self.emit(format_args!("@{} bra L{top}", index.lt(end)));
        });
    }

    fn label(&self, number: u32) {
        _ = writeln!(self.body.borrow_mut(), "L{number}:");
    }

    /// Loads `len` consecutive elements, in vectors that need their own alignment.
    fn load(&self, space: &str, element: Element, address: Value<'_>, len: i64) -> Vec<Value<'_>> {
        let values = Vec::from_iter((0..len).map(|_| self.register(element)));
        for (vector, offset, registers) in vectors(&values) {
            self.emit(format_args!("ld.{space}{vector} {registers}, [{address}+{offset}]"));
        }
        values
    }

    fn store(&self, space: &str, address: Value<'_>, values: &[Value<'_>]) {
        for (vector, offset, registers) in vectors(values) {
            self.emit(format_args!("st.{space}{vector} [{address}+{offset}], {registers}"));
        }
    }
}

/// An 8-bit integer has a register of 16, whose upper half means nothing.
fn register_type(element: Element) -> &'static str {
    match element.bytes() {
        8 => "b64",
        4 => "b32",
        _ => "b16",
    }
}

/// The modifiers, the offset and the registers of each access that moves `values`.
fn vectors(values: &[Value<'_>]) -> Vec<(String, i64, String)> {
    let bytes = values[0].element.bytes();
    let ty = if bytes == 2 { "b16" } else { values[0].element.name() };
    let len = (16 / bytes).min(4).min(values.len() as i64);
    let access = |(part, index): (&[Value<'_>], i64)| match part {
        [one] => (format!(".{ty}"), index * bytes, one.to_string()),
        _ => (format!(".v{len}.{ty}"), index * len * bytes, list(part)),
    };
    values.chunks(len as usize).zip(0..).map(access).collect()
}

pub fn set_all<'a>(registers: &[Value<'a>], values: &[Value<'a>]) {
    registers.iter().zip(values).for_each(|(register, &value)| register.set(value));
}

/// Registers in braces.
pub fn list(values: &[Value<'_>]) -> String {
    format!("{{{}}}", Vec::from_iter(values.iter().map(Value::to_string)).join(", "))
}

impl<'a> Value<'a> {
    pub fn set(self, value: impl Operand<'a>) {
        self.code.emit(format_args!("mov.{} {self}, {}", register_type(self.element), self.like(value)));
    }

    /// `other` in the type of this value.
    pub fn like(self, other: impl Operand<'a>) -> Self {
        other.typed(self.code, self.element)
    }

    /// Rounds to nearest. Where a float becomes an integer, it saturates.
    pub fn to(self, element: Element) -> Self {
        let rounding = match (self.element.is_float(), element.is_float()) {
            _ if element == self.element => return self,
            (true, false) => ".rni",
            (true, true) if element.bytes() > self.element.bytes() => "",
            (_, true) => ".rn",
            (false, false) => "",
        };
        self.code.compute(element, format_args!("cvt{rounding}.{}.{}", element.name(), self.element.name()), self)
    }

    pub fn widened(self) -> Self {
        self.to(self.element.widened())
    }

    /// The number whose bits are the low ones of this 64-bit integer.
    pub fn as_bits_of(self, element: Element) -> Self {
        let bits = if element.bytes() == 8 { self } else { self.to(I32) };
        self.code.compute(element, format_args!("mov.b{}", 8 * element.bytes()), bits)
    }

    pub fn unary(self, opcode: &str) -> Self {
        self.code.compute(self.element, format_args!("{opcode}.{}", self.element.name()), self)
    }

    fn binary(self, [integer, float]: [&str; 2], other: impl Operand<'a>) -> Self {
        let (opcode, other) = (if self.element.is_float() { float } else { integer }, self.like(other));
        // Nothing that is divided is negative, and the unsigned forms are faster.
        let ty =
            if matches!(opcode, "div" | "rem") { &self.element.name().replace('s', "u") } else { self.element.name() };
        self.code.compute(self.element, format_args!("{opcode}.{ty}"), format_args!("{self}, {other}"))
    }

    pub fn shift_right(self, bits: Self) -> Self {
        self.code.compute(
            self.element,
            format_args!("shr.u{}", 8 * self.element.bytes()),
            format_args!("{self}, {}", bits.to(I32)),
        )
    }

    /// Not by `min`, whose result Intel's vectoriser for CPUs takes to differ between threads.
    pub fn min(self, other: impl Operand<'a>) -> Self {
        self.gt(other).select(self.like(other), self)
    }

    /// A NaN stays.
    pub fn max(self, other: impl Operand<'a>) -> Self {
        self.lt(other).select(self.like(other), self)
    }

    /// Adds a product to this register.
    pub fn accumulate(self, a: Self, b: Self) {
        let opcode = if self.element.is_float() { "fma.rn" } else { "mad.lo" };
        self.code.emit(format_args!("{opcode}.{} {self}, {a}, {b}, {self}", self.element.name()));
    }

    /// This count as 32 bits, or `limit` if that is less.
    pub fn at_most(self, limit: i64) -> Self {
        self.min(limit).to(I32)
    }

    fn compare(self, relation: &str, other: impl Operand<'a>) -> Condition<'a> {
        let other = self.like(other);
        self.code.decide(format_args!("setp.{relation}.{}", self.element.name()), format_args!("{self}, {other}"))
    }

    pub fn lt(self, other: impl Operand<'a>) -> Condition<'a> {
        self.compare("lt", other)
    }

    pub fn gt(self, other: impl Operand<'a>) -> Condition<'a> {
        self.compare("gt", other)
    }

    pub fn eq(self, other: impl Operand<'a>) -> Condition<'a> {
        self.compare("eq", other)
    }

    /// Holds for a NaN.
    pub fn ne(self, other: impl Operand<'a>) -> Condition<'a> {
        self.compare(if self.element.is_float() { "neu" } else { "ne" }, other)
    }

    pub fn is_nan(self) -> Condition<'a> {
        self.ne(self)
    }

    /// The element at this global address.
    pub fn load(self, element: Element) -> Self {
        self.code.load("global", element, self, 1)[0]
    }

    /// Zero unless `condition` holds.
    pub fn load_if(self, element: Element, condition: Condition<'a>) -> Self {
        self.load_vector_if(element, 1, condition)[0]
    }

    pub fn load_vector_if(self, element: Element, len: i64, condition: Condition<'a>) -> Vec<Self> {
        let values = Vec::from_iter((0..len).map(|_| self.code.variable(element, 0)));
        self.code.when(condition, || set_all(&values, &self.code.load("global", element, self, len)));
        values
    }

    pub fn store(self, value: Self) {
        self.code.store("global", self, &[value]);
    }
}

impl<'a> Condition<'a> {
    pub fn select(self, then: Value<'a>, otherwise: impl Operand<'a>) -> Value<'a> {
        let (opcode, otherwise) = (format!("selp.{}", register_type(then.element)), then.like(otherwise));
        self.0.compute(then.element, opcode, format_args!("{then}, {otherwise}, {self}"))
    }
}

impl<'a> Shared<'a> {
    /// The part from that element on.
    pub fn from(self, index: impl Operand<'a>) -> Self {
        Self { start: self.start + self.start.like(index) * self.element.bytes(), ..self }
    }

    pub fn address(self) -> Value<'a> {
        self.start
    }

    pub fn load(self) -> Value<'a> {
        self.load_vector(1)[0]
    }

    pub fn load_vector(self, len: i64) -> Vec<Value<'a>> {
        self.start.code.load("shared", self.element, self.start, len)
    }

    pub fn store(self, values: &[Value<'a>]) {
        self.start.code.store("shared", self.start, values);
    }
}

impl<'a> Operand<'a> for Value<'a> {
    fn typed(self, _: &'a Code, element: Element) -> Self {
        self.to(element)
    }
}

impl<'a> Operand<'a> for f64 {
    fn typed(self, code: &'a Code, element: Element) -> Value<'a> {
        let bits = element.encode(self);
        code.compute(element, format_args!("mov.b{}", 8 * element.bytes().max(2)), bits as i64)
    }
}

impl<'a> Operand<'a> for i64 {
    fn typed(self, code: &'a Code, element: Element) -> Value<'a> {
        (self as f64).typed(code, element)
    }
}

/// Each operator has its opcode for integers, and that for floats.
macro_rules! operators {
    ($($operator:ident $method:ident $opcodes:expr;)*) => {$(
        impl<'a, T: Operand<'a>> ops::$operator<T> for Value<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary($opcodes, other)
            }
        }
    )*};
}

operators! {
    Add add ["add", "add.rn"];
    Sub sub ["sub", "sub.rn"];
    Mul mul ["mul.lo", "mul.rn"];
    Div div ["div", "div.rn"];
    Rem rem ["rem"; 2];
}

impl ops::BitAnd for Condition<'_> {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.0.decide("and.pred", format_args!("{self}, {other}"))
    }
}

impl ops::BitOr for Condition<'_> {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.0.decide("or.pred", format_args!("{self}, {other}"))
    }
}

impl Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%r{}", self.number)
    }
}

impl Display for Condition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%r{}", self.1)
    }
}
