//! What the translator has made of some PTX, kept in the cache for later processes.

use std::slice;
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Context;
use crate::cache::{Cache, Digest, Kind};

/// One entry of the cache: a description in JSON, a line break, and any bytes.
pub struct Memo<'a> {
    cache: &'a Cache,
    key: Digest,
}

impl<'a> Memo<'a> {
    /// The entry that answers `question` about the PTX with that digest. It serves only this build of the translator.
    pub fn new(context: &'a Context, digest: impl FnOnce() -> Digest, question: &str) -> Option<Self> {
        let (cache, translator) = (context.config().cache.as_ref()?, (*BUILD_ID)?);
        Some(Self { cache, key: Digest::of(&[translator, digest().as_bytes(), question.as_bytes()]) })
    }

    pub fn recall<T: DeserializeOwned>(&self) -> Option<(T, Vec<u8>)> {
        let mut contents = self.cache.load(Kind::Note, &self.key)?;
        let bytes = contents.split_off(memchr::memchr(b'\n', &contents)? + 1);
        Some((serde_json::from_slice(&contents).ok()?, bytes))
    }

    pub fn keep(&self, description: &impl Serialize, bytes: &[u8]) {
        if let Ok(json) = serde_json::to_vec(description) {
            self.cache.keep(Kind::Note, &self.key, &[&json, &b"\n"[..], bytes].concat());
        }
    }
}

unsafe extern "C" {
    /// The linker's name for the header of the file that holds this code.
    static __ehdr_start: libc::Elf64_Ehdr;
}

/// The notes that hold the linker's digest of this program or library, if it made one.
static BUILD_ID: LazyLock<Option<&[u8]>> = LazyLock::new(|| {
    const TYPE_AND_NAME: &[u8] = b"\x03\0\0\0GNU\0";
    let start = (&raw const __ehdr_start).expose_provenance();
    // SAFETY: The first loaded segment starts with the headers, and every segment of notes is loaded.
    unsafe {
        let at = |offset: u64| std::ptr::with_exposed_provenance::<u8>(start + offset as usize);
        let segments: &[libc::Elf64_Phdr] =
            slice::from_raw_parts(at(__ehdr_start.e_phoff).cast(), __ehdr_start.e_phnum.into());
        let of_type = |wanted| segments.iter().filter(move |segment| segment.p_type == wanted);
        let base = of_type(libc::PT_LOAD).next()?.p_vaddr;
        of_type(libc::PT_NOTE)
            .map(|segment| slice::from_raw_parts(at(segment.p_vaddr - base), segment.p_filesz as usize))
            .find(|notes| memchr::memmem::find(notes, TYPE_AND_NAME).is_some())
    }
});
