//! A GPU's thread as a coroutine.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use corosensei::{Coroutine, Yielder};
use rustc_hash::FxHashSet;

use super::Defect;
use super::clock::Id;
use super::memory::Memory;
use super::stack::Stack;
use crate::platform::driver::{self, Access, Address, Driver, Line, Order, Position, Request};

/// Others run before each atomic access, and before one in so many of any kind.
const ACCESSES_PER_TURN: u32 = 256;

/// Why a thread lets others run.
pub enum Pause {
    Request(Request, Line),
    /// It looks again at memory that has not changed.
    Poll(Line),
    Defect(Box<Defect>),
}

pub type Thread = Coroutine<u64, Pause, (), Stack>;

/// What the threads of a launch share with its scheduler.
#[derive(Default)]
pub struct World {
    pub memory: RefCell<Memory>,
    /// Counts the changes to memory, those that the host may have made, and the threads that end.
    pub changes: Cell<u64>,
}

struct Simulated<'a> {
    yielder: &'a Yielder<u64, Pause>,
    world: &'a World,
    /// Its number and its block's among those that run, and its name.
    who: (usize, usize, Id),
    accesses: Cell<u32>,
    /// A count of the world's changes, and the addresses at which this thread has paused since.
    looks: RefCell<(u64, FxHashSet<u64>)>,
}

impl Simulated<'_> {
    fn has_looked_at(&self, address: Address) -> bool {
        let (changes, addresses) = &mut *self.looks.borrow_mut();
        if std::mem::replace(changes, self.world.changes.get()) != *changes {
            addresses.clear();
        }
        !addresses.insert(address.number())
    }
}

impl Driver for Simulated<'_> {
    fn ask(&self, request: Request, line: Line) -> u64 {
        match request {
            Request::SharedMemory => self.world.memory.borrow().shared_address(self.who.1),
            _ => self.yielder.suspend(Pause::Request(request, line)),
        }
    }

    unsafe fn access(&self, access: &Access, line: Line) -> u64 {
        let count = self.accesses.replace(self.accesses.get().wrapping_add(1));
        if access.order != Order::Plain || count % ACCESSES_PER_TURN == ACCESSES_PER_TURN - 1 {
            let is_poll = self.has_looked_at(access.address);
            self.yielder.suspend(if is_poll {
                Pause::Poll(line)
            } else {
                Pause::Request(Request::Yield, line)
            });
        }
        let outcome = self.world.memory.borrow_mut().access(self.who, access, line);
        let old =
            outcome.unwrap_or_else(|defect| self.yielder.suspend(Pause::Defect(defect.into())));
        let changes =
            access.change.apply(old).is_some_and(|new| (new ^ old) << (64 - 8 * access.width) != 0);
        if changes || matches!(access.address, Address::System(_)) {
            self.world.changes.update(|changes| changes + 1);
        }
        old
    }
}

/// The thread that is number `index` among those that run.
pub fn spawn(
    (index, position): (usize, Position),
    stack: Stack,
    world: Rc<World>,
    kernel: Rc<dyn Fn()>,
) -> Thread {
    let id = Id { block: position.block, thread: position.thread };
    let who = (index, index / position.block_threads as usize, id);
    Coroutine::with_stack(stack, move |yielder: &Yielder<u64, Pause>, _: u64| {
        let (accesses, looks) = Default::default();
        let thread = Simulated { yielder, world: &world, who, accesses, looks };
        driver::run(position, &thread, &*kernel);
    })
}
