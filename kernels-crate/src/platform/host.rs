//! The platform on a CPU, where a [driver](super::driver) runs each thread. The duties of unsafe
//! functions are listed in the parent module, and each passes them on to its caller.
#![allow(clippy::missing_safety_doc)]

use super::driver::Address::{Global, Shared, System};
use super::driver::Order::{Acquire, Plain, Relaxed, Release};
use super::driver::{Access, Change, Request, Scope, access, ask, position};
use super::{Operation, WARP_SIZE};

/// Where a thread is, and how it waits.
pub mod thread {
    use super::*;

    /// This thread's index in its block.
    pub fn thread_idx_x() -> u32 {
        position().thread
    }

    /// The threads of a block.
    pub fn block_dim_x() -> u32 {
        position().block_threads
    }

    /// This block's index in the grid.
    pub fn block_idx_x() -> u32 {
        position().block
    }

    /// The blocks of the grid.
    pub fn grid_dim_x() -> u32 {
        position().blocks
    }

    /// A clock for time-outs.
    pub fn nanoseconds() -> u64 {
        ask(Request::Yield)
    }

    pub use nanoseconds as cycles;

    /// Lets others run.
    pub fn sleep(_nanoseconds: u32) {
        ask(Request::Yield);
    }

    /// Nothing: a pause matters only to a GPU's speed.
    pub fn idle<const CYCLES: u32>() {}

    /// Nothing: the simulator's launches do not overlap.
    pub fn follow_last_launch() {}

    pub use sync_threads as sync_threads_apart;

    /// Waits for the block.
    #[track_caller]
    pub unsafe fn sync_threads() {
        ask(Request::Barrier(false));
    }

    /// Waits for all warps of the block but the first, which takes no part.
    pub unsafe fn sync_later_warps() {
        ask(Request::LaterWarpsBarrier);
    }

    /// Waits for the block, and says whether any thread passed `true`.
    #[track_caller]
    pub unsafe fn sync_threads_or(vote: bool) -> bool {
        ask(Request::Barrier(vote)) != 0
    }

    /// An acquire and a release for the threads of the block.
    pub fn block_fence() {
        ask(Request::Fence(Scope::Block));
    }

    /// An acquire and a release for all threads of the device.
    pub fn device_fence() {
        ask(Request::Fence(Scope::Device));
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

    /// Waits for the warp, and orders its lanes' memory accesses.
    #[track_caller]
    pub unsafe fn sync_warp() {
        ask(Request::WarpBarrier);
    }

    /// The `value` that `lane` passed.
    #[track_caller]
    pub unsafe fn shuffle(value: u32, lane: u32) -> u32 {
        ask(Request::Shuffle { value, lane }) as u32
    }

    /// A bit for each lane that passed `true`. A lane that has exited did not.
    #[track_caller]
    pub unsafe fn ballot(vote: bool) -> u32 {
        ask(Request::Ballot(vote)) as u32
    }

    /// The greatest `value` that a lane passed.
    #[track_caller]
    pub unsafe fn greatest(mut value: u32) -> u32 {
        for level in 0..WARP_SIZE.ilog2() {
            let lane = (thread::thread_idx_x() % WARP_SIZE) ^ (1 << level);
            value = value.max(ask(Request::Shuffle { value, lane }) as u32);
        }
        value
    }
}

/// Accesses of two words, from a module's accesses of one.
macro_rules! pairs {
    () => {
        /// Reads two words. Each is atomic by itself.
        #[track_caller]
        pub unsafe fn load_relaxed_pair(address: u64) -> [u64; 2] {
            let [low, high] = halves(address);
            // SAFETY: the duties pass to the caller.
            unsafe { [load_relaxed(low), load_relaxed(high)] }
        }

        /// Writes them.
        #[track_caller]
        pub unsafe fn store_relaxed_pair(address: u64, words: [u64; 2]) {
            for (half, word) in halves(address).into_iter().zip(words) {
                // SAFETY: the duties pass to the caller.
                unsafe { store_relaxed(half, word) };
            }
        }
    };
}

/// Functions that each make one access. They do what those of the GPU's side do.
macro_rules! accesses {
    ($($name:ident($($argument:ident: $type:ty),+) $(-> $Word:ty)? = $address:expr, $width:expr, $order:expr, $change:expr;)+) => {$(
        #[track_caller]
        #[allow(missing_docs)]
        pub unsafe fn $name($($argument: $type),+) $(-> $Word)? {
            let asked = Access { address: $address, width: $width, order: $order, change: $change };
            // SAFETY: the duties pass to the caller.
            let _old = unsafe { access(&asked) };
            $(_old as $Word)?
        }
    )+};
}

#[track_caller]
fn halves(address: u64) -> [u64; 2] {
    assert!(address.is_multiple_of(16), "a GPU cannot access 16 bytes at {address:#x}");
    [address, address + 8]
}

/// The block's shared memory.
pub mod shared {
    use super::*;

