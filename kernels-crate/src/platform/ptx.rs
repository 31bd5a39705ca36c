//! The platform on a GPU. The duties of unsafe functions are listed in the parent module.
//!
//! Barriers and shuffles are LLVM intrinsics, because LLVM would clone an `asm!` barrier into both
//! arms of a branch. Memory accesses are assembly, because Rust can name neither an address space
//! nor a scope.
#![allow(clippy::missing_safety_doc)]

use core::arch::{asm, global_asm};

global_asm!(".extern .shared .align 16 .b8 perennial_shared[];");

unsafe extern "C" {
    #[link_name = "llvm.nvvm.read.ptx.sreg.tid.x"]
    safe fn tid_x() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.ntid.x"]
    safe fn ntid_x() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.ctaid.x"]
    safe fn ctaid_x() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.nctaid.x"]
    safe fn nctaid_x() -> u32;
    #[link_name = "llvm.nvvm.read.ptx.sreg.globaltimer"]
    safe fn globaltimer() -> u64;
    #[link_name = "llvm.nvvm.rcp.approx.ftz.f"]
    safe fn rcp_approx_f32(x: f32) -> f32;
    #[link_name = "llvm.nvvm.rcp.approx.ftz.d"]
    safe fn rcp_approx_f64(x: f64) -> f64;
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.all"]
    fn barrier_sync(barrier: u32);
    #[link_name = "llvm.nvvm.barrier.cta.sync.all"]
    fn barrier_sync_unaligned(barrier: u32);
    #[link_name = "llvm.nvvm.barrier.cta.sync.count"]
    fn barrier_sync_count(barrier: u32, threads: u32);
    #[link_name = "llvm.nvvm.barrier.cta.red.or.aligned.all"]
    fn barrier_or(barrier: u32, vote: bool) -> bool;
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    fn bar_warp_sync(lanes: u32);
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    fn shfl_sync_idx(lanes: u32, value: u32, lane: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    fn vote_ballot_sync(lanes: u32, vote: bool) -> u32;
}

/// Nothing: only the simulator reports who called.
pub struct Caller;

impl Caller {
    #[inline(always)]
    pub fn here() -> Self {
        Self
    }
}

/// Where a thread is, and how it waits.
pub mod thread {
    use super::*;

    /// This thread's index in its block.
    #[inline(always)]
    pub fn thread_idx_x() -> u32 {
        tid_x()
    }

    /// The threads of a block.
    #[inline(always)]
    pub fn block_dim_x() -> u32 {
        ntid_x()
    }

    /// This block's index in the grid.
    #[inline(always)]
    pub fn block_idx_x() -> u32 {
        ctaid_x()
    }

    /// The blocks of the grid.
    #[inline(always)]
    pub fn grid_dim_x() -> u32 {
        nctaid_x()
    }

    /// A clock for time-outs.
    #[inline(always)]
    pub fn nanoseconds() -> u64 {
        globaltimer()
    }

    /// The SM's own clock.
    #[inline(always)]
    pub fn cycles() -> u64 {
        let cycles: u64;
        // SAFETY: reads a register. It is not marked so, to keep accesses on their side of it.
        unsafe { asm!("mov.u64 {}, %clock64;", out(reg64) cycles, options(nostack)) };
        cycles
    }

    /// Leaves the SM to other threads for up to twice this long, and at most a millisecond.
    #[inline(always)]
    pub fn sleep(nanoseconds: u32) {
        // SAFETY: touches no memory.
        unsafe { asm!("nanosleep.u32 {};", in(reg32) nanoseconds, options(nostack)) }
    }

    /// Does nothing for so many cycles of the SM, which is finer than [`sleep`] can be.
    #[inline(always)]
    pub fn idle<const CYCLES: u32>() {
        // SAFETY: touches no memory, and the braces make the names local.
        #[expect(named_asm_labels, reason = "PTX has no numbered labels")]
        unsafe {
            asm!(
                "{{ .reg .u32 began, gone; .reg .pred soon; mov.u32 began, %clock;",
                "IDLE: mov.u32 gone, %clock; sub.u32 gone, gone, began;",
                "setp.lt.u32 soon, gone, {}; @soon bra IDLE; }}",
                const CYCLES, options(nostack)
            );
        }
    }

    /// Waits until the launch before this one has ended and its writes are visible, and then lets the next
    /// one's blocks take the places that fall free (programmatic dependent launch). Before sm_90 launches
    /// do not overlap, and the builder drops both instructions.
    #[inline(always)]
    pub fn follow_last_launch() {
        // SAFETY: touches no memory. It is not marked so, to keep accesses on their side of it.
        unsafe {
            asm!("griddepcontrol.wait;", "griddepcontrol.launch_dependents;", options(nostack));
        }
    }

    /// Waits for the block, whose threads may arrive from different places in the code.
    #[inline(always)]
    pub unsafe fn sync_threads_apart() {
        // SAFETY: the caller sees that the whole block arrives.
        unsafe { barrier_sync_unaligned(0) }
    }

    /// The same for all warps but the first, none of which has exited.
    #[inline(always)]
    pub unsafe fn sync_later_warps() {
        // SAFETY: the caller sees that all those arrive.
        unsafe { barrier_sync_count(1, ntid_x() - crate::platform::WARP_SIZE) }
    }

    /// Waits for the block. All its threads are at this one place, which saves a fifth of the time
    /// of a grid's barrier (`barrier`, H100).
    #[inline(always)]
    pub unsafe fn sync_threads() {
        // SAFETY: the caller sees that the whole block arrives.
        unsafe { barrier_sync(0) }
    }

    /// Waits for the block, and says whether any thread passed `true`.
    #[inline(always)]
    pub unsafe fn sync_threads_or(vote: bool) -> bool {
        // SAFETY: the caller sees that the whole block arrives.
        unsafe { vote_ballot_sync(u32::MAX, barrier_or(0, vote)) != 0 }
    }

    /// An acquire and a release for the threads of the block.
    #[inline(always)]
    pub fn block_fence() {
        // SAFETY: a fence changes no memory.
        unsafe { asm!("fence.acq_rel.cta;", options(nostack)) }
    }

    /// An acquire and a release for all threads of the device.
    #[inline(always)]
    pub fn device_fence() {
        // SAFETY: a fence changes no memory.
        unsafe { asm!("fence.acq_rel.gpu;", options(nostack)) }
    }

    /// Limits this kernel's blocks to `THREADS` threads, and lets it take as many registers as
    /// leave room for `BLOCKS` on an SM, up to `REGISTERS`. The builder makes directives of the comment.
    #[inline(always)]
    pub fn launch_bounds<
        const THREADS: u32,
        const BLOCKS: u32,
        const SHARED_BYTES: u32,
        const REGISTERS: u32,
    >() {
        // SAFETY: a comment does nothing, and the driver refuses a larger block.
        unsafe {
            asm!(
                "// bounds: {} {} {} {}",
                const THREADS, const BLOCKS, const SHARED_BYTES, const REGISTERS, options(nomem, nostack)
            );
        }
    }

    /// Has `word` computed by this point. LLVM would otherwise put that off until it is used.
    #[inline(always)]
    pub fn compute_now(word: u64) {
        // SAFETY: a comment does nothing.
        unsafe { asm!("// {} is ready", in(reg64) word, options(nostack)) }
    }

    /// Ends this thread. Barriers no longer wait for it.
    #[inline(always)]
    pub unsafe fn exit() -> ! {
        // SAFETY: `exit` does not return, and the caller needs no destructors.
        unsafe { asm!("exit;", options(noreturn, nostack)) }
    }
}

/// Collectives of a whole warp.
pub mod warp {
    use super::*;

    /// Waits for the warp, and orders its lanes' memory accesses.
    #[inline(always)]
    pub unsafe fn sync_warp() {
        // SAFETY: the caller sees that the whole warp arrives.
        unsafe { bar_warp_sync(u32::MAX) }
    }

    /// The `value` that `lane` passed.
    #[inline(always)]
    pub unsafe fn shuffle(value: u32, lane: u32) -> u32 {
        // SAFETY: the caller sees that the whole warp arrives.
        unsafe { shfl_sync_idx(u32::MAX, value, lane, 31) }
    }

    /// A bit for each lane that passed `true`. A lane that has exited did not.
    #[inline(always)]
    pub unsafe fn ballot(vote: bool) -> u32 {
        // SAFETY: the caller sees that the whole warp arrives.
        unsafe { vote_ballot_sync(u32::MAX, vote) }
    }

    /// The greatest `value` that a lane passed. Before sm_80 the builder writes shuffles for this.
    #[inline(always)]
    pub unsafe fn greatest(value: u32) -> u32 {
        let most;
        // SAFETY: the caller sees that the whole warp arrives. Its lanes may do so at different copies of this.
        unsafe {
            asm!("redux.sync.max.u32 {}, {}, -1;", out(reg32) most, in(reg32) value, options(nostack))
        };
        most
    }
}

/// `load` and `store` for one state space. PTX lets an integer register be wider than the access:
/// a load fills it with zeros and a store drops the high bits.
macro_rules! loads {
    ($(#[$doc:meta])* $name:ident, $space:literal, $address:ty, $class:ident) => {
        $(#[$doc])*
        #[inline(always)]
        pub unsafe fn $name(address: $address, width: u32) -> u64 {
            let word: u64;
            macro_rules! load {
                ($type:literal) => {
                    asm!(
                        concat!("ld.", $space, $type, " {}, [{}];"),
                        out(reg64) word, in($class) address, options(pure, readonly, nostack)
                    )
                };
            }
            // SAFETY: the caller vouches for the address.
            unsafe {
                match width {
                    1 => load!(".u8"),
                    2 => load!(".u16"),
                    4 => load!(".u32"),
                    _ => load!(".u64"),
                }
            }
            word
        }
    };
}

macro_rules! accesses {
    ($space:literal, $address:ty, $class:ident) => {
        loads! {
            /// Reads `width` bytes. A load whose result is unused is removed.
            load, $space, $address, $class
        }

        /// Writes the low `width` bytes of `word`.
        #[inline(always)]
        pub unsafe fn store(address: $address, width: u32, word: u64) {
            macro_rules! store {
                                        ($type:literal) => {
                                            asm!(
                                                concat!("st.", $space, $type, " [{}], {};"),
                                                in($class) address, in(reg64) word, options(nostack)
                                            )
                                        };
                                    }
            // SAFETY: the caller vouches for the address.
            unsafe {
                match width {
                    1 => store!(".u8"),
                    2 => store!(".u16"),
                    4 => store!(".u32"),
                    _ => store!(".u64"),
                }
            }
        }
    };
}

/// The block's shared memory, on 32-bit addresses.
pub mod shared {
    use super::*;

    /// The address of the first byte, aligned to 16.
    #[inline(always)]
    pub fn base() -> u32 {
        let address: u32;
        // SAFETY: takes a symbol's address and touches no memory.
        unsafe {
            asm!("mov.u32 {}, perennial_shared;", out(reg32) address, options(pure, nomem, nostack));
        }
        address
    }

    accesses!("shared", u32, reg32);

    /// The same place as an ordinary pointer.
    #[inline(always)]
    pub fn pointer(address: u32) -> *const u8 {
        let pointer: *const u8;
        // SAFETY: converts an address and touches no memory.
        unsafe {
            asm!(
                "cvta.shared.u64 {}, {};",
                out(reg64) pointer, in(reg64) u64::from(address), options(pure, nomem, nostack)
            );
        }
        pointer
    }

    /// Adds to 4 bytes atomically, with no ordering, and returns what they held.
    #[inline(always)]
    pub unsafe fn fetch_add(address: u32, amount: u32) -> u32 {
        let old: u32;
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!(
                "atom.relaxed.cta.shared.add.u32 {}, [{}], {};",
                out(reg32) old, in(reg32) address, in(reg32) amount, options(nostack)
            );
        }
        old
    }
}

/// Global memory.
pub mod global {
    use super::*;

    accesses!("global", u64, reg64);
    loads! {
        /// The same for bytes that nobody writes during the launch. The assembler may move stores
        /// before it, and so need not hold all their values at once.
        load_frozen, "global.nc", u64, reg64
    }

    /// Reads 16 bytes.
    #[inline(always)]
    pub unsafe fn load_quad(address: u64) -> [u32; 4] {
        let (a, b, c, d);
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!(
                "ld.global.v4.u32 {{{}, {}, {}, {}}}, [{}];",
                out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) address,
                options(pure, readonly, nostack)
            );
        }
        [a, b, c, d]
    }

    /// Writes 16 bytes.
    #[inline(always)]
    pub unsafe fn store_quad(address: u64, [a, b, c, d]: [u32; 4]) {
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!(
                "st.global.v4.u32 [{}], {{{}, {}, {}, {}}};",
                in(reg64) address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d,
                options(nostack)
            );
        }
    }

    /// Starts to bring the byte at `address` into the L2 cache.
    #[inline(always)]
    pub unsafe fn prefetch(address: u64) {
        // SAFETY: the caller vouches for the address, and no memory changes.
        unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) address, options(nomem, nostack)) }
    }
}

