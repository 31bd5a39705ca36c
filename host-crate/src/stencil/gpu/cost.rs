//! Estimates of the cycles that a round takes on an H100. They say which plans to try first, and
//! which not at all; the [trial](super::trial) decides.

use perennial_kernels::contract::equations::{Stack, Strip};
use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::stencil::{Kernel, March, Outline, Patch, Tiling};

use super::plan::{Plan, Request};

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
/// A longer loop falls out of the instruction cache, and runs at half speed.
const CACHED_INSTRUCTIONS: f64 = 3000.0;
const SCHEDULERS: u32 = 4;
/// What an SM gets of the bandwidth of memory, and of the L2 cache.
const BYTES_PER_CYCLE: f64 = 12.0;
const CACHED_BYTES_PER_CYCLE: f64 = 24.0;
/// Both copies of a field of this size stay in that cache.
const CACHED_BYTES: f64 = 12e6;
/// A load from there.
const CACHE_LATENCY: f64 = 400.0;
/// What an SM takes for each word of a record that a lane writes there, since each is part of a sector (D2Q9, H200).
const SCATTERED_STORE: f64 = 1.5;
/// The instructions of a round that are not the model's, in a kernel with a cell to a thread, and
/// those with which such a thread finds its cell.
const BOOKKEEPING: f64 = 20.0;
const SEATING: f64 = 120.0;

/// How much longer a march takes if it has fewer rounds than it was compiled for.
const SHORT_PASS: f64 = 2.5;

/// A model, on a field, on a device.
#[derive(Clone, Copy)]
pub struct Costs<'a> {
    pub sm_count: u32,
    pub model: &'a Outline,
    pub step_instructions: u32,
    pub request: Request,
}

/// The time in which each of `warps` on an SM issues `instructions`.
fn issue(instructions: f64, warps: u32) -> f64 {
    let fetches = if instructions > CACHED_INSTRUCTIONS { 2.0 } else { 1.0 };
    instructions * fetches * f64::from(warps.div_ceil(SCHEDULERS)).max(LONE_WARP)
}

/// The time in which an SM sends and receives so many values of a size, with their tags.
fn messages(count: u32, bytes: usize) -> f64 {
    f64::from(count) * 2.0 * bytes as f64 / CACHED_BYTES_PER_CYCLE
}

