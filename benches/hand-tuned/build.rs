//! Compiles the models for the GPU.

fn main() {
    perennial_build::compile_kernels();
}
