//! Kernels that move records through the block's and the warp's transposes.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::{Kernel, block, export_kernel, warp};

/// Copies the records from `skip` on to the start of the target. Each thread marks its own with its
/// index, first on the way through its block and then, in place, through its warp.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Mark<const BYTES: usize> {
    pub skip: u64,
}

/// What a thread does to its record, twice.
#[inline(always)]
pub fn mark<const BYTES: usize>(record: [u8; BYTES], thread: u64) -> [u8; BYTES] {
    core::array::from_fn(|byte| record[(byte + 1) % BYTES].wrapping_add(thread as u8))
}

impl<const BYTES: usize> Kernel for Mark<BYTES> {
    type Arguments<'a> = (&'a [[u8; BYTES]], Global<'a, [u8; BYTES]>, Global<'a, u64>);
    type Shared = (block::Transpose<[u8; BYTES]>, warp::Transpose<[u8; BYTES]>);
    const BLOCK_THREADS: u32 = 96;

    fn run(&self, arguments: Self::Arguments<'_>, shared: Self::Shared, thread: Thread) {
        let ((source, target, without), (by_block, by_warp)) = (arguments, shared);
        let (block, warp) = (thread.block_start() as usize, thread.warp_start() as usize);
        // SAFETY: all threads are here, and each warp has its own records of the target.
        unsafe {
            let record = by_block.load(&source[self.skip as usize..], block);
            if record.is_none() {
                without.fetch_add(0, 1);
            }
            by_block.store(target, block, mark(record.unwrap_or([0; BYTES]), thread.index()));
            let record = by_warp.load(target, warp).unwrap_or([0; BYTES]);
            by_warp.store(target, warp, mark(record, thread.index()));
        }
    }
}

export_kernel!(mark_1: Mark<1>);
export_kernel!(mark_6: Mark<6>);
export_kernel!(mark_12: Mark<12>);
export_kernel!(mark_13: Mark<13>);
export_kernel!(mark_16: Mark<16>);
export_kernel!(mark_144: Mark<144>);

/// Copies records a block at a time, for the profiler.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Copier<const BYTES: usize, const THREADS: u32>;

impl<const BYTES: usize, const THREADS: u32> Kernel for Copier<BYTES, THREADS> {
    type Arguments<'a> = (&'a [[u8; BYTES]], Global<'a, [u8; BYTES]>);
    type Shared = block::Transpose<[u8; BYTES]>;
    const BLOCK_THREADS: u32 = THREADS;

    fn run(&self, (source, target): Self::Arguments<'_>, tile: Self::Shared, thread: Thread) {
        let first = thread.block_start() as usize;
        // SAFETY: all threads are here, and each block has its own records of the target.
        unsafe { tile.store(target, first, tile.load(source, first).unwrap_or([0; BYTES])) }
    }
}

export_kernel!(copy_cells: Copier<144, 128>);
export_kernel!(copy_too_much: Copier<256, 1024>);
