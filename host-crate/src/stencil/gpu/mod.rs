//! The engine that launches kernels, on a GPU or in the simulator.

mod cost;
mod launches;
mod plan;
mod planner;
mod shapes;
mod slab;
mod trial;
mod workspace;

use std::mem;
use std::time::{Duration, Instant};

use perennial_kernels::contract::status::{Failure, Status};
use perennial_kernels::contract::stencil::{CellTables, Groups, Pass};
use perennial_kernels::stencil::Observed;

use super::engine::{Copies, Engine, Settled};
use super::job::{Arguments, Job};
use super::ring::MAX_STAGED_BYTES;
use super::slice::Slice;
use crate::machine::{QUEUE_DEPTH, Timing, Transfer, status};
use crate::memory::{Allocation, Space};
use crate::{Device, Result};
use launches::Batch;
use plan::Plan;
pub use plan::Request;
pub use slab::GpuPasses;
use trial::Attempt;
use workspace::Counts;
pub use workspace::Workspace;

/// Tags start just short of wrapping around, so that every plan shows that they may.
const FIRST_TAG: u32 = u32::MAX - 8;
const STATUS_BYTES: usize = size_of::<Status>();

/// How frames reach the host.
#[derive(Clone, Copy)]
pub enum Route {
    /// The kernel writes them to the device's memory, and they are copied while the next slice
    /// runs.
    Staged { chunk_bytes: usize },
    /// They are too large for a second copy, so the kernel writes straight to pinned memory.
    Direct { seconds_per_byte: f64 },
}

impl Route {
    /// A direct write cannot be timed apart from its kernel, so one copy measures the link instead.
    pub fn choose(
        chunk_bytes: usize,
        chunks: &mut [Allocation],
        field: &Allocation,
    ) -> Result<Self> {
        let ([chunk, ..], true) = (chunks, chunk_bytes > MAX_STAGED_BYTES) else {
            return Ok(Self::Staged { chunk_bytes });
        };
        let (bytes, began) = (MAX_STAGED_BYTES.min(field.bytes()), Instant::now());
        // SAFETY: the chunk is pinned, idle, and larger than this.
        field.download(0, unsafe { chunk.as_mut_slice(bytes) })?;
        Ok(Self::Direct { seconds_per_byte: began.elapsed().as_secs_f64() / bytes as f64 })
    }
}

pub struct Setup<'a> {
    pub job: Job<'a>,
    pub device: &'a Device,
    pub route: Route,
    pub timeout: Duration,
    /// Whether any series is of observables.
    pub observes: bool,
    /// The most steps of a slice of this run.
    pub longest: u64,
    pub copies: Copies,
}

pub struct GpuEngine<'a> {
    setup: Setup<'a>,
    workspace: &'a mut Workspace,
    /// The plan in use, and its number and counts.
    plan: Plan,
    counts: Option<Counts>,
    /// Whether slices are still timed, one at a time.
    is_trying: bool,
    /// What the next slice is to time, and the seconds that went into preparing for that.
    attempt: Option<(Attempt, f64)>,
    in_columns: bool,
    /// What all passes share.
    common: Pass,
    arguments: Arguments,
    statuses: u64,
    host_statuses: u64,
    staging: u64,
    partials: u64,
    submitted: usize,
    finished: usize,
}

impl<'a> GpuEngine<'a> {
    /// The workspace has been prepared for the run.
    pub fn new(setup: Setup<'a>, workspace: &'a mut Workspace) -> Result<Self> {
        let (job, memory) = (&setup.job, &setup.device.memory);
        let any = |slot: &mut Option<Allocation>, space: Space, bytes: usize| {
            Allocation::reuse(slot, memory, space, bytes).map(|allocation| allocation.address())
        };
        let staging_bytes = match setup.route {
            Route::Staged { chunk_bytes } => QUEUE_DEPTH * chunk_bytes.next_multiple_of(8),
            Route::Direct { .. } => 0,
        };
        let partial_count = match Groups::new(job.member_cells()).count() {
            groups @ 2.. if setup.observes => {
                (job.space.members * groups) as usize * job.outline.observables
            }
            _ => 0,
        };
        let status_bytes = QUEUE_DEPTH * STATUS_BYTES;
        let statuses =
            Allocation::reuse(&mut workspace.statuses, memory, Space::Device, status_bytes)?;
        statuses.zero(status_bytes)?;
        let (counts, trial) = (workspace.counts.take(), &workspace.trials[0]);
        Ok(Self {
            plan: trial.plan(counts.map_or(0, |counts| counts.plan)),
            counts,
            is_trying: true,
            attempt: None,
            in_columns: false,
            common: Pass {
                pitches: job.pitches(false),
                models: workspace.models.address()
                    + job.space.window.first_member * job.parameter_stride() as u64,
                model_stride: job.parameter_stride() as u64,
                timeout_nanoseconds: status::nanoseconds(setup.timeout),
                cell_tables: CellTables::new(&job.tables, job.member_cells()),
                groups: Groups::new(job.member_cells()),
                ..Pass::default()
            },
            arguments: job.arguments(),
            statuses: statuses.address(),
            host_statuses: any(&mut workspace.host_statuses, Space::Pinned, status_bytes)?,
            staging: any(&mut workspace.staging, Space::Device, staging_bytes)?,
            partials: any(
                &mut workspace.partials,
                Space::Device,
                partial_count * size_of::<Observed>(),
            )?,
            workspace,
            setup,
            submitted: 0,
            finished: 0,
        })
    }

