//! Jobs, and the function that does them.

use std::ops::Range;

use super::board::Board;
use super::numbers::WORDS;
use super::tiles::{self, Tile};
use crate::ir::{Access, Builder, Function, FunctionId, Inst, Op, Product, Space, Terminator, Type, Value, Values};
use crate::options::Options;
use crate::target::Capabilities;
use crate::util::Entity;

/// A job's entry in the table has a byte each for its task, its destination and its sources.
const ENTRY_BYTES: usize = 16;

/// A table is one instruction of SPIR-V, and the number of a job has 16 bits.
const MAX_JOBS: usize = 60_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    Multiply(Product),
    Load { transposed: bool, tiles: usize },
    Store { transposed: bool },
    Transpose,
}

impl Task {
    pub fn of(inst: Inst) -> Option<Self> {
        match inst.op {
            Op::Mma { product, .. } => tiles::can_multiply(product).then_some(Self::Multiply(product)),
            Op::LoadMatrix { transposed, .. } => Some(Self::Load { transposed, tiles: inst.ty.lanes() }),
            Op::StoreMatrix { transposed, .. } => Some(Self::Store { transposed }),
            Op::TransposeMatrix { .. } => Some(Self::Transpose),
            _ => None,
        }
    }

    /// How many slots it writes. A store has one to transpose in.
    pub fn results(self) -> usize {
        match self {
            Self::Multiply(product) => product.accumulator_registers(product.d),
            Self::Load { tiles, .. } => tiles,
            Self::Store { .. } | Self::Transpose => 1,
        }
    }
}

pub struct Job {
    pub task: Task,
    /// The first of the slots that get the result.
    pub destination: u8,
    /// The slots of the operands' registers.
    pub sources: Vec<u8>,
}

impl Job {
    /// Jobs of one kind share their code.
    fn kind(&self) -> (Task, usize) {
        (self.task, self.sources.len())
    }
}

/// The jobs of each function that is to be added to the program.
pub struct Workers {
    first: FunctionId,
    /// Whether the driver would inline a function at each call. That should then have no code that the batch has no
    /// use for.
    are_inlined: bool,
    pub jobs: Vec<Vec<Job>>,
}

impl Workers {
    pub fn new(first: FunctionId, options: &Options) -> Self {
        Self { first, are_inlined: !options.target.has(Capabilities::VECTORISER), jobs: Vec::new() }
    }

    /// Gives the function that will do a batch, and the numbers that it knows the jobs by.
    pub fn assign(&mut self, batch: Vec<Job>) -> (FunctionId, Range<usize>) {
        if self.are_inlined || self.jobs.last().is_none_or(|jobs| jobs.len() + batch.len() > MAX_JOBS) {
            self.jobs.push(Vec::new());
        }
        let last = self.jobs.len() - 1;
        let start = self.jobs[last].len();
        self.jobs[last].extend(batch);
        (FunctionId::new(self.first.index() + last), start..self.jobs[last].len())
    }
}

/// The function that does a batch of `jobs`. It takes the bit of the warp from its first lane, and zero from
/// the others.
///
/// A vectoriser keeps vector code as it is only if nothing in it seems to differ between threads. Hence the loop, whose
/// counter stands in for the warp's number.
pub fn worker(jobs: &[Job], board: Board, options: &Options) -> Function {
    let mut function = Function::new("matrix_jobs", &[Type::I32], Type::VOID);
    function.outlined = true;
    let caller = function.params()[0];
    let b = &Builder::new(&mut function, options);
    b.when(b.ne(caller, 0), || {
        b.count(board.warps, [], |warp, []| {
            b.keep_rolled();
            b.when(b.eq(caller, b.shl(b.i32(1), warp)), || Desk { b, board, thread: b.shl(warp, 5) }.work(jobs));
            []
        });
    });
    b.terminate(Terminator::ret(None));
    function
}

/// One warp's part of the board.
struct Desk<'a> {
    b: &'a Builder<'a>,
    board: Board,
    /// The warp's first.
    thread: Value,
}

