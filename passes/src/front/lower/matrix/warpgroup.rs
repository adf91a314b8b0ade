//! `wgmma`. Each of the four warps computes its sixteen rows as soon as it is asked to, which is one of the orders that
//! PTX allows.

use ptx_parser::Instruction;
use ptx_parser::forms::Wgmma;

use super::{dense_or_sparse, element, sum};
use crate::front::lower::{Lowered, swizzle, unsupported};
use crate::ir::{BarrierKind, Builder, Builtin, Element, Op, Product, Type, Value, Values, WARPGROUP_COUNT};

/// The length of a line of a tile.
const LINE_BYTES: u32 = 16;

pub fn lower(b: &Builder, instruction: &Instruction<Value>) -> Lowered {
    match *instruction {
        Instruction::Wgmma(i) => multiply(b, i),
        Instruction::WgmmaFence(_) | Instruction::WgmmaCommitGroup(_) => {}
        // A warp that has waited may overwrite what the other three read.
        Instruction::WgmmaWaitGroup(_) => {
            let (id, count, predicate) = (b.i32(0), b.i32(WARPGROUP_COUNT), b.bool(false));
            b.emit(Op::Barrier { kind: BarrierKind::Sync, aligned: true, id, count, predicate }, Type::VOID);
        }
        _ => return unsupported("compile for sm_90a or older, whose matrix instructions are translated"),
    }
    Ok(())
}

fn multiply(b: &Builder, i: Wgmma<Value>) {
    let [before, after] = [0, 1].map(|nth| b.items(i.d)[nth]);
    let sums: Values =
        b.items(before).into_iter().map(|sum| b.select(i.use_d, sum, b.constant(b.ty(sum), 0))).collect();
    let [x, y, d] = [i.a_type, i.b_type, i.d_type].map(element);
    let (per_column, steps) = (4 / d.per_register() as usize, if i.sparse { 4 } else { 2 });
    let columns = sums.len() / per_column;
    // One load gives four tiles of B at most.
    let width = if columns.is_multiple_of(2) { 4 / steps } else { 1 };
    let sum = sum(i.a_type, i.satfinite, None, i.bit_op);
    let product = Product { row_tiles: 2, column_tiles: width as u8, steps: steps as u8, a: x, b: y, c: d, d, sum };

    let (left, right) = (left_fragment(b, i, x), Descriptor::new(b, i.b_descriptor, i.transpose_b));
    let tile = b.urem(b.lshr(b.lane(), 3), width * steps);
    // Each iteration takes the sums from the front and puts them at the back, so that no register has a varying index.
    let sums = b.count(columns / width, sums, |nth, mut sums| {
        let column = b.add(b.mul(nth, width), b.udiv(tile, steps));
        let (right, front) = (right.load(b, column, b.urem(tile, steps), width * steps), width * per_column);
        let c = b.vector(&sums[..front]);
        let op = dense_or_sparse(b, product, [left, right, c], i.metadata.zip(i.selector));
        sums[..front].copy_from_slice(&b.lanes(b.emit(op, b.ty(c))));
        sums.rotate_left(front);
        sums
    });
    b.define_all(after, sums);
}

/// The warp's part of A, which takes the signs of both factors.
fn left_fragment(b: &Builder, i: Wgmma<Value>, element: Element) -> Value {
    let fragment = match (i.a_descriptor, i.a) {
        (Some(descriptor), _) => {
            let (warp, tile) = (b.and(b.lshr(b.builtin(Builtin::FlatThreadId), 5), 3), b.lshr(b.lane(), 3));
            let row = b.add(b.shl(warp, 1), b.and(tile, 1));
            Descriptor::new(b, descriptor, i.transpose_a).load(b, row, b.lshr(tile, 1), 4)
        }
        (None, registers) => b.vector(&b.items(registers.expect("the table wants one of the two"))),
    };
    if i.a_sign.and_then(|sign| b.bits(sign)) == i.b_sign.and_then(|sign| b.bits(sign)) {
        return fragment;
    }
    let signs = (1..=element.per_register()).fold(0u32, |signs, nth| signs | 1 << (nth * element.bits() - 1));
    b.vector(&b.lanes(fragment).into_iter().map(|register| b.xor(register, signs)).collect::<Values>())
}

/// A matrix in shared memory. It is made of atoms: eight lines, one after the other, of the width of the swizzle.
struct Descriptor {
    start: Value,
    /// The distances between atoms.
    leading: Value,
    stride: Value,
    /// The logarithm of how many tiles an atom is wide.
    swizzle: Value,
    base_offset: Value,
    /// Whether a line runs along M or N, and not along K.
    transposed: bool,
}

impl Descriptor {
    fn new(b: &Builder, bits: Value, transposed: Option<Value>) -> Self {
        let field = |start, width: u32| b.and(b.field(bits, start, Type::I32), (1u32 << width) - 1);
        let [start, leading, stride] = [0, 16, 32].map(|start| b.mul(field(start, 14), LINE_BYTES));
        let transposed = transposed.is_some_and(|flag| b.bits(flag) == Some(1));
        Self { start, leading, stride, swizzle: b.and(b.neg(field(62, 2)), 3), base_offset: field(49, 3), transposed }
    }

    /// Loads `count` tiles. Each group of eight lanes gives the place of one: `across` M or N, and `along` K.
    fn load(&self, b: &Builder, across: Value, along: Value, count: usize) -> Value {
        let (with_lines, over_lines) = if self.transposed { (across, along) } else { (along, across) };
        // Without a swizzle, the leading offset is along K even where the lines are not.
        let is_exchanged = b.and(b.eq(self.swizzle, 0), self.transposed);
        let [next_atom, next_lines] =
            [[self.stride, self.leading], [self.leading, self.stride]].map(|[x, y]| b.select(is_exchanged, x, y));
        let atom = b.add(b.mul(b.lshr(with_lines, self.swizzle), next_atom), b.mul(over_lines, next_lines));
        let last_tile = b.sub(b.shl(b.i32(1), self.swizzle), 1);
        let within = b.add(b.shl(b.and(b.lane(), 7), self.swizzle), b.and(with_lines, last_tile));
        let address = b.add(b.add(self.start, atom), b.mul(within, LINE_BYTES));
        let row = swizzle(b, address, b.mul(last_tile, LINE_BYTES), |line| b.sub(line, self.base_offset));
        b.emit(Op::LoadMatrix { transposed: self.transposed, row }, Type::I32.by(count))
    }
}
