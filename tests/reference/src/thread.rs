//! One thread's state.

use ptx_parser::FunctionId;

use crate::memory::Region;
use crate::program::{Program, Step};
use crate::value::Value;

pub(crate) struct Frame {
    pub function: FunctionId,
    /// The index of the statement after the current one.
    pub next: usize,
    pub registers: Vec<Value>,
    /// The addresses of the function's local variables and parameters.
    pub locals: Vec<u64>,
    /// Where local memory ended before the call.
    pub stack: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum State {
    Running,
    /// At a warp operation, offering `value` to the lanes in `mask`. Without a mask, it goes with whoever is there.
    AtWarp {
        mask: Option<u32>,
        value: Value,
    },
    /// At a barrier, until the rest of its warp is there too.
    AtBarrier(Arrival),
    /// Counted at this barrier, until it completes.
    Counted(usize),
    /// Until all have arrived at the cluster's barrier as often as this thread.
    AtCluster,
    /// Until the rest of its warpgroup waits for a product too.
    AtWarpgroup,
    Exited,
}

#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub barrier: usize,
    pub threads: Option<u32>,
    pub aligned: bool,
    pub waits: bool,
    pub vote: bool,
}

pub(crate) struct Thread {
    pub state: State,
    pub frames: Vec<Frame>,
    pub local: Region,
    pub carry: bool,
    /// How often it has arrived at the cluster's barrier.
    pub arrivals: u32,
}

impl Thread {
    pub fn new(program: &Program) -> Self {
        let mut thread =
            Self { state: State::Running, frames: Vec::new(), local: Region::default(), carry: false, arrivals: 0 };
        thread.enter(program, program.kernel);
        thread
    }

    /// Starts a function. Its registers are zero, as the translator promises.
    pub fn enter(&mut self, program: &Program, function: FunctionId) {
        let (routine, stack) = (&program.routines[function.index()], self.local.end());
        let variables = routine.locals.iter().map(|&variable| &program.module[variable]);
        let locals = variables.map(|v| self.local.allocate(v.size() as usize, v.alignment() as usize)).collect();
        let registers = vec![Value::default(); routine.slots[routine.slots.len() - 1]];
        self.frames.push(Frame { function, next: 0, registers, locals, stack });
    }

    pub fn frame(&self) -> &Frame {
        self.frames.last().expect("the kernel's frame stays")
    }

    pub fn frame_mut(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the kernel's frame stays")
    }

    /// The instruction that the thread is executing or waiting at.
    pub fn step<'a>(&self, program: &'a Program) -> &'a Step {
        let frame = self.frame();
        program.routines[frame.function.index()].steps[frame.next - 1].as_ref().expect("it is at an instruction")
    }

    /// Whether both are at the same instruction, through the same calls.
    pub fn is_with(&self, other: &Self) -> bool {
        let place = |frame: &Frame| (frame.function, frame.next);
        self.frames.iter().map(place).eq(other.frames.iter().map(place))
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.state, State::Exited)
    }
}
