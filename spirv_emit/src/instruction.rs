//! The SPIR-V instruction for each operation that computes.

use passes::ir::{self, Binary, Builtin, Compare, Convert, Element, Reduction, Round, Type, Unary, Value};
use passes::target::Capabilities;
use rspirv::dr::{Builder, Operand};
use rspirv::spirv::{
    BuiltIn, Capability, Decoration, FPRoundingMode, GroupOperation, OpenclStd100Op as Std, PackedVectorFormat, Scope,
    Word,
};

use crate::module::Result;
use crate::writer::Writer;

// Methods of the builder. Each takes the result type, the result id and then the operands.
type OneOperand = fn(&mut Builder, Word, Option<Word>, Word) -> Result<Word>;
type TwoOperands = fn(&mut Builder, Word, Option<Word>, Word, Word) -> Result<Word>;
type GroupArithmetic = fn(&mut Builder, Word, Option<Word>, Word, GroupOperation, Word, Option<Word>) -> Result<Word>;

/// An instruction of the core or of `OpenCL.std`.
enum Opcode<Method> {
    Core(Method),
    Extended(Std),
}
use Opcode::{Core, Extended};

impl Writer<'_> {
    pub fn instruction(&mut self, value: Value) -> Result {
        let function = self.function;
        let ty = function[value].ty;
        match function[value].op {
            ir::Op::Unary { op: Unary::Not, a } if ty == Type::BOOL => self.one_operand(value, Builder::logical_not, a),
            ir::Op::Unary { op, a } => match unary(op) {
                Core(method) => self.one_operand(value, method, a),
                Extended(op) => self.extended(value, op, [a]),
            },
            ir::Op::Binary { op, a, b } => match binary(op, ty) {
                Core(method) => self.two_operands(value, method, a, b),
                Extended(op) => self.extended(value, op, [a, b]),
            },
            ir::Op::Compare { op, a, b } => self.two_operands(value, compare(op), a, b),
            ir::Op::Fma { a, b, c } => self.extended(value, Std::fma, [a, b, c]),
            ir::Op::ByteDot { a_signed, b_signed, a, b } => self.byte_dot(value, [a_signed, b_signed], [a, b]),
            ir::Op::Select { condition, a, b } => {
                let [condition, on_true, on_false] = [condition, a, b].map(|operand| self.id(operand));
                self.define(value, |b, ty, id| b.select(ty, id, condition, on_true, on_false))
            }
            ir::Op::Convert { op, a } => self.convert(value, op, a),
            ir::Op::Vector { items } => {
                let items = self.ids(&function[items]);
                self.define(value, |b, ty, id| b.composite_construct(ty, id, items))
            }
            ir::Op::Extract { lane, vector } => {
                let vector = self.id(vector);
                self.define(value, |b, ty, id| b.composite_extract(ty, id, vector, [lane.into()]))
            }
            ir::Op::Permute { low, high, sources } => {
                let (low, high) = (self.id(low), self.id(high));
                let sources = function[sources].iter().filter_map(|&source| Some(function.bits(source)? as u32));
                self.define(value, |b, ty, id| b.vector_shuffle(ty, id, low, high, sources))
            }
            ir::Op::Builtin { which } => self.builtin(value, which),
            ir::Op::Clock {} => {
                self.module.require_extension(Capability::ShaderClockKHR, "SPV_KHR_shader_clock");
                self.needs.capabilities |= Capabilities::CLOCK;
                let scope = self.module.constant(Type::I32, Scope::Device as u64);
                self.define(value, |b, ty, id| b.read_clock_khr(ty, id, scope))
            }
            ir::Op::Call { callee, arguments } => self.call(value, self.callees[callee], &function[arguments]),
            ir::Op::CallRoutine { routine, variant, arguments } => {
                let (callee, needs) = &self.routines[&(routine, variant)];
                self.needs.include(needs);
                self.call(value, *callee, &function[arguments])
            }
            ir::Op::SubgroupBallot { predicate } => {
                let (scope, predicate) = (self.subgroup(Capability::GroupNonUniformBallot), self.id(predicate));
                let words = self.ty(Type::I32.by(4));
                let ballot = self.builder().group_non_uniform_ballot(words, None, scope, predicate)?;
                self.define(value, |b, ty, id| b.composite_extract(ty, id, ballot, [0]))
            }
            ir::Op::SubgroupShuffle { value: offered, lane } => {
                let scope = self.subgroup(Capability::GroupNonUniformShuffle);
                let (offered, lane) = (self.id(offered), self.id(lane));
                self.define(value, |b, ty, id| b.group_non_uniform_shuffle(ty, id, scope, offered, lane))
            }
            ir::Op::Prefetch { bytes, pointer } => {
                let operands = [self.id(pointer), self.module.constant(Type::I64, bytes.into())].map(Operand::IdRef);
                let set = self.module.opencl_std;
                self.define(value, |b, ty, id| b.ext_inst(ty, id, set, Std::prefetch as Word, operands))
            }
            ir::Op::SubgroupShift { route, distance, value: offered } => {
                let (shift, capability): (Shift, _) = match route {
                    ir::Exchange::Up => {
                        (Builder::group_non_uniform_shuffle_up, Capability::GroupNonUniformShuffleRelative)
                    }
                    ir::Exchange::Down => {
                        (Builder::group_non_uniform_shuffle_down, Capability::GroupNonUniformShuffleRelative)
                    }
                    _ => (Builder::group_non_uniform_shuffle_xor, Capability::GroupNonUniformShuffle),
                };
                let (scope, offered) = (self.subgroup(capability), self.id(offered));
                let distance = self.module.constant(Type::I32, distance.into());
                self.define(value, |b, ty, id| shift(b, ty, id, scope, offered, distance))
            }
            ir::Op::SubgroupReduce { op, value: offered } => {
                let (scope, offered) = (self.subgroup(Capability::GroupNonUniformArithmetic), self.id(offered));
                self.define(value, |b, ty, id| reduction(op)(b, ty, id, scope, GroupOperation::Reduce, offered, None))
            }
            ir::Op::UnitMma { left, right, a, b, c } => self.unit_mma(value, [left, right], [a, b, c]),
            _ => self.memory(value),
        }
    }

    fn one_operand(&mut self, value: Value, method: OneOperand, operand: Value) -> Result {
        let operand = self.id(operand);
        self.define(value, |b, ty, id| method(b, ty, id, operand))
    }

    fn two_operands(&mut self, value: Value, method: TwoOperands, first: Value, second: Value) -> Result {
        let (first, second) = (self.id(first), self.id(second));
        self.define(value, |b, ty, id| method(b, ty, id, first, second))
    }

    fn extended<const N: usize>(&mut self, value: Value, op: Std, operands: [Value; N]) -> Result {
        let (set, operands) = (self.module.opencl_std, operands.map(|operand| Operand::IdRef(self.id(operand))));
        self.define(value, |b, ty, id| b.ext_inst(ty, id, set, op as Word, operands))
    }

    fn byte_dot(&mut self, value: Value, signed: [bool; 2], operands: [Value; 2]) -> Result {
        for capability in [Capability::DotProduct, Capability::DotProductInput4x8BitPacked] {
            self.module.require_extension(capability, "SPV_KHR_integer_dot_product");
        }
        self.needs.capabilities |= Capabilities::BYTE_DOT_PRODUCTS;
        let method = match signed {
            [false, _] => Builder::u_dot,
            [true, false] => Builder::su_dot,
            [true, true] => Builder::s_dot,
        };
        let [x, y] = operands.map(|operand| self.id(operand));
        self.define(value, |b, ty, id| method(b, ty, id, x, y, Some(PackedVectorFormat::PackedVectorFormat4x8Bit)))
    }

    fn call(&mut self, value: Value, callee: Word, arguments: &[Value]) -> Result {
        let arguments = self.ids(arguments);
        self.define(value, |b, ty, id| b.function_call(ty, id, callee, arguments))
    }

    /// The unit takes the product transposed, so that its A is the right factor.
    fn unit_mma(&mut self, value: Value, [left, right]: [Element; 2], operands: [Value; 3]) -> Result {
        use rspirv::spirv::MatrixMultiplyAccumulateOperands as M;
        let capability = Capability::SubgroupMatrixMultiplyAccumulateINTEL;
        self.module.require_extension(capability, "SPV_INTEL_subgroup_matrix_multiply_accumulate");
        self.needs.capabilities |= Capabilities::MATRIX_UNITS;
        let mut flags = match left {
            Element::F16 => M::MATRIX_A_PACKED_FLOAT16_INTEL | M::MATRIX_B_PACKED_FLOAT16_INTEL,
            Element::Bf16 => M::MATRIX_A_PACKED_B_FLOAT16_INTEL | M::MATRIX_B_PACKED_B_FLOAT16_INTEL,
            Element::Tf32 => M::MATRIX_ATF32INTEL | M::MATRIX_BTF32INTEL,
            _ => M::MATRIX_A_PACKED_INT8_INTEL | M::MATRIX_B_PACKED_INT8_INTEL,
        };
        flags.set(M::MATRIX_A_SIGNED_COMPONENTS_INTEL, right.is_signed_integer());
        flags.set(M::MATRIX_B_SIGNED_COMPONENTS_INTEL, left.is_signed_integer());
        let depth = self.module.constant(Type::I32, (8 * left.per_register()).into());
        let [x, y, sums] = operands.map(|operand| self.id(operand));
        self.define(value, |b, ty, id| {
            b.subgroup_matrix_multiply_accumulate_intel(ty, id, depth, y, x, sums, Some(flags))
        })
    }

    fn convert(&mut self, value: Value, op: Convert, source: Value) -> Result {
        let (method, round): (OneOperand, _) = match op {
            Convert::Truncate | Convert::ZeroExtend => (Builder::u_convert, Round::Nearest),
            Convert::SignExtend => (Builder::s_convert, Round::Nearest),
            Convert::Bitcast => (Builder::bitcast, Round::Nearest),
            Convert::FloatResize(round) => (Builder::f_convert, round),
            Convert::SignedToFloat(round) => (Builder::convert_s_to_f, round),
            Convert::UnsignedToFloat(round) => (Builder::convert_u_to_f, round),
            Convert::FloatToSigned => (Builder::convert_f_to_s, Round::Nearest),
            Convert::FloatToUnsigned => (Builder::convert_f_to_u, Round::Nearest),
            Convert::IntToPointer => (Builder::convert_u_to_ptr, Round::Nearest),
            Convert::HalfToF32 => return self.through_half(value, Builder::bitcast, Builder::f_convert, source),
            Convert::F32ToHalf => return self.through_half(value, Builder::f_convert, Builder::bitcast, source),
        };
        self.one_operand(value, method, source)?;
        let mode = match round {
            Round::Nearest => return Ok(()),
            Round::Zero => FPRoundingMode::RTZ,
            Round::Down => FPRoundingMode::RTN,
            Round::Up => FPRoundingMode::RTP,
        };
        let id = self.id(value);
        self.builder().decorate(id, Decoration::FPRoundingMode, [mode.into()]);
        Ok(())
    }

    fn through_half(&mut self, value: Value, to_half: OneOperand, from_half: OneOperand, source: Value) -> Result {
        self.needs.capabilities |= Capabilities::FLOAT16_CONVERSIONS;
        let (ty, source) = (self.module.ty(Type::F16), self.id(source));
        let half = to_half(self.builder(), ty, None, source)?;
        self.define(value, |b, ty, id| from_half(b, ty, id, half))
    }

    fn builtin(&mut self, value: Value, which: Builtin) -> Result {
        let (builtin, axis) = match which {
            Builtin::ThreadId(axis) => (BuiltIn::LocalInvocationId, axis),
            Builtin::BlockSize(axis) => (BuiltIn::WorkgroupSize, axis),
            Builtin::BlockId(axis) => (BuiltIn::WorkgroupId, axis),
            Builtin::GridSize(axis) => (BuiltIn::NumWorkgroups, axis),
            Builtin::FlatThreadId => unreachable!("the block-shape pass replaces the flat thread id"),
        };
        let variable = self.module.builtin(builtin)?;
        self.needs.add_variable(rspirv::spirv::StorageClass::Input, variable);
        let (sizes, size) = (self.ty(Type::I64.by(3)), self.ty(Type::I64));
        let all = self.builder().load(sizes, None, variable, None, [])?;
        let one = self.builder().composite_extract(size, None, all, [axis.into()])?;
        if builtin == BuiltIn::LocalInvocationId && self.options.target.has(Capabilities::VECTORISER) {
            self.assume_small(one)?;
        }
        self.define(value, |b, ty, id| b.u_convert(ty, id, one))
    }

    /// Unless a vectoriser knows that cutting a coordinate to 32 bits loses nothing, it gathers what lies side by
    /// side. The bound is loose on purpose: the true one turns sums into `or`, which Intel's does not follow.
    fn assume_small(&mut self, coordinate: Word) -> Result {
        self.module.require_extension(Capability::ExpectAssumeKHR, "SPV_KHR_expect_assume");
        self.needs.capabilities |= Capabilities::VECTORISER;
        let (ty, bound) = (self.ty(Type::BOOL), self.module.constant(Type::I64, 1 << 16));
        let is_small = self.builder().u_less_than(ty, None, coordinate, bound)?;
        self.builder().assume_true_khr(is_small)
    }

    /// The scope operand of a subgroup instruction.
    fn subgroup(&mut self, capability: Capability) -> Word {
        self.module.require(capability, 3);
        self.module.constant(Type::I32, Scope::Subgroup as u64)
    }
}

