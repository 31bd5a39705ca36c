//! What a stepper keeps on a GPU, or in the simulator, from run to run.

use std::sync::Arc;

use perennial_kernels::ExportedStencil;

use super::kernels;
use super::plan::{Plan, Planner, Request};
use crate::Result;
use crate::machine::{Machine, Queue};
use crate::memory::{Allocation, Memory, Space};

/// A loaded model, and the device memory that its runs reuse.
pub struct Workspace {
    pub(super) queue: Box<dyn Queue>,
    pub(super) sm_count: u32,
    weight: u32,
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
    pub fn load<M: ExportedStencil<D>, const D: usize>(
        machine: &dyn Machine,
        memory: &Arc<dyn Memory>,
        models: &[M],
    ) -> Result<Self> {
        let mut on_device = Allocation::new(memory, Space::Device, size_of_val(models))?;
        on_device.upload(0, bytemuck::cast_slice(models))?;
        Ok(Self {
            queue: machine.load(kernels::program::<M, D>())?,
            sm_count: machine.sm_count(),
            weight: kernels::weight::<M, D>(),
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
    pub fn plan<M: ExportedStencil<D>, const D: usize>(
        &mut self,
        request: Request,
    ) -> Result<Plan> {
        let plan = match self.last_plan {
            Some((last, plan)) if last == request => plan,
            _ => Planner {
                queue: &*self.queue,
                sm_count: self.sm_count,
                weight: self.weight,
                request,
            }
            .choose::<M, D>()?,
        };
        self.last_plan = Some((request, plan));
        Ok(plan)
    }
}
