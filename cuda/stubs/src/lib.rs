//! The libraries that stand in for NVIDIA's. They hold only versioned names: the code is in `libcuda.so.1`.
//!
//! Each has a list of its functions beside this package's manifest, in sections by the versions of CUDA that have them.
//!
//! | In a list | Means |
//! |---|---|
//! | `NAME` | A jump to `ptx2spv_NAME` in libcuda. In a refused section, a function that names itself and fails. |
//! | `NAME=OTHER` | A jump to `ptx2spv_OTHER` |
//! | `NAME+SUFFIX` | `NAME`, and its twin with that suffix |
//! | `{A,B}` | A word for each of `A` and `B` |

pub struct Library {
    /// As after `-l`.
    pub name: &'static str,
    /// The version of CUDA.
    pub major: u32,
    /// Its own.
    version: u32,
    pub bytes: &'static [u8],
    /// The functions that it does not refuse.
    pub served: &'static [&'static str],
}

pub const LIBRARIES: &[Library] = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

impl Library {
    /// The name that a linked program asks for.
    pub fn soname(&self) -> String {
        format!("lib{}.so.{}", self.name, self.version)
    }
}
