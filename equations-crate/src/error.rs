//! Why equations cannot be used.

/// A mistake in a system of equations. Nothing has run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Error {
    reason: String,
}

impl Error {
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into() }
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Refuses unless `condition` holds.
pub(crate) fn require(condition: bool, reason: impl FnOnce() -> String) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::new(reason())) }
}
