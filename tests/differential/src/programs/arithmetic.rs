//! Statements that compute in registers.

use super::frame::{RECORD, SLOTS};
use super::generator::{Generator, Scope, float_bits};
use crate::tree::Statement;

/// These keep what a register held, so that earlier statements stay alive without a checksum.
pub const UPDATES: &[&str] = &[
    "mad.lo.u32 %r0, %r0, <3/5/256/65536>, <1/2/%uniform>;",
    "mad.lo.u32 %r0, %r0, <3/5/7>, $r;",
    "<add.u32/xor.b32/or.b32> %r0, %r0, <1/6/%uniform>;",
    "<add.u32/and.b32/or.b32/mul.lo.u32/min.u32/shl.b32> %r0, %r0, %r1;",
    "mad.lo.u32 %r0, %r0, %r0, <1/%r1>;",
    "mad.lo.u64 %d0, %d0, <3/5/0x100000000>, <0/1/$d>;",
    "mad.lo.u16 %h0, %h0, <3/5>, <1/$h>;",
    "setp.<lt/ge>.xor.u32 %p0, $R, $r, %p0;",
];

const INTEGER: &[&str] = &[
    "?<add/sub/mul.lo/mul.hi/min/max>.<u32/s32> #R, $r, $r;",
    "?<add/sub/mul.lo>.s32 #R, $R, $r;",
    "?<add/sub/mul.lo/mul.hi/min/max>.<u64/s64> #D, $d, $d;",
    "?<add/sub/mul.lo/mul.hi/min/max>.<u16/s16> #H, $h, $h;",
    "?<add/sub>.sat.s32 #R, $r, $r;",
    "?<mad.lo/mad.hi/mad24.lo/sad>.<u32/s32> #R, $r, $r, $r;",
    "?mad.<lo/hi>.<u64/s64> #D, $d, $d, $d;",
    "?mul.wide.<u32/s32> #D, $r, $r;",
    "?mad.wide.<u32/s32> #D, $r, $r, $d;",
    "?mad.wide.<u16/s16> #R, $h, $h, $r;",
    "?<neg.s32/abs.s32/not.b32/cnot.b32/popc.b32/clz.b32/brev.b32/bfind.u32/bfind.shiftamt.s32> #R, $R;",
    "?<neg.s64/abs.s64/not.b64/brev.b64> #D, $D;",
    "?<popc.b64/clz.b64/bfind.s64> #R, $D;",
    "?<and/or/xor>.b32 #R, $r, $r;",
    "?<and/or/xor>.b64 #D, $d, $d;",
    "?<and/or/xor>.b16 #H, $h, $h;",
    "?<shl.b32/shr.u32/shr.s32> #R, $r, <$r/1/5/16/24/31/32>;",
    "?<shl.b64/shr.u64/shr.s64> #D, $d, <$r/2/31/32/33/63/64>;",
    "?<shl.b16/shr.u16/shr.s16> #H, $h, <$r/1/8/15/16>;",
    "and.b32 %t0, $R, <15/31/63>; ?<shl.b32/shr.u32/shr.s32> #R, $r, %t0;",
    "<and.b32/or.b32/shr.u32/shr.s32/rem.u32> %t0, $R, <3/26/63/100>; ?<shl.b64/shr.u64/shr.s64> #D, $d, %t0;",
    "shl.b32 %t0, $R, <8/16/24>; shr.<u32/s32> #R, %t0, <8/16/24>;",
    "?shf.<l/r>.<wrap/clamp>.b32 #R, $r, $r, $r;",
    "?bfe.<u32/s32> #R, $R, <$R/0/8/20>, <$R/1/8/16>;",
    "?bfi.b32 #R, $r, $R, <$R/0/8/20>, <$R/1/8/16>;",
    "?prmt.b32 #R, $R, $r, <$r/0x3210/0x5140/0x7632/0x8880>;",
    "?lop3.b32 #R, $R, $r, $r, <0x96/0xe8/0xca/0x1e/0x80>;",
    "?dp4a.<u32/s32>.<u32/s32> #R, $R, $R, $r;",
    "mov.b32 %t0, $R; setp.eq.u32 %q0, %t0, 0; @%q0 mov.b32 %t0, -1; ?<div/rem>.<u32/s32> #R, $r, %t0;",
    "?<div/rem>.<u32/s32> #R, $R, <1/2/3/7/16/-1/-5/1000>;",
    "and.b64 %w0, $D, <-1/0xffff>; setp.eq.u64 %q0, %w0, 0; @%q0 mov.b64 %w0, -1; ?<div/rem>.<u64/s64> #D, $d, %w0;",
    "?cvt.<u64/s64>.<u32/s32/u16/s16/u8/s8> #D, $R;",
    "?cvt.<u32/s32>.<u64/s64> #R, $D;",
    "?cvt.<u32/s32>.<u16/s16/u8/s8> #R, $H;",
    "?cvt.<u16/s16/u8/s8>.<u32/s32> <#H/#R>, $R;",
    "?cvt.sat.<u16/s16/u8/s8>.<u32/s32> #R, $R;",
    "?mov.b64 #D, {$R, $R};",
    "?mov.b64 {#R, %t2}, $D;",
    "?mov.b64 {%t2, #R}, $D;",
    "?mov.b32 #R, {$H, $H};",
    "?mov.b32 {%s0, #H}, $R;",
    "?mov.b32 #R, <$r/%thread/%index/%lane/%sum>;",
    "mov.b32 %t0, %r0; mov.b32 %r0, %r1; mov.b32 %r1, %t0;",
    "?setp.<eq/ne/lt/le/gt/ge>.<u32/s32> #P, $r, $r;",
    "?setp.<lt/le/gt/ge>.<u64/s64> #P, $d, $d;",
    "?setp.<lt/ge>.<and/or/xor>.<u16/s16> %p0|%p1, $H, $h, </!>$P;",
    "?<and/or/xor>.pred #P, $P, $P;",
    "?not.pred #P, $P;",
    "?selp.b32 #R, $r, $r, $P;",
    "?selp.b64 #D, $d, $d, $P;",
    "selp.u32 %t0, <1/-1>, 0, $P; setp.<eq/ne/gt>.s32 #P, %t0, <0/1>;",
    "?set.<lt/eq>.u32.<u32/s32> #R, $R, $r;",
    "?slct.b32.s32 #R, $r, $r, $R;",
];