/// Accesses of two words, at a scope.
macro_rules! pairs {
    ($scope:literal) => {
        /// Reads two words at a multiple of 16 in one access, with no ordering. Each is atomic by itself.
        #[inline(always)]
        pub unsafe fn load_relaxed_pair(address: u64) -> [u64; 2] {
            let (low, high);
            // SAFETY: the caller vouches for the address.
            unsafe {
                asm!(
                    concat!("ld.relaxed.", $scope, ".global.v2.u64 {{{}, {}}}, [{}];"),
                    out(reg64) low, out(reg64) high, in(reg64) address, options(nostack)
                );
            }
            [low, high]
        }

        /// Writes what [`load_relaxed_pair`] reads.
        #[inline(always)]
        pub unsafe fn store_relaxed_pair(address: u64, [low, high]: [u64; 2]) {
            // SAFETY: the caller vouches for the address.
            unsafe {
                asm!(
                    concat!("st.relaxed.", $scope, ".global.v2.u64 [{}], {{{}, {}}};"),
                    in(reg64) address, in(reg64) low, in(reg64) high, options(nostack)
                );
            }
        }
    };
}

/// Atomics at device scope. Those of `core` lose their ordering or widen to the whole system.
pub mod atomic {
    use super::*;
    use crate::platform::Operation;

