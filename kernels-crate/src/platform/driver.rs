//! What runs a kernel's thread on a CPU: the simulator, or `loom` in this crate's tests.
//!
//! The thread is a coroutine, and all those of a launch share one thread of the operating system.
#![cfg_attr(not(feature = "sim"), allow(dead_code))]

use std::cell::Cell;
use std::panic::Location;
use std::ptr;

use super::Operation;

/// Where in the source a thread is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Line {
    pub location: &'static Location<'static>,
    /// Whether it is a call of the public API, as opposed to a place within an engine.
    pub is_public: bool,
    /// The place within the library, in either case.
    pub origin: &'static Location<'static>,
}

/// Whom a fence or an ordering reaches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Block,
    Device,
}

/// What a thread asks for, other than memory.
#[derive(Clone, Copy)]
pub(crate) enum Request {
    /// Let others run. The answer is the time.
    Yield,
    /// Wait for the block. The answer is 1 if any thread voted `true`.
    Barrier(bool),
    /// Wait for all warps of the block but its first, which takes no part.
    LaterWarpsBarrier,
    /// Wait for the warp, and order its accesses.
    WarpBarrier,
    /// Wait for the warp. The answer is the value of `lane`.
    Shuffle {
        value: u32,
        lane: u32,
    },
    /// Wait for the warp. The answer has a bit for each lane that voted `true`.
    Ballot(bool),
    Fence(Scope),
    /// The answer is where the block's shared memory lies in this process.
    SharedMemory,
    /// Never resume.
    Exit,
}

#[derive(Clone, Copy)]
pub(crate) enum Address {
    Shared(u64),
    Global(u64),
    /// Pinned memory, which the host uses meanwhile.
    System(u64),
}

impl Address {
    pub fn number(self) -> u64 {
        let (Self::Shared(number) | Self::Global(number) | Self::System(number)) = self;
        number
    }
}

/// All but `Plain` are atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Plain,
    Relaxed,
    Acquire,
    Release,
}

#[derive(Clone, Copy)]
pub(crate) enum Change {
    None,
    Store(u64),
    Fetch(Operation, u64),
    Replace { expected: u64, word: u64 },
}

impl Change {
    /// What is written over `old`, if anything.
    pub fn apply(&self, old: u64) -> Option<u64> {
        match *self {
            Self::None => None,
            Self::Store(word) => Some(word),
            Self::Fetch(Operation::Add, word) => Some(old.wrapping_add(word)),
            Self::Fetch(Operation::Min, word) => Some(old.min(word)),
            Self::Fetch(Operation::Max, word) => Some(old.max(word)),
            Self::Fetch(Operation::And, word) => Some(old & word),
            Self::Fetch(Operation::Or, word) => Some(old | word),
            Self::Replace { expected, word } => (old == expected).then_some(word),
        }
    }

    /// Makes the change to `width` bytes, and returns what they held.
    ///
    /// # Safety
    /// They are allocated, are 1, 2, 4 or 8, and no other thread of the process uses them meanwhile.
    #[inline(always)]
    pub unsafe fn make(&self, address: u64, width: u32) -> u64 {
        // Reading a whole word after copying a part of it would stall the processor.
        macro_rules! on {
            ($Word:ty) => {{
                let old = u64::from((address as *const $Word).read_unaligned());
                if let Some(new) = self.apply(old) {
                    (address as *mut $Word).write_unaligned(new as $Word);
                }
                old
            }};
        }
        // SAFETY: the caller's facts.
        unsafe {
            match width {
                1 => on!(u8),
                2 => on!(u16),
                4 => on!(u32),
                _ => on!(u64),
            }
        }
    }
}

/// One access of 1, 2, 4 or 8 bytes.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub address: Address,
    pub width: u32,
    pub order: Order,
    pub change: Change,
}

