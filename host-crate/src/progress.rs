//! How a long run reports, and is stopped.

use std::ops::ControlFlow;

/// How far a run has come: in steps for a stencil, and in pairs for a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What this run has done.
    pub done: u64,
    /// What it was asked for.
    pub total: u64,
}

pub(crate) type OnProgress<'a> = Box<dyn FnMut(Progress) -> ControlFlow<()> + Send + 'a>;
