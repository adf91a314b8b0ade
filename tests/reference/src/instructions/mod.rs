//! What each instruction does, in one file for each family of the instruction table.

mod approximate;
mod barrier;
mod bulk;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod logic;
mod matrix;
mod memory;
mod tensor;
mod tensor_map;
mod video;
mod warp;
mod warpgroup;

use crate::block::Block;
use crate::program::Step;
use crate::{Error, Result};

impl Block<'_> {
    /// Executes an instruction in the current thread, which may then have to wait for others.
    pub(crate) fn execute(&mut self, step: &Step) -> Result<()> {
        let instruction = &step.instruction;
        match step.opcode.form().family {
            "integer" => self.arithmetic(instruction),
            "logic" => self.logic(instruction),
            "float" => self.float(instruction),
            "compare" => self.compare(instruction),
            "convert" | "narrow" => self.convert(instruction),
            "video" => self.video(instruction),
            "movement" => self.movement(instruction),
            "memory" | "atomic" => self.access(instruction),
            "asynchronous" => self.asynchronous(instruction),
            "bulk" => self.bulk(instruction),
            "matrix" => self.matrix(instruction),
            "tensor_core" => self.warpgroup(instruction),
            "control" => self.control(instruction),
            "warp" => self.offer(instruction),
            "barrier" => self.barrier(instruction),
            _ => unsupported(),
        }
    }
}

fn unsupported<T>() -> Result<T> {
    Err(Error::Unsupported("this instruction".into()))
}
