//! Operand values: the edges of each type, and random ones that favour the places where mistakes hide.

use fastrand::Rng;
use ptx_parser::ScalarType;
use reference::Format;

/// The values at which integer instructions change behaviour, as numbers, shift amounts and bit positions.
fn integer_edges(bits: u32) -> Vec<u64> {
    let (ones, sign) = (u64::MAX >> (64 - bits), 1 << (bits - 1));
    let mut edges =
        vec![0, 1, ones, sign, sign - 1, 2, ones - 1, sign + 1, 0x5555_5555_5555_5555, 0x807f_ff80_7f80_01fe];
    edges.extend([7, 8, 15, 16, 24, 31, 32, 33, 63, 64, 65]);
    for boundary in [7, 8, 15, 16, 23, 24, 31, 32].into_iter().filter(|&boundary| boundary < bits) {
        edges.extend([1 << boundary, (1 << boundary) - 1, ones << boundary]);
    }
    distinct(edges.into_iter().map(|edge| edge & ones))
}

/// Special values, the ends of each range, and the numbers at which conversions overflow or tie.
fn float_edges(format: Format) -> Vec<u64> {
    let (step, normal, one) = (format.step(), format.smallest_normal(), format.encode(1.0));
    let mut edges =
        vec![0, one, format.encode(f64::INFINITY), format.nan(), step, format.largest(), normal, normal - step];
    edges.extend([one - step, one + step, normal + step, normal / 2, format.largest() + 2 * step]);
    // Reciprocals and halves of these lie at the smallest normal number, or so close below that they may round to it.
    let inverse = format.encode(format.decode(normal).recip());
    edges.extend([inverse, inverse + step, 2 * normal - step]);
    edges.extend(
        [0.5, 1.5, 2.0, 2.5, 3.0, 0.1, 127.5, 255.5, 448.0, 65504.0, 65520.0].map(|value| format.encode(value)),
    );
    if format == Format::F32 {
        // The limits of the tests by which a region rules out subnormals.
        let limits = [-40, -103, 40].map(|power| format.encode(2f64.powi(power)));
        edges.extend(limits.into_iter().flat_map(|limit| [limit - step, limit + step]));
    }
    edges.extend([-25, -24, -14, 15, 23, 31, 32, 63, 64].map(|power| format.encode(2f64.powi(power))));
    distinct(
        edges
            .into_iter()
            .flat_map(|edge| [edge, edge | format.sign()])
            .map(|edge| edge & (u64::MAX >> (64 - format.width()))),
    )
}

fn distinct(values: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut seen = rustc_hash::FxHashSet::default();
    values.filter(|&value| seen.insert(value)).collect()
}

/// Bits that often have long runs of ones or zeros, which make carries, ties and exact results.
fn pattern(random: &mut Rng) -> u64 {
    let (bits, cut) = (random.u64(..), random.u32(..64));
    match random.u8(..8) {
        0 => bits << cut,
        1 => !(bits << cut),
        2 => bits << cut | 1,
        3 => (1 << cut) | (1 << random.u32(..64)),
        _ => bits,
    }
}

/// A random integer of any magnitude.
pub fn integer_value(random: &mut Rng, bits: u32) -> u64 {
    let value = match random.u8(..8) {
        0 => random.u64(..70),
        1 => (1u64 << random.u32(..bits)).wrapping_add_signed(random.i64(-1..=1)),
        2 => random.i64(-2..=2) as u64,
        3 | 4 => ((pattern(random) as i64) >> (64 - bits + random.u32(..bits))) as u64,
        _ => pattern(random) >> (64 - bits),
    };
    value & (u64::MAX >> (64 - bits))
}

/// A random float: near 1, near the ends of its own range or of a narrower format's, or anywhere.
pub fn float_value(random: &mut Rng, format: Format) -> u64 {
    let binade = format.smallest_normal();
    let exponent_of = |power: i32| format.encode(2f64.powi(power)) / binade;
    let (highest, spread) = (format.largest() / binade, u64::from(binade.ilog2()) + 3);
    let exponent = match random.u8(..10) {
        0 => return random.choice(float_edges(format)).unwrap_or_default(),
        1 => random.u64(..3),
        2 => random.u64(..2 * spread),
        3 => highest - random.u64(..3),
        4 => exponent_of(random.i32(-26..66)),
        5 => exponent_of(random.choice([-150, -135, -127, -75, -64, 63, 126]).unwrap_or(0) + random.i32(-2..4)),
        6 => random.u64(..=highest),
        _ => exponent_of(random.i32(-5..8)),
    };
    let fraction = pattern(random) >> (64 - binade.ilog2());
    (exponent.min(highest) * binade + fraction) | if random.bool() { format.sign() } else { 0 }
}

