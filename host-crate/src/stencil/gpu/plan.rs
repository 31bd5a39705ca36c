//! Choosing a kernel and a grid from the model, the field and the kernels' occupancy.

use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::stencil::{Kernel, Outline, Patch, Space, Tiling};

use super::cost::Costs;
use crate::machine::{Block, Grid, Queue};
use crate::stencil::Strategy;
use crate::stencil::tiles::{Tiles, Wishes};
use crate::{Error, Result};

/// A streaming tile gives up about one cell in this many at each end. From 32 to 64 the time
/// changes by 1% (`cable-4m`, H100).
const STREAM_MARGIN_SHARE: u32 = 48;
/// With more tiles a time block takes so long that a launch for each is free, and needs no flags.
const MAX_FLAGS: u32 = 1 << 16;
/// What a step weighs beside its own instructions. The estimates of `cost` were set with it.
const BASE_WEIGHT: u32 = 1;

/// All that a plan depends on, beside the model and the device.
#[derive(Clone, Copy, PartialEq)]
pub struct Request {
    pub space: Space,
    /// The rounds of a step.
    pub colours: u32,
    pub forced: Option<Strategy>,
    pub wishes: Wishes,
    pub max_threads: u32,
    /// The series of snapshots of cells.
    pub recorder_count: u32,
    /// The rounds up to the end of the run or the next observables, and up to any frame.
    pub rounds_unobserved: u32,
    pub rounds_unrecorded: u32,
}

/// A launch that the device can hold.
#[derive(Clone, Copy)]
pub struct Plan {
    pub strategy: Strategy,
    pub block: Block,
    pub grid: Grid,
    /// The most rounds of a pass.
    pub rounds: u32,
    pub tiling: Option<(Tiling, Tiles)>,
    cycles: f64,
}

impl Plan {
    /// The flags that its tiles need.
    pub fn flag_count(&self) -> u32 {
        self.tiling
            .filter(|(tiling, _)| tiling.rounds < self.rounds)
            .map_or(0, |(tiling, _)| tiling.tiles)
    }
}

pub struct Planner<'a> {
    pub queue: &'a dyn Queue,
    pub sm_count: u32,
    pub name: &'a str,
    pub model: &'a Outline,
    pub step_instructions: u32,
    pub request: Request,
}

