//! The contract between the device's code and the host's: all that `perennial`, the export macros
//! and the hardware probe use beyond the documented API.
//!
//! It changes freely from release to release, which is why the crates depend on each other's exact
//! versions. Each engine's module has its kernels, their `bounds` under the same names, their one
//! argument `Arguments`, and a `fingerprint` by which the host checks that both builds agree.

/// What ties a model to its GPU code.
pub mod export {
    pub use crate::bounds::Bounds;
    pub use crate::export::{Ptx, find, key};
}

/// Threads, memory and atomics, and the simulator that stands in for them on a CPU.
pub mod platform {
    pub use crate::platform::*;

    /// Where an array is in shared memory.
    #[inline(always)]
    pub fn address_of<T: bytemuck::Pod, const LEN: usize>(
        array: crate::block::Array<T, LEN>,
    ) -> u32 {
        array.address()
    }
}

/// How a launch tells the host that it failed.
pub mod status {
    pub use crate::grid::status::{CELL_BITS, Failure, Missing, SHARED_BYTES, Status};
}

/// The stencil engines, and what the CPU shares with them.
pub mod stencil {
    pub use crate::grid::mailbox::bytes as mailbox_bytes;
    pub use crate::stencil::engine::observe::{Groups, NOTHING, merged, values_in};
    pub use crate::stencil::engine::{
        Arguments, AxisColours, CellTables, Clock, Colours, Cut, EdgeKind, FLAG_BYTES, Kernel,
        MAX_EXTENT, MAX_RECORDERS, MEMBERS, March, Offsets, Outline, Pass, Patch, Pitches,
        Recorder, Space, Tiling, Window, World, bounds, coarse, dimensions, direct, fine,
        fingerprint, gather, gather_words, march, observe, resident, split, stream, team, weigh,
    };

    /// A neighbourhood within a larger array of three axes, of which it has the last `D`.
    ///
    /// # Safety
    /// `values` goes on for `radius` strides from `centre`, both ways and along all `D` at once.
    #[inline(always)]
    pub unsafe fn near<V, const D: usize>(
        values: &[V],
        centre: usize,
        strides: [usize; 3],
        radius: usize,
    ) -> crate::Near<'_, V, D> {
        // SAFETY: the duty passes to the caller.
        unsafe { crate::Near::within(values, centre, strides, radius) }
    }
}

/// The kernels for equations, and what their generated code must know.
pub mod equations {
    pub use crate::stencil::engine::equations::*;
}

/// The arrays behind a model's tables.
pub mod table {
    pub use crate::table::Clash;
    use crate::{Table, Tables};

    /// Which of the eight a table has.
    pub fn slot<T>(table: Table<T>) -> usize {
        table.slot
    }

    /// Puts the `len` items at `address` behind `table`.
    ///
    /// # Safety
    /// Wherever the table is read, they stay there, unchanged, for as long as the result lives.
    pub unsafe fn bind<T: bytemuck::Pod>(
        tables: Tables<'_>,
        table: Table<T>,
        address: usize,
        len: usize,
    ) -> Result<Tables<'_>, Clash> {
        // SAFETY: the duty passes to the caller.
        unsafe { tables.with_address(table, address, len) }
    }
}

/// The pair search, and what the CPU shares with it.
pub mod search {
    pub use crate::search::engine::{
        Arguments, Candidate, Claim, Counters, Order, Row, Stretch, bounds, fingerprint,
        least_range, pairs, shared_bytes, summand,
    };
}

/// Descents, and what the CPU shares with them.
pub mod descent {
    pub use crate::descent::engine::*;
}

/// The layout of a pool's slots.
pub mod slot {
    pub use crate::pool::slot::{
        Column, ENTRY_BYTES, FLAG_STRIDE, Layout, MAX_ARRAY_BYTES, MAX_ARRAYS, Place, Slot, Window,
        is_empty, load_template, store_template,
    };
}

/// Ordinary kernels of one's own, and the memory of their channels and queues.
pub mod kernel {
    pub use crate::channel::ring::Ring as ChannelRing;
    pub use crate::kernel::engine::{
        Arguments, WORDS, bounds, fingerprint, storage_bytes, threads,
    };
    pub use crate::queue::ring::Ring as QueueRing;
}

/// Persistent kernels of one's own, and their control area.
pub mod persistent {
    pub use crate::grid::control::{Header, MAX_BLOCKS, bytes as control_bytes};
    pub use crate::persistent::engine::{Arguments, bounds, fingerprint, shared_bytes, steps};
}

/// The kernels behind the host's transposes.
pub mod transpose {
    pub use crate::transpose::engine::{
        Arguments, batch, bounds, fingerprint, gather, scatter, swap,
    };
    pub use crate::transpose::{Divisor, Lines, Pass, Swizzle, TURNS, WORD};
}
