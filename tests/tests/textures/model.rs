//! Sampling as CUDA's programming guide defines it, in double precision. `None` stands for a result that is left open.

use runtime::texture::{AddressMode, Filter, Layer, Sampler};

use crate::images::HostImage;

/// For each face of a cube, the directions of its rows, of its columns, and of its centre.
const FACES: [[[f64; 3]; 3]; 6] = [
    [[0.0, 0.0, -1.0], [0.0, -1.0, 0.0], [1.0, 0.0, 0.0]],
    [[0.0, 0.0, 1.0], [0.0, -1.0, 0.0], [-1.0, 0.0, 0.0]],
    [[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, 1.0, 0.0]],
    [[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, -1.0, 0.0]],
    [[1.0, 0.0, 0.0], [0.0, -1.0, 0.0], [0.0, 0.0, 1.0]],
    [[-1.0, 0.0, 0.0], [0.0, -1.0, 0.0], [0.0, 0.0, -1.0]],
];

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    (0..3).map(|axis| a[axis] * b[axis]).sum()
}

/// The face that a direction points at.
pub fn face_of(direction: [f64; 3]) -> usize {
    (0..6).max_by(|&a, &b| dot(FACES[a][2], direction).total_cmp(&dot(FACES[b][2], direction))).unwrap()
}

/// The normalised coordinates at which a direction meets the plane of a face.
pub fn on_face(face: usize, direction: [f64; 3]) -> Vec<f64> {
    let [s, t, major] = FACES[face].map(|axis| dot(axis, direction));
    vec![(s / major + 1.0) / 2.0, (t / major + 1.0) / 2.0]
}

/// The whole part of a position and its fraction, which has eight bits.
fn fixed_point(position: f64) -> (i64, f64) {
    let rounded = (position * 256.0 + 0.5).floor() / 256.0;
    (rounded.floor() as i64, rounded - rounded.floor())
}

pub struct Lookup<'a> {
    pub image: &'a HostImage,
    pub sampler: &'a Sampler,
    pub slice: u32,
    pub coordinates: Vec<f64>,
    pub offsets: [i64; 3],
    pub depth: Option<f64>,
}

impl Lookup<'_> {
    pub fn sample(&self, level_of_detail: Option<f64>) -> Option<[f64; 4]> {
        let mut sums = [0.0; 4];
        for (level, share) in self.levels(level_of_detail) {
            let mut taps = vec![(Vec::new(), share)];
            for axis in 0..self.coordinates.len() {
                let ends = self.neighbours(level, axis);
                let extended = |(indices, weight): &(Vec<i64>, f64)| {
                    ends.map(|end| ([indices, &[end.0][..]].concat(), weight * end.1))
                };
                taps = taps.iter().flat_map(extended).collect();
            }
            for (indices, weight) in taps.into_iter().filter(|tap| tap.1 > 0.0) {
                let texel = self.texel(level, &indices)?;
                (0..4).for_each(|channel| sums[channel] += weight * texel[channel]);
            }
        }
        Some(sums)
    }

    fn levels(&self, level_of_detail: Option<f64>) -> [(u32, f64); 2] {
        let [lowest, highest] = self.sampler.level_range.map(f64::from);
        let last = f64::from(self.image.shape.levels.unwrap_or(1) - 1);
        let wanted = level_of_detail.map(|level| level + f64::from(self.sampler.level_bias));
        let wanted = wanted.map_or(0.0, |level| level.clamp(lowest, highest).clamp(0.0, last));
        let (first, weight) = match self.sampler.level_filter {
            Filter::Nearest => (wanted.round() as i64, 0.0),
            Filter::Linear => fixed_point(wanted),
        };
        [(first as u32, 1.0 - weight), (first as u32 + 1, weight)]
    }

    /// The two indices on an axis, before the address mode, and their weights.
    pub fn neighbours(&self, level: u32, axis: usize) -> [(i64, f64); 2] {
        let size = self.image.size(level)[axis] as f64;
        let mut position = self.coordinates[axis] * if self.sampler.normalized_coordinates { size } else { 1.0 };
        position += self.offsets[axis] as f64;
        if self.sampler.address_modes[axis] == AddressMode::ClampOgl {
            position = position.clamp(0.0, size);
        }
        let (first, weight) = match self.sampler.filter {
            Filter::Nearest => (position.floor() as i64, 0.0),
            Filter::Linear => fixed_point(position - 0.5),
        };
        [(first, 1.0 - weight), (first + 1, weight)]
    }

    pub fn texel(&self, level: u32, indices: &[i64]) -> Option<[f64; 4]> {
        let size = self.image.size(level);
        let place = if self.sampler.seamless && self.image.shape.layer == Layer::Cube {
            Some(self.nearest_on_cube(size[0], indices)?)
        } else {
            let inside =
                |axis: usize| indices.get(axis).map_or(Some(0), |&index| self.address(axis, index, size[axis]));
            (0..3).map(inside).collect::<Option<Vec<_>>>().map(|at| (self.slice, [at[0], at[1], at[2]]))
        };
        let texel = match place {
            Some((slice, at)) => self.image.texel(self.image.offset(level, slice, at)),
            None => self.image.border(self.sampler.border),
        };
        let passes = |depth: f64, number: f64| {
            let outcomes = [depth < number, depth == number, depth > number];
            (0..3).any(|bit| outcomes[bit] && self.sampler.comparison as u32 >> bit & 1 == 1)
        };
        Some(self.depth.map_or(texel, |depth| texel.map(|number| passes(depth, (number as f32).into()).into())))
    }

    /// `None` is the border.
    fn address(&self, axis: usize, index: i64, size: i64) -> Option<i64> {
        let (within, is_odd_copy) = (index.rem_euclid(size), index.div_euclid(size) % 2 != 0);
        match (self.sampler.address_modes[axis], self.sampler.normalized_coordinates, self.sampler.filter) {
            (AddressMode::Mirror, true, _) if is_odd_copy => Some(size - 1 - within),
            (AddressMode::Wrap | AddressMode::Mirror, true, _) => Some(within),
            (AddressMode::ClampToBorder, ..) | (AddressMode::ClampOgl, _, Filter::Linear) => {
                (index == within).then_some(index)
            }
            _ => Some(index.clamp(0, size - 1)),
        }
    }

    /// Searches the whole cube for the texel that is nearest to one which may lie past the edge of its face.
    fn nearest_on_cube(&self, size: i64, indices: &[i64]) -> Option<(u32, [i64; 3])> {
        let centre = |face: u32, x: i64, y: i64| -> [f64; 3] {
            let [s, t, major] = FACES[face as usize];
            let [x, y] = [x, y].map(|index| (2 * index + 1 - size) as f64);
            std::array::from_fn(|axis| x * s[axis] + y * t[axis] + size as f64 * major[axis])
        };
        let [x, y] = [0, 1].map(|axis| match self.sampler.filter {
            Filter::Nearest => indices[axis].min(size - 1),
            Filter::Linear => indices[axis],
        });
        let wanted = centre(self.slice % 6, x, y);
        let all = (0..6).flat_map(|face| (0..size * size).map(move |nth| (face, nth % size, nth / size)));
        let distance = |&(face, x, y): &(u32, i64, i64)| {
            (0..3).map(|axis| (centre(face, x, y)[axis] - wanted[axis]).powi(2) as i64).sum::<i64>()
        };
        let is_corner = [x, y].iter().all(|index| !(0..size).contains(index));
        all.min_by_key(distance).filter(|_| !is_corner).map(|(face, x, y)| (self.slice / 6 * 6 + face, [x, y, 0]))
    }
}
