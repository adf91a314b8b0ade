//! Matrix operations whose lanes exchange through a [`Stage`]. Each kind of product is one function.

use super::product::{accumulate, finish, start};
use super::register::Register;
use super::stage::{FIRST_OF_B, LINE, SLOT_BYTES, SLOTS, Stage};
use crate::ir::{
    Block, Builder, Element, Function, FunctionId, Op, Product, Program, Space, Terminator, Value, Values, WarpKind,
    fold,
};
use crate::options::Options;
use crate::util::Entity;

/// With more products than this, a kernel is quicker to build if the driver inlines none.
const MAX_INLINED: usize = 16;

pub fn takes(op: &Op) -> bool {
    match *op {
        Op::Mma { product, .. } => product.a != Element::F64 && product.steps <= 2,
        Op::LoadMatrix { .. } | Op::StoreMatrix { .. } | Op::TransposeMatrix { .. } => true,
        _ => false,
    }
}

/// Requires that no product is wider than one piece.
pub fn expand(program: &mut Program, stage: Stage, options: &Options) {
    let first_function = program.functions.len();
    let (mut products, mut calls) = (Vec::new(), 0);
    let mut contents = Contents { stage, block: Block::ENTRY, slots: [None; SLOTS] };
    let uses = program.kernel().uses();
    program.kernel_mut().rewrite(options, |b, value, inst| match inst.op {
        Op::Extract { .. } | Op::Convert { .. } => fold::simplify(b, inst.op, inst.ty),
        // Only matrix units have read it.
        Op::LoadMatrix { .. } if uses[value] == 0 => {
            b.stay_together();
            Some(value)
        }
        Op::Mma { product, a, b: y, c } if takes(&inst.op) => {
            contents.put(b, 0, a);
            contents.put(b, FIRST_OF_B, y);
            b.stay_together();
            let known = products.iter().position(|&known| known == product);
            let callee = FunctionId::new(first_function + known.unwrap_or(products.len()));
            products.extend(known.is_none().then_some(product));
            calls += 1;
            let addend = b.lanes(c);
            let arguments = b.function().list(&addend);
            let result = b.emit(Op::Call { callee, arguments }, inst.ty);
            b.stay_together();
            Some(result)
        }
        Op::LoadMatrix { transposed, row } => Some(contents.load(b, row, transposed, inst.ty.lanes())),
        Op::StoreMatrix { transposed, row, tiles } => Some(contents.store(b, row, transposed, tiles)),
        Op::TransposeMatrix { tile } => Some(contents.transposed(b, tile)),
        // The conversions for matrix units use the stage too.
        Op::Store { access, address, .. } if access.space == Space::Shared && !b.ty(address).is_int() => {
            contents.slots = [None; SLOTS];
            None
        }
        _ => None,
    });
    for product in products {
        let mut function = multiply(product, stage, options);
        function.outlined = calls > MAX_INLINED;
        program.functions.push(function);
    }
}

/// What is known to be on the stage.
struct Contents {
    stage: Stage,
    block: Block,
    slots: [Option<Register>; SLOTS],
}

impl Contents {
    fn slots(&mut self, b: &Builder) -> &mut [Option<Register>] {
        if std::mem::replace(&mut self.block, b.block()) != b.block() {
            self.slots = [None; SLOTS];
        }
        &mut self.slots
    }

    fn put(&mut self, b: &Builder, first: usize, fragment: Value) {
        for (slot, register) in (first..).zip(Register::all(b, fragment)) {
            if self.slots(b)[slot].replace(register) != Some(register) {
                self.stage.put(b, slot, register.value(b));
            }
        }
    }

    fn load(&mut self, b: &Builder, row: Value, transposed: bool, count: usize) -> Value {
        b.stay_together();
        self.stage.write(b, b.shl(b.lane(), 4), 0, b.load(Space::Shared, readable_row(b, row, count), LINE));
        b.stay_together();
        let get = |slot| if transposed { self.stage.get_transposed(b, slot) } else { self.stage.get(b, slot) };
        let tiles = b.vector(&(0..count).map(get).collect::<Values>());
        b.stay_together();
        let mut registers = Register::all(b, tiles).into_iter().filter(|_| !transposed);
        self.slots(b)[..FIRST_OF_B].fill_with(|| registers.next());
        tiles
    }

    fn store(&mut self, b: &Builder, row: Value, transposed: bool, tiles: Value) -> Value {
        let tiles = if transposed { self.transposed(b, tiles) } else { tiles };
        self.put(b, 0, tiles);
        b.stay_together();
        let line = self.stage.read(b, b.shl(b.lane(), 4), 0, LINE);
        b.when(b.ult(b.lane(), 8 * b.ty(tiles).lanes()), || b.store(Space::Shared, row, line));
        b.aligned_warp(WarpKind::Sync, &[])
    }

    fn transposed(&mut self, b: &Builder, tiles: Value) -> Value {
        self.put(b, 0, tiles);
        b.stay_together();
        let tiles: Values = (0..b.ty(tiles).lanes()).map(|slot| self.stage.get_transposed(b, slot)).collect();
        b.stay_together();
        b.vector(&tiles)
    }
}

/// An address that this lane can read a row from. Past those of the `count` tiles, a lane may have given any number.
pub fn readable_row(b: &Builder, row: Value, count: usize) -> Value {
    b.select(b.ult(b.lane(), 8 * count), row, 0)
}

/// The function from the registers of C to those of D, for factors that are on the stage.
fn multiply(product: Product, stage: Stage, options: &Options) -> Function {
    let [taken, given] = [product.c, product.d].map(|element| product.accumulator_registers(element));
    let mut function = Function::new("mma", &vec![product.c.register(); taken], product.d.register().by(given));
    let addend = function.params().to_vec();
    let b = &Builder::new(&mut function, options);
    let [row_tiles, _, steps] = product.tiles();
    let (line, part) = b.place_in_tile();
    let sums = b.count(steps, start(b, product, &addend), |step, mut sums| {
        // Unrolled, the lines of all steps would be live at once.
        b.keep_rolled();
        let step = b.mul(step, SLOT_BYTES);
        let (row, column) = (b.add(b.shl(line, 4), b.mul(step, row_tiles)), b.add(b.shl(part, 5), step));
        let columns = [0, 16].map(|next| b.lanes(stage.read(b, column, FIRST_OF_B * SLOT_BYTES + next, LINE)));
        for (tile, sums) in sums.chunks_mut(2).enumerate() {
            for (word, x) in b.lanes(stage.read(b, row, tile * SLOT_BYTES, LINE)).into_iter().enumerate() {
                sums.iter_mut().zip(&columns).for_each(|(sum, y)| *sum = accumulate(b, product, *sum, x, y[word]));
            }
        }
        sums
    });
    b.terminate(Terminator::ret(Some(b.vector(&finish(b, product, &addend, &sums)))));
    function
}
