//! SSA conversion: takes a kernel and the functions that it reaches from typed PTX to the IR.
//!
//! Guards, the carry flag, relaxed widths, vector operands and symbols are dealt with here, by the operands'
//! descriptors, so that [`crate::front::lower`] sees only values. Requires checked modules.

mod abi;
mod body;
mod callees;
mod calls;
mod interface;
mod operands;
mod registers;
mod symbols;

use ptx_parser::{Diagnostic, Span, VariableId};
use rustc_hash::FxHashMap;

use self::callees::Callee;
use crate::front::link::{Linked, Symbol};
use crate::front::lower::cluster::Cluster;
use crate::front::lower::special::Shapes;
use crate::front::lower::strong;
use crate::ir::{FunctionId, Program, SharedId, SharedVariable};
use crate::manifest;
use crate::options::Options;
use crate::util::{Entity, Table};

pub fn convert(
    linked: &Linked,
    kernel: Symbol<ptx_parser::FunctionId>,
    options: &Options,
) -> Result<Program, Diagnostic> {
    let interface = interface::describe(linked, kernel, options)?;
    let mut reached = Reached::default();
    reached.function(Callee::Direct(kernel), Span::default());
    let dynamic = (interface.cluster.blocks() > 1).then(|| reached.dynamic_start());
    let shapes =
        Shapes { block: interface.required_block, cluster: Cluster { shape: interface.cluster.shape, dynamic } };
    let mut functions = Table::default();
    while let Some((callee, span)) = reached.functions.get(functions.len()).cloned() {
        functions.push(match callee {
            Callee::Direct(symbol) => body::convert(linked, symbol, &mut reached, shapes, options)?,
            Callee::Indirect(dispatcher) => dispatcher.build(linked, &mut reached, span, options)?,
        });
    }
    if dynamic.is_some() && reached.shared.values().any(|variable| variable.align > manifest::Cluster::SHARED_ALIGN) {
        let message = format!(
            "in a cluster, a shared variable may be aligned to at most {} bytes",
            manifest::Cluster::SHARED_ALIGN
        );
        return Err(Diagnostic::unsupported(linked.units[kernel.unit].span(linked.function(kernel).span), message));
    }
    Ok(Program {
        functions,
        shared: reached.shared,
        windows: Table::default(),
        stack_bytes: None,
        may_fault: false,
        lock_step: linked.units.iter().any(|unit| strong::runs_in_lock_step(&unit.module)),
        reserves_shared_memory: false,
        was_irreducible: false,
        scalar: false,
        needs_registers: false,
        joined: None,
        interface,
    })
}

/// The functions and shared variables that the code converted so far refers to.
#[derive(Default)]
struct Reached {
    /// Each with the place of its first call.
    functions: Vec<(Callee, Span)>,
    function_ids: FxHashMap<Callee, FunctionId>,
    shared: Table<SharedId, SharedVariable>,
    /// `None` stands for the start of dynamic shared memory.
    shared_ids: FxHashMap<Option<Symbol<VariableId>>, SharedId>,
}

impl Reached {
    fn function(&mut self, callee: Callee, span: Span) -> FunctionId {
        *self.function_ids.entry(callee).or_insert_with_key(|callee| {
            self.functions.push((callee.clone(), span));
            FunctionId::new(self.functions.len() - 1)
        })
    }

    fn dynamic_start(&mut self) -> SharedId {
        self.shared(None, SharedVariable { size: None, align: 1 })
    }

    fn shared(&mut self, symbol: Option<Symbol<VariableId>>, variable: SharedVariable) -> SharedId {
        *self.shared_ids.entry(symbol).or_insert_with(|| self.shared.push(variable))
    }
}