impl Access {
    /// Makes the access as it stands, with no check and no pause.
    ///
    /// # Safety
    /// The platform's duties for the address.
    pub unsafe fn make(&self) -> u64 {
        use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

        // SAFETY: the caller's facts, among them that all accesses to a system's word are atomic.
        // ORDERING: Relaxed, which is all that the platform offers at that scope.
        unsafe {
            match (self.address, self.change) {
                (Address::Global(address), change) => change.make(address, self.width),
                (Address::System(address), Change::Store(word)) => {
                    AtomicU64::from_ptr(address as *mut u64).swap(word, Relaxed)
                }
                (Address::System(address), _) => {
                    AtomicU64::from_ptr(address as *mut u64).load(Relaxed)
                }
                (Address::Shared(_), _) => 0,
            }
        }
    }
}

/// Either method may let other threads run.
pub(crate) trait Driver {
    fn ask(&self, request: Request, line: Line) -> u64;

    /// Returns what the bytes held.
    ///
    /// # Safety
    /// The platform's duties for the address, unless the driver checks them.
    unsafe fn access(&self, access: &Access, line: Line) -> u64;
}

/// Which thread of which grid.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub thread: u32,
    pub block: u32,
    pub block_threads: u32,
    pub blocks: u32,
}

struct Context<'a> {
    position: Position,
    driver: &'a dyn Driver,
    /// The outermost call of the public API that is under way.
    caller: Cell<Option<&'static Location<'static>>>,
}

thread_local! {
    /// The coroutine that is running. Each clears it before it lets others run.
    static CURRENT: Cell<*const Context<'static>> = const { Cell::new(ptr::null()) };
}

/// Runs the code of one thread.
pub(crate) fn run(position: Position, driver: &dyn Driver, kernel: impl FnOnce()) {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            CURRENT.set(ptr::null());
        }
    }
    let (context, _leave) = (Context { position, driver, caller: Cell::new(None) }, Leave);
    CURRENT.set(ptr::from_ref(&context).cast());
    kernel();
}

fn context<'a>() -> Option<&'a Context<'a>> {
    // SAFETY: a pointer that is set is to the stack of the running coroutine, within `run`. No
    // caller keeps the reference beyond a call that this coroutine makes.
    unsafe { CURRENT.get().cast::<Context<'a>>().as_ref() }
}

const NO_DRIVER: &str = "kernel code runs only on a GPU or in the simulator";

pub(super) fn position() -> Position {
    context().expect(NO_DRIVER).position
}

/// `None` outside a kernel, and for a thread that is being unwound, whose launch is over.
#[track_caller]
fn drive(call: impl FnOnce(&dyn Driver, Line) -> u64) -> Option<u64> {
    let context = context().filter(|_| !std::thread::panicking())?;
    let (caller, current) = (context.caller.get(), CURRENT.replace(ptr::null()));
    let origin = Location::caller();
    let line = Line { location: caller.unwrap_or(origin), is_public: caller.is_some(), origin };
    let answer = call(context.driver, line);
    CURRENT.set(current);
    Some(answer)
}

#[track_caller]
pub(super) fn ask(request: Request) -> u64 {
    let answer = drive(|driver, line| driver.ask(request, line));
    answer.or(std::thread::panicking().then_some(0)).expect(NO_DRIVER)
}

/// # Safety
/// The platform's duties for the address.
#[track_caller]
pub(super) unsafe fn access(access: &Access) -> u64 {
    // SAFETY: the duties pass to the caller.
    unsafe { drive(|driver, line| driver.access(access, line)).unwrap_or_else(|| access.make()) }
}

/// While this lives, reports name the line that called the function that made it.
pub struct Caller {
    is_outermost: bool,
}

impl Caller {
    /// For a public function that has `#[track_caller]`.
    #[track_caller]
    pub fn here() -> Self {
        let free = context().filter(|context| context.caller.get().is_none());
        if let Some(context) = free {
            context.caller.set(Some(Location::caller()));
        }
        Self { is_outermost: free.is_some() }
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        if let Some(context) = context().filter(|_| self.is_outermost) {
            context.caller.set(None);
        }
    }
}