/// One thread's f32, most of them in one binade at or just below the smallest factor or term that a region's tests let
/// pass. They differ only in their last bits, so that a difference is as small as it can be.
pub fn small_floats(random: &mut Rng, count: usize) -> Vec<u32> {
    let mut near = |edge: i32| edge - random.choice([0, 0, 1, 1, 2, -1]).unwrap_or(0);
    let [factor, term, product] = [-40, -103, -63].map(&mut near);
    let powers = match random.u8(..8) {
        0..=2 => [factor, factor, factor, 0],
        3 | 4 => [term, term, term, 0],
        5 => [factor, term, 2 * factor, -factor],
        6 => [product, factor, 86, -86],
        _ => [-126, term, product, 0],
    };
    let number = |_| {
        let binade = ((127 + random.choice(powers).unwrap_or(0)) as u32) << 23;
        let size = match random.u8(..64) {
            0 => float_value(random, Format::F32) as u32,
            1..8 => 0,
            8..16 => binade | (pattern(random) >> 41) as u32,
            16 => binade - 1,
            _ => binade + random.u32(..4),
        };
        size ^ u32::from(random.bool()) << 31
    };
    (0..count).map(number).collect()
}

/// What values an operand takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Domain {
    /// The width of the operand. That of a predicate is 1.
    pub bits: u32,
    lanes: u32,
    format: Option<Format>,
}

impl Domain {
    pub fn of(ty: ScalarType) -> Self {
        let lanes = if ty == ScalarType::B128 { 2 } else { ty.lanes().1 };
        Self { bits: ty.bits(), lanes, format: Format::of(ty) }
    }

    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    fn lane_bits(self) -> u32 {
        self.bits / self.lanes
    }

    /// The lane at `index`, with the higher ones above it.
    fn lane(self, packed: u128, index: usize) -> u64 {
        (packed >> (index as u32 * self.lane_bits())) as u64
    }

    fn pack(self, mut lane: impl FnMut(usize) -> u64) -> u128 {
        (0..self.lanes).map(|index| u128::from(lane(index as usize)) << (index * self.lane_bits())).sum()
    }

    /// Each lane of a packed type goes through all edges, out of step with the others.
    pub fn edges(self) -> Vec<u128> {
        let edges = self.format.map_or_else(|| integer_edges(self.lane_bits()), float_edges);
        (0..edges.len()).map(|at| self.pack(|lane| edges[(at + 3 * lane) % edges.len()])).collect()
    }

    pub fn random(self, random: &mut Rng) -> u128 {
        self.pack(|_| match self.format {
            Some(format) => float_value(random, format),
            None => integer_value(random, self.lane_bits()),
        })
    }

    /// A value that is equal or close to `other`, or to its negation, which makes sums cancel and comparisons tie.
    fn near(self, random: &mut Rng, other: u128) -> u128 {
        let ones = u64::MAX >> (64 - self.lane_bits());
        self.pack(|lane| {
            let bits = self.lane(other, lane);
            let negated = self.format.map_or(bits.wrapping_neg(), |format| bits ^ format.sign());
            (if random.bool() { bits } else { negated }).wrapping_add_signed(random.i64(-2..=2) / 2) & ones
        })
    }

    /// A float by which `other` can be divided, or else multiplied, to give about the smallest normal number.
    fn underflowing(self, format: Format, other: u128, divides: bool) -> u128 {
        self.pack(|lane| {
            let ratio = format.decode(self.lane(other, lane)) / format.decode(format.smallest_normal());
            format.encode(if divides { ratio } else { ratio.recip() })
        })
    }

    /// The rounded product of two floats, which leaves `fma` only the rounding error.
    fn product(self, format: Format, factors: [u128; 2]) -> u128 {
        self.pack(|lane| format.encode(factors.map(|bits| format.decode(self.lane(bits, lane))).iter().product()))
    }
}

/// `count` rows with a value from each domain. They are all combinations if there are no more than that. Otherwise two
/// thirds at most are the cross product of the edges, the most important first, and the rest are random.
pub fn rows(domains: &[Domain], count: usize, random: &mut Rng) -> Vec<Vec<u128>> {
    let exhaustive = domains.iter().map(|domain| domain.bits).sum::<u32>() <= count.ilog2();
    let values = |domain: &Domain| if exhaustive { (0..1 << domain.bits).collect() } else { domain.edges() };
    let mut choices: Vec<Vec<u128>> = domains.iter().map(values).collect();
    let combinations =
        |choices: &[Vec<u128>]| choices.iter().fold(1, |product: usize, list| product.saturating_mul(list.len()));
    while !exhaustive && combinations(&choices) > 2 * count / 3 {
        choices.iter_mut().max_by_key(|list| list.len()).and_then(Vec::pop);
    }
    let combined = if exhaustive { count } else { combinations(&choices) };
    let combination = |mut index: usize| {
        let digit = |list: &Vec<u128>| {
            let value = list[index % list.len()];
            index /= list.len();
            value
        };
        choices.iter().map(digit).collect()
    };
    (0..count).map(|index| if index < combined { combination(index) } else { random_row(domains, random) }).collect()
}

fn random_row(domains: &[Domain], random: &mut Rng) -> Vec<u128> {
    let mut row: Vec<u128> = Vec::new();
    for (at, &domain) in domains.iter().enumerate() {
        let related = at > 0 && domains[..at].iter().all(|&earlier| earlier == domain) && random.u8(..4) == 0;
        row.push(match (domain.format, &row[..]) {
            (Some(format), &[a, b]) if related => domain.near(random, domain.product(format, [a, b])),
            (Some(format), &[a]) if related && random.bool() => {
                let partner = domain.underflowing(format, a, random.bool());
                domain.near(random, partner)
            }
            _ if related => domain.near(random, row[at - 1]),
            _ => domain.random(random),
        });
    }
    row
}
