//! Moves between registers, and operations on addresses.

use ptx_parser::{Instruction, StateSpace};

use super::{Lowered, Site, UNTRANSLATED, space, unsupported};
use crate::ir::{Builder, Op, Space, Type, Value, Values};
use crate::manifest::HiddenArgument;
use crate::transform::calls::stack;

const MAX_ALLOCA_ALIGN: u64 = 1 << 23;

pub fn lower(b: &Builder, instruction: &Instruction<Value>, site: &Site) -> Lowered {
    match *instruction {
        Instruction::Mov(i) => b.define_all(i.d, b.items(i.a)),
        Instruction::MovPack(i) => {
            let parts = b.items(i.a);
            b.define_all(i.d, parts.chunks(parts.len() / b.items(i.d).len()).map(|parts| b.join(parts)));
        }
        Instruction::MovUnpack(i) => {
            let part = Type::int(i.ty.bits() / i.parts.count());
            b.define_all(i.d, b.items(i.a).into_iter().flat_map(|whole| b.split(whole, part)).collect::<Values>());
        }
        Instruction::Cvta(i) => {
            let window = space(Some(i.space));
            let address = match (i.to, b.ty(i.a)) {
                (true, Type::I64) => b.from_generic(window, i.a),
                (false, Type::I64) => b.to_generic(window, i.a),
                _ => return unsupported("generic addresses have 64 bits"),
            };
            b.define(i.d, address);
        }
        Instruction::Isspacep(i) => b.define(i.p, is_in(b, i.space.canonical(), i.a, site)),
        Instruction::Alloca(i) => {
            let align = i.align.and_then(|align| b.bits(align)).unwrap_or(stack::ALIGN.into());
            if !align.is_power_of_two() || align > MAX_ALLOCA_ALIGN {
                return unsupported("the alignment must be a power of two, up to 2^23");
            }
            b.define(i.d, b.zext(stack::allocate(b, i.size, align as u32), b.ty(i.d)));
        }
        Instruction::Stacksave(i) => b.define(i.d, b.zext(stack::top(b), b.ty(i.d))),
        Instruction::Stackrestore(i) => stack::set_top(b, b.zext(i.a, Type::I64)),
        Instruction::Mapa(i) => b.define(i.d, site.cluster.map(b, i.a, i.rank)),
        Instruction::Getctarank(i) => b.define(i.d, site.cluster.owner(b, i.a)),
        _ => return UNTRANSLATED,
    }
    Ok(())
}

/// Constants are part of the module block, and the kernel's parameters are copied to the start of local memory. PTX
/// counts the latter as global.
fn is_in(b: &Builder, space: StateSpace, address: Value, site: &Site) -> Value {
    let in_frame = || b.has_tag(address, Space::Local);
    let in_arguments = || b.ult(b.from_generic(Space::Local, address), b.emit(Op::ArgumentsEnd {}, Type::I64));
    match space {
        StateSpace::Const if site.linked.constants.is_empty() => b.bool(false),
        StateSpace::Const => b.ult(b.sub(address, b.hidden(HiddenArgument::ModuleBlock)), site.linked.constants.end),
        StateSpace::Param => b.and(in_frame(), in_arguments()),
        StateSpace::Local => b.and(in_frame(), b.not(in_arguments())),
        StateSpace::Global => {
            let others = [StateSpace::Const, StateSpace::Local, StateSpace::SharedCluster]
                .map(|other| is_in(b, other, address, site));
            b.not(b.or(b.or(others[0], others[1]), others[2]))
        }
        StateSpace::Shared => {
            b.and(b.has_tag(address, Space::Shared), b.eq(site.cluster.owner(b, address), site.cluster.rank(b)))
        }
        _ => b.has_tag(address, Space::Shared),
    }
}

/// Makes a device address of one held in 32 bits. That of a constant is the low half of its real address.
pub fn widen_address(b: &Builder, address: Value, state_space: Option<StateSpace>) -> Value {
    match space(state_space) {
        Space::Shared | Space::Local => address,
        _ if b.ty(address) == Type::I32 && state_space == Some(StateSpace::Const) => {
            let block = b.hidden(HiddenArgument::ModuleBlock);
            b.add(block, b.zext(b.sub(address, b.zext(block, Type::I32)), Type::I64))
        }
        Space::Global | Space::Generic => b.zext(address, Type::I64),
    }
}
