//! Read-only arrays that a model can look things up in.

use core::marker::PhantomData;
use core::{ptr, slice};

use bytemuck::Pod;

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
    slot: usize,
    item: PhantomData<fn() -> T>,
}

impl<T: Pod> Table<T> {
    /// The table in one of the slots 0 to 7. Each table of a model needs its own.
    ///
    /// ```compile_fail,E0080
    /// # use perennial_kernels::Table;
    /// const NINTH: Table<f32> = Table::slot(8);
    /// ```
    pub const fn slot(slot: usize) -> Self {
        assert!(slot < SLOTS, "a table's slot must be 0 to 7");
        Self { slot, item: PhantomData }
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Binding {
    address: usize,
    bytes: usize,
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
    pub const EMPTY: Self =
        Self { slots: [Binding { address: 0, bytes: 0 }; SLOTS], borrow: PhantomData };

    /// Puts `items` behind `table`.
    #[must_use]
    pub fn with<T: Pod>(self, table: Table<T>, items: &'a [T]) -> Self {
        // SAFETY: the borrow keeps the items alive and unchanged for `'a`.
        unsafe { self.with_address(table, items.as_ptr().expose_provenance(), items.len()) }
    }

    /// # Safety
    /// Wherever the table is read, `len` items stay at `address`, unchanged, for `'a`.
    #[doc(hidden)]
    #[must_use]
    pub unsafe fn with_address<T: Pod>(
        mut self,
        table: Table<T>,
        address: usize,
        len: usize,
    ) -> Self {
        let bytes = len * size_of::<T>();
        self.slots[table.slot] = Binding { address, bytes };
        self
    }

    /// The items of a table, which is empty if nothing was bound to it.
    #[inline(always)]
    pub fn get<T: Pod>(&self, table: Table<T>) -> &'a [T] {
        let Binding { address, bytes } = self.slots[table.slot];
        if bytes == 0 || !address.is_multiple_of(align_of::<T>()) {
            return &[];
        }
        let len = bytes.checked_div(size_of::<T>()).unwrap_or(0);
        // SAFETY: the bytes are borrowed for `'a` and aligned for `T`. Even if the slot was bound
        // as another type, both are `Pod`, so every byte is initialised and makes a valid `T`.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(address), len) }
    }
}