    macro_rules! fetch {
        ($opcode:expr, $address:ident, $operand:ident) => {
            fetch!($opcode, $address, $operand, u64, reg64)
        };
        ($opcode:expr, $address:ident, $operand:ident, $word:ty, $class:ident) => {{
            let old: $word;
            // SAFETY: the caller vouches for the address.
            unsafe {
                asm!(
                    concat!($opcode, " {}, [{}], {};"),
                    out($class) old, in(reg64) $address, in($class) $operand, options(nostack)
                );
            }
            old
        }};
    }

    /// Reads a word, with no ordering.
    #[inline(always)]
    pub unsafe fn load_relaxed(address: u64) -> u64 {
        let word: u64;
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!("ld.relaxed.gpu.global.u64 {}, [{}];", out(reg64) word, in(reg64) address, options(nostack));
        }
        word
    }

    pairs!("gpu");

    /// Reads 4 bytes, with no ordering.
    #[inline(always)]
    pub unsafe fn load_relaxed_narrow(address: u64) -> u32 {
        let word: u32;
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!("ld.relaxed.gpu.global.u32 {}, [{}];", out(reg32) word, in(reg64) address, options(nostack));
        }
        word
    }

    /// Writes 4 bytes, with no ordering.
    #[inline(always)]
    pub unsafe fn store_relaxed_narrow(address: u64, word: u32) {
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!("st.relaxed.gpu.global.u32 [{}], {};", in(reg64) address, in(reg32) word, options(nostack));
        }
    }

    /// Reads a word, and sees what was written before the release that stored it.
    #[inline(always)]
    pub unsafe fn load_acquire(address: u64) -> u64 {
        let word: u64;
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!("ld.acquire.gpu.global.u64 {}, [{}];", out(reg64) word, in(reg64) address, options(nostack));
        }
        word
    }

    /// Writes a word, with no ordering.
    #[inline(always)]
    pub unsafe fn store_relaxed(address: u64, word: u64) {
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!("st.relaxed.gpu.global.u64 [{}], {};", in(reg64) address, in(reg64) word, options(nostack));
        }
    }

    /// Writes a word, and publishes the writes that this thread has made or met at a barrier.
    #[inline(always)]
    pub unsafe fn store_release(address: u64, word: u64) {
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!("st.release.gpu.global.u64 [{}], {};", in(reg64) address, in(reg64) word, options(nostack));
        }
    }

    /// Adds to a word, and publishes this thread's earlier writes.
    #[inline(always)]
    pub unsafe fn add_release(address: u64, amount: u64) {
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!("red.release.gpu.global.add.u64 [{}], {};", in(reg64) address, in(reg64) amount, options(nostack));
        }
    }

    /// Adds to a word, with no ordering, and returns what it held.
    #[inline(always)]
    pub unsafe fn fetch_add_relaxed(address: u64, amount: u64) -> u64 {
        // SAFETY: the caller vouches for the address.
        unsafe { fetch_relaxed(Operation::Add, address, 8, amount) }
    }

    /// Sets bits of a word, returns what it held, and sees what its last release published.
    #[inline(always)]
    pub unsafe fn fetch_or_acquire(address: u64, bits: u64) -> u64 {
        fetch!("atom.acquire.gpu.global.or.b64", address, bits)
    }

    /// Raises a word to at least `word`, with no ordering, and returns what it held.
    #[inline(always)]
    pub unsafe fn fetch_max_relaxed(address: u64, word: u64) -> u64 {
        // SAFETY: the caller vouches for the address.
        unsafe { fetch_relaxed(Operation::Max, address, 8, word) }
    }

    /// Changes a word of 4 or 8 bytes, with no ordering, and returns what it held.
    #[inline(always)]
    pub unsafe fn fetch_relaxed(operation: Operation, address: u64, width: u32, wide: u64) -> u64 {
        let narrow = wide as u32;
        macro_rules! either {
            ($name:literal) => {
                if width == 4 {
                    fetch!(
                        concat!("atom.relaxed.gpu.global.", $name, "32"),
                        address,
                        narrow,
                        u32,
                        reg32
                    )
                    .into()
                } else {
                    fetch!(concat!("atom.relaxed.gpu.global.", $name, "64"), address, wide)
                }
            };
        }
        match operation {
            Operation::Add => either!("add.u"),
            Operation::Min => either!("min.u"),
            Operation::Max => either!("max.u"),
            Operation::And => either!("and.b"),
            Operation::Or => either!("or.b"),
        }
    }

    /// Replaces a word if it is `expected`, with no ordering, and says whether it was.
    #[inline(always)]
    pub unsafe fn replace_relaxed(address: u64, expected: u64, word: u64) -> bool {
        let old: u64;
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!(
                "atom.relaxed.gpu.global.cas.b64 {}, [{}], {}, {};",
                out(reg64) old, in(reg64) address, in(reg64) expected, in(reg64) word, options(nostack)
            );
        }
        old == expected
    }
}

