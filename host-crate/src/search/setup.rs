//! What a pair search and a descent have in common.

use std::time::Duration;

use bytemuck::Pod;
use perennial_kernels::contract::search::Order;
use perennial_kernels::{Table, Tables};

use crate::error::require;
use crate::machine::SLICE;
use crate::pool::{Demand, Plan, Shape};
use crate::tables::OwnTables;
use crate::{Device, PoolLimit, PoolOptions, PoolReport, Result};

const MAX_ITEMS: u64 = 1 << 32;

pub struct Setup<'a> {
    pub name: &'static str,
    pub device: Device,
    pub order: Order,
    pub shape: Shape<'a>,
    pub tables: Tables<'a>,
    own_tables: OwnTables,
    pub options: PoolOptions,
    pub max_threads: u32,
    pub slice: Duration,
}

impl<'a> Setup<'a> {
    pub fn new(
        name: &'static str,
        device: &Device,
        items: usize,
        shape: Shape<'a>,
    ) -> Result<Self> {
        let items = items as u64;
        require(items <= MAX_ITEMS, || {
            format!("a search cannot have {items} items; use at most 2^32")
        })?;
        Ok(Self {
            name,
            device: device.clone(),
            order: Order::of(items),
            shape,
            tables: Tables::EMPTY,
            own_tables: OwnTables::default(),
            options: PoolOptions::default(),
            max_threads: u32::MAX,
            slice: SLICE,
        })
    }

    pub fn set_table<T: Pod>(&mut self, table: Table<T>, items: &[T]) -> Result<()> {
        // SAFETY: this keeps both, and the tables are read only during a run, which borrows it.
        unsafe { self.own_tables.set(&self.device, &mut self.tables, table, items) }
    }

    /// The slots of a GPU, where each thread has one.
    pub fn plan(&self, demand: Demand) -> Result<(Plan, PoolReport)> {
        Plan::choose(&self.device, &self.shape, self.options.for_threads(self.max_threads), demand)
    }

    /// The plan of the slot of one of the CPU's workers, and the report on all. Each takes so many
    /// `copies` of it. Each, and their joint result, also takes some `other_bytes`. They have a pool
    /// each, and so share no cache line.
    pub fn plan_workers(&self, copies: u64, other_bytes: u64) -> Result<(Plan, PoolReport)> {
        let choose = |slots, other_bytes| {
            let slots = (slots, PoolLimit::Occupancy);
            let demand = Demand { is_leased: false, lanes: 1, multiple: 1, slots, other_bytes };
            Plan::choose(&self.device, &self.shape, self.options, demand)
        };
        let (plan, one) = choose(1, [0; 2])?;
        let beside_slot = copies * one.total_bytes - one.slot_bytes + other_bytes;
        Ok((plan, choose(rayon::current_num_threads() as u32, [other_bytes, beside_slot])?.1))
    }
}

/// The methods that set it, for a type of a `model` `M` whose `job` has one, and which keeps a `workspace`.
macro_rules! methods {
    () => {
        /// Replaces the parameters for later runs.
        pub fn set_model(&mut self, model: &M) -> Result<()> {
            self.model = *model;
            Ok(())
        }

        /// Sets the limits on the slots.
        #[must_use]
        pub fn pool(mut self, options: $crate::PoolOptions) -> Self {
            (self.job.setup.options, self.workspace) = (options, None);
            self
        }

        /// Limits the threads that a GPU searches with, rounded up to a whole warp. That shows how a
        /// search scales, and never changes the result. The CPU ignores it.
        #[must_use]
        pub fn max_threads(mut self, threads: u32) -> Self {
            (self.job.setup.max_threads, self.workspace) = (threads, None);
            self
        }

        /// Sets the length of a slice. The default is 0.1 s, and it never changes the result.
        #[must_use]
        pub fn slice_time(mut self, time: std::time::Duration) -> Self {
            self.job.setup.slice = time;
            self
        }
    };
}
pub(crate) use methods;
