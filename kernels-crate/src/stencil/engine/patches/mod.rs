//! The kernels that keep a [`Patch`] of small cells in each thread's registers, so that most of a
//! cell's neighbours are the thread's own.

mod formation;
mod halo;
mod march;
mod movers;
mod patch;
mod place;
mod planes;
mod rounds;
mod window;

pub use formation::March;
pub use march::march;
pub use patch::Patch;

use super::{Arguments, overlap};
use crate::Stencil;
use crate::grid::status::Watch;
use rounds::Rounds;

/// The kernel with one cell in each thread, for fields too small to occupy the GPU otherwise.
///
/// # Safety
/// As for `overlap::time_blocks`. The tiling and the blocks are those of this kernel's patch, and
/// the cells are records.
#[inline(always)]
pub unsafe fn fine<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    // SAFETY: the caller's facts.
    unsafe { tiled::<M, D, false>(arguments) }
}

/// The kernel with many cells in each thread.
///
/// # Safety
/// As for [`fine`].
#[inline(always)]
pub unsafe fn coarse<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    // SAFETY: the caller's facts.
    unsafe { tiled::<M, D, true>(arguments) }
}

#[inline(always)]
unsafe fn tiled<M: Stencil<D>, const D: usize, const COARSE: bool>(
    arguments: &Arguments<'_, M, D>,
) {
    let pass = &arguments.pass;
    // SAFETY: the caller's facts.
    unsafe {
        let watch = Watch::start(pass.status, pass.timeout_nanoseconds);
        let mut rounds = Rounds::<M, D, COARSE>::new(arguments);
        overlap::time_blocks::<D, _>(pass, watch, &mut rounds);
        rounds.movers.report(watch);
    }
}
