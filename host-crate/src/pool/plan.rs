//! How many slots fit, and where their parts go in one allocation.

use std::ops::Range;

use perennial_kernels::contract::slot::{ENTRY_BYTES, FLAG_STRIDE, MAX_ARRAY_BYTES, MAX_ARRAYS};
use perennial_kernels::pool::Scratch;

use super::{PoolLimit, PoolOptions, PoolReport};
use crate::error::require;
use crate::memory::ALIGNMENT;
use crate::{Device, Result};

/// Restoring a slot costs about as much as this many times fewer writes, which wait for memory.
const WORDS_PER_ENTRY: usize = 16;
const LOG_CAPACITIES: [u32; 2] = [64, 1 << 28];
/// A GPU's driver hands out large allocations in pages of this size.
const PAGE_BYTES: u64 = 2 << 20;

/// A template, without its types.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub parts: [&'a [u8]; MAX_ARRAYS],
    pub widths: [usize; MAX_ARRAYS],
    pub logged: bool,
}

impl<'a> Shape<'a> {
    pub fn of<S: Scratch>(template: S::Template<'a>) -> Result<Self> {
        let parts = S::parts(template);
        let bytes = parts.iter().map(|part| part.len()).max().unwrap_or(0);
        require(bytes <= MAX_ARRAY_BYTES, || {
            format!("a scratch cannot have {bytes} bytes in one array; keep each to 512 MiB")
        })?;
        Ok(Self { parts, widths: S::WIDTHS, logged: S::LOGGED })
    }

    /// Those of all its parts.
    pub fn bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.len() as u64).sum()
    }
}

/// What a pool's user can make use of.
#[derive(Clone, Copy)]
pub struct Demand {
    /// Whether threads lease the slots. If not, a search has them, which needs a second undo log.
    pub is_leased: bool,
    /// The slots of a group.
    pub lanes: u32,
    /// The slots come in multiples of this.
    pub multiple: u32,
    /// The most slots, and the reason for that.
    pub slots: (u32, PoolLimit),
    /// What the user allocates besides, within the same budget: once, and for each slot.
    pub other_bytes: [u64; 2],
}

impl Demand {
    fn logs(&self) -> u32 {
        if self.is_leased { 1 } else { 2 }
    }
}

/// Offsets into a pool's allocation.
#[derive(Clone)]
pub struct Plan {
    pub lanes: u32,
    pub slot_count: u32,
    pub log_capacity: u32,
    pub templates: [Range<usize>; MAX_ARRAYS],
    pub columns: [Range<usize>; MAX_ARRAYS],
    pub logs: Range<usize>,
    pub flags: Range<usize>,
}

impl Plan {
    /// The largest pool that `options` and `demand` allow.
    pub fn choose(
        device: &Device,
        shape: &Shape<'_>,
        options: PoolOptions,
        demand: Demand,
    ) -> Result<(Self, PoolReport)> {
        let [least, most] = LOG_CAPACITIES;
        let arrays = shape.parts.iter().zip(shape.widths);
        let words: usize = arrays.map(|(part, width)| part.len() / width.max(1)).sum();
        let capacity = options.log_capacity.unwrap_or(least.max((words / WORDS_PER_ENTRY) as u32));
        require((1..=most).contains(&capacity), || {
            format!("an undo log cannot hold {capacity} writes; use 1 to {most}")
        })?;
        require(options.max_slots != Some(0), || "`max_slots` is 0; use 1 or more".to_owned())?;
        let capacity = if shape.logged { capacity } else { 0 };

        let (wanted, limit) = match options.max_slots {
            Some(slots) if slots < demand.slots.0 => (slots, PoolLimit::MaxSlots),
            _ => demand.slots,
        };
        let budget = match options.budget_bytes {
            Some(bytes) => bytes,
            None if shape.bytes() == 0 => u64::MAX,
            None => device.free_bytes()? / 2,
        };
        let plan = |multiples: u32| Self::new(shape, demand, multiples * demand.multiple, capacity);
        let total_bytes = |plan: &Self| {
            let own = plan.bytes() as u64;
            let rounded =
                if own > 16 * PAGE_BYTES { own.next_multiple_of(PAGE_BYTES) } else { own };
            rounded + demand.other_bytes[0] + demand.other_bytes[1] * u64::from(plan.slot_count)
        };
        let counts: Vec<u32> = (1..=wanted.max(1).div_ceil(demand.multiple)).collect();
        let fitting = counts.partition_point(|&count| total_bytes(&plan(count)) <= budget);
        require(fitting > 0, || {
            format!(
                "a budget of {budget} bytes is too small: the smallest pool takes {} bytes; \
                 allow more memory, or make the scratch smaller",
                total_bytes(&plan(1))
            )
        })?;

        let plan = plan(fitting as u32);
        let report = PoolReport {
            slot_count: plan.slot_count,
            slot_bytes: shape.bytes() + u64::from(demand.logs() * capacity) * ENTRY_BYTES,
            total_bytes: total_bytes(&plan),
            limit: if fitting < counts.len() { PoolLimit::Budget } else { limit },
        };
        Ok((plan, report))
    }

    fn new(shape: &Shape<'_>, demand: Demand, slot_count: u32, log_capacity: u32) -> Self {
        let (lanes, logs) = (demand.lanes, demand.logs());
        let flags = if demand.is_leased { slot_count.div_ceil(lanes) } else { 0 };
        // Interleaved slots exist in whole groups.
        let stored =
            if shape.logged { slot_count.next_multiple_of(lanes) } else { slot_count } as usize;
        let mut end = 0_usize;
        let mut place = |bytes: usize| {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start + bytes;
            start..end
        };
        Self {
            lanes,
            slot_count,
            log_capacity,
            templates: shape.parts.map(|part| place(if shape.logged { part.len() } else { 0 })),
            columns: shape.parts.map(|part| place(stored * part.len())),
            logs: place(stored * (logs * log_capacity) as usize * ENTRY_BYTES as usize),
            flags: place(FLAG_STRIDE as usize * flags as usize),
        }
    }

    pub fn bytes(&self) -> usize {
        self.flags.end
    }
}
