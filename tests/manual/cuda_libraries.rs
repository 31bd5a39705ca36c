//! Memory passes between Perennial, `cudarc` and cuBLAS. These need a GPU and cuBLAS.

use std::sync::Arc;

use cudarc::cublas::{CudaBlas, sys as blas};
use cudarc::driver::{CudaContext, CudaStream, DevicePtr};
use perennial::Device;
use starter_kernels::heat::Heat;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const SIDE: usize = 2048;
/// So many additions keep a stream busy for milliseconds, so that a missing wait shows.
const ROUNDS: usize = 1000;

/// Queues `y += x`, many times over.
fn add_often(stream: &Arc<CudaStream>, x: u64, y: u64) -> Outcome<CudaBlas> {
    let library = CudaBlas::new(Arc::clone(stream))?;
    for _ in 0..ROUNDS {
        let len = (SIDE * SIDE) as i32;
        // SAFETY: the callers pass two arrays of that length, and keep them until the work ends.
        unsafe { blas::cublasSaxpy_v2(*library.handle(), len, &1.0, x as _, 1, y as _, 1) }
            .result()?;
    }
    Ok(library)
}

fn ramp(factor: usize) -> Vec<f32> {
    (0..SIDE * SIDE).map(|index| (index % 97 * factor) as f32).collect()
}

#[test]
fn a_stencil_steps_what_cublas_is_still_writing() -> Outcome {
    let (device, stream, [rows, columns]) =
        (Device::gpu()?, CudaContext::new(0)?.new_stream()?, [SIDE; 2]);
    let mut expected = device.field(&ramp(ROUNDS))?.reshape([rows, columns])?;
    device.stencil(&Heat { rate: 0.2 })?.run(&mut expected, 101)?;

    let (terms, mut cells) =
        (stream.clone_htod(&ramp(1))?, stream.alloc_zeros::<f32>(SIDE * SIDE)?);
    let addresses = [&terms, &cells].map(|slice| slice.device_ptr(&stream).0);
    let _library = add_often(&stream, addresses[0], addresses[1])?;
    include!(concat!(env!("OUT_DIR"), "/interop-3.block.rs"));
    assert!(stream.clone_dtoh(&cells)? == expected.to_vec()?);
    Ok(())
}

#[test]
fn cublas_works_on_our_buffers_and_our_stream() -> Outcome {
    let device = Device::gpu()?;
    let (terms, sums) = (device.buffer(&ramp(1))?, device.zeroed::<f32>(SIDE * SIDE)?);
    // SAFETY: the stream is of the primary context, and the buffers outlive this handle to it.
    let stream = unsafe { CudaContext::new(0)?.wrap_borrowed_stream(sums.stream().cast()) };
    let _library = add_often(&stream, terms.address(), sums.address())?;
    assert!(sums.to_vec()? == ramp(ROUNDS));
    Ok(())
}
