//! The accesses to each word that a later one could race with.
//!
//! A word's events are linked lists in one arena. Most lists live for a round, and the next round takes
//! their places while those are in the cache.

use std::iter::successors;
use std::mem::replace;
use std::num::NonZeroU32;
use std::panic::Location;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::clock::{Clock, Id, Time};

const PAGE_WORDS: usize = 32;
/// A list is rid of its repeats once it has grown to four times its length, and by so many more.
const SLACK: i32 = 256;

#[derive(Clone, Copy)]
pub struct Event {
    pub id: Id,
    pub time: Time,
    pub at: &'static Location<'static>,
    /// A bit for each byte of the word.
    pub bytes: u8,
    pub reads: bool,
    pub writes: bool,
    pub is_atomic: bool,
}

impl Event {
    /// Of the events that agree in this, only the last matters.
    fn kind(&self) -> u64 {
        let how = u64::from(self.bytes) << 2 | u64::from(self.reads) << 1 | u64::from(self.writes);
        u64::from(self.id.block) << 32 | u64::from(self.id.thread) << 10 | how
    }
}

/// A place in the arena, counted from 1.
type Link = Option<NonZeroU32>;

/// Events, the latest first.
#[derive(Default)]
struct List {
    head: Link,
    /// Counts up to [`SLACK`].
    growth: i32,
}

#[derive(Default)]
struct Arena {
    /// Each with the next of its list.
    events: Vec<(Event, Link)>,
    free: Link,
}

impl Arena {
    fn slot(&mut self, place: NonZeroU32) -> &mut (Event, Link) {
        &mut self.events[place.get() as usize - 1]
    }

    fn iter(&self, head: Link) -> impl Iterator<Item = &Event> {
        let follow = |link: Link| link.map(|place| &self.events[place.get() as usize - 1]);
        successors(follow(head), move |(_, next)| follow(*next)).map(|(event, _)| event)
    }

    fn retain(&mut self, list: &mut List, mut keep: impl FnMut(&Event) -> bool) {
        let (mut kept, mut link): (Link, _) = (None, list.head);
        while let Some(place) = link {
            link = self.slot(place).1;
            if keep(&self.slot(place).0) {
                kept = Some(place);
                continue;
            }
            match kept {
                Some(before) => self.slot(before).1 = link,
                None => list.head = link,
            }
            self.slot(place).1 = self.free.replace(place);
        }
    }

    fn push(&mut self, list: &mut List, new: Event) {
        if let Some((last, _)) = list.head.map(|place| self.slot(place))
            && last.kind() == new.kind()
        {
            *last = new;
            return;
        }
        let entry = (new, list.head);
        if let Some(place) = self.free {
            self.free = replace(self.slot(place), entry).1;
            list.head = Some(place);
        } else {
            self.events.push(entry);
            list.head = NonZeroU32::new(self.events.len().try_into().expect("under 2^32 events"));
        }
        list.growth += 1;
        if list.growth > SLACK {
            self.drop_repeats(list);
        }
    }

    #[cold]
    fn drop_repeats(&mut self, list: &mut List) {
        let mut kinds = FxHashSet::with_capacity_and_hasher(SLACK as usize, FxBuildHasher);
        self.retain(list, |event| kinds.insert(event.kind()));
        list.growth = -3 * kinds.len() as i32;
    }
}

/// Each list is apart, so that a crowd of readers or of atomics need not look at each other.
#[derive(Default)]
struct History {
    writes: List,
    reads: List,
    atomics: List,
}

/// The histories of some memory, in pages, since a warp's words are mostly side by side.
#[derive(Default)]
pub struct Histories {
    /// Where in `words` each page begins.
    pages: FxHashMap<u64, usize>,
    words: Vec<History>,
    arena: Arena,
}

impl Histories {
    /// Forgets every event, and keeps their room.
    pub fn clear(&mut self) {
        self.pages.clear();
        self.words.clear();
        self.arena.events.clear();
        self.arena.free = None;
    }

    /// Adds the event of a thread that knows `known` to the word that holds `address`, unless it races
    /// with an earlier one.
    pub fn add(&mut self, address: u64, new: Event, known: &Clock) -> Result<(), Event> {
        let (word, arena) = (address / 8, &mut self.arena);
        let page = *self.pages.entry(word / PAGE_WORDS as u64).or_insert_with(|| {
            let start = self.words.len();
            self.words.resize_with(start + PAGE_WORDS, History::default);
            start
        });
        let History { writes, reads, atomics } = &mut self.words[page + word as usize % PAGE_WORDS];

        let rivals = [
            writes.head,
            reads.head.filter(|_| new.writes),
            atomics.head.filter(|_| !new.is_atomic),
        ];
        let overlaps = |old: &&Event| old.bytes & new.bytes != 0;
        let is_before = |old: &Event| old.id == new.id || known.covers(old.id, old.time);
        // An atomic write also precedes whatever follows an atomic read that saw it.
        let seen = arena.iter(rivals[2]).filter(overlaps).find(|old| old.reads && is_before(old));
        let races = |old: &&Event| {
            (old.writes || new.writes)
                && !(old.is_atomic && old.writes && seen.is_some_and(|seen| old.time < seen.time))
                && !is_before(old)
        };
        for head in rivals {
            if let Some(old) = arena.iter(head).filter(overlaps).find(races) {
                return Err(*old);
            }
        }

        if new.is_atomic {
            arena.push(atomics, new);
        } else if new.writes {
            // Whatever would race with these, races with this write.
            for list in [&mut *writes, reads, atomics] {
                arena.retain(list, |old| old.bytes & !new.bytes != 0);
            }
            arena.push(writes, new);
        } else {
            arena.push(reads, new);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::clock::Agent;
    use super::*;

    #[test]
    fn repeated_reads_take_bounded_room_and_hide_no_race() {
        let (mut histories, mut known) = (Histories::default(), Clock::default());
        let event = |thread, time, writes: bool| {
            let (id, at) = (Id { block: 0, thread }, Location::caller());
            Event { id, time, at, bytes: 15, reads: !writes, writes, is_atomic: false }
        };
        let mut add =
            |event, known: &Clock| histories.add(8, event, known).err().map(|old| old.time);
        assert_eq!(add(event(40, 1, false), &known), None);
        for time in 2..10_000 {
            assert_eq!(add(event(time as u32 % 32, time, false), &known), None);
        }
        known.advance(Agent::warp(Id { block: 0, thread: 0 }), 9_998);
        assert_eq!(add(event(0, 10_000, true), &known), Some(9_999));
        known.advance(Agent::warp(Id { block: 0, thread: 0 }), 10_001);
        assert_eq!(add(event(0, 10_002, true), &known), Some(1));
        assert_eq!(add(event(40, 10_003, true), &known), None);
        assert!(histories.arena.events.len() <= 4 * 33 + SLACK as usize + 1);
    }
}
