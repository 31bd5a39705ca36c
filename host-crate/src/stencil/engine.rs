//! What a run needs of a back end.

use std::ops::Range;

use perennial_kernels::Stencil;
use perennial_kernels::stencil::engine::World;

use super::slice::Slice;
use crate::machine::Timing;
use crate::memory::Allocation;
use crate::{Error, Result};

/// A model, and all that it is run with.
#[derive(Clone, Copy)]
pub struct Job<'a, M: Stencil<D>, const D: usize> {
    pub name: &'static str,
    /// One for each member, or one that they share.
    pub models: &'a [M],
    pub world: World<'a, M, D>,
}

impl<M: Stencil<D>, const D: usize> Job<'_, M, D> {
    pub fn model(&self, member: usize) -> &M {
        self.models.get(member).unwrap_or(&self.models[0])
    }

    /// The error for a cell that the field's step number `step`, counted from 0, made invalid.
    pub fn invalid(&self, step: u64, cell: usize) -> Error {
        Error::InvalidCell { model: self.name, step: step + 1, cell }
    }

    /// Cuts a segment of a slice into passes of at most `most` rounds, as (rounds of the slice before
    /// it, its rounds). Even a segment of no steps has one, which takes its frames.
    pub fn passes(
        &self,
        segment: &Range<u32>,
        most: u32,
    ) -> impl Iterator<Item = (u32, u32)> + use<M, D> {
        let [start, end] =
            [segment.start, segment.end].map(|steps| steps * self.world.colours().count());
        (start..end.max(start + 1))
            .step_by(most as usize)
            .map(move |first| (first, most.min(end - first)))
    }
}

/// Steps one field. Dropping it waits for all that is in flight.
pub trait Engine {
    /// How many slices may be in flight.
    fn depth(&self) -> usize;

    /// Which of the field's two copies has its cells, once all slices have finished.
    fn cells_address(&self) -> u64;

    /// Starts a slice, whose frames go to `chunk`.
    ///
    /// # Safety
    /// If the slice has frames, `chunk` holds them, and is neither used nor freed until the slice
    /// has finished or the engine is dropped.
    unsafe fn submit(&mut self, slice: &Slice, chunk: Option<&mut Allocation>) -> Result<()>;

    /// Waits for the oldest slice in flight, which is `slice`.
    fn finish(&mut self, slice: &Slice) -> Result<Timing>;
}
