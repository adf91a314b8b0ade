//! The table of operations.

use std::fmt;

use bitflags::bitflags;

use super::attributes::*;
use super::generate::operations;
use super::{
    Clamp, Element, FloatMode, FloatOp, FunctionId, Product, Role, Routine, SharedId, SlotId, Space, Value, WindowId,
};
use crate::host::FaultKind;
use crate::manifest::HiddenArgument;

bitflags! {
    /// What an operation does beside giving its value.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u8 {
        /// It belongs to no block, and may be used anywhere that its operands may.
        const FLOATING = 1 << 0;
        /// Its value depends on memory.
        const READS = 1 << 1;
        /// It must run even if its value is unused.
        const WRITES = 1 << 2;
        /// It involves other threads, so the set of threads that run it must not change.
        const CONVERGENT = 1 << 3;
        /// A pass replaces it before emission.
        const ABSTRACT = 1 << 4;
    }
}

/// Any number of operands, kept in their function's pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct List {
    start: u32,
    len: u32,
}

impl List {
    pub(super) fn new(pool: &mut Vec<Value>, items: &[Value]) -> Self {
        pool.extend_from_slice(items);
        Self { start: (pool.len() - items.len()) as u32, len: items.len() as u32 }
    }

    pub(super) fn range(self) -> std::ops::Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

operations! {
    /// A constant of the instruction's type. Equal constants of a function are one value.
    Const { bits: u64 } () FLOATING;
    /// A parameter of a block, which is this IR's form of a phi.
    Param {} () FLOATING;
    /// A value that has been replaced by another.
    Alias {} (value) FLOATING | ABSTRACT;
    /// A value that is still to be defined, such as an instruction's destination during its lowering.
    Pending {} () FLOATING | ABSTRACT;
    /// The parts of one PTX operand during lowering: a vector, a 128-bit register, a texture address.
    Bundle {} () [items] FLOATING | ABSTRACT;

    Unary { op: Unary } (a);
    /// Both operands have the result's type.
    Binary { op: Binary } (a, b);
    Compare { op: Compare } (a, b);
    /// `a * b + c`, rounded once.
    Fma {} (a, b, c);
    /// A float operation as PTX defines it. Operands that `op` has no use for are zero.
    Float { op: FloatOp, mode: FloatMode } (a, b, c) ABSTRACT;
    /// `Neg`, `Abs`, `Add`, `Mul`, `Fma`, `Min` or `Max` on f16 or f16x2, where `mode.ftz` is about f16 subnormals.
    Half { op: FloatOp, mode: FloatMode, clamp: Clamp } () [operands] ABSTRACT;
    /// The i32 `c` plus the product of each integer in `a` with one in `b`, from its element number `first` on.
    Dot { left: Element, right: Element, first: u8 } (a, b, c) ABSTRACT;
    /// The sum of the four products of the bytes of two i32. Those of `b` are signed only if those of `a` are.
    ByteDot { a_signed: bool, b_signed: bool } (a, b);
    Select {} (condition, a, b);
    Convert { op: Convert } (a);
    Vector {} () [items];
    Extract { lane: u8 } (vector);
    /// Picks lanes from two vectors of one type. Each source is a constant, and counts on through `high`.
    Permute {} (low, high) [sources];
    /// The constant with that i32 index in the table.
    Lookup {} (index) [table];

    /// A coordinate or size of the launch, as an i32.
    Builtin { which: Builtin } ();
    /// An i32 zero of which a driver's compiler knows no bit, nor that it equals one with another `salt`. One that
    /// `varies` seems to differ between threads.
    Opaque { varies: bool, salt: u32 } () ABSTRACT;
    /// The ticks of the device's clock, as an i64.
    Clock {} () READS | WRITES;
    /// The value of an argument that the host adds.
    Hidden { argument: HiddenArgument } () ABSTRACT;
    /// The local address of a variable in the frame, as an i64.
    SlotAddress { slot: SlotId } () ABSTRACT;
    /// The shared address of a variable, as an i64.
    SharedAddress { variable: SharedId } () ABSTRACT;
    /// The shared address of the zeroed memory that a block has for the toolkit's own use, as an i64.
    ReservedAddress {} () ABSTRACT;
    /// How much of that memory the kernel has, as an i32: none, unless it takes the address.
    ReservedBytes {} () ABSTRACT;
    /// An i64 address plus its space's tag.
    ToGeneric { space: Space } (address) ABSTRACT;
    /// An i64 generic address less a space's tag.
    FromGeneric { space: Space } (address) ABSTRACT;
    /// Whether a generic address is in shared or local memory.
    HasTag { space: Space } (address) ABSTRACT;
    /// The local address past the copies of the kernel's parameters, as an i64.
    ArgumentsEnd {} () ABSTRACT;
    /// The lowest local address of the thread's stack, as an i64.
    StackBottom {} () ABSTRACT;
    /// The local address of the last thing on the stack, as an i64.
    StackTop {} () READS | ABSTRACT;
    /// Moves the stack's top until the function returns.
    SetStackTop {} (top) WRITES | ABSTRACT;
    /// A pointer to shared address 0.
    SharedBase {} () ABSTRACT;
    /// A pointer to the start of a window.
    Window { window: WindowId } ();
    /// `pointer + index * stride` for a signed index, with no claim that it stays within an object.
    Offset { stride: u8 } (pointer, index);

    /// The address is an integer in `access.space` until pointer recovery, and a pointer afterwards.
    Load { access: Access } (address) READS;
    Store { access: Access } (address, value) WRITES;
    /// Works on 32 or 64 bits and gives the old value. Operands that `op` has no use for are zero.
    Atomic { op: AtomicOp, access: AtomicAccess } (address, value, expected) READS | WRITES;
    Fence { order: Order, scope: Scope } () WRITES;
    /// Hints that the global memory at a pointer will be read. It need not be valid.
    Prefetch { bytes: u16 } (pointer) WRITES;
    /// Describes the strong access that follows, whatever that is made of, in code that may rely on lock step.
    Announce { space: Space, bytes: u8, writes: bool, volatile: bool } (address) WRITES | ABSTRACT;

    /// Calls a function of the program, which gives at most one value.
    Call { callee: FunctionId } () [arguments] READS | WRITES;
    /// Calls a pure routine, of which a SPIR-V module holds one copy.
    CallRoutine { routine: &'static Routine, variant: u16 } () [arguments];
    /// Calls a routine with effects. It becomes a function of the program.
    CallProcedure { routine: &'static Routine, variant: u16 } () [arguments] READS | WRITES | ABSTRACT;
    /// Tells the host why the thread is about to exit.
    Fault { kind: FaultKind } (number) [texts] READS | WRITES | ABSTRACT;

    /// A PTX barrier. A `count` of zero means every thread that has not exited.
    Barrier { kind: BarrierKind, aligned: bool } (id, count, predicate) WRITES | CONVERGENT | ABSTRACT;
    /// Waits for the lanes in `mask` that have not exited, and works on their `items`.
    Warp { kind: WarpKind, aligned: bool } (mask) [items] WRITES | CONVERGENT | ABSTRACT;
    /// An item of lane `lane` in a [`WarpKind::Share`]. Every lane that shared must run it, before its next
    /// [`Op::Warp`] or [`Op::Barrier`].
    Peek { item: u8 } (share, lane) READS | CONVERGENT | ABSTRACT;
    /// The lanes that run this together.
    ActiveMask {} () READS | CONVERGENT | ABSTRACT;
    /// Waits for the lanes that a warp in lock step would have here, and orders their memory accesses.
    Reconverge {} () WRITES | CONVERGENT | ABSTRACT;

    /// The warp's `a * b + c`, on fragments of tiles. Every lane must run this and the other matrix operations
    /// together.
    Mma { product: Product } (a, b, c) WRITES | CONVERGENT | ABSTRACT;
    /// The same with an A that keeps half of its elements. It takes A, B, C, the metadata and its selector.
    SparseMma { product: Product } () [operands] WRITES | CONVERGENT | ABSTRACT;
    /// The four products of `mma.m8n8k4` on f16, whose fragments have no tiles.
    QuadMma { product: Product, a_by_rows: bool, b_by_columns: bool } (a, b, c) WRITES | CONVERGENT | ABSTRACT;
    /// Loads 1, 2 or 4 tiles of 16-bit elements. Lane `8 * tile + n` gives the i32 shared address of row `n`.
    LoadMatrix { transposed: bool } (row) READS | WRITES | CONVERGENT | ABSTRACT;
    /// Stores them likewise, and orders the warp's memory accesses.
    StoreMatrix { transposed: bool } (row, tiles) WRITES | CONVERGENT | ABSTRACT;
    /// Transposes a tile of 16-bit elements.
    TransposeMatrix {} (tile) WRITES | CONVERGENT | ABSTRACT;
    /// A fragment of a 16 by 8 product, as [`Op::UnitMma`] takes it.
    ToUnit { role: Role, element: Element } (fragment) READS | CONVERGENT | ABSTRACT;
    /// The same of what an [`Op::LoadMatrix`] would give. Two bits of `tiles` choose each of the fragment's registers.
    LoadForUnit { role: Role, element: Element, transposed: bool, tiles: u8 } (row) READS | CONVERGENT | ABSTRACT;
    /// The fragment for what [`Op::UnitMma`] gives.
    FromUnit { element: Element } (sums) READS | CONVERGENT | ABSTRACT;

    /// Lets the other threads of the block run.
    Yield {} () WRITES | CONVERGENT | ABSTRACT;

    /// OpenCL's barrier, which every work-item must reach. It orders shared memory, and perhaps `global` memory.
    WorkgroupBarrier { global: bool } () WRITES | CONVERGENT;
    /// The low 32 bits of a subgroup ballot.
    SubgroupBallot {} (predicate) READS | CONVERGENT;
    SubgroupShuffle {} (value, lane) READS | CONVERGENT;
    /// The `value` of the lane that is `distance` away: `Up`, `Down` or `Butterfly`. Unspecified if there is none.
    SubgroupShift { route: Exchange, distance: u8 } (value) READS | CONVERGENT;
    /// Combines `value` over the active lanes.
    SubgroupReduce { op: Reduction } (value) READS | CONVERGENT;
    /// `a * b + c` on a subgroup's matrix unit, with each operand laid out as its [`Role`] says.
    UnitMma { left: Element, right: Element } (a, b, c) READS | CONVERGENT;
}

impl Op {
    /// Whether it may be dropped, repeated or run by threads that would not have.
    pub fn is_pure(&self) -> bool {
        !self.effects().intersects(Effects::READS | Effects::WRITES | Effects::CONVERGENT)
    }

    /// Whether a loop around it might be waiting for another thread.
    pub fn may_poll(&self) -> bool {
        matches!(self, Self::Atomic { op, access, .. } if *op != AtomicOp::Store && !access.self_sufficient)
    }

    /// Whether it, or a loop around it, may wait for another thread.
    pub fn may_wait(&self) -> bool {
        self.effects().contains(Effects::CONVERGENT) || self.may_poll()
    }

    /// Whether it concerns the convergence passes.
    pub fn synchronises(&self) -> bool {
        self.may_wait() || matches!(self, Self::Fence { .. } | Self::Announce { .. })
    }

    /// The address and state space of a memory access.
    pub fn memory_mut(&mut self) -> Option<(&mut Value, &mut Space)> {
        match self {
            Self::Load { access, address } | Self::Store { access, address, .. } => Some((address, &mut access.space)),
            Self::Atomic { access, address, .. } => Some((address, &mut access.space)),
            Self::Announce { space, address, .. } => Some((address, space)),
            _ => None,
        }
    }

    /// The address and state space of a memory access.
    pub fn memory(mut self) -> Option<(Value, Space)> {
        self.memory_mut().map(|(address, space)| (*address, *space))
    }
}
