//! What a thread knows to have happened: a vector clock whose entries may stand for a whole warp or
//! block, so that it stays short.

use std::fmt;
use std::rc::Rc;

use crate::platform::WARP_SIZE;

/// Grows with each access and each synchronisation of a launch.
pub type Time = u64;

/// A thread of a launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Id {
    pub block: u32,
    pub thread: u32,
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "thread {} of block {}", self.thread, self.block)
    }
}

/// A block, a warp or a thread. Each sorts just before its members.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Agent(u64);

impl Agent {
    pub fn block(id: Id) -> Self {
        Self(u64::from(id.block) << 16)
    }

    pub fn warp(id: Id) -> Self {
        Self(Self::block(id).0 | u64::from(id.thread / WARP_SIZE + 1) << 8)
    }

    pub fn thread(id: Id) -> Self {
        Self(Self::warp(id).0 | u64::from(id.thread % WARP_SIZE + 1))
    }

    fn includes(self, other: Self) -> bool {
        [0, 8, 16].iter().any(|bits| self.0 == other.0 >> bits << bits)
    }
}

/// For some agents, the time up to which all that they did is known. Clones share their entries.
#[derive(Clone, Default)]
pub struct Clock(Option<Rc<[(Agent, Time)]>>);

impl Clock {
    fn entries(&self) -> &[(Agent, Time)] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether both are clones of one clock.
    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.entries(), other.entries()) || self.is_empty() && other.is_empty()
    }

    /// Whether what a thread did at `time` is known.
    pub fn covers(&self, id: Id, time: Time) -> bool {
        let entries = self.entries();
        [Agent::block(id), Agent::warp(id), Agent::thread(id)].iter().any(|agent| {
            let found = entries.binary_search_by_key(agent, |entry| entry.0);
            found.is_ok_and(|index| entries[index].1 >= time)
        })
    }

    /// Learns what `other` knows.
    pub fn join(&mut self, other: &Self) {
        if self.is_empty() {
            *self = other.clone();
        } else if !other.is_empty() && !self.is(other) {
            self.merge(other.entries());
        }
    }

    /// Learns all that `agent` did up to `time`.
    pub fn advance(&mut self, agent: Agent, time: Time) {
        self.merge(&[(agent, time)]);
    }

    fn merge(&mut self, other: &[(Agent, Time)]) {
        let mut all = [self.entries(), other].concat();
        // The stable sort finds the two runs, and so merges them.
        all.sort_by_key(|&(agent, time)| (agent, !time));
        let mut around = Vec::<(Agent, Time)>::new();
        all.retain(|&(agent, time)| {
            around.retain(|outer| outer.0.includes(agent));
            let is_news = around.last().is_none_or(|outer| outer.1 < time);
            around.extend(is_news.then_some((agent, time)));
            is_news
        });
        if all != self.entries() {
            self.0 = Some(all.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_stands_for_its_members_and_for_nobody_else() {
        let id = |block, thread| Id { block, thread };
        let mut clock = Clock::default();
        clock.advance(Agent::thread(id(1, 40)), 9);
        clock.advance(Agent::thread(id(1, 41)), 3);
        clock.advance(Agent::warp(id(1, 32)), 5);
        clock.advance(Agent::block(id(1, 0)), 2);
        assert_eq!(clock.entries().len(), 3);
        let known = |id| (0..20).rfind(|&time| clock.covers(id, time));
        let ids = [id(1, 40), id(1, 41), id(1, 63), id(1, 64), id(1, 31), id(0, 40), id(2, 0)];
        assert_eq!(ids.map(known), [Some(9), Some(5), Some(5), Some(2), Some(2), None, None]);
    }
}
