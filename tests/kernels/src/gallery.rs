//! Kernels that each have one mistake, or with `fixed` do not. Only the simulator may run a broken
//! one. Its report must name the lines that end in an arrow.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is unsound until it is fixed")]

use core::ops::ControlFlow;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::grid::{self, Grid};
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::{Kernel, Persistent, block, export_kernel, export_persistent, warp};

pub const BLOCK: usize = 64;

/// What every exhibit works with. Each returns what thread `own` saw.
#[derive(Clone, Copy)]
struct Stage<'a> {
    fixed: bool,
    /// An item for each thread, not yet written.
    items: Global<'a, u32>,
    /// Two zeros.
    flags: Global<'a, u32>,
    tile: block::Array<u32, BLOCK>,
    own: usize,
    /// The thread's place in its block.
    place: usize,
}

impl Stage<'_> {
    /// The thread at the same place of the next block.
    fn opposite(self) -> usize {
        (self.own + BLOCK) % self.items.len()
    }

    /// A barrier made by hand, which ends once `goal` blocks have come. A fixed one that fails to
    /// end on a GPU panics within seconds.
    unsafe fn spin_barrier(self, goal: u32, [release, acquire]: [fn(); 2]) {
        unsafe { block::sync() };
        if self.place == 0 {
            release();
            self.flags.fetch_add(0, 1);
            assert!((0..1 << 24).any(|_| self.flags.load(0) >= goal));
            acquire();
        }
        unsafe { block::sync() };
    }

    /// Trades items with the opposite thread across such a barrier.
    unsafe fn trade(self, fences: [fn(); 2]) -> u32 {
        unsafe {
            self.items.write(self.own, self.own as u32);
            self.spin_barrier(block::count(), fences);
            self.items.read(self.opposite())
        }
    }
}

unsafe fn no_barrier_after_filling_a_tile(Stage { fixed, tile, place, .. }: Stage<'_>) -> u32 {
    unsafe {
        tile.write(place, 0);
        block::sync();
        tile.write(place, place as u32); // ←
        if fixed {
            block::sync();
        }
        tile.read(BLOCK - 1 - place) // ←
    }
}

unsafe fn no_barrier_before_reusing_a_tile(Stage { fixed, tile, place, .. }: Stage<'_>) -> u32 {
    unsafe {
        tile.write(place, place as u32);
        block::sync();
        let seen = tile.read(BLOCK - 1 - place); // ←
        if fixed {
            block::sync();
        }
        tile.write(place, 0); // ←
        seen
    }
}

unsafe fn a_shuffle_taken_for_a_barrier(Stage { fixed, tile, place, .. }: Stage<'_>) -> u32 {
    unsafe {
        tile.write(place, place as u32); // ←
        warp::shuffle(0_u32, 0);
        if fixed {
            warp::sync();
        }
        tile.read(place ^ 1) // ←
    }
}

unsafe fn a_warps_barrier_between_warps(Stage { fixed, tile, place, .. }: Stage<'_>) -> u32 {
    unsafe {
        tile.write(place, 0);
        block::sync();
        tile.write(place, place as u32); // ←
        if fixed {
            block::sync()
        } else {
            warp::sync()
        }
        tile.read(place ^ 32) // ←
    }
}

unsafe fn a_plain_counter(Stage { fixed, flags, place, .. }: Stage<'_>) -> u32 {
    if place == 0 && fixed {
        flags.fetch_add(1, 1);
    } else if place == 0 {
        unsafe { flags.write(1, flags.read(1) + 1) }; // ←
    }
    place as u32
}

unsafe fn a_spin_barrier_without_a_fence(stage: Stage<'_>) -> u32 {
    unsafe { stage.trade([if stage.fixed { grid::fence } else { || () }; 2]) }
}

unsafe fn a_spin_barrier_that_only_releases(stage: Stage<'_>) -> u32 {
    unsafe { stage.trade([grid::fence, if stage.fixed { grid::fence } else { || () }]) }
}

