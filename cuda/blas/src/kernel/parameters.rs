//! Declares a kernel's parameters once, for the host that packs them and for the code that loads them.

use super::{Code, Value};

pub trait Pack {
    fn pack(&self, bytes: &mut Vec<u8>);
}

pub trait Declare<'a> {
    fn declare(code: &'a Code, name: &str) -> Self;
}

impl Pack for i64 {
    fn pack(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.to_le_bytes());
    }
}

impl<'a> Declare<'a> for Value<'a> {
    fn declare(code: &'a Code, name: &str) -> Self {
        code.parameter(name)
    }
}

/// Defines structures over `T`, which is `i64` on the host and a [`Value`] in a kernel.
macro_rules! parameters {
    ($($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<T = i64> {
            $($(#[$doc])* pub $field: $ty,)*
        }

        impl $crate::kernel::Pack for $name {
            fn pack(&self, bytes: &mut Vec<u8>) {
                $(self.$field.pack(bytes);)*
            }
        }

        impl<'a> $crate::kernel::Declare<'a> for $name<$crate::kernel::Value<'a>> {
            fn declare(code: &'a $crate::kernel::Code, name: &str) -> Self {
                Self { $($field: $crate::kernel::Declare::declare(code, &format!("{name}_{}", stringify!($field))),)* }
            }
        }
    )*};
}

pub(crate) use parameters;
