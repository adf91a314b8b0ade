//! A descriptor is a row of attributes, in memory that may be the caller's. So it holds nothing that must be freed.

use std::marker::PhantomData;

use crate::cublas::prelude::*;

pub struct Attribute {
    pub number: u32,
    pub name: &'static str,
    pub bytes: usize,
    pub default: i64,
    /// Whether a product is refused unless it has its default.
    pub is_unimplemented: bool,
}

/// A kind of descriptor, named by the enumeration of its attributes.
pub trait Kind: Copy {
    /// Precedes the attributes, and tells the kinds apart.
    const TAG: [u8; 4];
    const ATTRIBUTES: &[Attribute];

    fn number(self) -> u32;
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Descriptor<K>(Out<u8>, PhantomData<K>);

impl<K: Kind> Descriptor<K> {
    pub fn at(address: Out<u8>) -> Self {
        Self(address, PhantomData)
    }

    fn len() -> usize {
        K::TAG.len() + K::ATTRIBUTES.iter().map(|attribute| attribute.bytes).sum::<usize>()
    }

    /// Gives the other attributes their defaults.
    pub unsafe fn initialize(self, room: usize, values: &[(K, i64)]) -> Result {
        CUDA_ERROR_OUT_OF_MEMORY.unless(room >= Self::len())?;
        let value = |attribute: &Attribute| {
            let given = values.iter().find(|(name, _)| name.number() == attribute.number);
            given.map_or(attribute.default, |&(_, value)| value).to_le_bytes().into_iter().take(attribute.bytes)
        };
        self.0.set_all(room, K::TAG.into_iter().chain(K::ATTRIBUTES.iter().flat_map(value))).map(drop)
    }

    /// It has all of the room of the API's structure, which callers may copy.
    pub unsafe fn create<Opaque>(created: Out<Self>, initialize: impl FnOnce(Self, usize) -> Result) -> Result {
        created.set_with(|| {
            let new = Self::at(libc::calloc(1, size_of::<Opaque>()).cast());
            CUDA_ERROR_OUT_OF_MEMORY.unless(!new.0.is_null())?;
            initialize(new, size_of::<Opaque>()).map(|()| new).inspect_err(|_| libc::free(new.0.cast()))
        })
    }

    pub unsafe fn destroy(self) -> Result {
        libc::free(self.0.cast());
        Ok(())
    }

    pub unsafe fn require_valid(self) -> Result {
        require(self.0.slice(K::TAG.len()).is_ok_and(|tag| tag == K::TAG), "a descriptor")
    }

    /// Where an attribute is, and its size.
    unsafe fn place(self, number: u32) -> Result<(Out<u8>, usize)> {
        self.require_valid()?;
        let index = K::ATTRIBUTES.iter().position(|attribute| attribute.number == number);
        let index = index.ok_or_else(|| CUDA_ERROR_INVALID_VALUE.because("no such attribute"))?;
        let before: usize = K::ATTRIBUTES[..index].iter().map(|attribute| attribute.bytes).sum();
        Ok((self.0.add(K::TAG.len() + before), K::ATTRIBUTES[index].bytes))
    }

    pub unsafe fn write(self, number: u32, value: In<u8>, len: usize) -> Result {
        let (place, bytes) = self.place(number)?;
        require(len == bytes, "the size of the attribute")?;
        place.set_all(len, value.slice(len)?.iter().copied()).map(drop)
    }

    /// With no room, it only gives the size.
    pub unsafe fn read(self, number: u32, value: Out<u8>, room: usize, written: Out<usize>) -> Result {
        let (place, bytes) = self.place(number)?;
        if room == 0 {
            return written.set(bytes);
        }
        require(room == bytes, "the size of the attribute")?;
        value.set_all(room, place.slice(bytes)?.iter().copied()).map(|bytes| written.set_if_wanted(bytes))
    }

    pub unsafe fn get(self, attribute: K) -> Result<i64> {
        self.signed(attribute.number())
    }

    unsafe fn signed(self, number: u32) -> Result<i64> {
        let (place, bytes) = self.place(number)?;
        let bits = place.slice(bytes)?.iter().rfold(0, |bits, &byte| bits << 8 | i64::from(byte));
        Ok(bits << (64 - 8 * bytes) >> (64 - 8 * bytes))
    }

    pub unsafe fn require_implemented(self) -> Result {
        for attribute in K::ATTRIBUTES.iter().filter(|attribute| attribute.is_unimplemented) {
            if self.signed(attribute.number)? != attribute.default {
                return Err(CUDA_ERROR_NOT_SUPPORTED.explained(format_args!("{} is not implemented", attribute.name)));
            }
        }
        Ok(())
    }
}
