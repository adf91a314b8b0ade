//! Gathers the matrix operations of a block into batches of jobs. A batch grows until an effect needs it done, and
//! the arithmetic on its results waits for it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::board::Board;
use super::job::{Job, Task, Workers};
use crate::ir::{Block, Builder, Builtin, Effects, Op, Space, Type, Value, Values};
use crate::legalise::matrix::register::Register;

pub struct Batches<'a> {
    b: &'a Builder<'a>,
    board: Board,
    workers: &'a mut Workers,
    /// Those of the present batch.
    jobs: Vec<Job>,
    /// The slot of each register that is on the board, or will be.
    held: FxHashMap<Register, u8>,
    next_slot: u8,
    slots_used: u8,
    /// The instructions that follow the batch, each job with the first slot of its result.
    waiting: Vec<(Value, Option<u8>)>,
    is_waiting: FxHashSet<Value>,
}

impl<'a> Batches<'a> {
    pub fn new(b: &'a Builder<'a>, board: Board, workers: &'a mut Workers) -> Self {
        let (held, is_waiting) = Default::default();
        let (jobs, waiting) = Default::default();
        Self { b, board, workers, jobs, held, next_slot: 0, slots_used: 0, waiting, is_waiting }
    }

    pub fn slots_used(&self) -> u8 {
        self.slots_used
    }

    pub fn rewrite(&mut self, block: Block) {
        let b = self.b;
        let insts = std::mem::take(&mut b.function()[block].insts);
        let terminator = std::mem::take(&mut b.function()[block].terminator);
        b.switch_to(block);
        self.clear_board();
        for value in insts {
            let inst = b.function()[value];
            b.set_origin(inst.origin);
            match Task::of(inst) {
                Some(task) => self.add_job(value, task),
                None => self.add_instruction(value, inst.op),
            }
        }
        self.run_batch();
        b.terminate(terminator);
    }

    fn clear_board(&mut self) {
        self.held.clear();
        self.next_slot = Board::FIRST_FREE;
    }

    fn add_instruction(&mut self, value: Value, op: Op) {
        let mut waits = false;
        self.b.function().operands(value, |operand| waits |= self.is_waiting.contains(&operand));
        if waits && op.is_pure() {
            return self.defer(value, None);
        }
        if waits || op.effects().intersects(Effects::WRITES | Effects::CONVERGENT) {
            self.run_batch();
        }
        self.b.append(value);
    }

    fn add_job(&mut self, value: Value, task: Task) {
        let b = self.b;
        let mut operands = Values::new();
        b.function().operands(value, |operand| operands.push(operand));
        let registers = |batches: &Self| Vec::from_iter(operands.iter().flat_map(|&x| Register::all(batches.b, x)));
        let missing = Vec::from_iter(registers(self).into_iter().filter(|register| !self.held.contains_key(register)));
        let results = task.results() as u8;
        if usize::from(self.next_slot + results) + missing.len() > usize::from(self.board.slots) {
            self.run_batch();
            self.clear_board();
        } else if missing.iter().any(|register| self.is_waiting.contains(&register.source)) {
            self.run_batch();
        }

        let sources = registers(self).into_iter().map(|register| self.slot_of(register)).collect();
        let destination = self.take_slots(results);
        self.jobs.push(Job { task, destination, sources });
        self.held.extend(Register::all(b, value).into_iter().zip(destination..destination + results));
        self.defer(value, Some(destination));
        if let Task::Store { .. } = task {
            // Loads may not pass a store.
            self.run_batch();
        }
    }

    fn slot_of(&mut self, register: Register) -> u8 {
        self.held.get(&register).copied().unwrap_or_else(|| {
            let slot = self.take_slots(1);
            self.b.store(Space::Shared, self.board.own_word(self.b, slot), register.value(self.b));
            self.held.insert(register, slot);
            slot
        })
    }

    fn take_slots(&mut self, count: u8) -> u8 {
        self.next_slot += count;
        self.slots_used = self.slots_used.max(self.next_slot);
        self.next_slot - count
    }

    fn defer(&mut self, value: Value, result: Option<u8>) {
        self.waiting.push((value, result));
        self.is_waiting.insert(value);
    }

    fn run_batch(&mut self) {
        if self.jobs.is_empty() {
            return;
        }
        let (b, (callee, numbers)) = (self.b, self.workers.assign(std::mem::take(&mut self.jobs)));
        b.store(Space::Shared, self.board.own_word(b, Board::BATCH), b.i32(numbers.end << 16 | numbers.start));
        // All lanes call, so that none keeps in a register what it has last seen on the board. A fence would cost more
        // than the jobs do.
        b.stay_together();
        let warp = b.shl(b.zext(b.eq(b.lane(), 0), Type::I32), b.lshr(b.builtin(Builtin::FlatThreadId), 5));
        let arguments = b.function().list(&[warp]);
        b.emit(Op::Call { callee, arguments }, Type::VOID);
        b.stay_together();

        self.is_waiting.clear();
        for (value, result) in std::mem::take(&mut self.waiting) {
            match (result, b.ty(value)) {
                (None, _) => b.append(value),
                (Some(_), Type::VOID) => {}
                (Some(first), ty) => self.fetch(value, first, ty),
            }
        }
    }

    /// The loads of results that only other jobs use are dead code.
    fn fetch(&mut self, result: Value, first: u8, ty: Type) {
        let (b, slots) = (self.b, first..first + ty.lanes() as u8);
        let load = |slot| b.load(Space::Shared, self.board.own_word(b, slot), ty.element());
        let loaded = b.vector(&slots.clone().map(load).collect::<Values>());
        self.held.extend(Register::all(b, loaded).into_iter().zip(slots));
        b.function().replace(result, loaded);
    }
}
