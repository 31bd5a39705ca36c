//! The ways to lay a field over a GPU.

use std::fmt;

/// How a field is laid over a GPU. Every strategy gives the same bits.
///
/// The first three serve a lone line. They suit heavy cells, and take snapshots as they go.
///
/// ```
/// # use perennial::Strategy;
/// # use starter_kernels::heat::Heat;
/// # let device = perennial::Device::simulator(0);
/// # let mut plate = device.field(&[1.0; 64])?.reshape([8, 8])?;
/// let mut stepper = device.stencil(&Heat { rate: 0.2 })?.strategy(Strategy::Direct);
/// assert_eq!(stepper.run(&mut plate, 3)?.strategy, Some(Strategy::Direct));
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// Cells stay in registers, and the parts of the model's local half run side by side.
    Team,
    /// Cells stay in registers, one in each thread.
    Resident,
    /// Tiles of a cell to a thread pass through the GPU, a few steps at a time.
    Streaming,
    /// Overlapping tiles, with up to 32 cells in a thread's registers, exchange their margins every
    /// so many steps. This suits light cells, and needs small ones.
    Tiled,
    /// A launch for each step, and a thread for each cell. This serves every model and field.
    Direct,
}

impl Strategy {
    pub(super) fn serves_lines_alone(self) -> bool {
        matches!(self, Self::Team | Self::Resident | Self::Streaming)
    }

    pub(super) fn needs_second_copy(self) -> bool {
        !matches!(self, Self::Team | Self::Resident)
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Team => "team",
            Self::Resident => "resident",
            Self::Streaming => "streaming",
            Self::Tiled => "tiled",
            Self::Direct => "direct",
        })
    }
}
