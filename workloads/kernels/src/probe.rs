//! Kernels that time the GPU itself. To keep bounds checks out of what they time, they reach below
//! the public API.

use core::ops::ControlFlow;
use core::{array, mem};

use bytemuck::{Pod, Zeroable};
use perennial_kernels::contract::platform::thread::{cycles, nanoseconds};
use perennial_kernels::contract::platform::{address_of, global, shared};
use perennial_kernels::grid::Grid;
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::math::{div, exp, mul_add, sqrt};
use perennial_kernels::{Kernel, Persistent, block, export_kernel, export_persistent, warp};

/// The operations in a round of the shorter and the longer chain. The cost of the loop is in both,
/// and so not in their difference. Those of many instructions must still fit the instruction cache.
const LIGHT: [usize; 2] = [64, 192];
const HEAVY: [usize; 2] = [4, 12];

/// Times `CHAINS` chains in each of a block's `THREADS`. Each operation needs its chain's last two
/// results, which leaves the compiler nothing to fold.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Chains<const THREADS: u32, const CHAINS: usize> {
    /// The rounds of each chain.
    pub rounds: u32,
}

/// One warp with one chain, which waits for each result.
pub type Latency = Chains<32, 1>;
/// Enough chains to keep an SM busy.
pub type Throughput = Chains<1024, 4>;

impl<const THREADS: u32, const CHAINS: usize> Chains<THREADS, CHAINS> {
    /// The chains of a block.
    pub const COUNT: usize = THREADS as usize * CHAINS;

    /// The cycles of all rounds. The whole block calls this.
    #[inline(always)]
    unsafe fn time<T: Pod, const LEN: usize>(
        self,
        words: Global<'_, u64>,
        operation: impl Fn(usize, T, T) -> T,
    ) -> u64 {
        let own = |chain: usize| chain * THREADS as usize + block::thread_index() as usize;
        let start = |chain| {
            bytemuck::pod_read_unaligned(&words.load(own(chain)).to_le_bytes()[..size_of::<T>()])
        };
        // Kept as pairs, two `u32` would share a register of 64 bits, and be multiplied as one.
        let [mut before, mut last]: [[T; CHAINS]; 2] =
            [array::from_fn(start), array::from_fn(start)];
        // SAFETY: the whole block is here.
        unsafe { block::sync() };
        let began = cycles();
        for _ in 0..self.rounds {
            for _ in 0..LEN {
                for chain in 0..CHAINS {
                    let next = operation(own(chain), last[chain], before[chain]);
                    before[chain] = mem::replace(&mut last[chain], next);
                }
            }
        }
        // SAFETY: the whole block is here.
        unsafe { block::sync() };
        let spent = cycles() - began;
        for (chain, last) in last.iter().enumerate() {
            let mut bytes = [0; 8];
            bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(last));
            words.store(own(chain), u64::from_le_bytes(bytes));
        }
        spent
    }
}

macro_rules! operations {
    (|$words:ident, $own:pat_param, $x:ident, $y:ident| $($name:literal: $Type:ty, $lens:ident, $operation:expr;)+) => {
        /// What [`Chains`] times, each with the operations of a round by which its chains differ.
        pub const OPERATIONS: &[(&str, usize)] = &[$(($name, $lens[1] - $lens[0])),+];

        impl<const THREADS: u32, const CHAINS: usize> Kernel for Chains<THREADS, CHAINS> {
            /// A word for each chain, and for each operation the cycles of its two lengths.
            type Arguments<'a> = (Global<'a, u64>, Global<'a, [u64; 2]>);
            /// With shared memory, a launch keeps its block whole.
            type Shared = block::Array<u8, 1>;
            const BLOCK_THREADS: u32 = THREADS;

            #[allow(unused_variables, unused_unsafe)]
            fn run(&self, ($words, results): Self::Arguments<'_>, _: Self::Shared, thread: Thread) {
                let mut place = 0..;
                // SAFETY: the whole block does the same, and one thread of the launch writes.
                $(unsafe {
                    let operation = |$own: usize, $x: $Type, $y: $Type| -> $Type { $operation };
                    let spent = [self.time::<_, { $lens[0] }>($words, operation), self.time::<_, { $lens[1] }>($words, operation)];
                    if let (Some(place), 0) = (place.next(), thread.index()) {
                        results.write(place, spent);
                    }
                })+
            }
        }
    };
}

