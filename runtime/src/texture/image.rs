//! Texels in device memory, and views of them.

use std::ops::Range;
use std::sync::Arc;

use super::{Format, require};
use crate::{Buffer, Context, Error, MemoryKind, Result, Stream};

/// The most texels on an axis, layers, or samples.
pub const MAX_SIZE: u32 = 1 << (ptx::descriptor::MAX_LEVELS - 1);
/// The most texels in an image over a single row of a buffer.
pub const MAX_LINEAR_WIDTH: u32 = 1 << 30;

/// The widest access to a surface, to which each row is aligned.
const ROW_ALIGNMENT: u64 = 16;

/// What each layer of an image holds, or the image if it has no layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// One slice of texels.
    Plain,
    /// Six square slices: the faces toward +x, -x, +y, -y, +z and -z.
    Cube,
    /// A slice for each of that many samples.
    Multisampled(u32),
}

/// The dimensions of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The width, height and depth of the first level, with 1 for an axis that it lacks.
    pub size: [u32; 3],
    /// The number of layers, if it has any.
    pub layers: Option<u32>,
    /// What a layer holds.
    pub layer: Layer,
    /// The number of levels, if it has mipmaps. Each is half as large as the one before, rounded down.
    pub levels: Option<u32>,
}

impl Shape {
    /// A shape without layers or mipmaps.
    pub fn new(size: [u32; 3]) -> Self {
        Self { size, layers: None, layer: Layer::Plain, levels: None }
    }

    /// The number of levels down to a single texel.
    pub fn max_levels(&self) -> u32 {
        self.size.into_iter().fold(1, u32::max).ilog2() + 1
    }

    /// The number of slices in each level.
    pub fn slices(&self) -> u32 {
        self.layers.unwrap_or(1).saturating_mul(self.slices_per_layer())
    }

    fn slices_per_layer(&self) -> u32 {
        match self.layer {
            Layer::Plain => 1,
            Layer::Cube => 6,
            Layer::Multisampled(samples) => samples,
        }
    }

    fn check(&self) -> Result<()> {
        let [width, height, depth] = self.size;
        let fits = [width, height, depth, self.slices()].iter().all(|count| (1..=MAX_SIZE).contains(count));
        require(fits, "an image has from 1 to 131072 texels on each axis, and as many slices at most")?;
        require(depth == 1 || (self.layers, self.layer) == (None, Layer::Plain), "an image with depth has no layers")?;
        require(self.layer != Layer::Cube || width == height, "the faces of a cube are square")?;
        require((1..=self.max_levels()).contains(&self.levels.unwrap_or(1)), "the image cannot have that many levels")
    }
}

/// Where a level is. Its rows follow one another through all planes and slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// The device address of its first texel.
    pub address: u64,
    /// The bytes from one row to the next.
    pub pitch: u64,
    /// Its width, height and depth.
    pub size: [u32; 3],
}

/// Texels that a texture or a surface can refer to. Clones and views share the memory.
#[derive(Clone, Debug)]
pub struct Image {
    format: Format,
    shape: Shape,
    levels: Vec<Level>,
    /// None if the memory is the caller's.
    pub(super) buffer: Option<Arc<Buffer>>,
    pub(super) context: Context,
}

impl Image {
    /// What a texel is made of.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Its dimensions.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Where its texels are. Without mipmaps, there is one level.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// The same texels, read in another format of the same size.
    pub fn with_format(&self, format: Format) -> Result<Self> {
        format.check()?;
        require(format.bytes() == self.format.bytes(), "a view cannot change the size of a texel")?;
        let aligned = |level: &Level| (level.address | level.pitch).is_multiple_of(format.channel_bytes.into());
        require(self.levels.iter().all(aligned), "the address and the pitch must be aligned to a channel")?;
        Ok(Self { format, ..self.clone() })
    }

    /// Some of its levels.
    pub fn with_levels(&self, range: Range<u32>) -> Result<Self> {
        let levels = self.levels.get(range.start as usize..range.end as usize).filter(|levels| !levels.is_empty());
        let levels = levels.ok_or(Error::Invalid("the image has no such levels"))?.to_vec();
        let shape =
            Shape { size: levels[0].size, levels: self.shape.levels.map(|_| levels.len() as u32), ..self.shape };
        Ok(Self { shape, levels, ..self.clone() })
    }

