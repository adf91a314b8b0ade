//! Copies with random tensor maps from the host, among them those that a kernel cannot build, which im2col needs.

mod common;

use differential::Case;
use fastrand::Rng;
use ptx::tensor_map::{self, Element};
use reference::{Argument, Launch, Schedule};

/// Each block has a map and its operands in one buffer. In another it has a tile, a flag and a tensor.
const RECORD: usize = 256;
const TILE: usize = 4096;
const TENSOR: usize = TILE + 128;
const AREA: usize = TENSOR + (24 << 10);
const BLOCKS: u32 = 64;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Tile,
    Im2col,
    Wide,
}

#[derive(Clone, Copy)]
struct Transfer {
    mode: Mode,
    rank: usize,
    loads: bool,
}

impl Transfer {
    fn instruction(self) -> String {
        let list = |name: &str, count| Vec::from_iter((0..count).map(|nth| format!("%{name}{nth}"))).join(", ");
        let (start, tensor) = (format!("cp.async.bulk.tensor.{}d", self.rank), list("x", self.rank));
        let ([load, store], offsets) = match self.mode {
            Mode::Tile => (["tile", "tile"], String::new()),
            Mode::Im2col => (["im2col", "im2col_no_offs"], format!(", {{{}}}", list("o", self.rank - 2))),
            Mode::Wide => (["im2col::w", "im2col_no_offs::w"], format!(", {{{}}}", list("o", 2))),
        };
        match self.loads {
            true => format!(
                "{start}.shared::cta.global.{load}.mbarrier::complete_tx::bytes [tile], [%map, {{{tensor}}}], [object]{offsets}"
            ),
            false => format!("{start}.global.shared::cta.{store}.bulk_group [%map, {{{tensor}}}], [tile]"),
        }
    }

    fn module(self) -> String {
        let loads = (0..5).map(|nth| {
            format!(
                "ld.global.b32 %x{nth}, [%map+{}]; ld.global.b16 %o{nth}, [%map+{}];\n",
                132 + 4 * nth,
                152 + 4 * nth
            )
        });
        format!(
            ".version 9.4
.target sm_107a
.address_size 64
.entry test(.param .u64 areas, .param .u64 records) {{
.shared .align 1024 .b8 tile[{TILE}]; .shared .b64 object;
.reg .b64 %area, %map, %tensor; .reg .b32 %t, %x<5>; .reg .b16 %o<5>; .reg .pred %done;
ld.param.u64 %area, [areas]; ld.param.u64 %map, [records]; mov.u32 %t, %ctaid.x;
mad.wide.u32 %area, %t, {AREA}, %area; mad.wide.u32 %map, %t, {RECORD}, %map; add.u64 %tensor, %area, {TENSOR};
tensormap.replace.tile.global_address.global.b1024.b64 [%map], %tensor;
tensormap.replace.tile.rank.global.b1024.b32 [%map], {};
fence.proxy.tensormap::generic.release.gpu; fence.proxy.tensormap::generic.acquire.gpu [%map], 128;
mbarrier.init.shared.b64 [object], 1; mbarrier.arrive.expect_tx.shared.b64 _, [object], {TILE};
cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [tile], [%area], {TILE}, [object];
ld.global.b32 %t, [%map+128]; mbarrier.arrive.expect_tx.shared.b64 _, [object], %t;
{}{};
mbarrier.try_wait.parity.shared.b64 %done, [object], 1; selp.u32 %t, 1, 0, %done; st.global.u32 [%area+{TILE}], %t;
cp.async.bulk.global.shared::cta.bulk_group [%area], [tile], {TILE};
cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
}}",
            self.rank - 1,
            String::from_iter(loads),
            self.instruction()
        )
    }

