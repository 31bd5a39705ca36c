//! Buffers pass between Perennial and `cust` without a copy.

use cust::context::legacy;
use cust::memory::{AsyncCopyDestination, LockedBuffer};
use cust::prelude::*;
use perennial::{Device, Matrices};
use starter_kernels::heat::Heat;

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[test]
#[ignore = "needs a GPU"]
fn a_stencil_steps_in_place_what_cust_is_still_copying() -> Outcome {
    let _context = cust::quick_init()?;
    let (device, [rows, columns]) = (Device::gpu()?, [4096; 2]);
    let ramp = Vec::from_iter((0..rows * columns).map(|index| (index % 97) as f32));
    let mut expected = device.field(&ramp)?.reshape([rows, columns])?;
    device.stencil(&Heat { rate: 0.2 })?.run(&mut expected, 101)?;

    let stream = Stream::new(StreamFlags::NON_BLOCKING, None)?;
    let (zeros, ramp) = (LockedBuffer::new(&0.0, ramp.len())?, LockedBuffer::from_slice(&ramp)?);
    let mut cells = DeviceBuffer::from_slice(&zeros)?;
    let address = cells.as_device_ptr();
    // So many copies keep the stream busy for milliseconds, so that a missing wait shows.
    for source in [&zeros; 20].into_iter().chain([&ramp]) {
        // SAFETY: both sources outlive the stream's work, for which `adopt` waits.
        unsafe { cells.async_copy_from(source, &stream)? };
    }
    include!(concat!(env!("OUT_DIR"), "/interop-2.block.rs"));
    assert!(cells.as_device_ptr() == address && cells.as_host_vec()? == expected.to_vec()?);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn our_own_buffers_and_empty_ones_pass_too_and_outlive_the_device() -> Outcome {
    let _context = cust::quick_init()?;
    let (device, stream) = (Device::gpu()?, Stream::new(StreamFlags::DEFAULT, None)?);
    let mut ours = device.buffer(&[1_u16, 2, 3, 4, 5, 6, 7, 8, 9])?;
    device.transpose_in_place(&mut ours, Matrices::new(3, 3))?;
    let theirs = ours.into_cust()?;
    let empty = device.adopt(DeviceBuffer::<u8>::from_slice(&[])?, &stream)?.into_cust()?;
    drop(device);
    assert_eq!((theirs.as_host_vec()?, empty.len()), (vec![1, 4, 7, 2, 5, 8, 3, 6, 9], 0));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn memory_that_another_may_free_is_refused() -> Outcome {
    let _context = cust::quick_init()?;
    let (device, stream) = (Device::gpu()?, Stream::new(StreamFlags::DEFAULT, None)?);
    let theirs = DeviceBuffer::from_slice(&[1_u8])?;
    // SAFETY: `theirs` lives longer, and is not used meanwhile.
    let wrapped =
        unsafe { device.wrap::<u8>(theirs.as_device_ptr().as_raw(), 1, std::ptr::null_mut())? };
    assert!(wrapped.into_cust().unwrap_err().to_string().contains("not ours to give"));
    assert!(
        Device::cpu().adopt(theirs, &stream).unwrap_err().to_string().contains("`Device::gpu`")
    );

    let flags = legacy::ContextFlags::SCHED_AUTO;
    let _other = legacy::Context::create_and_push(flags, cust::device::Device::get_device(0)?)?;
    let refusal = device.adopt(DeviceBuffer::from_slice(&[1_u8])?, &stream).unwrap_err();
    assert!(refusal.to_string().contains("not of the primary context"), "{refusal}");
    Ok(())
}

#[test]
fn a_buffer_on_the_cpu_cannot_pass() -> Outcome {
    let refusal = Device::cpu().buffer(&[1_u8])?.into_cust().unwrap_err();
    assert!(refusal.to_string().contains("make it on a GPU"), "{refusal}");
    Ok(())
}
