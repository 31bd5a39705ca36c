//! How a kernel's arguments travel, and the entry point that unpacks them.

use core::marker::PhantomData;
use core::mem::offset_of;
use core::slice;

use bytemuck::Pod;

use super::{Global, Kernel, Thread};
use crate::export::{hash, model_bytes};
use crate::grid::status::{self, Status, Watch};
use crate::platform::{WARP_SIZE, thread};
use crate::pool::slot::{self, Layout};
use crate::pool::{Pool, Scratch};
use crate::storage::{self, Place};

/// The room for a kernel's arguments. A buffer takes 2 words, and a pool 15.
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
    /// Each argument in turn: a buffer's address and length, or a pool's [`Layout`].
    pub words: [u64; WORDS],
    /// The kernel's parameters.
    pub kernel: K,
    /// The borrow of what the words point to.
    pub borrow: PhantomData<&'a [u8]>,
}

/// The words that are still to be unpacked.
pub struct Packed<'a> {
    words: &'a [u64],
    watch: Watch,
}

impl Packed<'_> {
    #[inline(always)]
    fn take<T: Pod>(&mut self) -> T {
        let (own, rest) = self.words.split_at(size_of::<T>() / 8);
        self.words = rest;
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(own))
    }
}

/// The inside of [`Argument`](super::Argument).
///
/// # Safety
/// Only this crate implements it. `decode` takes `WORDS` words.
pub unsafe trait Decode<'a> {
    /// The words that it takes.
    const WORDS: usize;
    /// A hash of its layout.
    const FINGERPRINT: usize;

    /// # Safety
    /// The next words describe such an argument, which the launch has borrowed for `'a`.
    unsafe fn decode(packed: &mut Packed<'a>) -> Self;
}

// SAFETY: `WORDS` is what `decode` takes.
unsafe impl<'a, T: Pod> Decode<'a> for &'a [T] {
    const WORDS: usize = 2;
    const FINGERPRINT: usize = size_of::<T>();

    #[inline(always)]
    unsafe fn decode(packed: &mut Packed<'a>) -> Self {
        let [address, len]: [u64; 2] = packed.take();
        // SAFETY: the buffer is borrowed for `'a`, so nobody writes it.
        unsafe { slice::from_raw_parts(address as *const T, len as usize) }
    }
}

// SAFETY: `WORDS` is what `decode` takes.
unsafe impl<'a, T: Pod> Decode<'a> for Global<'a, T> {
    const WORDS: usize = 2;
    const FINGERPRINT: usize = !size_of::<T>();

    #[inline(always)]
    unsafe fn decode(packed: &mut Packed<'a>) -> Self {
        let [address, len]: [u64; 2] = packed.take();
        // SAFETY: the buffer is borrowed exclusively for `'a`.
        unsafe { Self::new(address, len as usize) }
    }
}

// SAFETY: `WORDS` is what `decode` takes.
unsafe impl<'a, S: Scratch> Decode<'a> for Pool<'a, S> {
    const WORDS: usize = size_of::<Layout>() / 8;
    const FINGERPRINT: usize = slot::fingerprint::<S>();

    #[inline(always)]
    unsafe fn decode(packed: &mut Packed<'a>) -> Self {
        // SAFETY: the pool is borrowed exclusively for `'a`.
        unsafe { Self::new(packed.take(), packed.watch) }
    }
}

macro_rules! tuples {
    () => {};
    ($First:ident $($Rest:ident)*) => {
        // SAFETY: `WORDS` is what `decode` takes.
        unsafe impl<'a, $First: Decode<'a>, $($Rest: Decode<'a>),*> Decode<'a> for ($First, $($Rest),*) {
            const WORDS: usize = $First::WORDS $(+ $Rest::WORDS)*;
            const FINGERPRINT: usize = hash(&[$First::FINGERPRINT, $($Rest::FINGERPRINT),*]) as usize;

            #[inline(always)]
            unsafe fn decode(packed: &mut Packed<'a>) -> Self {
                // SAFETY: the words describe each member in turn.
                unsafe { ($First::decode(packed), $($Rest::decode(packed)),*) }
            }
        }

        tuples!($($Rest)*);
    };
}

tuples!(A B C D E F G H);

/// The blocks that the kernel is compiled for.
pub mod bounds {
    use crate::Kernel;
    use crate::export::Bounds;

    /// Those of [`threads`](super::threads()).
    pub const fn threads<K: Kernel>() -> Bounds {
        Bounds { threads: K::BLOCK_THREADS, blocks: 1 }
    }
}

/// The shared memory that a kernel declares, for each block.
pub const fn storage_bytes<K: Kernel>() -> u32 {
    storage::bytes::<K::Shared>(K::BLOCK_THREADS)
}

/// A hash of all that the host and the kernel must agree on. Evaluating it checks the limits.
pub const fn fingerprint<K: Kernel>() -> u64 {
    assert!(
        <K::Arguments<'_>>::WORDS <= WORDS,
        "a kernel has too many arguments; join some buffers"
    );
    assert!(
        matches!(K::BLOCK_THREADS, 1..=1024) && K::BLOCK_THREADS.is_multiple_of(WARP_SIZE),
        "a kernel's BLOCK_THREADS must be a multiple of 32, up to 1,024"
    );
    hash(&[
        K::BLOCK_THREADS as usize,
        storage_bytes::<K>() as usize,
        size_of::<Arguments<'_, K>>(),
        offset_of!(Arguments<'_, K>, kernel),
        size_of::<Status>(),
        model_bytes::<K>(),
        <K::Arguments<'_>>::FINGERPRINT,
    ])
}

/// The entry point.
///
/// # Safety
/// The words describe `K::Arguments`, and blocks have the status's shared memory and then
/// [`storage_bytes`]. If there are any of those, the threads are whole blocks.
#[inline(always)]
pub unsafe fn threads<K: Kernel>(arguments: &Arguments<'_, K>) {
    let first = u64::from(thread::block_idx_x()) * u64::from(thread::block_dim_x());
    let thread =
        Thread { index: first + u64::from(thread::thread_idx_x()), count: arguments.threads };
    // SAFETY: the whole block starts here, and the caller vouches for the words.
    unsafe {
        let watch = Watch::start(arguments.status, arguments.timeout_nanoseconds);
        if thread.index < thread.count {
            let unpacked = Decode::decode(&mut Packed { words: &arguments.words, watch });
            arguments.kernel.run(unpacked, Place::at(status::SHARED_BYTES), thread);
        }
    }
}
