//! What can go wrong with a model of a heart.

/// The result of a call into this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model's file cannot be used.
    #[error(transparent)]
    File(#[from] perennial_cellml::Error),
    /// A name, a value or a step does not suit the model.
    #[error("{0}")]
    Model(String),
    /// A run failed.
    #[error(transparent)]
    Run(#[from] perennial::Error),
    /// The search for a step, or the pacing before a run, was told to stop.
    #[error("interrupted")]
    Interrupted,
}

impl From<perennial::equations::Error> for Error {
    fn from(error: perennial::equations::Error) -> Self {
        Self::Model(error.to_string())
    }
}