unsafe fn a_blocks_fence_between_blocks(stage: Stage<'_>) -> u32 {
    unsafe { stage.trade([if stage.fixed { grid::fence } else { block::fence }, grid::fence]) }
}

/// The mistake is the host's, which launches too many blocks.
unsafe fn a_spin_barrier_launched_too_large(stage: Stage<'_>) -> u32 {
    unsafe { stage.trade([grid::fence; 2]) }
}

unsafe fn a_spin_barrier_that_is_never_reset(stage: Stage<'_>) -> u32 {
    let (mut seen, blocks) = (stage.own as u32, block::count());
    let goal = |barrier: u32| if stage.fixed { barrier * blocks } else { blocks };
    for round in 0..9 {
        unsafe {
            stage.items.write(stage.own, seen); // ←
            stage.spin_barrier(goal(2 * round + 1), [grid::fence; 2]);
            seen = stage.items.read(stage.opposite()); // ←
            stage.spin_barrier(goal(2 * round + 2), [grid::fence; 2]);
        }
    }
    seen
}

unsafe fn each_block_waits_before_it_signals(
    Stage { fixed, flags, own, place, .. }: Stage<'_>,
) -> u32 {
    if place == 0 {
        if fixed {
            flags.store(own / BLOCK, 1);
        }
        assert!((0..1 << 24).any(|_| flags.load(1 - own / BLOCK) == 1)); // ←
        flags.store(own / BLOCK, 1);
    }
    place as u32
}

unsafe fn a_tile_assumed_to_be_zeros(Stage { fixed, tile, place, .. }: Stage<'_>) -> u32 {
    unsafe {
        if fixed {
            tile.write(place, 0);
        }
        tile.read(place) + place as u32 // ←
    }
}

unsafe fn a_buffer_assumed_to_be_zeros(Stage { fixed, items, own, .. }: Stage<'_>) -> u32 {
    if fixed {
        items.store(own, own as u32);
    }
    items.fetch_add(own, 1) // ←
}

unsafe fn an_index_beyond_a_buffer(Stage { fixed, items, own, .. }: Stage<'_>) -> u32 {
    unsafe { items.write(if fixed { own } else { own + 1 }, 0) }; // ←
    own as u32
}

unsafe fn an_index_beyond_a_tile(Stage { fixed, tile, own, place, .. }: Stage<'_>) -> u32 {
    unsafe { tile.write(if fixed { place } else { own }, 0) }; // ←
    own as u32
}

unsafe fn a_return_before_a_barrier(Stage { fixed, place, .. }: Stage<'_>) -> u32 {
    if fixed || place < 50 {
        unsafe { block::sync() }; // ←
    }
    place as u32
}

unsafe fn a_shuffle_of_half_a_warp(Stage { fixed, place, .. }: Stage<'_>) -> u32 {
    if fixed || place % 2 == 0 {
        return unsafe { warp::shuffle(place as u32, warp::lane() ^ 1) }; // ←
    }
    0
}

#[allow(clippy::if_same_then_else, reason = "that is the mistake")]
unsafe fn a_barrier_in_each_branch(Stage { fixed, place, .. }: Stage<'_>) -> u32 {
    if fixed || place < 32 {
        unsafe { block::sync() }; // ←
    } else {
        unsafe { block::sync() }; // ←
    }
    place as u32
}

unsafe fn a_reduction_taken_for_a_barrier(stage: Stage<'_>, grid: &mut Grid<'_>) -> u32 {
    unsafe {
        stage.items.write(stage.own, stage.own as u32); // ←
        grid.all_reduce(0_u32, u32::max);
        if stage.fixed {
            grid.sync();
        }
        stage.items.read(stage.opposite()) // ←
    }
}

unsafe fn a_write_after_arriving(stage: Stage<'_>, grid: &mut Grid<'_>) -> u32 {
    unsafe {
        stage.items.write(stage.own, stage.own as u32);
        let arrival = grid.arrive();
        if !stage.fixed {
            stage.items.write(stage.own, 0); // ←
        }
        arrival.wait();
        stage.items.read(stage.opposite()) // ←
    }
}

