//! Choosing a kernel and a grid from the field's size and the kernel's occupancy.

use std::fmt;

use perennial_kernels::Stencil;
use perennial_kernels::export::ExportedStencil;
use perennial_kernels::platform::WARP_SIZE;
use perennial_kernels::stencil::engine::{self, Layout, bounds};

use crate::machine::{self, Block, Program, Queue};
use crate::{Error, Result};

/// A streaming tile gives up about one cell in this many at each end. From 32 to 64 the time
/// changes by 1% (`cable-4m`, H100).
const STREAM_MARGIN_SHARE: u32 = 48;

/// How a field is laid over a GPU. Every strategy gives the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// Cells stay in registers, and the parts of the model's local half run side by side.
    Team,
    /// Cells stay in registers, one in each thread.
    Resident,
    /// Tiles pass through the GPU, a few steps at a time. This needs a second copy of the field.
    Streaming,
}

impl fmt::Display for Strategy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Team => "team",
            Self::Resident => "resident",
            Self::Streaming => "streaming",
        })
    }
}

/// A model's kernels, in the order of [`Strategy`].
pub(super) fn program<M: ExportedStencil<1>>() -> Program {
    machine::program!(M, engine: team, resident, stream)
}

/// A launch that the device can hold.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub strategy: Strategy,
    pub block: Block,
    pub blocks: u32,
    /// The most rounds of a pass.
    pub rounds: u32,
}

pub(super) struct Planner<'a> {
    pub queue: &'a dyn Queue,
    pub sm_count: u32,
    pub cells: u64,
    pub recorder_count: u32,
}

impl Planner<'_> {
    /// The first strategy that fits, or the `forced` one.
    pub fn choose<M: ExportedStencil<1>>(&self, forced: Option<Strategy>) -> Result<Plan> {
        let team = bounds::team::<M>();
        let few_tiles = self.cells <= u64::from(team.blocks * self.sm_count * WARP_SIZE);
        let candidates = match forced {
            Some(strategy) => &[strategy][..],
            None if few_tiles => &[Strategy::Team, Strategy::Resident, Strategy::Streaming],
            None => &[Strategy::Resident, Strategy::Streaming],
        };
        for &strategy in candidates {
            let plan = match strategy {
                Strategy::Team if team.threads == WARP_SIZE => None,
                Strategy::Team => self.resident(strategy, team.threads, Layout::team::<M>())?,
                Strategy::Resident => {
                    self.resident(strategy, WARP_SIZE, Layout::resident::<M>())?
                }
                Strategy::Streaming => self.streaming::<M>()?,
            };
            if let Some(plan) = plan {
                return Ok(plan);
            }
        }
        let reason = match forced {
            Some(strategy) => format!("the {strategy} strategy does not fit it on this device; leave `strategy` unset"),
            None => "a tile does not fit in this GPU's shared memory; make its cell or its radius smaller".to_owned(),
        };
        Err(Error::Argument {
            reason: format!("cannot launch `{}` on {} cells: {reason}", M::NAME, self.cells),
        })
    }

    fn block(&self, strategy: Strategy, threads: u32, layout: Layout) -> Block {
        Block {
            kernel: strategy as usize,
            threads,
            shared_bytes: layout.shared_bytes(self.recorder_count),
        }
    }

    fn resident(&self, strategy: Strategy, threads: u32, layout: Layout) -> Result<Option<Plan>> {
        let (block, tiles) =
            (self.block(strategy, threads, layout), self.cells.div_ceil(WARP_SIZE.into()));
        let fits = tiles <= self.queue.resident_blocks(block)?.into();
        Ok(fits.then_some(Plan { strategy, block, blocks: tiles as u32, rounds: u32::MAX }))
    }

    fn streaming<M: Stencil<1>>(&self) -> Result<Option<Plan>> {
        let (strategy, radius) = (Strategy::Streaming, M::RADIUS as u32);
        let block = |threads| self.block(strategy, threads, Layout::stream::<M>(threads));
        let sizes = [bounds::stream::<M>().threads, 128, 64, 32];
        for most_threads in sizes.into_iter().filter(|&threads| threads > 2 * radius) {
            let resident = u64::from(self.queue.resident_blocks(block(most_threads))?);
            if resident == 0 {
                continue;
            }
            let rounds = (most_threads / STREAM_MARGIN_SHARE)
                .checked_div(radius)
                .map_or(u32::MAX, |rounds| rounds.max(1));
            // Tiles shrink to fill the last wave of blocks, which would otherwise idle most SMs.
            let margins = 2 * radius * rounds;
            let waves = self.cells.div_ceil(resident * u64::from(most_threads - margins));
            let owned = self.cells.div_ceil(waves * resident) as u32;
            let threads = (owned + margins).next_multiple_of(WARP_SIZE);
            let blocks = self.cells.div_ceil((threads - margins).into()).min(resident) as u32;
            return Ok(Some(Plan { strategy, block: block(threads), blocks, rounds }));
        }
        Ok(None)
    }
}
