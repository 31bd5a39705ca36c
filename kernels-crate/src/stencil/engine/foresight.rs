//! Fetching the items of tables before a model asks for them.
//!
//! A marching block has few warps, which would all wait for the same trip to memory. What a model will
//! read is unknown, but a table that has an item for each cell is nearly always read at the cell.

use crate::Tables;
use crate::platform::global;

const MOST_TABLES: usize = 4;

/// The first few tables that have an item for each cell of a member.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CellTables {
    addresses: [u64; MOST_TABLES],
    /// 0 after the last.
    item_bytes: [u32; MOST_TABLES],
}

impl CellTables {
    /// Those among the `tables` of a field whose members have so many `cells`.
    pub fn new(tables: &Tables<'_>, cells: u64) -> Self {
        let of_cells = |&(_, bytes): &(u64, u64)| bytes > 0 && bytes.is_multiple_of(cells);
        let (mut found, spans) = (Self::default(), tables.spans().into_iter().filter(of_cells));
        for (table, (address, bytes)) in spans.take(MOST_TABLES).enumerate() {
            found.addresses[table] = address;
            found.item_bytes[table] = u32::try_from(bytes / cells).unwrap_or(1);
        }
        found
    }

    /// The same for an array that starts with the cell of this index.
    #[must_use]
    pub fn counted_from(mut self, index: u64) -> Self {
        for (address, bytes) in self.addresses.iter_mut().zip(self.item_bytes) {
            *address += index * u64::from(bytes);
        }
        self
    }

    /// Starts to fetch the items of a cell into the L2 cache.
    ///
    /// # Safety
    /// The `index` is within a member.
    #[inline(always)]
    pub(super) unsafe fn prefetch(&self, index: u64) {
        for table in 0..MOST_TABLES {
            let (address, item_bytes) = (self.addresses[table], u64::from(self.item_bytes[table]));
            if item_bytes == 0 {
                break;
            }
            // SAFETY: the item is in its table.
            unsafe { global::prefetch(address + index * item_bytes) }
        }
    }
}
