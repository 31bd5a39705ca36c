//! What a stepper keeps on a GPU, or in the simulator, from run to run.

use std::sync::Arc;

use super::plan::{Plan, Planner, Request};
use crate::Result;
use crate::machine::{Machine, Queue};
use crate::memory::{Allocation, Memory, Space};
use crate::stencil::description::Description;
use crate::stencil::job::Job;

/// A loaded model, and the device memory that its runs reuse.
pub struct Workspace {
    pub(super) queue: Box<dyn Queue>,
    pub(super) sm_count: u32,
    step_instructions: u32,
    last_plan: Option<(Request, Plan)>,
    pub(super) models: Allocation,
    pub(super) mailboxes: Option<Allocation>,
    /// A status for each slot of the queue, and their copies on the host.
    pub(super) statuses: Option<Allocation>,
    pub(super) host_statuses: Option<Allocation>,
    /// A chunk for each slot of the queue.
    pub(super) staging: Option<Allocation>,
    /// The observables of each group of cells.
    pub(super) partials: Option<Allocation>,
}

impl Workspace {
    pub fn load(
        machine: &dyn Machine,
        memory: &Arc<dyn Memory>,
        model: Description,
        parameters: &[u8],
    ) -> Result<Self> {
        let mut on_device = Allocation::new(memory, Space::Device, parameters.len())?;
        on_device.upload(0, parameters)?;
        Ok(Self {
            queue: machine.load(model.program)?,
            sm_count: machine.sm_count(),
            step_instructions: model.step_instructions,
            last_plan: None,
            models: on_device,
            mailboxes: None,
            statuses: None,
            host_statuses: None,
            staging: None,
            partials: None,
        })
    }

    /// Planning takes longer than a short run, so the last plan is kept.
    pub fn plan(&mut self, job: &Job<'_>, request: Request) -> Result<Plan> {
        let plan = match self.last_plan {
            Some((last, plan)) if last == request => plan,
            _ => Planner {
                queue: &*self.queue,
                sm_count: self.sm_count,
                name: job.name,
                model: job.outline,
                step_instructions: self.step_instructions,
                request,
            }
            .choose()?,
        };
        self.last_plan = Some((request, plan));
        Ok(plan)
    }
}
