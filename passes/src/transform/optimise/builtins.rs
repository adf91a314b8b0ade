//! Spells out the integer functions whose operands all threads share. A vectoriser takes the result of any call for
//! one that differs between lanes: it gathers from an address made of it, and runs both arms of a branch on it.

use crate::analysis::lane_strides::guess_lane_strides;
use crate::ir::cfg::Cfg;
use crate::ir::{Binary, Function, Op, Type};
use crate::options::Options;

pub fn spell_out_shared_calls(function: &mut Function, options: &Options) {
    use Binary::*;
    if !function.has(|op| matches!(op, Op::Binary { op: UMin | UMax | SMin | SMax | UMulHi | SMulHi, .. })) {
        return;
    }
    let strides = guess_lane_strides(function, &Cfg::of(function));
    function.rewrite(options, |b, value, inst| {
        let (Op::Binary { op, a: x, b: y }, Some(0)) = (inst.op, strides[value]) else { return None };
        let wide = |factor| b.resize(factor, Type::int(2 * inst.ty.bits()), op == SMulHi);
        Some(match op {
            UMin => b.select(b.ult(x, y), x, y),
            UMax => b.select(b.ult(x, y), y, x),
            SMin => b.select(b.slt(x, y), x, y),
            SMax => b.select(b.slt(x, y), y, x),
            UMulHi | SMulHi if inst.ty.bits() <= 32 => b.field(b.mul(wide(x), wide(y)), inst.ty.bits(), inst.ty),
            _ => return None,
        })
    });
}
