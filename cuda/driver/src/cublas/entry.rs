//! Exports functions: once, or for each type of element and both widths of integer. The macros use the
//! `guard` and the `Status` of the library that calls them.

use super::prelude::*;

/// A size or a stride. It has 32 bits in the export of a routine, and 64 in that of its twin.
pub type Int = i64;

/// Defines and exports functions that return a [`Result`].
macro_rules! api {
    ($($(#[doc = $doc:literal])* fn $name:ident($($parameter:ident: $ty:ty),* $(,)?) $body:block)*) => {$(
        $(#[doc = $doc])* pub unsafe fn $name($($parameter: $ty),*) -> Result $body

        const _: () = {
            #[unsafe(export_name = concat!("ptx2spv_", stringify!($name)))]
            unsafe extern "C" fn exported($($parameter: $ty),*) -> Status {
                guard(stringify!($name), || $name($($parameter),*))
            }
        };
    )*};
}

/// Like [`api!`], for functions with several names. `#[export(...)]` lists them, each with its value of the first
/// parameter, which the caller does not pass.
macro_rules! typed_routines {
    ($(
        $(#[doc = $doc:literal])* #[export($($symbol:ident = $first:expr),* $(,)?)] fn $name:ident $parameters:tt $body:block
    )*) => {$(
        $(#[doc = $doc])* unsafe fn $name $parameters -> Result $body
        $(crate::cublas::entry::export!($symbol "" i32, $first, $name $parameters);)*
    )*};
}

/// Like [`typed_routines!`], and each has a twin whose name ends in `_64`.
macro_rules! routines {
    ($(
        $(#[doc = $doc:literal])* #[export($($symbol:ident = $first:expr),* $(,)?)] fn $name:ident $parameters:tt $body:block
    )*) => {$(
        typed_routines!($(#[doc = $doc])* #[export($($symbol = $first),*)] fn $name $parameters $body);
        $(crate::cublas::entry::export!($symbol "_64" i64, $first, $name $parameters);)*
    )*};
}

macro_rules! export {
    ($symbol:ident $suffix:literal $int:ty, $first:expr, $name:ident($_:tt: $of:ty, $($parameter:ident: $ty:ty),* $(,)?)) => {
        const _: () = {
            type Int = $int;

            #[unsafe(export_name = concat!("ptx2spv_", stringify!($symbol), $suffix))]
            unsafe extern "C" fn exported($($parameter: $ty),*) -> Status {
                guard(stringify!($symbol), || $name($first, $($parameter.into()),*))
            }
        };
    };
}

pub(crate) use {api, export, routines, typed_routines};

pub fn guard(name: &str, body: impl FnOnce() -> Result) -> Status {
    let outcome = crate::entry::contain(Stream::LEGACY, body);
    outcome.map_or_else(|error| super::status::report(name, error), |()| Status::CUBLAS_STATUS_SUCCESS)
}
