//! What a texel is made of.

use super::{Encoding, require};
use crate::Result;

/// The channels of a texel, which lie one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// What the bits of a channel mean.
    pub encoding: Encoding,
    /// 1, 2 or 4.
    pub channel_bytes: u32,
    /// 1, 2 or 4.
    pub channels: u32,
}

impl Format {
    /// The size of a texel.
    pub fn bytes(self) -> u64 {
        u64::from(self.channel_bytes) * u64::from(self.channels)
    }

    /// Whether a texel reads as integers, which cannot be filtered.
    pub fn is_integer(self) -> bool {
        matches!(self.encoding, Encoding::Unsigned | Encoding::Signed)
    }

    /// What a border of this colour reads as. NVIDIA's hardware keeps it as a texel.
    pub(super) fn border(self, colour: [u32; 4]) -> [u32; 4] {
        let values = f64::from(8 * self.channel_bytes).exp2();
        let normalized = |word, lowest, largest: f64| {
            let steps = (f64::from(f32::from_bits(word)).clamp(lowest, 1.0) * largest - 0.5).ceil() + 0.0;
            ((steps / largest) as f32).to_bits()
        };
        std::array::from_fn(|channel| match self.encoding {
            _ if channel >= self.channels as usize => 0,
            Encoding::UnsignedNormalized | Encoding::Srgb => normalized(colour[channel], 0.0, values - 1.0),
            Encoding::SignedNormalized => normalized(colour[channel], -1.0, values / 2.0 - 1.0),
            _ => colour[channel],
        })
    }

    /// Fails unless kernels can read it.
    pub fn check(self) -> Result<()> {
        require(matches!(self.channels, 1 | 2 | 4), "a texel has 1, 2 or 4 channels")?;
        require(self.channel_data_type().is_some(), "a channel of that encoding cannot have that size")
    }

    /// OpenCL's `cl_channel_type`, which is what PTX's queries give.
    pub(super) fn channel_data_type(self) -> Option<u32> {
        let (first, sizes): (u32, &[u32]) = match self.encoding {
            Encoding::SignedNormalized => (0x10d0, &[1, 2]),
            Encoding::UnsignedNormalized => (0x10d2, &[1, 2]),
            Encoding::Srgb => (0x10d2, &[1]),
            Encoding::Signed => (0x10d7, &[1, 2, 4]),
            Encoding::Unsigned => (0x10da, &[1, 2, 4]),
            Encoding::Float => (0x10dd, &[2, 4]),
        };
        sizes.iter().zip(first..).find(|(size, _)| **size == self.channel_bytes).map(|(_, code)| code)
    }

    /// OpenCL's `CL_R`, `CL_RG` or `CL_RGBA`.
    pub(super) fn channel_order(self) -> u32 {
        match self.channels {
            1 => 0x10b0,
            2 => 0x10b2,
            _ => 0x10b5,
        }
    }
}