type Shift = fn(&mut Builder, Word, Option<Word>, Word, Word, Word) -> Result<Word>;

fn unary(op: Unary) -> Opcode<OneOperand> {
    match op {
        Unary::Not => Core(Builder::not),
        Unary::Popcount => Extended(Std::popcount),
        Unary::LeadingZeros => Extended(Std::clz),
        Unary::FNeg => Core(Builder::f_negate),
        Unary::FAbs => Extended(Std::fabs),
        Unary::Floor => Extended(Std::floor),
        Unary::Ceil => Extended(Std::ceil),
        Unary::Trunc => Extended(Std::trunc),
        Unary::Rint => Extended(Std::rint),
        Unary::Sqrt => Extended(Std::sqrt),
        Unary::Rsqrt => Extended(Std::rsqrt),
        Unary::Exp2 => Extended(Std::exp2),
        Unary::Log2 => Extended(Std::log2),
        Unary::NativeSqrt => Extended(Std::native_sqrt),
        Unary::NativeRsqrt => Extended(Std::native_rsqrt),
        Unary::NativeRecip => Extended(Std::native_recip),
        Unary::NativeExp2 => Extended(Std::native_exp2),
        Unary::NativeLog2 => Extended(Std::native_log2),
    }
}

fn binary(op: Binary, ty: Type) -> Opcode<TwoOperands> {
    match op {
        Binary::And if ty == Type::BOOL => Core(Builder::logical_and),
        Binary::Or if ty == Type::BOOL => Core(Builder::logical_or),
        Binary::Xor if ty == Type::BOOL => Core(Builder::logical_not_equal),
        Binary::Add => Core(Builder::i_add),
        Binary::Sub => Core(Builder::i_sub),
        Binary::Mul => Core(Builder::i_mul),
        Binary::UMulHi => Extended(Std::u_mul_hi),
        Binary::SMulHi => Extended(Std::s_mul_hi),
        Binary::UDiv => Core(Builder::u_div),
        Binary::SDiv => Core(Builder::s_div),
        Binary::URem => Core(Builder::u_mod),
        Binary::SRem => Core(Builder::s_rem),
        Binary::And => Core(Builder::bitwise_and),
        Binary::Or => Core(Builder::bitwise_or),
        Binary::Xor => Core(Builder::bitwise_xor),
        Binary::Shl => Core(Builder::shift_left_logical),
        Binary::LShr => Core(Builder::shift_right_logical),
        Binary::AShr => Core(Builder::shift_right_arithmetic),
        Binary::UMin => Extended(Std::u_min),
        Binary::UMax => Extended(Std::u_max),
        Binary::SMin => Extended(Std::s_min),
        Binary::SMax => Extended(Std::s_max),
        Binary::SAddSat => Extended(Std::s_add_sat),
        Binary::SSubSat => Extended(Std::s_sub_sat),
        Binary::FAdd => Core(Builder::f_add),
        Binary::FSub => Core(Builder::f_sub),
        Binary::FMul => Core(Builder::f_mul),
        Binary::FDiv => Core(Builder::f_div),
        Binary::FMin => Extended(Std::fmin),
        Binary::FMax => Extended(Std::fmax),
        Binary::CopySign => Extended(Std::copysign),
    }
}

