//! Translates NVIDIA PTX to SPIR-V.
//!
//! [`translate`] does everything in one call. A [`Module`] is parsed once and then translated as often as needed: a
//! kernel at a time, for several targets, or for each block shape.
//!
//! ```
//! let source = "
//!     .version 8.0
//!     .target sm_75
//!     .address_size 64
//!     .visible .entry clear(.param .u64 data) {
//!         .reg .b64 address;
//!         ld.param.u64 address, [data];
//!         st.global.u32 [address], 0;
//!     }";
//! let translation = ptx::translate(source, &ptx::Options::default())?;
//!
//! assert_eq!(translation.spirv[0], 0x0723_0203);
//! let kernel = &translation.manifest.kernels[0];
//! assert_eq!((kernel.name.as_str(), kernel.arguments[0].size), ("clear", 8));
//! # Ok::<(), ptx::Error>(())
//! ```

#![forbid(unsafe_code)]

mod diagnostic;
mod error;
pub mod fatbin;
mod module;
mod packed;
mod source;
mod terminal;
mod translate;

pub use diagnostic::{Diagnostic, Location};
pub use error::Error;
pub use module::Module;
pub use packed::Packed;
pub use passes::options::{Clock, Options};
pub use passes::target::{Capabilities, Quirks, Target, Tuning};
pub use passes::{descriptor, host, manifest, tensor_map};
pub use ptx_parser::{DiagnosticKind, limits};
pub use source::{Origin, Source};
pub use terminal::{escaped, printable};
pub use translate::{Refusal, Translation};

/// Translates one PTX module. The result holds every kernel that `options` asks for.
///
/// # Errors
/// If the source is not valid PTX, or any of those kernels is refused.
pub fn translate(source: impl Into<Source>, options: &Options) -> Result<Translation, Error> {
    Module::new(vec![source.into()])?.translate(options)?.complete()
}

/// Parses and type checks one PTX module, whether or not it can be translated.
///
/// # Errors
/// If the source is not valid PTX, or is past a limit.
pub fn check(source: impl Into<Source>) -> Result<(), Error> {
    module::check(&source.into()).map(drop)
}

/// Parses one PTX module and prints it again, in a regular layout and without comments.
///
/// # Errors
/// As [`check`].
pub fn print(source: impl Into<Source>) -> Result<String, Error> {
    module::check(&source.into()).map(|(unit, _)| unit.to_string())
}