impl Desk<'_> {
    fn work(&self, jobs: &[Job]) {
        let b = self.b;
        let (mut kinds, mut entries) = (Vec::new(), Vec::new());
        for job in jobs {
            let kind = job.kind();
            let known = kinds.iter().position(|&known| known == kind);
            let number = known.unwrap_or(kinds.len());
            kinds.extend(known.is_none().then_some(kind));
            let mut entry = [0; ENTRY_BYTES];
            entry[..2].copy_from_slice(&[number as u8, job.destination]);
            entry[2..][..job.sources.len()].copy_from_slice(&job.sources);
            entries.push(entry);
        }

        let batch = b.load(Space::Shared, self.address(b.i32(u32::from(Board::BATCH))), Type::I32);
        b.repeat([b.and(batch, 0xffff)], |[job]| {
            let bytes = self.look_up(&entries, job);
            let (arms, next) = (Vec::from_iter(kinds.iter().map(|_| b.add_block())), b.add_block());
            b.terminate(Terminator::switch(bytes[0], arms.iter().copied()));
            for (&arm, &(task, sources)) in arms.iter().zip(&kinds) {
                b.switch_to(arm);
                self.perform(task, bytes[1], &bytes[2..][..sources]);
                b.terminate(Terminator::jump(next));
            }
            b.switch_to(next);
            let job = b.add(job, 1);
            ([job], b.ult(job, b.lshr(batch, 16)))
        });
    }

    /// The bytes of entry number `index`, each as an i32.
    fn look_up(&self, entries: &[[u8; ENTRY_BYTES]], index: Value) -> Values {
        let b = self.b;
        let word = |nth: usize| {
            let column = entries.iter().map(|entry| b.i64(u64::from_le_bytes(entry.as_chunks().0[nth])));
            let column = column.collect::<Values>();
            let table = b.function().list(&column);
            b.emit(Op::Lookup { index, table }, Type::I64)
        };
        let bytes = (0..ENTRY_BYTES / 8).flat_map(|nth| b.split(word(nth), Type::I8));
        bytes.map(|byte| b.zext(byte, Type::I32)).collect()
    }

    fn perform(&self, task: Task, destination: Value, sources: &[Value]) {
        let b = self.b;
        let result = |nth: usize| b.add(destination, nth);
        let transpose = |from, to| self.write(to, tiles::transpose(b, self.read(from)));
        let copy = |from, to| b.store(Space::Shared, to, b.load(Space::Shared, from, ROW));
        match task {
            Task::Multiply(product) => {
                let operands = Vec::from_iter(sources.iter().map(|&slot| self.read(slot)));
                let results = tiles::multiply(b, product, &operands);
                results.into_iter().enumerate().for_each(|(nth, tile)| self.write(result(nth), tile));
            }
            Task::Transpose => transpose(sources[0], destination),
            Task::Load { transposed, tiles } => {
                for tile in 0..tiles {
                    self.rows(sources[0], tile, result(tile)).for_each(|(in_memory, in_slot)| copy(in_memory, in_slot));
                }
                (0..tiles).filter(|_| transposed).for_each(|tile| transpose(result(tile), result(tile)));
            }
            Task::Store { transposed } => {
                for (tile, &source) in sources[1..].iter().enumerate() {
                    if transposed {
                        transpose(source, destination);
                    }
                    let rows = self.rows(sources[0], tile, if transposed { destination } else { source });
                    rows.for_each(|(in_memory, in_slot)| copy(in_slot, in_memory));
                }
            }
        }
    }

    /// Where each row of a tile is in the kernel's memory and in `slot`. Slot `addresses` says the former.
    fn rows(&self, addresses: Value, tile: usize, slot: Value) -> impl Iterator<Item = (Value, Value)> {
        let (b, base) = (self.b, self.board.shared_base(self.b, self.thread));
        let [addresses, slot] = [addresses, slot].map(|slot| self.address(slot));
        (0..8).map(move |row| {
            let address = b.load(Space::Shared, b.offset(addresses, 8 * tile + row, 4), Type::I32);
            (b.offset(base, b.zext(address, Type::I64), 1), b.offset(slot, row, 16))
        })
    }

    fn address(&self, slot: Value) -> Value {
        self.board.word(self.b, slot, self.thread)
    }

    fn halves(&self, slot: Value) -> [Value; 2] {
        [0, 64].map(|offset| self.b.offset(self.address(slot), offset, 1))
    }

    fn read(&self, slot: Value) -> Tile {
        self.halves(slot).map(|address| self.b.emit(Op::Load { access: ACCESS, address }, WORDS))
    }

    fn write(&self, slot: Value, tile: Tile) {
        for (address, value) in self.halves(slot).into_iter().zip(tile) {
            self.b.emit(Op::Store { access: ACCESS, address, value }, Type::VOID);
        }
    }
}

const ROW: Type = Type::I32.by(4);

/// No driver is trusted to align workgroup memory further.
const ACCESS: Access = Access::plain(Space::Shared, ROW);
