//! A GPU's thread as a coroutine.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use super::Defect;
use super::clock::Id;
use super::memory::Memory;
use crate::platform::driver::{self, Access, Address, Driver, Line, Order, Position, Request};

/// Others run before each atomic access, and before one in so many plain ones.
const PLAIN_ACCESSES_PER_TURN: u32 = 256;

/// Why a thread lets others run.
pub enum Pause {
    Request(Request, Line),
    /// It looks at memory for which it may be waiting.
    Poll(Line),
    Defect(Box<Defect>),
}

pub type Thread = Coroutine<u64, Pause, (), DefaultStack>;

/// What the threads of a launch share with its scheduler.
#[derive(Default)]
pub struct World {
    pub memory: RefCell<Memory>,
    /// Set when memory changes, or may have been changed by the host.
    pub has_changed: Cell<bool>,
}

struct Simulated<'a> {
    yielder: &'a Yielder<u64, Pause>,
    world: &'a World,
    /// Its number and its block's among those that run, and its name.
    who: (usize, usize, Id),
    plain_accesses: Cell<u32>,
    /// The last plain access before which others ran, and what it found.
    last_turn: Cell<Option<(Line, u64)>>,
}

impl Driver for Simulated<'_> {
    fn ask(&self, request: Request, line: Line) -> u64 {
        self.yielder.suspend(Pause::Request(request, line))
    }

    unsafe fn access(&self, access: Access, line: Line) -> u64 {
        if access.order != Order::Plain {
            self.yielder.suspend(Pause::Poll(line));
        } else if self.plain_accesses.replace(self.plain_accesses.get().wrapping_add(1))
            % PLAIN_ACCESSES_PER_TURN
            == PLAIN_ACCESSES_PER_TURN - 1
        {
            let turn = Some((line, access.address.number()));
            let is_spinning = self.last_turn.replace(turn) == turn;
            let pause =
                if is_spinning { Pause::Poll(line) } else { Pause::Request(Request::Yield, line) };
            self.yielder.suspend(pause);
        }
        let outcome = self.world.memory.borrow_mut().access(self.who, access, line);
        let old =
            outcome.unwrap_or_else(|defect| self.yielder.suspend(Pause::Defect(defect.into())));
        let changes =
            access.change.apply(old).is_some_and(|new| (new ^ old) << (64 - 8 * access.width) != 0);
        if changes || matches!(access.address, Address::System(_)) {
            self.world.has_changed.set(true);
        }
        old
    }
}

/// The thread that is number `index` among those that run.
pub fn spawn(
    (index, position): (usize, Position),
    stack: DefaultStack,
    world: Rc<World>,
    kernel: Rc<dyn Fn()>,
) -> Thread {
    let id = Id { block: position.block, thread: position.thread };
    let who = (index, index / position.block_threads as usize, id);
    Coroutine::with_stack(stack, move |yielder: &Yielder<u64, Pause>, _: u64| {
        let (plain_accesses, last_turn) = Default::default();
        let thread = Simulated { yielder, world: &world, who, plain_accesses, last_turn };
        driver::run(position, &thread, &*kernel);
    })
}
