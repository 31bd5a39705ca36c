//! The entry point of an ordinary kernel, and what a persistent one shares with it.

use core::marker::PhantomData;
use core::mem::offset_of;

use super::decode::{Decode, Packed};
use super::{Kernel, Thread};
use crate::fingerprint::{hash, model_bytes};
use crate::grid::status::{self, Status, Watch};
use crate::platform::WARP_SIZE;
use crate::storage::{self, Place};

/// The room for a kernel's arguments. A buffer or a queue takes 2 words, a channel 3 and a pool 15.
pub const WORDS: usize = 64;

/// What a kernel is launched with.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arguments<'a, K> {
    /// The address of the launch's [`Status`].
    pub status: u64,
    /// The longest wait during which nothing happens.
    pub timeout_nanoseconds: u64,
    /// The threads that run the kernel. The rest of the last block do nothing.
    pub threads: u64,
    /// Each argument in turn.
    pub words: [u64; WORDS],
    /// The kernel's parameters.
    pub kernel: K,
    /// The borrow of what the words point to.
    pub borrow: PhantomData<&'a [u8]>,
}

impl<K> Arguments<'_, K> {
    /// A hash of all that the host and a kernel that takes `A` must agree on. Evaluating it checks
    /// the limits.
    pub(crate) const fn fingerprint<'a, A: Decode<'a>>(threads: u32, shared_bytes: u32) -> u64 {
        assert!(A::WORDS <= WORDS, "a kernel has too many arguments; join some buffers");
        assert!(
            matches!(threads, 1..=1024) && threads.is_multiple_of(WARP_SIZE),
            "a kernel's BLOCK_THREADS must be a multiple of 32, up to 1,024"
        );
        hash(&[
            threads as usize,
            shared_bytes as usize,
            size_of::<Self>(),
            offset_of!(Self, kernel),
            size_of::<Status>(),
            model_bytes::<K>(),
            A::FINGERPRINT,
        ])
    }

    /// # Safety
    /// The words describe an `A`.
    #[inline(always)]
    pub(crate) unsafe fn decode<'a, A: Decode<'a>>(&'a self, watch: Watch) -> A {
        // SAFETY: the duty passes to the caller.
        unsafe { A::decode(&mut Packed { words: &self.words, watch }) }
    }
}

/// The blocks that the kernel is compiled for.
pub mod bounds {
    use crate::Kernel;
    use crate::bounds::Bounds;

    /// Those of [`threads`](super::threads()).
    pub const fn threads<K: Kernel>() -> Bounds {
        let shared_bytes = super::status::SHARED_BYTES + super::storage_bytes::<K>();
        Bounds::new([K::BLOCK_THREADS, 1], shared_bytes, K::MAX_REGISTERS)
    }
}

/// The shared memory that a kernel declares, for each block.
pub const fn storage_bytes<K: Kernel>() -> u32 {
    storage::bytes::<K::Shared>(K::BLOCK_THREADS)
}

/// A hash of all that the host and the kernel must agree on. Evaluating it checks the limits.
pub const fn fingerprint<K: Kernel>() -> u64 {
    Arguments::<K>::fingerprint::<K::Arguments<'_>>(K::BLOCK_THREADS, storage_bytes::<K>())
}

/// The entry point.
///
/// # Safety
/// The words describe `K::Arguments`, and blocks have the status's shared memory and then
/// [`storage_bytes`]. If there are any of those, the threads are whole blocks.
#[inline(always)]
pub unsafe fn threads<K: Kernel>(arguments: &Arguments<'_, K>) {
    let thread = Thread::among(arguments.threads);
    // SAFETY: the whole block starts here, and the caller vouches for the words.
    unsafe {
        let watch = Watch::start(arguments.status, arguments.timeout_nanoseconds);
        if thread.index() < thread.count() {
            arguments.kernel.run(arguments.decode(watch), Place::at(status::SHARED_BYTES), thread);
        }
    }
}
