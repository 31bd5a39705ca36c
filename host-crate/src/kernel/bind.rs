//! What the host passes to a kernel, and how it is packed.

use std::array;
use std::marker::PhantomData;
use std::time::Duration;

use bytemuck::Pod;
use perennial_kernels::channel::{Inbox, Outbox};
use perennial_kernels::contract::kernel::Arguments;
use perennial_kernels::kernel::Global;
use perennial_kernels::pool::{Pool, Scratch};
use perennial_kernels::queue::Queue;

use super::{InboxBuffer, OutboxBuffer, WorkQueue};
use crate::machine::status;
use crate::{Buffer, Device, Error, Result, SlotPool};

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

/// What a launch of `threads` takes. It is valid while `arguments` stays borrowed.
pub fn pack<'a, K, A>(
    device: &Device,
    (kernel, arguments): (K, &impl Bind<A>),
    (status, timeout): (u64, Duration),
    threads: u64,
) -> Result<Arguments<'a, K>> {
    let mut words = Vec::new();
    arguments.pack(device, &mut words)?;
    Ok(Arguments {
        status,
        timeout_nanoseconds: status::nanoseconds(timeout),
        threads,
        words: array::from_fn(|index| words.get(index).copied().unwrap_or(0)),
        kernel,
        borrow: PhantomData,
    })
}

impl<T: Pod> Pack<&[T]> for &Buffer<T> {
    fn pack(&self, device: &Device, words: &mut Vec<u64>) -> Result<()> {
        words.extend([self.allocation.address(), self.len() as u64]);
        self.prepare(device, "buffer")
    }
}

impl<T: Pod> Pack<Global<'_, T>> for &mut Buffer<T> {
    fn pack(&self, device: &Device, words: &mut Vec<u64>) -> Result<()> {
        Pack::<&[T]>::pack(&&**self, device, words)
    }
}

/// An argument that is one struct of words, and that a failed launch leaves unfinished.
macro_rules! handle {
    ($Argument:ident, $Host:ident<$T:ident: $Bound:ident>, $role:literal, $($words:ident).+) => {
        impl<$T: $Bound> Pack<$Argument<'_, $T>> for &mut $Host<$T> {
            fn pack(&self, device: &Device, words: &mut Vec<u64>) -> Result<()> {
                if self.spoiled {
                    return Err(Error::Spoiled);
                }
                words.extend(bytemuck::cast_slice::<_, u64>(&[self.$($words).+]));
                device.require_reach(&self.device, $role)
            }

            fn spoil(&mut self) {
                self.spoiled = true;
            }
        }
    };
}

handle!(Pool, SlotPool<S: Scratch>, "pool", slots.layout);
handle!(Queue, WorkQueue<T: Pod>, "queue", ring);
handle!(Inbox, InboxBuffer<T: Pod>, "inbox", channel.ring);
handle!(Outbox, OutboxBuffer<T: Pod>, "outbox", channel.ring);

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
