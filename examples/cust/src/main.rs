//! For users of rust-cuda: loads the PTX of `cargo xtask build` with `cust` alone, and launches a
//! kernel with the types that host and device share.
//!
//! ```sh
//! cargo xtask build
//! cargo run --release --bin cust-alone --features cust -- target/ptx/workloads.sm_75.ptx
//! ```
//!
//! Those types are in `perennial_kernels::contract`, which may change with each release.

use std::error::Error;
use std::{env, fs, ptr};

use bytemuck::Zeroable;
use cust::prelude::*;
use perennial_kernels::Tables;
use perennial_kernels::contract::status::Status;
use perennial_kernels::contract::stencil::{
    Arguments, Cut, EdgeKind, Outline, Pass, Pitches, Space, Tiling, World, bounds, fingerprint,
};
use perennial_workloads::heat::Heat;

type Plate = Heat<2>;

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).ok_or("give the file that `cargo xtask build` wrote")?;
    let _context = cust::quick_init()?;
    let module = Module::from_ptx(fs::read_to_string(path)?, &[])?;
    let stream = Stream::new(StreamFlags::NON_BLOCKING, None)?;

    // Both builds hash the layout of the types that they share.
    let mut built_with = 0_u64;
    module.get_global(c"heat_2d__fingerprint")?.copy_to(&mut built_with)?;
    if built_with != fingerprint::<Plate, 2>() {
        return Err("the PTX is from another build; run `cargo xtask build` again".into());
    }

    let model = Plate { rate: 0.25 };
    let parameters = DeviceBuffer::from_slice(bytemuck::bytes_of(&model))?;
    let before = DeviceBuffer::from_slice(&[0.0_f32, 0.0, 0.0, 8.0])?;
    let after = DeviceBuffer::from_slice(&[0.0_f32; 4])?;
    let mut status = Status::zeroed();
    let status_bytes = DeviceBuffer::from_slice(bytemuck::bytes_of(&status))?;
    let space = Space::new(1, &[2, 2], &[EdgeKind::Clamped; 2]);
    let one_tile = Tiling::new(1, |axis| Cut::owning(space.extent(axis), 2, 2, 0));
    let arguments = Arguments::<Plate, 2> {
        pass: Pass {
            source: before.as_device_ptr().as_raw(),
            target: after.as_device_ptr().as_raw(),
            pitches: Pitches::records(&Outline::of::<Plate, 2>(), &space),
            tiling: one_tile.ok_or("the field has no tiling")?,
            models: parameters.as_device_ptr().as_raw(),
            status: status_bytes.as_device_ptr().as_raw(),
            timeout_nanoseconds: 1_000_000_000,
            rounds: 1,
            ..Pass::default()
        },
        world: World { space, tables: Tables::EMPTY, fixed: Zeroable::zeroed() },
        model,
    };

    // This kernel takes one step, with a thread for each cell.
    let kernel = module.get_function("heat_2d__direct")?;
    let block = bounds::direct::<Plate, 2>();
    let argument = ptr::from_ref(&arguments).cast_mut().cast();
    // SAFETY: the argument is of the kernel's type, one block covers the cells, and the buffers
    // outlive the launch.
    unsafe { stream.launch(&kernel, 1, block.threads, block.shared_bytes, &[argument])? };
    stream.synchronize()?;

    status_bytes.copy_to(bytemuck::bytes_of_mut(&mut status))?;
    if status.failure().is_some() {
        return Err("the kernel failed".into());
    }
    let cells = after.as_host_vec()?;
    assert_eq!(cells, [0.0, 2.0, 2.0, 4.0]);
    println!("after one step: {cells:?}");
    Ok(())
}