operations! {
    |words, own, x, y|
    "f32 add": f32, LIGHT, x + y;
    "f32 multiply": f32, LIGHT, x * y;
    "f32 fma": f32, LIGHT, mul_add(x, x, y);
    "f32 divide": f32, HEAVY, div(y, x);
    "f32 sqrt": f32, HEAVY, sqrt(x);
    "f32 exp": f32, HEAVY, exp(x);
    "f64 add": f64, LIGHT, x + y;
    "f64 multiply": f64, LIGHT, x * y;
    "f64 fma": f64, LIGHT, mul_add(x, x, y);
    "f64 divide": f64, HEAVY, div(y, x);
    "f64 sqrt": f64, HEAVY, sqrt(x);
    "f64 exp": f64, HEAVY, exp(x);
    "u32 add": u32, LIGHT, x.wrapping_add(y);
    "u32 multiply": u32, LIGHT, x.wrapping_mul(y);
    "u32 multiply-add": u32, LIGHT, x.wrapping_mul(x).wrapping_add(y);
    "shuffle": u32, HEAVY, warp::shuffle(x, warp::lane() ^ 1);
    "u64 atomic add": u64, HEAVY, words.fetch_add(own, x);
}

export_kernel!(latency: Latency);
export_kernel!(throughput: Throughput);

/// Follows pointers from the first word of a buffer, or with an empty one in shared memory. It is
/// for one block, whose first thread works.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Chase {
    warm_up: u32,
    hops: u32,
}

impl Chase {
    /// Times so many `hops`, a multiple of 16, after those of the `warm_up`.
    ///
    /// # Safety
    /// In each launch, every word that the chase reaches holds the address of a word of its buffer.
    pub unsafe fn new(warm_up: u32, hops: u32) -> Self {
        Self { warm_up, hops }
    }

    /// The cycles and the nanoseconds, and the last address.
    #[inline(always)]
    fn time(self, start: u64, hop: impl Fn(u64) -> u64) -> [u64; 3] {
        let go =
            |from, hops: u32| (0..hops / 16).fold(from, |at, _| (0..16).fold(at, |at, _| hop(at)));
        let warm = go(start, self.warm_up);
        let began = [cycles(), nanoseconds()];
        let end = go(warm, self.hops);
        [cycles() - began[0], nanoseconds() - began[1], end]
    }
}

impl Kernel for Chase {
    type Arguments<'a> = (&'a [u64], Global<'a, [u64; 3]>);
    type Shared = block::Array<u32, 1>;
    const BLOCK_THREADS: u32 = 32;

    fn run(&self, (links, result): Self::Arguments<'_>, word: Self::Shared, thread: Thread) {
        // SAFETY: one thread works. The shared word points to itself, and `new` was promised the
        // rest.
        unsafe {
            if thread.index() == 0 && links.is_empty() {
                word.write(0, address_of(word));
                result
                    .write(0, self.time(address_of(word).into(), |at| shared::load(at as u32, 4)));
            } else if thread.index() == 0 {
                result.write(0, self.time(links.as_ptr() as u64, |at| global::load(at, 8)));
            }
        }
    }
}

export_kernel!(chase: Chase);

/// Does nothing, in one launch or in each step.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Idle;

impl Kernel for Idle {
    type Arguments<'a> = &'a [u8];
    type Shared = ();

    fn run(&self, _: &[u8], _: (), _: Thread) {}
}

impl Persistent for Idle {
    type Arguments<'a> = &'a [u8];
    type Shared = ();
    type State = ();

    fn load(&self, _: &[u8], _: (), _: Thread) {}

    fn step(&self, _: &mut (), _: &[u8], _: (), _: &mut Grid<'_>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

export_kernel!(idle: Idle);
export_persistent!(idle_steps: Idle);
