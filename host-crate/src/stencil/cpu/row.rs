//! The innermost loops: the only code of the CPU's engine that is compiled for each model, and that
//! once for each vector width.

use std::marker::PhantomData;
use std::{array, ptr, slice};

use bytemuck::Pod;
use perennial_equations::contract::vectorised;
use perennial_kernels::contract::stencil::{Arguments, Outline, World, near, values_in};
use perennial_kernels::{Near, Stencil, Update};

use super::form::{BLOCK, Form, visible_words};
use super::observe::BATCH;

/// A model's own code.
pub trait Rows: Send + Sync {
    /// Does a [`Task`] for a member of a field.
    ///
    /// # Safety
    /// The member's arguments and parameters are those of this model. All bytes are aligned for their
    /// items, and as the task describes them.
    unsafe fn serve(&self, member: &Member<'_>, task: Task<'_>);
}

pub struct Member<'a> {
    pub arguments: &'a crate::stencil::job::Arguments,
    pub parameters: &'a [u8],
    pub number: u64,
    /// The records as they were before the pass, where a masked cell finds its neighbours.
    pub field: &'a [u8],
}

/// Cells start with the first of `len`. What they show is in the form's arrays, `pitch` bytes apart.
pub enum Task<'a> {
    /// Writes what each cell shows.
    Show { form: Form, cells: &'a [u8], len: usize, shown: &'a mut [u8], pitch: usize },
    /// Moves the first cell, and every one of its colour after it.
    Move {
        form: Form,
        cells: &'a mut [u8],
        shown: &'a [u8],
        work: Move,
        /// Gets the index in the field of the first cell that became invalid, if one did.
        invalid: &'a mut Option<u64>,
    },
    /// Writes the observables of part of a row, each [`BATCH`] values after the one before. The `cells`
    /// are the records of the whole member.
    Observe { cells: &'a [u8], work: Observe, values: &'a mut [f64] },
}

#[derive(Clone, Copy)]
pub struct Move {
    pub len: usize,
    pub pitch: usize,
    /// What the cells show starts at this item, and goes on for the radius all round them.
    pub place: usize,
    pub strides: [usize; 3],
    /// The first cell's index in the field, and its global position.
    pub index: u64,
    pub first: [u64; 3],
    pub step: u64,
    pub stage: u32,
}

#[derive(Clone, Copy)]
pub struct Observe {
    /// The index, the position and the global position of the first cell.
    pub index: usize,
    pub first: [u64; 3],
    pub global: [u64; 3],
    pub len: usize,
    /// Whether all are at least the radius from every edge.
    pub is_inner: bool,
    pub step: u64,
}

/// Those of a model in Rust.
pub struct Typed<M, const D: usize>(pub PhantomData<M>);

impl<M: Stencil<D>, const D: usize> Rows for Typed<M, D> {
    unsafe fn serve(&self, member: &Member<'_>, task: Task<'_>) {
        // SAFETY: the caller vouches for the types and the alignment, and any bytes are valid for
        // `Pod`.
        unsafe {
            let world = &(*member.arguments.as_ptr().cast::<Arguments<'_, M, D>>()).world;
            let row = Row {
                world,
                model: *member.parameters.as_ptr().cast::<M>(),
                member: member.number,
            };
            match task {
                Task::Show { form, cells, len, shown, pitch } => {
                    if const { Form::has_columns(&Outline::of::<M, D>()) } && form == Form::Columns
                    {
                        row.show_columns(cells, len, shown, pitch);
                    } else {
                        row.show(cells, len, shown);
                    }
                }
                Task::Move { form, cells, shown, work, invalid } => {
                    *invalid = if const { Form::has_columns(&Outline::of::<M, D>()) }
                        && form == Form::Columns
                    {
                        row.move_all::<true>(cells, shown, work)
                    } else {
                        row.move_all::<false>(cells, shown, work)
                    };
                }
                Task::Observe { cells, work, values } => {
                    if const { M::OBSERVABLES > 0 } {
                        let len = cells.len() / size_of::<M::Cell>();
                        row.observe(
                            slice::from_raw_parts(cells.as_ptr().cast(), len),
                            work,
                            values,
                        );
                    }
                }
            }
        }
    }
}

/// Copies `count` words of a `width`, each side with its own distance between them.
#[inline(always)]
unsafe fn copy_words(
    count: usize,
    width: usize,
    source: (*const u8, usize),
    target: (*mut u8, usize),
) {
    for word in 0..count {
        let [from, to] = [word.wrapping_mul(source.1), word.wrapping_mul(target.1)];
        // SAFETY: the caller vouches for both.
        unsafe { ptr::copy_nonoverlapping(source.0.add(from), target.0.add(to), width) };
    }
}

/// An item whose words are `pitch` bytes apart.
#[inline(always)]
unsafe fn gather<T: Pod>(first: *const u8, width: usize, pitch: usize) -> T {
    let mut item = T::zeroed();
    // SAFETY: the caller vouches for the words, and they fill the item.
    unsafe {
        copy_words(size_of::<T>() / width, width, (first, pitch), ((&raw mut item).cast(), width))
    };
    item
}

/// Visits 0 to `count`, which is at most 5, with no loop that the compiler could leave rolled.
#[inline(always)]
fn up_to_five(count: usize, mut visit: impl FnMut(usize)) {
    macro_rules! each {
        ($($number:literal)+) => {$(if count > $number { visit($number) })+};
    }
    each!(0 1 2 3 4);
}

/// Part of a row of one member.
struct Row<'a, M: Stencil<D>, const D: usize> {
    world: &'a World<'a, M, D>,
    model: M,
    member: u64,
}

