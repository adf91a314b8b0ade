//! Asynchronous copies and stores. Each is done as soon as it starts, which is one of the orders that PTX allows, so there is
//! never anything to wait for.

use ptx_parser::Instruction;
use ptx_parser::forms::CpAsync;

use super::{Lowered, Site, UNTRANSLATED, atomic, bulk, mbarrier, shared_address, space, strong};
use crate::ir::{Builder, Op, Space, Type, Value, Values};

pub fn lower(b: &Builder, instruction: &Instruction<Value>, site: &Site) -> Lowered {
    match *instruction {
        Instruction::CpAsync(i) => copy(b, i),
        Instruction::CpAsyncCommitGroup(_) | Instruction::CpAsyncWaitGroup(_) | Instruction::CpAsyncWaitAll(_) => {}
        Instruction::CpAsyncMbarrierArrive(_) => return mbarrier::lower(b, instruction, site),
        Instruction::StAsync(i) => match i.barrier {
            None => strong::store(b, strong::access(space(i.space), i.order, i.scope), i.a, &b.items(i.b)),
            Some(barrier) => {
                let data = b.vector(&b.items(i.b));
                b.store(Space::Shared, shared_address(b, i.space, i.a), data);
                mbarrier::complete_bytes(b, shared_address(b, i.space, barrier), b.i32(b.ty(data).bytes()));
            }
        },
        Instruction::RedAsync(i) => {
            let access = strong::access(space(i.space), Some(i.order), Some(i.scope));
            atomic::reduce(b, i.op, i.ty, true, access, i.a, i.b);
            if let Some(barrier) = i.barrier {
                mbarrier::complete_bytes(b, shared_address(b, i.space, barrier), b.i32(i.ty.bytes()));
            }
        }
        Instruction::StBulk(i) => {
            let (start, bytes) = (shared_address(b, i.space, i.a), b.zext(i.size, Type::I32));
            bulk::each_piece(b, [start], bytes, 8, |[address]| b.store(Space::Shared, address, b.i64(0)));
        }
        _ => return UNTRANSLATED,
    }
    Ok(())
}

fn copy(b: &Builder, i: CpAsync<Value>) {
    let size = b.bits(i.size).expect("the type check wants a constant");
    let ty = Type::I32.by(size as usize / 4);
    let wanted = match i.source_size {
        Some(ignored) if b.ty(ignored) == Type::BOOL => b.select(ignored, b.i32(0), size),
        given => given.unwrap_or(i.size),
    };
    let is_all_or_nothing = |bytes| b.bits(bytes).is_some_and(|bytes| bytes == 0 || bytes == size);
    let whole = match b.op(wanted) {
        Op::Select { a, b: other, .. } => is_all_or_nothing(a) && is_all_or_nothing(other),
        _ => is_all_or_nothing(wanted),
    };
    // The source is aligned to the size, so all of it can be read if its first byte can.
    let read = || {
        let words = b.lanes(b.load(Space::Global, i.source, ty)).into_iter().zip(0..);
        words.map(|(word, nth)| if whole { word } else { low_bytes(b, word, b.sub(wanted, 4 * nth)) }).collect()
    };
    let words = b.if_else(b.ne(wanted, 0), read, || Values::from_elem(b.i32(0), ty.lanes()));
    b.store(Space::Shared, i.destination, b.vector(&words));
}

/// Clears all but the first `count` bytes of a word; `count` may be negative, or above four.
pub fn low_bytes(b: &Builder, word: Value, count: Value) -> Value {
    let dropped = b.shl(b.i32(-1), b.shl(b.and(b.smax(count, 0), 3), 3));
    b.select(b.sge(count, 4), word, b.and(word, b.not(dropped)))
}
