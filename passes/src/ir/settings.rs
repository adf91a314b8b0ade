//! The flags and the interface of a program as lines of its text: `name = value`, with the value in RON.

use std::fmt::{self, Formatter};

use serde::Serialize;

use super::Program;
use crate::manifest::{Kernel, Strategy};
use crate::util::Table;

/// Each entry reads `name = default`. A field that is not listed does not compile.
macro_rules! settings {
    (Program { $($flag:ident = $flag_default:expr,)* } Kernel { $($field:ident = $default:expr,)* }) => {
        impl Program {
            /// Without functions, and with each setting as it is unless the text says otherwise.
            pub(super) fn blank() -> Self {
                Self {
                    functions: Table::default(),
                    shared: Table::default(),
                    windows: Table::default(),
                    $($flag: $flag_default,)*
                    // No pass reads the first two.
                    interface: Kernel { name: String::new(), arguments: Vec::new(), $($field: $default,)* },
                }
            }

            pub(super) fn write_settings(&self, f: &mut Formatter<'_>) -> fmt::Result {
                let blank = Self::blank();
                $(write_setting(f, stringify!($flag), &self.$flag, &blank.$flag)?;)*
                $(write_setting(f, stringify!($field), &self.interface.$field, &blank.interface.$field)?;)*
                Ok(())
            }

            /// Gives `None` for an unknown name or an unfit value.
            pub(super) fn set(&mut self, name: &str, value: &str) -> Option<()> {
                match name {
                    $(stringify!($flag) => self.$flag = ron::from_str(value).ok()?,)*
                    $(stringify!($field) => self.interface.$field = ron::from_str(value).ok()?,)*
                    _ => return None,
                }
                Some(())
            }
        }
    };
}

settings! {
    Program {
        stack_bytes = None,
        may_fault = false,
        lock_step = false,
        reserves_shared_memory = false,
        was_irreducible = false,
        scalar = false,
        needs_registers = false,
        joined = None,
    }
    Kernel {
        hidden_arguments = Vec::new(),
        shared_bytes = 0,
        scratch_bytes = 0,
        local_bytes = 0,
        required_block = None,
        max_threads = 1024,
        cluster = Default::default(),
        flattened = false,
        subgroup_size = None,
        strategy = Strategy::Direct,
        strategy_reason = String::new(),
        capabilities = Default::default(),
    }
}

fn write_setting<T: PartialEq + Serialize>(f: &mut Formatter<'_>, name: &str, value: &T, default: &T) -> fmt::Result {
    if value == default {
        return Ok(());
    }
    writeln!(f, "{name} = {}", ron::to_string(value).map_err(|_| fmt::Error)?)
}
