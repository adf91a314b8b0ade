//! Turns the record that a faulting thread leaves into a report.

use std::sync::Arc;

use ptx::host::fault::*;
use rustc_hash::FxHashMap;

use super::{Writers, word};
use crate::memory::Memory;
use crate::{Buffer, Fault, FaultKind, MemoryKind, Result};

pub struct FaultRecord {
    pub buffer: Buffer,
    pub writers: Writers,
    tags: FxHashMap<String, u64>,
    /// Every thread that waits must learn of it, not only the one that read it.
    found: Option<Fault>,
}

impl FaultRecord {
    pub fn new(memory: &Arc<Memory>) -> Result<Self> {
        let buffer = memory.zeroed(MemoryKind::Device, BYTES.into(), 1)?;
        Ok(Self { buffer, writers: Writers::default(), tags: FxHashMap::default(), found: None })
    }

    /// The number that stands for a kernel's name.
    pub fn tag(&mut self, name: &str) -> u64 {
        let next = self.tags.len() as u64;
        self.tags.get(name).copied().unwrap_or_else(|| *self.tags.entry(name.to_owned()).or_insert(next))
    }

    /// The fault, if there has been one. Kernels may be running, so the rest is read only after the kind is there.
    pub fn read(&mut self, memory: &Memory) -> Result<Option<Fault>> {
        if self.writers.settle()?.is_some() {
            let mut kind = [0; 4];
            memory.read(self.buffer.address() + u64::from(KIND), &mut kind)?;
            if let Some(kind) = FaultKind::from_number(u32::from_le_bytes(kind)) {
                let mut record = [0; BYTES as usize];
                memory.read(self.buffer.address(), &mut record)?;
                self.found = Some(Fault { kind, message: self.describe(kind, &record) });
            }
        }
        Ok(self.found.clone())
    }

    fn describe(&self, kind: FaultKind, record: &[u8]) -> String {
        let tagged = self.tags.iter().find(|&(_, &tag)| tag == u64::from(word(record, KERNEL_TAG)));
        let kernel = tagged.map_or("", |(name, _)| name);
        let [block, thread] = [BLOCK, THREAD].map(|start| [0, 4, 8].map(|axis| word(record, start + axis)));
        let detail = word(record, DETAIL);
        let cause = match kind {
            FaultKind::Trap => "it ran `trap`".to_owned(),
            FaultKind::Breakpoint => "it ran `brkpt`, and there is no debugger".to_owned(),
            FaultKind::BadFunctionPointer => {
                "it called through a pointer that is not to a function with the call's parameters".to_owned()
            }
            FaultKind::SurfaceBounds => "an access with `.trap` lay outside its surface".to_owned(),
            FaultKind::AbsentBlocks => {
                "the device did not start all blocks of the cooperative launch at once; try fewer".to_owned()
            }
            FaultKind::StackOverflow => format!(
                "stack overflow; a thread has {detail} bytes, which --stack-bytes or CU_LIMIT_STACK_SIZE can raise"
            ),
            FaultKind::Assertion => {
                let [condition, file, function] =
                    [0, 1, 2].map(|nth| text(&record[(TEXTS + nth * TEXT_BYTES) as usize..]));
                format!("{file}:{detail}: {function}: Assertion `{condition}` failed")
            }
        };
        format!("kernel `{kernel}` stopped in block {block:?}, thread {thread:?}: {cause}")
    }
}

/// The string up to its NUL, with nothing that a terminal would obey.
fn text(bytes: &[u8]) -> String {
    let end = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
    let shown =
        |character: char| if character.is_control() { character.escape_debug().to_string() } else { character.into() };
    String::from_utf8_lossy(&bytes[..end]).chars().map(shown).collect()
}
