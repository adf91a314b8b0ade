//! The constant attributes of operations. `Debug` writes them in the IR's text, and `Deserialize` reads them back.

use std::fmt;

use serde::Deserialize;

use super::{Space, Type};

/// An operation on one value. Float results are as accurate as OpenCL requires, and no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Unary {
    /// Of an integer or a bool.
    Not,
    Popcount,
    /// Gives the width for zero.
    LeadingZeros,
    FNeg,
    FAbs,
    Floor,
    Ceil,
    Trunc,
    /// To the nearest integer, ties to even.
    Rint,
    Sqrt,
    Rsqrt,
    Exp2,
    Log2,
    NativeSqrt,
    NativeRsqrt,
    NativeRecip,
    NativeExp2,
    NativeLog2,
}

/// An operation on two values. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    UMulHi,
    SMulHi,
    /// The divisor of these four must not be zero, nor the signed quotient overflow.
    UDiv,
    SDiv,
    URem,
    SRem,
    /// These three take bools too.
    And,
    Or,
    Xor,
    /// The result of these three is unspecified unless the amount is below the width.
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
    SAddSat,
    SSubSat,
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// These two skip a NaN, and may order the zeros either way.
    FMin,
    FMax,
    CopySign,
}

/// A comparison. Those on floats are false for a NaN unless named `Unordered`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Compare {
    Eq,
    Ne,
    ULt,
    ULe,
    SLt,
    SLe,
    FEq,
    FNe,
    FLt,
    FLe,
    FUnorderedEq,
    FUnorderedNe,
    FUnorderedLt,
    FUnorderedLe,
}

/// How a conversion rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Round {
    Nearest,
    Zero,
    Down,
    Up,
}

/// A change of type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Convert {
    Truncate,
    ZeroExtend,
    SignExtend,
    Bitcast,
    /// Between f32 and f64.
    FloatResize(Round),
    SignedToFloat(Round),
    UnsignedToFloat(Round),
    /// These two round toward zero; the result is unspecified if it does not fit.
    FloatToSigned,
    FloatToUnsigned,
    /// From the i16 that holds an f16. Needs [`FLOAT16_CONVERSIONS`](crate::target::Capabilities).
    HalfToF32,
    /// To the i16 that holds the nearest f16. Needs [`FLOAT16_CONVERSIONS`](crate::target::Capabilities).
    F32ToHalf,
    /// From a device address.
    IntToPointer,
}

/// A coordinate or size of the launch; the number is the axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Builtin {
    ThreadId(u8),
    BlockSize(u8),
    BlockId(u8),
    GridSize(u8),
    /// The thread's place in its block, `x` varying fastest. A pass replaces it before emission.
    FlatThreadId,
}

/// How a load or store reaches memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    /// The address is a multiple of this.
    pub align: u8,
    /// Nothing writes this memory while the kernel runs.
    pub invariant: bool,
    /// The driver must make the access as written.
    pub volatile: bool,
}

impl Access {
    /// Of a naturally aligned `ty`.
    pub const fn plain(space: Space, ty: Type) -> Self {
        Self { space, align: ty.bytes() as u8, invariant: false, volatile: false }
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}.align{}", self.space, self.align)?;
        f.write_str(if self.invariant { ".invariant" } else { "" })?;
        f.write_str(if self.volatile { ".volatile" } else { "" })
    }
}

/// How an atomic reaches memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AtomicAccess {
    pub space: Space,
    pub order: Order,
    pub scope: Scope,
    /// A loop around it ends whatever the kernel's other threads are waiting for, so it need not yield to them.
    pub self_sufficient: bool,
}

impl AtomicAccess {
    /// Atomic across the device, and ordering nothing else.
    pub const fn relaxed(space: Space) -> Self {
        Self { space, order: Order::Relaxed, scope: Scope::Device, self_sufficient: false }
    }

    /// The same, for code that never waits for another thread.
    pub const fn self_sufficient(space: Space) -> Self {
        Self { self_sufficient: true, ..Self::relaxed(space) }
    }
}

impl fmt::Debug for AtomicAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}.{:?}.{:?}", self.space, self.order, self.scope)?;
        f.write_str(if self.self_sufficient { ".self_sufficient" } else { "" })
    }
}

/// What an atomic does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum AtomicOp {
    Load,
    Store,
    Exchange,
    CompareExchange,
    Add,
    And,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
    /// Needs a capability for its type and space. The device may flush subnormals.
    FAdd,
}

impl AtomicOp {
    /// The operation that makes the new value from the old one and the operand.
    pub fn arithmetic(self) -> Option<Binary> {
        Some(match self {
            Self::Load | Self::Store | Self::Exchange | Self::CompareExchange => return None,
            Self::Add => Binary::Add,
            Self::And => Binary::And,
            Self::Or => Binary::Or,
            Self::Xor => Binary::Xor,
            Self::UMin => Binary::UMin,
            Self::UMax => Binary::UMax,
            Self::SMin => Binary::SMin,
            Self::SMax => Binary::SMax,
            Self::FAdd => Binary::FAdd,
        })
    }
}

/// What an atomic or a fence orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

/// The threads that an atomic or a fence concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
pub enum Scope {
    Block,
    Device,
    System,
}

/// The `count` of an [`Op::Barrier`](super::Op::Barrier) that stands for the cluster's barrier. There, a thread that
/// waits does not arrive by it.
pub const CLUSTER_COUNT: u32 = 2048;
/// The `count` that stands for the four warps of the thread's warpgroup. Both go with an `id` of zero.
pub const WARPGROUP_COUNT: u32 = CLUSTER_COUNT + 32;

/// What a thread does at a PTX barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum BarrierKind {
    /// Waits.
    Sync,
    /// Counts as arrived, and goes on.
    Arrive,
    /// Waits, and gives the i32 number of arrived threads whose predicate is true.
    Count,
}

/// What the lanes of a warp do once they have met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum WarpKind {
    /// Orders their memory accesses.
    Sync,
    /// Offers i32 items to [`Op::Peek`](super::Op::Peek).
    Share(Exchange),
    /// Gives the lanes whose one bool item is true.
    Ballot,
    /// Gives the lanes whose one i32 item equals this lane's.
    Match,
    /// Combines their one i32 item.
    Reduce(Reduction),
}

/// The kinds of sharing. Lanes meet only at operations of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Exchange {
    Up,
    Down,
    Butterfly,
    Indexed,
    Matrix,
}

/// An associative operation on i32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Reduction {
    Add,
    And,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
}

impl Reduction {
    pub const ALL: [Self; 8] =
        [Self::Add, Self::And, Self::Or, Self::Xor, Self::UMin, Self::UMax, Self::SMin, Self::SMax];

    /// The operation, and the operand that leaves the other unchanged.
    pub fn step(self) -> (Binary, u32) {
        match self {
            Self::Add => (Binary::Add, 0),
            Self::And => (Binary::And, u32::MAX),
            Self::Or => (Binary::Or, 0),
            Self::Xor => (Binary::Xor, 0),
            Self::UMin => (Binary::UMin, u32::MAX),
            Self::UMax => (Binary::UMax, 0),
            Self::SMin => (Binary::SMin, i32::MAX as u32),
            Self::SMax => (Binary::SMax, i32::MIN as u32),
        }
    }
}