impl Planner<'_> {
    /// The plan that looks fastest, of those that the request allows.
    pub fn choose(&self) -> Result<Plan> {
        let Request { space, forced, wishes, .. } = self.request;
        let tiled = if forced.is_none_or(|forced| forced == Strategy::Tiled) {
            self.tiled()?
        } else {
            None
        };
        let plan = match (forced, tiled) {
            (Some(Strategy::Direct), _) => self.direct()?,
            (Some(Strategy::Tiled), _) => tiled,
            (Some(_), _) => self.line()?,
            (None, Some(_)) if wishes != Wishes::default() => tiled,
            (None, _) => {
                let untiled = self.line()?.map_or_else(|| self.direct(), |line| Ok(Some(line)))?;
                untiled.into_iter().chain(tiled).min_by(|a, b| a.cycles.total_cmp(&b.cycles))
            }
        };
        plan.ok_or_else(|| {
            let reason = match forced {
                Some(strategy) => format!(
                    "the {strategy} strategy does not fit it on this device; leave `strategy` unset"
                ),
                None => {
                    "no block of it fits this GPU; make its cell or the field smaller".to_owned()
                }
            };
            Error::Argument {
                reason: format!(
                    "cannot launch `{}` on {} cells: {reason}",
                    self.name,
                    space.cells()
                ),
            }
        })
    }

    fn most_threads(&self, kernel: Kernel) -> u32 {
        kernel.shape(self.model)[0]
    }

    fn block(&self, kernel: Kernel, threads: u32) -> Block {
        let shared_bytes = kernel.shared_bytes(self.model, threads, self.request.recorder_count);
        Block { kernel: kernel as usize, threads, shared_bytes }
    }

    fn resident_blocks(&self, block: Block) -> Result<u32> {
        Ok(self
            .queue
            .resident_blocks(block)?
            .min((self.request.max_threads / block.threads).max(1)))
    }

    fn costs(&self, segment_rounds: u32) -> Costs {
        Costs {
            sm_count: self.sm_count,
            weight: BASE_WEIGHT + self.step_instructions,
            colours: self.request.colours,
            cell_bytes: self.model.cell_bytes,
            visible_bytes: self.model.visible_bytes,
            cells: self.request.space.cells(),
            segment_rounds,
        }
    }

    /// The first of a line's own strategies that fits, or the forced one.
    fn line(&self) -> Result<Option<Plan>> {
        let Request { space, forced, .. } = self.request;
        let [_, teams_per_sm] = Kernel::Team.shape(self.model);
        let few_tiles = space.cells() <= u64::from(teams_per_sm * self.sm_count * WARP_SIZE);
        let candidates = match forced {
            _ if !Kernel::Resident.serves(self.model) || space.members > 1 => &[],
            Some(strategy) => &[strategy][..],
            None if few_tiles => &[Strategy::Team, Strategy::Resident, Strategy::Streaming],
            None => &[Strategy::Resident, Strategy::Streaming],
        };
        let plans = candidates.iter().map(|&strategy| match strategy {
            Strategy::Team if !Kernel::Team.serves(self.model) => Ok(None),
            Strategy::Team => self.resident(strategy, Kernel::Team),
            Strategy::Resident => self.resident(strategy, Kernel::Resident),
            _ => self.streaming(),
        });
        plans.filter_map(Result::transpose).next().transpose()
    }

    fn resident(&self, strategy: Strategy, kernel: Kernel) -> Result<Option<Plan>> {
        let threads = self.most_threads(kernel);
        let block = self.block(kernel, threads);
        let tiles = self.request.space.cells().div_ceil(WARP_SIZE.into());
        let cycles =
            self.costs(self.request.rounds_unobserved).resident((threads / WARP_SIZE - 1).max(1));
        let plan = Plan {
            strategy,
            block,
            grid: Grid::Resident(tiles as u32),
            rounds: u32::MAX,
            tiling: None,
            cycles,
        };
        Ok((tiles <= self.resident_blocks(block)?.into()).then_some(plan))
    }

    fn streaming(&self) -> Result<Option<Plan>> {
        let (cells, radius) = (self.request.space.cells(), self.model.radius);
        let block = |threads| self.block(Kernel::Stream, threads);
        let sizes = [self.most_threads(Kernel::Stream), 128, 64, 32];
        for most_threads in sizes.into_iter().filter(|&threads| threads > 2 * radius) {
            let resident = u64::from(self.resident_blocks(block(most_threads))?);
            if resident == 0 {
                continue;
            }
            let rounds = (most_threads / STREAM_MARGIN_SHARE)
                .checked_div(radius)
                .map_or(u32::MAX, |rounds| rounds.max(1));
            // Tiles shrink to fill the last wave of blocks, which would otherwise idle most SMs.
            let margins = 2 * radius * rounds;
            let waves = cells.div_ceil(resident * u64::from(most_threads - margins));
            let owned = cells.div_ceil(waves * resident) as u32;
            let threads = (owned + margins).next_multiple_of(WARP_SIZE);
            return Ok(Some(Plan {
                strategy: Strategy::Streaming,
                block: block(threads),
                grid: Grid::Resident(
                    cells.div_ceil((threads - margins).into()).min(resident) as u32
                ),
                rounds,
                tiling: None,
                cycles: self.costs(self.request.rounds_unobserved).streaming(rounds),
            }));
        }
        Ok(None)
    }

    fn direct(&self) -> Result<Option<Plan>> {
        let Request { max_threads, space, .. } = self.request;
        // An ordinary launch cannot keep to a limit on its threads, so it is then the last resort.
        let cycles = match max_threads < u32::MAX && space.cells() > max_threads.into() {
            true => f64::INFINITY,
            false => {
                self.costs(1).direct((2 * self.model.radius + 1).pow(self.model.dimensions as u32))
            }
        };
        for threads in [self.most_threads(Kernel::Direct), WARP_SIZE] {
            let block = self.block(Kernel::Direct, threads);
            let blocks = i32::try_from(self.request.space.cells().div_ceil(threads.into()));
            if let (Ok(blocks), 1..) = (blocks, self.resident_blocks(block)?) {
                let grid = Grid::Ordinary(blocks as u32);
                return Ok(Some(Plan {
                    strategy: Strategy::Direct,
                    block,
                    grid,
                    rounds: 1,
                    tiling: None,
                    cycles,
                }));
            }
        }
        Ok(None)
    }

    /// Tries every patch, block and time block. Nearness to the wishes counts first, and then
    /// speed.
    fn tiled(&self) -> Result<Option<Plan>> {
        let Request { space, wishes, rounds_unrecorded, .. } = self.request;
        let costs = self.costs(rounds_unrecorded);
        let most_warps = self.most_threads(Kernel::Fine) / WARP_SIZE;
        let mut best = None::<([f64; 3], Plan)>;
        for kernel in [Kernel::Fine, Kernel::Coarse] {
            if !kernel.serves(self.model) {
                continue;
            }
            let patch = Patch::new(self.model, kernel == Kernel::Coarse);
            let block = |threads| self.block(kernel, threads);
            let residents =
                (1..=most_warps).map(|warps| self.resident_blocks(block(warps * WARP_SIZE)));
            let residents = residents.collect::<Result<Vec<u32>>>()?;
            let blocks =
                (1..=if self.model.dimensions > 2 { most_warps } else { 1 }).flat_map(|planes| {
                    (1..=most_warps / planes).map(move |rows| [planes, rows, WARP_SIZE])
                });
            for mut tiling in blocks.flat_map(|threads| tilings(&space, &patch, threads)) {
                let resident = residents[(tiling.block_threads() / WARP_SIZE - 1) as usize];
                if resident == 0 {
                    continue;
                }
                let shape =
                    [0, 1, 2].map(|axis| (tiling.cuts[axis].threads * patch.cells[axis]) as usize);
                let cycles = costs.tiled(&patch, &tiling, resident);
                let distance = |got: f64, wanted: f64| (got / wanted).ln().abs();
                let rank = [
                    wishes.shape.map_or(0.0, |wanted| {
                        (0..3).map(|axis| distance(shape[axis] as f64, wanted[axis] as f64)).sum()
                    }),
                    wishes
                        .rounds
                        .map_or(0.0, |wanted| distance(tiling.rounds.into(), wanted.into())),
                    cycles,
                ];
                if best.is_some_and(|(best, _)| best <= rank) {
                    continue;
                }
                if tiling.tiles <= resident {
                    tiling.rotation = 0;
                }
                let exchange_every = Some(tiling.rounds).filter(|&rounds| rounds < u32::MAX);
                let plan = Plan {
                    strategy: Strategy::Tiled,
                    block: block(tiling.block_threads()),
                    grid: Grid::Resident(tiling.tiles.min(resident)),
                    rounds: if tiling.tiles > MAX_FLAGS { tiling.rounds } else { u32::MAX },
                    tiling: Some((tiling, Tiles { shape, exchange_every })),
                    cycles,
                };
                best = Some((rank, plan));
            }
        }
        Ok(best.map(|(_, plan)| plan))
    }
}

/// A tiling for each length of time block that leaves a tile something to own. Tiles without
/// margins have just the one, which never ends.
fn tilings(space: &Space, patch: &Patch, threads: [u32; 3]) -> impl Iterator<Item = Tiling> {
    let tiling = move |rounds| Tiling::new(space, patch, threads, rounds);
    let endless = tiling(u32::MAX);
    let longest = if endless.is_some() { 0 } else { u32::MAX };
    (1..=longest).map_while(tiling).chain(endless)
}
