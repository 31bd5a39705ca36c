//! What a run tells its caller.

use std::fmt;
use std::time::Duration;

use super::{Strategy, Tiles};

/// What a run did, and where its time went. The three stages overlap.
///
/// ```
/// # use starter_kernels::heat::Heat;
/// # let device = perennial::Device::auto()?;
/// # let mut plate = device.field(&[1.0; 64])?.reshape([8, 8])?;
/// let report = device.stencil(&Heat { rate: 0.2 })?.run(&mut plate, 100)?;
/// assert_eq!(report.steps, 100);
/// println!("{:?} a step", report.elapsed / 100);
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The steps taken: all that were asked for, unless the run was stopped.
    pub steps: u64,
    /// The time from the call to its return.
    pub elapsed: Duration,
    /// The time spent stepping.
    pub compute: Duration,
    /// The time spent bringing snapshots to the host.
    pub transfer: Duration,
    /// The time spent in sinks.
    pub sink: Duration,
    /// The fastest way that has been found to lay the field over the GPU; `None` on the CPU.
    pub strategy: Option<Strategy>,
    /// How it was cut, on the CPU or by a strategy whose tiles overlap.
    pub tiles: Option<Tiles>,
}

/// The stage that set a run's pace.
///
/// ```
/// # use perennial::{Bottleneck, Report};
/// let mut report = Report::default();
/// report.sink = std::time::Duration::from_secs(1);
/// assert_eq!(report.bottleneck(), Bottleneck::Sink);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bottleneck {
    /// Stepping: the snapshots cost little or nothing.
    Compute,
    /// The link to the host: take fewer or smaller snapshots.
    Transfer,
    /// The sinks: make them faster, or take fewer snapshots.
    Sink,
}

impl Report {
    /// The stage that took longest.
    pub fn bottleneck(&self) -> Bottleneck {
        if self.sink > self.compute.max(self.transfer) {
            Bottleneck::Sink
        } else if self.transfer > self.compute {
            Bottleneck::Transfer
        } else {
            Bottleneck::Compute
        }
    }
}

impl fmt::Display for Bottleneck {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Compute => "compute",
            Self::Transfer => "transfer",
            Self::Sink => "sink",
        })
    }
}
