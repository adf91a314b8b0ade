//! What a call leads to: a function of the module, one of the device's library, or a dispatcher.
//!
//! No device calls through pointers. All the calls that may reach the same functions share one dispatcher, which takes
//! the pointer after the other arguments and compares it with the address of each.

use ptx_parser::{Diagnostic, FunctionId, Span};

use super::Reached;
use super::abi::Abi;
use super::body::Converted;
use crate::front::link::{Linked, Symbol};
use crate::front::lower::{Unsupported, library};
use crate::host::FaultKind;
use crate::ir::{Block, Builder, Function, Op, Origin, Terminator, Type, Value};
use crate::options::Options;
use crate::transform::calls::faults::fault;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Callee {
    Direct(Symbol<FunctionId>),
    Indirect(Dispatcher),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Dispatcher {
    pub abi: Abi,
    /// The functions that the call names. Without a list, it may reach any whose address is taken.
    pub listed: Option<Vec<Symbol<FunctionId>>>,
}

/// Calls `callee`, which the PTX names at `span`.
pub fn invoke(
    b: &Builder,
    linked: &Linked,
    reached: &mut Reached,
    (callee, span): (Callee, Span),
    arguments: &[Value],
    thread_frame: Option<Value>,
    result: Type,
) -> Converted<Value> {
    if let Callee::Direct(symbol) = callee
        && (linked.function(symbol).body.is_none() || library::overrides(linked.function_name(symbol)))
    {
        let name = linked.function_name(symbol);
        let provided =
            library::call(b, name, arguments, result).ok_or_else(|| linked.missing(name, symbol.unit, span))?;
        let refusal = Diagnostic::unsupported(span, format!("`{name}` is not supported"));
        return provided.map_err(|Unsupported(reason)| Diagnostic { help: reason.map(Into::into), ..refusal });
    }
    let (callee, arguments) =
        (reached.function(callee, span), b.function().list(&[arguments, thread_frame.as_slice()].concat()));
    Ok(b.emit(Op::Call { callee, arguments }, result))
}

impl Dispatcher {
    /// `span` is its first use.
    pub fn build(&self, linked: &Linked, reached: &mut Reached, span: Span, options: &Options) -> Converted<Function> {
        let (types, result) = ([self.abi.parameter_types(false), vec![Type::I64]].concat(), self.abi.result);
        let mut function = Function::new("indirect.call", &types, result);
        function.origin = Origin(span.start);
        let b = Builder::new(&mut function, options);
        let mut arguments = b.params(Block::ENTRY);
        let pointer = arguments.remove(types.len() - 1);
        let frame = linked.thread_frame.as_ref().map(|_| b.function().add_param(Block::ENTRY, Type::I64));
        for &target in self.listed.as_deref().unwrap_or_else(|| linked.address_taken()) {
            if Abi::new(&linked.units[target.unit].module, &linked.function(target).signature) == self.abi {
                let (hit, miss) = (b.add_block(), b.add_block());
                b.terminate(Terminator::branch(b.eq(pointer, linked.function_address(target)), hit, miss));
                b.switch_to(hit);
                let value = invoke(&b, linked, reached, (Callee::Direct(target), span), &arguments, frame, result)?;
                b.terminate(Terminator::ret((result != Type::VOID).then_some(value)));
                b.switch_to(miss);
            }
        }
        fault(&b, FaultKind::BadFunctionPointer);
        Ok(function)
    }
}
