//! Turns the barriers of warpgroups into barriers of their block, where that holds up no thread that another is
//! waiting for. Otherwise they are left to the scheduler.

use super::barriers::keep_step;
use crate::convergence::named_barriers::is_part_of_block;
use crate::ir::{Op, Program, WARPGROUP_COUNT};

pub fn widen(program: &mut Program) {
    let (kernel, workgroup) = (program.kernel(), program.interface.required_block);
    let count = |op: &Op| if let Op::Barrier { count, .. } = *op { Some(kernel.bits(count)) } else { None };
    let is_of_group = |op: &Op| count(op) == Some(Some(WARPGROUP_COUNT.into()));
    if !kernel.has(is_of_group) {
        return;
    }
    let block = program.joined.map_or(workgroup, |joined| joined.required_block);
    let is_whole_block = block.is_some_and(|block| block.iter().product::<u32>() == 128);
    if kernel.has(|op| count(op).is_some_and(is_part_of_block))
        || !(is_whole_block || keep_step(kernel, workgroup, is_of_group))
    {
        return;
    }
    let barriers: Vec<_> = kernel.placed().filter(|&value| is_of_group(&kernel[value].op)).collect();
    let kernel = program.kernel_mut();
    for barrier in barriers {
        if let Op::Barrier { id: zero, count, .. } = &mut kernel[barrier].op {
            *count = *zero;
        }
    }
}
