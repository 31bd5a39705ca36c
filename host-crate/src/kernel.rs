//! Launching a kernel of one's own, with typed arguments.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use bytemuck::Pod;
use perennial_kernels::export::ExportedKernel;
use perennial_kernels::grid::status::SHARED_BYTES;
use perennial_kernels::kernel::Global;
use perennial_kernels::kernel::engine::{self, Arguments, WORDS};
use perennial_kernels::platform::WARP_SIZE;
use perennial_kernels::pool::{Pool, Scratch};

use crate::error::require;
use crate::machine::Block;
use crate::machine::status::{self, Awaited, DEFAULT_TIMEOUT};
use crate::pool::{Demand, Plan, Shape, Slots};
use crate::{Buffer, Device, Error, PoolLimit, PoolOptions, Result, SlotPool, machine};

/// A grid has under 2^31 blocks, of 32 threads or more.
const MAX_THREADS: u64 = 1 << 35;

/// A kernel on a device, ready to launch.
pub struct Launcher<K> {
    device: Device,
    kernel: K,
    loaded: Awaited,
    timeout: Duration,
}

impl Device {
    /// Loads a kernel of one's own. That needs a GPU or the simulator.
    pub fn kernel<K: ExportedKernel>(&self, kernel: &K) -> Result<Launcher<K>> {
        let machine = self.machine.as_deref().ok_or_else(|| Error::Argument {
            reason: format!(
                "the kernel `{}` cannot run on the CPU; use `Device::gpu` or `Device::simulator`",
                K::NAME
            ),
        })?;
        let block = Block {
            kernel: 0,
            threads: K::BLOCK_THREADS,
            shared_bytes: SHARED_BYTES + engine::storage_bytes::<K>(),
        };
        let mut loaded =
            Awaited::load(self, machine, machine::program!(K, engine: threads), block)?;
        loaded.whole_blocks = engine::storage_bytes::<K>() > 0;
        require(loaded.resident_threads()? > 0, || {
            format!(
                "cannot launch `{}`: a block takes {} bytes of shared memory, which is more than \
                 this device has; lower its BLOCK_THREADS, or make its `Shared` smaller",
                K::NAME,
                block.shared_bytes
            )
        })?;
        Ok(Launcher { device: self.clone(), kernel: *kernel, loaded, timeout: DEFAULT_TIMEOUT })
    }
}

impl<K: ExportedKernel> Launcher<K> {
    /// Sets how long a thread waits while no slot changes hands before the launch fails. The
    /// default is 10 s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// A pool for this kernel, whose slots are clones of `template`: `&T` for a struct, and a tuple
    /// of slices for `Arrays`.
    pub fn pool<S: Scratch>(
        &self,
        template: S::Template<'_>,
        options: PoolOptions,
    ) -> Result<SlotPool<S>> {
        let shape = Shape::of::<S>(template)?;
        let slots = (self.loaded.resident_threads()?, PoolLimit::Occupancy);
        let demand = Demand { logs: 1, lanes: WARP_SIZE, multiple: 1, slots, other_bytes: [0; 2] };
        let (plan, report) = Plan::choose(&self.device, &shape, options, demand)?;
        let slots = Slots::new(&self.device, &shape, &plan)?;
        Ok(SlotPool {
            slots,
            device: self.device.clone(),
            report,
            spoiled: false,
            scratch: PhantomData,
        })
    }

