//! What a run asks of the planner, and one way to launch it.

use perennial_kernels::contract::stencil::{
    FLAG_BYTES, Kernel, Outline, Space, Tiling, mailbox_bytes,
};

use crate::machine::{Block, Grid};
use crate::stencil::Strategy;
use crate::stencil::tiles::{Tiles, Wishes};

/// All that a plan depends on, beside the model and the device.
#[derive(Clone, Copy, PartialEq)]
pub struct Request {
    pub space: Space,
    /// The colours of a stage, and the rounds of a step.
    pub colours: u32,
    pub step_rounds: u32,
    pub forced: Option<Strategy>,
    /// For a slab, the most rounds of a pass. Its tiles then never wait for each other.
    pub slab_rounds: Option<u32>,
    pub wishes: Wishes,
    pub max_threads: u32,
    /// The series of snapshots of cells.
    pub recorder_count: u32,
    /// The rounds of the run; up to the end of a slice or the next observables; and up to any frame.
    pub rounds: u32,
    pub rounds_unobserved: u32,
    pub rounds_unrecorded: u32,
}

/// A launch that the device can hold.
#[derive(Clone, Copy)]
pub struct Plan {
    pub kernel: Kernel,
    pub block: Block,
    pub grid: Grid,
    pub tiling: Tiling,
    /// The most rounds of a pass.
    pub rounds: u32,
    pub in_columns: bool,
    /// Whether its streaming tiles stay in their blocks, and get their margins by mailbox.
    pub mails_margins: bool,
    /// Estimates for a round: of its own cycles, and of its share in changing to columns and back.
    pub cycles: f64,
    pub conversion_cycles: f64,
}

impl Plan {
    pub fn strategy(&self) -> Strategy {
        Strategy::of(self.kernel)
    }

    /// The rounds that its tiles take on their own, if they overlap.
    pub fn time_block(&self) -> Option<u32> {
        Some(self.tiling.rounds).filter(|&rounds| self.strategy().overlaps() && rounds < u32::MAX)
    }

    pub fn tiles(&self) -> Option<Tiles> {
        let shape = [0, 1, 2].map(|axis| self.tiling.cuts[axis].side as usize);
        self.strategy().overlaps().then(|| Tiles { shape, exchange_every: self.time_block() })
    }

    /// The size of the mailboxes or the flags that its tiles need, in a field of so many cells.
    pub fn signal_bytes(&self, model: &Outline, cells: u64) -> u64 {
        match self.kernel {
            Kernel::Team | Kernel::Resident => mailbox_bytes(model.visible_bytes, cells),
            Kernel::Split => mailbox_bytes(model.cell_bytes, cells),
            _ if self.mails_margins => mailbox_bytes(model.cell_bytes, cells),
            _ => u64::from(self.flag_count()) * FLAG_BYTES,
        }
    }

    /// Its tiles, if they wait for each other between the time blocks of a pass.
    pub fn flag_count(&self) -> u32 {
        if self.time_block().is_some_and(|rounds| rounds < self.rounds) {
            self.tiling.tiles
        } else {
            0
        }
    }
}