/// Every result here is exact or a NaN.
const FLOAT: &[&str] = &[
    "?<add/sub/mul>.<rn/rn/rn/rz/rm/rp></.ftz><//.sat>.f32 #F, $F, $f;",
    "?<add/sub/mul>.<rn/rn/rn/rz/rm/rp>.f64 #G, $G, $g;",
    "?fma.<rn/rn/rm></.ftz>.f32 #F, $F, $f, $f;",
    "?fma.rn.f64 #G, $G, $g, $g;",
    "mul.rn.f32 %e0, $F, $F; add<.rn/>.f32 #F, %e0, $F;",
    "?div.<rn/rn/rz/rp/rn.ftz/rn.ftz/rm.ftz/rp.ftz>.f32 #F, $f, $F;",
    "?<sqrt.rn/sqrt.rp/rcp.rn/rcp.rm/abs/abs/neg/neg></.ftz>.f32 #F, $F;",
    "?<abs/neg>.f64 #G, $G;",
    "?<min/max></.ftz></.NaN>.f32 #F, $F, $f;",
    "?<min/max>.f64 #G, $G, $g;",
    "?selp.f32 #F, $f, $f, $P;",
    "?setp.<lt/ge/neu/gtu/eq/nan></.ftz>.f32 #P, $F, $f;",
    "?setp.<le/gt/ne/ltu/num>.f64 #P, $G, $g;",
    "?cvt.<rn/rz>.f32.<u32/s32/s16/u8> #F, $R;",
    "?cvt.rn.f64.<u64/s64> #G, $D;",
    "?cvt.<rni/rzi/rmi/rpi>.<u32/s32>.<f32 #R, $F/f64 #R, $G>;",
    "?cvt.<rni/rzi/rmi/rpi/sat/ftz>.f32.f32 #F, $F;",
    "?cvt</.ftz>.f64.f32 #G, $F;",
    "?cvt.<rn/rz>.f32.f64 #F, $G;",
    "?mov.b32 #F, $R;",
    "?mov.b64 #G, $D;",
    "cvt.rn.f16.f32 %s0, $F; <add.rn/mul.rn/max>.f16 %s1, %s0, $H; cvt.f32.f16 #F, %s1;",
    "cvt.rn.bf16.f32 %s0, $F; fma.rn.bf16 %s1, %s0, $H, $H; cvt.f32.bf16 #F, %s1;",
];