    /// A map, the bytes to expect, five coordinates and the offsets. `None` if the box or the tensor is too large.
    fn record(self, random: &mut Rng) -> Option<Vec<u8>> {
        use Element::*;
        let Self { mode, rank, loads } = self;
        let element = random.choice([U8, F16, F32, Tf32, U64, B4x16, if loads { B4x16P64 } else { U16 }, B6x16P32])?;
        let packed = match element {
            B4x16P64 => 8,
            B6x16P32 => 12,
            _ => 16,
        };
        let interleave = if rank > 2 && element < B4x16 && random.u8(..4) == 0 { random.i64(1..3) } else { 0 };
        let atomicity = random.choice([0, 0, 0, 1, if loads && mode != Mode::Wide { 2 } else { 1 }, 3])?;
        let swizzle = if atomicity > 0 { 3 } else { random.i64(0..4) };

        // The first dimension counts elements, or the slices of an interleaved tensor.
        let unit_bits = if interleave == 0 { element.bits().into() } else { 64 << interleave };
        let (per_chunk, per_byte) = ((128 / unit_bits).max(1), (8 / unit_bits).max(1));
        let (mut sizes, mut lengths, mut steps, mut start) = ([1; 5], [1; 5], [1; 5], [0; 5]);
        for axis in 0..rank {
            (sizes[axis], lengths[axis], steps[axis]) = (random.i64(1..6), random.i64(1..5), random.i64(1..3));
            start[axis] = random.i64(-i64::from(loads)..sizes[axis]);
        }
        if packed < 16 {
            (sizes[0], lengths[0], start[0]) = (128 * random.i64(1..3), 128, 128 * random.i64(-i64::from(loads)..2));
        } else if interleave == 0 {
            sizes[0] = per_byte * random.i64(1..=12 * per_chunk / per_byte);
            lengths[0] = per_chunk * random.choice([1, 2, 3, 4, 4, 8, 8])?;
            start[0] = per_chunk * random.choice([-i64::from(loads), 0, 0, 1, 3])?;
        }
        let mut strides = [(sizes[0] * unit_bits / 8 + 31) / 32 * 32; 5];
        (1..5).for_each(|axis| strides[axis] = strides[axis - 1] * sizes[axis] + 32 * random.i64(0..2));

        let (mut lower, mut upper, mut offsets) = ([0; 3], [0; 3], [0; 3]);
        let taken = |axis: usize| (lengths[axis] + steps[axis] - 1) / steps[axis];
        let (units, rows) = if mode == Mode::Tile {
            let rows = (1..rank).filter(|axis| interleave == 0 || axis + 2 != rank).map(taken).product();
            (if interleave == 0 { lengths[0] } else { taken(0) }, rows)
        } else {
            for corner in 0..if mode == Mode::Wide { 1 } else { rank - 2 } {
                let (axis, reach) = (corner + usize::from(interleave == 0), 2 * i64::from(loads));
                (lower[corner], upper[corner]) = (random.i64(-reach..2), random.i64(-1..=reach));
                start[axis] = random.choice(Vec::from_iter(lower[corner]..sizes[axis] + upper[corner]))?;
            }
            offsets = offsets.map(|_| if loads { random.i64(0..3) } else { 0 });
            lengths[1] = random.i64(1..30);
            (if interleave == 0 { lengths[0] } else { 1 }, lengths[1] + if mode == Mode::Wide { offsets[0] } else { 0 })
        };
        let (row, span) = (units * unit_bits / 8, 16 << swizzle);
        let fits_swizzle = interleave != 0 || swizzle == 0 || row <= span;
        if !fits_swizzle || rows * row.max(span) > TILE as i64 || strides[rank - 1] > (AREA - TENSOR) as i64 {
            return None;
        }

        let mut record = vec![0; RECORD];
        let mut put = |at: u32, size: usize, numbers: &[i64]| {
            let bytes = numbers.iter().flat_map(|number| number.to_le_bytes().into_iter().take(size));
            record[at as usize..].iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
        };
        put(tensor_map::STRIDES, 8, &strides[..4]);
        put(tensor_map::SIZES, 4, &sizes);
        put(tensor_map::BOX, 2, &lengths);
        put(tensor_map::STEPS, 1, &steps);
        put(tensor_map::ELEMENT, 1, &[element as i64]);
        put(tensor_map::INTERLEAVE, 1, &[interleave]);
        put(tensor_map::SWIZZLE, 1, &[swizzle]);
        put(tensor_map::ATOMICITY, 1, &[atomicity]);
        put(tensor_map::FILL, 1, &[(element.is_float() && random.bool()).into()]);
        put(tensor_map::LOWER_CORNER, 2, &lower);
        put(tensor_map::UPPER_CORNER, 2, &upper);
        put(
            tensor_map::BYTES,
            4,
            &[&[if loads { rows * row / 16 * packed } else { 0 }], &start[..], &offsets].concat(),
        );
        Some(record)
    }

    fn case(self, random: &mut Rng) -> Case {
        let records =
            std::iter::repeat_with(|| self.record(random)).flatten().take(BLOCKS as usize).flatten().collect();
        let mut areas = vec![0; BLOCKS as usize * AREA];
        random.fill(&mut areas);
        let arguments = [areas, records].map(Argument::Buffer).into();
        Case { ptx: self.module(), launch: Launch { grid: [BLOCKS, 1, 1], block: [1; 3], shared: 0, arguments } }
    }
}

#[test]
fn tensor_copies_agree_with_the_interpreter() {
    use Mode::*;
    let loads =
        [(Tile, 3), (Im2col, 3), (Im2col, 5), (Wide, 4)].map(|(mode, rank)| Transfer { mode, rank, loads: true });
    let stores = [(Tile, 2), (Im2col, 4), (Wide, 5)].map(|(mode, rank)| Transfer { mode, rank, loads: false });
    let mut random = Rng::with_seed(0);
    let cases = Vec::from_iter(loads.into_iter().chain(stores).map(|copy| copy.case(&mut random)));
    for case in &cases {
        let outcome = case.interpret(Schedule::Forward).unwrap();
        assert!(outcome.buffer(0).chunks(AREA).all(|area| area[TILE] == 1), "bytes are missing in\n{}", case.ptx);
    }
    common::agree(&cases);
}
