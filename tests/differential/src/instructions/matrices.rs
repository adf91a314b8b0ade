//! The scaffolds of a warp's matrix instructions. Most of their operands are noise that the kernel makes, since a row
//! of edge values would hide which lane an element came from.

use fastrand::Rng;
use ptx_parser::{MatrixKind, Opcode, ScalarType, ScaleVector, StateSpace, forms};
use rustc_hash::FxHashSet;

use super::batch::CELL;
use super::probe::Builder;
use super::scaffold::{Given, given};

/// Keeps few opcodes, since a driver takes a second to build one.
pub fn thin(opcodes: &mut Vec<Opcode>, random: &mut Rng) {
    /// Each combination within a group is kept once.
    const GROUPS: [&[&str]; 5] = [
        &["shape", "trans", "packed", "sparse", "scale_type"],
        &["shape", "count"],
        &["scale_vector"],
        &["kind"],
        &["space"],
    ];
    let mut seen = FxHashSet::default();
    random.shuffle(opcodes);
    opcodes.retain(|opcode| {
        let before = seen.len();
        seen.extend(GROUPS.map(|group| (group, Vec::from_iter(group.iter().map(|name| opcode.modifier(name))))));
        seen.len() > before
    });
}

impl Builder<'_> {
    /// Sets a register to bits that differ in each thread.
    fn noise(&mut self, register: &str) {
        let start = self.random.u32(..);
        self.before += &format!(
            "mad.lo.u32 {register}, %index, 0x9e3779b1, {start}; shr.u32 %t, {register}, 15; \
             xor.b32 {register}, {register}, %t; mul.lo.u32 {register}, {register}, 0x85ebca6b; \
             shr.u32 %t, {register}, 13; xor.b32 {register}, {register}, %t; "
        );
    }

    /// Each lane gives a half of another's cell as its row.
    pub fn matrix_rows(&mut self, space: Option<StateSpace>, stores: bool) -> Given {
        for at in (0..CELL).step_by(4) {
            self.noise("%count");
            self.before += &format!("st.shared.b32 [%shared+{at}], %count; ");
        }
        let (lanes, half) = (self.random.u32(1..32), self.random.u32(..2) * CELL / 2);
        self.before += &format!(
            "bar.warp.sync -1; xor.b32 %t, %thread, {lanes}; sub.s32 %t, %t, %thread; \
             mad.wide.s32 %pointer, %t, {CELL}, %shared; "
        );
        if space.is_none() {
            self.before += "cvta.shared.u64 %pointer, %pointer; ";
        }
        self.after += "bar.warp.sync -1; ";
        let address = given([("a", &format!("[%pointer+{half}]"))]);
        if !stores {
            return address;
        }
        for at in (0..CELL).step_by(8) {
            let output = self.output(64);
            self.after += &format!("ld.shared.b64 {output}, [%shared+{at}]; ");
        }
        let count = self.opcode.modifier("count").map_or(1, |count| count[1..].parse().unwrap_or(1));
        [address, given([("b", &self.fragment("b", count, [u32::MAX, 0], [u32::MAX, 0], 0))])].concat()
    }

    /// Registers of noise. From block `wild_from` on they keep and set the bits of `wild`, and before it of `tame`.
    fn fragment(&mut self, name: &str, count: usize, tame: [u32; 2], wild: [u32; 2], wild_from: u32) -> String {
        self.before += &format!("{{ .reg .b32 %{name}<{count}>; .reg .pred %wild; ");
        self.before += &format!("mov.u32 %t, %ctaid.x; setp.ge.u32 %wild, %t, {wild_from}; ");
        self.after += "} ";
        let registers = Vec::from_iter((0..count).map(|nth| format!("%{name}{nth}")));
        for register in &registers {
            self.noise(register);
            for (nth, operation) in ["and", "or"].into_iter().enumerate() {
                let (wild, tame) = (wild[nth], tame[nth]);
                self.before +=
                    &format!("selp.b32 %t, {wild}, {tame}, %wild; {operation}.b32 {register}, {register}, %t; ");
            }
        }
        format!("{{{}}}", registers.join(", "))
    }

    /// The first two blocks have numbers near 1, the third has any scale factors, and the last has any numbers too.
    pub fn scaled_product(&mut self, i: forms::MmaScaled<()>) -> Given {
        const EACH_BYTE: u32 = 0x0101_0101;
        let mut factor = |name, ty, count| {
            let masks = match ty {
                _ if i.kind != MatrixKind::Mxf8f6f4 => [0xff, 0xff],
                ScalarType::E2m1 => [0x3c, 0x3c],
                ScalarType::E2m3 | ScalarType::E3m2 => [0x3f, 0x3f],
                _ => [0xbf, 0xff],
            };
            let [tame, wild] = masks.map(|mask| [mask * EACH_BYTE, 0]);
            (name, self.fragment(name, count, tame, wild, 3))
        };
        let mut operands = vec![factor("a", i.a_type, 4), factor("b", i.b_type, if i.sparse { 4 } else { 2 })];
        operands.push(("c", self.fragment("c", 4, [0x80ff_ffff, 0x3f00_0000], [u32::MAX, 0], 3)));

        let scales = if i.scale_type == ScalarType::Ue8m0 { [[3, 0x7c], [0xff, 0]] } else { [[15, 0x30], [0x7f, 0]] };
        let [tame, wild] = scales.map(|masks| masks.map(|mask| mask * EACH_BYTE));
        let bytes = match (i.kind, i.scale_vector) {
            (MatrixKind::Mxf8f6f4, _) => 3,
            (_, Some(ScaleVector::X4)) => 0,
            _ => 2,
        };
        for (name, selector, lanes) in [("a_scale", "a_scale_selector", 1), ("b_scale", "b_scale_selector", 3)] {
            operands.push((name, self.fragment(name, 1, tame, wild, 2)));
            // Each warp selects otherwise.
            let (byte, lane, turn) = (format!("%{name}_byte"), format!("%{name}_lane"), self.random.u32(..4));
            self.before += &format!(
                ".reg .b16 {byte}, {lane}; shr.u32 %t, %index, 5; cvt.u16.u32 {lane}, %t; shr.u16 {byte}, {lane}, 1; \
                 add.u16 {byte}, {byte}, {lane}; add.u16 {lane}, {lane}, {turn}; \
                 and.b16 {byte}, {byte}, {bytes}; and.b16 {lane}, {lane}, {lanes}; "
            );
            operands.push((selector, format!("{{{byte}, {lane}}}")));
        }
        if i.sparse {
            // Each nibble is one of the six ordered pairs of indices.
            self.fragment("e", 2, [0x7777, 0], [0x7777, 0], 0);
            for register in ["%e0", "%e1"] {
                self.before += &format!("prmt.b32 {register}, 0x0c090804, 0x09040e0d, {register}; ");
            }
            self.before += "mad.lo.u32 %e0, %e1, 16, %e0; ";
            operands.push(("metadata", "%e0".into()));
        }
        operands
    }
}
