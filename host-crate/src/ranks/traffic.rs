//! Moving bytes between the devices of ranks, through pinned memory.
//!
//! What one rank sends another is cut into pieces. While the link carries one piece, the device copies the next to
//! the host and the one before from it. So each side needs room for only two, which stay in the CPU's cache.
//!
//! Where two ranks share an [area](super::areas), all is one piece there. An empty message says that it has been
//! written, and another that it has been read.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::{iter, slice};

use super::areas::Areas;
use super::{Ranks, Shares};
use crate::Result;
use crate::memory::{Allocation, Memory, Space};

/// The size of a piece for a GPU, and for a CPU. That works between sending and receiving, and so needs all to be on
/// its way at once.
const PIECE_BYTES: [usize; 2] = [1 << 20, 64 << 20];

/// How often, and between what, bytes travel. All ranks agree on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Once,
    /// Ghosts, if some rank is a CPU.
    Cpus,
    /// Ghosts, for which it pays to share areas.
    Gpus,
}

/// Where bytes pass through the host.
#[derive(Default)]
pub struct Staging {
    own: Option<Allocation>,
    areas: Areas,
}

/// Addresses on the device, in the order in which their bytes travel.
#[derive(Default)]
struct Stream(Vec<Range<u64>>);

impl Stream {
    fn bytes(&self) -> usize {
        self.0.iter().map(|run| (run.end - run.start) as usize).sum()
    }

    /// The address and the length of each run of some of its `bytes`.
    fn runs(&self, bytes: Range<usize>) -> impl Iterator<Item = (u64, usize)> {
        let starts = self.0.iter().scan(0, |end, run| {
            let start = std::mem::replace(end, *end + (run.end - run.start) as usize);
            Some((run.start, start..*end))
        });
        starts.filter_map(move |(address, run)| {
            let (start, end) = (run.start.max(bytes.start), run.end.min(bytes.end));
            (start < end).then(|| (address + (start - run.start) as u64, end - start))
        })
    }
}

/// What this rank sends and receives, by the other rank.
pub struct Traffic {
    ranks: Ranks,
    streams: [BTreeMap<usize, Stream>; 2],
}

/// A stream, with the room for two of its pieces.
struct Lane<'a> {
    peer: usize,
    stream: &'a Stream,
    bytes: usize,
    piece_bytes: usize,
    room: u64,
    is_shared: bool,
}

impl Lane<'_> {
    /// The bytes of the stream that a piece has, and their address on the host.
    fn piece(&self, number: usize) -> (Range<usize>, u64) {
        let [start, end] = [number, number + 1].map(|at| self.bytes.min(at * self.piece_bytes));
        (start..end, self.room + (number % 2 * self.piece_bytes) as u64)
    }

    /// Gives `copy` each run of a piece: its address on the device, that on the host, and its length.
    fn copy(
        &self,
        number: usize,
        mut copy: impl FnMut(u64, u64, usize) -> Result<()>,
    ) -> Result<()> {
        let (bytes, mut host) = self.piece(number);
        self.stream.runs(bytes).try_for_each(|(device, len)| {
            host += len as u64;
            copy(device, host - len as u64, len)
        })
    }
}

impl Traffic {
    /// That which gives each rank the items that it `wants`, as [`Shares::cut`] counts them. `source` has the addresses
    /// of some items of this rank's share, and `target` those for items that it wants.
    pub fn new<Runs: IntoIterator<Item = Range<u64>>>(
        shares: &Shares,
        wants: impl Fn(usize) -> [Range<i64>; 2],
        source: impl Fn(Range<usize>) -> Runs,
        target: impl Fn(Range<i64>) -> Runs,
    ) -> Self {
        let (ranks, [mut sent, mut received]) =
            (shares.ranks, <[BTreeMap<usize, Stream>; 2]>::default());
        for (rank, wanted) in
            (0..ranks.count()).flat_map(|rank| iter::repeat(rank).zip(wants(rank)))
        {
            shares.cut(wanted, |items, owner, first| {
                if owner == ranks.rank() {
                    let len = (items.end - items.start) as usize;
                    sent.entry(rank).or_default().0.extend(source(first..first + len));
                }
                if rank == ranks.rank() {
                    received.entry(owner).or_default().0.extend(target(items));
                }
            });
        }
        Self { ranks, streams: [sent, received] }
    }

