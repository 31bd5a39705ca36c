//! The plans that a run may try: for each kernel, the likeliest of each size of block and time block.

use std::collections::BTreeMap;
use std::iter;

use perennial_kernels::contract::equations::Strip;
use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::stencil::{Kernel, March, Outline, Patch, Pitches, Tiling};

use super::cost::Costs;
use super::plan::{Plan, Request};
use super::shapes::{self, ladder};
use crate::machine::{Block, Grid, Queue};
use crate::stencil::Strategy;
use crate::stencil::tiles::Wishes;
use crate::{Error, Result};

const KERNELS: [Kernel; 8] = [
    Kernel::Team,
    Kernel::Split,
    Kernel::Resident,
    Kernel::Stream,
    Kernel::Fine,
    Kernel::Coarse,
    Kernel::March,
    Kernel::Direct,
];
/// With more tiles a time block takes so long that a launch for each is free, and needs no flags.
const MAX_FLAGS: u32 = 1 << 16;
/// The same if each block has more tiles of light cells, for which flags cost 3% (H100).
const MAX_FLAGGED_WAVES: u32 = 64;
/// No SM holds more.
const SM_THREADS: u64 = 2048;
/// Changing to columns and back costs two direct rounds, which a shorter run does not win back.
const LEAST_ROUNDS_IN_COLUMNS: u32 = 8;

pub struct Planner<'a> {
    queue: &'a dyn Queue,
    model: &'a Outline,
    request: Request,
    costs: Costs<'a>,
    /// What the device has said of each kernel's blocks, by their threads and shared memory.
    residents: BTreeMap<[u32; 3], u32>,
    /// The best of each kind so far, and how far it is from the wishes.
    kept: BTreeMap<[u32; 4], ([f64; 2], Plan)>,
}

impl<'a> Planner<'a> {
    pub fn new(queue: &'a dyn Queue, costs: Costs<'a>) -> Self {
        let (residents, kept) = Default::default();
        Self { queue, model: costs.model, request: costs.request, costs, residents, kept }
    }

    /// Those that the request allows and that come closest to its wishes, the likeliest first.
    pub fn plans(mut self, name: &str) -> Result<Vec<Plan>> {
        let Request { space, forced, wishes, slab_rounds, .. } = self.request;
        for kernel in KERNELS {
            let suits_slabs = matches!(kernel, Kernel::Stream | Kernel::March | Kernel::Direct);
            if kernel.serves(self.model)
                && (suits_slabs || slab_rounds.is_none())
                && forced.is_none_or(|forced| forced == Strategy::of(kernel))
            {
                self.survey(kernel)?;
            }
            // Each kernel for equations is assembled when it is first asked about, and none of the others
            // can beat teams that have an SM each.
            let is_roomy = |(_, plan): &(_, Plan)| {
                plan.kernel == Kernel::Team && plan.tiling.tiles <= self.costs.sm_count
            };
            if self.model.is_generated
                && wishes == Wishes::default()
                && self.kept.values().any(is_roomy)
            {
                break;
            }
        }
        let mut kept = Vec::from_iter(self.kept.into_values());
        if wishes != Wishes::default() {
            let rank = |(distance, plan): &([f64; 2], Plan)| {
                (
                    plan.strategy() != Strategy::Tiled,
                    plan.tiles().is_none(),
                    distance.map(f64::to_bits),
                )
            };
            let nearest = kept.iter().map(rank).min();
            kept.retain(|plan| Some(rank(plan)) == nearest);
        }
        let mut plans = Vec::from_iter(kept.into_iter().map(|(_, plan)| plan));
        // An ordinary launch cannot keep to a limit on its threads, so it is then the last resort.
        let keeps_limit = |plan: &Plan| match plan.grid {
            Grid::Resident(_) => true,
            Grid::Ordinary(blocks) => {
                blocks.saturating_mul(plan.block.threads) <= self.request.max_threads
            }
        };
        if plans.iter().any(keeps_limit) {
            plans.retain(keeps_limit);
        }
        let total = |plan: &Plan| plan.cycles + plan.conversion_cycles;
        plans.sort_by(|a, b| total(a).total_cmp(&total(b)));
        if !plans.is_empty() {
            return Ok(plans);
        }
        let reason = match forced {
            Some(strategy) => {
                let serves = |&kernel: &Kernel| {
                    Strategy::of(kernel) == strategy && kernel.serves(self.model)
                };
                let what = match KERNELS.iter().any(serves) {
                    true if slab_rounds.is_some() => "this rank's slab of a split field",
                    true => "a field of this shape on this device",
                    false => "this model, whatever the field",
                };
                format!("the {strategy} strategy does not fit {what}; leave `strategy` unset")
            }
            None => "no block of it fits this GPU; make its cell or the field smaller".to_owned(),
        };
        Err(Error::Argument {
            reason: format!("cannot launch `{name}` on {} cells: {reason}", space.cells()),
        })
    }

