//! Which accesses happen before which, by the rules of PTX's memory model.
//!
//! Barriers order the threads that meet at them, and shuffles and ballots order nothing. An atomic
//! write *publishes* what its thread knows if it is a release, or else what the thread knew at its
//! last fence. An atomic read learns that at once if it is an acquire, or else at its thread's next
//! fence. Either fence must reach the other thread.

use rustc_hash::FxHashMap;

use super::clock::{Agent, Clock, Id, Time};
use crate::platform::driver::{Order, Scope};

/// Knowledge on its way, for each scope.
#[derive(Clone, Default)]
struct Message {
    block: Clock,
    device: Clock,
}

#[derive(Clone, Default)]
struct Thread {
    known: Clock,
    /// What it knew at its last fences.
    fenced: Message,
    /// What its next fence will learn, from each release sequence.
    heard: FxHashMap<Time, Message>,
    /// What its last acquire learned, which a spinning thread need not learn again.
    acquired: Message,
}

/// What a word has published since its last store: its release sequence.
#[derive(Default)]
struct Published {
    began: Time,
    device: Clock,
    blocks: FxHashMap<u32, Clock>,
}

/// Threads are counted through the blocks that are running.
#[derive(Default)]
pub struct Causality {
    now: Time,
    threads: Vec<Thread>,
    published: FxHashMap<u64, Published>,
}

impl Causality {
    /// Replaces the running threads with new ones, which know nothing.
    pub fn start(&mut self, threads: usize) {
        self.threads = vec![Thread::default(); threads];
    }

    pub fn known(&self, index: usize) -> &Clock {
        &self.threads[index].known
    }

    /// A time that is later than all before it.
    pub fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    /// `clock`, and all that `agent` has done so far.
    fn stamp(&mut self, mut clock: Clock, agent: Agent) -> Clock {
        clock.advance(agent, self.tick());
        clock
    }

    /// The `members` of some warps or of a block have met at a barrier.
    pub fn meet(&mut self, groups: impl IntoIterator<Item = Agent>, members: &[usize]) {
        let (mut all, mut joined) = (Clock::default(), Vec::<&Clock>::new());
        for known in members.iter().map(|&index| &self.threads[index].known) {
            if !joined.iter().any(|clock| clock.is(known)) {
                all.join(known);
                joined.push(known);
            }
        }
        let all = groups.into_iter().fold(all, |all, group| self.stamp(all, group));
        members.iter().for_each(|&index| self.threads[index].known = all.clone());
    }

    pub fn fence(&mut self, index: usize, id: Id, scope: Scope) {
        let Thread { known, heard, .. } = &mut self.threads[index];
        heard.retain(|_, message| {
            known.join(&message.block);
            if scope == Scope::Device {
                known.join(&message.device);
            }
            scope == Scope::Block
        });
        let all = known.clone();
        let all = self.stamp(all, Agent::thread(id));
        let fenced = &mut self.threads[index].fenced;
        if scope == Scope::Device {
            fenced.device = all.clone();
        }
        fenced.block = all;
    }

    /// An atomic read, or the first half of a change.
    pub fn read(&mut self, index: usize, id: Id, address: u64, order: Order) {
        let Some(word) = self.published.get(&address) else { return };
        let block = word.blocks.get(&id.block).cloned().unwrap_or_default();
        let (message, thread) =
            (Message { block, device: word.device.clone() }, &mut self.threads[index]);
        if order != Order::Acquire {
            thread.heard.insert(word.began, message);
        } else if !(message.block.is(&thread.acquired.block)
            && message.device.is(&thread.acquired.device))
        {
            thread.known.join(&message.block);
            thread.known.join(&message.device);
            thread.acquired = message;
        }
    }

    /// An atomic write. Unless it `continues` from what it read, it ends the release sequence.
    pub fn write(&mut self, index: usize, id: Id, address: u64, order: Order, continues: bool) {
        if !continues {
            self.published.remove(&address);
        }
        let message = if order == Order::Release {
            let all = self.stamp(self.known(index).clone(), Agent::thread(id));
            Message { block: all.clone(), device: all }
        } else {
            self.threads[index].fenced.clone()
        };
        if !message.block.is_empty() {
            let began = self.tick();
            let new = || Published { began, ..Published::default() };
            let word = self.published.entry(address).or_insert_with(new);
            word.device.join(&message.device);
            word.blocks.entry(id.block).or_default().join(&message.block);
        }
    }

    /// A plain write ends a release sequence too.
    pub fn overwrite(&mut self, address: u64) {
        if !self.published.is_empty() {
            self.published.remove(&address);
        }
    }
}
