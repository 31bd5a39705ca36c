//! Resuming the threads of some blocks in a seeded random order, until they have finished or never
//! will.
//!
//! Threads that have just met mostly go on in a *burst*, before all others and warp by warp, which
//! keeps their stacks in the cache. A thread leaves its burst at an atomic access.

use std::mem::{self, discriminant};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use corosensei::CoroutineResult;

use super::clock::{Agent, Id};
use super::stuck::{self, State};
use super::thread::{Pause, Thread, World};
use super::{Defect, Failure, Shape};
use crate::platform::WARP_SIZE;
use crate::platform::driver::Request;

const LANES: usize = WARP_SIZE as usize;
/// Threads that only poll for so many turns, while no memory changes, are taken to be stuck. A turn
/// is a nanosecond of the kernel's clock.
const STUCK_TURNS: u64 = 1 << 20;

/// Of so many meetings, one is followed by no burst, so that every order can still occur.
const BURST_ODDS: u32 = 16;

/// The threads that meet at a barrier or a shuffle.
#[derive(Clone)]
struct Group {
    alive: usize,
    waiting: Vec<usize>,
    /// The first that returned from the kernel.
    returned: Option<usize>,
}

pub struct Scheduler<'a> {
    shape: Shape,
    running: Range<u32>,
    world: &'a World,
    random: &'a mut fastrand::Rng,
    turns: &'a mut u64,
    states: Vec<State>,
    /// When each thread last polled, or met one that had.
    polled: Vec<u64>,
    blocks: Vec<Group>,
    /// Each block without its first warp.
    later_warps: Vec<Group>,
    warps: Vec<Group>,
    /// The threads that can go on, and the answers to their requests.
    ready: Vec<(usize, u64)>,
    /// Those that go on first, from the end.
    burst: Vec<(usize, u64)>,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        (shape, running): (Shape, Range<u32>),
        world: &'a World,
        random: &'a mut fastrand::Rng,
        turns: &'a mut u64,
    ) -> Self {
        let threads = running.len() * shape.block_threads as usize;
        let groups =
            |alive| vec![Group { alive, waiting: Vec::new(), returned: None }; threads / alive];
        Self {
            states: vec![State::Running(None); threads],
            polled: vec![0; threads],
            blocks: groups(shape.block_threads as usize),
            later_warps: vec![
                Group {
                    alive: shape.block_threads as usize - LANES,
                    waiting: Vec::new(),
                    returned: None
                };
                running.len()
            ],
            warps: groups(LANES),
            ready: Vec::new(),
            burst: Vec::new(),
            shape,
            running,
            world,
            random,
            turns,
        }
    }

    fn id(&self, index: usize) -> Id {
        let (index, threads) = (index as u32, self.shape.block_threads);
        Id { block: self.running.start + index / threads, thread: index % threads }
    }

    pub fn run(mut self, threads: &mut [Thread]) -> Result<(), Failure> {
        let (mut quiet_since, mut changes) = (*self.turns, self.world.changes.get());
        self.burst.extend((0..threads.len()).map(|index| (index, 0)));
        self.arrange_burst(0);
        while let Some((index, answer)) = self.next() {
            *self.turns += 1;
            match catch_unwind(AssertUnwindSafe(|| threads[index].resume(answer))) {
                Ok(CoroutineResult::Yield(pause)) => self.pause(index, pause),
                Ok(CoroutineResult::Return(())) => self.end(index, true),
                Err(payload) => return Err(Failure::Panic(self.id(index).to_string(), payload)),
            }
            .map_err(Failure::Defect)?;
            if mem::replace(&mut changes, self.world.changes.get()) != changes {
                quiet_since = *self.turns;
            } else if *self.turns - quiet_since > STUCK_TURNS {
                let lately = *self.turns - STUCK_TURNS / 2;
                if self
                    .ready
                    .iter()
                    .chain(&self.burst)
                    .all(|&(index, _)| self.polled[index] > lately)
                {
                    break;
                }
                quiet_since = *self.turns;
            }
        }
        if self.blocks.iter().all(|block| block.alive == 0) {
            return Ok(());
        }
        let states = self.states.iter().enumerate().map(|(index, &state)| (self.id(index), state));
        Err(Failure::Defect(stuck::deadlock(
            states,
            self.shape,
            self.running.end < self.shape.blocks,
        )))
    }

    fn next(&mut self) -> Option<(usize, u64)> {
        let any = || self.random.choice(0..self.ready.len()).map(|at| self.ready.swap_remove(at));
        self.burst.pop().or_else(any)
    }

    /// Decides the order of the threads that have joined the burst from `start` on.
    fn arrange_burst(&mut self, start: usize) {
        let (joined, flips) = (&mut self.burst[start..], self.random.u32(..) as usize);
        if self.random.u32(..BURST_ODDS) == 0 {
            self.ready.extend(self.burst.drain(start..));
        } else if joined.len() > LANES {
            joined.sort_unstable_by_key(|&(index, _)| index ^ flips);
        } else {
            joined.rotate_left(flips % joined.len());
        }
    }

    fn pause(&mut self, index: usize, pause: Pause) -> Result<(), Defect> {
        let (request, line) = match pause {
            Pause::Defect(defect) => return Err(*defect),
            Pause::Request(request, line) => (request, line),
            Pause::Poll(line) => {
                (self.states[index], self.polled[index]) =
                    (State::Running(Some(line)), *self.turns);
                (Request::Yield, line)
            }
        };
        let block = index / self.shape.block_threads as usize;
        let group = match request {
            Request::Exit => return self.end(index, false),
            Request::Barrier(_) => &mut self.blocks[block],
            Request::LaterWarpsBarrier => &mut self.later_warps[block],
            Request::WarpBarrier | Request::Shuffle { .. } | Request::Ballot(_) => {
                &mut self.warps[index / LANES]
            }
            Request::Yield | Request::Fence(_) | Request::SharedMemory => {
                if let Request::Fence(scope) = request {
                    self.world.memory.borrow_mut().causality.fence(index, self.id(index), scope);
                }
                self.ready.push((index, *self.turns));
                return Ok(());
            }
        };
        group.waiting.push(index);
        self.states[index] = State::Waiting(request, line);
        self.release_groups(index)
    }

    /// A thread has `returned`, or else has exited because the launch has failed.
    fn end(&mut self, index: usize, returned: bool) -> Result<(), Defect> {
        let block = index / self.shape.block_threads as usize;
        for group in [&mut self.blocks[block], &mut self.warps[index / LANES]] {
            group.alive -= 1;
            group.returned = group.returned.or(returned.then_some(index));
        }
        self.states[index] = State::Finished;
        self.world.changes.update(|changes| changes + 1);
        self.world.memory.borrow_mut().has_failed |= !returned;
        self.release_groups(index)
    }

    /// Lets a thread's block or warp go on, if all that remain of it are waiting.
    fn release_groups(&mut self, index: usize) -> Result<(), Defect> {
        let block = index / self.shape.block_threads as usize;
        let complete =
            [&mut self.blocks[block], &mut self.later_warps[block], &mut self.warps[index / LANES]]
                .into_iter()
                .find(|group| group.alive > 0 && group.waiting.len() == group.alive)
                .map(|group| {
                    (
                        mem::replace(&mut group.waiting, Vec::with_capacity(group.alive)),
                        group.returned,
                    )
                });
        complete.map_or(Ok(()), |(members, returned)| self.release(&members, returned))
    }

    fn release(&mut self, members: &[usize], returned: Option<usize>) -> Result<(), Defect> {
        let (first, mut memory) = (members[0], self.world.memory.borrow_mut());
        let State::Waiting(request, line) = self.states[first] else { return Ok(()) };
        // An engine's threads may meet from different places in its code.
        let is_elsewhere = |&index: &usize| {
            !matches!(self.states[index], State::Waiting(theirs, their_line)
                if discriminant(&theirs) == discriminant(&request)
                    && (their_line.location == line.location || !their_line.is_public && !line.is_public))
        };
        let stray = returned.or_else(|| members.iter().copied().find(is_elsewhere));
        if let Some(stray) = stray.filter(|_| !memory.has_failed) {
            return Err(stuck::skipped(
                [first, stray].map(|index| (self.id(index), self.states[index])),
            ));
        }
        match request {
            Request::Barrier(_) => {
                let block = first / self.shape.block_threads as usize;
                memory.meet_as_block((block, self.id(first)), members);
            }
            Request::LaterWarpsBarrier => {
                let leaders = members.iter().filter(|&index| index % LANES == 0);
                memory.causality.meet(leaders.map(|&index| Agent::warp(self.id(index))), members);
            }
            Request::WarpBarrier => memory.causality.meet([Agent::warp(self.id(first))], members),
            _ => {}
        }

        let offer = |index: usize| match self.states[index] {
            State::Waiting(Request::Shuffle { value, .. }, _) => value,
            State::Waiting(Request::Barrier(vote) | Request::Ballot(vote), _) => vote.into(),
            _ => 0,
        };
        let votes = members.iter().fold(0, |votes, &index| votes | offer(index) << (index % LANES));
        let answer = |index: usize| match self.states[index] {
            State::Waiting(Request::Shuffle { lane, .. }, _) => {
                offer(index / LANES * LANES + lane as usize % LANES)
            }
            _ => votes,
        };
        let start = self.burst.len();
        self.burst.extend(members.iter().map(|&index| (index, u64::from(answer(index)))));
        self.arrange_burst(start);
        let polled = members.iter().fold(0, |polled, &index| self.polled[index].max(polled));
        for &index in members {
            (self.states[index], self.polled[index]) = (State::Running(None), polled);
        }
        Ok(())
    }
}
