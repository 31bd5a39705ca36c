//! What a run needs of a back end.

use std::mem;

use super::job::Job;
use super::slice::Slice;
use super::{Strategy, Tiles};
use crate::machine::Timing;
use crate::memory::Allocation;
use crate::{Device, Result};

/// The addresses of the copy of a field that has its cells, and of the other, if the run has one.
#[derive(Clone, Copy)]
pub struct Copies {
    pub field: u64,
    pub spare: u64,
}

impl Copies {
    pub fn swap(&mut self) {
        mem::swap(&mut self.field, &mut self.spare);
    }

    /// Changes the field `to_columns`, or back to records.
    ///
    /// # Safety
    /// Both have room for the job's cells on the device, and nothing else uses them.
    pub unsafe fn transpose(
        &mut self,
        device: &Device,
        job: &Job<'_>,
        to_columns: bool,
    ) -> Result<()> {
        let (cells, words) = (job.space.cells(), job.outline.words() as u64);
        let shape = if to_columns { [cells, words] } else { [words, cells] };
        // SAFETY: the caller's facts.
        unsafe { device.transpose_at(self.field, self.spare, shape, job.outline.word_bytes)? };
        self.swap();
        Ok(())
    }
}

/// Which copy has the cells at the end of a run, and how they were stepped.
pub struct Settled {
    pub address: u64,
    pub strategy: Option<Strategy>,
    pub tiles: Option<Tiles>,
}

/// Steps one field. Dropping it waits for all that is in flight.
pub trait Engine {
    /// How many slices may be in flight. It never falls.
    fn depth(&self) -> usize;

    /// Comes before each slice of steps, with those that are `left`. Returns the most that it may have.
    fn prepare(&mut self, left: u64) -> Result<u64>;

    /// Starts a slice, whose frames go to `chunk`.
    ///
    /// # Safety
    /// If the slice has frames, `chunk` holds them, and is neither used nor freed until the slice
    /// has finished or the engine is dropped.
    unsafe fn submit(&mut self, slice: &Slice, chunk: Option<&mut Allocation>) -> Result<()>;

    /// Waits for the oldest slice in flight, which is `slice`.
    fn finish(&mut self, slice: &Slice) -> Result<Timing>;

    /// Leaves the cells as records, once all slices have finished.
    fn settle(&mut self) -> Result<Settled>;
}
