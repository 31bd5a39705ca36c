//! The accesses to each word that a later one could race with.

use std::panic::Location;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::clock::{Clock, Id, Time};

const PAGE_WORDS: usize = 16;

/// Most lists are short, and so need no allocation.
type Events = SmallVec<[Event; 2]>;

#[derive(Clone, Copy)]
pub struct Event {
    pub id: Id,
    pub time: Time,
    pub at: &'static Location<'static>,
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
    writes: Events,
    reads: Events,
    atomics: Events,
}

/// The histories of some memory, in pages, since a warp's words are mostly side by side.
#[derive(Default)]
pub struct Histories(FxHashMap<u64, Box<[History; PAGE_WORDS]>>);

/// Inlined, this would make every access take a page of each thread's stack.
#[inline(never)]
fn new_page() -> Box<[History; PAGE_WORDS]> {
    Box::default()
}

impl Histories {
    /// That of the word which holds `address`.
    pub fn of(&mut self, address: u64) -> &mut History {
        let word = address / 8;
        &mut self.0.entry(word / PAGE_WORDS as u64).or_insert_with(new_page)
            [word as usize % PAGE_WORDS]
    }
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
        if list.last().is_some_and(|last| kind(last) == kind(&new)) {
            list.pop();
        }
        if list.len() == list.capacity() {
            list.sort_by_key(|event| (kind(event), !event.number));
            list.dedup_by_key(|event| kind(event));
            list.reserve_exact(list.len());
        }
        list.push(new);
        Ok(())
    }
}