fn compare(op: Compare) -> TwoOperands {
    match op {
        Compare::Eq => Builder::i_equal,
        Compare::Ne => Builder::i_not_equal,
        Compare::ULt => Builder::u_less_than,
        Compare::ULe => Builder::u_less_than_equal,
        Compare::SLt => Builder::s_less_than,
        Compare::SLe => Builder::s_less_than_equal,
        Compare::FEq => Builder::f_ord_equal,
        Compare::FNe => Builder::f_ord_not_equal,
        Compare::FLt => Builder::f_ord_less_than,
        Compare::FLe => Builder::f_ord_less_than_equal,
        Compare::FUnorderedEq => Builder::f_unord_equal,
        Compare::FUnorderedNe => Builder::f_unord_not_equal,
        Compare::FUnorderedLt => Builder::f_unord_less_than,
        Compare::FUnorderedLe => Builder::f_unord_less_than_equal,
    }
}

fn reduction(op: Reduction) -> GroupArithmetic {
    match op {
        Reduction::Add => Builder::group_non_uniform_i_add,
        Reduction::And => Builder::group_non_uniform_bitwise_and,
        Reduction::Or => Builder::group_non_uniform_bitwise_or,
        Reduction::Xor => Builder::group_non_uniform_bitwise_xor,
        Reduction::UMin => Builder::group_non_uniform_u_min,
        Reduction::UMax => Builder::group_non_uniform_u_max,
        Reduction::SMin => Builder::group_non_uniform_s_min,
        Reduction::SMax => Builder::group_non_uniform_s_max,
    }
}
