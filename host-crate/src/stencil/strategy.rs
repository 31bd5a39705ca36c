//! The ways to lay a field over a GPU.

use std::fmt;

use perennial_kernels::contract::stencil::Kernel;

/// How a field is laid over a GPU. Every strategy gives the same bits, and a run finds the fastest by
/// trying.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strategy {
    /// Cells stay in registers, and the parts of the model's local half run side by side.
    Team,
    /// Cells stay in registers, one in each thread.
    Resident,
    /// Overlapping tiles, with a cell in each thread, exchange their margins every so many steps.
    Streaming,
    /// Overlapping tiles, with up to 32 cells in a thread's registers, exchange their margins every
    /// so many steps. This suits light cells, and needs small ones.
    Tiled,
    /// A launch for each step, and a thread for each cell. This serves every model and field.
    Direct,
    /// Tiles move along the first axis of a plane or a solid, with up to four steps in flight. This
    /// suits large fields of small cells.
    Marching,
    /// Cells stay in registers, and four SMs each compute a quarter of every cell. This suits a few
    /// thousand cells with a very long step.
    Split,
}

impl Strategy {
    pub(super) fn of(kernel: Kernel) -> Self {
        match kernel {
            Kernel::Team => Self::Team,
            Kernel::Split => Self::Split,
            Kernel::Resident => Self::Resident,
            Kernel::Stream => Self::Streaming,
            Kernel::Fine | Kernel::Coarse => Self::Tiled,
            Kernel::March => Self::Marching,
            _ => Self::Direct,
        }
    }

    /// Whether its kernel takes snapshots of cells as it goes.
    pub(super) fn records(self) -> bool {
        matches!(self, Self::Team | Self::Split | Self::Resident | Self::Streaming)
    }

    /// Whether its tiles take several rounds on their own.
    pub(super) fn overlaps(self) -> bool {
        matches!(self, Self::Streaming | Self::Tiled | Self::Marching)
    }

    pub(super) fn needs_second_copy(self) -> bool {
        self.overlaps() || self == Self::Direct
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
            Self::Marching => "marching",
            Self::Split => "split",
        })
    }
}
