//! The accesses to one word that a later one could race with.

use super::clock::{Clock, Id, Time};
use crate::platform::driver::Line;

#[derive(Clone, Copy)]
pub struct Event {
    pub id: Id,
    pub time: Time,
    pub line: Line,
    /// A bit for each byte of the word.
    pub bytes: u8,
    /// Its place among the launch's events.
    pub number: u64,
    pub reads: bool,
    pub writes: bool,
    pub is_atomic: bool,
}

/// Each list is apart, so that a crowd of readers or of atomics need not look at each other.
#[derive(Default)]
pub struct History {
    writes: Vec<Event>,
    reads: Vec<Event>,
    atomics: Vec<Event>,
}

impl History {
    /// Adds the event of a thread that knows `known`, unless it races with an earlier one.
    pub fn add(&mut self, new: Event, known: &Clock) -> Result<(), Event> {
        let reads = if new.writes { &self.reads[..] } else { &[] };
        let atomics = if new.is_atomic { &[] } else { &self.atomics[..] };
        let is_before = |old: &Event| old.id == new.id || known.covers(old.id, old.time);
        // An atomic write also precedes whatever follows an atomic read that saw it.
        let sightings =
            atomics.iter().filter(|old| old.reads && old.bytes & new.bytes != 0 && is_before(old));
        let seen = sightings.map(|old| old.number).max();
        let races = |old: &&Event| {
            old.bytes & new.bytes != 0
                && (old.writes || new.writes)
                && !(old.is_atomic && old.writes && Some(old.number) < seen)
                && !is_before(old)
        };
        if let Some(old) = self.writes.iter().chain(reads).chain(atomics).find(races) {
            return Err(*old);
        }

        let list = match (new.is_atomic, new.writes) {
            (true, _) => &mut self.atomics,
            (false, false) => &mut self.reads,
            (false, true) => {
                // Whatever would race with these, races with this write.
                for list in [&mut self.writes, &mut self.reads, &mut self.atomics] {
                    list.retain(|old| old.bytes & !new.bytes != 0);
                }
                &mut self.writes
            }
        };
        // Only a thread's last access of each kind matters.
        let kind = |event: &Event| (event.id, event.bytes, event.reads, event.writes);
        list.pop_if(|last| kind(last) == kind(&new));
        if list.len() == list.capacity() {
            list.sort_by_key(|event| (kind(event), !event.number));
            list.dedup_by_key(|event| kind(event));
            list.reserve_exact(list.len().max(1));
        }
        list.push(new);
        Ok(())
    }
}
