//! The one argument of every stencil kernel.

use core::mem::offset_of;
use core::slice;

use super::World;
use super::tiled::Tiling;
use crate::Stencil;
use crate::fingerprint::{hash, model_bytes};
use crate::grid::status::Status;
use crate::stencil::local::Parts;
use crate::stencil::{MAX_OBSERVABLES, MAX_RADIUS};

/// The series of snapshots that one run can take.
pub const MAX_RECORDERS: usize = 4;

/// What a kernel is launched with.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arguments<'a, M: Stencil<D>, const D: usize> {
    /// What is the same for every model.
    pub pass: Pass,
    /// The field's shape and edges, and the model's tables.
    pub world: World<'a, M, D>,
    /// The parameters of the first member.
    pub model: M,
}

impl<M: Stencil<D>, const D: usize> Arguments<'_, M, D> {
    /// Where a member's parameters are.
    #[inline(always)]
    pub(super) fn model_address(&self, member: u64) -> u64 {
        self.pass.models + member * self.pass.model_stride
    }

    /// A member's parameters and cells.
    ///
    /// # Safety
    /// The member exists, and nothing writes the source during the launch.
    #[inline(always)]
    pub(super) unsafe fn member(&self, member: u64) -> (&M, &[M::Cell]) {
        let len = self.world.member_cells();
        let cells = self.pass.source + member * len * size_of::<M::Cell>() as u64;
        // SAFETY: the caller's facts, and the addresses are as `Pass` describes them.
        unsafe {
            (
                &*(self.model_address(member) as *const M),
                slice::from_raw_parts(cells as *const M::Cell, len as usize),
            )
        }
    }
}

/// The work of one launch. Addresses are in global memory.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pass {
    /// The cells before the pass.
    pub source: u64,
    /// The cells after it: `source` again for a resident kernel, and otherwise a second array.
    pub target: u64,
    /// The members' parameters.
    pub models: u64,
    /// The bytes from one member's to the next, which is 0 if they share them.
    pub model_stride: u64,
    /// A resident kernel's mailboxes, or a tiled one's flags, zeroed before a run's first pass.
    pub mailboxes: u64,
    /// The slice's [`Status`].
    pub status: u64,
    /// The longest wait for a neighbour.
    pub timeout_nanoseconds: u64,
    /// The field's step count at the start of the slice.
    pub slice_step: u64,
    /// The rounds of the slice that came before this pass.
    pub first_round: u32,
    /// The rounds of this pass.
    pub rounds: u32,
    /// The tag of this pass's first packets. It counts on from pass to pass.
    pub first_tag: u32,
    /// How many of `recorders` are in use.
    pub recorder_count: u32,
    /// The snapshots to take.
    pub recorders: [Recorder; MAX_RECORDERS],
    /// How a tiled kernel cuts the field.
    pub tiling: Tiling,
}

/// One series of snapshots: the same bytes of evenly spaced cells, at evenly spaced steps.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Recorder {
    /// Where the pass's first frame goes. The others follow it.
    pub frames: u64,
    /// The first cell of a frame.
    pub first_cell: u64,
    /// The distance between its cells, at least 1.
    pub cell_stride: u64,
    /// The cells of a frame.
    pub cell_count: u64,
    /// The steps of the slice after which the first frame is due.
    pub due: u32,
    /// The steps between frames, or 2^31 if that is less.
    pub every: u32,
    /// Where the recorded part starts in a cell.
    pub part_offset: u32,
    /// Its size.
    pub part_bytes: u32,
}

/// A hash of all that the host and a model's kernels must agree on. Each side computes its own.
///
/// Evaluating it also refuses a model beyond the limits.
pub const fn fingerprint<M: Stencil<D>, const D: usize>() -> u64 {
    assert!(matches!(D, 1..=3), "a stencil must have 1, 2 or 3 dimensions");
    assert!(
        M::RADIUS <= [MAX_RADIUS, 4, 2][D - 1],
        "a stencil's RADIUS must be at most 16 in one dimension, 4 in two and 2 in three"
    );
    assert!(M::OBSERVABLES <= MAX_OBSERVABLES, "a stencil must have at most 8 OBSERVABLES");
    assert!(matches!(size_of::<M::Cell>(), 1..=1024), "a stencil's Cell must be 1 to 1,024 bytes");
    assert!(
        size_of::<M::Visible>() <= if D == 3 { 128 } else { 256 },
        "a stencil's Visible must be at most 256 bytes, or 128 in three dimensions"
    );
    assert!(size_of::<M::Local>() <= 1024, "a stencil's Local must be at most 1,024 bytes");

    hash(&[
        D,
        size_of::<Arguments<'_, M, D>>(),
        offset_of!(Arguments<'_, M, D>, world),
        offset_of!(Arguments<'_, M, D>, model),
        size_of::<Status>(),
        model_bytes::<M>(),
        size_of::<M::Cell>(),
        size_of::<M::Visible>(),
        M::Local::COUNT as usize,
        M::Local::SHARED_BYTES as usize,
        M::RADIUS,
        M::UPDATE as usize,
        M::OBSERVABLES,
    ])
}

/// A model's `D`, for a macro that has only its type.
pub const fn dimensions<M: Stencil<D>, const D: usize>() -> usize {
    D
}