    /// The address of the first byte.
    pub fn base() -> u32 {
        0
    }

    /// The same place as an ordinary pointer, whose accesses go unchecked.
    pub fn pointer(address: u32) -> *const u8 {
        (ask(Request::SharedMemory) + u64::from(address)) as *const u8
    }

    accesses! {
        load(at: u32, width: u32) -> u64 = Shared(at.into()), width, Plain, Change::None;
        store(at: u32, width: u32, word: u64) = Shared(at.into()), width, Plain, Change::Store(word);
        fetch_add(at: u32, amount: u32) -> u32 =
            Shared(at.into()), 4, Relaxed, Change::Fetch(Operation::Add, amount.into());
    }
}

/// Global memory, whose addresses are those of this process.
pub mod global {
    use super::*;

    /// Nothing: a CPU looks ahead by itself.
    #[inline(always)]
    pub unsafe fn prefetch(_: u64) {}

    accesses! {
        load(at: u64, width: u32) -> u64 = Global(at), width, Plain, Change::None;
        load_frozen(at: u64, width: u32) -> u64 = Global(at), width, Plain, Change::None;
        store(at: u64, width: u32, word: u64) = Global(at), width, Plain, Change::Store(word);
    }

    /// Reads 16 bytes.
    #[track_caller]
    pub unsafe fn load_quad(address: u64) -> [u32; 4] {
        let [low, high] = halves(address);
        // SAFETY: the duties pass to the caller.
        bytemuck::cast(unsafe { [load(low, 8), load(high, 8)] })
    }

    /// Writes 16 bytes.
    #[track_caller]
    pub unsafe fn store_quad(address: u64, quad: [u32; 4]) {
        for (half, word) in halves(address).into_iter().zip(bytemuck::cast::<_, [u64; 2]>(quad)) {
            // SAFETY: the duties pass to the caller.
            unsafe { store(half, 8, word) };
        }
    }
}

/// Atomics at device scope.
pub mod atomic {
    use super::*;

    accesses! {
        load_relaxed(at: u64) -> u64 = Global(at), 8, Relaxed, Change::None;
        load_relaxed_narrow(at: u64) -> u32 = Global(at), 4, Relaxed, Change::None;
        load_acquire(at: u64) -> u64 = Global(at), 8, Acquire, Change::None;
        store_relaxed(at: u64, word: u64) = Global(at), 8, Relaxed, Change::Store(word);
        store_relaxed_narrow(at: u64, word: u32) =
            Global(at), 4, Relaxed, Change::Store(word.into());
        store_release(at: u64, word: u64) = Global(at), 8, Release, Change::Store(word);
        add_release(at: u64, amount: u64) =
            Global(at), 8, Release, Change::Fetch(Operation::Add, amount);
        fetch_add_relaxed(at: u64, amount: u64) -> u64 =
            Global(at), 8, Relaxed, Change::Fetch(Operation::Add, amount);
        fetch_or_acquire(at: u64, bits: u64) -> u64 =
            Global(at), 8, Acquire, Change::Fetch(Operation::Or, bits);
        fetch_max_relaxed(at: u64, word: u64) -> u64 =
            Global(at), 8, Relaxed, Change::Fetch(Operation::Max, word);
        fetch_relaxed(operation: Operation, at: u64, width: u32, word: u64) -> u64 =
            Global(at), width, Relaxed, Change::Fetch(operation, word);
    }

    pairs!();