impl<M: Stencil<D>, const D: usize> Row<'_, M, D> {
    const OUTLINE: Outline = Outline::of::<M, D>();
    const PERIOD: usize = if matches!(M::UPDATE, Update::Together) { 1 } else { M::RADIUS + 1 };
    const WIDTH: usize = Self::OUTLINE.word_bytes as usize;
    const VISIBLE_WIDTH: usize = Self::OUTLINE.visible_word_bytes as usize;

    #[inline(always)]
    unsafe fn cell<const COLUMNS: bool>(cells: &[u8], offset: usize) -> M::Cell {
        // SAFETY: the caller's offset is one of the cells'.
        unsafe {
            match COLUMNS {
                true => gather(
                    cells.as_ptr().add(offset.wrapping_mul(Self::WIDTH)),
                    Self::WIDTH,
                    BLOCK * Self::WIDTH,
                ),
                false => *cells.as_ptr().cast::<M::Cell>().add(offset),
            }
        }
    }

    unsafe fn show(&self, cells: &[u8], len: usize, shown: &mut [u8]) {
        vectorised(
            shown,
            cells,
            #[inline(always)]
            |shown, cells| {
                let (cells, shown) =
                    (cells.as_ptr().cast::<M::Cell>(), shown.as_mut_ptr().cast::<M::Visible>());
                for offset in 0..len {
                    // SAFETY: the caller vouches for `len` items of each.
                    unsafe { *shown.add(offset) = self.model.show(&*cells.add(offset)) };
                }
            },
        );
    }

    /// Batches go through columns on the stack, whose distances the compiler knows.
    unsafe fn show_columns(&self, cells: &[u8], len: usize, shown: &mut [u8], pitch: usize) {
        const LEN: usize = 64;
        vectorised(
            shown,
            cells,
            #[inline(always)]
            // SAFETY: the caller vouches for `len` items of each, and a batch is read only as far as it
            // has been written.
            |shown, cells| unsafe {
                // Captured, these would be no constants, and each word would be a call of `memcpy`.
                let (width, words) = (Self::VISIBLE_WIDTH, const { visible_words(&Self::OUTLINE) });
                let (model, mut batch) =
                    (self.model, [const { std::mem::MaybeUninit::<M::Visible>::uninit() }; LEN]);
                let batch = batch.as_mut_ptr().cast::<u8>();
                for start in (0..len).step_by(LEN) {
                    let count = LEN.min(len - start);
                    for offset in 0..count {
                        let value =
                            model.show(&Self::cell::<true>(cells, start.wrapping_add(offset)));
                        copy_words(
                            words,
                            width,
                            ((&raw const value).cast(), width),
                            (batch.add(offset.wrapping_mul(width)), LEN * width),
                        );
                    }
                    copy_words(
                        words,
                        count * width,
                        (batch, LEN * width),
                        (shown.as_mut_ptr().add(start * width), pitch),
                    );
                }
            },
        );
    }

    /// Gives `work` what the cell sees whose own item is at `place`. Values of several columns are put
    /// together in a small cube, of which the compiler keeps only the words that are read.
    #[inline(always)]
    unsafe fn look<const COLUMNS: bool>(
        shown: &[u8],
        place: usize,
        row: &Move,
        work: impl FnOnce(Near<'_, M::Visible, D>),
    ) {
        let [plane, line, _] = row.strides;
        // SAFETY: the caller vouches for the radius all round the place. A model that has columns has no
        // more neighbours than the cube holds, nor a side over 5.
        unsafe {
            if const { !COLUMNS || visible_words(&Self::OUTLINE) <= 1 } {
                let len = shown.len().checked_div(size_of::<M::Visible>()).unwrap_or(usize::MAX);
                return work(near(
                    slice::from_raw_parts(shown.as_ptr().cast(), len),
                    place,
                    [plane, line, 1],
                    M::RADIUS,
                ));
            }
            let radii = const { Self::OUTLINE.radii() }.map(|radius| radius as usize);
            let sides: [usize; 3] = array::from_fn(|axis| 2 * radii[axis] + 1);
            let corner = place
                .wrapping_sub(radii[0].wrapping_mul(plane))
                .wrapping_sub(radii[1].wrapping_mul(line))
                .wrapping_sub(radii[2]);
            let mut cube = [const { std::mem::MaybeUninit::<M::Visible>::uninit() }; 125];
            up_to_five(
                sides[0],
                #[inline(always)]
                |z| {
                    up_to_five(
                        sides[1],
                        #[inline(always)]
                        |y| {
                            up_to_five(
                                sides[2],
                                #[inline(always)]
                                |x| {
                                    let item = corner
                                        .wrapping_add(z.wrapping_mul(plane))
                                        .wrapping_add(y.wrapping_mul(line))
                                        .wrapping_add(x);
                                    let first =
                                        shown.as_ptr().add(item.wrapping_mul(Self::VISIBLE_WIDTH));
                                    cube.get_unchecked_mut((z * sides[1] + y) * sides[2] + x)
                                        .write(gather(first, Self::VISIBLE_WIDTH, row.pitch));
                                },
                            );
                        },
                    );
                },
            );
            let values = cube
                .get_unchecked(..const { Self::OUTLINE.neighbourhood() as usize })
                .assume_init_ref();
            work(near(values, values.len() / 2, [sides[1] * sides[2], sides[2], 1], M::RADIUS));
        }
    }

    /// Returns the index in the field of the first cell that became invalid. The loop has no early
    /// exit, so it vectorises if the model inlines.
    unsafe fn move_all<const COLUMNS: bool>(
        &self,
        cells: &mut [u8],
        shown: &[u8],
        work: Move,
    ) -> Option<u64> {
        let position = |[plane, row, column]: [u64; 3], offset: usize| {
            [plane, row, column.wrapping_add(offset as u64)]
        };
        let stage = work.stage as usize % M::STAGES;
        let valid = vectorised(
            cells,
            shown,
            #[inline(always)]
            // SAFETY: each offset is one of the cells', and the caller vouches for their surroundings.
            |cells, shown| unsafe {
                // With any of these behind a reference, the loop stays scalar.
                let Self { world: &world, model, member } = *self;
                let (work, stage, mut valid) = (work, stage, true);
                for mover in 0..work.len.div_ceil(Self::PERIOD) {
                    let offset = mover.wrapping_mul(Self::PERIOD);
                    let site =
                        world.site(member, position(work.first, offset), work.step).in_stage(stage);
                    let mut gathered;
                    let cell = if COLUMNS {
                        gathered = Self::cell::<true>(cells, offset);
                        &mut gathered
                    } else {
                        &mut *cells.as_mut_ptr().cast::<M::Cell>().add(offset)
                    };
                    Self::look::<COLUMNS>(
                        shown,
                        work.place.wrapping_add(offset),
                        &work,
                        #[inline(always)]
                        |near| model.step(cell, model.local(cell, site), near, site),
                    );
                    valid &= model.is_valid(cell);
                    if COLUMNS {
                        let first = cells.as_mut_ptr().add(offset.wrapping_mul(Self::WIDTH));
                        copy_words(
                            const { Self::OUTLINE.words() },
                            Self::WIDTH,
                            ((&raw const *cell).cast(), Self::WIDTH),
                            (first, BLOCK * Self::WIDTH),
                        );
                    }
                }
                valid
            },
        );
        if valid || stage + 1 < M::STAGES {
            return None;
        }
        let is_invalid = |&offset: &usize| {
            // SAFETY: each offset is one of the cells'.
            !self.model.is_valid(&unsafe { Self::cell::<COLUMNS>(cells, offset) })
        };
        let offset = (0..work.len).step_by(Self::PERIOD).find(is_invalid)?;
        Some(work.index + offset as u64)
    }

    unsafe fn observe(&self, cells: &[M::Cell], work: Observe, values: &mut [f64]) {
        // SAFETY: the caller's facts.
        unsafe {
            match work.is_inner {
                true => vectorised(
                    values,
                    cells,
                    #[inline(always)]
                    |values, cells| self.observe_as::<true>(cells, work, values),
                ),
                false => self.observe_as::<false>(cells, work, values),
            }
        }
    }

    #[inline(always)]
    unsafe fn observe_as<const INNER: bool>(
        &self,
        cells: &[M::Cell],
        work: Observe,
        values: &mut [f64],
    ) {
        let model = self.model;
        for offset in 0..work.len.min(BATCH) {
            let further =
                |[plane, row, column]: [u64; 3]| [plane, row, column.wrapping_add(offset as u64)];
            let position = further(work.first);
            let site = self.world.site(self.member, further(work.global), work.step);
            // SAFETY: the caller vouches for the cells, and for the room for their values.
            unsafe {
                let own = values_in::<M, D, INNER>(
                    (self.world, &model, cells),
                    (work.index.wrapping_add(offset), position),
                    site,
                );
                for (quantity, &value) in own[..M::OBSERVABLES].iter().enumerate() {
                    *values.get_unchecked_mut((quantity * BATCH).wrapping_add(offset)) = value;
                }
            }
        }
    }
}
