//! The passes of a slab, each an ordinary launch over some of its layers.

use std::ops::Range;
use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use perennial_kernels::contract::status::{Failure, Status};
use perennial_kernels::contract::stencil::{CellTables, Groups, Pass, Recorder};

use super::plan::Plan;
use super::{STATUS_BYTES, Workspace, launches};
use crate::machine::{Block, Grid, status};
use crate::memory::{Allocation, Space};
use crate::stencil::engine::{Copies, Settled};
use crate::stencil::job::{Arguments, Job};
use crate::stencil::slice::Parts;
use crate::stencil::split::{Passes, Time};
use crate::{Device, Result};

/// Plans are tried on passes whose results are dropped, so they get one step in this many.
const TRIAL_SHARE: u64 = 16;

pub struct GpuPasses<'a> {
    job: Job<'a>,
    workspace: &'a mut Workspace,
    timeout: Duration,
    plan: Plan,
    arguments: Arguments,
    /// What all launches share.
    common: Pass,
}

impl<'a> GpuPasses<'a> {
    /// The workspace has been prepared for the run.
    pub fn new(
        job: Job<'a>,
        (device, workspace): (&Device, &'a mut Workspace),
        timeout: Duration,
        in_columns: bool,
    ) -> Result<Self> {
        let status = Allocation::reuse(
            &mut workspace.statuses,
            &device.memory,
            Space::Device,
            STATUS_BYTES,
        )?;
        status.zero(STATUS_BYTES)?;
        let (space, model) = (&job.space, job.outline);
        let [cells, layers] = [job.member_cells(), space.shape[3 - model.dimensions]];
        let whole = layers.wrapping_add_signed(space.window.lacking);
        let cell_tables = match u64::try_from(space.window.origin) {
            Ok(origin) if origin + layers <= whole && !model.is_masked => {
                CellTables::new(&job.tables, cells / layers * whole)
                    .counted_from(cells / layers * origin)
            }
            _ => CellTables::default(),
        };
        let common = Pass {
            pitches: job.pitches(in_columns),
            has_constants: true,
            models: workspace.models.address(),
            status: status.address(),
            timeout_nanoseconds: status::nanoseconds(timeout),
            cell_tables,
            ..Pass::default()
        };
        let trial = &mut workspace.trials[0];
        trial.keep_to(in_columns);
        Ok(Self {
            plan: trial.plan(trial.best()),
            arguments: job.arguments(),
            job,
            workspace,
            timeout,
            common,
        })
    }

    unsafe fn launch(&mut self, (block, grid): (Block, Grid), pass: Pass) -> Result<()> {
        self.arguments.set_pass(pass);
        // SAFETY: the caller meets the kernel's conditions.
        unsafe { self.workspace.queue.launch(block, grid, self.arguments.as_ptr()) }
    }

    /// Waits for all launches, and leaves the status as new.
    fn take_status(&mut self) -> Result<Status> {
        let mut status = Status::zeroed();
        self.workspace.queue.wait()?;
        if let Some(own) = &mut self.workspace.statuses {
            own.download(0, bytemuck::bytes_of_mut(&mut status))?;
            if status.failure().is_some() {
                own.zero(STATUS_BYTES)?;
            }
        }
        Ok(status)
    }
}

impl Passes for GpuPasses<'_> {
    unsafe fn tune(
        &mut self,
        copies: Copies,
        span: Range<u64>,
        start: u64,
        steps: u64,
    ) -> Result<u32> {
        let (mut left, step_rounds) = (steps / TRIAL_SHARE, u64::from(self.job.step_rounds()));
        while let Some(attempt) = self.workspace.trials[0].next(left, left).filter(|_| left > 0) {
            self.plan = self.workspace.trials[0].plan(attempt.number);
            let (began, rounds) =
                (Instant::now(), u64::from(self.plan.rounds).min(steps * step_rounds));
            let passes = (attempt.steps * step_rounds).div_ceil(rounds);
            for _ in 0..passes {
                // SAFETY: the caller's facts.
                unsafe {
                    self.pass(
                        copies,
                        span.clone(),
                        Time { slice_step: start, rounds: 0 },
                        rounds as u32,
                    )?
                };
            }
            // The run itself will come to any failure again.
            self.take_status()?;
            let seconds = began.elapsed().as_secs_f64() * (attempt.steps * step_rounds) as f64
                / (passes * rounds) as f64;
            self.workspace.trials[0].learn(attempt.steps, seconds, Some((attempt, 0.0)));
            left -= attempt.steps.min(left);
        }
        let trial = &self.workspace.trials[0];
        self.plan = trial.plan(trial.best());
        Ok(self.plan.rounds)
    }

    unsafe fn pass(
        &mut self,
        copies: Copies,
        span: Range<u64>,
        time: Time,
        rounds: u32,
    ) -> Result<()> {
        let (plan, model) = (self.plan, self.job.outline);
        let tiling = plan.tiling.within(self.job.slab_axis(), span, [rounds, model.radius]);
        let grid = match plan.grid {
            Grid::Resident(most) => Grid::Ordinary(most.min(tiling.tiles)),
            Grid::Ordinary(_) => Grid::Ordinary(tiling.tiles),
        };
        let pass = Pass {
            source: copies.field,
            target: copies.spare,
            slice_step: time.slice_step,
            first_round: time.rounds,
            rounds,
            tiling,
            ..self.common
        };
        // SAFETY: the caller's facts. The pass is one time block, so no block waits for another.
        unsafe { self.launch((plan.block, grid), pass) }
    }

    unsafe fn gather(&mut self, field: u64, parts: &Parts, frame: u64) -> Result<()> {
        let (mut pass, recorder) =
            (Pass { source: field, ..self.common }, Recorder { frames: frame, ..parts.recorder() });
        pass.recorders[0] = recorder;
        // SAFETY: the caller's facts.
        unsafe {
            self.launch(
                launches::gathering(self.job.outline, &recorder, self.workspace.sm_count),
                pass,
            )
        }
    }

    unsafe fn observe(&mut self, field: u64, groups: Groups, step: u64, frame: u64) -> Result<()> {
        let pass = Pass { source: field, target: frame, slice_step: step, groups, ..self.common };
        // SAFETY: the caller's facts, and each group has a warp.
        unsafe { self.launch(launches::observing(self.job.outline, groups.count()), pass) }
    }

    fn wait(&mut self) -> Result<()> {
        self.workspace.queue.wait()
    }

    fn finish(&mut self, slice_step: u64) -> Result<()> {
        let status = self.take_status()?;
        if let Some(Failure::Invalid { step, cell }) = status.failure() {
            return Err(self.job.invalid(slice_step + step, cell as usize));
        }
        status::check(&status, self.job.name, self.timeout)
    }

    fn settled(&self, address: u64) -> Settled {
        Settled { address, strategy: Some(self.plan.strategy()), tiles: self.plan.tiles() }
    }
}

impl Drop for GpuPasses<'_> {
    fn drop(&mut self) {
        self.workspace.queue.drain();
    }
}
