//! The innermost loops, compiled once for each vector width and chosen at run time.

use perennial_kernels::stencil::engine::World;
use perennial_kernels::{Near, Stencil, Update};

/// Inlines `work` into a function for the CPU's widest vectors. The slices are that function's own
/// arguments, since only so does the compiler know that they do not overlap.
#[inline(always)]
fn vectorised<A, B, R>(written: &mut [A], read: &[B], work: impl FnOnce(&mut [A], &[B]) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma,avx512f,avx512vl")]
        fn avx512<A, B, R>(a: &mut [A], b: &[B], work: impl FnOnce(&mut [A], &[B]) -> R) -> R {
            work(a, b)
        }

        #[target_feature(enable = "avx2,fma")]
        fn avx2<A, B, R>(a: &mut [A], b: &[B], work: impl FnOnce(&mut [A], &[B]) -> R) -> R {
            work(a, b)
        }

        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vl") {
                // SAFETY: the CPU has these features.
                return unsafe { avx512(written, read, work) };
            }
            // SAFETY: the CPU has these features.
            return unsafe { avx2(written, read, work) };
        }
    }
    work(written, read)
}

pub fn show<M: Stencil<D>, const D: usize>(model: &M, cells: &[M::Cell], shown: &mut [M::Visible]) {
    vectorised(
        shown,
        cells,
        #[inline(always)]
        |shown, cells| {
            for (value, cell) in shown.iter_mut().zip(cells) {
                *value = model.show(cell);
            }
        },
    );
}

/// A run of cells whose first, and every `PERIOD`-th after it, moves.
pub struct Row<'a, M: Stencil<D>, const D: usize> {
    pub world: &'a World<'a, M, D>,
    pub model: M,
    pub member: u64,
    /// The position of the first.
    pub first: [u64; 3],
    pub step: u64,
}

impl<M: Stencil<D>, const D: usize> Row<'_, M, D> {
    const PERIOD: usize = if matches!(M::UPDATE, Update::Together) { 1 } else { M::RADIUS + 1 };

    #[inline(always)]
    fn position(&self, offset: usize) -> [u64; 3] {
        [self.first[0], self.first[1], self.first[2].wrapping_add(offset as u64)]
    }

    /// Whether all stay valid. The loop has no early exit, so it vectorises if the model inlines.
    ///
    /// # Safety
    /// What the cells show starts at `place`, and `shown` goes on for the radius all round them.
    pub unsafe fn move_all(
        &self,
        cells: &mut [M::Cell],
        shown: &[M::Visible],
        place: usize,
        [plane, row, _]: [usize; 3],
    ) -> bool {
        vectorised(
            cells,
            shown,
            #[inline(always)]
            |cells, shown| {
                // With the parameters behind a reference, the loop stays scalar.
                let (model, mut valid) = (self.model, true);
                for mover in 0..cells.len().div_ceil(Self::PERIOD) {
                    let offset = mover.wrapping_mul(Self::PERIOD);
                    let site = self.world.site(self.member, self.position(offset), self.step);
                    // SAFETY: the offset is one of the cells', and the caller vouches for their surroundings.
                    let (cell, near) = unsafe {
                        (
                            cells.get_unchecked_mut(offset),
                            Near::within(
                                shown,
                                place.wrapping_add(offset),
                                [plane, row, 1],
                                M::RADIUS,
                            ),
                        )
                    };
                    model.step(cell, model.local(cell, site), near, site);
                    valid &= model.is_valid(cell);
                }
                valid
            },
        )
    }

    /// Its index in the field.
    #[cold]
    pub fn first_invalid(&self, cells: &[M::Cell]) -> Option<u64> {
        let mut movers = cells.iter().enumerate().step_by(Self::PERIOD);
        let (offset, _) = movers.find(|(_, cell)| !self.model.is_valid(cell))?;
        Some(self.world.index(self.member, self.position(offset)))
    }
}
