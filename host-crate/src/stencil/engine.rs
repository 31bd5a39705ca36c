//! What a run needs of a back end.

use super::slice::Slice;
use crate::Result;
use crate::machine::Timing;
use crate::memory::Allocation;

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
