//! `mma` and `mma.sp`, with the place of each element spelled out shape by shape, as PTX defines it.

use std::array::from_fn;

use fastrand::Rng;
use half::f16;
use ptx_parser::{Opcode, ScalarType};

use crate::numbers::{Matrix, addend, factor, fragments, multiply_add, register_size, shape_of, type_of};
use crate::probe::Probe;

/// The row and column of element `i` of a lane's A.
fn place_in_a([m, k]: [usize; 2], bits: u32, lane: usize, i: usize) -> (usize, usize) {
    let (group, thread) = (lane / 4, lane % 4);
    let (upper, column) = match (m, k, bits) {
        (8, _, _) => (true, thread * k / 4 + i),
        (16, 4, _) => (i == 0, thread),
        (16, 8, 16) => (i < 2, thread * 2 + (i & 1)),
        (16, 8, _) => (i == 0 || i == 2, if i < 2 { thread } else { thread + 4 }),
        (16, 16, 64) => (i & 1 == 0, thread + (i & !1) * 2),
        (16, 16, 16) => (matches!(i, 0..2 | 4..6), thread * 2 + (i & 1) + if i < 4 { 0 } else { 8 }),
        (16, 16, 8) => (i < 4, thread * 4 + (i & 3)),
        (16, 32, 8) => (matches!(i, 0..4 | 8..12), thread * 4 + (i & 3) + if i < 8 { 0 } else { 16 }),
        (16, 32, 4) => (i < 8, thread * 8 + (i & 7)),
        (16, 64, 4) => (matches!(i, 0..8 | 16..24), thread * 8 + (i & 7) + if i < 16 { 0 } else { 32 }),
        (16, 128, 1) => (i < 32, thread * 32 + (i & 31)),
        (16, 256, 1) => (matches!(i, 0..32 | 64..96), thread * 32 + (i & 31) + if i < 64 { 0 } else { 128 }),
        unknown => unreachable!("{unknown:?}"),
    };
    (if upper { group } else { group + 8 }, column)
}

/// The row of element `i` of a lane's B. Its column is the lane's group.
fn row_in_b(bits: u32, thread: usize, i: usize) -> usize {
    match bits {
        32 | 64 => thread + 4 * i,
        16 => thread * 2 + (i & 1) + [0, 8, 16, 24][i / 2],
        8 => thread * 4 + (i & 3) + [0, 16, 32, 48][i / 4],
        4 => thread * 8 + (i & 7) + [0, 32, 64, 96][i / 8],
        _ => thread * 32 + (i & 31) + [0, 128][i / 32],
    }
}

pub fn product(opcode: &Opcode, nth: usize, random: &mut Rng) -> Probe {
    let types = ["a_type", "b_type", "c_type", "d_type"].map(|slot| type_of(opcode, slot));
    let ([m, n, k], bits) = (shape_of(opcode), types[0].bits());
    let mut probe = Probe { name: opcode.to_string(), ..Probe::default() };
    let mut operands = |k| {
        let [a, b, c] =
            [factor(m, k, types[0], random), factor(k, n, types[1], random), addend(m, n, types[2], random)];
        let d = multiply_add(opcode, &a, &b, &c);
        [a, b, c, d]
    };
    let mut sparsity = String::new();
    let bytes = if (m, bits) == (8, 16) {
        quad_pairs(opcode, types, [(); 4].map(|()| operands(k)))
    } else {
        let [mut a, b, c, mut d] = operands(k);
        if opcode.modifier("sparsity").is_some() {
            let sparse = Sparse::new(opcode, &mut a, nth, random);
            probe.load("e", 4, &sparse.metadata);
            (d, a, sparsity) = (multiply_add(opcode, &a, &b, &c), sparse.kept, format!(", %e0, {}", sparse.selector));
        }
        let accumulator =
            |ty, x: &Matrix| fragments(ty, m / 4, |lane, i| x[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2]);
        let element_of_a = |lane, i| {
            let (row, column) = place_in_a([m, a[0].len()], bits, lane, i);
            a[row][column]
        };
        [
            fragments(types[0], m * a[0].len() / 32, element_of_a),
            fragments(types[1], k / 4, |lane, i| b[row_in_b(bits, lane % 4, i)][lane / 4]),
            accumulator(types[2], &c),
            accumulator(types[3], &d),
        ]
    };
    let size = register_size(types[0]);
    let sources = [0, 1, 2].map(|nth| probe.load(["a", "b", "c"][nth], size, &bytes[nth])).join(", ");
    let d = probe.declare("d", size, bytes[3].len() / 32 / size);
    probe.code += &format!("{opcode} {d}, {sources}{sparsity};\n");
    probe.expect("d", size, &bytes[3]);
    probe
}