    /// Replaces a word if it is `expected`, and says whether it was.
    #[track_caller]
    pub unsafe fn replace_relaxed(address: u64, expected: u64, word: u64) -> bool {
        let change = Change::Replace { expected, word };
        // SAFETY: the duties pass to the caller.
        unsafe {
            access(&Access { address: Global(address), width: 8, order: Relaxed, change })
                == expected
        }
    }
}

/// Words that other threads of this process use meanwhile. Those may call these functions too.
pub mod system {
    use super::*;

    accesses! {
        load_relaxed(at: u64) -> u64 = System(at), 8, Relaxed, Change::None;
        store_relaxed(at: u64, word: u64) = System(at), 8, Relaxed, Change::Store(word);
    }
    pairs!();
}

/// What the optimiser has proved.
pub mod compiler {
    use std::cell::Cell;

    thread_local!(static IS_VOUCHED_FOR: Cell<bool> = const { Cell::new(false) });

    /// Nothing: only a GPU's assembler needs to be told.
    #[inline(always)]
    pub fn keep_rolled() {}

    /// Whether `work` is known to return. Stable Rust cannot ask, so only a test's word counts.
    pub fn is_harmless(_given: impl FnOnce(), _work: impl FnOnce()) -> bool {
        IS_VOUCHED_FOR.get()
    }

    /// Says whether the models that this thread simulates from now on can never panic, as the GPU's
    /// compiler finds out for itself. They then take the path that such models take there.
    pub fn vouch(are_harmless: bool) {
        IS_VOUCHED_FOR.set(are_harmless);
    }

    /// Calls `work`.
    #[inline(always)]
    pub fn apart<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    /// True, so that the simulator takes the paths that a GPU usually does.
    #[inline(always)]
    pub fn is_constant(_word: u64) -> bool {
        true
    }

    /// None, since stable Rust cannot ask.
    #[inline(always)]
    pub fn prove<const N: usize>(_claims: impl FnOnce(u64) -> [bool; N]) -> [bool; N] {
        [false; N]
    }

    /// False, since stable Rust cannot ask.
    #[inline(always)]
    pub fn is_always(_condition: bool) -> bool {
        false
    }

    /// `count`, hidden from the compiler. Unrolled, the simulator's kernels would only take longer
    /// to build.
    #[inline(always)]
    pub fn unrolled(count: u32) -> u32 {
        std::hint::black_box(count)
    }

    /// `word`: how it is computed matters only to a GPU's speed.
    #[inline(always)]
    pub fn whole(word: u32) -> u32 {
        word
    }

    /// The low half of a length.
    #[inline(always)]
    pub fn short_len(len: usize) -> usize {
        len as u32 as usize
    }

    /// `word`, with some value in any bytes that had none.
    #[inline(always)]
    pub fn frozen(word: std::mem::MaybeUninit<u64>) -> u64 {
        let bits: u64;
        // SAFETY: a register has all its bits.
        unsafe {
            std::arch::asm!("/* {} */", inlateout(reg) word => bits, options(pure, nomem, nostack))
        }
        bits
    }

    /// `word`: where it is computed matters only to a GPU's speed.
    #[inline(always)]
    pub fn afresh(word: u64) -> u64 {
        word
    }
}

/// Integer arithmetic.
pub mod integer {
    /// The high half of `a * b`.
    #[inline(always)]
    pub fn high_product(a: u32, b: u32) -> u32 {
        ((u64::from(a) * u64::from(b)) >> 32) as u32
    }

    /// `sum + a * b`, wrapping.
    #[inline(always)]
    pub fn add_product(sum: u64, a: i32, b: i32) -> u64 {
        sum.wrapping_add_signed(i64::from(a) * i64::from(b))
    }

    /// `sum + (a * b << 32)`, wrapping.
    #[inline(always)]
    pub fn add_high_product(sum: u64, a: i32, b: i32) -> u64 {
        sum.wrapping_add((a.wrapping_mul(b) as u64) << 32)
    }
}

/// What `math` needs of the hardware.
pub mod float {
    /// One of IEEE 754's exact operations, by its name in `std`.
    macro_rules! ieee {
        ($float:ident::$name:ident) => {
            $float::$name
        };
    }
    pub(crate) use ieee;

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
