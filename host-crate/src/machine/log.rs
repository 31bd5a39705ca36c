//! The kernels that a machine has launched.

use std::sync::{Mutex, PoisonError};

use perennial_architecture::Demand;

use super::{Block, Grid};
use crate::{Launch, Result};

#[derive(Default)]
pub struct Log(Mutex<Vec<Launch>>);

impl Log {
    pub fn launches(&self) -> Vec<Launch> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Counts a launch. `complete` fills in what only the machine knows, if the block is a new one.
    pub fn note(
        &self,
        [model, kernel]: [&'static str; 2],
        Block { threads, shared_bytes, .. }: Block,
        grid: Grid,
        complete: impl FnOnce(Launch) -> Result<Launch>,
    ) -> Result<()> {
        let (Grid::Resident(blocks) | Grid::Ordinary(blocks)) = grid;
        tracing::trace!(model, kernel, blocks, threads, shared_bytes, "launching");
        let mut launches = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let place = launches.iter().rposition(|old| (old.model, old.kernel) == (model, kernel));
        let old = place.map(|place| launches.remove(place));
        let is_alike =
            |old: &Launch| (old.demand.threads, old.demand.shared_bytes) == (threads, shared_bytes);
        let bare = Launch {
            model,
            kernel,
            count: 0,
            blocks,
            resident: false,
            resident_blocks: 0,
            demand: Demand { threads, registers: 0, shared_bytes },
            local_bytes: 0,
            occupancy: None,
        };
        launches.push(Launch {
            count: old.map_or(0, |old| old.count) + 1,
            blocks,
            resident: matches!(grid, Grid::Resident(_)),
            ..old.filter(is_alike).map_or_else(|| complete(bare), Ok)?
        });
        Ok(())
    }
}
