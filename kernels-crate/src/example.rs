//! The hidden lines that make an example the body of a kernel, and run it in the simulator.

/// Starts an example that has `thread`, `shared` of this type, and `items`: a `Global` of 64 `u32`
/// that count from 0.
macro_rules! kernel {
    ($shared:literal) => {
        concat!(
            "```
# use perennial_kernels::kernel::{Global, Thread};
# use perennial_kernels::{block, grid, warp};
# #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
# #[repr(C)]
# struct Example;
# perennial_kernels::export_kernel!(example: Example);
# let device = perennial::Device::simulator(0);
# let mut items = device.buffer(&Vec::from_iter(0..64)).unwrap();
# device.kernel(&Example).unwrap().launch(64, &mut items).unwrap();
# impl perennial_kernels::Kernel for Example {
# const BLOCK_THREADS: u32 = 64;
# type Arguments<'a> = Global<'a, u32>;
# type Shared = ",
            $shared,
            ";
# fn run(&self, items: Global<u32>, shared: Self::Shared, thread: Thread) {"
        )
    };
    // With no shared memory, the blocks might be smaller.
    () => {
        $crate::example::kernel!("block::Collective<u32>")
    };
}

/// Starts one that is the only step of two blocks of 32 threads. It has `grid`, a `queue` of `u32`
/// with its `stash`, and `items`: a `Global` of 64 `u32` that are 0.
macro_rules! step {
    () => {
        "```
# use perennial_kernels::kernel::{Global, Thread};
# use perennial_kernels::queue::{Queue, Stash};
# use std::ops::ControlFlow;
# #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
# #[repr(C)]
# struct Example;
# perennial_kernels::export_persistent!(example: Example);
# let device = perennial::Device::simulator(0);
# let (mut items, mut queue) = (device.zeroed(64).unwrap(), device.queue(64).unwrap());
# device.persistent(&Example).unwrap().run(1, (&mut items, &mut queue)).unwrap();
# impl perennial_kernels::Persistent for Example {
# const BLOCK_THREADS: u32 = 32;
# type Arguments<'a> = (Global<'a, u32>, Queue<'a, u32>);
# type Shared = Stash<u32>;
# type State = ();
# fn load(&self, _: Self::Arguments<'_>, _: Stash<u32>, _: Thread) {}
# fn step(
#     &self, _: &mut (), (items, queue): Self::Arguments<'_>, stash: Stash<u32>,
#     grid: &mut perennial_kernels::grid::Grid,
# ) -> ControlFlow<()> {"
    };
}

/// Starts one that is a kernel with a `pool` of `Arrays<(u32, u16)>`, each of eight zeros, and a log
/// of four writes.
macro_rules! pool {
    () => {
        "```
# use perennial_kernels::pool::*;
# #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
# #[repr(C)]
# struct Example;
# perennial_kernels::export_kernel!(example: Example);
# let mut launcher = perennial::Device::simulator(0).kernel(&Example).unwrap();
# let options = perennial::PoolOptions::default().max_slots(2).log_capacity(4);
# let mut pool = launcher.pool::<Arrays<(u32, u16)>>((&[0; 8], &[0; 8]), options).unwrap();
# launcher.launch(3, &mut pool).unwrap();
# impl perennial_kernels::Kernel for Example {
# type Arguments<'a> = Pool<'a, Arrays<(u32, u16)>>;
# type Shared = ();
# fn run(&self, pool: Self::Arguments<'_>, _: (), _: perennial_kernels::kernel::Thread) {"
    };
}

/// Ends any of these.
macro_rules! end {
    () => {
        "# }}\n```"
    };
    (step) => {
        "# ControlFlow::Break(()) }}\n```"
    };
}

pub(crate) use {end, kernel, pool, step};
