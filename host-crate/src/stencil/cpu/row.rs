//! The innermost loops: the only code of the CPU's engine that is compiled for each model, and that
//! once for each vector width.

use std::ops::Range;
use std::slice;

use perennial_kernels::contract::stencil::{Arguments, Totals, World, near};
use perennial_kernels::{Stencil, Update};

use super::observe::reduce;

/// Does a [`Task`] for a member of a field.
///
/// # Safety
/// The member's arguments and parameters are those of this function's model. All bytes are aligned
/// for their items, and as the task describes them.
pub type RowFunction = unsafe fn(&Member<'_>, Task<'_>);

pub struct Member<'a> {
    pub arguments: &'a crate::stencil::job::Arguments,
    pub parameters: &'a [u8],
    pub number: u64,
}

pub enum Task<'a> {
    /// Writes what each cell shows.
    Show { cells: &'a [u8], shown: &'a mut [u8] },
    /// Moves the first cell, and every one of its colour after it.
    Move {
        cells: &'a mut [u8],
        /// What the cells show starts at item `place`, and goes on for the radius all round them.
        shown: &'a [u8],
        place: usize,
        strides: [usize; 3],
        /// The position of the first cell.
        first: [u64; 3],
        step: u64,
        /// Gets the index in the field of the first cell that became invalid, if one did.
        invalid: &'a mut Option<u64>,
    },
    /// Reduces the observables of a group of the member's `cells`, which are all that it has.
    Observe { cells: &'a [u8], group: Range<u64>, step: u64, totals: &'a mut Totals },
}

/// The items in so many bytes. Of those that have no size there are any number.
fn count<T>(bytes: &[u8]) -> usize {
    bytes.len().checked_div(size_of::<T>()).unwrap_or(usize::MAX)
}

/// The [`RowFunction`] of a model in Rust.
pub unsafe fn serve<M: Stencil<D>, const D: usize>(member: &Member<'_>, task: Task<'_>) {
    // SAFETY: the caller vouches for the types and the alignment, and any bytes are valid for
    // `Pod`.
    unsafe {
        let world = &(*member.arguments.as_ptr().cast::<Arguments<'_, M, D>>()).world;
        let model = &*member.parameters.as_ptr().cast::<M>();
        match task {
            Task::Show { cells, shown } => {
                let cells = slice::from_raw_parts(cells.as_ptr().cast(), count::<M::Cell>(cells));
                show(
                    model,
                    cells,
                    slice::from_raw_parts_mut(shown.as_mut_ptr().cast(), cells.len()),
                );
            }
            Task::Move { cells, shown, place, strides, first, step, invalid } => {
                let len = count::<M::Cell>(cells);
                let cells = slice::from_raw_parts_mut(cells.as_mut_ptr().cast(), len);
                let shown =
                    slice::from_raw_parts(shown.as_ptr().cast(), count::<M::Visible>(shown));
                let row = Row { world, model: *model, member: member.number, first, step };
                if !row.move_all(cells, shown, place, strides) {
                    *invalid = row.first_invalid(cells);
                }
            }
            Task::Observe { cells, group, step, totals } if const { M::OBSERVABLES > 0 } => {
                let cells = slice::from_raw_parts(cells.as_ptr().cast(), count::<M::Cell>(cells));
                let of_cell =
                    |index| Totals::of_cell(world, (member.number, model, cells), index, step);
                *totals = reduce(M::OBSERVABLES, group.map(of_cell));
            }
            Task::Observe { .. } => {}
        }
    }
}

/// Inlines `work` into a function for the CPU's widest vectors. The slices are that function's own
/// arguments, since only so does the compiler know that they do not overlap.
#[inline(always)]
fn vectorised<A, B, R>(written: &mut [A], read: &[B], work: impl FnOnce(&mut [A], &[B]) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma,avx512f,avx512vl")]
        fn avx512<A, B, R>(a: &mut [A], b: &[B], work: impl FnOnce(&mut [A], &[B]) -> R) -> R {
            work(a, b)
        }

        #[target_feature(enable = "avx2,fma")]
        fn avx2<A, B, R>(a: &mut [A], b: &[B], work: impl FnOnce(&mut [A], &[B]) -> R) -> R {
            work(a, b)
        }

        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vl") {
                // SAFETY: the CPU has these features.
                return unsafe { avx512(written, read, work) };
            }
            // SAFETY: the CPU has these features.
            return unsafe { avx2(written, read, work) };
        }
    }
    work(written, read)
}

fn show<M: Stencil<D>, const D: usize>(model: &M, cells: &[M::Cell], shown: &mut [M::Visible]) {
    vectorised(
        shown,
        cells,
        #[inline(always)]
        |shown, cells| {
            for (value, cell) in shown.iter_mut().zip(cells) {
                *value = model.show(cell);
            }
        },
    );
}

/// A run of cells whose first, and every `PERIOD`-th after it, moves.
struct Row<'a, M: Stencil<D>, const D: usize> {
    world: &'a World<'a, M, D>,
    model: M,
    member: u64,
    /// The position of the first.
    first: [u64; 3],
    step: u64,
}

impl<M: Stencil<D>, const D: usize> Row<'_, M, D> {
    const PERIOD: usize = if matches!(M::UPDATE, Update::Together) { 1 } else { M::RADIUS + 1 };

    #[inline(always)]
    fn position(&self, offset: usize) -> [u64; 3] {
        [self.first[0], self.first[1], self.first[2].wrapping_add(offset as u64)]
    }

    /// Whether all stay valid. The loop has no early exit, so it vectorises if the model inlines.
    ///
    /// # Safety
    /// What the cells show starts at `place`, and `shown` goes on for the radius all round them.
    unsafe fn move_all(
        &self,
        cells: &mut [M::Cell],
        shown: &[M::Visible],
        place: usize,
        [plane, row, _]: [usize; 3],
    ) -> bool {
        vectorised(
            cells,
            shown,
            #[inline(always)]
            |cells, shown| {
                // With the parameters behind a reference, the loop stays scalar.
                let (model, mut valid) = (self.model, true);
                for mover in 0..cells.len().div_ceil(Self::PERIOD) {
                    let offset = mover.wrapping_mul(Self::PERIOD);
                    let site = self.world.site(self.member, self.position(offset), self.step);
                    // SAFETY: the offset is one of the cells', and the caller vouches for their
                    // surroundings.
                    let (cell, near) = unsafe {
                        (
                            cells.get_unchecked_mut(offset),
                            near(shown, place.wrapping_add(offset), [plane, row, 1], M::RADIUS),
                        )
                    };
                    model.step(cell, model.local(cell, site), near, site);
                    valid &= model.is_valid(cell);
                }
                valid
            },
        )
    }

    /// Its index in the field.
    #[cold]
    fn first_invalid(&self, cells: &[M::Cell]) -> Option<u64> {
        let mut movers = cells.iter().enumerate().step_by(Self::PERIOD);
        let (offset, _) = movers.find(|(_, cell)| !self.model.is_valid(cell))?;
        Some(self.world.index(self.member, self.position(offset)))
    }
}
