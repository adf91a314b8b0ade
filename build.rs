//! Tells the command where Cargo builds libcuda, one of its dependencies, so that it can hold a copy.

use std::env;
use std::path::Path;

fn main() {
    let own = env::var_os("OUT_DIR").expect("Cargo runs this");
    let profile = Path::new(&own).ancestors().nth(3).expect("that is `build/PACKAGE/out` in the profile's folder");
    println!("cargo::rustc-env=QUOTED_LIBCUDA={:?}", profile.join("deps/libcuda.so"));
    println!("cargo::rerun-if-changed=build.rs");
}
