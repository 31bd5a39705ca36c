fn main() {
    perennial_build::compile_kernels();
}
