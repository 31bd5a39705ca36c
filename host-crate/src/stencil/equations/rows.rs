//! A compiled step on the CPU's rows, which are always records.

use bytemuck::Pod;
use perennial_equations::contract::{Around, Cells, Evaluator, Program, Sights};
use perennial_kernels::contract::equations::{Lattice, WORD_PLACES, index_at};
use perennial_kernels::contract::stencil::{Outline, Space};

use crate::stencil::cpu::BATCH;
use crate::stencil::cpu::row::{Member, Rows, Task};

pub struct Evaluated {
    evaluator: Evaluator,
    outline: Outline,
    shown: Vec<u32>,
}

/// A run along a row of a member without a mask.
struct InBox<'a> {
    space: &'a Space,
    first: [u64; 3],
    global: [u64; 3],
}

impl Sights for InBox<'_> {
    fn position(&self, cell: usize) -> [u64; 3] {
        [self.global[0], self.global[1], self.global[2] + cell as u64]
    }

    fn seen(&self, first: usize, offset: [i32; 3], indices: &mut [usize]) {
        let last = self.space.shape.map(|extent| extent - 1);
        for (index, cell) in indices.iter_mut().zip(first..) {
            let position = [self.first[0], self.first[1], self.first[2] + cell as u64];
            *index = self.space.index(0, self.space.sight(position, last, offset).at) as usize;
        }
    }
}

/// A run of live cells.
struct InMask<'a> {
    space: &'a Space,
    dimensions: usize,
    lattice: &'a Lattice,
    words: &'a [u64],
    first: usize,
    positions: Vec<[u32; 3]>,
}

impl<'a> InMask<'a> {
    /// # Safety
    /// The lattice is on the host, and is that of the field of this `space`.
    unsafe fn new(
        (space, dimensions): (&'a Space, usize),
        lattice: &'a Lattice,
        first: usize,
        len: usize,
    ) -> Self {
        let word_count = lattice.shape.iter().product::<u64>().div_ceil(WORD_PLACES.into());
        // SAFETY: the caller's facts, and nobody writes a mask.
        let (words, places) = unsafe {
            (
                std::slice::from_raw_parts(lattice.words as *const u64, word_count as usize),
                std::slice::from_raw_parts(lattice.places as *const u32, space.cells() as usize),
            )
        };
        let positions =
            places[first..][..len].iter().map(|&place| lattice.position(place)).collect();
        Self { space, dimensions, lattice, words, first, positions }
    }
}

impl Sights for InMask<'_> {
    fn position(&self, cell: usize) -> [u64; 3] {
        let position = self.positions[cell].map(u64::from);
        self.space.window.position(self.dimensions, self.lattice.shape, position)
    }

    fn seen(&self, first: usize, offset: [i32; 3], indices: &mut [usize]) {
        for (index, cell) in indices.iter_mut().zip(first..) {
            let place = self.lattice.seen(self.space, self.positions[cell], offset);
            let other = index_at(self.words[(place / WORD_PLACES) as usize], place);
            *index = other.map_or(self.first + cell, |other| other as usize);
        }
    }
}

impl Evaluated {
    pub fn new(program: &Program, outline: Outline) -> Self {
        let shown = if outline.is_masked { Vec::new() } else { program.shown.clone() };
        Self { evaluator: Evaluator::new(program), outline, shown }
    }

    /// Writes an array for each word that is shown, `pitch` bytes apart.
    fn show<Word: Pod + Into<u64>>(&self, cells: &[u8], shown: &mut [u8], pitch: usize) {
        let cells = bytemuck::cast_slice::<u8, Word>(cells).chunks_exact(self.outline.words());
        for (array, &word) in shown.chunks_mut(pitch).zip(&self.shown) {
            for (value, cell) in
                bytemuck::cast_slice_mut::<u8, u64>(array).iter_mut().zip(cells.clone())
            {
                *value = cell[word as usize].into();
            }
        }
    }
}

impl Rows for Evaluated {
    unsafe fn serve(&self, member: &Member<'_>, task: Task<'_>) {
        let Outline { cell_bytes, offsets, is_masked, dimensions, .. } = self.outline;
        // SAFETY: the arguments are of this outline.
        let space = unsafe { &*member.arguments.as_ptr().byte_add(offsets.space).cast::<Space>() };
        let lattice: &Lattice = bytemuck::from_bytes(member.parameters);
        let shape =
            space.window.shape(dimensions, if is_masked { lattice.shape } else { space.shape });
        let in_mask = |first: usize, len| {
            // SAFETY: the parameters of a masked field are its lattice, which is where its cells are.
            is_masked.then(|| unsafe { InMask::new((space, dimensions), lattice, first, len) })
        };
        match task {
            Task::Show { .. } if self.shown.is_empty() => {}
            Task::Show { cells, len, shown, pitch, .. } => match self.outline.word_bytes {
                8 => self.show::<u64>(&cells[..len * cell_bytes], shown, pitch),
                _ => self.show::<u32>(&cells[..len * cell_bytes], shown, pitch),
            },
            Task::Move { cells, shown, work, invalid, .. } => {
                let (in_mask, first) = (in_mask(work.index as usize, work.len), work.first);
                let shown = if self.shown.is_empty() { &[] } else { bytemuck::cast_slice(shown) };
                let around = match &in_mask {
                    Some(sights) => Around::Records { records: member.field, sights },
                    None => Around::Planes {
                        shown,
                        pitch: work.pitch / 8,
                        place: work.place,
                        strides: work.strides,
                        first,
                    },
                };
                let row =
                    Cells { len: work.len, around, shape, step: work.step, stage: work.stage };
                *invalid = self.evaluator.step(cells, &row).map(|(cell, word)| {
                    (work.index + cell as u64) * self.outline.words() as u64 + u64::from(word)
                });
            }
            Task::Observe { cells, work, values } => {
                let (in_mask, in_box) = (
                    in_mask(work.index, work.len),
                    InBox { space, first: work.first, global: work.global },
                );
                let sights = in_mask.as_ref().map_or(&in_box as &dyn Sights, |sights| sights);
                let row = Cells {
                    len: work.len,
                    around: Around::Records { records: cells, sights },
                    shape,
                    step: work.step,
                    stage: 0,
                };
                self.evaluator.observe(&cells[work.index * cell_bytes..], &row, values, BATCH);
            }
        }
    }
}
