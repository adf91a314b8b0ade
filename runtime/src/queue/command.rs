//! What a queue is given. A command owns its arguments, since it may reach the driver after its caller has returned.

use std::slice;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Point;
use crate::Result;
use crate::backend::{self, Value};

/// Where the device is the host, a copy or a fill of up to this many bytes is quicker done than handed to a driver.
const HOST_BYTES: usize = 256 << 10;

/// See [`backend::Queue`] for what each requires.
pub(crate) enum Command {
    Copy {
        to: u64,
        from: u64,
        len: usize,
    },
    Fill {
        to: u64,
        pattern: Vec<u8>,
        len: usize,
    },
    Launch {
        program: SharedProgram,
        arguments: Vec<Argument>,
        grid: [u32; 3],
        block: [u32; 3],
    },
    Wait(Point),
    /// Is called on another thread when its turn has come, and may take its time.
    Later(Box<dyn FnOnce() -> Result<Command> + Send>),
}

impl Command {
    pub(super) fn waits_for_host(&self) -> bool {
        match self {
            Self::Wait(point) => !point.is_submitted(),
            other => matches!(other, Self::Later(_)),
        }
    }

    /// Does it on this thread if it is a small copy or fill, and says whether it was.
    ///
    /// # Safety
    /// As for [`Queue::submit`](super::Queue::submit), and the host can address the memory.
    pub(super) unsafe fn run_on_host(&self) -> bool {
        // SAFETY: The caller's promise.
        unsafe {
            match *self {
                Self::Copy { to, from, len: len @ ..=HOST_BYTES } => std::ptr::copy(from as *const u8, to as _, len),
                Self::Fill { to, ref pattern, len: len @ ..=HOST_BYTES } => match pattern[..] {
                    [a, b] => slice::from_raw_parts_mut(to as _, len / 2).fill([a, b]),
                    [a, b, c, d] => slice::from_raw_parts_mut(to as _, len / 4).fill([a, b, c, d]),
                    _ => std::ptr::write_bytes(to as *mut u8, pattern[0], len),
                },
                _ => return false,
            }
        }
        true
    }

    /// Makes the command for each piece of a copy, from its offset and its length.
    pub fn copier(to: u64, from: u64) -> impl Fn(u64, usize) -> Self {
        move |offset, len| Self::Copy { to: to + offset, from: from + offset, len }
    }
}

type SharedProgram = Arc<Mutex<Box<dyn backend::Program>>>;

/// A [`Value`] that owns its bytes.
pub(crate) enum Argument {
    /// Up to eight bytes, and their number.
    Word([u8; 8], usize),
    Bytes(Vec<u8>),
    Other(Value<'static>),
}

impl Argument {
    pub(super) fn value(&self) -> Value<'_> {
        match self {
            Self::Word(word, len) => Value::Bytes(&word[..*len]),
            Self::Bytes(bytes) => Value::Bytes(bytes),
            Self::Other(value) => *value,
        }
    }
}

impl From<Value<'_>> for Argument {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Bytes(bytes) if bytes.len() <= 8 => {
                let mut word = [0; 8];
                word[..bytes.len()].copy_from_slice(bytes);
                Self::Word(word, bytes.len())
            }
            Value::Bytes(bytes) => Self::Bytes(bytes.to_vec()),
            Value::Pointer(address) => Self::Other(Value::Pointer(address)),
            Value::LocalMemory(bytes) => Self::Other(Value::LocalMemory(bytes)),
        }
    }
}
