//! Traps, and hints to debuggers and schedulers. Branches and calls belong to SSA conversion.

use ptx_parser::Instruction;

use super::{Lowered, Site, UNTRANSLATED, mbarrier, shared_address};
use crate::host::FaultKind;
use crate::ir::{Builder, Space, Type, Value};
use crate::transform::calls::faults::fault;

pub fn lower(b: &Builder, instruction: &Instruction<Value>, site: &Site) -> Lowered {
    match *instruction {
        Instruction::Trap(_) => fault(b, FaultKind::Trap),
        Instruction::Brkpt(_) => fault(b, FaultKind::Breakpoint),
        // A sleep may last no time at all, and the loop around it yields anyway if it polls.
        Instruction::Nanosleep(_)
        | Instruction::Pmevent(_)
        | Instruction::Setmaxnreg(_)
        | Instruction::TraceMark(_) => {}
        // Launches never overlap, so the grids that this one depends on have finished.
        Instruction::Griddepcontrol(_) => {}
        // A request to cancel a cluster may fail, and here it always does. The response is all zeros.
        Instruction::ClusterTryCancel(i) => {
            let respond = |place: &dyn Fn(Value) -> Value| {
                let [response, barrier] = [i.response, i.barrier].map(|at| place(shared_address(b, i.space, at)));
                b.store(Space::Shared, response, b.vector(&[b.i32(0); 4]));
                mbarrier::complete_bytes(b, barrier, b.i32(Type::I32.by(4).bytes()));
            };
            site.cluster.multicast(b, i.multicast.then(|| b.i32(-1)), respond);
        }
        Instruction::ClusterQueryCancel(i) => b.define_all(i.d, b.items(i.d).into_iter().map(|part| b.like(part, 0))),
        _ => return UNTRANSLATED,
    }
    Ok(())
}
