//! What a stepper keeps on a GPU, or in the simulator, from run to run.

use std::sync::Arc;

use super::cost::Costs;
use super::plan::Request;
use super::planner::Planner;
use super::trial::Trial;
use crate::Result;
use crate::machine::{Machine, Queue};
use crate::memory::{Allocation, Memory, Space};
use crate::stencil::description::Description;
use crate::stencil::job::Job;

/// The requests whose trials are remembered.
const MOST_TRIALS: usize = 8;

/// A loaded model, and the device memory that its runs reuse.
pub struct Workspace {
    pub(super) queue: Box<dyn Queue>,
    pub(super) sm_count: u32,
    step_instructions: u32,
    is_timed: bool,
    /// That of the latest run is first.
    pub(super) trials: Vec<Trial>,
    pub(super) models: Allocation,
    /// A plan's mailboxes or flags.
    pub(super) signals: Option<Allocation>,
    /// What those have counted, unless the last run failed.
    pub(super) counts: Option<Counts>,
    /// A status for each slot of the queue, and their copies on the host.
    pub(super) statuses: Option<Allocation>,
    pub(super) host_statuses: Option<Allocation>,
    /// A chunk for each slot of the queue.
    pub(super) staging: Option<Allocation>,
    /// The observables of each group of cells.
    pub(super) partials: Option<Allocation>,
}

/// How far the signals of one of the latest trial's plans have got. They count on from run to run.
#[derive(Clone, Copy)]
pub struct Counts {
    pub plan: usize,
    pub tag: u32,
    pub time_blocks: u64,
}

fn on_device(memory: &Arc<dyn Memory>, bytes: &[u8]) -> Result<Allocation> {
    let mut allocation = Allocation::new(memory, Space::Device, bytes.len())?;
    allocation.upload(0, bytes).map(|()| allocation)
}

impl Workspace {
    pub fn load(
        machine: &dyn Machine,
        memory: &Arc<dyn Memory>,
        model: Description,
        parameters: &[u8],
    ) -> Result<Self> {
        Ok(Self {
            models: on_device(memory, parameters)?,
            queue: machine.load(model.program)?,
            sm_count: machine.sm_count(),
            step_instructions: model.step_instructions,
            is_timed: machine.properties().is_some(),
            trials: Vec::new(),
            signals: None,
            counts: None,
            statuses: None,
            host_statuses: None,
            staging: None,
            partials: None,
        })
    }

    pub fn set_parameters(&mut self, memory: &Arc<dyn Memory>, parameters: &[u8]) -> Result<()> {
        match parameters.len() <= self.models.bytes() {
            true => self.models.upload(0, parameters),
            false => on_device(memory, parameters).map(|models| self.models = models),
        }
    }

    /// Whether the likeliest plan of the latest request has the cells in columns.
    pub fn prefers_columns(&self) -> bool {
        self.trials[0].plan(0).in_columns
    }

    /// Makes the trial for a request the latest, and says whether it needs a second copy of the field.
    pub fn prepare(&mut self, job: &Job<'_>, request: Request) -> Result<bool> {
        match self.trials.iter().position(|trial| trial.request == request) {
            Some(0) => return Ok(self.trials[0].needs_second_copy()),
            Some(older) => self.trials[..=older].rotate_right(1),
            None => {
                let (sm_count, step_instructions) = (self.sm_count, self.step_instructions);
                let costs = Costs { sm_count, model: job.outline, step_instructions, request };
                let plans = Planner::new(&*self.queue, costs).plans(job.name)?;
                self.trials.truncate(MOST_TRIALS - 1);
                self.trials.insert(0, Trial::new(request, plans, self.is_timed));
            }
        }
        self.counts = None;
        Ok(self.trials[0].needs_second_copy())
    }
}
