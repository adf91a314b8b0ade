//! Writes of one word in a stream's order, and waits for a word to take a value.

use std::thread;
use std::time::Duration;

use crate::error::*;
use crate::memory::{self, MemoryKind, Region};
use crate::process;

/// A wait looks again after a pause that doubles from the first of these to the second.
const PAUSES: [Duration; 2] = [Duration::from_micros(1), Duration::from_micros(500)];

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Write,
    /// Waits until the word has reached the value, counting cyclically.
    WaitForAtLeast,
    WaitForEqual,
    /// Waits until the word and the value have a set bit in common.
    WaitForAnd,
    /// Waits until they have a clear bit in common.
    WaitForNor,
}

/// An operation on a word of 4 or 8 bytes, which was in bounds when it was made.
#[derive(Clone, Copy)]
pub struct ValueOperation {
    action: Action,
    address: u64,
    bytes: usize,
    value: u64,
}

impl ValueOperation {
    pub fn new<T: Into<u64>>(action: Action, address: u64, value: T) -> Result<Self> {
        let bytes = size_of::<T>();
        process::require_ready()?;
        CUDA_ERROR_INVALID_VALUE.unless(address.is_multiple_of(bytes as u64))?;
        Region::holding(address, bytes as u64).map(|_| Self { action, address, bytes, value: value.into() })
    }

    pub(crate) fn waits(&self) -> bool {
        self.action != Action::Write
    }

    pub(crate) fn run(self, stream: &runtime::Stream) -> Result {
        let region = Region::holding(self.address, self.bytes as u64)?;
        if self.waits() {
            // No driver is given a command that waits for the host, so a thread holds the stream up.
            let reader = stream.context().stream()?;
            let wait = move || self.wait(&reader, region.kind).map_err(|error| error.report("a wait for a value"));
            return Ok(stream.call(move |outcome| _ = outcome.map(|()| wait()))?);
        }
        if region.is_buffer {
            return Ok(stream.send(self.address, self.value.to_le_bytes()[..self.bytes].to_vec())?);
        }
        let write = move || memory::access_word(self.address, self.bytes, Some(self.value));
        Ok(stream.call(move |outcome| _ = outcome.map(|()| write()))?)
    }

    /// It gives up if the memory is freed or a kernel faults.
    fn wait(self, reader: &runtime::Stream, kind: MemoryKind) -> Result {
        let mut pause = PAUSES[0];
        while !self.is_met_by(self.read(reader, kind)?) {
            thread::sleep(pause);
            pause = PAUSES[1].min(2 * pause);
        }
        Ok(())
    }

    fn read(self, reader: &runtime::Stream, kind: MemoryKind) -> Result<u64> {
        if kind == MemoryKind::Host {
            reader.synchronize()?;
            return memory::access_word(self.address, self.bytes, None);
        }
        let mut word = [0; 8];
        reader.read(self.address, &mut word[..self.bytes])?;
        Ok(u64::from_le_bytes(word))
    }

    fn is_met_by(self, word: u64) -> bool {
        // In the high bits, one test serves both widths.
        let high = |bits: u64| bits << (64 - 8 * self.bytes);
        match self.action {
            Action::Write => true,
            Action::WaitForAtLeast => high(word.wrapping_sub(self.value)).cast_signed() >= 0,
            Action::WaitForEqual => word == self.value,
            Action::WaitForAnd => word & self.value != 0,
            Action::WaitForNor => high(!(word | self.value)) != 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::*;

    #[test]
    fn conditions_see_only_the_width_of_their_word() {
        for (action, bytes, value, meets, misses) in [
            (WaitForAtLeast, 4, 0xFFFF_FFF0, 3, 0xFFFF_FFEF),
            (WaitForAtLeast, 8, 0xFFFF_FFF0, 1 << 32, 3),
            (WaitForEqual, 8, 1 << 32, 1 << 32, 0),
            (WaitForAnd, 4, 6, 12, 9),
            (WaitForNor, 4, 0xFFFF_FFF0, 7, 15),
        ] {
            let wait = ValueOperation { action, address: 0, bytes, value };
            assert!(wait.is_met_by(meets) && !wait.is_met_by(misses), "{value:#x}");
        }
    }
}
