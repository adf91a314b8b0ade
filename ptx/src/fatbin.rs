//! Finds the PTX that nvcc embeds in fatbins, object files, libraries and executables.
//!
//! Each compiled `.cu` file leaves one [`Container`], which holds an [`Image`] of that file for each architecture that
//! it was built for. [`Packed`](crate::Packed) is the short way from a file to its PTX.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

/// The most bytes of PTX in one module, or in modules that are held at once.
pub const MAX_UNPACKED_BYTES: u64 = 1 << 30;

/// The newest architecture whose PTX is preferred. Code for later ones leans on hardware that only NVIDIA has.
pub const PREFERRED_SM: u32 = 89;

/// The bytes that [`Container::size`] needs.
pub const CONTAINER_HEADER_BYTES: usize = 16;

const CONTAINER_MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const IMAGE_HEADER_BYTES: usize = 64;
const ELF_MACHINE_CUDA: u64 = 190;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_ARCHITECTURE_SPECIFIC: u64 = 0x10_0000;
const FLAG_FAMILY_SPECIFIC: u64 = 0x20_0000;

/// Why no PTX came out of a binary file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FatbinError {
    /// The file is cut short or inconsistent.
    #[error("the file is damaged: {0}")]
    Damaged(String),
    /// The file has no GPU code at all.
    #[error("the file holds no CUDA device code")]
    NoDeviceCode,
    /// The file has GPU code, but none as PTX.
    #[error(
        "the file holds only NVIDIA machine code, and no PTX; rebuild it with PTX, for example with \
         `nvcc -gencode arch=compute_75,code=compute_75`, or with `75-virtual` in CMAKE_CUDA_ARCHITECTURES"
    )]
    MachineCodeOnly,
    /// The PTX is larger than [`MAX_UNPACKED_BYTES`].
    #[error("its PTX would unpack to {0} bytes, and the limit is {MAX_UNPACKED_BYTES}")]
    TooLarge(u64),
}

fn damaged(cause: impl ToString) -> FatbinError {
    FatbinError::Damaged(cause.to_string())
}

/// The images of one compiled source file.
#[derive(Clone, Debug)]
pub struct Container<'a> {
    /// Whether it was compiled with `-rdc`, to be linked with the other such containers.
    pub relocatable: bool,
    /// The same code, for each architecture and in each form.
    pub images: Vec<Image<'a>>,
}

/// One source file's code for one architecture.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    /// Its form.
    pub kind: ImageKind,
    /// What it was compiled for.
    pub architecture: Architecture,
    /// How it is stored.
    pub compression: Compression,
    /// Its size in bytes when unpacked.
    pub size: u64,
    payload: Cow<'a, [u8]>,
}

/// The form of an [`Image`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageKind {
    /// PTX text.
    Ptx,
    /// A cubin.
    MachineCode,
    /// Something else, such as the input of link-time optimisation.
    Other,
}

/// How an [`Image`] is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// As it is.
    None,
    /// As one LZ4 block.
    Lz4,
    /// As one Zstandard frame.
    Zstd,
}

/// An NVIDIA architecture. It displays as `sm_90a` or the like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Architecture {
    /// The compute capability, times ten.
    pub sm: u32,
    /// `a` or `f`, for code that later architectures or families do not run.
    pub suffix: Option<char>,
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.sm, String::from_iter(self.suffix))
    }
}

/// Whether a file that starts with these bytes is one that [`read`] takes, and so not PTX text.
pub fn is_binary(bytes: &[u8]) -> bool {
    [&CONTAINER_MAGIC[..], &object::elf::ELFMAG, &object::archive::MAGIC].iter().any(|magic| bytes.starts_with(magic))
}

/// Lists the containers in a fatbin, an ELF file or a static library. Nothing is unpacked yet.
///
/// # Errors
/// If the file is damaged or has no container.
pub fn read(bytes: &[u8]) -> Result<Vec<Container<'_>>, FatbinError> {
    let mut containers = Vec::new();
    if bytes.starts_with(&object::archive::MAGIC) {
        for member in ArchiveFile::parse(bytes).map_err(damaged)?.members() {
            let member = member.and_then(|member| member.data(bytes)).map_err(damaged)?;
            if member.starts_with(&object::elf::ELFMAG) {
                containers.extend(read_elf(member)?);
            }
        }
    } else if bytes.starts_with(&object::elf::ELFMAG) {
        containers = read_elf(bytes)?;
    } else {
        containers = read_containers(bytes, false)?;
    }
    if containers.is_empty() { Err(FatbinError::NoDeviceCode) } else { Ok(containers) }
}

fn read_elf(bytes: &[u8]) -> Result<Vec<Container<'_>>, FatbinError> {
    if bytes.len() >= 20 && field(bytes, 18, 2) == ELF_MACHINE_CUDA {
        return Err(FatbinError::MachineCodeOnly);
    }
    let file = ElfFile64::<LittleEndian>::parse(bytes).map_err(damaged)?;
    let mut containers = Vec::new();
    for (name, relocatable) in [(".nv_fatbin", false), ("__nv_relfatbin", true)] {
        if let Some(section) = file.section_by_name(name) {
            containers.extend(read_containers(section.data().map_err(damaged)?, relocatable)?);
        }
    }
    Ok(containers)
}