/// `FTZ` stands for `.ftz` or nothing, `NEW` for the address of an input, and `LABEL` for a new label.
const CHAINS: &[&str] = &[
    "ld.global.f32 %f0, NEW; ld.global.f32 %f1, NEW; ld.global.f32 %f2, NEW;",
    "ld.global.f32 %e0, NEW; fma.rnFTZ.f32 #F, %e0, $F, $F;",
    "ld.global.b32 %t2, NEW; <add/sub/mul>.rnFTZ.f32 #F, %t2, $F;",
    "?<add/sub/sub/mul>.rnFTZ.f32 #F, $F, $F;",
    "?<add/mul>.rnFTZ.f32 #F, $F, <0.0/1.0/0.5/0f2B800001/0f1F800001/0f0B800001/0f00000003/0f6B000000>;",
    "?fma.rnFTZ.f32 #F, $F, $F, <$F/$F/0.0/0f80000000/0f0C000001>;",
    "mul.rnFTZ.f32 %e0, %f0, %f1; negFTZ.f32 %e0, %e0; fma.rnFTZ.f32 #F, %f0, %f1, %e0;",
    "sub.rnFTZ.f32 %e0, $F, $F; <mul.rnFTZ.f32 #F, %e0, %e0/fma.rnFTZ.f32 #F, %e0, $F, $F>;",
    "mul.rnFTZ.f32 %e0, $F, $F; mul.rnFTZ.f32 %f2, $F, $F; <add/sub>.rnFTZ.f32 #F, %e0, %f2;",
    "?<div.rnFTZ.f32 #F, $F/div.rnFTZ.f32 #F, $F/rcp.rnFTZ.f32 #F/sqrt.rnFTZ.f32 #F>, $F;",
    "?<absFTZ/negFTZ/cvtFTZ.sat.f32/cvt.rmiFTZ.f32>.f32 #F, $F;",
    "?<min/max>FTZ.f32 #F, $F, <$F/$F/0.0>;",
    "setp.<lt/gt/ge/eq/ne/leu/geu>FTZ.f32 #P, $F, <$F/0.0>; selp.f32 #F, $F, $F, $P;",
    // The analysis knows a grain of each of these, which products then wear down.
    "<cvt.f32.f16 %e0, $H/cvt.rn.f32.s16 %e0, $H/mov.f32 %e0, 0f30800001>; <mov.f32 #F/mul.rnFTZ.f32 #F, $F>, %e0;",
    "cvt.rn.f32.s16 %e0, $H; and.b32 %t3, $R, 7;
     LABEL: <mul.rnFTZ.f32 %e0, %e0, 0f32800000/fma.rnFTZ.f32 %e0, %e0, 0f32800000, 0.0>;
     sub.s32 %t3, %t3, 1; setp.ge.s32 %q0, %t3, 0; @%q0 bra LABEL; mov.f32 #F, %e0;",
    "shl.b32 %t2, $R, <22/23/23>; <mul/add>.rnFTZ.f32 #F, %t2, $F;",
];

/// Beside a product, a tiny term would fail the test of a factor, and never reach its own.
const SUMS: &[&str] = &[
    "ld.global.f32 %e0, NEW; ld.global.b32 %t2, NEW; <add/sub>.rnFTZ.f32 #F, %e0, %t2;",
    "ld.global.f32 %e0, NEW; <add/sub>.rnFTZ.f32 #F, $F, %e0;",
    "?<add/sub>.rnFTZ.f32 #F, $F, $F;",
];

