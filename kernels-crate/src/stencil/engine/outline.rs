//! A model as plain numbers, from which the host plans and the kernels take their constants.

use core::mem::offset_of;

use super::{Arguments, AxisColours, Colours, Space, World};
use crate::platform::words;
use crate::stencil::local::Parts;
use crate::{Stencil, Update};

/// All that decides how a model is run, but for its arithmetic.
#[derive(Clone, Copy)]
pub struct Outline {
    /// Whether it is of equations rather than a `Stencil`.
    pub is_generated: bool,
    /// Whether its field is one row of the live cells of a mask, which find each other in memory.
    pub is_masked: bool,
    /// Whether it is of equations whose stage is so short that a kernel may have several copies of it.
    pub is_brief: bool,
    /// From 1 to 3.
    pub dimensions: usize,
    /// How far a cell sees.
    pub radius: u32,
    /// The stages of a step.
    pub stages: u32,
    /// Which cells move together.
    pub update: Update,
    /// The size of a member's parameters.
    pub parameter_bytes: usize,
    /// The size of a cell.
    pub cell_bytes: usize,
    /// The width of its columns.
    pub word_bytes: u32,
    /// The size of what a cell shows.
    pub visible_bytes: usize,
    /// The width of the columns of that.
    pub visible_word_bytes: u32,
    /// The parts of the local half of a step, or the warps of a team but for its halo warp.
    pub parts: u32,
    /// The shared memory through which a team passes them.
    pub parts_bytes: u32,
    /// The quantities that it observes.
    pub observables: usize,
    /// The most registers of a thread.
    pub max_registers: u32,
    /// The layout of its kernels' argument.
    pub offsets: Offsets,
}

/// Where things lie in [`Arguments`], which start with their `Pass`.
#[derive(Clone, Copy)]
pub struct Offsets {
    /// The field's [`Space`].
    pub space: usize,
    /// The model's `Tables`.
    pub tables: usize,
    /// For each of the model's axes, what lies before and after it if its edges are fixed.
    pub fixed: usize,
    /// The parameters of the first member.
    pub parameters: usize,
    /// The size of it all.
    pub end: usize,
}

impl Outline {
    /// Whether a step is likely to be so short that finding its cell would be much of it.
    pub const fn is_light(&self) -> bool {
        self.cell_bytes <= 32
    }

    /// The most of [`run_cells`](Self::run_cells).
    pub const RUN_CELLS: u32 = 4;

    /// The adjacent cells along the first axis that a thread of a direct pass steps together.
    pub const fn run_cells(&self) -> u32 {
        let sees_far = self.radius > 1 && self.dimensions > 1 && self.cell_bytes <= 16;
        if sees_far && matches!(self.update, Update::Together) { Self::RUN_CELLS } else { 1 }
    }

    /// Whether a step is likely to be long, and little of it about neighbours: its cell is large, and
    /// shows little of itself.
    pub const fn is_heavy(&self) -> bool {
        self.cell_bytes >= 80 && self.visible_bytes <= 32
    }

    /// Whether a streaming tile can get its margin by mailbox. A cell on its way takes twice its registers, and the
    /// smallest are faster in patches.
    pub const fn mails_margins(&self) -> bool {
        !self.is_generated && matches!(self.cell_bytes, 9..=64)
    }

    /// That of a model in Rust.
    #[inline(always)]
    pub const fn of<M: Stencil<D>, const D: usize>() -> Self {
        let world = offset_of!(Arguments<'_, M, D>, world);
        Self {
            is_generated: false,
            is_masked: false,
            is_brief: false,
            dimensions: D,
            radius: M::RADIUS as u32,
            stages: M::STAGES as u32,
            update: M::UPDATE,
            parameter_bytes: size_of::<M>(),
            cell_bytes: size_of::<M::Cell>(),
            word_bytes: words::column_width::<M::Cell>(),
            visible_bytes: size_of::<M::Visible>(),
            visible_word_bytes: words::column_width::<M::Visible>(),
            parts: M::Local::COUNT,
            parts_bytes: M::Local::SHARED_BYTES,
            observables: M::OBSERVABLES,
            max_registers: M::MAX_REGISTERS,
            offsets: Offsets {
                space: world + offset_of!(World<'_, M, D>, space),
                tables: world + offset_of!(World<'_, M, D>, tables),
                fixed: world + offset_of!(World<'_, M, D>, fixed),
                parameters: offset_of!(Arguments<'_, M, D>, model),
                end: size_of::<Arguments<'_, M, D>>(),
            },
        }
    }

    /// The radius along each of the three axes.
    #[inline(always)]
    pub const fn radii(&self) -> [u32; 3] {
        let Self { dimensions, radius, .. } = *self;
        [if dimensions > 2 { radius } else { 0 }, if dimensions > 1 { radius } else { 0 }, radius]
    }

    /// The cells that one can see, itself included.
    pub const fn neighbourhood(&self) -> u32 {
        (2 * self.radius + 1).pow(self.dimensions as u32)
    }

    /// The columns of a field.
    pub const fn words(&self) -> usize {
        self.cell_bytes / self.word_bytes as usize
    }

    /// Which cells of a field move when, by their global positions.
    #[inline(always)]
    pub fn colours(&self, space: &Space) -> Colours {
        let shape = space.window.shape(self.dimensions, space.shape);
        Colours(core::array::from_fn(|axis| {
            let period = match self.update {
                Update::Together => 1,
                Update::ByColour => u64::from(self.radii()[axis]) + 1,
            };
            let is_ring = space.wraps(axis) || axis + self.dimensions == 3 && space.window.is_ring;
            AxisColours::new(period, shape[axis], is_ring)
        }))
    }
}
