//! Tells the build script of each dependent crate where these sources are and whether PTX is wanted.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=sources={}", env!("CARGO_MANIFEST_DIR"));
    if env::var_os("CARGO_FEATURE_PTX").is_some() {
        println!("cargo::metadata=ptx=1");
    }
}
