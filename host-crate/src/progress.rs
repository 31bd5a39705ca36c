//! How a long run reports, and is stopped.

use std::ops::ControlFlow;

/// How far a run has come: in pairs for a search, and otherwise in steps.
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
