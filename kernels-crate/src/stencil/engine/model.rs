//! The engines' calls of a model.

use super::Outline;
use crate::platform::lazy::{self, Fetcher, Source};
use crate::platform::{compiler, inline_on_a_gpu};
use crate::{Near, Site, Stencil};

inline_on_a_gpu! {
    pub fn show<M: Stencil<D>, const D: usize>(model: &M, cell: &M::Cell) -> M::Visible {
        model.show(cell)
    }

    pub fn local<M: Stencil<D>, const D: usize>(
        model: &M,
        cell: &M::Cell,
        site: Site<'_, D>,
    ) -> M::Local {
        model.local(cell, site)
    }

    pub fn step<M: Stencil<D>, const D: usize>(
        model: &M,
        cell: &mut M::Cell,
        local: M::Local,
        near: Near<'_, M::Visible, D>,
        site: Site<'_, D>,
    ) {
        compiler::apart(
            #[inline(always)]
            move || model.step(cell, local, near, site),
        );
    }
}

/// Gives `work` the neighbourhood whose values come from `source`, by their offsets. A GPU asks only
/// for those that `work` reads.
///
/// # Safety
/// `source` is right for every offset within the radius.
#[inline(always)]
pub unsafe fn look<M: Stencil<D>, const D: usize, R>(
    source: impl Fn([i32; 3]) -> Source<M::Visible>,
    work: impl FnOnce(Near<'_, M::Visible, D>) -> R,
) -> R {
    let radii = const { Outline::of::<M, D>().radii() };
    let work = inlined(
        #[inline(always)]
        // SAFETY: the cube has the model's radius.
        |values, fetcher| work(unsafe { Near::of_cube(values, fetcher, M::RADIUS) }),
    );
    // An array's length cannot depend on the model, so it is the first of these that is enough.
    macro_rules! with_room {
        ($($len:literal)+; $most:literal) => {
            $(if const { Outline::of::<M, D>().neighbourhood() <= $len } {
                lazy::with_cube::<_, R, $len>(radii, source, work)
            } else)+ {
                lazy::with_cube::<_, R, $most>(radii, source, work)
            }
        };
    }
    // SAFETY: the caller's fact, and `Near` refuses offsets beyond the radius.
    unsafe { with_room!(9 33 125 343 729; 4913) }
}

/// Gives a closure its type.
#[inline(always)]
fn inlined<V, R, F: FnOnce(&[V], Fetcher<'_, V>) -> R>(work: F) -> F {
    work
}