    /// Runs up to 2^35 threads, as many at a time as fit, and waits for them.
    ///
    /// If a thread panics or times out, the pools it was given are [spoiled](Error::Spoiled). The
    /// device stays usable.
    pub fn launch<'a>(
        &mut self,
        threads: u64,
        mut arguments: impl Bind<K::Arguments<'a>>,
    ) -> Result<()> {
        require(threads <= MAX_THREADS, || {
            format!("cannot launch `{}` with {threads} threads; use at most 2^35", K::NAME)
        })?;
        let block = K::BLOCK_THREADS;
        require(!self.loaded.whole_blocks || threads.is_multiple_of(block.into()), || {
            format!(
                "cannot launch `{}` with {threads} threads, because its blocks of {block} share \
                 memory; round up to a multiple of {block}",
                K::NAME
            )
        })?;
        let mut words = Vec::new();
        arguments.pack(&self.device, &mut words)?;
        if threads == 0 {
            return Ok(());
        }
        let packed = Arguments {
            status: self.loaded.status(),
            timeout_nanoseconds: status::nanoseconds(self.timeout),
            threads,
            words: std::array::from_fn::<_, WORDS, _>(|index| {
                words.get(index).copied().unwrap_or(0)
            }),
            kernel: self.kernel,
            borrow: PhantomData,
        };
        // SAFETY: `Bind` packed the kernel's arguments, which stay borrowed until the launch ends.
        unsafe { self.loaded.launch(threads, &packed, self.timeout) }
            .inspect_err(|_| arguments.spoil())
    }
}

impl<K> fmt::Debug for Launcher<K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Launcher").field("device", &self.device).finish_non_exhaustive()
    }
}

/// What the host passes for a kernel's [`Argument`](perennial_kernels::kernel::Argument) `A`.
///
/// A buffer that the kernel may write is borrowed exclusively, so it cannot also be read:
///
/// ```compile_fail,E0502
/// # use perennial::{Bind, Buffer};
/// # use perennial_kernels::kernel::Global;
/// fn launch<'a>(_: impl Bind<(&'a [u64], Global<'a, u64>)>) {}
///
/// fn alias(mut buffer: Buffer<u64>) {
///     launch((&buffer, &mut buffer));
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "the kernel takes `{A}`, for which `{Self}` cannot be passed"
)]
pub trait Bind<A>: sealed::Pack<A> {}

impl<A, H: sealed::Pack<A>> Bind<A> for H {}

mod sealed {
    pub trait Pack<A> {
        /// Appends the words that `A` is decoded from.
        fn pack(&self, device: &crate::Device, words: &mut Vec<u64>) -> crate::Result<()>;

        fn spoil(&mut self) {}
    }
}
use sealed::Pack;

impl<T: Pod> Pack<&[T]> for &Buffer<T> {
    fn pack(&self, device: &Device, words: &mut Vec<u64>) -> Result<()> {
        words.extend([self.allocation.address(), self.len() as u64]);
        device.require_reach(&self.device, "buffer")
    }
}

impl<T: Pod> Pack<Global<'_, T>> for &mut Buffer<T> {
    fn pack(&self, device: &Device, words: &mut Vec<u64>) -> Result<()> {
        Pack::<&[T]>::pack(&&**self, device, words)
    }
}

impl<S: Scratch> Pack<Pool<'_, S>> for &mut SlotPool<S> {
    fn pack(&self, device: &Device, words: &mut Vec<u64>) -> Result<()> {
        if self.spoiled {
            return Err(Error::Spoiled);
        }
        words.extend(bytemuck::cast_slice::<_, u64>(&[self.slots.layout]));
        device.require_reach(&self.device, "pool")
    }

    fn spoil(&mut self) {
        self.spoiled = true;
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $First:ident $FirstHost:ident $(, $rest:ident $Rest:ident $RestHost:ident)*) => {
        tuples!(@one $first $First $FirstHost $(, $rest $Rest $RestHost)*);
        tuples!($($rest $Rest $RestHost),*);
    };
    (@one $($member:ident $Argument:ident $Host:ident),+) => {
        impl<$($Argument, $Host: Pack<$Argument>),+> Pack<($($Argument,)+)> for ($($Host,)+) {
            fn pack(&self, device: &Device, words: &mut Vec<u64>) -> Result<()> {
                let ($($member,)+) = self;
                $($member.pack(device, words)?;)+
                Ok(())
            }

            fn spoil(&mut self) {
                let ($($member,)+) = self;
                $($member.spoil();)+
            }
        }
    };
}

tuples!(a A HA, b B HB, c C HC, d D HD, e E HE, f F HF, g G HG, h H HH);