unsafe fn a_block_skips_the_grids_reduction(stage: Stage<'_>, grid: &mut Grid<'_>) -> u32 {
    if stage.fixed || block::index() == 0 {
        unsafe { grid.all_reduce(0_u32, u32::max) }; // ←
    }
    stage.own as u32
}

/// The exhibit of this number, counted through [`ORDINARY`] or [`PERSISTENT`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Exhibit {
    pub number: u32,
    pub fixed: u32,
}

/// The items, the flags, and a place for what each thread saw.
type Buffers<'a> = (Global<'a, u32>, Global<'a, u32>, Global<'a, u32>);

impl Exhibit {
    fn stage<'a>(
        self,
        buffers: Buffers<'a>,
        tile: block::Array<u32, BLOCK>,
        thread: Thread,
    ) -> Stage<'a> {
        let ((items, flags, _), own) = (buffers, thread.index() as usize);
        Stage { fixed: self.fixed != 0, items, flags, tile, own, place: own % BLOCK }
    }
}

macro_rules! exhibits {
    ($LIST:ident, $call:ident$arguments:tt, $($argument:ident: $Type:ty),+; $($name:ident)+) => {
        pub const $LIST: &[&str] = &[$(stringify!($name)),+];

        unsafe fn $call(number: u32, $($argument: $Type),+) -> u32 {
            let mut numbers = 0..;
            $(if numbers.next() == Some(number) {
                return unsafe { $name$arguments };
            })+
            0
        }
    };
}

exhibits!(
    ORDINARY, ordinary(stage), stage: Stage<'_>;
    no_barrier_after_filling_a_tile no_barrier_before_reusing_a_tile a_shuffle_taken_for_a_barrier
    a_warps_barrier_between_warps a_plain_counter a_spin_barrier_without_a_fence
    a_spin_barrier_that_only_releases a_blocks_fence_between_blocks a_spin_barrier_launched_too_large
    a_spin_barrier_that_is_never_reset each_block_waits_before_it_signals a_tile_assumed_to_be_zeros
    a_buffer_assumed_to_be_zeros an_index_beyond_a_buffer an_index_beyond_a_tile
    a_return_before_a_barrier a_shuffle_of_half_a_warp a_barrier_in_each_branch
);
exhibits!(
    PERSISTENT, persistent(stage, grid), stage: Stage<'_>, grid: &mut Grid<'_>;
    a_reduction_taken_for_a_barrier a_write_after_arriving a_block_skips_the_grids_reduction
);

impl Kernel for Exhibit {
    type Arguments<'a> = Buffers<'a>;
    type Shared = block::Array<u32, BLOCK>;
    const BLOCK_THREADS: u32 = BLOCK as u32;

    fn run(&self, buffers: Buffers<'_>, tile: Self::Shared, thread: Thread) {
        let stage = self.stage(buffers, tile, thread);
        unsafe { buffers.2.write(stage.own, ordinary(self.number, stage)) }
    }
}

impl Persistent for Exhibit {
    type Arguments<'a> = Buffers<'a>;
    type Shared = block::Array<u32, BLOCK>;
    type State = ();
    const BLOCK_THREADS: u32 = BLOCK as u32;

    fn load(&self, _: Buffers<'_>, _: block::Array<u32, BLOCK>, _: Thread) {}

    fn step(
        &self,
        _: &mut (),
        buffers: Buffers<'_>,
        tile: block::Array<u32, BLOCK>,
        grid: &mut Grid<'_>,
    ) -> ControlFlow<()> {
        let stage = self.stage(buffers, tile, grid.thread());
        unsafe { buffers.2.write(stage.own, persistent(self.number, stage, grid)) };
        ControlFlow::Break(())
    }
}

export_kernel!(exhibit: Exhibit);
export_persistent!(persistent_exhibit: Exhibit);
