//! Copies of a model's tables, which can change between its runs.

use std::collections::BTreeMap;

use bytemuck::Pod;
use perennial_kernels::contract::table;
use perennial_kernels::{Table, Tables};

use crate::memory::{ALIGNMENT, Allocation, Space};
use crate::{Device, Error, Result};

/// The memory behind each slot that has been set.
#[derive(Default)]
pub struct OwnTables(BTreeMap<usize, Option<Allocation>>);

impl OwnTables {
    /// Puts a copy of `items` behind one of the `tables`.
    ///
    /// # Safety
    /// They are the same in every call, and are read only between calls, while this lives.
    pub unsafe fn set<T: Pod>(
        &mut self,
        device: &Device,
        tables: &mut Tables<'_>,
        table: Table<T>,
        items: &[T],
    ) -> Result<()> {
        const { assert!(align_of::<T>() <= ALIGNMENT, "an item needs an alignment of at most 256") };
        let mut bind = |address: u64, len: usize| {
            // SAFETY: this keeps the items, and empties the table before it changes them.
            let bound = unsafe { table::bind(*tables, table, address as usize, len) };
            bound
                .map(|bound| *tables = bound)
                .map_err(|clash| Error::Argument { reason: clash.to_string() })
        };
        bind(0, 0)?;
        let slot = self.0.entry(table::slot(table)).or_default();
        let own = Allocation::reuse(slot, &device.memory, Space::Device, size_of_val(items))?;
        own.upload(0, bytemuck::cast_slice(items))?;
        bind(own.address(), items.len())
    }
}
