//! A model, and all that one run gives it.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use perennial_kernels::Tables;
use perennial_kernels::contract::stencil::{Colours, Outline, Pass, Pitches, Space};

use super::pages::Page;
use crate::Error;

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub name: &'static str,
    pub outline: &'a Outline,
    /// One set for each member, or one that they share. They are aligned.
    pub parameters: &'a [u8],
    pub space: Space,
    pub colours: Colours,
    /// For each of the model's axes, what lies before and after it if its edges are fixed.
    pub fixed: &'a [u8],
    pub tables: Tables<'a>,
}

/// The model's `Arguments`, as its kernels and its row function take them.
pub struct Arguments(Vec<MaybeUninit<Page>>);

impl Job<'_> {
    /// The bytes from one member's parameters to the next one's.
    pub fn parameter_stride(&self) -> usize {
        let bytes = self.outline.parameter_bytes;
        if self.parameters.len() > bytes { bytes } else { 0 }
    }

    pub fn parameters_of(&self, member: u64) -> &[u8] {
        let start = (self.space.window.first_member + member) as usize * self.parameter_stride();
        &self.parameters[start..][..self.outline.parameter_bytes]
    }

    /// One for each stage and colour.
    pub fn step_rounds(&self) -> u32 {
        self.outline.stages * self.colours.count()
    }

    pub fn member_cells(&self) -> u64 {
        self.space.shape.iter().product()
    }

    pub fn pitches(&self, in_columns: bool) -> Pitches {
        (if in_columns { Pitches::columns } else { Pitches::records })(self.outline, &self.space)
    }

    /// Which of the three axes a slab's passes are cut along.
    pub fn slab_axis(&self) -> usize {
        if self.outline.is_masked { 2 } else { 3 - self.outline.dimensions }
    }

    /// What lies at the low or the high `side` of one of the three axes, which the model has.
    pub fn fixed_value(&self, axis: usize, side: usize) -> &[u8] {
        let bytes = self.outline.visible_bytes;
        let own_axis = axis + self.outline.dimensions - 3;
        &self.fixed[(2 * own_axis + side) * bytes..][..bytes]
    }

    pub fn arguments(&self) -> Arguments {
        let offsets = self.outline.offsets;
        let mut pages = vec![MaybeUninit::zeroed(); offsets.end.div_ceil(size_of::<Page>())];
        let start = pages.as_mut_ptr().cast::<u8>();
        assert_eq!(self.fixed.len(), 2 * self.outline.dimensions * self.outline.visible_bytes);
        // Equations have their boundaries among their formulas.
        let fixed = if self.outline.is_generated { &[] } else { self.fixed };
        // SAFETY: the offsets are those of a struct with fields of these types and sizes, which the
        // pages hold and are aligned for.
        unsafe {
            start.add(offsets.space).cast::<Space>().write(self.space);
            start.add(offsets.tables).cast::<Tables<'_>>().write(self.tables);
            for (offset, bytes) in
                [(offsets.fixed, fixed), (offsets.parameters, self.parameters_of(0))]
            {
                ptr::copy_nonoverlapping(bytes.as_ptr(), start.add(offset), bytes.len());
            }
        }
        Arguments(pages)
    }

    /// The error for a cell that the field's step number `step`, counted from 0, made invalid.
    pub fn invalid(&self, step: u64, cell: usize) -> Error {
        Error::InvalidCell { model: self.name, step: step + 1, cell }
    }

    /// Cuts a segment of a slice into passes of at most `most` rounds, as (rounds of the slice
    /// before it, its rounds). Even a segment of no steps has one, which takes its frames.
    pub fn passes(
        &self,
        segment: &Range<u32>,
        most: u32,
    ) -> impl Iterator<Item = (u32, u32)> + use<> {
        let [start, end] = [segment.start, segment.end].map(|steps| steps * self.step_rounds());
        (start..end.max(start + 1))
            .step_by(most as usize)
            .map(move |first| (first, most.min(end - first)))
    }
}

impl Arguments {
    pub fn set_pass(&mut self, pass: Pass) {
        // SAFETY: the arguments start with their pass.
        unsafe { self.0.as_mut_ptr().cast::<Pass>().write(pass) }
    }

    pub fn as_ptr(&self) -> *const () {
        self.0.as_ptr().cast()
    }
}
