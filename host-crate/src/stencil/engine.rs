//! What a run needs of a back end.

use perennial_kernels::stencil::engine::{Colours, EdgeKind};
use perennial_kernels::{Stencil, Tables};

use super::slice::Slice;
use crate::machine::Timing;
use crate::memory::Allocation;
use crate::{Error, Result};

/// A model, and all that it is run with.
#[derive(Clone, Copy)]
pub struct Job<'a, M: Stencil<1>> {
    pub name: &'static str,
    pub model: M,
    pub tables: Tables<'a>,
    pub edge: EdgeKind,
    pub fixed: [M::Visible; 2],
    pub cells: usize,
}

impl<M: Stencil<1>> Job<'_, M> {
    #[inline(always)]
    pub fn colours(&self) -> Colours {
        Colours::new::<M>(self.cells as u64, self.edge == EdgeKind::Periodic)
    }

    /// The error for a cell that the field's step number `step`, counted from 0, made invalid.
    pub fn invalid(&self, step: u64, cell: usize) -> Error {
        Error::InvalidCell { model: self.name, step: step + 1, cell }
    }

    /// Cuts a slice into passes of at most `most` rounds, as (rounds before it, its rounds). Even a
    /// slice of no steps has one, which takes its frames.
    pub fn passes(&self, slice: &Slice, most: u32) -> impl Iterator<Item = (u32, u32)> {
        let rounds = slice.steps as u32 * self.colours().count();
        (0..rounds.max(1))
            .step_by(most as usize)
            .map(move |first| (first, most.min(rounds - first)))
    }
}

/// Steps one field. Dropping it waits for all that is in flight.
pub trait Engine {
    /// How many slices may be in flight.
    fn depth(&self) -> usize;

    /// Starts a slice, whose frames go to `chunk`.
    ///
    /// # Safety
    /// If the slice has frames, `chunk` holds them, and is neither used nor freed until the slice
    /// has finished or the engine is dropped.
    unsafe fn submit(&mut self, slice: &Slice, chunk: Option<&mut Allocation>) -> Result<()>;

    /// Waits for the oldest slice in flight, which is `slice`.
    fn finish(&mut self, slice: &Slice) -> Result<Timing>;
}
