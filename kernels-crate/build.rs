//! Tells the build script of each dependent crate where these sources are and whether PTX is wanted.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=sources={}", env!("CARGO_MANIFEST_DIR"));
    // One folder for the GPU builds of all dependents, so that they compile `core` once.
    println!("cargo::metadata=builds={}/gpu", env::var("OUT_DIR").expect("cargo sets OUT_DIR"));
    if env::var_os("CARGO_FEATURE_PTX").is_some() {
        println!("cargo::metadata=ptx=1");
    }
}
