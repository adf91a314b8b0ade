//! Tensor maps, in [our own encoding](ptx::tensor_map). The limits are those that NVIDIA's driver has for sm_90,
//! and those that its header gives for what later devices add.

pub use ptx::tensor_map::BYTES;
use ptx::tensor_map::*;

use crate::device::architecture;
use crate::error::*;

/// The most bytes of a box.
const MAX_BOX_BYTES: u64 = 228 << 10;

/// What every kind of map says. The enumerations are numbers of the driver API.
pub struct Tensor<'a> {
    pub data_type: u32,
    pub address: u64,
    pub sizes: &'a [u64],
    pub strides: &'a [u64],
    pub steps: &'a [u32],
    pub interleave: u32,
    pub swizzle: u32,
    pub fill: u32,
}

#[derive(Clone, Copy)]
pub struct TensorMap(pub [u8; BYTES as usize]);

fn require(holds: bool, rule: &str) -> Result {
    if holds { Ok(()) } else { Err(CUDA_ERROR_INVALID_VALUE.because(rule)) }
}

/// Checks a rank before any array of that length is read.
pub fn rank(rank: u32) -> Result<usize> {
    require((1..=5).contains(&rank), "a tensor has 1 to 5 dimensions").map(|()| rank as usize)
}

impl Tensor<'_> {
    pub fn tiled(&self, lengths: &[u32]) -> Result<TensorMap> {
        require(lengths.iter().all(|length| (1..=256).contains(length)), "each size of a box is from 1 to 256")?;
        self.encode(lengths, self.steps)
    }

    /// For im2col along the width alone.
    pub fn im2col_wide(&self, [lower, upper]: [i32; 2], channels: u32, pixels: u32) -> Result<TensorMap> {
        CUDA_ERROR_NOT_SUPPORTED.unless(is_blackwell())?;
        require((2..=4).contains(&self.swizzle), "wide im2col swizzles 64 or 128 bytes, in atoms of at most 32")?;
        self.im2col([&[lower], &[upper]], channels, pixels)
    }

    /// The corners have a number for each axis of an image along which the pixels move.
    pub fn im2col(&self, [lower, upper]: [&[i32]; 2], channels: u32, pixels: u32) -> Result<TensorMap> {
        require(self.sizes.len() >= 3, "im2col needs at least 3 dimensions")?;
        require((1..=256).contains(&channels), "a pixel has 1 to 256 channels")?;
        require((1..=1024).contains(&pixels), "a column has 1 to 1024 pixels")?;
        let reach = 1 << (16 / lower.len() - 1);
        require(lower.iter().chain(upper).all(|corner| (-reach..reach).contains(corner)), "a corner is out of range")?;
        let spatial = self.sizes[usize::from(self.interleave == 0)..].iter().zip(lower.iter().zip(upper));
        let mut lengths = spatial.map(|(&size, (lower, upper))| i128::from(size) + i128::from(upper - lower));
        require(lengths.all(|length| length > 0), "the corners leave no pixel between them")?;

        let mut map = self.encode(&[channels, pixels], &[1; 2])?;
        map.put(LOWER_CORNER, lower.iter().map(|&corner| (corner as i16).to_le_bytes()));
        map.put(UPPER_CORNER, upper.iter().map(|&corner| (corner as i16).to_le_bytes()));
        Ok(map)
    }

    fn element(&self) -> Result<Element> {
        use Element::*;
        let known = [U8, U16, U32, S32, U64, S64, F16, F32, F64, Bf16, F32Ftz, Tf32, Tf32Ftz];
        let packed = [B4x16, B4x16P64, B6x16P32].into_iter().filter(|_| is_blackwell());
        let found = known.into_iter().chain(packed).nth(self.data_type as usize);
        found.ok_or(CUDA_ERROR_INVALID_VALUE.because("the device's capability has no such type"))
    }

    /// The swizzle's width, as a map has it, and its atoms.
    fn swizzle(&self) -> Result<(u32, Atomicity)> {
        use Atomicity::*;
        let atoms = [Bytes32, Bytes32Flipped, Bytes64].into_iter().filter(|_| is_blackwell());
        let mut known = (0..4).map(|width| (width, Bytes16)).chain(atoms.map(|atom| (3, atom)));
        known
            .nth(self.swizzle as usize)
            .ok_or(CUDA_ERROR_INVALID_VALUE.because("the device's capability has no such swizzle"))
    }

    fn check_packing(&self, element: Element, length: u32) -> Result {
        require(element != Element::B4x16 || self.sizes[0].is_multiple_of(2), "a row has whole bytes")?;
        if is_padded(element as u8) {
            require(length == 128 && self.sizes[0].is_multiple_of(128), "padded rows are made of 128 elements")?;
            let is_six_bits = element == Element::B6x16P32;
            require(
                matches!(self.swizzle, 0 | 3 | 4) || self.swizzle == 6 && is_six_bits,
                "the type lacks this swizzle",
            )?;
            require(!is_six_bits || self.interleave == 0, "elements of six bits cannot be interleaved")?;
        }
        Ok(())
    }

    /// The box has these `lengths`, and takes these `steps` through them.
    fn encode(&self, lengths: &[u32], steps: &[u32]) -> Result<TensorMap> {
        let (element, is_interleaved) = (self.element()?, self.interleave != 0);
        let (swizzle, atomicity) = self.swizzle()?;
        self.check_packing(element, lengths[0])?;
        require(self.interleave <= 2, "there is no such interleave")?;
        require(self.fill <= element.is_float().into(), "only floats can be filled with NaNs")?;
        require(!is_interleaved || self.sizes.len() >= 3, "an interleaved tensor has at least 3 dimensions")?;
        require(self.sizes.iter().all(|size| (1..=1 << 32).contains(size)), "each size of a tensor is from 1 to 2^32")?;
        require(self.steps.iter().all(|step| (1..=8).contains(step)), "each element stride is from 1 to 8")?;
        let is_stride =
            |&stride: &u64| stride < 1 << 40 && stride.is_multiple_of(alignment(self.interleave as u8, element as u8));
        require(self.strides.iter().all(is_stride), "each stride is aligned like the address, and below 2^40")?;
        require((lengths[0] * element.bits()).is_multiple_of(128), "a row of a box is a multiple of 16 bytes")?;
        let row = lengths[0] * element.bits() / 8;
        require(is_interleaved || swizzle == 0 || row <= 16 << swizzle, "a row of a box fits its swizzle")?;
        let rows: u64 =
            lengths.iter().zip(steps).skip(1).map(|(length, &step)| u64::from(length.div_ceil(step))).product();
        require(rows * u64::from(row) <= MAX_BOX_BYTES, "a box fits in shared memory")?;

        let mut map = TensorMap([0; _]);
        map.put(STRIDES, self.strides.iter().map(|stride| stride.to_le_bytes()));
        map.put(SIZES, self.sizes.iter().map(|&size| u32::try_from(size).unwrap_or(u32::MAX).to_le_bytes()));
        map.put(BOX, lengths.iter().map(|&length| (length as u16).to_le_bytes()));
        map.put(STEPS, self.steps.iter().map(|&step| [step as u8]));
        for (field, code) in [
            (ELEMENT, element as u32),
            (INTERLEAVE, self.interleave),
            (SWIZZLE, swizzle),
            (ATOMICITY, atomicity as u32),
            (FILL, self.fill),
        ] {
            map.put(field, [[code as u8]]);
        }
        map.with_address(self.address)
    }
}

fn is_blackwell() -> bool {
    architecture() >= 100
}

fn is_padded(element: u8) -> bool {
    element >= Element::B4x16P64 as u8
}

fn alignment(interleave: u8, element: u8) -> u64 {
    if interleave == 2 || is_padded(element) { 32 } else { 16 }
}

impl TensorMap {
    pub fn with_address(mut self, address: u64) -> Result<Self> {
        let is_aligned = address.is_multiple_of(alignment(self.0[INTERLEAVE as usize], self.0[ELEMENT as usize]));
        require(is_aligned, "a tensor is aligned to 16 bytes, or to 32 if it is so interleaved or is padded")?;
        self.put(ADDRESS, [address.to_le_bytes()]);
        Ok(self)
    }

    fn put<const N: usize>(&mut self, field: u32, numbers: impl IntoIterator<Item = [u8; N]>) {
        self.0[field as usize..].iter_mut().zip(numbers.into_iter().flatten()).for_each(|(place, byte)| *place = byte);
    }
}
