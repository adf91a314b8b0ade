//! Makes the loads that a vectoriser must gather fewer and wider. A CPU gathers words of 8 bytes as fast as those of
//! 4, and anything narrower one lane at a time.
//!
//! Neighbouring loads become one, which may be misaligned. A narrow load that has no neighbour reads the aligned word
//! that holds it. Neither touches a page that the PTX does not. A vector is read as words, or the driver would load
//! each piece that is taken from it. Requires that addresses are still integers.

use rustc_hash::FxHashMap;

use crate::analysis::lane_strides::{LaneStrides, guess_lane_strides};
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Binary, Builder, Effects, Function, Op, Space, Type, Value, Values};
use crate::options::Options;

/// A driver reads addresses with a lane stride of up to this many bytes as whole vectors, and picks from those.
const MAX_DENSE_STRIDE: u32 = 16;
/// Loads with more bytes between them are not neighbours.
const MAX_GAP: i64 = 32;

pub fn widen_gathers(function: &mut Function, options: &Options) {
    if !options.target.is_vectorised() || !function.has(|op| matches!(op, Op::Load { .. })) {
        return;
    }
    let cfg = Cfg::of(function);
    let strides = guess_lane_strides(function, &cfg);
    let mut plans = FxHashMap::default();
    let stretches = cfg.order().iter().flat_map(|&block| {
        function[block]
            .insts
            .split(|&value| function[value].op.effects().intersects(Effects::WRITES | Effects::CONVERGENT))
    });
    for stretch in stretches {
        let mut loads = Vec::from_iter(stretch.iter().filter_map(|&value| Gather::of(function, &strides, value)));
        loads.sort_by_key(|load| (load.base, load.start));
        for neighbours in loads.chunk_by(|a, b| a.base == b.base && b.start - a.end <= MAX_GAP) {
            plan(neighbours, &mut plans);
        }
    }
    let is_vector = |&value: &Value| function[value].ty.lanes() > 1;
    let vectors =
        function.placed().filter(is_vector).filter(|&value| gathered_address(function, &strides, value).is_some());
    plans.extend(vectors.map(|value| (value, Plan::Words)));
    if plans.is_empty() {
        return;
    }
    let mut loaded = FxHashMap::default();
    function.rewrite(options, |b, value, inst| {
        let (Op::Load { access, address }, &plan) = (inst.op, plans.get(&value)?) else { return None };
        let bits = inst.ty.element().as_int();
        let part = match plan {
            Plan::Words => return Some(from_words(b, access, address, inst.ty)),
            Plan::Within { word, ty, offset } => {
                let access = Access { align: 1, invariant: false, ..access };
                let load = || b.emit(Op::Load { access, address: b.add(address, -i64::from(offset)) }, ty);
                let word = *loaded.entry(word).or_insert_with(load);
                // It has taken the name of a load that is all of it, if there is one.
                let word = b.function().resolve(word);
                b.field(word, 8 * offset, bits)
            }
            Plan::Aligned => within_aligned_word(b, address, bits),
        };
        Some(b.bitcast(part, inst.ty))
    });
}

/// The address and the alignment of a load that must be gathered.
fn gathered_address(function: &Function, strides: &LaneStrides, value: Value) -> Option<(Value, u8)> {
    let Op::Load { access: Access { space: Space::Global, volatile: false, align, .. }, address } = function[value].op
    else {
        return None;
    };
    let is_dense = strides[address].is_some_and(|stride| stride.unsigned_abs() <= MAX_DENSE_STRIDE);
    (function[address].ty == Type::I64 && !is_dense).then_some((address, align))
}

/// A load of the bytes from `base + start` up to `base + end`.
struct Gather {
    value: Value,
    base: Value,
    start: i64,
    end: i64,
    is_aligned: bool,
}

impl Gather {
    fn of(function: &Function, strides: &LaneStrides, value: Value) -> Option<Self> {
        let ty = function[value].ty;
        let (address, align) =
            gathered_address(function, strides, value).filter(|_| ty.bytes() <= 4 && ty.lanes() == 1)?;
        let displaced = match function[address].op {
            Op::Binary { op: Binary::Add, a, b } => {
                function.bits(b).and_then(|bits| Some((a, i32::try_from(bits as i64).ok()?.into())))
            }
            _ => None,
        };
        let (base, start) = displaced.unwrap_or((address, 0));
        Some(Self {
            value,
            base,
            start,
            end: start + i64::from(ty.bytes()),
            is_aligned: u32::from(align) >= ty.bytes(),
        })
    }
}

#[derive(Clone, Copy)]
enum Plan {
    /// It is so many bytes into an integer of type `ty`, which all loads with the same `word` share.
    Within {
        word: Value,
        ty: Type,
        offset: u32,
    },
    Aligned,
    Words,
}

/// `neighbours` are sorted by their start. Every word lies between the first byte and the last of them.
fn plan(neighbours: &[Gather], plans: &mut FxHashMap<Value, Plan>) {
    let (low, high) = (neighbours[0].start, neighbours.iter().fold(i64::MIN, |high, load| high.max(load.end)));
    let mut rest = neighbours;
    while let Some(first) = rest.first() {
        let members = |ty: Type| rest.iter().take_while(|load| load.end <= first.start + i64::from(ty.bytes())).count();
        let ty = if high - low >= 8 && members(Type::I64) > members(Type::I32) { Type::I64 } else { Type::I32 };
        let (start, (loads, later)) = (first.start.min(high - i64::from(ty.bytes())), rest.split_at(members(ty)));
        for load in loads.iter().filter(|load| loads.len() > 1 || load.end - load.start < 4) {
            if start >= low {
                plans.insert(load.value, Plan::Within { word: first.value, ty, offset: (load.start - start) as u32 });
            } else if load.is_aligned {
                plans.insert(load.value, Plan::Aligned);
            }
        }
        rest = later;
    }
}

fn from_words(b: &Builder, access: Access, address: Value, ty: Type) -> Value {
    let (word, element) = (Type::int(8 * ty.bytes().min(8)), ty.element());
    let access = Access { align: access.align.min(word.bytes() as u8), ..access };
    let load = |offset: u32| b.emit(Op::Load { access, address: b.add(address, offset) }, word);
    let parts = (0..ty.bytes()).step_by(8).flat_map(|offset| b.split(load(offset), element.as_int()));
    b.vector(&parts.map(|part| b.bitcast(part, element)).collect::<Values>())
}

fn within_aligned_word(b: &Builder, address: Value, ty: Type) -> Value {
    let word = b.load(Space::Global, b.and(address, -4), Type::I32);
    b.zext(b.lshr(word, b.shl(b.and(b.zext(address, Type::I32), 3), 3)), ty)
}
