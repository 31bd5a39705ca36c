//! Estimates of the cycles that a round takes. They only rank plans, and were set so that on an
//! H100 the `heat` and `pimc` rows get the fastest of their tiles.

use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::stencil::{Patch, Tiling};

/// A launch, when the host must keep up with a stream of them.
const LAUNCH: f64 = 5000.0;
/// A value's way to a neighbouring block, by mailbox.
const PACKET: f64 = 950.0;
/// A tile's store, flag, wait and load. This gives `pimc` an exchange every 12 rounds, and 10 or 14
/// lose 5% and 32% (H200).
const EXCHANGE: f64 = 2500.0;
/// The latency in each round of a shuffle, and of a barrier with its trip through shared memory.
const SHUFFLE: f64 = 30.0;
const BARRIER: f64 = 60.0;
/// What each instruction takes a warp that has its scheduler to itself.
const LONE_WARP: f64 = 1.5;
/// A longer loop falls out of the instruction cache, and is taken to run at half speed.
const CACHED_INSTRUCTIONS: f64 = 3000.0;
const SCHEDULERS: u64 = 4;
/// What an SM gets of memory's bandwidth.
const BYTES_PER_CYCLE: f64 = 12.0;
/// The instructions of a round that are not the model's, in a kernel with a cell to a thread.
const BOOKKEEPING: f64 = 40.0;

/// A model, on a field, on a device.
#[derive(Clone, Copy)]
pub struct Costs {
    pub sm_count: u32,
    /// The instructions of a cell's step.
    pub weight: u32,
    /// The rounds of a step.
    pub colours: u32,
    pub cell_bytes: usize,
    pub visible_bytes: usize,
    pub cells: u64,
    /// The rounds after which the run ends, or must stop for a frame that the kernel cannot take.
    pub segment_rounds: u32,
}

impl Costs {
    /// The time in which each of `warps` on an SM issues `instructions`.
    fn issue(instructions: f64, warps: u64) -> f64 {
        let fetches = if instructions > CACHED_INSTRUCTIONS { 2.0 } else { 1.0 };
        instructions * fetches * (warps.div_ceil(SCHEDULERS) as f64).max(LONE_WARP)
    }

    /// The time in which every cell's thread issues `instructions`.
    fn sweep(&self, instructions: f64) -> f64 {
        Self::issue(instructions, self.cells.div_ceil(u64::from(WARP_SIZE * self.sm_count)))
    }

    /// Reading and writing the field once.
    fn traffic(&self) -> f64 {
        2.0 * self.cells as f64 * self.cell_bytes as f64
            / BYTES_PER_CYCLE
            / f64::from(self.sm_count)
    }

    /// Cells that stay in registers, with their work shared among `parts` warps.
    pub fn resident(&self, parts: u32) -> f64 {
        let work = f64::from(self.weight) + BOOKKEEPING;
        let lone = work * LONE_WARP / f64::from(parts);
        (PACKET + lone).max(self.sweep(work) / LONE_WARP) + LAUNCH / f64::from(self.segment_rounds)
    }

    pub fn streaming(&self, rounds: u32) -> f64 {
        let rounds = f64::from(rounds.min(self.segment_rounds));
        let work = self.sweep(f64::from(self.weight) + BOOKKEEPING) + BARRIER;
        (work + self.traffic() / rounds).max(LAUNCH / rounds)
    }

    /// Each cell looks at `seen` others.
    pub fn direct(&self, seen: u32) -> f64 {
        let work = f64::from(self.weight) + 3.0 * BOOKKEEPING + 4.0 * f64::from(seen);
        self.sweep(work).max(self.traffic()).max(LAUNCH)
    }

    /// With room on the device for `resident` such tiles.
    pub fn tiled(&self, patch: &Patch, tiling: &Tiling, resident: u32) -> f64 {
        let [planes, rows, length] = patch.cells;
        let rim = (planes + 2 * patch.radius[0]) * (rows + 2 * patch.radius[1]);
        let halo =
            patch.slot_count + (rim - planes * rows) * length + planes * rows * 2 * patch.radius[2];
        let words = self.visible_bytes.div_ceil(4) as u32;
        // A cell moves in one round of each step, but a lone cell's lane sits through the others.
        let colours = f64::from(self.colours);
        let share = if patch.volume() == 1 { colours.sqrt().recip() } else { colours.recip() };
        let work = f64::from(patch.volume() * self.weight) * share;
        let instructions = work + f64::from(halo * words) + 10.0;
        let latency = SHUFFLE + if patch.slot_count > 0 { BARRIER } else { 0.0 };

        let blocks = tiling.tiles.min(resident);
        let warps = u64::from(blocks.div_ceil(self.sm_count) * tiling.block_threads() / WARP_SIZE);
        let round = Self::issue(instructions, warps) + latency;
        let bytes = 2 * warps * u64::from(WARP_SIZE * patch.volume()) * self.cell_bytes as u64;
        let exchange = EXCHANGE + bytes as f64 / BYTES_PER_CYCLE / 2.0;

        let (rounds, waves) =
            (f64::from(self.segment_rounds), f64::from(tiling.tiles) / f64::from(blocks));
        let time_blocks = f64::from(self.segment_rounds.div_ceil(tiling.rounds));
        // The last wave of each time block is filled up from the next.
        let waves = (waves * time_blocks).ceil() / time_blocks;
        waves * (round + exchange * time_blocks / rounds) + LAUNCH / rounds
    }
}