/// Words of pinned memory that the host uses meanwhile. PCIe need not offer any other atomics.
pub mod system {
    use super::*;

    /// Reads a word, with no ordering.
    #[inline(always)]
    pub unsafe fn load_relaxed(address: u64) -> u64 {
        let word: u64;
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!("ld.relaxed.sys.global.u64 {}, [{}];", out(reg64) word, in(reg64) address, options(nostack));
        }
        word
    }

    /// Writes a word, with no ordering.
    #[inline(always)]
    pub unsafe fn store_relaxed(address: u64, word: u64) {
        // SAFETY: the caller vouches for the address.
        unsafe {
            asm!("st.relaxed.sys.global.u64 [{}], {};", in(reg64) address, in(reg64) word, options(nostack));
        }
    }

    pairs!("sys");
}

/// What the optimiser has proved.
pub mod compiler {
    use super::*;
    use core::intrinsics::is_val_statically_known;

    /// A constant: whether `work` is known to return, without a panic or any other effect, once
    /// `given` has returned. Neither is ever run.
    ///
    /// An assumption holds before the place where it is stated only if nothing in between can
    /// divert the thread. So `before` folds exactly when all of `work` has been optimised away.
    #[inline(always)]
    pub fn is_harmless(given: impl FnOnce(), work: impl FnOnce()) -> bool {
        let (zero, unknown): (u32, u32);
        // SAFETY: moves between registers. The assembler sees the zero, and drops the branch.
        unsafe {
            asm!(
                "mov.u32 {}, 0; mov.u32 {}, 0;",
                out(reg32) zero, out(reg32) unknown, options(pure, nomem, nostack)
            );
        }
        let mut before = true;
        if zero != 0 {
            given();
            before = is_val_statically_known(unknown < 2);
            work();
            // SAFETY: it is 0.
            unsafe { core::hint::assert_unchecked(unknown == 0) };
        }
        is_val_statically_known(before)
    }

