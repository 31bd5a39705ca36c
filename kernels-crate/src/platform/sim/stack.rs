//! The stacks of simulated threads.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use corosensei::stack::{self, DefaultStack, StackPointer};

/// Room for an unoptimised model, and for printing a panic's backtrace.
const STACK_BYTES: usize = 512 << 10;
const PAGE_BYTES: usize = 4096;
/// An odd number of cache lines.
const STAGGER_BYTES: usize = 11 * 64;

/// The stacks of threads that have ended. They stay mapped for all simulators, because unmapping one
/// interrupts every core that runs this process, and tests run side by side.
fn spares() -> MutexGuard<'static, Vec<DefaultStack>> {
    static STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());
    STACKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each starts at its own place in a page. Otherwise all would crowd the same few sets of the cache.
pub struct Stack {
    memory: DefaultStack,
    unused_bytes: usize,
}

impl Stack {
    /// For the thread that is number `index` among those that run.
    pub fn new(index: usize) -> io::Result<Self> {
        let spare = spares().pop();
        let memory = spare.map_or_else(|| DefaultStack::new(STACK_BYTES), Ok)?;
        Ok(Self { memory, unused_bytes: index * STAGGER_BYTES % PAGE_BYTES })
    }

    /// Keeps stacks for later threads.
    pub fn keep(stacks: impl Iterator<Item = Self>) {
        spares().extend(stacks.map(|stack| stack.memory));
    }
}

// SAFETY: this is the same memory and guard page, but for less than a page at the top. What is left
// out is a multiple of 64 bytes, which keeps the alignment.
unsafe impl stack::Stack for Stack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.memory.base().get() - self.unused_bytes).expect("a stack has pages")
    }

    fn limit(&self) -> StackPointer {
        self.memory.limit()
    }
}
