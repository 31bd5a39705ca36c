//! Compiles the library's own kernels for the GPU, if the `cuda` feature is on.

fn main() {
    perennial_build::contract::compile_library();
}
