//! The platform on a CPU: a kernel's thread is a coroutine, and asks the simulator's scheduler
//! whenever it waits. The duties of unsafe functions are listed in the parent module.
//!
//! All coroutines of a launch share one operating-system thread, so plain accesses are atomic.
#![allow(clippy::missing_safety_doc)]

use std::cell::Cell;
use std::ptr;

use super::Operation;

/// What a thread asks of the scheduler.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "sim"), allow(dead_code))]
pub(super) enum Request {
    /// Let others run. The answer is the time.
    Yield,
    /// Wait for the block. The answer is 1 if any thread voted `true`.
    Barrier(bool),
    /// Wait for the warp. The answer is the value of `lane`.
    Shuffle { value: u32, lane: u32 },
    /// Wait for the warp. The answer has a bit for each lane that voted `true`.
    Ballot(bool),
    /// Never resume.
    Exit,
}

/// The running thread.
pub(super) struct Context<'a> {
    pub thread: u32,
    pub block: u32,
    pub block_threads: u32,
    pub blocks: u32,
    pub shared: &'a [Cell<u8>],
    pub suspend: &'a dyn Fn(Request) -> u64,
}

thread_local! {
    /// Set by a coroutine whenever it starts or resumes, and cleared whenever it stops.
    pub(super) static CURRENT: Cell<*const Context<'static>> = const { Cell::new(ptr::null()) };
}

