//! The one argument of every stencil kernel.

use core::mem::offset_of;

use super::array::Array;
use super::observe::Groups;
use super::{CellTables, Clock, Pitches, Tiling, World};
use crate::fingerprint::{hash, model_bytes};
use crate::grid::status::Status;
use crate::platform::{thread, words};
use crate::stencil::local::Parts;
use crate::stencil::{MAX_OBSERVABLES, MAX_RADIUS, MAX_STAGES};
use crate::{Site, Stencil};

/// Parameters up to this size are kept in registers.
const COPIED_BYTES: usize = 64;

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
    /// Gives `work` a member's parameters. If they are too many for registers, `work` is compiled
    /// twice, so that those which all members share are operands from constant memory.
    ///
    /// # Safety
    /// The member exists.
    #[inline(always)]
    pub(super) unsafe fn with_model(&self, member: u64, mut work: impl FnMut(&M)) {
        let address = self.pass.models + member * self.pass.model_stride;
        // SAFETY: the member's parameters are there, and nobody writes them during a launch.
        unsafe {
            if const { size_of::<M>() <= COPIED_BYTES } {
                work(&words::load(address, 0));
            } else if self.pass.model_stride == 0 {
                work(&self.model);
            } else {
                work(&*(address as *const M));
            }
        }
    }

    /// The copy of the field at an address.
    #[inline(always)]
    pub(super) fn cells(&self, address: u64) -> Array<M::Cell> {
        Array::new(address, self.pass.pitches)
    }

    /// What the model is told of a cell in a round.
    #[inline(always)]
    pub(super) fn site(&self, member: u64, position: [u64; 3], clock: Clock) -> Site<'_, D> {
        self.global_site(member, self.world.global(position), clock)
    }

    /// The same from its global position.
    #[inline(always)]
    pub(super) fn global_site(&self, member: u64, global: [u64; 3], clock: Clock) -> Site<'_, D> {
        let step = self.pass.slice_step + u64::from(clock.steps);
        self.world.site(member, global, step).in_stage(clock.stage as usize)
    }
}

/// The work of one launch. Addresses are in global memory.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pass {
    /// The cells before the pass.
    pub source: u64,
    /// A second array for the cells after it, unless they are resident.
    pub target: u64,
    /// How the cells lie in both.
    pub pitches: Pitches,
    /// Whether the pass before went the other way between the two, so that the target already has
    /// the words that no step changes.
    pub has_constants: bool,
    /// Whether the same kernel runs just before this pass, and just after it, with nobody looking at
    /// the field in between.
    pub is_chained: [bool; 2],
    /// Whether the last pass of that chain leaves the cells in this one's source.
    pub ends_in_source: bool,
    /// The members' parameters.
    pub models: u64,
    /// The bytes from one member's to the next, which is 0 if they share them.
    pub model_stride: u64,
    /// The cells' mailboxes or the tiles' flags, which were zeros before the plan's first pass.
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
    /// Unless it is 0, streaming tiles renew their margins by mailbox after every so many, within one time block.
    pub mailed_rounds: u32,
    /// The tag of this pass's first packets. It counts on from pass to pass.
    pub first_tag: u32,
    /// How many of `recorders` are in use.
    pub recorder_count: u32,
    /// The snapshots to take.
    pub recorders: [Recorder; MAX_RECORDERS],
    /// How the field is cut into tiles.
    pub tiling: Tiling,
    /// The cells of a member that are observed.
    pub groups: Groups,
    /// The tables that are worth fetching early.
    pub cell_tables: CellTables,
}

impl Pass {
    /// The number of this block's tile in a direct pass, for steps of so many rounds. Every other round goes
    /// backwards, and so starts with the cells that are still in the L2 cache.
    #[inline(always)]
    pub(super) fn alternating_tile(&self, step_rounds: u32) -> u32 {
        let is_backwards = ((self.slice_step as u32 & step_rounds) ^ self.first_round) & 1 == 1;
        let block = thread::block_idx_x();
        if is_backwards { thread::grid_dim_x() - 1 - block } else { block }
    }
}

/// One series of snapshots: the same bytes of evenly spaced cells, at evenly spaced steps.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Recorder {
    /// Where the slice's first frame goes. The others follow it.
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
        M::RADIUS <= if D == 1 { MAX_RADIUS } else { 8 },
        "a stencil's RADIUS must be at most 16 in one dimension, and 8 in two or three"
    );
    assert!(matches!(M::STAGES, 1..=MAX_STAGES), "a stencil must have 1 to 16 STAGES");
    assert!(M::OBSERVABLES <= MAX_OBSERVABLES, "a stencil must have at most 8 OBSERVABLES");
    assert!(matches!(size_of::<M::Cell>(), 1..=1024), "a stencil's Cell must be 1 to 1,024 bytes");
    assert!(size_of::<M::Visible>() <= 256, "a stencil's Visible must be at most 256 bytes");
    assert!(size_of::<M::Local>() <= 1024, "a stencil's Local must be at most 1,024 bytes");

    hash(&[
        D,
        size_of::<Arguments<'_, M, D>>(),
        offset_of!(Arguments<'_, M, D>, world),
        offset_of!(Arguments<'_, M, D>, model),
        size_of::<Status>(),
        model_bytes::<M>(),
        size_of::<M::Cell>(),
        align_of::<M::Cell>(),
        size_of::<M::Visible>(),
        M::Local::COUNT as usize,
        M::Local::SHARED_BYTES as usize,
        M::RADIUS,
        M::STAGES,
        M::UPDATE as usize,
        M::OBSERVABLES,
    ])
}

/// A model's `D`, for a macro that has only its type.
pub const fn dimensions<M: Stencil<D>, const D: usize>() -> usize {
    D
}