    /// Which `claims` hold whatever the kernel is given, and whatever word they are. They are never
    /// run.
    #[inline(always)]
    pub fn prove<const N: usize>(claims: impl FnOnce(u64) -> [bool; N]) -> [bool; N] {
        let zero: u64;
        // SAFETY: a move into a register. The assembler sees the zero, and drops the branch.
        unsafe { asm!("mov.u64 {}, 0;", out(reg64) zero, options(pure, nomem, nostack)) };
        if zero != 0 { claims(afresh(zero)) } else { [true; N] }.map(is_always)
    }

    /// Calls `work`, which LLVM simplifies by itself before it becomes part of a kernel's loop.
    ///
    /// LLVM can unroll a loop over `a..=b` only while no other loop is around it, and finds one such
    /// level of a nest each time that it simplifies a function. A model has up to three.
    #[inline(always)]
    pub fn apart<R>(work: impl FnOnce() -> R) -> R {
        #[inline]
        #[rustc_no_mir_inline]
        fn level<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        level(move || level(move || level(work)))
    }

    /// Whether `word` is a constant. Code may be simpler if so, but must mean the same.
    #[inline(always)]
    pub fn is_constant(word: u64) -> bool {
        is_val_statically_known(word)
    }

    /// Whether a condition holds whatever the kernel is given.
    #[inline(always)]
    pub fn is_always(condition: bool) -> bool {
        is_val_statically_known(condition) && condition
    }

