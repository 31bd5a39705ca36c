//! Runs kernel code on `loom`'s threads, atomics and cells.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicU64, Ordering};

use crate::grid::status::Watch;
use crate::platform::driver::{
    self, Access, Address, Change, Driver, Line, Order, Position, Request,
};
use crate::platform::{Operation, WARP_SIZE};

/// The most times that a thread is interrupted while it could go on.
const PREEMPTIONS: usize = 2;

type Place = &'static Location<'static>;

/// A model's memory.
#[derive(Clone, Copy)]
pub struct Memory {
    pub bytes: usize,
    /// Fills in what is not zero at the start.
    pub first: fn(&mut [u8]),
}

impl Memory {
    pub fn zeroed(bytes: usize) -> Self {
        Self { bytes, first: |_| () }
    }
}

/// The places that acquire or release, and the one that is made relaxed.
#[derive(Default)]
struct Orderings {
    found: BTreeSet<Place>,
    weakened: Option<Place>,
}

/// A word is used either atomically or plainly.
struct Word {
    atomic: AtomicU64,
    plain: UnsafeCell<u64>,
}

struct Block {
    words: Rc<HashMap<u64, Word>>,
    orderings: Arc<Mutex<Orderings>>,
    /// What this thread last loaded from each word.
    seen: RefCell<HashMap<u64, u64>>,
}

// SAFETY: all of `loom`'s threads take turns on one thread of the operating system.
unsafe impl Send for Block {}

impl Driver for Block {
    fn ask(&self, request: Request, _: Line) -> u64 {
        match request {
            Request::Barrier(vote) | Request::Ballot(vote) => vote.into(),
            Request::Shuffle { value, .. } => value.into(),
            Request::WarpBarrier | Request::LaterWarpsBarrier => 0,
            Request::Yield => {
                loom::thread::yield_now();
                0
            }
            Request::Fence(_) | Request::SharedMemory | Request::Exit => {
                panic!("no model asks for this")
            }
        }
    }

    unsafe fn access(&self, &Access { address, order, change, .. }: &Access, line: Line) -> u64 {
        // Shared memory holds only the address of the status.
        let Address::Global(address) = address else { return 0 };
        let Word { atomic, plain } = &self.words[&address];
        let ordering = {
            let mut orderings = self.orderings.lock().unwrap();
            let (ordering, place) = (
                match order {
                    Order::Plain | Order::Relaxed => Ordering::Relaxed,
                    Order::Acquire => Ordering::Acquire,
                    Order::Release => Ordering::Release,
                },
                line.origin,
            );
            orderings.found.extend((ordering != Ordering::Relaxed).then_some(place));
            if orderings.weakened == Some(place) { Ordering::Relaxed } else { ordering }
        };
        match (order, change) {
            (Order::Plain, Change::Store(word)) => {
                // SAFETY: the cell checks that no other thread uses it meanwhile.
                plain.with_mut(|old| unsafe { old.replace(word) })
            }
            // SAFETY: as above.
            (Order::Plain, _) => plain.with(|old| unsafe { *old }),
            (_, Change::None) => {
                let word = atomic.load(ordering);
                // A thread that finds nothing new is spinning, and must let the others go on.
                if self.seen.borrow_mut().insert(address, word) == Some(word) {
                    loom::thread::yield_now();
                }
                word
            }
            (_, Change::Store(word)) => {
                atomic.store(word, ordering);
                0
            }
            (_, Change::Fetch(Operation::Add, word)) => atomic.fetch_add(word, ordering),
            (_, Change::Fetch(Operation::Max, word)) => atomic.fetch_max(word, ordering),
            (_, Change::Fetch(Operation::Or, word)) => atomic.fetch_or(word, ordering),
            _ => panic!("no model makes this change"),
        }
    }
}

/// Checks `kernel` on so many `blocks`. It gets the address of `memory`, of which it has `used`
/// these bytes. Returns its acquires and releases, each of which it was found to need.
pub fn check(blocks: u32, memory: Memory, used: &[Range<usize>], kernel: fn(u64, Watch)) -> usize {
    // Only a thread that is being unwound touches the real bytes.
    let mut real = vec![0_u64; memory.bytes / 8];
    let start = real.as_mut_ptr() as u64;
    let (mut bytes, orderings) = (vec![0; memory.bytes], Arc::<Mutex<Orderings>>::default());
    (memory.first)(&mut bytes);
    let offsets = used.iter().flat_map(|range| range.clone().step_by(8));
    let values =
        offsets.map(|at| (start + at as u64, bytemuck::pod_read_unaligned(&bytes[at..at + 8])));
    let (values, shared): (Vec<(u64, u64)>, _) = (values.collect(), Arc::clone(&orderings));

    let model = Arc::new(move || {
        let word = |&(address, value)| {
            (address, Word { atomic: AtomicU64::new(value), plain: UnsafeCell::new(value) })
        };
        let words = Rc::new(values.iter().map(word).collect::<HashMap<_, _>>());
        let spawn = |block| {
            let position = Position { thread: 0, block, block_threads: WARP_SIZE, blocks };
            let driver = Block {
                words: Rc::clone(&words),
                orderings: Arc::clone(&shared),
                seen: RefCell::default(),
            };
            // SAFETY: no model waits for so long that it looks at the status.
            let run = move || kernel(start, unsafe { Watch::start(0, u64::MAX) });
            loom::thread::Builder::new()
                .stack_size(1 << 16)
                .spawn(move || driver::run(position, &driver, run))
                .unwrap()
        };
        Vec::from_iter((0..blocks).map(spawn))
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
    });
    let explore = || {
        let (mut builder, model) = (loom::model::Builder::new(), Arc::clone(&model));
        builder.preemption_bound = Some(PREEMPTIONS);
        builder.check(move || model());
    };
    explore();

    let found = orderings.lock().unwrap().found.clone();
    for &place in &found {
        orderings.lock().unwrap().weakened = Some(place);
        let failure =
            catch_unwind(AssertUnwindSafe(explore)).expect_err(&format!("{place} may be relaxed"));
        let message = failure.downcast_ref::<String>().expect("loom says why");
        assert!(message.contains("Causality violation"), "{place}: {message}");
    }
    found.len()
}
