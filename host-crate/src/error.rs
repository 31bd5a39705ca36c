//! Everything that can go wrong, each with its cause and a remedy.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

/// The result of a call into this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Whatever a sink of snapshots fails with.
pub type SinkError = Box<dyn std::error::Error + Send + Sync>;

const DESERTION: &str = "whose threads are late, or do not make the same calls on the grid";

/// Why a call failed.
///
/// ```
/// # use perennial::{Device, Error};
/// let error = Device::cpu().field(&[0.0; 5])?.reshape([2, 3]).unwrap_err();
/// assert!(matches!(error, Error::Argument { .. }));
/// assert!(error.to_string().starts_with("5 cells do not make the shape [2, 3]"));
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// A GPU was asked for, and none can be used.
    #[error("no GPU: {reason}")]
    #[non_exhaustive]
    NoGpu { reason: String },

    /// The model's GPU code is missing, or does not suit this GPU or this program.
    #[error("cannot load `{model}`: {reason}")]
    #[non_exhaustive]
    Load { model: &'static str, reason: String },

    /// The CUDA driver returned an error code.
    #[error(
        "the CUDA driver failed in {call} with code {code} ({description}); check `nvidia-smi`"
    )]
    #[non_exhaustive]
    Driver { call: &'static str, code: u32, description: String },

    /// An allocation does not fit.
    #[error(
        "out of {place} memory: {requested_bytes} bytes are needed and {free_bytes} are free; \
         use a smaller size"
    )]
    #[non_exhaustive]
    OutOfMemory { place: &'static str, requested_bytes: u128, free_bytes: u64 },

    /// The arguments of a call cannot be used. Nothing has run.
    #[error("{reason}")]
    #[non_exhaustive]
    Argument { reason: String },

    /// The model panicked. The detail starts with the file and the line.
    #[error("the model `{model}` panicked {detail}")]
    #[non_exhaustive]
    Panicked { model: &'static str, detail: String },

    /// The model's `is_valid` rejected a cell: the earliest, and of those the first.
    #[error("cell {cell} is not valid after step {step}; check the parameters of `{model}`")]
    #[non_exhaustive]
    InvalidCell { model: &'static str, step: u64, cell: usize },

    /// A state of equations turned non-finite or left its range: the earliest, and of those the first.
    #[error(
        "`{name}` of cell {cell} is not finite{} after step {step}; shorten the step, or check the equations",
        if *range == (f64::NEG_INFINITY..=f64::INFINITY) { String::new() } else { format!(" or not within {range:?}") }
    )]
    #[non_exhaustive]
    InvalidState { name: String, range: RangeInclusive<f64>, step: u64, cell: usize },

    /// A scratch's own rollback left it changed. `second` is `None` if that was after `first`.
    #[error(
        "the rollback of `{model}` did not restore its scratch after item {first}{}; \
         make it undo every change since the mark",
        second.map_or(String::new(), |second| format!(" was paired with {second}"))
    )]
    #[non_exhaustive]
    Rollback { model: &'static str, first: u32, second: Option<u32> },

    /// A block waited too long for other blocks, a slot or a task.
    #[error(
        "block {block} of `{model}` waited more than {timeout:?} for {}; \
         if their work can take that long, raise `timeout`",
        match (missing_block, missing_count) {
            (None, _) => "other threads".to_owned(),
            (Some(first), ..=1) => format!("block {first}, {DESERTION}"),
            (Some(first), count) => format!("block {first} and {} more, {DESERTION}", count - 1),
        }
    )]
    #[non_exhaustive]
    TimedOut {
        model: &'static str,
        block: u32,
        timeout: Duration,
        /// At a barrier or a reduction of the grid, a block that had not come.
        missing_block: Option<u32>,
        /// How many such blocks it knows of.
        missing_count: u32,
    },

    /// The simulator found a mistake in a kernel. The report names the threads and their lines.
    #[error("`{model}` has {report}\nnote: `Device::simulator({seed})` replays this")]
    #[non_exhaustive]
    Defect { model: &'static str, seed: u64, report: String },

    /// A checkpoint cannot be saved, or is damaged, or is of a run with other parameters.
    #[error("cannot {verb} the checkpoint {}: {reason}", path.display())]
    #[non_exhaustive]
    Checkpoint { verb: &'static str, path: PathBuf, reason: String },

    /// One of the [`Ranks`](crate::Ranks) failed, and so none can go on.
    #[error("rank {rank} failed: {reason}")]
    #[non_exhaustive]
    Rank { rank: usize, reason: String },

    /// A sink of snapshots failed or panicked.
    #[error("a sink of snapshots failed")]
    Sink(#[source] SinkError),

    /// A run failed part-way through this field, pool, queue or channel, which is now in no defined
    /// state.
    #[error("a run that failed left this field, pool, queue or channel unfinished; make a new one")]
    Spoiled,
}

/// Refuses a call for a mistake in equations or in their values. With `From` for this, closures in users'
/// programs would need the type of their error spelled out.
pub(crate) fn refused(mistake: perennial_equations::Error) -> Error {
    Error::Argument { reason: mistake.to_string() }
}

/// Refuses a call unless `condition` holds.
pub(crate) fn require(condition: bool, reason: impl FnOnce() -> String) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Argument { reason: reason() }) }
}
