//! PoCL keeps a value across a barrier by computing it again, and repeats any load in it too. By then the memory may
//! have changed. It also puts barriers of its own into loops. So a load becomes volatile if something that is computed
//! from it lives across a barrier, or in a function with loops across a write.
//!
//! Requires a reducible function.

use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Effects, Flow, Function, Op, Space, Value};
use crate::options::Options;
use crate::util::Table;

pub fn pin_loads(function: &mut Function, _: &Options) {
    let cfg = Cfg::of(function);
    let (defined_in, mut seen) = (function.defining_blocks(), Table::filled(function.insts.len(), false));
    let (mut work, mut leads) = (long_lived(function, &cfg), Table::filled(cfg.blocks(), false));
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut seen[value], true) {
            continue;
        }
        match &mut function[value].op {
            Op::Load { access, .. } if !access.invariant && access.space != Space::Local => access.volatile = true,
            Op::Param {} => {
                let place = function[defined_in[value]].params.iter().position(|&param| param == value);
                for &(from, edge) in &cfg.incoming()[defined_in[value]] {
                    work.extend(place.map(|place| function[from].terminator.edges[edge as usize].arguments[place]));
                }
                // It may become a selection by the conditions that lead here.
                let mut blocks = vec![defined_in[value]];
                while let Some(block) = blocks.pop() {
                    for from in cfg.predecessors(block).filter(|&from| !std::mem::replace(&mut leads[from], true)) {
                        work.extend(function[from].terminator.operand);
                        blocks.push(from);
                    }
                }
            }
            op if op.effects().contains(Effects::WRITES) => {}
            _ => function.operands(value, |operand| work.push(operand)),
        }
    }
}

/// The values that are used in another epoch than they are made in, or in another function.
fn long_lived(function: &Function, cfg: &Cfg) -> Vec<Value> {
    let loops = Loops::new(cfg);
    let has_loops = loops.headers().next().is_some();
    let ends_epoch = |value: Value| match function[value].op {
        Op::WorkgroupBarrier { .. } | Op::Call { .. } => true,
        op => has_loops && op.effects().contains(Effects::WRITES) && op.memory().is_none_or(|it| it.1 != Space::Local),
    };
    let changing = loops.holding(|block| function[block].insts.iter().any(|&value| ends_epoch(value)));
    let (mut made_in, mut left_in) = (Table::filled(function.insts.len(), 0), Table::filled(cfg.blocks(), None));
    let (mut fresh, mut found) = (1u32.., Vec::new());
    for &block in cfg.order() {
        let mut before = cfg.predecessors(block).filter_map(|from| left_in[from]);
        let kept = before.next().filter(|&first| !changing[block] && before.all(|other| other == first));
        let mut epoch = kept.or_else(|| fresh.next()).unwrap_or_default();
        let data = &function[block];
        data.params.iter().for_each(|&param| made_in[param] = epoch);
        for &value in &data.insts {
            let is_call = matches!(function[value].op, Op::Call { .. });
            function.operands(value, |it| found.extend((is_call || made_in[it] != epoch).then_some(it)));
            if ends_epoch(value) {
                epoch = fresh.next().unwrap_or_default();
            }
            made_in[value] = epoch;
        }
        found.extend(
            data.terminator.values().filter(|&it| data.terminator.flow == Flow::Return || made_in[it] != epoch),
        );
        left_in[block] = Some(epoch);
    }
    found
}
