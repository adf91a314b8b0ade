//! The small IR between PTX and SPIR-V.

mod arguments;
mod attributes;
mod builder;
mod entity;
mod float;
pub(crate) mod fold;
mod function;
mod op;
mod print;
mod program;
mod rewrite;
mod routine;
mod shorthands;
mod types;
mod verify;

pub use arguments::argument_word;
pub use attributes::*;
pub use builder::{Builder, Operand, Values};
pub use entity::{Block, Entity, FunctionId, SharedId, SlotId, Table, Value, Variable, WindowId};
pub use float::{Approximation, FloatMode, FloatOp};
pub use function::{Arguments, BlockData, Edge, Flow, Function, Inst, Origin, Slot, Terminator};
pub use op::{Effects, List, Op};
pub use program::{Program, SharedVariable, Window};
pub use routine::Routine;
pub use types::{Space, Type};
