//! Work that is split among processes. `perennial-mpi` connects them.
//!
//! Every rank runs the same program. It makes the same calls in the same order on a device that was
//! [split](crate::Device::split), and holds only its share of each field.

mod areas;
mod connection;
mod link;
mod shares;
mod threads;
pub(crate) mod traffic;

use std::fmt::Display;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use bytemuck::Pod;

use crate::{Device, Error, Result, panics};
use connection::Connection;
pub use link::{Link, Message, Placement};
pub(crate) use shares::Shares;

/// The longest message, and the batches of a [funnel](Ranks::funnel).
const MESSAGE_BYTES: usize = 1 << 30;
const BATCH_BYTES: usize = 1 << 20;

/// The processes that share some work, as one of them sees them.
///
/// All ranks make each *collective* call, from the thread on which their work began. If one fails or panics, the
/// others' next such call fails with its message.
///
/// ```
/// use perennial::{Device, Ranks};
/// use starter_kernels::heat::Heat;
///
/// let outcomes = Ranks::on_threads(2, |ranks| {
///     let device = Device::cpu().split(ranks);
///     let mut plate = device.field(&[0.0, 0.0, 0.0, 8.0])?.reshape([2, 2])?;
///     device.stencil(&Heat { rate: 0.25 })?.run(&mut plate, 1)?;
///     assert_eq!(plate.share(), 2 * ranks.rank()..2 * ranks.rank() + 2);
///     plate.to_vec()
/// });
/// assert!(outcomes.into_iter().all(|cells| cells.unwrap() == [0.0, 2.0, 2.0, 4.0]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ranks {
    placement: Placement,
    /// The number of their connection, unless this process is alone.
    connection: Option<u64>,
}

impl Ranks {
    /// This process by itself, which is what a device has until it is split. Any thread may use it.
    pub const ALONE: Self = Self { placement: Placement::new([0, 1], [0, 1]), connection: None };

