//! The reference for every back end: a sequential loop that shares no code with the engines.

use std::array;

use perennial_kernels::{Edge, Near, Site, Stencil, Tables, Update};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// The point with number `index` in a box, in row-major order.
pub fn point<const D: usize>(index: usize, shape: [usize; D]) -> [usize; D] {
    array::from_fn(|axis| index / shape[axis + 1..].iter().product::<usize>() % shape[axis])
}

/// One member of a field.
pub struct Oracle<'a, M: Stencil<D>, const D: usize> {
    pub model: &'a M,
    pub member: usize,
    pub shape: [usize; D],
    pub edges: [Edge<M::Visible>; D],
    pub tables: &'a Tables<'a>,
}

impl<M: Stencil<D>, const D: usize> Oracle<'_, M, D> {
    /// A cell's colour along each axis, as `Update` documents them.
    fn colour(&self, index: usize) -> [usize; D] {
        let period = if M::UPDATE == Update::Together { 1 } else { M::RADIUS + 1 };
        array::from_fn(|axis| {
            let (at, len) = (point(index, self.shape)[axis], self.shape[axis]);
            let is_left_over =
                matches!(self.edges[axis], Edge::Periodic) && at >= len - len % period;
            if is_left_over { period + at } else { at % period }
        })
    }

    /// The places of a neighbourhood, counted from its corner.
    fn offsets() -> Vec<[usize; D]> {
        let side = 2 * M::RADIUS + 1;
        (0..side.pow(D as u32)).map(|number| point(number, [side; D])).collect()
    }

    fn around(
        &self,
        shown: &[M::Visible],
        offsets: &[[usize; D]],
        index: usize,
    ) -> Vec<M::Visible> {
        let centre = point(index, self.shape);
        let seen = |offset: [usize; D]| {
            let mut index = 0;
            for axis in 0..D {
                let (at, len) = (
                    (centre[axis] + offset[axis]) as isize - M::RADIUS as isize,
                    self.shape[axis] as isize,
                );
                let at = match self.edges[axis] {
                    Edge::Fixed { low, .. } if at < 0 => return low,
                    Edge::Fixed { high, .. } if at >= len => return high,
                    Edge::Periodic if !(0..len).contains(&at) => at.rem_euclid(len),
                    _ => at.clamp(0, len - 1),
                };
                index = index * len + at;
            }
            shown[index as usize]
        };
        offsets.iter().copied().map(seen).collect()
    }

    fn show(&self, cells: &[M::Cell]) -> Vec<M::Visible> {
        cells.iter().map(|cell| self.model.show(cell)).collect()
    }

    fn site(&self, index: usize, step: u64) -> Site<'_, D> {
        Site::new(point(index, self.shape), self.shape, step, self.tables).in_member(self.member)
    }

    /// Takes the field's step number `step`.
    pub fn step(&self, cells: &mut [M::Cell], step: u64) {
        let mut order: Vec<_> = (0..cells.len()).map(|index| (self.colour(index), index)).collect();
        order.sort();
        let offsets = Self::offsets();
        let colours = || order.chunk_by(|a, b| a.0 == b.0);
        for (stage, movers) in
            (0..M::STAGES).flat_map(|stage| colours().map(move |movers| (stage, movers)))
        {
            let shown = self.show(cells);
            for &(_, index) in movers {
                let (near, site) =
                    (self.around(&shown, &offsets, index), self.site(index, step).in_stage(stage));
                let local = self.model.local(&cells[index], site);
                self.model.step(&mut cells[index], local, Near::new(&near, M::RADIUS), site);
            }
        }
    }

    /// The sum, the least and the greatest of each observable.
    pub fn observe(&self, cells: &[M::Cell], step: u64) -> Vec<[f64; 3]> {
        let (shown, mut totals) =
            (self.show(cells), vec![[0.0, f64::MAX, f64::MIN]; M::OBSERVABLES]);
        let offsets = Self::offsets();
        for (index, cell) in cells.iter().enumerate() {
            let (near, mut values) =
                (self.around(&shown, &offsets, index), vec![0.0; M::OBSERVABLES]);
            self.model.observe(
                cell,
                Near::new(&near, M::RADIUS),
                self.site(index, step),
                &mut values,
            );
            for ([sum, min, max], value) in totals.iter_mut().zip(values) {
                (*sum, *min, *max) = (*sum + value, min.min(value), max.max(value));
            }
        }
        totals
    }
}

/// Takes a line's step number `step`.
pub fn step<M: Stencil<1>>(
    model: &M,
    cells: &mut [M::Cell],
    edge: Edge<M::Visible>,
    tables: &Tables,
    step: u64,
) {
    Oracle { model, member: 0, shape: [cells.len()], edges: [edge], tables }.step(cells, step);
}

/// A line's cells after their first `steps` steps.
pub fn run<M: Stencil<1>>(
    model: &M,
    cells: &[M::Cell],
    edge: Edge<M::Visible>,
    steps: u64,
) -> Vec<M::Cell> {
    let mut cells = cells.to_vec();
    (0..steps).for_each(|number| step(model, &mut cells, edge, &Tables::EMPTY, number));
    cells
}

/// Fails at the first cell whose bits differ.
#[track_caller]
pub fn assert_same<T: bytemuck::Pod>(actual: &[T], expected: &[T]) {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert_eq!(bytemuck::bytes_of(actual), bytemuck::bytes_of(expected), "cell {index}");
    }
}

pub const CASES: u32 = 64;
/// The further cases of a field that is split among ranks.
pub const SPLIT_CASES: u32 = 12;

/// Runs `check` on random values, and fails with the simplest that it panics on.
pub fn for_all<S: Strategy>(values: S, check: impl Fn(S::Value)) {
    for_some(CASES, values, check);
}

/// The same for so many `cases`.
pub fn for_some<S: Strategy>(cases: u32, values: S, check: impl Fn(S::Value)) {
    let config = Config {
        cases,
        max_shrink_time: 20_000,
        failure_persistence: None,
        rng_seed: RngSeed::Fixed(crate::seed()),
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&values, |value| {
        check(value);
        Ok(())
    });
    outcome.unwrap();
}