/// Each element of D is one product and one addend of any size, so the order of the additions does not matter.
pub fn extreme_halves(_: &(), _: usize, random: &mut Rng) -> Probe {
    let mut finite = || {
        let bits = [random.u16(..0x7c00), random.u16(..0x800), random.u16(0x3000..0x4800)][random.usize(..3)];
        f16::from_bits(bits | random.u16(..) & 0x8000).to_f64()
    };
    let (a, b): ([f64; 16], [f64; 8]) = (from_fn(|_| finite()), from_fn(|_| finite()));
    let mut c: [[f64; 8]; 16] = from_fn(|_| from_fn(|_| finite()));
    (c[3][4], c[12][1]) = (f64::INFINITY, f64::NEG_INFINITY);
    let accumulator = |element: &dyn Fn(usize, usize) -> f64| {
        fragments(ScalarType::F16, 4, |lane, i| element(lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2))
    };
    let mut probe = Probe { name: "extreme halves".into(), ..Probe::default() };
    let operands = [
        probe.load("a", 4, &accumulator(&|row, k| if k == 0 { a[row] } else { 0.0 })),
        probe.load("b", 4, &fragments(ScalarType::F16, 2, |lane, i| if lane % 4 + i == 0 { b[lane / 4] } else { 0.0 })),
        probe.load("c", 4, &accumulator(&|row, column| c[row][column])),
    ];
    probe.code +=
        &format!("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {}, {};\n", operands[2], operands.join(", "));
    probe.expect("c", 4, &accumulator(&|row, column| ((a[row] * b[column] + c[row][column]) as f32).into()));
    probe
}

/// The fragments of the four products of `m8n8k4` on halves.
fn quad_pairs(opcode: &Opcode, types: [ScalarType; 4], products: [[Matrix; 4]; 4]) -> [Vec<u8>; 4] {
    let layouts = ["a_layout", "b_layout"].map(|slot| opcode.modifier(slot).unwrap());
    from_fn(|which| {
        fragments(types[which], if which < 2 { 4 } else { 8 }, |lane, i| {
            let high = if lane < 16 { 0 } else { 4 };
            let (row, column) = match (which, layouts) {
                (0, ["row", _]) => (lane % 4 + high, i),
                (0, _) => (i + high, lane % 4),
                (1, [_, "row"]) => (lane % 4, i + high),
                (1, _) => (i, lane % 4 + high),
                _ if types[which] == ScalarType::F16 => (lane % 4 + high, i),
                _ => ((lane & 1) + (i & 2) + high, (i & 4) + (lane & 2) + (i & 1)),
            };
            products[lane % 16 / 4][which][row][column]
        })
    })
}

struct Sparse {
    kept: Matrix,
    metadata: Vec<u8>,
    selector: usize,
}

impl Sparse {
    /// Clears half of each chunk of `a`. The lanes that the selector passes over get random metadata.
    fn new(opcode: &Opcode, a: &mut Matrix, nth: usize, random: &mut Rng) -> Self {
        let bits = type_of(opcode, "a_type").bits();
        let width = [(32, 2), (4, 8)].iter().find(|known| known.0 == bits).map_or(4, |known| known.1);
        let chunks = a[0].len() / width;
        let selector = nth % (16 / chunks);
        let mut nibbles = Vec::from_iter((0..32 * 8).map(|_| random.u8(..16)));
        let mut kept = vec![Vec::new(); 16];
        for (row, chunk) in (0..16).flat_map(|row| (0..chunks).map(move |chunk| (row, chunk))) {
            let mut indices = [0, 1, 2, 3];
            random.shuffle(&mut indices);
            if opcode.modifier("sparsity") != Some("sp") {
                indices[..2].sort();
            }
            let [first, second, ..] = indices;
            let (nibble, columns) = match bits {
                32 if first < 2 => (0b0100, vec![0]),
                32 => (0b1110, vec![1]),
                4 => (first | second << 2, vec![2 * first, 2 * first + 1, 2 * second, 2 * second + 1]),
                _ => (first | second << 2, vec![first, second]),
            };
            let elements = &mut a[row][chunk * width..][..width];
            kept[row].extend(columns.iter().map(|&column| elements[column]));
            (0..width).filter(|column| !columns.contains(column)).for_each(|column| elements[column] = 0.0);
            let (thread, place) = match bits {
                16 | 32 => (chunk / 4, row / 8 * 4 + chunk % 4),
                _ => (chunk / 8 * 2 + row / 8, chunk % 8),
            };
            nibbles[(row % 8 * 4 + selector * chunks / 4 + thread) * 8 + place] = nibble as u8;
        }
        Self { kept, metadata: nibbles.chunks(2).map(|pair| pair[0] | pair[1] << 4).collect(), selector }
    }
}
