//! A search on a GPU or in the simulator: launches of the kernel, with the threshold raised between
//! them.

use std::mem;
use std::ops::Range;

use bytemuck::Zeroable;
use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::search::{Arguments, Candidate, Claim, Counters, least_range};

use super::{Job, Tally};
use crate::machine::Awaited;
use crate::machine::status;
use crate::memory::{Allocation, Space};
use crate::pool::{Demand, Slots};
use crate::progress::OnProgress;
use crate::{PoolLimit, PoolReport, Progress, Result};

/// With fewer batches than this, a warp would spend its time applying first items (2,000 nodes,
/// H100).
const LEAST_BATCHES_PER_WARP: u64 = 32;
/// But it gets fewer if that keeps so many warps of each SM busy, and the slots take at most so much
/// memory, which is filled in a tenth of a millisecond.
const FEWEST_WARPS_PER_SM: u64 = 8;
const CHEAP_BYTES: u64 = 256 << 20;

/// Adds the model to arguments that meet the kernel's conditions, and runs so many threads.
pub type Launch<'a> = &'a dyn Fn(&mut Awaited, u64, Arguments<'_, ()>) -> Result<()>;

/// The device memory of a search, which later runs reuse.
pub struct Workspace {
    slots: Slots,
    pub report: PoolReport,
    /// The counters, the claims and the list.
    control: Allocation,
}

const CLAIMS: usize = size_of::<Counters>();

impl Workspace {
    pub fn new(job: &Job<'_>, loaded: &Awaited) -> Result<Self> {
        let resident = loaded.resident_threads()?;
        let (batches, lanes) = (job.setup.order.batches(), u64::from(WARP_SIZE));
        let spread = match job.setup.shape.bytes() {
            0 => batches,
            bytes => (FEWEST_WARPS_PER_SM * u64::from(loaded.sm_count))
                .min(CHEAP_BYTES / (lanes * bytes)),
        };
        let busy = batches.div_ceil(LEAST_BATCHES_PER_WARP).max(spread.min(batches)) * lanes;
        let slots = match u32::try_from(busy) {
            Ok(busy) if busy < resident => (busy, PoolLimit::Work),
            _ => (resident, PoolLimit::Occupancy),
        };
        // For each slot, two places in the list and a share of a claim.
        let other_bytes =
            [CLAIMS + job.top * size_of::<Candidate>(), 2 * size_of::<Candidate>() + 1];
        let demand = Demand {
            is_leased: false,
            lanes: WARP_SIZE,
            multiple: WARP_SIZE,
            slots,
            other_bytes: other_bytes.map(|bytes| bytes as u64),
        };
        let (plan, report) = job.setup.plan(demand)?;
        let control_bytes = other_bytes[0] + other_bytes[1] * plan.slot_count as usize;
        Ok(Self {
            slots: Slots::new(&job.setup.device, &job.setup.shape, &plan)?,
            report,
            control: Allocation::new(&job.setup.device.memory, Space::Device, control_bytes)?,
        })
    }

    /// Searches the tally's remainder. After an error the slots are in no defined state.
    pub fn run(
        &mut self,
        job: &Job<'_>,
        loaded: &mut Awaited,
        launch: Launch<'_>,
        tally: &mut Tally,
        on_progress: &mut OnProgress<'_>,
    ) -> Result<()> {
        // Warps draw from the longest range themselves, and are handed the others.
        let (total, batches) = (job.total(tally), tally.remainder.take_longest());
        let (slot_count, control) = (u64::from(self.report.slot_count), &mut self.control);
        let mut claims = vec![Claim::zeroed(); (slot_count / u64::from(WARP_SIZE)) as usize];
        let list_offset = CLAIMS + size_of_val(&claims[..]);
        let mut counters =
            Counters { next_batch: batches.start, checksum: tally.checksum, ..Counters::zeroed() };
        let mut arguments = Arguments {
            status: loaded.status(),
            counters: control.address(),
            claims: control.address() + CLAIMS as u64,
            list: control.address() + list_offset as u64,
            enough: if job.top == 1 { 0 } else { job.top as u64 + slot_count },
            threshold: tally.ranking.threshold(),
            flip: job.goal.flip(),
            items: job.setup.order.items,
            end_batch: batches.end,
            least_range: least_range(batches.end - batches.start, claims.len() as u32),
            slice_nanoseconds: status::nanoseconds(job.setup.slice),
            pool: self.slots.layout,
            tables: job.setup.tables,
            model: (),
        };

        let mut is_first = true;
        while tally.pairs < total {
            if mem::take(&mut is_first) || !tally.remainder.0.is_empty() {
                let share = tally
                    .remainder
                    .batches()
                    .div_ceil(claims.len() as u64)
                    .max(LEAST_BATCHES_PER_WARP);
                for claim in claims.iter_mut().filter(|claim| claim.start >= claim.end) {
                    let Range { start, end } = tally.remainder.take(share).unwrap_or_default();
                    *claim = Claim { start, end };
                }
                control.upload(CLAIMS, bytemuck::cast_slice(&claims))?;
            }
            control.upload(0, bytemuck::bytes_of(&Counters { listed: 0, ..counters }))?;
            // The slots are of the job's scratch, and as the template. The control block has the
            // sizes that the kernel asks for, and the job borrows the tables.
            launch(loaded, slot_count, arguments)?;
            control.download(0, bytemuck::bytes_of_mut(&mut counters))?;
            control.download(CLAIMS, bytemuck::cast_slice_mut(&mut claims))?;
            let mut list = vec![Candidate::NONE; counters.listed as usize];
            control.download(list_offset, bytemuck::cast_slice_mut(&mut list))?;

            list.into_iter().for_each(|candidate| tally.ranking.offer(candidate));
            arguments.threshold = tally.ranking.threshold();
            let owed = unfinished(&claims, counters.next_batch..batches.end)
                .chain(tally.remainder.0.clone());
            tally.pairs = total - owed.map(|batches| job.pairs_in(&batches)).sum::<u64>();
            if on_progress(Progress { done: tally.pairs, total }).is_break() {
                break;
            }
        }
        tally.remainder.0.extend(unfinished(&claims, counters.next_batch..batches.end));
        (tally.checksum, tally.overflows) = (counters.checksum, counters.overflows);
        Ok(())
    }
}

/// The batches that warps have claimed and not taken, and those that are still `undrawn`.
fn unfinished(claims: &[Claim], undrawn: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let claimed = claims.iter().map(|claim| claim.start..claim.end);
    claimed.chain([undrawn]).filter(|batches| !batches.is_empty())
}
