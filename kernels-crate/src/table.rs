//! Read-only arrays that a model can look things up in.

use core::any::type_name;
use core::marker::PhantomData;
use core::panic::Location;
use core::{fmt, ptr, slice};

use bytemuck::Pod;

use crate::export::key;
use crate::fingerprint::{SEED, mix};

const SLOTS: usize = 8;

/// The name of a read-only array of `T`. The model reads it with [`Tables::get`] or
/// [`Site::table`](crate::Site::table), and the host binds a buffer to it before a run.
///
/// ```
/// # use perennial_kernels::Table;
/// pub const CONDUCTIVITY: Table<f32> = Table::slot(0);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Table<T> {
    pub(crate) slot: usize,
    declared: &'static Location<'static>,
    item: PhantomData<fn() -> T>,
}

impl<T: Pod> Table<T> {
    /// The table in one of the slots 0 to 7. Each table of a model needs its own: binding a second
    /// table to a slot is refused.
    ///
    /// ```compile_fail,E0080
    /// # use perennial_kernels::Table;
    /// const NINTH: Table<f32> = Table::slot(8);
    /// ```
    #[track_caller]
    pub const fn slot(slot: usize) -> Self {
        assert!(slot < SLOTS, "a table's slot must be 0 to 7");
        Self { slot, declared: Location::caller(), item: PhantomData }
    }

    /// Tells `T` from other types, alike in the builds for the host and for the GPU. It reads only
    /// the two ends of the name, with no loop, so that the compiler makes a constant of it.
    #[inline(always)]
    fn item_key() -> u64 {
        let name = type_name::<T>().as_bytes();
        let letter = |letter: Option<&u8>| u64::from(*letter.unwrap_or(&0));
        let ends = match name.first_chunk().zip(name.last_chunk()) {
            Some((first, last)) => mix(u64::from_le_bytes(*first), 1) ^ u64::from_le_bytes(*last),
            None => letter(name.first()) << 8 | letter(name.get(1)),
        };
        mix(mix(mix(SEED, ends), name.len() as u64), size_of::<T>() as u64)
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Binding {
    address: usize,
    bytes: usize,
    item_key: u64,
    /// A hash of where its table was declared, or 0 if the slot is free.
    declaration: u64,
}

/// A table whose slot another has taken.
#[derive(Debug)]
pub struct Clash {
    slot: usize,
    declared: &'static Location<'static>,
}

impl fmt::Display for Clash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { slot, declared } = self;
        write!(
            formatter,
            "the table declared at {declared} has slot {slot}, and so has another that is already \
             bound; give each table its own slot"
        )
    }
}

/// The arrays behind a model's [`Table`]s. A run makes its own; a test that calls a model
/// directly passes one to [`Site::new`](crate::Site::new).
///
/// ```
/// # use perennial_kernels::{Table, Tables};
/// const RATES: Table<f32> = Table::slot(0);
/// assert_eq!(Tables::EMPTY.with(RATES, &[0.5, 2.0]).get(RATES)[1], 2.0);
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tables<'a> {
    slots: [Binding; SLOTS],
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> Tables<'a> {
    /// No arrays: every table is empty.
    pub const EMPTY: Self = Self {
        slots: [Binding { address: 0, bytes: 0, item_key: 0, declaration: 0 }; SLOTS],
        borrow: PhantomData,
    };

    /// Puts `items` behind `table`.
    ///
    /// # Panics
    /// If another table has its slot.
    #[must_use]
    #[track_caller]
    pub fn with<T: Pod>(self, table: Table<T>, items: &'a [T]) -> Self {
        // SAFETY: the borrow keeps the items alive and unchanged for `'a`.
        match unsafe { self.with_address(table, items.as_ptr().expose_provenance(), items.len()) } {
            Ok(tables) => tables,
            Err(clash) => panic!("{clash}"),
        }
    }

    /// # Safety
    /// Wherever the table is read, `len` items stay at `address`, unchanged, for `'a`.
    pub(crate) unsafe fn with_address<T: Pod>(
        mut self,
        table: Table<T>,
        address: usize,
        len: usize,
    ) -> Result<Self, Clash> {
        let Table { slot, declared, .. } = table;
        let (old, item_key) = (self.slots[slot], Table::<T>::item_key());
        let place = u64::from(declared.line()) << 32 | u64::from(declared.column());
        let declaration = mix(key(declared.file(), ""), place).max(1);
        if old.declaration != 0 && (old.declaration, old.item_key) != (declaration, item_key) {
            return Err(Clash { slot, declared });
        }
        self.slots[slot] = Binding { address, bytes: len * size_of::<T>(), item_key, declaration };
        Ok(self)
    }

    /// The address and the bytes of each slot's array.
    pub(crate) fn spans(&self) -> [(u64, u64); SLOTS] {
        self.slots.map(|binding| (binding.address as u64, binding.bytes as u64))
    }

    /// The items of a table, which is empty if nothing was bound to it.
    #[inline(always)]
    pub fn get<T: Pod>(&self, table: Table<T>) -> &'a [T] {
        let Binding { address, bytes, item_key, .. } = self.slots[table.slot];
        if item_key != Table::<T>::item_key()
            || bytes == 0
            || !address.is_multiple_of(align_of::<T>())
        {
            return &[];
        }
        let len = bytes.checked_div(size_of::<T>()).unwrap_or(0);
        // SAFETY: the bytes are borrowed for `'a` and aligned for `T`. Even if two types
        // share a key, both are `Pod`, so every byte is initialised and makes a valid `T`.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FEED: Table<f32> = Table::slot(0);
    const KILL: Table<f32> = Table::slot(0);

    #[test]
    #[should_panic = "has slot 0, and so has another"]
    fn two_tables_cannot_share_a_slot() {
        let _ = Tables::EMPTY.with(FEED, &[1.0]).with(KILL, &[2.0]);
    }

    #[test]
    fn a_table_can_be_bound_again() {
        assert_eq!(Tables::EMPTY.with(FEED, &[1.0]).with(FEED, &[2.0]).get(FEED), [2.0]);
    }

    #[test]
    fn a_table_of_other_items_does_not_see_the_bytes() {
        let tables = Tables::EMPTY.with(FEED, &[1.0, 2.0]).with(Table::slot(1), &[[1_u32; 2]]);
        assert!(tables.get(Table::<u32>::slot(0)).is_empty());
        assert!(tables.get(Table::<u8>::slot(0)).is_empty());
        assert!(tables.get(Table::<[i32; 2]>::slot(1)).is_empty());
    }
}
