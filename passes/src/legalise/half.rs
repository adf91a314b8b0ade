//! Computes each [`Op::Half`] with the device's f16 arithmetic, or else in f32.
//!
//! Guarantees that every f16 and f16x2 is held in the integer of its size, but for the operands and results of that
//! arithmetic. The pass for floats must follow.

use super::fuse::{Kind, fuse};
use crate::ir::format::Format;
use crate::ir::{Binary, Builder, Clamp, FloatOp, Function, Lanes, Op, Round, Type, Value, Values, fold};
use crate::options::Options;
use crate::target::Capabilities;

/// Each of these is a pair, of which a single f16 takes the lower half.
const SIGNS: u32 = 0x8000_8000;
const ONES: u32 = 0x3c00_3c00;

/// Runs the pass.
pub fn expand(function: &mut Function, options: &Options) {
    let halves = Vec::from_iter(function.insts.keys().filter(|&value| function[value].ty.element() == Type::F16));
    if halves.is_empty() {
        return;
    }
    // The fma of a CPU's driver takes three times as long as ours.
    let is_native = options.target.has(Capabilities::FLOAT16_ARITHMETIC) && !options.target.is_vectorised();
    if is_native {
        fuse(function, Kind::Halves);
    }
    for value in halves {
        let ty = Type::int(8 * function[value].ty.bytes());
        if let Some(bits) = function.bits(value) {
            let integer = function.constant(ty, bits);
            function.replace(value, integer);
        }
        function[value].ty = ty;
    }
    function.rewrite(options, |b, _, inst| match inst.op {
        Op::Half { op, mode, clamp, operands } => {
            let operands = Values::from_slice(&b.function()[operands]);
            let lanes = Lanes { format: Format::F16, ftz: mode.ftz };
            let computes = !matches!(op, FloatOp::Neg | FloatOp::Abs);
            // A rounded product no longer shows whether `.ftz` flushes it.
            let flushes_product = mode.ftz && matches!(op, FloatOp::Mul | FloatOp::Fma);
            if !(is_native && computes && mode.round == Round::Nearest) || flushes_product {
                return Some(lanes.compute(b, op, mode, clamp, &operands));
            }
            let operands = Values::from_iter(operands.into_iter().map(|operand| lanes.flush_halves(b, operand)));
            Some(lanes.flush_halves(b, limit(b, clamp, native(b, op, &operands))))
        }
        // Passes that keep values in memory take a pair apart.
        Op::Vector { items } if inst.ty.lanes() == 1 => {
            let items = Values::from_slice(&b.function()[items]);
            Some(b.join(&items))
        }
        Op::Extract { lane, vector } if b.ty(vector).lanes() == 1 => {
            Some(b.field(vector, 16 * u32::from(lane), inst.ty))
        }
        // A cast between a half and its integer changes nothing now.
        Op::Convert { .. } => fold::simplify(b, inst.op, inst.ty),
        _ => None,
    });
}

/// Applies `op` to integers that hold halves, and gives another.
fn native(b: &Builder, op: FloatOp, operands: &[Value]) -> Value {
    let (x, y) = (operands[0], operands[1]);
    let (min, max) = (|x, y| binary(b, Binary::FMin, x, y), |x, y| binary(b, Binary::FMax, x, y));
    match op {
        FloatOp::Add => binary(b, Binary::FAdd, x, y),
        FloatOp::Mul => binary(b, Binary::FMul, x, y),
        // The device may pick either zero. A minimum is negative if either number is, and a maximum if both are;
        // setting each against a one leaves out the signs of NaNs.
        FloatOp::Min => {
            let [x_sign, y_sign] = [x, y].map(|operand| min(operand, b.like(x, ONES)));
            b.or(min(x, y), b.and(b.or(x_sign, y_sign), SIGNS))
        }
        FloatOp::Max => {
            let [x_sign, y_sign] = [x, y].map(|operand| max(operand, b.like(x, ONES | SIGNS)));
            b.and(max(x, y), b.or(b.and(x_sign, y_sign), !SIGNS))
        }
        _ => b.bitcast(b.fma(as_halves(b, x), as_halves(b, y), as_halves(b, operands[2])), b.ty(x)),
    }
}

fn limit(b: &Builder, clamp: Clamp, halves: Value) -> Value {
    let positive = |halves| b.and(binary(b, Binary::FMax, halves, b.like(halves, 0)), !SIGNS);
    match clamp {
        Clamp::Unclamped => halves,
        Clamp::Saturate => binary(b, Binary::FMin, positive(halves), b.like(halves, ONES)),
        Clamp::Relu => {
            // Only the magnitude of a NaN carries into the sign.
            let nans = b.and(b.add(b.and(halves, !SIGNS), 0x03ff_03ff), SIGNS);
            b.or(positive(halves), b.sub(nans, b.lshr(nans, 15)))
        }
    }
}

fn binary(b: &Builder, op: Binary, x: Value, y: Value) -> Value {
    b.bitcast(b.binary(op, as_halves(b, x), as_halves(b, y)), b.ty(x))
}

fn as_halves(b: &Builder, register: Value) -> Value {
    b.bitcast(register, Type::F16.by(b.ty(register).bits() as usize / 16))
}