    /// The length of a loop that must be unrolled, for its arrays to stay in registers.
    #[inline(always)]
    pub fn unrolled(count: u32) -> u32 {
        count
    }

    /// Tells the assembler not to unroll the loop that this begins.
    #[inline(always)]
    pub fn keep_rolled() {
        // SAFETY: a directive does nothing.
        unsafe { asm!(".pragma \"nounroll\";", options(nomem, nostack)) }
    }

    /// `word`, with its making hidden. A constant that is added to it then stays in the instruction
    /// that uses the sum, rather than being added to each of its terms in a register of its own.
    #[inline(always)]
    pub fn whole(mut word: u32) -> u32 {
        // SAFETY: a comment does nothing.
        unsafe { asm!("// {} is whole", inout(reg32) word, options(pure, nomem, nostack)) }
        word
    }

    /// The low half of a length. An index of 32 bits is then checked in one instruction.
    #[inline(always)]
    pub fn short_len(len: usize) -> usize {
        whole(len as u32) as usize
    }

    /// `word`, with some value in any bytes that had none.
    #[inline(always)]
    pub fn frozen(word: core::mem::MaybeUninit<u64>) -> u64 {
        let bits: u64;
        // SAFETY: a register has all its bits.
        unsafe {
            asm!("// {} is frozen", inlateout(reg64) word => bits, options(pure, nomem, nostack))
        }
        bits
    }

    /// `word`, as if it were new at each call. What is made of it then stays inside a loop.
    #[inline(always)]
    pub fn afresh(mut word: u64) -> u64 {
        // SAFETY: a comment does nothing.
        unsafe { asm!("// {} is new", inout(reg64) word, options(nomem, nostack)) }
        word
    }
}

/// Integer arithmetic that LLVM would otherwise widen, with all that follows from it.
pub mod integer {
    use super::*;

    /// The high half of `a * b`.
    #[inline(always)]
    pub fn high_product(a: u32, b: u32) -> u32 {
        let high: u32;
        // SAFETY: arithmetic on registers.
        unsafe {
            asm!(
                "mul.hi.u32 {}, {}, {};",
                out(reg32) high, in(reg32) a, in(reg32) b, options(pure, nomem, nostack)
            );
        }
        high
    }

