//! Lowering: the meaning of each PTX instruction, in the IR. One file for each family of the instruction table.
//!
//! A source is a value of its operand's [`value_type`]; a vector, a `.b128` and a texture's address are bundles. An
//! address is an integer in the instruction's state space. A destination is set with [`Builder::define`].
//! An accumulator is a bundle of a source and a destination.

mod asynchronous;
mod atomic;
mod barrier;
mod bits;
mod bulk;
pub mod cluster;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
pub mod library;
mod matrix;
mod mbarrier;
mod memory;
pub mod movement;
pub mod special;
pub mod strong;
mod texture;
mod video;
mod warp;

use ptx_parser::{Family, Instruction, Module, ScalarType, StateSpace, StoredInstruction};

use self::cluster::Cluster;
use crate::front::link::Linked;
use crate::ir::{Builder, Space, Type, Value};

/// A refusal, perhaps with a reason.
#[derive(Clone, Copy, Debug)]
pub struct Unsupported(pub Option<&'static str>);

pub type Lowered<T = ()> = Result<T, Unsupported>;

/// What a family gives for a form that it does not lower.
const UNTRANSLATED: Lowered = Err(Unsupported(None));

fn unsupported<T>(reason: &'static str) -> Lowered<T> {
    Err(Unsupported(Some(reason)))
}

/// What a few instructions need beside their operands.
pub struct Site<'a> {
    pub linked: &'a Linked,
    pub module: &'a Module,
    /// The instruction as written.
    pub stored: StoredInstruction,
    pub cluster: Cluster,
    /// The carry flag, if the instruction reads it.
    pub carry_in: Option<Value>,
    /// A destination for the carry flag, if the instruction writes it.
    pub carry_out: Option<Value>,
}

pub type Lowering = fn(&Builder, &Instruction<Value>, &Site) -> Lowered;

/// The function that lowers a family's instructions.
pub fn lowering(family: Family) -> Lowered<Lowering> {
    Ok(match family {
        Family::Asynchronous => asynchronous::lower,
        Family::Atomic => atomic::lower,
        Family::Barrier => barrier::lower,
        Family::Bulk => bulk::lower,
        Family::Compare => |b, instruction, _| compare::lower(b, instruction),
        Family::Control => control::lower,
        Family::Convert | Family::Narrow => |b, instruction, _| convert::lower(b, instruction),
        Family::Float => |b, instruction, _| float::lower(b, instruction),
        Family::Integer => integer::lower,
        Family::Logic => |b, instruction, _| bits::lower(b, instruction),
        Family::Matrix => |b, instruction, _| matrix::lower(b, instruction),
        Family::Memory => memory::lower,
        Family::Movement => movement::lower,
        Family::TensorCore => |b, instruction, _| matrix::warpgroup::lower(b, instruction),
        Family::Texture => |b, instruction, _| texture::lower(b, instruction),
        Family::Video => video::lower,
        Family::Warp => |b, instruction, _| warp::lower(b, instruction),
        Family::Fabric | Family::Multimem => return unsupported("it needs several of NVIDIA's GPUs, joined by NVLink"),
    })
}

/// The type of the values that stand for a PTX type. Each half of a `.b128` is an i64.
#[inline]
pub fn value_type(ty: ScalarType) -> Type {
    match ty {
        ScalarType::Pred => Type::BOOL,
        ScalarType::F32 => Type::F32,
        ScalarType::F64 => Type::F64,
        _ => match ty.bits() {
            ..=8 => Type::I8,
            9..=16 => Type::I16,
            17..=32 => Type::I32,
            _ => Type::I64,
        },
    }
}

/// Where the addresses of a PTX state space point.
fn space(space: Option<StateSpace>) -> Space {
    match space.map(StateSpace::canonical) {
        None => Space::Generic,
        Some(StateSpace::Shared | StateSpace::SharedCluster) => Space::Shared,
        Some(StateSpace::Local | StateSpace::Param) => Space::Local,
        Some(_) => Space::Global,
    }
}

/// The shared address of an operand that must point there, whether or not it is generic.
fn shared_address(b: &Builder, space: Option<StateSpace>, address: Value) -> Value {
    if space.is_none() { b.from_generic(Space::Shared, address) } else { address }
}

/// Where a swizzle puts the 16 bytes at an i32 shared address. It changes the bits in `mask` by what `pattern` makes of
/// the number of their line of 128 bytes.
fn swizzle(b: &Builder, address: Value, mask: Value, pattern: impl FnOnce(Value) -> Value) -> Value {
    b.xor(address, b.and(b.shl(pattern(b.lshr(address, 7)), 4), mask))
}
