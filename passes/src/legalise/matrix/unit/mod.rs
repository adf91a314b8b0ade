//! Products on Intel's matrix units.
//!
//! Each becomes an [`Op::UnitMma`] between conversions to and from the unit's layout. Most of those then cancel, merge
//! with an `ldmatrix` or leave their loop, and the rest go through the stage.

mod convert;
mod forward;
mod loops;
mod simulate;

use self::loops::WarpLoops;
use super::stage::Stage;
use super::staged::readable_row;
use crate::ir::format::Format;
use crate::ir::{Binary, Builder, Element, Function, Op, Product, Role, Round, Sum, Value, Values, fold};
use crate::options::Options;
use crate::target::{Capabilities, Target};
use crate::transform::cleanup::{clean_up, remove_dead_code};

pub fn takes(op: &Op, target: Target) -> bool {
    let Op::Mma { product, .. } = *op else { return false };
    let has_elements = match product.a {
        Element::F16 | Element::S8 | Element::U8 => true,
        Element::Bf16 | Element::Tf32 => target.has(Capabilities::MATRIX_UNITS_FOR_BF16),
        _ => false,
    };
    has_elements && product.steps <= 2 && product.only_sums()
}

/// Requires a reducible function, in which no product is wider than one piece.
pub fn expand(function: &mut Function, stage: Stage, options: &Options) {
    function.rewrite(options, |b, value, inst| match inst.op {
        Op::LoadMatrix { transposed, row } => {
            let row = readable_row(b, row, inst.ty.lanes());
            b.function()[value].op = Op::LoadMatrix { transposed, row };
            None
        }
        Op::Mma { product, a, b: y, c } if takes(&inst.op, options.target) => Some(on_unit(b, product, [a, y, c])),
        Op::Extract { .. } | Op::Convert { .. } => fold::simplify(b, inst.op, inst.ty),
        _ => None,
    });
    let loops = WarpLoops::prepare(function);
    forward::forward(function, &loops, options);
    remove_dead_code(function);
    loops.sink_results(function);
    convert::expand(function, stage, options);
    clean_up(function, options);
}

/// A smaller product is padded with zeros.
fn on_unit(b: &Builder, product: Product, operands: [Value; 3]) -> Value {
    let [left, right, addend] = operands.map(|fragment| b.lanes(fragment));
    let (rows, whole) = (usize::from(product.row_tiles), Product { row_tiles: 2, ..product });
    let to_unit = |role: Role, element, registers: &[Value], length: usize, source: &dyn Fn(usize) -> Option<usize>| {
        let register = |nth| source(nth).and_then(|at| registers.get(at).copied());
        let padded = (0..length).map(|nth| register(nth).unwrap_or_else(|| b.constant(b.ty(registers[0]), 0)));
        b.emit(Op::ToUnit { role, element, fragment: b.vector(&padded.collect::<Values>()) }, role.ty(element))
    };
    let left = to_unit(Role::Left, product.a, &left, 4, &|nth| (nth % 2 < rows).then_some(nth / 2 * rows + nth % 2));
    let right = to_unit(Role::Right, product.b, &right, 2, &Some);
    let addend = to_unit(Role::Sums, product.c, &addend, whole.accumulator_registers(product.c), &Some);

    let multiply = |c| b.emit(Op::UnitMma { left: product.a, right: product.b, a: left, b: right, c }, b.ty(c));
    let sums: Values = match (product.d, product.sum) {
        (_, Sum::Saturating) => {
            let terms = b.lanes(multiply(b.vector(&[b.i32(0); 4]))).into_iter().zip(b.lanes(addend));
            terms.map(|(sum, addend)| b.binary(Binary::SAddSat, addend, sum)).collect()
        }
        (Element::F16, _) => {
            let rounded = |sum| Format::F16.decode(b, Format::F16.encode(b, sum, Round::Nearest));
            b.lanes(multiply(addend)).into_iter().map(rounded).collect()
        }
        _ => Values::from_slice(&[multiply(addend)]),
    };
    let ty = product.d.register().by(whole.accumulator_registers(product.d));
    let result = b.emit(Op::FromUnit { element: product.d, sums: b.vector(&sums) }, ty);
    b.vector(&b.lanes(result)[..product.accumulator_registers(product.d)])
}
