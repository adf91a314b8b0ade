//! Bulk copies. The thread that starts one does it at once, which is one of the orders that PTX allows.

mod map;
mod row;
mod tensor;

use ptx_parser::{AtomicOp, CtaGroup, Instruction, Report, ScalarType, Scope, TensorMode};

use self::tensor::{Direction, Transfer};
use super::{Lowered, Site, UNTRANSLATED, atomic, mbarrier, space, strong, unsupported, value_type};
use crate::ir::{AtomicAccess, Builder, Space, Type, Value, Values, WarpKind};
use crate::tensor_map;

/// Addresses and sizes are multiples of its size.
const CHUNK: Type = Type::I32.by(4);

/// The bytes of the chunks that are all loaded before any is stored, so that their latencies overlap.
const BURST_BYTES: u32 = 4 * CHUNK.bytes();

const REPORTS: &str = "a copy cannot check its data for a report";
const OVERRIDES: &str = "operands cannot override a tensor map";

pub fn lower(b: &Builder, instruction: &Instruction<Value>, site: &Site) -> Lowered {
    let reports = |report: Option<Report>| report.is_some_and(|report| report != Report::Disabled);
    match *instruction {
        Instruction::CpAsyncBulkLoad(i) if reports(i.report) => return unsupported(REPORTS),
        // With `.ignore_oob`, the bytes to ignore are in chunks that are read anyway, and may have any value.
        Instruction::CpAsyncBulkLoad(i) => site.cluster.multicast(b, i.cta_mask, |place| {
            copy(b, (Space::Shared, place(i.destination)), (space(Some(i.from)), i.source), i.size, i.scope);
            mbarrier::complete_bytes(b, place(i.barrier), i.size);
        }),
        Instruction::CpAsyncBulkStore(i) => match i.byte_mask {
            None => copy(b, (Space::Global, i.destination), (Space::Shared, i.source), i.size, i.scope),
            Some(mask) => each_piece(b, [i.destination, i.source], i.size, 1, |[to, from]| {
                let is_chosen = b.any_bits(b.lshr(mask, b.and(from, CHUNK.bytes() - 1)), 1);
                b.when(is_chosen, || b.store(Space::Global, to, b.load(Space::Shared, from, Type::I8)));
            }),
        },
        Instruction::CpReduceAsyncBulkShared(i) => {
            let reduction = Reduction { op: i.op, ty: i.ty, ftz: false, access: relaxed(Space::Shared, i.scope) };
            reduction.apply(b, i.destination, i.source, i.size);
            mbarrier::complete_bytes(b, i.barrier, i.size);
        }
        // Unlike `red`, and whatever the manual says, an f32 addition keeps subnormals.
        Instruction::CpReduceAsyncBulkGlobal(i) => {
            let reduction = Reduction { op: i.op, ty: i.ty, ftz: false, access: relaxed(Space::Global, i.scope) };
            reduction.apply(b, i.destination, i.source, i.size);
        }

        Instruction::CpAsyncBulkTensorLoad(i) if reports(i.report) => return unsupported(REPORTS),
        Instruction::CpAsyncBulkTensorLoad(i) if i.cta_group == Some(CtaGroup::Two) => {
            return unsupported("pairs of blocks belong to `tcgen05`");
        }
        Instruction::CpAsyncBulkTensorLoad(i) => {
            let transfer = transfer(Direction::Load, i.mode, i.override_address)?;
            site.cluster.multicast(b, i.cta_mask, |place| {
                let bytes = transfer.run(b, i.map, place(i.destination), i.coordinates, i.offsets);
                mbarrier::complete_bytes(b, place(i.barrier), bytes);
            });
        }
        Instruction::CpAsyncBulkTensorStore(i) => {
            transfer(Direction::Store, i.mode, i.override_address)?.run(b, i.map, i.source, i.coordinates, None);
        }
        Instruction::CpReduceAsyncBulkTensor(i) => {
            transfer(Direction::Reduce(i.op), i.mode, i.override_address)?.run(b, i.map, i.source, i.coordinates, None);
        }
        Instruction::TensormapReplace(i) => return map::replace(b, i),
        // Nothing here reaches past a tensor, and where the class makes no difference it is the small one.
        Instruction::TensormapReplaceClass(_) => {}
        Instruction::TensormapQuery(i) => b.define(i.p, b.bool(false)),
        Instruction::TensormapCpFenceproxy(i) => {
            // Each lane copies all of it, since a warp need not be full.
            b.aligned_warp(WarpKind::Sync, &[]);
            copy(b, (Space::Global, i.destination), (Space::Shared, i.source), b.i32(tensor_map::BYTES), None);
            b.fence(crate::ir::Order::Release, strong::scope(i.scope));
            b.aligned_warp(WarpKind::Sync, &[]);
        }

        Instruction::CpAsyncBulkPrefetch(_)
        | Instruction::CpAsyncBulkPrefetchTensor(_)
        | Instruction::ApplypriorityBulk(_)
        | Instruction::ApplypriorityBulkTensor(_)
        | Instruction::CpAsyncBulkCommitGroup(_)
        | Instruction::CpAsyncBulkWaitGroup(_) => {}
        _ => return UNTRANSLATED,
    }
    Ok(())
}

