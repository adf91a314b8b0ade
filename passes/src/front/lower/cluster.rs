//! A block's place in its cluster, and the addresses of the cluster's shared memory.
//!
//! The blocks' shared memories lie one after the other, by rank. As in PTX, a block's own addresses are then valid in
//! the whole cluster.

use crate::ir::{Builder, Builtin, SharedId, Space, Type, Value};
use crate::transform::memory::reserved::shared_stride;

/// The clusters that a kernel is translated for.
#[derive(Clone, Copy)]
pub struct Cluster {
    /// `None` for a launch without clusters, in which each block is one.
    pub shape: Option<[u32; 3]>,
    /// The start of dynamic shared memory, if there are several blocks.
    pub dynamic: Option<SharedId>,
}

impl Cluster {
    /// The number of blocks along an axis.
    pub fn size(self, axis: u8) -> u32 {
        self.shape.map_or(1, |shape| shape[usize::from(axis)])
    }

    pub fn blocks(self) -> u32 {
        (0..3).map(|axis| self.size(axis)).product()
    }

    /// This block's coordinate in its cluster.
    pub fn coordinate(self, b: &Builder, axis: u8) -> Value {
        if self.size(axis) == 1 { b.i32(0) } else { b.urem(b.builtin(Builtin::BlockId(axis)), self.size(axis)) }
    }

    pub fn rank(self, b: &Builder) -> Value {
        (0..3).rfold(b.i32(0), |rank, axis| b.add(b.mul(rank, self.size(axis)), self.coordinate(b, axis)))
    }

    fn stride(self, b: &Builder) -> Option<Value> {
        self.dynamic.map(|dynamic| shared_stride(b, dynamic))
    }

    /// The address of this block's copy of what the first block has at `address`.
    pub fn own(self, b: &Builder, address: Value) -> Value {
        self.stride(b).map_or(address, |stride| b.add(address, b.zext(b.mul(self.rank(b), stride), b.ty(address))))
    }

    /// The rank of the block that a shared or generic address belongs to.
    pub fn owner(self, b: &Builder, address: Value) -> Value {
        const { assert!(Space::Shared.tag() as u32 == 0) };
        self.stride(b).map_or(b.i32(0), |stride| b.udiv(b.zext(address, Type::I32), stride))
    }

    /// The same place in the block of another rank.
    pub fn map(self, b: &Builder, address: Value, rank: Value) -> Value {
        let Some(stride) = self.stride(b) else { return address };
        b.add(address, b.sext(b.mul(b.sub(rank, self.owner(b, address)), stride), b.ty(address)))
    }

    /// Runs `body` for each block in `mask`, with what maps an address there. Without a mask, it runs once, and
    /// addresses stay as they are.
    pub fn multicast(self, b: &Builder, mask: Option<Value>, body: impl FnOnce(&dyn Fn(Value) -> Value)) {
        let Some(mask) = mask else { return body(&|address| address) };
        b.count(self.blocks(), [], |rank, []| {
            b.when(b.any_bits(b.lshr(mask, rank), 1), || body(&|address| self.map(b, address, rank)));
            []
        });
    }
}
