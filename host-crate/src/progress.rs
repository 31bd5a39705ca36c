//! How a long run reports, and is stopped.

use std::ops::ControlFlow;

/// How far a run has come: in pairs for a search or a descent, and otherwise in steps.
///
/// ```
/// # use std::ops::ControlFlow;
/// # use starter_kernels::heat::Heat;
/// # let device = perennial::Device::auto()?;
/// # let mut plate = device.field(&[1.0; 64])?.reshape([8, 8])?;
/// let mut stepper = device.stencil(&Heat { rate: 0.2 })?.on_progress(|progress| {
///     if progress.done < 5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
/// });
/// assert!(stepper.run(&mut plate, 1 << 60)?.steps < 1 << 60);
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What this run has done.
    pub done: u64,
    /// What it was asked for.
    pub total: u64,
}

impl Progress {
    /// For a loop of one's own that reports as a run does.
    pub fn new(done: u64, total: u64) -> Self {
        Self { done, total }
    }
}

pub(crate) type OnProgress<'a> = Box<dyn FnMut(Progress) -> ControlFlow<()> + Send + 'a>;
