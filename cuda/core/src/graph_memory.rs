//! The memory of allocation nodes. It is allocated with its node, so that its address is fixed, and stays as long as a
//! graph has the node or the program has the allocation. Launches and frees only say whether the program has it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::context::Context;
use crate::error::*;
use crate::memory::{self, Lease, MemoryKind, Region};

pub struct GraphMemory {
    pub address: u64,
    pub len: u64,
    lease: Lease,
}

struct Ledger {
    known: BTreeMap<u64, Weak<GraphMemory>>,
    bytes: u64,
    most_bytes: u64,
}

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger { known: BTreeMap::new(), bytes: 0, most_bytes: 0 });

/// What launches have allocated, and nothing has freed since.
static HANDED_OUT: Mutex<BTreeMap<u64, Arc<GraphMemory>>> = Mutex::new(BTreeMap::new());

impl GraphMemory {
    pub fn new(context: &Context, len: u64) -> Result<Arc<Self>> {
        let address = memory::allocate(context, MemoryKind::Device, len, 0)?;
        let made = Arc::new(Self { address, len, lease: Lease::of(address)? });
        let mut ledger = LEDGER.lock();
        ledger.known.insert(address, Arc::downgrade(&made));
        ledger.bytes += len;
        ledger.most_bytes = ledger.most_bytes.max(ledger.bytes);
        Ok(made)
    }

    /// After a reset, other memory may have the address.
    pub fn at(address: u64) -> Option<Arc<Self>> {
        let known = LEDGER.lock().known.get(&address)?.upgrade()?;
        known.lease.is_of(&Region::find(address)?).then_some(known)
    }

    pub(crate) fn is_handed_out(self: &Arc<Self>) -> bool {
        HANDED_OUT.lock().get(&self.address).is_some_and(|other| Arc::ptr_eq(self, other))
    }

    pub(crate) fn hand_out(self: &Arc<Self>) {
        HANDED_OUT.lock().insert(self.address, self.clone());
    }

    pub(crate) fn take_back(&self) -> Result {
        CUDA_ERROR_INVALID_VALUE.unless(HANDED_OUT.lock().remove(&self.address).is_some())
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        let mut ledger = LEDGER.lock();
        ledger.known.extract_if(self.address..=self.address, |_, known| known.strong_count() == 0).next();
        ledger.bytes -= self.len;
    }
}

/// The bytes that allocation nodes hold, and the most that they have held.
pub fn usage() -> [u64; 2] {
    let ledger = LEDGER.lock();
    [ledger.bytes, ledger.most_bytes]
}

pub fn reset_most_bytes() {
    let mut ledger = LEDGER.lock();
    ledger.most_bytes = ledger.bytes;
}

/// Frees any device or managed memory, as [`memory::free`] does.
pub fn free_any(address: u64) -> Result {
    GraphMemory::at(address).map_or_else(|| memory::free(address), |memory| memory.take_back())
}