/// These leave only the last places of two factors.
const RESIDUALS: &[&str] = &[
    "ld.global.f32 %f0, NEW; ld.global.f32 %f1, NEW;
     mul.rnFTZ.f32 %e0, %f0, %f1; negFTZ.f32 %e0, %e0; fma.rnFTZ.f32 #F, %f0, %f1, %e0;",
    "ld.global.f32 %e0, NEW; ld.global.b32 %t2, NEW; sub.rnFTZ.f32 %e0, %e0, %t2; mul.rnFTZ.f32 #F, %e0, %e0;",
];

/// A program takes its chains from one of these.
pub const CHAIN_SETS: [&[&str]; 4] = [CHAINS, CHAINS, SUMS, RESIDUALS];

impl Generator {
    /// A few f32 operations with exact results.
    pub fn float_chain(&mut self, _: &Scope) -> Statement {
        let ftz = self.pick(&["", "", ".ftz"]);
        let link = |_| {
            let mut text = self.pick(self.chains).replace("FTZ", ftz).replace("LABEL", &self.label());
            while text.contains("NEW") {
                text = text.replacen("NEW", &format!("[%in+{}]", 4 * self.random.usize(..RECORD / 4)), 1);
            }
            text
        };
        let chain = String::from_iter((0..3).map(link));
        self.simple(&chain)
    }

    pub fn update(&mut self, _: &Scope) -> Statement {
        let template = self.pick(UPDATES);
        self.simple(&format!("<//@%p0 /@!%p0 >{template}"))
    }

    /// Keeps a condition that may differ between threads in a register, as a predicate or a number.
    pub fn choice(&mut self, _: &Scope) -> Statement {
        let kept = self.pick(&["mov.pred %p0, %q0;", "selp.u32 %r1, <1/-1/2>, <0/0/3>, %q0;"]);
        let condition = self.any_condition();
        self.simple(&format!("{condition} {kept}"))
    }

    pub fn integer(&mut self, _: &Scope) -> Statement {
        let template = self.pick(INTEGER);
        self.simple(template)
    }

    pub fn float(&mut self, _: &Scope) -> Statement {
        let slot = SLOTS + 8 * self.random.usize(..8);
        // A result that may be fused or not goes straight to the output, so that nothing depends on it.
        let fusable = |bits, x, t| {
            format!(
                "mul.f{bits} {t}, {x}, {x}; <add/sub>.f{bits} {t}, <{t}, {x}/{x}, {t}>; st.global.f{bits} [%out+{slot}], {t};"
            )
        };
        let template = match self.random.u8(..12) {
            0 => fusable(32, "$F", "%e0"),
            1 => fusable(64, "$G", "%e1"),
            2 => float_bits('F', &self.register('f')) + "mov.b32 #R, %t0;",
            _ => self.pick(FLOAT).to_owned(),
        };
        self.simple(&template)
    }

    /// Additions and subtractions of either width, which pass one flag along.
    pub fn carry_chain(&mut self, _: &Scope) -> Statement {
        const WIDTHS: [(&str, &str); 2] = [("<u32/s32>", "#R, $r, $r"), ("<u64/s64>", "#D, $d, $d")];
        let (usual, may_multiply) = (self.random.usize(..2), self.random.u8(..3) > 0);
        let mut link = |carry_in: &str, carry_out: &str| {
            let choice = self.random.u8(..);
            let (ty, operands) = WIDTHS[usual ^ usize::from(choice < 64)];
            let addend = &operands[operands.len() - 2..];
            match choice % 4 {
                1 | 3 if may_multiply => format!("mad{carry_in}.<lo/hi>{carry_out}.{ty} {operands}, {addend};"),
                0 | 1 => format!("sub{carry_in}{carry_out}.{ty} {operands};"),
                _ => format!("add{carry_in}{carry_out}.{ty} {operands};"),
            }
        };
        let (first, middle, last) = (link("", ".cc"), link("c", ".cc"), link("c", ""));
        let label = self.label();
        let middle = match self.random.u8(..4) {
            0 => String::new(),
            1 => format!("@$P bra {label}; {middle} {label}: "),
            2 => format!(
                "and.b32 %t3, $R, 3; {label}: {middle} sub.s32 %t3, %t3, 1; setp.ge.s32 %q0, %t3, 0; @%q0 bra {label};"
            ),
            _ => format!("?{middle}"),
        };
        self.simple(&(first + &middle + &last))
    }
}