    /// One of its levels, as an image without mipmaps.
    pub fn level(&self, number: u32) -> Result<Self> {
        let view = self.with_levels(number..number.saturating_add(1))?;
        Ok(Self { shape: Shape { levels: None, ..view.shape }, ..view })
    }

    /// Some of its layers.
    pub fn with_layers(&self, range: Range<u32>) -> Result<Self> {
        require(!range.is_empty() && range.end <= self.shape.layers.unwrap_or(1), "the image has no such layers")?;
        let skipped = u64::from(range.start * self.shape.slices_per_layer());
        let from_there = |level: &Level| Level {
            address: level.address + skipped * u64::from(level.size[1]) * level.pitch,
            ..*level
        };
        let shape = Shape { layers: self.shape.layers.map(|_| range.len() as u32), ..self.shape };
        Ok(Self { shape, levels: self.levels.iter().map(from_there).collect(), ..self.clone() })
    }

    /// The bytes of a level's row without padding, and the number of its rows.
    fn rows(&self, level: &Level) -> (u64, u64) {
        let [width, height, depth] = level.size.map(u64::from);
        (width * self.format.bytes(), height * depth * u64::from(self.shape.slices()))
    }
}

impl Context {
    /// Allocates an image with unspecified contents.
    pub fn image(&self, format: Format, shape: Shape) -> Result<Image> {
        format.check()?;
        shape.check()?;
        let mut image = Image { format, shape, levels: Vec::new(), buffer: None, context: self.clone() };
        let mut end = 0;
        for number in 0..shape.levels.unwrap_or(1) {
            let size = shape.size.map(|texels| (texels >> number).max(1));
            let pitch = (u64::from(size[0]) * format.bytes()).next_multiple_of(ROW_ALIGNMENT);
            let level = Level { address: end, pitch, size };
            end += pitch * image.rows(&level).1;
            image.levels.push(level);
        }
        let buffer = self.allocate(MemoryKind::Device, end)?;
        image.levels.iter_mut().for_each(|level| level.address += buffer.address());
        Ok(Image { buffer: Some(Arc::new(buffer)), ..image })
    }

    /// An image over rows of a buffer, which must outlive the launches that sample it.
    pub fn image_over(&self, address: u64, format: Format, [width, height]: [u32; 2], pitch: u64) -> Result<Image> {
        format.check()?;
        let (shape, row) = (Shape::new([width, height, 1]), u64::from(width) * format.bytes());
        if height == 1 {
            require(width <= MAX_LINEAR_WIDTH, "an image has at most 1073741824 texels in a row")?;
        } else {
            shape.check()?;
            require((row..=u32::MAX.into()).contains(&pitch), "the pitch must hold a row, and be less than 4 GiB")?;
        }
        let pitch = if height == 1 { 0 } else { pitch };
        self.memory().check_ranges(&[address], u64::from(height - 1) * pitch + row)?;
        let levels = vec![Level { address, pitch, size: shape.size }];
        Image { format, shape, levels, buffer: None, context: self.clone() }.with_format(format)
    }
}

impl Stream {
    /// Allocates an image and writes its texels, which `bytes` holds level by level and without any padding.
    pub fn upload_image(&self, format: Format, shape: Shape, mut bytes: &[u8]) -> Result<Image> {
        let image = self.context().image(format, shape)?;
        let total = image.levels.iter().map(|level| image.rows(level)).map(|(row, count)| row * count).sum::<u64>();
        require(bytes.len() as u64 == total, "the bytes are not as many as the image holds")?;
        for level in &image.levels {
            let (row, count) = image.rows(level);
            let (own, rest) = bytes.split_at((row * count) as usize);
            let mut padded = vec![0; (level.pitch * count) as usize];
            let rows = padded.chunks_mut(level.pitch as usize).zip(own.chunks(row as usize));
            rows.for_each(|(to, from)| to[..from.len()].copy_from_slice(from));
            self.context().memory().write(level.address, &padded)?;
            bytes = rest;
        }
        Ok(image)
    }

    /// Waits for the stream, and reads all texels in the order of [`Stream::upload_image`].
    pub fn download_image(&self, image: &Image) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for level in &image.levels {
            let (row, count) = image.rows(level);
            let mut padded = vec![0; ((count - 1) * level.pitch + row) as usize];
            self.read(level.address, &mut padded)?;
            (0..count).for_each(|nth| bytes.extend(&padded[(nth * level.pitch) as usize..][..row as usize]));
        }
        Ok(bytes)
    }
}
