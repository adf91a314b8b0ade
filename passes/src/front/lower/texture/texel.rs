//! Converts between the texels in memory and the four words that instructions see.

use super::image::{Descriptor, limit, to_float, to_integer};
use crate::descriptor::{CHANNEL_BYTES, CHANNELS, ENCODING, Encoding};
use crate::ir::format;
use crate::ir::{Builder, Round, Space, Type, Unary, Value};

/// The format of an image, which only its descriptor knows.
pub struct Format {
    encoding: Value,
    channel_bytes: Value,
    channels: Value,
    /// The bits of a word that a channel leaves unused.
    spare_bits: Value,
    pub is_signed: Value,
}

impl Format {
    pub fn of(b: &Builder, image: Descriptor) -> Self {
        let [encoding, channel_bytes, channels] = [ENCODING, CHANNEL_BYTES, CHANNELS].map(|word| image.word(b, word));
        let is_signed =
            b.or(b.eq(encoding, Encoding::Signed as u32), b.eq(encoding, Encoding::SignedNormalized as u32));
        let spare_bits = b.sub(b.i32(32), b.shl(channel_bytes, 3));
        Self { encoding, channel_bytes, channels, spare_bits, is_signed }
    }

    fn is(&self, b: &Builder, encoding: Encoding) -> Value {
        b.eq(self.encoding, encoding as u32)
    }

    fn is_integer(&self, b: &Builder) -> Value {
        b.or(self.is(b, Encoding::Unsigned), self.is(b, Encoding::Signed))
    }

    /// The highest integer that a channel holds.
    fn largest(&self, b: &Builder) -> Value {
        b.lshr(b.select(self.is_signed, b.i32(i32::MAX), u32::MAX), self.spare_bits)
    }

    fn channel_address(&self, b: &Builder, texel: Value, channel: Value) -> Value {
        b.add(texel, b.zext(b.mul(channel, self.channel_bytes), Type::I64))
    }

    /// Reads a texel. Channels that it lacks are zero.
    pub fn load(&self, b: &Builder, texel: Value) -> [Value; 4] {
        // Each channel comes from its containing word, which takes no branch, so a driver drops the unused ones.
        let stored = [0, 1, 2, 3].map(|channel| {
            let address = self.channel_address(b, texel, b.umin(b.sub(self.channels, 1), channel));
            let word = b.load(Space::Global, b.and(address, !3i64), Type::I32);
            let at_top = b.shl(word, b.sub(self.spare_bits, b.shl(b.and(b.zext(address, Type::I32), 3), 3)));
            b.select(self.is_signed, b.ashr(at_top, self.spare_bits), b.lshr(at_top, self.spare_bits))
        });
        let is_ready = b.or(self.is_integer(b), b.eq(self.spare_bits, 0));
        let read = b.if_else(is_ready, || stored, || self.to_floats(b, stored));
        [0, 1, 2, 3].map(|channel| b.select(b.ugt(self.channels, channel), read[channel], 0))
    }

    fn to_floats(&self, b: &Builder, stored: [Value; 4]) -> [Value; 4] {
        let normalized = || {
            let largest = to_float(b, self.largest(b));
            let reciprocal = b.fdiv(b.like(largest, 1.0), largest);
            let [red, green, blue, alpha] = stored.map(|integer| {
                // The residual makes the quotient a correctly rounded one.
                let (number, estimate) = (to_float(b, integer), b.fmul(to_float(b, integer), reciprocal));
                b.fmax(b.fma(b.fma(b.fneg(estimate), largest, number), reciprocal, estimate), -1.0)
            });
            // The second of two channels is an alpha.
            let has_green = b.ugt(self.channels, 2);
            let linear = || [from_srgb(b, red), b.select(has_green, from_srgb(b, green), green), from_srgb(b, blue)];
            let [red, green, blue] = b.if_else(self.is(b, Encoding::Srgb), linear, || [red, green, blue]);
            [red, green, blue, alpha]
        };
        let halves = || stored.map(|half| format::Format::F16.decode(b, half));
        b.if_else(self.is(b, Encoding::Float), halves, normalized).map(|number| b.as_int(number))
    }

    /// Writes the channels that the texel has. Integers saturate, and floats are rounded to nearest.
    pub fn store(&self, b: &Builder, texel: Value, words: [Value; 4]) {
        b.count(self.channels, words, |channel, [word, second, third, fourth]| {
            let (address, encoded) = (self.channel_address(b, texel, channel), self.encode(b, word));
            for ty in [Type::I8, Type::I16, Type::I32] {
                b.when(b.eq(self.channel_bytes, ty.bytes()), || b.store(Space::Global, address, b.zext(encoded, ty)));
            }
            [second, third, fourth, word]
        });
    }

    fn encode(&self, b: &Builder, word: Value) -> Value {
        let (number, largest) = (b.bitcast(word, Type::F32), self.largest(b));
        let scaled = b.fmul(limit(b, number, -1.0, 1.0), to_float(b, b.and(largest, 0xffff)));
        let normalized = to_integer(b, b.unary(Unary::Rint, scaled));
        let half = b.zext(format::Format::F16.encode(b, number, Round::Nearest), Type::I32);
        let choices = [
            (Encoding::Unsigned, b.umin(word, largest)),
            (Encoding::Signed, b.smax(b.smin(word, largest), b.not(largest))),
            (Encoding::UnsignedNormalized, b.smax(normalized, 0)),
            (Encoding::SignedNormalized, normalized),
        ];
        let float = b.select(b.eq(self.spare_bits, 0), word, half);
        choices.into_iter().fold(float, |others, (encoding, encoded)| b.select(self.is(b, encoding), encoded, others))
    }
}

/// The curve of IEC 61966-2-1.
fn from_srgb(b: &Builder, encoded: Value) -> Value {
    let base = b.fma(b.fsub(encoded, 1.0), 1.0 / 1.055, 1.0);
    let curved = b.unary(Unary::Exp2, b.fmul(b.unary(Unary::Log2, base), 2.4));
    b.select(b.fle(encoded, 0.04045), b.fmul(encoded, 1.0 / 12.92), curved)
}
