//! What a thread's cells see: their own values, and a halo as deep as the radius.
//!
//! An array's length cannot depend on the model. But every index here is a constant once loops are
//! unrolled, so the values in use become registers and the others never come to exist.

use core::mem::MaybeUninit;
use core::slice;

use crate::Near;
use crate::platform::compiler::unrolled;

/// The most values of a window.
pub const CAPACITY: u32 = 256;

/// The items of a box.
pub const fn volume(sides: [u32; 3]) -> u32 {
    sides[0] * sides[1] * sides[2]
}

/// Visits the coordinates of a box in row-major order. The compiler unrolls three short loops
/// where it would refuse one long one.
#[inline(always)]
pub fn each(sides: [u32; 3], mut visit: impl FnMut([u32; 3])) {
    for plane in 0..unrolled(sides[0]) {
        for row in 0..unrolled(sides[1]) {
            for column in 0..unrolled(sides[2]) {
                visit([plane, row, column]);
            }
        }
    }
}

/// An item's place in that order.
#[inline(always)]
pub const fn number(at: [u32; 3], sides: [u32; 3]) -> usize {
    ((at[0] * sides[1] + at[1]) * sides[2] + at[2]) as usize
}

/// Room for a window.
pub type Room<V> = [MaybeUninit<V>; CAPACITY as usize];

/// Coordinates count from the corner of the halo.
pub struct Window<'a, V> {
    values: &'a mut Room<V>,
    sides: [u32; 3],
    radius: [u32; 3],
}

impl<'a, V: Copy> Window<'a, V> {
    /// The extents of the window of a box of cells.
    pub const fn sides(cells: [u32; 3], radius: [u32; 3]) -> [u32; 3] {
        [cells[0] + 2 * radius[0], cells[1] + 2 * radius[1], cells[2] + 2 * radius[2]]
    }

    #[inline(always)]
    pub fn room() -> Room<V> {
        [const { MaybeUninit::uninit() }; CAPACITY as usize]
    }

    #[inline(always)]
    pub fn new(values: &'a mut Room<V>, cells: [u32; 3], radius: [u32; 3]) -> Self {
        Self { values, sides: Self::sides(cells, radius), radius }
    }

    #[inline(always)]
    pub fn set(&mut self, at: [u32; 3], value: V) {
        self.values[number(at, self.sides)].write(value);
    }

    /// # Safety
    /// The value has been set.
    #[inline(always)]
    pub unsafe fn get(&self, at: [u32; 3]) -> V {
        // SAFETY: the caller's fact.
        unsafe { self.values[number(at, self.sides)].assume_init() }
    }

    /// What one of the cells sees.
    ///
    /// # Safety
    /// All values have been set, and `cell` is within the box of cells.
    #[inline(always)]
    pub unsafe fn near<const D: usize>(&self, cell: [u32; 3]) -> Near<'_, V, D> {
        let [_, rows, length] = self.sides.map(|side| side as usize);
        let centre = number(cell, self.sides) + number(self.radius, self.sides);
        // SAFETY: the caller's facts, and the halo is as deep as the radius.
        unsafe {
            let values =
                slice::from_raw_parts(self.values.as_ptr().cast(), volume(self.sides) as usize);
            Near::within(values, centre, [rows * length, length, 1], self.radius[2] as usize)
        }
    }
}
