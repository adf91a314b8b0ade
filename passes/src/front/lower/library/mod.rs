//! The functions that a module declares and the driver provides.

mod grid;
mod heap;
mod print;

use super::{Lowered, unsupported};
use crate::host::FaultKind;
use crate::ir::{Builder, Routine, Type, Value, Values};
use crate::transform::calls::faults::{Details, fault_with};

/// The start of the names in CUDA's device runtime, as programs and as its headers spell them.
const DEVICE_RUNTIME: [&str; 2] = ["cuda", "__cuda"];

/// Calls the function `name`; `None` if the driver has none of that name.
pub fn call(b: &Builder, name: &str, arguments: &[Value], result: Type) -> Option<Lowered<Value>> {
    const I64: Type = Type::I64;
    let typed = |types: &[Type]| {
        let is_word = |&argument: &Value| matches!(b.ty(argument), Type::I32 | I64);
        if arguments.len() != types.len() || !arguments.iter().all(is_word) || result == Type::BOOL {
            return unsupported("it is declared with other parameters than CUDA gives it");
        }
        Ok(arguments.iter().zip(types).map(|(&argument, &ty)| b.zext(argument, ty)).collect::<Values>())
    };
    let invoke = |routine: &'static Routine, arguments: &[Value], ty| b.call_procedure(routine, 0, arguments, ty);
    let given = match name {
        "vprintf" => typed(&[I64, I64]).map(|all| invoke(&print::VPRINTF, &all, Type::I32)),
        "malloc" => typed(&[I64]).map(|all| invoke(&heap::ALLOCATE, &[all[0], b.i64(1)], I64)),
        "__cuda_syscall_aligned_malloc" | "__nv_aligned_device_malloc" => {
            typed(&[I64, I64]).map(|all| invoke(&heap::ALLOCATE, &all, I64))
        }
        "free" => typed(&[I64]).map(|all| invoke(&heap::FREE, &all, Type::VOID)),
        "__assertfail" => typed(&[I64, I64, Type::I32, I64, I64]).map(|all| {
            fault_with(b, FaultKind::Assertion, Details { number: all[2], texts: [all[0], all[1], all[3]] })
        }),
        "cudaCGGetIntrinsicHandle" => typed(&[Type::I32]).map(|all| grid::handle(b, all[0])),
        "cudaCGSynchronize" | "cudaCGSynchronizeGrid" => {
            typed(&[I64, Type::I32]).map(|all| grid::synchronise(b, all[0]))
        }
        _ if is_device_runtime(name) && (name.contains("Launch") || name.contains("ParameterBuffer")) => {
            unsupported("a kernel cannot launch another kernel on OpenCL or Level Zero")
        }
        _ if is_device_runtime(name) => unsupported("it is part of CUDA's runtime for device-side launches"),
        _ => return None,
    };
    Some(given.map(|value| match (b.ty(value), result) {
        (_, Type::VOID) => value,
        (Type::VOID, _) => b.constant(result, 0),
        _ => b.sext(value, result),
    }))
}

/// Whether [`call`] serves `name` even if a module defines it. The toolkit's `libcudadevrt.a` defines these by means
/// that only NVIDIA's driver has.
pub fn overrides(name: &str) -> bool {
    matches!(name, "cudaCGGetIntrinsicHandle" | "cudaCGSynchronize" | "cudaCGSynchronizeGrid")
}

fn is_device_runtime(name: &str) -> bool {
    let mut rests = DEVICE_RUNTIME.iter().filter_map(|prefix| name.strip_prefix(prefix));
    rests.any(|rest| rest.starts_with(|next: char| next.is_ascii_uppercase()))
}