    /// Collective: those of what is sent, and of what is received.
    fn lanes(
        &self,
        (memory, staging): (&Arc<dyn Memory>, &mut Staging),
        route: Route,
    ) -> Result<[Vec<Lane<'_>>; 2]> {
        let piece_bytes = PIECE_BYTES[usize::from(route == Route::Cpus)];
        let mut lanes = self.streams.each_ref().map(|streams| {
            Vec::from_iter(streams.iter().map(|(&peer, stream)| Lane {
                peer,
                stream,
                bytes: stream.bytes(),
                piece_bytes,
                room: 0,
                is_shared: false,
            }))
        });
        if route == Route::Gpus {
            let sizes =
                |lanes: &Vec<Lane<'_>>| lanes.iter().map(|lane| (lane.peer, lane.bytes)).collect();
            staging.areas.agree(self.ranks, memory, lanes.each_ref().map(sizes))?;
            for (side, lanes) in lanes.iter_mut().enumerate() {
                for lane in lanes.iter_mut().filter(|lane| lane.bytes > 0) {
                    if let Some(room) = staging.areas.address(side, lane.peer, lane.bytes) {
                        *lane = Lane { piece_bytes: lane.bytes, room, is_shared: true, ..*lane };
                    }
                }
            }
        }
        let room_for =
            |lane: &Lane<'_>| if lane.is_shared { 0 } else { lane.bytes.min(2 * piece_bytes) };
        let bytes = lanes.iter().flatten().map(room_for).sum();
        let mut next = Allocation::reuse(&mut staging.own, memory, Space::Pinned, bytes)?.address();
        for lane in lanes.iter_mut().flatten().filter(|lane| !lane.is_shared) {
            lane.room = next;
            next += room_for(lane) as u64;
        }
        Ok(lanes)
    }

    /// Collective: moves the bytes. `meanwhile` is called while the first are on their way.
    ///
    /// # Safety
    /// The addresses are of this `memory`. Nobody writes the sources or uses the targets until this returns.
    pub unsafe fn carry(
        &self,
        (memory, staging): (&Arc<dyn Memory>, &mut Staging),
        route: Route,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let [sent, received] = self.lanes((memory, staging), route)?;
        let pieces =
            sent.iter().chain(&received).map(|lane| lane.bytes.div_ceil(lane.piece_bytes)).max();
        // SAFETY: the caller vouches for the device's side. A lane's room is its own, and a piece's place there is
        // written again only two pieces later, after a wait for all copies. An area is read only between its messages.
        unsafe {
            let download = |number: usize| {
                let copy = |device, host, len| memory.start_download(host, device, len);
                sent.iter().try_for_each(|lane| lane.copy(number, copy))
            };
            let upload = |number: usize| {
                let copy = |device, host, len| memory.start_upload(device, host, len);
                received.iter().try_for_each(|lane| lane.copy(number, copy))
            };
            let on_host = |lane: &Lane<'_>, number: usize| {
                let (bytes, address) = lane.piece(number);
                let len = if lane.is_shared { 0 } else { bytes.len() };
                (!bytes.is_empty()).then_some((lane.peer, address as *mut u8, len))
            };
            let (mut meanwhile, last) = (Some(meanwhile), pieces.unwrap_or(1) - 1);
            let carry = |number: usize| {
                memory.await_copies()?;
                download(number + 1)?;
                number.checked_sub(1).map_or(Ok(()), upload)?;
                let messages = sent.iter().filter_map(|lane| on_host(lane, number));
                let messages =
                    messages.map(|(to, first, len)| (to, slice::from_raw_parts(first, len)));
                self.ranks.exchange(&Vec::from_iter(messages), || {
                    meanwhile.take().map_or(Ok(()), |work| work())?;
                    received.iter().filter_map(|lane| on_host(lane, number)).try_for_each(
                        |(from, first, len)| {
                            self.ranks.receive(from, slice::from_raw_parts_mut(first, len))
                        },
                    )
                })
            };
            let outcome = download(0)
                .and_then(|()| (0..=last).try_for_each(carry))
                .and_then(|()| upload(last));
            let awaited = memory.await_copies();
            outcome.and(awaited)?;
        }
        let read = received.iter().filter(|lane| lane.is_shared).map(|lane| (lane.peer, &[][..]));
        self.ranks.exchange(&Vec::from_iter(read), || {
            let mut written = sent.iter().filter(|lane| lane.is_shared);
            written.try_for_each(|lane| self.ranks.receive(lane.peer, &mut []))
        })
    }
}
