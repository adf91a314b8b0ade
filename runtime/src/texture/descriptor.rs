//! Describes textures, samplers and surfaces to kernels.

use ptx::descriptor::{self as word, Kind, level};
use ptx::manifest::Variable;

use super::{AddressMode, Comparison, Encoding, Filter, Image, Layer, require};
use crate::{Context, Result};

/// How a texture is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    /// Whether coordinates are fractions of the size. A sampler of its own can only switch that off for a texture.
    pub normalized_coordinates: bool,
    /// What lies beyond the edges of each axis.
    pub address_modes: [AddressMode; 3],
    /// The integers, or the bits of the f32s, of the border. A texture reads the nearest that its texels can hold.
    pub border: [u32; 4],
    /// The filter within a level.
    pub filter: Filter,
    /// The filter between levels.
    pub level_filter: Filter,
    /// Added to the level of detail.
    pub level_bias: f32,
    /// The lowest and the highest level of detail.
    pub level_range: [f32; 2],
    /// Whether filtering goes on across the edges of a cubemap's faces, whatever the address modes.
    pub seamless: bool,
    /// For instructions with a depth to compare.
    pub comparison: Comparison,
}

impl Default for Sampler {
    /// Reads the nearest texel of the nearest level, by coordinates that count texels.
    fn default() -> Self {
        Self {
            normalized_coordinates: false,
            address_modes: [AddressMode::ClampToEdge; 3],
            border: [0; 4],
            filter: Filter::Nearest,
            level_filter: Filter::Nearest,
            level_bias: 0.0,
            level_range: [0.0, f32::INFINITY],
            seamless: false,
            comparison: Comparison::LessOrEqual,
        }
    }
}

impl Sampler {
    /// What the declaration of a `.texref` says about sampling.
    pub fn declared(reference: &Variable) -> Self {
        use AddressMode::*;
        let words = reference.initial.first().map_or(&[][..], |run| run.bytes.as_chunks().0);
        let get = |index: usize| words.get(index).map_or(0, |&bytes| u32::from_le_bytes(bytes));
        let mode = |code| [Wrap, Mirror, ClampOgl, ClampToBorder].into_iter().find(|&mode| mode as u32 == code);
        Self {
            normalized_coordinates: get(word::NORMALIZED_COORDINATES) != 0,
            address_modes: [0, 1, 2].map(|axis| mode(get(word::ADDRESS_MODES + axis)).unwrap_or(ClampToEdge)),
            filter: if get(word::FILTER) == 0 { Filter::Nearest } else { Filter::Linear },
            ..Self::default()
        }
    }
}

/// What a handle or a reference stands for.
#[derive(Clone, Copy, Debug)]
pub enum Resource<'a> {
    /// For `tex`, `tld4` and `txq`.
    Texture(&'a Image, &'a Sampler),
    /// For those instructions in `texmode_independent`, where it takes the place of the texture's own.
    Sampler(&'a Sampler),
    /// For `suld`, `sust`, `sured` and `suq`. They see the first level.
    Surface(&'a Image),
}

impl Resource<'_> {
    pub(super) fn image(&self) -> Option<&Image> {
        match *self {
            Self::Texture(image, _) | Self::Surface(image) => Some(image),
            Self::Sampler(_) => None,
        }
    }

    pub(super) fn descriptor(&self, context: &Context) -> Result<Vec<u8>> {
        let mut words = Words([0; word::WORDS]);
        if let Some(image) = self.image() {
            context.require_related(&image.context)?;
            words.describe_image(image);
        }
        let kind = match *self {
            Self::Texture(image, sampler) => {
                let blends = sampler.filter == Filter::Linear
                    || sampler.level_filter == Filter::Linear && image.levels().len() > 1;
                require(!(blends && image.format().is_integer()), "texels that read as integers cannot be filtered")?;
                words.describe_sampler(&Sampler { border: image.format().border(sampler.border), ..*sampler });
                words.set(word::NORMALIZED_COORDINATES, [sampler.normalized_coordinates.into()]);
                Kind::Texture
            }
            Self::Sampler(sampler) => {
                words.describe_sampler(sampler);
                words.set(word::FORCE_UNNORMALIZED, [(!sampler.normalized_coordinates).into()]);
                Kind::Sampler
            }
            Self::Surface(image) => {
                require(image.buffer.is_some(), "a surface needs an image with memory of its own")?;
                require(image.format().encoding != Encoding::Srgb, "a surface cannot be in sRGB")?;
                Kind::Surface
            }
        };
        words.set(word::KIND, [kind as u32]);
        Ok(words.0.iter().flat_map(|word| word.to_le_bytes()).collect())
    }
}

struct Words([u32; word::WORDS]);

impl Words {
    fn set<const N: usize>(&mut self, first: usize, values: [u32; N]) {
        self.0[first..][..N].copy_from_slice(&values);
    }

    fn describe_image(&mut self, image: &Image) {
        let (format, shape) = (image.format(), image.shape());
        self.set(word::ENCODING, [format.encoding as u32]);
        self.set(word::CHANNEL_BYTES, [format.channel_bytes]);
        self.set(word::CHANNELS, [format.channels]);
        self.set(word::CHANNEL_DATA_TYPE, [format.channel_data_type().unwrap_or_default()]);
        self.set(word::CHANNEL_ORDER, [format.channel_order()]);
        self.set(word::MEMORY_LAYOUT, [image.buffer.is_none().into()]);
        self.set(word::LAYERS, [shape.layers.unwrap_or(0)]);
        self.set(word::SAMPLES, [if let Layer::Multisampled(samples) = shape.layer { samples } else { 0 }]);
        self.set(word::SLICES, [shape.slices()]);
        self.set(word::LEVELS, [shape.levels.unwrap_or(0)]);
        for (described, first) in image.levels().iter().zip((word::FIRST_LEVEL..).step_by(level::WORDS)) {
            self.set(first + level::ADDRESS, [described.address as u32, (described.address >> 32) as u32]);
            self.set(first + level::PITCH, [described.pitch as u32]);
            self.set(first + level::SIZE, described.size);
        }
    }

    fn describe_sampler(&mut self, sampler: &Sampler) {
        self.set(word::ADDRESS_MODES, sampler.address_modes.map(|mode| mode as u32));
        self.set(word::BORDER, sampler.border);
        self.set(word::FILTER, [sampler.filter as u32]);
        self.set(word::LEVEL_FILTER, [sampler.level_filter as u32]);
        self.set(word::LEVEL_BIAS, [sampler.level_bias.to_bits()]);
        self.set(word::LEVEL_RANGE, sampler.level_range.map(f32::to_bits));
        self.set(word::SEAMLESS, [sampler.seamless.into()]);
        self.set(word::COMPARISON, [sampler.comparison as u32]);
    }
}
