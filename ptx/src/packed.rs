//! The modules of a binary file, each unpacked only when it is wanted.

use std::borrow::Cow;

use crate::error::Error;
use crate::fatbin::{self, FatbinError, Image};
use crate::source::{Origin, Source};

/// The PTX of one module in a binary file. A library can hold more than fits in memory, so take one at a time.
#[derive(Clone, Debug)]
pub struct Packed<'a> {
    file: Cow<'a, str>,
    /// Where in the file it is.
    pub origin: Origin,
    /// Its architecture and size.
    pub image: Image<'a>,
}

impl<'a> Packed<'a> {
    /// Finds a module for each source file that was compiled with PTX into a fatbin, object file, library or
    /// executable. [`Container::ptx`](fatbin::Container::ptx) chooses for `sm`.
    ///
    /// # Errors
    /// If the file is damaged or has no PTX.
    pub fn find(file: &'a str, bytes: &'a [u8], sm: u32) -> Result<Vec<Self>, Error> {
        let containers = fatbin::read(bytes).map_err(|cause| Error::fatbin(file, cause))?;
        let modules = Vec::from_iter(containers.iter().enumerate().filter_map(|(index, container)| {
            let origin = Origin { container: index, relocatable: container.relocatable };
            Some(Self { file: file.into(), origin, image: container.ptx(sm)?.clone() })
        }));
        if modules.is_empty() { Err(Error::fatbin(file, FatbinError::MachineCodeOnly)) } else { Ok(modules) }
    }

    /// A copy that outlives the file's bytes.
    pub fn into_owned(self) -> Packed<'static> {
        Packed { file: self.file.into_owned().into(), origin: self.origin, image: self.image.into_owned() }
    }

    /// A name like `libfoo.so.2.sm_75.ptx`.
    pub fn name(&self) -> String {
        format!("{}.{}.{}.ptx", self.file, self.origin.container, self.image.architecture)
    }

    /// The text, under that name.
    ///
    /// # Errors
    /// If it is damaged or too large.
    pub fn unpack(&self) -> Result<Source, Error> {
        let text = self.image.text().map_err(|cause| Error::fatbin(&self.file, cause))?;
        Ok(Source::new(self.name(), text).found_at(self.origin))
    }
}

impl Source {
    /// All the PTX in a file of any kind, to be linked. Text is one source, and a binary gives those of
    /// [`Packed::find`].
    ///
    /// # Errors
    /// If a binary file is damaged, has no PTX or has too much to hold at once.
    pub fn extract(name: &str, bytes: Vec<u8>, sm: u32) -> Result<Vec<Self>, Error> {
        if !fatbin::is_binary(&bytes) {
            return Ok(vec![Self::new(name, bytes)]);
        }
        let modules = Packed::find(name, &bytes, sm)?;
        fatbin::check_size(modules.iter().map(|module| &module.image)).map_err(|cause| Error::fatbin(name, cause))?;
        modules.iter().map(Packed::unpack).collect()
    }
}
