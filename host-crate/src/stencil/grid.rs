//! The engine that launches kernels, on a GPU or in the simulator.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, ptr};

use perennial_kernels::Stencil;
use perennial_kernels::grid::status::{Failure, Status};
use perennial_kernels::stencil::engine::{Arguments, MAX_RECORDERS, Pass, Recorder, mailbox_bytes};

use super::Strategy;
use super::engine::{Engine, Job};
use super::plan::Plan;
use super::ring::MAX_STAGED_BYTES;
use super::slice::{Frames, Slice};
use crate::Result;
use crate::machine::{Grid, QUEUE_DEPTH, Queue, Timing, Transfer, status};
use crate::memory::{Allocation, Memory, Space};

/// Tags start just short of wrapping around, so that every run shows that they may.
const FIRST_TAG: u32 = u32::MAX - 8;
const STATUS_BYTES: usize = size_of::<Status>();

/// A loaded model, and the device memory that its runs reuse.
pub struct Workspace {
    pub queue: Box<dyn Queue>,
    mailboxes: Option<Allocation>,
    /// A status for each slot of the queue, and their copies on the host.
    statuses: Option<Allocation>,
    host_statuses: Option<Allocation>,
    /// A chunk for each slot of the queue.
    staging: Option<Allocation>,
}

impl Workspace {
    pub fn new(queue: Box<dyn Queue>) -> Self {
        Self { queue, mailboxes: None, statuses: None, host_statuses: None, staging: None }
    }
}

/// How frames reach the host.
#[derive(Clone, Copy)]
pub enum Route {
    /// The kernel writes them to the device's memory, and they are copied while the next slice runs.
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

pub struct Setup<'a, M: Stencil<1>> {
    pub job: Job<'a, M>,
    pub plan: Plan,
    pub route: Route,
    pub timeout: Duration,
    pub field: &'a mut Allocation,
    /// The second copy of the field, for streaming.
    pub spare: Option<&'a mut Allocation>,
}

pub struct GridEngine<'a, M: Stencil<1>> {
    setup: Setup<'a, M>,
    queue: &'a mut dyn Queue,
    mailboxes: u64,
    statuses: u64,
    host_statuses: u64,
    staging: u64,
    next_tag: u32,
    submitted: usize,
    finished: usize,
}

impl<'a, M: Stencil<1>> GridEngine<'a, M> {
    pub fn new(
        setup: Setup<'a, M>,
        workspace: &'a mut Workspace,
        memory: &Arc<dyn Memory>,
    ) -> Result<Self> {
        let zeroed = |slot: &mut Option<Allocation>, bytes: usize| {
            let allocation = Allocation::reuse(slot, memory, Space::Device, bytes)?;
            allocation.upload(0, &vec![0; bytes]).map(|()| allocation.address())
        };
        let staging_bytes = match setup.route {
            Route::Staged { chunk_bytes } => QUEUE_DEPTH * chunk_bytes.next_multiple_of(8),
            Route::Direct { .. } => 0,
        };
        Ok(Self {
            mailboxes: match setup.plan.strategy {
                Strategy::Streaming => 0,
                _ => zeroed(
                    &mut workspace.mailboxes,
                    mailbox_bytes::<M>(setup.job.cells as u64) as usize,
                )?,
            },
            statuses: zeroed(&mut workspace.statuses, QUEUE_DEPTH * STATUS_BYTES)?,
            host_statuses: Allocation::reuse(
                &mut workspace.host_statuses,
                memory,
                Space::Pinned,
                QUEUE_DEPTH * STATUS_BYTES,
            )?
            .address(),
            staging: Allocation::reuse(
                &mut workspace.staging,
                memory,
                Space::Device,
                staging_bytes,
            )?
            .address(),
            queue: &mut *workspace.queue,
            setup,
            next_tag: FIRST_TAG,
            submitted: 0,
            finished: 0,
        })
    }
}

/// The recorder for a pass that starts after `steps_before` whole steps of the slice, or with the
/// slice if that is `None`.
fn recorder(frames: &Frames, chunk: u64, slice: &Slice, steps_before: Option<u32>) -> Recorder {
    let series = &frames.series;
    let next = steps_before
        .map_or(frames.numbers.start, |steps| (slice.start + u64::from(steps)) / series.every + 1);
    let saturated = |steps: u64| u32::try_from(steps).unwrap_or(u32::MAX);
    Recorder {
        frames: chunk + frames.offset(next) as u64,
        first_cell: series.first_cell as u64,
        cell_stride: series.cell_stride as u64,
        cell_count: series.cell_count as u64,
        due: saturated(next.saturating_mul(series.every) - slice.start),
        every: series.every.min(1 << 31) as u32,
        part_offset: series.part.start as u32,
        part_bytes: series.part.len() as u32,
    }
}

impl<M: Stencil<1>> Engine for GridEngine<'_, M> {
    fn depth(&self) -> usize {
        QUEUE_DEPTH
    }

    unsafe fn submit(&mut self, slice: &Slice, chunk: Option<&mut Allocation>) -> Result<()> {
        let Setup { job, plan, route, timeout, field, spare } = &mut self.setup;
        let slot = self.submitted % QUEUE_DEPTH;
        self.submitted += 1;

        let (status_offset, chunk) =
            ((slot * STATUS_BYTES) as u64, chunk.map_or(0, |chunk| chunk.address()));
        let status = self.statuses + status_offset;
        let mut transfers = vec![Transfer {
            target: self.host_statuses + status_offset,
            source: status,
            bytes: STATUS_BYTES,
        }];
        let mut frames_address = chunk;
        if let (Route::Staged { chunk_bytes }, 1..) = (*route, slice.bytes) {
            frames_address = self.staging + (slot * chunk_bytes.next_multiple_of(8)) as u64;
            transfers.push(Transfer { target: chunk, source: frames_address, bytes: slice.bytes });
        }

        self.queue.begin(slot)?;
        for (first_round, rounds) in job.passes(slice, plan.rounds) {
            let steps_before = (first_round > 0).then(|| first_round / job.colours().count());
            let mut recorders = [Recorder::default(); MAX_RECORDERS];
            for (place, frames) in recorders.iter_mut().zip(&slice.frames) {
                *place = recorder(frames, frames_address, slice, steps_before);
            }
            let pass = Pass {
                source: field.address(),
                target: spare.as_ref().unwrap_or(field).address(),
                cells: job.cells as u64,
                mailboxes: self.mailboxes,
                status,
                timeout_nanoseconds: status::nanoseconds(*timeout),
                slice_step: slice.start,
                first_round,
                rounds,
                first_tag: self.next_tag,
                edge: job.edge,
                recorder_count: slice.frames.len() as u32,
                recorders,
            };
            let arguments =
                Arguments { pass, tables: job.tables, fixed: job.fixed, model: job.model };
            // SAFETY: the plan was made for this kernel, field and number of recorders. The engine
            // borrows all the memory, the caller vouches for the chunk, and passes run in order.
            unsafe {
                self.queue.launch(
                    plan.block,
                    Grid::Resident(plan.blocks),
                    ptr::from_ref(&arguments).cast(),
                )?
            };
            self.next_tag = self.next_tag.wrapping_add(rounds);
            if let Some(spare) = spare {
                mem::swap(*field, *spare);
            }
        }
        // SAFETY: the slot's status and staging are reused only after this slice has finished.
        unsafe { self.queue.end(slot, &transfers) }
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

impl<M: Stencil<1>> Drop for GridEngine<'_, M> {
    fn drop(&mut self) {
        self.queue.drain();
    }
}