    /// Does this rank's `work`, and returns once all ranks have ended theirs. It fails if any did.
    pub fn over<T, E: Display + From<Error>>(
        link: impl Link + 'static,
        placement: Placement,
        work: impl FnOnce(Self) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        panics::watch();
        let (number, connection) = Connection::open(Box::new(link), placement);
        let ranks = Self { placement, connection: Some(number) };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(ranks)));
        let failure = connection.close(match &outcome {
            Ok(Ok(_)) => None,
            Ok(Err(error)) => Some(format!("{error:#}")),
            Err(payload) => Some(format!("it panicked {}", panics::describe(&**payload))),
        });
        let value = outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))?;
        failure.map_or(Ok(value), |error| Err(error.into()))
    }

    /// This one's number, from 0.
    pub fn rank(self) -> usize {
        self.placement.rank
    }

    /// How many there are.
    pub fn count(self) -> usize {
        self.placement.count
    }

    /// How many are on this one's node, itself included.
    pub fn on_node(self) -> usize {
        self.placement.on_node
    }

    /// The index of the GPU for this rank's place on its node. With more ranks than GPUs, they share them in turn.
    pub fn gpu_index(self) -> usize {
        self.placement.place % Device::gpu_count().max(1)
    }

    /// That GPU, or the CPU if there is none, [split](Device::split) among these ranks.
    pub fn device(self) -> Result<Device> {
        Ok(Device::or_cpu(Device::gpu_at(self.gpu_index()))?.split(self))
    }

    /// This rank's even share of so many items, which is also its share of a line of so many cells.
    pub fn share(self, len: usize) -> Range<usize> {
        self.boundary(self.rank(), len)..self.boundary(self.rank() + 1, len)
    }

    pub(crate) fn boundary(self, rank: usize, len: usize) -> usize {
        (len as u128 * rank as u128).div_ceil(self.count() as u128) as usize
    }

    pub(crate) fn is_alone(self) -> bool {
        self.connection.is_none()
    }

    /// Sends `messages`, while `meanwhile` receives those of the others.
    pub(crate) fn exchange(
        self,
        messages: &[(usize, &[u8])],
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        Connection::find(self.connection)?.exchange(messages, meanwhile)
    }

    /// Fills `bytes` with the next message `from` a rank.
    pub(crate) fn receive(self, from: usize, bytes: &mut [u8]) -> Result<()> {
        Connection::find(self.connection)?.receive(from, bytes)
    }

    /// Ends all ranks' work, after an `error` that has left this one out of step with them.
    pub(crate) fn abandon(self, error: &dyn std::error::Error) {
        if let Ok(connection) = Connection::find(self.connection) {
            connection.abandon(error);
        }
    }

    /// Collective: every rank's `item`, in their order.
    pub fn each<T: Pod>(self, item: T) -> Result<Vec<T>> {
        self.gather_known(&[item], &vec![1; self.count()])
    }

    /// Collective: whether a `condition` holds on any rank.
    pub fn any(self, condition: bool) -> Result<bool> {
        Ok(self.each(u8::from(condition))?.contains(&1))
    }

    /// Collective: the `items` of one rank after the other.
    pub fn gather<T: Pod>(self, items: &[T]) -> Result<Vec<T>> {
        self.gather_known(items, &self.each(items.len())?)
    }

    /// By Bruck's method: in each round a rank doubles what it has of those after it.
    fn gather_known<T: Pod>(self, items: &[T], lens: &[usize]) -> Result<Vec<T>> {
        let (rank, count, mut all) = (self.rank(), self.count(), items.to_vec());
        let of = |first: usize, ranks: usize| -> usize {
            (first..first + ranks).map(|other| lens[other % count]).sum()
        };
        for distance in (0..).map(|round| 1 << round).take_while(|&distance| distance < count) {
            let (ranks, held) = (distance.min(count - distance), all.len());
            all.resize(held + of(rank + distance, ranks), T::zeroed());
            let (old, new) = all.split_at_mut(held);
            let sent = bytemuck::cast_slice(&old[..of(rank, ranks)]).chunks(MESSAGE_BYTES);
            let messages =
                Vec::from_iter(sent.map(|bytes| ((rank + count - distance) % count, bytes)));
            self.exchange(&messages, || {
                let mut parts = bytemuck::cast_slice_mut(new).chunks_mut(MESSAGE_BYTES);
                parts.try_for_each(|bytes| self.receive((rank + distance) % count, bytes))
            })?;
        }
        all.rotate_right(of(0, rank));
        Ok(all)
    }

    /// Collective: gives rank 0's `take` the items of one rank after the other, a batch at a time, so that nobody
    /// holds them all. This rank has `len`, which `fill` writes from an index on.
    ///
    /// If `take` fails, only rank 0 returns that error, and the ranks can go on.
    pub fn funnel<T: Pod, E: From<Error>>(
        self,
        len: usize,
        mut fill: impl FnMut(usize, &mut [T]) -> Result<()>,
        mut take: impl FnMut(&[T]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (lens, most, mut taken) =
            (self.each(len)?, BATCH_BYTES.div_ceil(size_of::<T>()), Ok(()));
        let (own, mut batch) = (self.rank(), Vec::new());
        for (rank, len) in lens.into_iter().enumerate().filter(|&(rank, _)| own == 0 || rank == own)
        {
            for start in (0..len).step_by(most) {
                batch.resize(most.min(len - start), T::zeroed());
                match rank == own {
                    true => fill(start, &mut batch).inspect_err(|error| self.abandon(error))?,
                    false => self.receive(rank, bytemuck::cast_slice_mut(&mut batch))?,
                }
                match own {
                    0 => taken = taken.and_then(|()| take(&batch)),
                    _ => self.exchange(&[(0, bytemuck::cast_slice(&batch))], || Ok(()))?,
                }
            }
        }
        taken
    }

    /// Collective: the CRC-32 of the `bytes` of one rank after the other.
    pub fn crc32(self, bytes: &[u8]) -> Result<u32> {
        let mut all = crc32fast::Hasher::new();
        for [crc, len] in self.each([crc32fast::hash(bytes).into(), bytes.len() as u64])? {
            all.combine(&crc32fast::Hasher::new_with_initial_len(crc as u32, len));
        }
        Ok(all.finalize())
    }
}
