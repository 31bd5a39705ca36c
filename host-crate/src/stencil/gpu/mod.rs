//! The engine that launches kernels, on a GPU or in the simulator.

mod cost;
mod launches;
mod plan;
mod workspace;

use std::sync::Arc;
use std::time::{Duration, Instant};

use perennial_kernels::contract::status::{Failure, Status};
use perennial_kernels::contract::stencil::{FLAG_BYTES, Groups, Pass, mailbox_bytes};
use perennial_kernels::stencil::Observed;

use super::engine::Engine;
use super::job::{Arguments, Job};
use super::ring::MAX_STAGED_BYTES;
use super::slice::Slice;
use crate::Result;
use crate::machine::{QUEUE_DEPTH, Queue, Timing, Transfer, status};
use crate::memory::{Allocation, Memory, Space};
use launches::Batch;
use plan::Plan;
pub use plan::Request;
pub use workspace::Workspace;

/// Tags start just short of wrapping around, so that every run shows that they may.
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
    pub plan: Plan,
    pub route: Route,
    pub timeout: Duration,
    /// Whether any series is of observables.
    pub observes: bool,
    pub field: &'a mut Allocation,
    /// The second copy of the field, if the strategy needs one.
    pub spare: Option<&'a mut Allocation>,
}

pub struct GpuEngine<'a> {
    setup: Setup<'a>,
    queue: &'a mut dyn Queue,
    sm_count: u32,
    /// What all passes share, and the counts that go on from each to the next.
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
    pub fn new(
        setup: Setup<'a>,
        workspace: &'a mut Workspace,
        memory: &Arc<dyn Memory>,
    ) -> Result<Self> {
        let Setup { job, plan, .. } = &setup;
        let any = |slot: &mut Option<Allocation>, space: Space, bytes: usize| {
            Allocation::reuse(slot, memory, space, bytes).map(|allocation| allocation.address())
        };
        let zeroed = |slot: &mut Option<Allocation>, bytes: usize| {
            let allocation = Allocation::reuse(slot, memory, Space::Device, bytes)?;
            allocation.upload(0, &vec![0; bytes]).map(|()| allocation.address())
        };
        let staging_bytes = match setup.route {
            Route::Staged { chunk_bytes } => QUEUE_DEPTH * chunk_bytes.next_multiple_of(8),
            Route::Direct { .. } => 0,
        };
        let mailbox_bytes = match plan.strategy.needs_second_copy() {
            true => u64::from(plan.flag_count()) * FLAG_BYTES,
            false => mailbox_bytes(job.outline, job.space.cells()),
        };
        let partial_count = match Groups::new(job.member_cells()).count() {
            groups @ 2.. if setup.observes => {
                (job.space.members * groups) as usize * job.outline.observables
            }
            _ => 0,
        };
        Ok(Self {
            common: Pass {
                models: workspace.models.address(),
                model_stride: job.parameter_stride() as u64,
                mailboxes: zeroed(&mut workspace.mailboxes, mailbox_bytes as usize)?,
                timeout_nanoseconds: status::nanoseconds(setup.timeout),
                first_tag: FIRST_TAG,
                tiling: plan.tiling.map(|(tiling, _)| tiling).unwrap_or_default(),
                ..Pass::default()
            },
            arguments: job.arguments(),
            statuses: zeroed(&mut workspace.statuses, QUEUE_DEPTH * STATUS_BYTES)?,
            host_statuses: any(
                &mut workspace.host_statuses,
                Space::Pinned,
                QUEUE_DEPTH * STATUS_BYTES,
            )?,
            staging: any(&mut workspace.staging, Space::Device, staging_bytes)?,
            partials: any(
                &mut workspace.partials,
                Space::Device,
                partial_count * size_of::<Observed>(),
            )?,
            queue: &mut *workspace.queue,
            sm_count: workspace.sm_count,
            setup,
            submitted: 0,
            finished: 0,
        })
    }
}

impl Engine for GpuEngine<'_> {
    fn depth(&self) -> usize {
        QUEUE_DEPTH
    }

    fn cells_address(&self) -> u64 {
        self.setup.field.address()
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

        self.queue.begin(slot)?;
        // SAFETY: the caller vouches for the chunk, and the slot's status and staging are reused
        // only after this slice has finished.
        unsafe {
            self.launch_all(&batch)?;
            self.queue.end(slot, &transfers)
        }
    }

    fn finish(&mut self, slice: &Slice) -> Result<Timing> {
        let Setup { job, route, timeout, .. } = &self.setup;
        let slot = self.finished % QUEUE_DEPTH;
        self.finished += 1;
        let mut timing = self.queue.finish(slot)?;
        if let Route::Direct { seconds_per_byte } = route {
            timing.transfer = Duration::from_secs_f64(seconds_per_byte * slice.bytes as f64);
            timing.compute = timing.compute.saturating_sub(timing.transfer);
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
        self.queue.drain();
    }
}
