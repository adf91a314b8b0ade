//! How the benchmarks call C libraries, and find an OpenCL device.

use std::error::Error;
use std::ffi::c_void;
use std::ptr::null_mut;

use libloading::Library;

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;
/// One of OpenCL's handles.
pub type Object = *mut c_void;

/// Declares a table of C functions, and `find`, which fills it by their names.
macro_rules! functions {
    (struct $table:ident { $(fn $name:ident($($argument:ty),* $(,)?) -> $result:ty;)* }) => {
        #[allow(non_snake_case)]
        struct $table {
            $($name: extern "C" fn($($argument),*) -> $result,)*
        }

        impl $table {
            fn find(address: impl Fn(&str) -> crate::Result<*mut std::ffi::c_void>) -> crate::Result<Self> {
                #[allow(clippy::missing_transmute_annotations, reason = "the fields have the types")]
                Ok(Self { $($name: unsafe { std::mem::transmute(address(stringify!($name))?) },)* })
            }
        }
    };
}

functions! {
    struct Discovery {
        fn clGetPlatformIDs(u32, &mut [Object; 16], usize) -> i32;
        fn clGetDeviceIDs(Object, u64, u32, &mut [Object; 16], usize) -> i32;
        fn clGetDeviceInfo(Object, u32, usize, &mut [u8; 1024], usize) -> i32;
    }
}

/// Opens a library for good, and gives a way to find its functions.
pub fn open(name: &str) -> Result<impl Fn(&str) -> Result<*mut c_void> + use<>> {
    let library: &Library = Box::leak(Box::new(unsafe { Library::new(name) }?));
    Ok(|name: &str| Ok(*unsafe { library.get(name.as_bytes()) }?))
}

pub fn succeed(status: i32) -> Result {
    if status == 0 { Ok(()) } else { Err(format!("a call failed with {status}").into()) }
}

/// The device of that name, after its platform.
pub fn find_device(name: &str) -> Result<(Object, Object)> {
    const ALL: u64 = 0xFFFF_FFFF;
    const NAME: u32 = 0x102B;
    let cl = Discovery::find(open("libOpenCL.so.1")?)?;
    let list = |fill: &dyn Fn(&mut [Object; 16]) -> i32| {
        let mut found = [null_mut(); 16];
        fill(&mut found);
        found.into_iter().take_while(|object| !object.is_null())
    };
    let mut devices = list(&|found| (cl.clGetPlatformIDs)(16, found, 0)).flat_map(|platform| {
        list(&|found| (cl.clGetDeviceIDs)(platform, ALL, 16, found, 0)).map(move |device| (platform, device))
    });
    let is_named = |&(_, device): &(Object, Object)| {
        let mut text = [0; 1024];
        (cl.clGetDeviceInfo)(device, NAME, 1024, &mut text, 0) == 0 && String::from_utf8_lossy(&text).contains(name)
    };
    Ok(devices.find(is_named).ok_or("the device has no OpenCL driver to compare with")?)
}
