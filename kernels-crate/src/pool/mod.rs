//! Reusable slots of scratch: large structures that a thread changes and then rolls back.
//!
//! A slot is laid out in one of two ways, and both are a [`Scratch`]:
//!
//! - [`Arrays`]: typed arrays, interleaved across a warp so that lanes at the same index share a
//!   cache line. The library keeps the undo log. This is the faster by far.
//! - A struct of your own that implements [`Rollback`], in contiguous memory.
//!
//! A [`PairSearch`](crate::PairSearch) is handed its slot. A [`Kernel`](crate::Kernel) leases one
//! from a [`Pool`].

mod arrays;
mod elements;
mod lease;
mod log;
pub(crate) mod slot;

use bytemuck::Pod;

pub use arrays::{Array, Arrays, LogOverflow, Mark};
pub use elements::{Element, Elements};
pub use lease::{Lease, Pool};

/// What a slot holds: [`Arrays`], a struct that implements [`Rollback`], or `()`.
///
#[doc = crate::example::pool!()]
/// fn has_room<S: Scratch>(pool: Pool<S>) -> bool {
///     pool.try_lease().is_some()
/// }
/// has_room(pool);
#[doc = crate::example::end!()]
pub trait Scratch: slot::Slot {}

/// What the host makes slots of `S` from: a tuple of slices for [`Arrays`], `&T` for a struct, and
/// `()` for `()`.
///
/// ```
/// # use perennial_kernels::pool::{Arrays, Template};
/// let template: Template<Arrays<(u32, u8)>> = (&[0, 1, 2], &[1, 1, 1]);
/// ```
pub type Template<'a, S> = <S as slot::Slot>::Template<'a>;

/// A struct that can undo its own changes, for a contiguous slot.
///
/// ```
/// use perennial_kernels::pool::Rollback;
///
/// /// Flags that are only ever raised, with a journal of which.
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Flags {
///     raised: [u8; 20_000],
///     journal: [u16; 20_000],
///     len: u16,
/// }
///
/// impl Rollback for Flags {
///     type Mark = u16;
///
///     fn mark(&self) -> u16 {
///         self.len
///     }
///
///     fn rollback(&mut self, mark: u16) {
///         for &flag in &self.journal[mark.into()..self.len.into()] {
///             self.raised[usize::from(flag)] = 0;
///         }
///         self.len = mark;
///     }
/// }
///
/// let mut flags: Flags = bytemuck::Zeroable::zeroed();
/// let mark = flags.mark();
/// (flags.raised[7], flags.journal[0], flags.len) = (1, 7, 1);
/// flags.rollback(mark);
/// assert_eq!(flags.raised[7], 0);
/// ```
pub trait Rollback: Pod + Send + Sync {
    /// What it takes to come back to a state.
    type Mark: Copy;

    /// The present state. Marks nest, and one may be rolled back to many times.
    fn mark(&self) -> Self::Mark;

    /// Undoes all changes since `mark`.
    fn rollback(&mut self, mark: Self::Mark);
}