    fn survey(&mut self, kernel: Kernel) -> Result<()> {
        let (model, space) = (self.model, &self.request.space.clone());
        let warps = kernel.shape(model)[0] / WARP_SIZE;
        let blocks = ladder(warps).map(|warps| warps * WARP_SIZE);
        let tilings: Vec<Tiling> = match kernel {
            Kernel::Team | Kernel::Split | Kernel::Resident
                if space.cells() > SM_THREADS * u64::from(self.costs.sm_count) =>
            {
                Vec::new()
            }
            Kernel::Team => shapes::resident(model, space, WARP_SIZE, u32::MAX),
            Kernel::Split => {
                blocks.flat_map(|threads| shapes::resident(model, space, threads, 1)).collect()
            }
            Kernel::Resident => blocks
                .flat_map(|threads| shapes::resident(model, space, threads, u32::MAX))
                .collect(),
            Kernel::Stream => {
                blocks.flat_map(|threads| shapes::streaming(model, space, threads)).collect()
            }
            Kernel::Coarse if model.is_generated => shapes::stacked(space),
            Kernel::Fine | Kernel::Coarse => {
                shapes::tiled(model, space, &Patch::new(model, kernel == Kernel::Coarse))
            }
            Kernel::March if model.is_generated => return self.survey_strips(warps),
            Kernel::March => return self.survey_marches(warps),
            _ => {
                let turns: &[u32] = match model.is_light() {
                    true if model.run_cells() > 1 => &[1, 4, 16, 64],
                    true => &[1, 4, 16],
                    false => &[1],
                };
                let sizes = blocks.filter(|threads| threads.is_power_of_two());
                let sizes =
                    sizes.flat_map(|threads| turns.iter().map(move |&turns| (threads, turns)));
                sizes
                    .flat_map(|(threads, turns)| shapes::direct(model, space, threads, turns))
                    .collect()
            }
        };
        tilings.into_iter().try_for_each(|tiling| {
            let first = &tiling.cuts[3 - model.dimensions];
            let turns =
                if kernel == Kernel::Direct { first.owned.div_ceil(first.threads) } else { 1 };
            self.consider(kernel, tiling, turns.ilog2() / 2)
        })
    }

    /// Columns are cut so that their tiles just fill some number of waves: into equal stretches, or
    /// with a short one at the end for the SMs that the last wave leaves idle.
    fn survey_marches(&mut self, most_warps: u32) -> Result<()> {
        let (model, space, march) = (self.model, self.request.space, March::new(self.model));
        let extent = space.shape[3 - model.dimensions];
        for (rounds, warps) in
            (1..=march.levels).flat_map(|rounds| (1..=most_warps).map(move |warps| (rounds, warps)))
        {
            let tiling = |len: u64| {
                shapes::marching(model, &space, &march.patch, [rounds, warps, len as u32])
            };
            let Some(whole) = tiling(extent) else { continue };
            let resident = self.resident_blocks(self.block(Kernel::March, &whole))?.max(1);
            let [columns, resident, margins] =
                [whole.tiles, resident, 2 * rounds * model.radius].map(u64::from);
            for waves in ladder(12) {
                let stretches = (u64::from(waves) * resident / columns).max(1);
                let idle = (resident - stretches * columns % resident) % resident;
                let balanced = (idle > 0).then(|| {
                    let turns = columns.div_ceil(idle);
                    (turns * (extent + margins) - margins).div_ceil(1 + turns * stretches)
                });
                let lens = iter::once(extent.div_ceil(stretches)).chain(balanced);
                for tiling in lens.filter_map(tiling) {
                    let waves = u64::from(tiling.tiles).div_ceil(resident);
                    self.consider(Kernel::March, tiling, waves.ilog2())?;
                }
            }
        }
        Ok(())
    }

