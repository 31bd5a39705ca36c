//! The one argument of every stencil kernel.

use core::mem::offset_of;

use crate::export::{hash, model_bytes};
use crate::grid::status::Status;
use crate::stencil::MAX_RADIUS;
use crate::stencil::local::Parts;
use crate::{Edge, Stencil, Tables};

/// The series of snapshots that one run can take.
pub const MAX_RECORDERS: usize = 4;

/// What a kernel is launched with.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arguments<'a, M: Stencil<1>> {
    /// What is the same for every model.
    pub pass: Pass,
    /// The model's tables.
    pub tables: Tables<'a>,
    /// What lies before the first and after the last cell, if the edges are fixed.
    pub fixed: [M::Visible; 2],
    /// The model's parameters.
    pub model: M,
}

/// The work of one launch. Addresses are in global memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pass {
    /// The cells before the pass.
    pub source: u64,
    /// The cells after it: `source` again for a resident kernel, a second array for streaming.
    pub target: u64,
    /// The length of both, at least 1.
    pub cells: u64,
    /// A resident kernel's mailboxes, zeroed before a run's first pass.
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
    /// The tag of this pass's first letters. It counts on from pass to pass.
    pub first_tag: u32,
    /// The kind of both edges.
    pub edge: EdgeKind,
    /// How many of `recorders` are in use.
    pub recorder_count: u32,
    /// The snapshots to take.
    pub recorders: [Recorder; MAX_RECORDERS],
}

/// An [`Edge`] without its values.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[allow(missing_docs)]
pub enum EdgeKind {
    Clamped,
    Periodic,
    Fixed,
}

impl EdgeKind {
    /// An edge as its kind and its values, which are zeros unless it is fixed.
    pub fn of<V: bytemuck::Pod>(edge: Edge<V>) -> (Self, [V; 2]) {
        match edge {
            Edge::Clamped => (Self::Clamped, [V::zeroed(); 2]),
            Edge::Periodic => (Self::Periodic, [V::zeroed(); 2]),
            Edge::Fixed { low, high } => (Self::Fixed, [low, high]),
        }
    }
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
pub const fn fingerprint<M: Stencil<1>>() -> u64 {
    assert!(M::RADIUS <= MAX_RADIUS, "a stencil's RADIUS must be at most 16");
    assert!(matches!(size_of::<M::Cell>(), 1..=1024), "a stencil's Cell must be 1 to 1,024 bytes");
    assert!(size_of::<M::Visible>() <= 256, "a stencil's Visible must be at most 256 bytes");
    assert!(size_of::<M::Local>() <= 1024, "a stencil's Local must be at most 1,024 bytes");

    hash(&[
        size_of::<Arguments<'_, M>>(),
        offset_of!(Arguments<'_, M>, fixed),
        offset_of!(Arguments<'_, M>, model),
        size_of::<Status>(),
        model_bytes::<M>(),
        size_of::<M::Cell>(),
        size_of::<M::Visible>(),
        M::Local::COUNT as usize,
        M::Local::SHARED_BYTES as usize,
        M::RADIUS,
        M::UPDATE as usize,
    ])
}
