//! Memory that knows which of its bytes exist, and which have a value that PTX defines.

use std::collections::BTreeMap;
use std::ops::Range;

use ptx_parser::StateSpace;

use crate::value::{Freedom, Value};
use crate::{Error, Mismatch, Result};

/// Unmapped bytes before each allocation, so that an access just past its neighbour is caught.
const GAP: usize = 16;

/// Where the kernel's parameters start. Those of functions are local memory, far below.
pub(crate) const KERNEL_PARAMETERS: u64 = 1 << 30;

/// The state spaces whose generic addresses carry their position here, plus one, in the top byte.
const WINDOWS: [StateSpace; 4] = [StateSpace::Shared, StateSpace::Local, StateSpace::Const, StateSpace::Param];

/// What is added to an address in `space` to make it generic.
pub(crate) fn window(space: StateSpace) -> u64 {
    WINDOWS.iter().position(|&known| known == space).map_or(0, |position| (position as u64 + 1) << 56)
}

/// The state space of a generic address, and the address in that space.
pub(crate) fn locate(generic: u64) -> (StateSpace, u64) {
    let space = WINDOWS.get(((generic >> 56) as usize).wrapping_sub(1)).copied().unwrap_or(StateSpace::Global);
    (space, generic - window(space))
}

/// The bits of a shared address from here on hold the rank of its block in the cluster.
const RANK_SHIFT: u32 = 24;

/// The rank of the block that a shared or generic address belongs to.
pub(crate) fn owner(address: u64) -> u32 {
    address as u32 >> RANK_SHIFT
}

/// The same place in the block of that rank.
pub(crate) fn in_block(address: u64, rank: u32) -> u64 {
    address ^ u64::from((owner(address) ^ rank) << RANK_SHIFT)
}

/// The memory that all blocks share.
pub(crate) struct Memory {
    pub global: Region,
    pub constant: Region,
    pub parameters: Region,
}

impl Default for Memory {
    fn default() -> Self {
        Self { global: Region::at(7 << 40), constant: Region::at(0), parameters: Region::at(KERNEL_PARAMETERS) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Byte {
    Unmapped,
    Exact,
    /// Never written, unspecified, or part of one of [`Region::floats`].
    Open,
}

/// The memory of one state space.
#[derive(Clone, Default)]
pub(crate) struct Region {
    base: u64,
    bytes: Vec<u8>,
    states: Vec<Byte>,
    /// The size and the freedom of each stored float that is not exact, by offset.
    floats: BTreeMap<usize, (usize, Freedom)>,
}

impl Region {
    fn at(base: u64) -> Self {
        Self { base, ..Self::default() }
    }

    /// A copy of the first block's shared memory, for the block of that rank.
    pub fn for_block(&self, rank: u32) -> Self {
        Self { base: in_block(self.base, rank), ..self.clone() }
    }

    /// The address after the last allocation.
    pub fn end(&self) -> u64 {
        self.base + self.bytes.len() as u64
    }

    /// Makes room for `size` bytes with no defined contents.
    pub fn allocate(&mut self, size: usize, alignment: usize) -> u64 {
        let start = (self.bytes.len() + GAP).next_multiple_of(alignment.max(GAP));
        self.bytes.resize(start + size, 0);
        self.states.resize(start, Byte::Unmapped);
        self.states.resize(start + size, Byte::Open);
        self.base + start as u64
    }

    /// Makes room for `contents`.
    pub fn place(&mut self, contents: &[u8], alignment: usize) -> u64 {
        let address = self.allocate(contents.len(), alignment);
        self.initialize(address, contents);
        address
    }

    pub fn initialize(&mut self, address: u64, contents: &[u8]) {
        let start = (address - self.base) as usize;
        self.bytes[start..][..contents.len()].copy_from_slice(contents);
        self.states[start..][..contents.len()].fill(Byte::Exact);
    }

    /// Frees everything from `address` on.
    pub fn release(&mut self, address: u64) {
        let length = (address - self.base) as usize;
        self.bytes.truncate(length);
        self.states.truncate(length);
        self.floats.split_off(&length);
    }

    pub fn bytes(&self, addresses: Range<u64>) -> &[u8] {
        &self.bytes[(addresses.start - self.base) as usize..(addresses.end - self.base) as usize]
    }

    fn offsets(&self, address: u64, size: usize) -> Result<Range<usize>> {
        let start = address.wrapping_sub(self.base) as usize;
        match self.states.get(start..start.saturating_add(size)) {
            _ if !start.is_multiple_of(size) => Err(Error::Undefined(format!("{address:#x} is misaligned"))),
            Some(states) if !states.contains(&Byte::Unmapped) => Ok(start..start + size),
            _ => Err(Error::Undefined(format!("{address:#x} is out of bounds"))),
        }
    }

    pub fn load(&self, address: u64, size: usize) -> Result<Value> {
        let offsets = self.offsets(address, size)?;
        let freedom = match self.floats.get(&offsets.start) {
            _ if !self.states[offsets.clone()].contains(&Byte::Open) => Freedom::None,
            Some(&(stored, freedom)) if stored == size => freedom,
            _ => Freedom::Unspecified,
        };
        Ok(Value { bits: little_endian(&self.bytes[offsets]), freedom })
    }

    pub fn store(&mut self, address: u64, size: usize, value: Value) -> Result<()> {
        let offsets = self.offsets(address, size)?;
        if self.states[offsets.clone()].contains(&Byte::Open) {
            while let Some((&start, _)) =
                self.floats.range(..offsets.end).next_back().filter(|(at, (size, _))| *at + size > offsets.start)
            {
                self.floats.remove(&start);
            }
        }
        if let Freedom::Floats(..) = value.freedom {
            self.floats.insert(offsets.start, (size, value.freedom));
        }
        self.bytes[offsets.clone()].copy_from_slice(&value.bits.to_le_bytes()[..size]);
        self.states[offsets].fill(if value.is_exact() { Byte::Exact } else { Byte::Open });
        Ok(())
    }

    pub fn mismatches(&self, addresses: Range<u64>, actual: &[u8]) -> Vec<Mismatch> {
        let (start, expected) = ((addresses.start - self.base) as usize, self.bytes(addresses));
        assert_eq!(actual.len(), expected.len(), "the buffer has kept its size");
        let (mut mismatches, mut next) = (Vec::new(), 0);
        for offset in (0..actual.len()).filter(|&offset| actual[offset] != expected[offset]) {
            if offset < next {
                continue;
            } else if self.states[start + offset] == Byte::Exact {
                mismatches.push(Mismatch { offset, size: 1 });
            } else if let Some((&at, &(size, freedom))) = self.floats.range(..=start + offset).next_back()
                && at + size > start + offset
            {
                next = at - start + size;
                if !(Value { bits: 0, freedom }).allows(little_endian(&actual[at - start..next])) {
                    mismatches.push(Mismatch { offset: at - start, size });
                }
            }
        }
        mismatches
    }
}

/// The number in up to 16 bytes.
pub fn little_endian(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}