fn read_containers(mut bytes: &[u8], relocatable: bool) -> Result<Vec<Container<'_>>, FatbinError> {
    let mut containers = Vec::new();
    // The linker pads between containers with zeros.
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        bytes = &bytes[start..];
        let header = bytes.first_chunk().ok_or_else(|| damaged("a container's header is cut short"))?;
        let size = Container::size(header).ok_or_else(|| damaged("a container's header is not valid"))?;
        let mut entries = &take(&mut bytes, size, "a container")?[field(header, 6, 2) as usize..];
        let mut images = Vec::new();
        while !entries.is_empty() {
            images.push(Image::read(&mut entries)?);
        }
        containers.push(Container { relocatable, images });
    }
    Ok(containers)
}

/// The little-endian number of `size` bytes at `offset`.
fn field(header: &[u8], offset: usize, size: usize) -> u64 {
    header[offset..offset + size].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn take<'a>(bytes: &mut &'a [u8], size: u64, what: &str) -> Result<&'a [u8], FatbinError> {
    let taken = usize::try_from(size).ok().and_then(|size| bytes.split_off(..size));
    taken.ok_or_else(|| damaged(format!("{what} is cut short")))
}

impl<'a> Container<'a> {
    /// The size in bytes of the container that starts with `header`, if one does.
    pub fn size(header: &[u8; CONTAINER_HEADER_BYTES]) -> Option<u64> {
        let header_size = field(header, 6, 2);
        let valid = header.starts_with(&CONTAINER_MAGIC) && header_size >= CONTAINER_HEADER_BYTES as u64;
        header_size.checked_add(field(header, 8, 8)).filter(|_| valid)
    }

    /// The newest PTX that a device of architecture `sm` would take, or else the oldest there is.
    pub fn ptx(&self, sm: u32) -> Option<&Image<'a>> {
        let candidates = self.images.iter().filter(|image| image.kind == ImageKind::Ptx);
        candidates.min_by_key(|image| {
            let Architecture { sm: built_for, suffix } = image.architecture;
            (built_for > sm, built_for.abs_diff(sm), suffix.is_some())
        })
    }
}

impl<'a> Image<'a> {
    fn read(entries: &mut &'a [u8]) -> Result<Self, FatbinError> {
        let header_size = entries.get(..8).map_or(0, |start| field(start, 4, 4));
        if header_size < IMAGE_HEADER_BYTES as u64 {
            return Err(damaged("an image's header is not valid"));
        }
        let header = take(entries, header_size, "an image's header")?;
        let mut padded = take(entries, field(header, 8, 8), "an image")?;
        let flag = |flag| field(header, 40, 8) & flag != 0;
        let compression = match (flag(FLAG_ZSTD), flag(FLAG_LZ4)) {
            (true, _) => Compression::Zstd,
            (_, true) => Compression::Lz4,
            _ => Compression::None,
        };
        let (payload, size) = match compression {
            Compression::None => (padded, padded.len() as u64),
            _ => (take(&mut padded, field(header, 16, 4), "a compressed image")?, field(header, 56, 8)),
        };
        let kind = match field(header, 0, 2) {
            1 => ImageKind::Ptx,
            2 => ImageKind::MachineCode,
            _ => ImageKind::Other,
        };
        let suffix = flag(FLAG_ARCHITECTURE_SPECIFIC).then_some('a').or(flag(FLAG_FAMILY_SPECIFIC).then_some('f'));
        let architecture = Architecture { sm: field(header, 28, 4) as u32, suffix };
        Ok(Self { kind, architecture, compression, size, payload: payload.into() })
    }

    /// Its bytes as the file has them.
    pub fn stored(&self) -> &[u8] {
        &self.payload
    }

    pub(crate) fn into_owned(self) -> Image<'static> {
        let Self { kind, architecture, compression, size, payload } = self;
        Image { kind, architecture, compression, size, payload: payload.into_owned().into() }
    }

    /// The text of a PTX image, without the NULs that pad it.
    ///
    /// # Errors
    /// If the image is not PTX, is damaged or is too large.
    pub fn text(&self) -> Result<Vec<u8>, FatbinError> {
        if self.kind != ImageKind::Ptx {
            return Err(FatbinError::MachineCodeOnly);
        }
        check_size([self])?;
        let mut text = Vec::new();
        match self.compression {
            Compression::None => text.extend(self.stored()),
            Compression::Lz4 => {
                // The declared size is allocated first, and no block of LZ4 unpacks to more than 255 times its own.
                let size = (self.size as usize).min(self.payload.len() * 255);
                text = lz4_flex::block::decompress(self.stored(), size).map_err(damaged)?
            }
            Compression::Zstd => {
                let decoder = ruzstd::decoding::StreamingDecoder::new(self.stored()).map_err(damaged)?;
                decoder.take(self.size + 1).read_to_end(&mut text).map_err(damaged)?;
            }
        }
        if text.len() as u64 != self.size {
            return Err(damaged(format!("an image does not unpack to the {} bytes that it declares", self.size)));
        }
        text.truncate(text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        Ok(text)
    }
}

/// Refuses images that together are past [`MAX_UNPACKED_BYTES`], before any of them is unpacked.
///
/// # Errors
/// With their total size.
pub fn check_size<'a>(images: impl IntoIterator<Item = &'a Image<'a>>) -> Result<(), FatbinError> {
    let total = images.into_iter().fold(0_u64, |total, image| total.saturating_add(image.size));
    if total > MAX_UNPACKED_BYTES { Err(FatbinError::TooLarge(total)) } else { Ok(()) }
}
