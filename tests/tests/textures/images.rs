//! Random images, and their texels on the host.

use fastrand::Rng;
use half::f16;
use runtime::Stream;
use runtime::texture::{Encoding, Format, Image, Layer, Shape};

/// Each encoding with each size that its channels can have.
pub const CHANNELS: [(Encoding, u32); 13] = {
    use Encoding::*;
    [
        (Unsigned, 1),
        (Unsigned, 2),
        (Unsigned, 4),
        (Signed, 1),
        (Signed, 2),
        (Signed, 4),
        (UnsignedNormalized, 1),
        (UnsignedNormalized, 2),
        (SignedNormalized, 1),
        (SignedNormalized, 2),
        (Float, 2),
        (Float, 4),
        (Srgb, 1),
    ]
};

pub fn random_format(among: &[(Encoding, u32)], random: &mut Rng) -> Format {
    let &(encoding, channel_bytes) = random.choice(among).unwrap();
    Format { encoding, channel_bytes, channels: 1 << random.u32(..3) }
}

/// A shape without mipmaps for a geometry as PTX names it.
pub fn random_shape(geometry: &str, random: &mut Rng) -> Shape {
    let [width, height, depth] = [9, 6, 4].map(|most| random.u32(1..=most));
    let (size, layer) = match geometry.trim_start_matches('a') {
        "1d" => ([width, 1, 1], Layer::Plain),
        "2d" => ([width, height, 1], Layer::Plain),
        "3d" => ([width, height, depth], Layer::Plain),
        "2dms" => ([width, height, 1], Layer::Multisampled(depth)),
        _ => ([width, width, 1], Layer::Cube),
    };
    Shape { size, layer, layers: geometry.starts_with('a').then(|| random.u32(1..4)), levels: None }
}

pub struct HostImage {
    pub format: Format,
    pub shape: Shape,
    pub bytes: Vec<u8>,
}

impl HostImage {
    /// Floats lie within ±4, and integers are often the ends of their range.
    pub fn random(format: Format, shape: Shape, random: &mut Rng) -> Self {
        let mut image = Self { format, shape, bytes: Vec::new() };
        let (size, end) = (format.channel_bytes as usize, image.offset(shape.levels.unwrap_or(1), 0, [0; 3]));
        while image.bytes.len() < end {
            let (number, top) = (8.0 * random.f32() - 4.0, 1u32 << (8 * size - 1));
            let bits = match (format.encoding, size) {
                (Encoding::Float, 2) => f16::from_f32(number).to_bits().into(),
                (Encoding::Float, _) => number.to_bits(),
                _ => *[0, top - 1, top, u32::MAX].get(random.usize(..12)).unwrap_or(&random.u32(..)),
            };
            image.bytes.extend(&bits.to_le_bytes()[..size]);
        }
        image
    }

    pub fn upload(&self, stream: &Stream) -> Image {
        stream.upload_image(self.format, self.shape, &self.bytes).unwrap()
    }

    pub fn size(&self, level: u32) -> [i64; 3] {
        self.shape.size.map(|texels| (texels >> level).max(1).into())
    }

    /// Where a texel starts in `bytes`.
    pub fn offset(&self, level: u32, slice: u32, [x, y, z]: [i64; 3]) -> usize {
        let slice_texels = |level| self.size(level).iter().product::<i64>();
        let before = (0..level).map(slice_texels).sum::<i64>() * i64::from(self.shape.slices());
        let [width, height, _] = self.size(level);
        (before + i64::from(slice) * slice_texels(level) + (z * height + y) * width + x) as usize
            * self.format.bytes() as usize
    }

    /// The four numbers that a texture reads at `offset`.
    pub fn texel(&self, offset: usize) -> [f64; 4] {
        let size = self.format.channel_bytes as usize;
        let values = 2f64.powi(8 * size as i32);
        std::array::from_fn(|channel| {
            if channel >= self.format.channels as usize {
                return 0.0;
            }
            let bytes = &self.bytes[offset + channel * size..][..size];
            let bits = bytes.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte));
            let unsigned = f64::from(bits);
            let (signed, fraction) =
                (if unsigned < values / 2.0 { unsigned } else { unsigned - values }, unsigned / (values - 1.0));
            let is_colour = channel == 0 || channel + 1 < self.format.channels as usize;
            match self.format.encoding {
                Encoding::Unsigned => unsigned,
                Encoding::Signed => signed,
                Encoding::Srgb if is_colour && fraction <= 0.04045 => fraction / 12.92,
                Encoding::Srgb if is_colour => ((fraction + 0.055) / 1.055).powf(2.4),
                Encoding::UnsignedNormalized | Encoding::Srgb => fraction,
                Encoding::SignedNormalized => (signed / (values / 2.0 - 1.0)).max(-1.0),
                Encoding::Float if size == 2 => f16::from_bits(bits as u16).into(),
                Encoding::Float => f32::from_bits(bits).into(),
            }
        })
    }

    /// The texel nearest to a border's colour; of two, the lower.
    pub fn border(&self, colour: [u32; 4]) -> [f64; 4] {
        let highest = 256f64.powi(self.format.channel_bytes as i32) - 1.0;
        let nearest = |number: f64, steps: f64| -(0.5 - number.min(1.0) * steps).floor() / steps;
        std::array::from_fn(|channel| match (self.format.encoding, self.number(colour[channel])) {
            _ if channel >= self.format.channels as usize => 0.0,
            (Encoding::UnsignedNormalized | Encoding::Srgb, number) => nearest(number.max(0.0), highest),
            (Encoding::SignedNormalized, number) => nearest(number.max(-1.0), (highest / 2.0).floor()),
            (_, number) => number,
        })
    }

    /// The number in a word that an instruction gives.
    pub fn number(&self, word: u32) -> f64 {
        match self.format.encoding {
            Encoding::Unsigned => word.into(),
            Encoding::Signed => (word as i32).into(),
            _ => f32::from_bits(word).into(),
        }
    }
}
