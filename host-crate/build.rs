//! Compiles the transposes for the GPU, if the `cuda` feature is on.

fn main() {
    perennial_build::compile_transposes();
}