    /// Strips are cut so that their tiles just fill some number of waves, or in a small field part of one.
    fn survey_strips(&mut self, most_warps: u32) -> Result<()> {
        let Request { space, slab_rounds, .. } = self.request;
        let rounds = slab_rounds.map_or(Strip::LEVELS, |most| most.min(Strip::LEVELS));
        for warps in (0..=most_warps.ilog2()).map(|power| 1 << power) {
            let tiling = |rows: u64| Strip::tiling(&space, [rounds, warps, rows as u32]);
            let Some(whole) = tiling(space.shape[1]) else { continue };
            let resident = self.resident_blocks(self.block(Kernel::March, &whole))?;
            for eighths in ladder(64) {
                let stretches = (eighths * resident / 8 / whole.tiles).max(1);
                if let Some(tiling) = tiling(space.shape[1].div_ceil(stretches.into())) {
                    self.consider(Kernel::March, tiling, eighths.ilog2())?;
                }
            }
        }
        Ok(())
    }

    fn block(&self, kernel: Kernel, tiling: &Tiling) -> Block {
        let [threads, shared_bytes] = kernel.block(self.model, tiling, self.request.recorder_count);
        Block { kernel: kernel as usize, threads, shared_bytes }
    }

    fn resident_blocks(&mut self, block: Block) -> Result<u32> {
        let key = [block.kernel as u32, block.threads, block.shared_bytes];
        let known = self.residents.get(&key).copied();
        let blocks = known.map_or_else(|| self.queue.resident_blocks(block), Ok)?;
        self.residents.insert(key, blocks);
        Ok(blocks.min((self.request.max_threads / block.threads).max(1)))
    }

    /// Keeps the plan for a tiling if it can be launched, and is the best of its kind.
    fn consider(&mut self, kernel: Kernel, mut tiling: Tiling, variety: u32) -> Result<()> {
        let (block, strategy) = (self.block(kernel, &tiling), Strategy::of(kernel));
        let (resident, blocks) =
            (self.resident_blocks(block)?, tiling.tiles * kernel.blocks_per_tile());
        let (grid, rounds) = match strategy {
            _ if resident == 0 => return Ok(()),
            Strategy::Direct | Strategy::Marching => (Grid::Ordinary(blocks), tiling.rounds),
            Strategy::Streaming | Strategy::Tiled if tiling.neighbours() > block.threads => {
                return Ok(());
            }
            Strategy::Streaming | Strategy::Tiled => {
                let has_flags = blocks <= MAX_FLAGS
                    && (strategy == Strategy::Streaming || blocks <= MAX_FLAGGED_WAVES * resident);
                let rounds = if has_flags { u32::MAX } else { tiling.rounds };
                (Grid::Resident(blocks.min(resident)), rounds)
            }
            _ if blocks > resident => return Ok(()),
            _ => (Grid::Resident(blocks), u32::MAX),
        };
        let rounds = match self.request.slab_rounds {
            Some(most) if most < tiling.rounds && tiling.rounds < u32::MAX => return Ok(()),
            Some(most) => most.min(tiling.rounds),
            None => rounds,
        };
        if blocks <= resident {
            tiling.rotation = 0;
        }
        tiling.prefetches = blocks > resident && self.costs.outgrows_cache();
        let passes = self.request.rounds / tiling.rounds;
        let mails_margins = kernel == Kernel::Stream
            && self.model.mails_margins()
            && blocks <= resident
            && tiling.rounds < rounds;
        let in_columns = kernel.takes_columns(self.model)
            && Pitches::allow_columns(self.model, &self.request.space)
            && !mails_margins
            && self.request.rounds >= LEAST_ROUNDS_IN_COLUMNS
            && passes > 2;
        let mut plan = Plan {
            kernel,
            block,
            grid,
            tiling,
            rounds,
            in_columns,
            mails_margins,
            cycles: 0.0,
            conversion_cycles: 0.0,
        };
        // Of equals, that with the fewest blocks.
        plan.cycles = self.costs.round(&plan, resident) + f64::from(blocks) * 1e-6;
        plan.conversion_cycles = if in_columns { self.costs.conversion() } else { 0.0 };

        let Wishes { shape, rounds } = self.request.wishes;
        let off = |got: u32, wanted: f64| (f64::from(got) / wanted).ln().abs();
        let from_shape = |shape: [usize; 3]| {
            (0..3).map(|axis| off(tiling.cuts[axis].side, shape[axis] as f64)).sum()
        };
        let distance = match strategy.overlaps() {
            true => [
                shape.map_or(0.0, from_shape),
                rounds.map_or(0.0, |rounds| off(tiling.rounds, rounds.into())),
            ],
            false => [0.0; 2],
        };
        let time_block = u64::from(tiling.rounds).pow(2).ilog2();
        let kind = [kernel as u32, (block.threads - 1).ilog2(), time_block, variety];
        let best = self.kept.entry(kind).or_insert((distance, plan));
        if (distance, plan.cycles) < (best.0, best.1.cycles) {
            *best = (distance, plan);
        }
        Ok(())
    }
}