fn transfer(direction: Direction, mode: Option<TensorMode>, overrides: bool) -> Lowered<Transfer> {
    let rows = match mode.unwrap_or(TensorMode::Tile) {
        _ if overrides => return unsupported(OVERRIDES),
        TensorMode::Tile => tensor::Rows::Tiled,
        TensorMode::TileGather4 | TensorMode::TileScatter4 => tensor::Rows::Listed,
        TensorMode::Im2col | TensorMode::Im2colNoOffs => tensor::Rows::Pixels,
        TensorMode::Im2colW | TensorMode::Im2colNoOffsW => tensor::Rows::AlongWidth,
        TensorMode::Im2colW128 => return unsupported("where its halos go is not documented"),
    };
    Ok(Transfer { direction, rows })
}

/// Runs `body` with the addresses of each piece of `step` bytes in ranges of an i32 number of `bytes`.
pub fn each_piece<const N: usize>(
    b: &Builder,
    starts: [Value; N],
    bytes: Value,
    step: u32,
    body: impl FnOnce([Value; N]),
) {
    let pieces = b.udiv(bytes, step);
    b.when(b.ne(pieces, 0), || {
        b.count(pieces, [], |nth, []| {
            body(starts.map(|start| b.add(start, b.zext(b.mul(nth, step), b.ty(start)))));
            []
        });
    });
}

fn relaxed(space: Space, scope: Option<Scope>) -> AtomicAccess {
    AtomicAccess { self_sufficient: true, ..strong::access(space, None, scope) }
}

/// With a scope, no chunk tears.
fn copy(b: &Builder, to: (Space, Value), from: (Space, Value), bytes: Value, scope: Option<Scope>) {
    let in_bursts = if scope.is_none() { b.and(bytes, !(BURST_BYTES - 1)) } else { b.i32(0) };
    let at = |(space, start): (Space, Value), offset| (space, b.add(start, b.zext(offset, b.ty(start))));
    copy_bursts(b, in_bursts, |offset| at(to, offset), |offset| at(from, offset));
    let rest = [to, from].map(|place| at(place, in_bursts).1);
    each_piece(b, rest, b.sub(bytes, in_bursts), CHUNK.bytes(), |[destination, source]| match scope {
        None => b.store(to.0, destination, b.load(from.0, source, CHUNK)),
        Some(_) => {
            let words = strong::load(b, relaxed(from.0, scope), source, CHUNK);
            strong::store(b, relaxed(to.0, scope), destination, &words);
        }
    });
}

/// Copies a multiple of [`BURST_BYTES`]. `to` and `from` give the places of the chunk at an i32 offset.
fn copy_bursts(
    b: &Builder,
    bytes: Value,
    to: impl Fn(Value) -> (Space, Value),
    from: impl Fn(Value) -> (Space, Value),
) {
    each_piece(b, [b.i32(0)], bytes, BURST_BYTES, |[start]| {
        let offsets = || (0..BURST_BYTES).step_by(CHUNK.bytes() as usize).map(|within| b.add(start, within));
        let chunks: Values = offsets().map(from).map(|(space, address)| b.load(space, address, CHUNK)).collect();
        offsets().map(to).zip(chunks).for_each(|((space, address), chunk)| b.store(space, address, chunk));
    });
}

#[derive(Clone, Copy)]
struct Reduction {
    op: AtomicOp,
    ty: ScalarType,
    ftz: bool,
    access: AtomicAccess,
}

impl Reduction {
    /// Combines each element at a shared address into the one at `to`.
    fn apply(self, b: &Builder, to: Value, from: Value, bytes: Value) {
        let ty = match self.ty {
            ScalarType::F16 => ScalarType::F16x2,
            ScalarType::Bf16 => ScalarType::Bf16x2,
            ty => ty,
        };
        each_piece(b, [to, from], bytes, ty.bytes(), |[to, from]| {
            atomic::reduce(b, self.op, ty, !self.ftz, self.access, to, b.load(Space::Shared, from, value_type(ty)));
        });
    }
}