    /// Goes over to one of the trial's plans. No slice is in flight.
    fn adopt(&mut self, number: usize) -> Result<()> {
        if self.counts.is_none_or(|counts| counts.plan != number) {
            self.plan = self.workspace.trials[0].plan(number);
            let Setup { job, device, .. } = &self.setup;
            let bytes = self.plan.signal_bytes(job.outline, job.space.cells()) as usize;
            Allocation::reuse(&mut self.workspace.signals, &device.memory, Space::Device, bytes)?
                .zero(bytes)?;
            self.counts = Some(Counts { plan: number, tag: FIRST_TAG, time_blocks: 0 });
            self.common.has_constants = false;
        }
        self.lay_out(self.plan.in_columns)
    }

    /// Changes the field to columns or to records, if need be. No slice is in flight.
    fn lay_out(&mut self, in_columns: bool) -> Result<()> {
        let Setup { job, device, copies, .. } = &mut self.setup;
        if mem::replace(&mut self.in_columns, in_columns) == in_columns {
            return Ok(());
        }
        // SAFETY: a plan in columns has a second copy, and both are this run's alone.
        unsafe { copies.transpose(device, job, in_columns)? };
        (self.common.pitches, self.common.has_constants) = (job.pitches(in_columns), false);
        Ok(())
    }
}

impl Engine for GpuEngine<'_> {
    fn depth(&self) -> usize {
        if self.is_trying { 1 } else { QUEUE_DEPTH }
    }

    fn prepare(&mut self, left: u64) -> Result<u64> {
        if self.is_trying {
            let (trial, began) = (&self.workspace.trials[0], Instant::now());
            let attempt = trial.next(left, self.setup.longest);
            self.adopt(attempt.map_or(trial.best(), |attempt| attempt.number))?;
            self.attempt = attempt.map(|attempt| (attempt, began.elapsed().as_secs_f64()));
            self.is_trying = attempt.is_some();
        }
        Ok(self.attempt.map_or(u64::MAX, |(attempt, _)| attempt.steps))
    }

    fn settle(&mut self) -> Result<Settled> {
        self.lay_out(false)?;
        self.workspace.counts = self.counts;
        let trial = &self.workspace.trials[0];
        let plan = trial.plan(trial.best());
        let address = self.setup.copies.field;
        Ok(Settled { address, strategy: Some(plan.strategy()), tiles: plan.tiles() })
    }

    unsafe fn submit(&mut self, slice: &Slice, chunk: Option<&mut Allocation>) -> Result<()> {
        let slot = self.submitted % QUEUE_DEPTH;
        self.submitted += 1;

        let (status_offset, chunk) =
            ((slot * STATUS_BYTES) as u64, chunk.map_or(0, |chunk| chunk.address()));
        let mut batch = Batch { slice, status: self.statuses + status_offset, chunk };
        let mut transfers = vec![Transfer {
            target: self.host_statuses + status_offset,
            source: batch.status,
            bytes: STATUS_BYTES,
        }];
        if let (Route::Staged { chunk_bytes }, 1..) = (self.setup.route, slice.bytes) {
            batch.chunk = self.staging + (slot * chunk_bytes.next_multiple_of(8)) as u64;
            // Nothing writes the gaps between series.
            for frames in slice.frames.iter().filter(|frames| !frames.numbers.is_empty()) {
                let [start, end] =
                    [frames.numbers.start, frames.numbers.end].map(|at| frames.offset(at));
                let (target, source) = (chunk + start as u64, batch.chunk + start as u64);
                transfers.push(Transfer { target, source, bytes: end - start });
            }
        }

        self.workspace.queue.begin(slot)?;
        // SAFETY: the caller vouches for the chunk, and the slot's status and staging are reused
        // only after this slice has finished.
        unsafe {
            self.launch_all(&batch)?;
            self.workspace.queue.end(slot, &transfers)
        }
    }

    fn finish(&mut self, slice: &Slice) -> Result<Timing> {
        let Setup { job, route, timeout, .. } = &self.setup;
        let slot = self.finished % QUEUE_DEPTH;
        self.finished += 1;
        let mut timing = self.workspace.queue.finish(slot)?;
        if let Route::Direct { seconds_per_byte } = route {
            timing.transfer = Duration::from_secs_f64(seconds_per_byte * slice.bytes as f64);
            timing.compute = timing.compute.saturating_sub(timing.transfer);
        }
        if slice.steps > 0 {
            self.workspace.trials[0].learn(slice.steps, timing.compute.as_secs_f64(), self.attempt);
        }
        // SAFETY: the slot's copy is in pinned memory, and its transfer has just finished.
        let status = unsafe { (self.host_statuses as *const Status).add(slot).read() };
        if let Some(Failure::Invalid { step, cell }) = status.failure() {
            return Err(job.invalid(slice.start + step, cell as usize));
        }
        status::check(&status, job.name, *timeout).map(|()| timing)
    }
}

impl Drop for GpuEngine<'_> {
    fn drop(&mut self) {
        self.workspace.queue.drain();
    }
}