impl Costs<'_> {
    /// That of a plan, with room on the device for `resident` of its blocks.
    pub fn round(&self, plan: &Plan, resident: u32) -> f64 {
        let blocks = (plan.tiling.tiles * plan.kernel.blocks_per_tile()).min(resident);
        let warps = blocks.div_ceil(self.sm_count) * plan.block.threads / WARP_SIZE;
        match plan.kernel {
            Kernel::Team | Kernel::Split | Kernel::Resident => self.resident(plan, warps),
            Kernel::Stream => self.streaming(plan, blocks, warps),
            Kernel::Coarse if self.model.is_generated => self.stacked(plan, blocks, warps),
            Kernel::Fine | Kernel::Coarse => self.tiled(plan, blocks, warps),
            Kernel::March if self.model.is_generated => self.in_strips(plan, blocks, warps),
            Kernel::March => self.marching(plan, blocks, warps),
            _ => self.direct(plan, warps),
        }
    }

    /// A round's share in changing the field to columns and back.
    pub fn conversion(&self) -> f64 {
        let bytes = 2.0 * self.field_bytes() / f64::from(self.sm_count);
        2.0 * (bytes / self.bandwidth() + 4.0 * LAUNCH) / f64::from(self.request.rounds)
    }

    fn weight(&self) -> f64 {
        f64::from(self.step_instructions + 1)
    }

    /// The words that a cell is taken to read of its neighbours: all that one shows, or one along each
    /// axis.
    fn reads(&self) -> f64 {
        let along_axes = 2 * self.model.radius * self.model.dimensions as u32;
        f64::from(along_axes).max(self.visible_words())
    }

    fn visible_words(&self) -> f64 {
        self.model.visible_bytes.div_ceil(self.model.visible_word_bytes as usize) as f64
    }

    fn field_bytes(&self) -> f64 {
        self.request.space.cells() as f64 * self.model.cell_bytes as f64
    }

    /// Whether most of the field leaves the L2 cache between two passes.
    pub fn outgrows_cache(&self) -> bool {
        self.field_bytes() > 2.0 * CACHED_BYTES
    }

    fn bandwidth(&self) -> f64 {
        if self.field_bytes() <= CACHED_BYTES { CACHED_BYTES_PER_CYCLE } else { BYTES_PER_CYCLE }
    }

    /// How much more is moved for rows of so many cells than they hold. A row takes whole sectors of
    /// 32 bytes, and lanes that read records take one each.
    fn waste(&self, plan: &Plan, cells: u32) -> f64 {
        let is_coalesced = plan.in_columns || self.model.words() == 1;
        let (bytes, length) = (f64::from(cells * self.model.word_bytes), &plan.tiling.cuts[2]);
        let is_aligned =
            length.tiles == 1 || (length.owned * self.model.word_bytes).is_multiple_of(32);
        let partial = if is_aligned { 4.0 } else { 24.0 } / bytes.max(32.0);
        (1.0 + partial)
            * if is_coalesced { (32.0 / bytes).max(1.0).min(f64::from(length.tiles)) } else { 1.5 }
    }

    /// The instructions of a round with a cell to a thread, and its neighbours in shared memory.
    fn cellwise(&self) -> f64 {
        self.weight() + BOOKKEEPING + self.reads() + self.visible_words()
    }

    fn resident(&self, plan: &Plan, warps: u32) -> f64 {
        let (tiling, blocks) = (&plan.tiling, f64::from(warps * WARP_SIZE / plan.block.threads));
        let seats = tiling.volume(|cut| cut.threads);
        let halo = tiling.volume(|cut| cut.side) - seats;
        let turns = f64::from(halo.div_ceil(tiling.seated_threads()));
        let latency = if halo > 0 { PACKET + (turns - 1.0) * CACHE_LATENCY } else { 0.0 };
        let exchange = latency + blocks * messages(halo, self.model.visible_bytes);
        let round = match (plan.kernel, self.model.parts) {
            (Kernel::Split, _) => {
                let exchange = PACKET
                    + turns * CACHE_LATENCY
                    + blocks * messages(seats + halo, self.model.cell_bytes) / 2.0;
                exchange + issue(self.cellwise() / 2.0, warps)
            }
            (Kernel::Team, parts) => {
                let work = BOOKKEEPING + self.cellwise() / f64::from(parts);
                exchange.max(issue(work, warps - blocks as u32)) + BARRIER
            }
            (_, 0) => exchange + issue(self.cellwise(), warps),
            _ => exchange.max(issue(self.cellwise(), warps)),
        };
        round + BARRIER + LAUNCH / f64::from(self.request.rounds_unobserved)
    }

    /// Tiles that overlap, in a run that stops after so many `rounds`.
    fn overlapping(tiling: &Tiling, blocks: u32, rounds: u32, [round, exchange]: [f64; 2]) -> f64 {
        let time_blocks = f64::from(rounds.div_ceil(tiling.rounds));
        // The last wave of each time block is filled up from the next.
        let waves =
            (f64::from(tiling.tiles) / f64::from(blocks) * time_blocks).ceil() / time_blocks;
        waves * (round + exchange * time_blocks / f64::from(rounds)) + LAUNCH / f64::from(rounds)
    }

    fn streaming(&self, plan: &Plan, blocks: u32, warps: u32) -> f64 {
        let tiling = &plan.tiling;
        let (held, owned) = (tiling.volume(|cut| cut.side), tiling.volume(|cut| cut.owned));
        let side_by_side = f64::from(blocks.div_ceil(self.sm_count));
        let round = issue(self.cellwise(), warps) + BARRIER;
        let exchange = if plan.mails_margins {
            PACKET + side_by_side * messages(held - owned, self.model.cell_bytes) / 2.0
        } else {
            let bytes = side_by_side * f64::from(held + owned) * self.model.cell_bytes as f64;
            let traffic = bytes * self.waste(plan, tiling.cuts[2].owned) / self.bandwidth();
            // While one block waits, the others on its SM go on.
            let waiting = (EXCHANGE + traffic) / side_by_side.sqrt() + issue(2.0 * SEATING, warps);
            let rounds = f64::from(tiling.rounds.min(self.request.rounds_unobserved));
            waiting.max(traffic - rounds * round)
        };
        Self::overlapping(tiling, blocks, self.request.rounds_unobserved, [round, exchange])
    }

    fn tiled(&self, plan: &Plan, blocks: u32, warps: u32) -> f64 {
        let patch = Patch::new(self.model, plan.kernel == Kernel::Coarse);
        let [planes, rows, length] = patch.cells;
        let rim = (planes + 2 * patch.radius[0]) * (rows + 2 * patch.radius[1]);
        let halo =
            patch.slot_count + (rim - planes * rows) * length + planes * rows * 2 * patch.radius[2];
        let words = self.model.visible_bytes.div_ceil(4) as u32;
        // A cell moves in one round of each stage, but a lone cell's lane sits through the others.
        let colours = f64::from(self.request.colours);
        let share = if patch.volume() == 1 { colours.sqrt().recip() } else { colours.recip() };
        let instructions =
            f64::from(patch.volume()) * self.weight() * share + f64::from(halo * words) + 10.0;
        let latency = SHUFFLE + if patch.slot_count > 0 { BARRIER } else { 0.0 };
        let bytes =
            f64::from(2 * warps * WARP_SIZE * patch.volume()) * self.model.cell_bytes as f64;
        let (width, cell_bytes) = (patch.access_bytes(), self.model.cell_bytes);
        let owned = blocks.div_ceil(self.sm_count) * plan.tiling.volume(|cut| cut.owned);
        let scattered =
            if width < cell_bytes.min(16) { owned * (cell_bytes / width) as u32 } else { 0 };
        let traffic = bytes / CACHED_BYTES_PER_CYCLE + SCATTERED_STORE * f64::from(scattered);
        let costs = [issue(instructions, warps) + latency, EXCHANGE + traffic];
        Self::overlapping(&plan.tiling, blocks, self.request.rounds_unrecorded, costs)
    }

    fn stacked(&self, plan: &Plan, blocks: u32, warps: u32) -> f64 {
        // Each word that a cell shows is written once and read twice.
        let (rows, accesses) = (f64::from(Stack::ROWS), 3.0 * self.visible_words());
        let work = issue(rows * (self.weight() + accesses) + BOOKKEEPING, warps);
        let sharing = rows * accesses * f64::from(warps * self.model.word_bytes / 4);
        let bytes = 2.0 * rows * f64::from(warps * WARP_SIZE) * self.model.cell_bytes as f64;
        let overlap = f64::from(blocks.div_ceil(self.sm_count)).sqrt();
        let exchange =
            (EXCHANGE + bytes / self.bandwidth()) / overlap + issue(2.0 * SEATING, warps);
        let costs = [work.max(sharing) + 2.0 * BARRIER, exchange];
        Self::overlapping(&plan.tiling, blocks, self.request.rounds_unrecorded, costs)
    }

    fn marching(&self, plan: &Plan, blocks: u32, warps: u32) -> f64 {
        let (tiling, march @ March { patch, .. }) = (&plan.tiling, March::new(self.model));
        let (first, cells) = (&tiling.cuts[3 - self.model.dimensions], f64::from(patch.volume()));
        let work =
            cells * (self.weight() + 2.0 * self.visible_words()) + cells.sqrt() * self.reads();
        let level = issue(work + BOOKKEEPING, warps) + 2.0 * BARRIER;
        let moved = tiling.volume(|cut| cut.owned) / first.owned
            + tiling.volume(|cut| cut.side) / first.side;
        let bytes =
            f64::from(blocks.div_ceil(self.sm_count) * moved) * self.model.cell_bytes as f64;
        let traffic = bytes * self.waste(plan, tiling.cuts[2].owned) / self.bandwidth();
        let plane = (f64::from(tiling.rounds) * level).max(traffic).max(2.0 * CACHE_LATENCY);
        // The last tile of each column may be short, and those start when the others have.
        let columns = tiling.tiles / first.tiles;
        let missing = u64::from(first.tiles) * u64::from(first.owned)
            - self.request.space.shape[3 - self.model.dimensions];
        let long = f64::from(first.side) * plane + EXCHANGE;
        let short = long - missing as f64 * plane;
        let waves = (tiling.tiles - columns).div_ceil(blocks);
        let idle = waves * blocks - (tiling.tiles - columns);
        let left = columns.saturating_sub(idle.saturating_mul((long / short) as u32));
        let pass = f64::from(waves) * long + f64::from(left.div_ceil(blocks)) * short;
        (pass + LAUNCH / 2.0) * self.passes(tiling, march.levels)
    }

    /// What a round takes of a pass, in a march that was compiled for so many `levels`.
    fn passes(&self, tiling: &Tiling, levels: u32) -> f64 {
        let rounds = self.request.rounds_unrecorded;
        let full = if tiling.rounds == levels { rounds / levels } else { 0 };
        let short = rounds.div_ceil(tiling.rounds) - full;
        (f64::from(full) + SHORT_PASS * f64::from(short)) / f64::from(rounds)
    }

    fn in_strips(&self, plan: &Plan, blocks: u32, warps: u32) -> f64 {
        let (tiling, [_, rows, row, _]) = (&plan.tiling, &plan.tiling.cuts);
        let halves = self.visible_words() * f64::from(self.model.word_bytes / 4);
        let work = f64::from(Strip::LEVELS) * (self.weight() + 4.0 * halves) + 2.0 * BOOKKEEPING;
        let cells = blocks.div_ceil(self.sm_count) * (row.side + row.owned);
        let bytes = f64::from(cells) * self.model.cell_bytes as f64 * self.waste(plan, row.owned);
        let each = (issue(work, warps) + f64::from(Strip::LEVELS) * SHUFFLE)
            .max(bytes / self.bandwidth())
            .max(2.0 * CACHE_LATENCY);
        let tile = f64::from(rows.side) * each + issue(2.0 * SEATING, warps) + CACHE_LATENCY;
        let pass = f64::from(tiling.tiles.div_ceil(blocks)) * tile + LAUNCH / 2.0;
        pass.max(LAUNCH) * self.passes(tiling, Strip::LEVELS)
    }

    fn direct(&self, plan: &Plan, warps: u32) -> f64 {
        let (tiling, sms) = (&plan.tiling, f64::from(self.sm_count));
        let first = &tiling.cuts[3 - self.model.dimensions];
        let turns = f64::from(first.owned.div_ceil(first.threads));
        // A model with runs has only the code for edges, where its tiles are too thin for them.
        let (run, read) = match f64::from(self.model.run_cells()) {
            run if run > turns => (1.0, 8.0),
            run => (run, 4.0),
        };
        // A warp's load takes a turn for each row that it lies in.
        let length = &tiling.cuts[2];
        let read = read * f64::from(WARP_SIZE.div_ceil(length.threads).min(length.tiles));
        let instructions = SEATING
            + turns * (self.weight() + read * self.reads() + 4.0 * self.model.words() as f64);
        let blocks = (f64::from(tiling.tiles) / sms).ceil();
        let all_warps = blocks * f64::from(plan.block.threads / WARP_SIZE);
        let work = instructions * (all_warps / f64::from(SCHEDULERS)).max(LONE_WARP);
        let waiting = (all_warps / f64::from(warps)).max(1.0) * turns / run * 2.0 * CACHE_LATENCY;

        let traffic = 2.0 * self.field_bytes() * self.waste(plan, tiling.cuts[2].threads) / sms;
        // What lies around a tile comes from the L2 cache again.
        let around = (0..3).filter(|&axis| tiling.cuts[axis].tiles > 1).map(|axis| {
            let depth =
                if axis == 2 { 32 } else { self.model.radius * self.model.visible_word_bytes };
            f64::from(2 * depth) / f64::from(tiling.cuts[axis].owned)
        });
        let cached = self.request.space.cells() as f64 * around.sum::<f64>() / sms;
        let memory = traffic / self.bandwidth() + cached / CACHED_BYTES_PER_CYCLE / 2.0;
        (work.max(waiting).max(memory) + work.min(memory) / 4.0 + LAUNCH / 2.0).max(LAUNCH)
    }
}
