//! Runs a block, or the blocks of a cluster: the threads take turns, and meet at warp operations and barriers.

use std::ops::Range;

use ptx_parser::MbarrierLayout;
use rustc_hash::FxHashMap;

use crate::memory::{Memory, Region};
use crate::program::Program;
use crate::thread::{State, Thread};
use crate::{Error, Launch, Result, Schedule};

/// The backward jumps in one turn. Turns must end, because a thread may spin until another has run.
const TURN: u32 = 16;
/// The rounds of turns after which a block is taken to hang.
const ROUNDS: u32 = 100_000;

pub(crate) struct Block<'a> {
    pub program: &'a Program<'a>,
    pub launch: &'a Launch,
    pub memory: &'a mut Memory,
    /// The cluster's linear index in the grid.
    pub index: u32,
    /// By rank.
    pub shared: Vec<Region>,
    /// Block by block. Threads that never run fill each block's last warp.
    pub threads: Vec<Thread>,
    /// The thread whose registers operands refer to.
    pub current: usize,
    /// Sixteen for each block.
    pub barriers: Vec<Barrier>,
    /// By shared address.
    pub mbarriers: FxHashMap<u64, Mbarrier>,
    guess: &'a mut Option<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Barrier {
    pub warps: u32,
    /// The threads that it waits for; `None` for all.
    pub expected: Option<u32>,
    pub voters: u32,
    pub votes: u32,
}

pub(crate) struct Mbarrier {
    pub expected: u32,
    pub pending: u32,
    pub bytes: i64,
    pub phase: u32,
    pub layout: MbarrierLayout,
}

impl<'a> Block<'a> {
    pub fn new(
        program: &'a Program,
        launch: &'a Launch,
        memory: &'a mut Memory,
        index: u32,
        guess: &'a mut Option<String>,
    ) -> Self {
        let [blocks, size] = [program.cluster(), launch.block].map(|shape| shape.iter().product::<u32>());
        let thread =
            |nth| Thread { state: if nth < size { State::Running } else { State::Exited }, ..Thread::new(program) };
        let threads = (0..blocks).flat_map(|_| (0..size.next_multiple_of(32)).map(thread)).collect();
        let shared = (0..blocks).map(|rank| program.shared.for_block(rank)).collect();
        let (barriers, mbarriers) = (vec![Barrier::default(); 16 * blocks as usize], FxHashMap::default());
        Self { program, launch, memory, index, shared, threads, current: 0, barriers, mbarriers, guess }
    }

    pub fn run(mut self, schedule: Schedule) -> Result<()> {
        for _ in 0..ROUNDS {
            self.round(schedule).map_err(|error| self.locate(error))?;
            let Some(waiting) = self.threads.iter().position(Thread::is_live) else { return Ok(()) };
            if !self.threads.iter().any(|thread| matches!(thread.state, State::Running)) {
                self.current = waiting;
                return Err(self.locate(Error::Undefined("a deadlock".into())));
            }
        }
        Err(Error::Undefined("the kernel does not end".into()))
    }

    fn round(&mut self, schedule: Schedule) -> Result<()> {
        let count = self.threads.len();
        for turn in 0..count {
            self.current = if schedule == Schedule::Forward { turn } else { count - 1 - turn };
            self.turn()?;
        }
        for first in (0..count).step_by(32) {
            let warp = first..count.min(first + 32);
            self.meet_in_warp(warp.clone())?;
            self.arrive_as_warp(warp)?;
        }
        self.complete_barriers();
        self.complete_cluster_barrier();
        self.complete_products();
        Ok(())
    }

    fn turn(&mut self) -> Result<()> {
        let mut jumps = 0;
        while jumps < TURN && matches!(self.thread().state, State::Running) {
            let frame = self.threads[self.current].frame_mut();
            let statement = self.program.routines[frame.function.index()].steps.get(frame.next);
            let at = frame.next;
            frame.next += 1;
            match statement {
                None => self.leave()?,
                Some(Some(step)) if step.guard.is_none_or(|guard| self.is_true(guard)) => self.execute(step)?,
                Some(_) => {}
            }
            jumps += u32::from(self.thread().frame().next <= at);
        }
        Ok(())
    }

    pub fn thread(&self) -> &Thread {
        &self.threads[self.current]
    }

    pub fn thread_mut(&mut self) -> &mut Thread {
        &mut self.threads[self.current]
    }

    /// How far apart the blocks are in [`Self::threads`].
    pub fn block_stride(&self) -> usize {
        self.threads.len() / self.shared.len()
    }

    /// Of the current thread's block in its cluster.
    pub fn rank(&self) -> u32 {
        (self.current / self.block_stride()) as u32
    }

    pub fn thread_in_block(&self) -> u32 {
        (self.current % self.block_stride()) as u32
    }

    /// The threads of a warp that have not exited.
    pub fn live(&self, warp: Range<usize>) -> Vec<usize> {
        warp.filter(|&thread| self.threads[thread].is_live()).collect()
    }

    /// Notes that the current instruction computes with a value that PTX leaves open.
    pub fn guess(&mut self) {
        if self.guess.is_none() {
            *self.guess = Some(self.program.quote(self.thread().step(self.program).span));
        }
    }

    fn locate(&self, error: Error) -> Error {
        let place = self.program.quote(self.thread().step(self.program).span);
        let block = self.index * self.shared.len() as u32 + self.rank();
        let located = |what| format!("{what}, in thread {} of block {block}, {place}", self.thread_in_block());
        match error {
            Error::Invalid(what) => Error::Invalid(located(what)),
            Error::Undefined(what) => Error::Undefined(located(what)),
            Error::Unsupported(what) => Error::Unsupported(located(what)),
        }
    }
}