    /// `sum + a * b`, wrapping. The assembler makes one instruction of these halves, but three of
    /// `mad.wide`.
    #[inline(always)]
    pub fn add_product(mut sum: u64, a: i32, b: i32) -> u64 {
        // SAFETY: arithmetic on registers.
        unsafe {
            asm!(
                "mov.b64 {{{low}, {high}}}, {0};",
                "mad.lo.cc.s32 {low}, {1}, {2}, {low}; madc.hi.s32 {high}, {1}, {2}, {high};",
                "mov.b64 {0}, {{{low}, {high}}};",
                inout(reg64) sum, in(reg32) a, in(reg32) b, low = out(reg32) _, high = out(reg32) _,
                options(pure, nomem, nostack)
            );
        }
        sum
    }

    /// `sum + (a * b << 32)`, wrapping.
    #[inline(always)]
    pub fn add_high_product(mut sum: u64, a: i32, b: i32) -> u64 {
        // SAFETY: arithmetic on registers.
        unsafe {
            asm!(
                "mov.b64 {{{low}, {high}}}, {0}; mad.lo.s32 {high}, {1}, {2}, {high}; mov.b64 {0}, {{{low}, {high}}};",
                inout(reg64) sum, in(reg32) a, in(reg32) b, low = out(reg32) _, high = out(reg32) _,
                options(pure, nomem, nostack)
            );
        }
        sum
    }
}

/// What `math` needs of the hardware.
pub mod float {
    use super::*;
    use core::intrinsics::is_val_statically_known;

    /// One of IEEE 754's exact operations, by its name in `std`.
    macro_rules! ieee {
        ($float:ident::$name:ident) => {
            core::$float::math::$name
        };
    }
    pub(crate) use ieee;

    /// The high 32 bits of `x`. Given shifts and masks, LLVM widens all that follows to 64 bits.
    #[inline(always)]
    pub fn high_word(x: f64) -> u32 {
        if is_val_statically_known(x) {
            return (x.to_bits() >> 32) as u32;
        }
        let high: u32;
        // SAFETY: moves between registers.
        unsafe {
            asm!("mov.b64 {{_, {}}}, {};", out(reg32) high, in(reg64) x, options(pure, nomem, nostack));
        }
        high
    }

    /// `word` with the top bit of `sign`, in one instruction.
    #[inline(always)]
    pub fn copy_sign_bit(word: u32, sign: u32) -> u32 {
        if is_val_statically_known(sign) {
            return f32::from_bits(word).copysign(f32::from_bits(sign)).to_bits();
        }
        let joined: u32;
        // SAFETY: arithmetic on registers. The table 0xd8 takes the second input where the third is set.
        unsafe {
            asm!(
                "lop3.b32 {}, {}, {}, 0x80000000, 0xd8;",
                out(reg32) joined, in(reg32) word, in(reg32) sign, options(pure, nomem, nostack)
            );
        }
        joined
    }

    /// `x` with other high 32 bits.
    #[inline(always)]
    pub fn with_high_word(x: f64, high: u32) -> f64 {
        let low = x.to_bits() as u32;
        if is_val_statically_known(high) {
            return f64::from_bits(u64::from(high) << 32 | u64::from(low));
        }
        let joined: f64;
        // SAFETY: moves between registers.
        unsafe {
            asm!(
                "mov.b64 {}, {{{}, {}}};",
                out(reg64) joined, in(reg32) low, in(reg32) high, options(pure, nomem, nostack)
            );
        }
        joined
    }

    /// `1 / x` to within an ulp, or `None` for a constant, which the compiler divides.
    #[inline(always)]
    pub fn reciprocal_guess_f32(x: f32) -> Option<f32> {
        (!is_val_statically_known(x)).then(|| rcp_approx_f32(x))
    }

    /// `1 / x` from and to 20 bits of fraction, or `None` for a constant, which the compiler
    /// divides.
    #[inline(always)]
    pub fn reciprocal_guess_f64(x: f64) -> Option<f64> {
        (!is_val_statically_known(x)).then(|| rcp_approx_f64(x))
    }
}
