//! Runs Perennial on the ranks of an MPI communicator. Turn on the feature `mpi`, which needs an MPI
//! library and libclang.
//!
//! ```no_run
//! use perennial::equations::{Equations, laplacian};
//! use perennial_mpi::mpi::{self, Threading};
//!
//! let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts once");
//! perennial_mpi::run(&universe.world(), |ranks| {
//!     let mut heat = Equations::new();
//!     let u = heat.state("u", 0.0);
//!     heat.rate(u, laplacian(u));
//!     heat.observe(u);
//!
//!     let (device, step) = (ranks.device()?, heat.step(0.125)?);
//!     let mut solid = device.states::<f32, 3>(&step, [1024; 3])?;
//!     solid.set_from_fn(u, |cell| f32::from(cell == 0))?;
//!     let mut integrator = device.equations(&step)?;
//!     integrator.run(&mut solid, 1000)?;
//!     let hottest = integrator.observe(&solid)?[0].max;
//!     if ranks.rank() == 0 {
//!         println!("{hottest}");
//!     }
//!     Ok::<(), Box<dyn std::error::Error>>(())
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg(feature = "mpi")]

use std::fmt::Display;

pub use mpi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Equivalence, Source};
use mpi::{Rank, Tag};
use perennial::Ranks;
use perennial::ranks::{Link, Message, Placement};

/// That of a rank's last message. All others have 0.
const LAST: Tag = 1;

/// MPI keeps the order of one rank's messages to another, since they are probed with any tag.
struct Mpi(SimpleCommunicator);

impl Link for Mpi {
    fn send(&self, messages: &[Message<'_>], meanwhile: &mut dyn FnMut()) {
        mpi::request::scope(|scope| {
            let start = |&Message { to, is_last, bytes, .. }| {
                let tag = if is_last { LAST } else { 0 };
                self.0.process_at_rank(to as Rank).immediate_send_with_tag(scope, bytes, tag)
            };
            let requests = Vec::from_iter(messages.iter().map(start));
            meanwhile();
            requests.into_iter().for_each(|request| request.wait_without_status());
        });
    }

    fn probe(&self, from: usize) -> (usize, bool) {
        let status = self.0.process_at_rank(from as Rank).probe();
        (status.count(u8::equivalent_datatype()) as usize, status.tag() == LAST)
    }

    fn receive(&self, from: usize, bytes: &mut [u8]) {
        self.0.process_at_rank(from as Rank).receive_into(bytes);
    }
}

/// Does this rank's `work` with the others of a communicator, which all call this. It returns once all have ended
/// theirs, and fails if any failed or panicked.
///
/// Perennial uses a duplicate of the communicator, and calls MPI only from this thread. It has other threads, so start
/// MPI with at least [`Threading::Funneled`](mpi::Threading::Funneled).
pub fn run<T, E: Display + From<perennial::Error>>(
    communicator: &impl Communicator,
    work: impl FnOnce(Ranks) -> Result<T, E>,
) -> Result<T, E> {
    let (all, node) = (communicator.duplicate(), communicator.split_shared(communicator.rank()));
    let [among_all, on_node] =
        [&all, &node].map(|ranks| [ranks.rank() as usize, ranks.size() as usize]);
    Ranks::over(Mpi(all), Placement::new(among_all, on_node), work)
}
