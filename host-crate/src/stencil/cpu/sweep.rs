//! The innermost loop, compiled once for each vector width and chosen at run time.

use perennial_kernels::{Near, Site, Stencil, Update};

use crate::stencil::engine::Job;

/// One round of adjacent cells.
#[derive(Clone, Copy)]
pub struct Sweep<'a, M: Stencil<1>> {
    pub job: &'a Job<'a, M>,
    pub step: u64,
    /// The colour that moves.
    pub turn: u32,
    /// The position of the first cell.
    pub position: usize,
}

impl<M: Stencil<1>> Sweep<'_, M> {
    /// Moves the cells. `shown` has `RADIUS` more values at each end. Returns the position of the
    /// first cell that became invalid.
    pub fn run(self, cells: &mut [M::Cell], shown: &[M::Visible]) -> Option<usize> {
        if self.dispatch(cells, shown) {
            return None;
        }
        let mut positions = (self.position..).zip(cells);
        positions
            .find(|(position, cell)| self.moves(*position) && !self.job.model.is_valid(cell))
            .map(|found| found.0)
    }

    fn dispatch(self, cells: &mut [M::Cell], shown: &[M::Visible]) -> bool {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vl") {
                // SAFETY: the CPU has these features.
                return unsafe { self.with_avx512(cells, shown) };
            }
            // SAFETY: the CPU has these features.
            return unsafe { self.with_avx2(cells, shown) };
        }
        self.move_all(cells, shown)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,avx512f,avx512vl")]
    fn with_avx512(self, cells: &mut [M::Cell], shown: &[M::Visible]) -> bool {
        self.move_all(cells, shown)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    fn with_avx2(self, cells: &mut [M::Cell], shown: &[M::Visible]) -> bool {
        self.move_all(cells, shown)
    }

    #[inline(always)]
    fn moves(self, position: usize) -> bool {
        M::UPDATE == Update::Together || self.job.colours().of(position as u64) == self.turn
    }

    /// Whether all stay valid. The loop has no early exit, so it vectorises if the model inlines.
    #[inline(always)]
    fn move_all(self, cells: &mut [M::Cell], shown: &[M::Visible]) -> bool {
        let Job { model, tables, cells: extent, .. } = *self.job;
        let mut valid = true;
        for (offset, (cell, near)) in
            cells.iter_mut().zip(shown.windows(2 * M::RADIUS + 1)).enumerate()
        {
            let position = self.position.wrapping_add(offset);
            if self.moves(position) {
                let site = Site::new([position], [extent], self.step, &tables);
                model.step(cell, model.local(cell, site), Near::new(near, M::RADIUS), site);
                valid &= model.is_valid(cell);
            }
        }
        valid
    }
}
