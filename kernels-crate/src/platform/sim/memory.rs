//! Making a thread's access, once it is found to be in bounds, free of races, and of written bytes.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Defect;
use super::clock::{Agent, Id};
use super::history::{Event, Histories};
use super::order::Causality;
use super::regions::Region;
use crate::platform::driver::{Access, Address, Change, Line, Order};

/// A region, and what this launch has done to its words.
struct Watched {
    region: Arc<Region>,
    words: Histories,
}

impl Watched {
    fn new(region: Arc<Region>) -> Self {
        Self { region, words: Histories::default() }
    }
}

/// The memory of a launch. Threads and blocks are counted through the blocks that are running.
#[derive(Default)]
pub struct Memory {
    pub causality: Causality,
    /// Once a thread has failed, the others run on whatever they find.
    pub has_failed: bool,
    global: Vec<Watched>,
    shared: Vec<(Watched, Vec<Cell<u128>>)>,
}

fn verb(event: &Event) -> &'static str {
    match (event.writes, event.is_atomic) {
        (true, true) => "changed it atomically",
        (false, true) => "read it atomically",
        (true, false) => "wrote it",
        (false, false) => "read it",
    }
}

impl Memory {
    /// Replaces the running blocks with new ones.
    pub fn start(&mut self, blocks: usize, block_threads: usize, shared_bytes: usize) {
        let block = |_| {
            let words = vec![Cell::new(0); shared_bytes.div_ceil(16)];
            (Watched::new(Arc::new(Region::new(words.as_ptr() as u64, shared_bytes))), words)
        };
        self.shared = (0..blocks).map(block).collect();
        self.causality.start(blocks * block_threads);
    }

    pub fn shared_address(&self, block: usize) -> u64 {
        self.shared[block].0.region.addresses.start
    }

    /// All `members` of a block have met at a barrier. No other thread can reach its shared memory, so
    /// nothing can race any more with what was done there.
    pub fn meet_as_block(&mut self, (block, id): (usize, Id), members: &[usize]) {
        self.causality.meet([Agent::block(id)], members);
        self.shared[block].0.words.clear();
    }

    /// Returns what the bytes held.
    pub fn access(
        &mut self,
        (index, block, id): (usize, usize, Id),
        access: &Access,
        line: Line,
    ) -> Result<u64, Defect> {
        let (&Access { width, order, ref change, .. }, at) = (access, line.location);
        let (Watched { region, words }, address, place) = match access.address {
            Address::Shared(offset) => {
                let watched = &mut self.shared[block].0;
                let address = watched.region.addresses.start + offset;
                (watched, address, "the block's shared memory")
            }
            Address::Global(address) | Address::System(address) => {
                let holds = |region: &Region| region.addresses.contains(&address);
                let found = self.global.iter().position(|watched| holds(&watched.region));
                if found.is_none() {
                    let region = Region::before(address).filter(|region| holds(region));
                    self.global.push(Watched::new(region.ok_or_else(|| Defect {
                        title: "an access out of bounds",
                        detail: format!("{id} used an address that is in no buffer, at {at}"),
                        remedy: "check the index",
                    })?));
                }
                let last = self.global.len() - 1;
                (&mut self.global[found.unwrap_or(last)], address, "a buffer")
            }
        };
        let byte = || {
            let (start, end) = (region.addresses.start, region.addresses.end);
            format!("byte {} of {place}, which has {}", address - start, end - start)
        };
        if address + u64::from(width) > region.addresses.end || address & u64::from(width - 1) != 0
        {
            return Err(Defect {
                title: "an access out of bounds or out of alignment",
                detail: format!("{id} used {width} bytes from {}, at {at}", byte()),
                remedy: "check the index",
            });
        } else if let Address::System(_) = access.address {
            // SAFETY: the word is allocated, and the host uses it only atomically.
            return Ok(unsafe { access.make() });
        }

        // SAFETY: the bytes are in a region, which only this launch's coroutines use.
        let old = unsafe { change.make(address, width) };
        let (reads, writes) = (!matches!(change, Change::Store(_)), change.apply(old).is_some());
        let (bytes, is_atomic) = (u8::MAX >> (8 - width) << (address % 8), order != Order::Plain);
        if self.has_failed {
            return Ok(old);
        }
        let new = Event { id, time: self.causality.tick(), at, bytes, reads, writes, is_atomic };
        if let Err(old) = words.add(address, new, self.causality.known(index)) {
            let [first, second] =
                [old, new].map(|event| format!("{} {} at {}", event.id, verb(&event), event.at));
            return Err(Defect {
                title: "a data race",
                detail: format!(
                    "nothing orders two accesses to {}:\n  {first}\n  {second}",
                    byte()
                ),
                remedy: "put a barrier between them, or a fence on either side that reaches both threads",
            });
        }
        // ORDERING: Relaxed, as the regions' module explains.
        let marks = region.marks(address).load(Relaxed);
        if reads && marks & bytes != bytes {
            return Err(Defect {
                title: "a read of unwritten memory",
                detail: format!("{id} read {}, at {at}", byte()),
                remedy: "write it first, and if another thread does, wait for that at a barrier",
            });
        } else if writes {
            region.marks(address).store(marks | bytes, Relaxed);
        }

        if is_atomic && reads {
            self.causality.read(index, id, address, order);
        }
        if is_atomic && writes {
            self.causality.write(index, id, address, order, reads);
        } else if writes {
            self.causality.overwrite(address);
        }
        Ok(old)
    }
}