fn with_context<R>(read: impl FnOnce(&Context<'_>) -> R) -> R {
    // SAFETY: a pointer that is set refers to the stack of the coroutine that is running now.
    let context = unsafe { CURRENT.get().as_ref() };
    read(context.expect("kernel code runs only on a GPU or in the simulator"))
}

fn ask(request: Request) -> u64 {
    // A thread that is being unwound runs its destructors without a pause: the launch is over.
    if std::thread::panicking() {
        return 0;
    }
    with_context(|context| {
        let current = CURRENT.get();
        let answer = (context.suspend)(request);
        CURRENT.set(current);
        answer
    })
}

/// Where a thread is, and how it waits.
pub mod thread {
    use super::*;

    /// This thread's index in its block.
    pub fn thread_idx_x() -> u32 {
        with_context(|context| context.thread)
    }

    /// The threads of a block.
    pub fn block_dim_x() -> u32 {
        with_context(|context| context.block_threads)
    }

    /// This block's index in the grid.
    pub fn block_idx_x() -> u32 {
        with_context(|context| context.block)
    }

    /// The blocks of the grid.
    pub fn grid_dim_x() -> u32 {
        with_context(|context| context.blocks)
    }

    /// A clock for time-outs.
    pub fn nanoseconds() -> u64 {
        ask(Request::Yield)
    }

    /// Lets others run.
    pub fn sleep(_nanoseconds: u32) {
        ask(Request::Yield);
    }

    /// Nothing: a pause matters only to a GPU's speed.
    pub fn idle<const CYCLES: u32>() {}

    /// Waits for the block.
    pub unsafe fn sync_threads() {
        ask(Request::Barrier(false));
    }

    /// Waits for the block, and says whether any thread passed `true`.
    pub unsafe fn sync_threads_or(vote: bool) -> bool {
        ask(Request::Barrier(vote)) != 0
    }

    /// Nothing: the order of arithmetic matters only to a GPU's speed.
    pub fn compute_now(_: u64) {}

    /// Ends this thread. Barriers no longer wait for it.
    pub unsafe fn exit() -> ! {
        ask(Request::Exit);
        unreachable!("a thread that has exited is never resumed")
    }
}

/// Collectives of a whole warp.
pub mod warp {
    use super::*;

    /// Waits for the warp.
    pub unsafe fn sync_warp() {
        ask(Request::Shuffle { value: 0, lane: 0 });
    }

    /// The `value` that `lane` passed.
    pub unsafe fn shuffle(value: u32, lane: u32) -> u32 {
        ask(Request::Shuffle { value, lane }) as u32
    }

    /// A bit for each lane that passed `true`. A lane that has exited did not.
    pub unsafe fn ballot(vote: bool) -> u32 {
        ask(Request::Ballot(vote)) as u32
    }
}

/// The block's shared memory.
pub mod shared {
    use super::*;

    /// The address of the first byte.
    pub fn base() -> u32 {
        0
    }

    /// The same bytes as an address for [`global`], after a check of their bounds.
    fn locate(address: u32, width: u32) -> u64 {
        with_context(|context| context.shared[address as usize..][..width as usize].as_ptr() as u64)
    }

    /// Reads `width` bytes.
    pub unsafe fn load(address: u32, width: u32) -> u64 {
        // SAFETY: `locate` checked the bounds.
        unsafe { global::load(locate(address, width), width) }
    }

    /// Writes the low `width` bytes of `word`.
    pub unsafe fn store(address: u32, width: u32, word: u64) {
        // SAFETY: `locate` checked the bounds, and the bytes are `Cell`s.
        unsafe { global::store(locate(address, width), width, word) }
    }

    /// Adds to 4 bytes, and returns what they held. Other threads may run first.
    pub unsafe fn fetch_add(address: u32, amount: u32) -> u32 {
        // SAFETY: `locate` checked the bounds, and the bytes are `Cell`s.
        unsafe {
            atomic::fetch_relaxed(Operation::Add, locate(address, 4), 4, amount.into()) as u32
        }
    }
}

/// Global memory, whose addresses are those of this process.
pub mod global {
    use super::*;

    /// Nothing: a CPU looks ahead by itself.
    #[inline(always)]
    pub unsafe fn prefetch(_: u64) {}

    fn aligned(address: u64, width: u32) -> *mut u8 {
        assert!(
            address.is_multiple_of(width.into()),
            "a GPU cannot access {width} bytes at the misaligned address {address:#x}"
        );
        address as *mut u8
    }

    /// Reads `width` bytes.
    pub unsafe fn load(address: u64, width: u32) -> u64 {
        let mut bytes = [0; 8];
        // SAFETY: the caller vouches for the address, and `width` is at most 8.
        unsafe { ptr::copy(aligned(address, width), bytes.as_mut_ptr(), width as usize) };
        u64::from_le_bytes(bytes)
    }

    /// Writes the low `width` bytes of `word`.
    pub unsafe fn store(address: u64, width: u32, word: u64) {
        let bytes = word.to_le_bytes();
        // SAFETY: the caller vouches for the address, and `width` is at most 8.
        unsafe { ptr::copy(bytes.as_ptr(), aligned(address, width), width as usize) };
    }

    /// Reads 16 bytes.
    pub unsafe fn load_quad(address: u64) -> [u32; 4] {
        // SAFETY: the caller vouches for the address.
        unsafe { aligned(address, 16).cast::<[u32; 4]>().read() }
    }

    /// Writes 16 bytes.
    pub unsafe fn store_quad(address: u64, quad: [u32; 4]) {
        // SAFETY: the caller vouches for the address.
        unsafe { aligned(address, 16).cast::<[u32; 4]>().write(quad) }
    }
}

/// Atomics. Other threads may run before each one.
pub mod atomic {
    use super::*;

    unsafe fn update(address: u64, width: u32, change: impl FnOnce(u64) -> u64) -> u64 {
        ask(Request::Yield);
        // SAFETY: the caller vouches for the address.
        unsafe {
            let old = global::load(address, width);
            global::store(address, width, change(old));
            old
        }
    }

    /// Reads a word.
    pub unsafe fn load_relaxed(address: u64) -> u64 {
        // SAFETY: the caller vouches for the address.
        unsafe { update(address, 8, |old| old) }
    }

    /// Reads a word.
    pub unsafe fn load_acquire(address: u64) -> u64 {
        // SAFETY: the caller vouches for the address.
        unsafe { load_relaxed(address) }
    }

    /// Writes a word.
    pub unsafe fn store_relaxed(address: u64, word: u64) {
        // SAFETY: the caller vouches for the address.
        unsafe { update(address, 8, |_| word) };
    }

    /// Writes a word.
    pub unsafe fn store_release(address: u64, word: u64) {
        // SAFETY: the caller vouches for the address.
        unsafe { store_relaxed(address, word) }
    }

    /// Adds to a word.
    pub unsafe fn add_release(address: u64, amount: u64) {
        // SAFETY: the caller vouches for the address.
        unsafe { fetch_add_relaxed(address, amount) };
    }

    /// Adds to a word, and returns what it held.
    pub unsafe fn fetch_add_relaxed(address: u64, amount: u64) -> u64 {
        // SAFETY: the caller vouches for the address.
        unsafe { fetch_relaxed(Operation::Add, address, 8, amount) }
    }

    /// Sets bits of a word, and returns what it held.
    pub unsafe fn fetch_or_acquire(address: u64, bits: u64) -> u64 {
        // SAFETY: the caller vouches for the address.
        unsafe { update(address, 8, |old| old | bits) }
    }

    /// Raises a word to at least `word`, and returns what it held.
    pub unsafe fn fetch_max_relaxed(address: u64, word: u64) -> u64 {
        // SAFETY: the caller vouches for the address.
        unsafe { fetch_relaxed(Operation::Max, address, 8, word) }
    }

    /// Changes a word of 4 or 8 bytes, and returns what it held.
    pub unsafe fn fetch_relaxed(operation: Operation, address: u64, width: u32, word: u64) -> u64 {
        let change = |old: u64| match operation {
            Operation::Add => old.wrapping_add(word),
            Operation::Min => old.min(word),
            Operation::Max => old.max(word),
            Operation::And => old & word,
            Operation::Or => old | word,
        };
        // SAFETY: the caller vouches for the address.
        unsafe { update(address, width, change) }
    }

    /// Replaces a word if it is `expected`, and says whether it was.
    pub unsafe fn replace_relaxed(address: u64, expected: u64, word: u64) -> bool {
        // SAFETY: the caller vouches for the address.
        unsafe { update(address, 8, |old| if old == expected { word } else { old }) == expected }
    }
}

/// Words that other threads of this process use meanwhile. Those may call these functions too.
pub mod system {
    use std::sync::atomic::{AtomicU64, Ordering};

    use super::*;

    unsafe fn word<'a>(address: u64) -> &'a AtomicU64 {
        if !CURRENT.get().is_null() {
            ask(Request::Yield);
        }
        // SAFETY: the caller vouches for the address, and that all accesses to it are atomic.
        unsafe { AtomicU64::from_ptr(address as *mut u64) }
    }

    /// Reads a word.
    pub unsafe fn load_relaxed(address: u64) -> u64 {
        // SAFETY: the duties pass to the caller, who also says why no ordering is needed.
        unsafe { word(address) }.load(Ordering::Relaxed)
    }

    /// Writes a word.
    pub unsafe fn store_relaxed(address: u64, bits: u64) {
        // SAFETY: the duties pass to the caller, who also says why no ordering is needed.
        unsafe { word(address) }.store(bits, Ordering::Relaxed);
    }
}

/// What the optimiser has proved.
pub mod compiler {
    /// `false`: stable Rust cannot ask whether `work` may panic.
    pub fn is_harmless(_work: impl FnOnce()) -> bool {
        false
    }
}

/// Integer arithmetic.
pub mod integer {
    /// The high half of `a * b`.
    #[inline(always)]
    pub fn high_product(a: u32, b: u32) -> u32 {
        ((u64::from(a) * u64::from(b)) >> 32) as u32
    }
}

/// What `math` needs of the hardware.
pub mod float {
    /// `a * b + c`, rounded once.
    #[inline(always)]
    pub fn mul_add_f32(a: f32, b: f32, c: f32) -> f32 {
        a.mul_add(b, c)
    }

    /// `a * b + c`, rounded once.
    #[inline(always)]
    pub fn mul_add_f64(a: f64, b: f64, c: f64) -> f64 {
        a.mul_add(b, c)
    }

    /// The high 32 bits of `x`.
    #[inline(always)]
    pub fn high_word(x: f64) -> u32 {
        (x.to_bits() >> 32) as u32
    }

    /// `word` with the top bit of `sign`.
    #[inline(always)]
    pub fn copy_sign_bit(word: u32, sign: u32) -> u32 {
        f32::from_bits(word).copysign(f32::from_bits(sign)).to_bits()
    }

    /// `x` with other high 32 bits.
    #[inline(always)]
    pub fn with_high_word(x: f64, high: u32) -> f64 {
        f64::from_bits(u64::from(high) << 32 | x.to_bits() & 0xffff_ffff)
    }

    /// `None`: a CPU divides without branching.
    #[inline(always)]
    pub fn reciprocal_guess_f32(_: f32) -> Option<f32> {
        None
    }

    /// `None`: a CPU divides without branching.
    #[inline(always)]
    pub fn reciprocal_guess_f64(_: f64) -> Option<f64> {
        None
    }
}
