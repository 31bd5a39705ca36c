//! The reference for every back end: a sequential loop that shares no code with the engines.

use perennial_kernels::{Edge, Near, Site, Stencil, Tables, Update};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, TestRunner};

/// The cells of each colour, as `Update` documents them.
fn colours<M: Stencil<1>>(len: usize, periodic: bool) -> Vec<Vec<usize>> {
    if M::UPDATE == Update::Together {
        return vec![(0..len).collect()];
    }
    let period = M::RADIUS + 1;
    let body = if periodic { len - len % period } else { len };
    let regular = (0..period).map(|colour| (colour..body).step_by(period).collect());
    regular.chain((body..len).map(|leftover| vec![leftover])).collect()
}

/// Takes the field's step number `step`.
pub fn step<M: Stencil<1>>(
    model: &M,
    cells: &mut [M::Cell],
    edge: Edge<M::Visible>,
    tables: &Tables,
    step: u64,
) {
    let (len, radius) = (cells.len() as isize, M::RADIUS as isize);
    for colour in colours::<M>(cells.len(), matches!(edge, Edge::Periodic)) {
        let shown: Vec<M::Visible> = cells.iter().map(|cell| model.show(cell)).collect();
        let seen = |position: isize| match edge {
            Edge::Fixed { low, .. } if position < 0 => low,
            Edge::Fixed { high, .. } if position >= len => high,
            Edge::Periodic => shown[position.rem_euclid(len) as usize],
            _ => shown[position.clamp(0, len - 1) as usize],
        };
        for index in colour {
            let near: Vec<M::Visible> =
                (-radius..=radius).map(|offset| seen(index as isize + offset)).collect();
            let site = Site::new([index], [cells.len()], step, tables);
            let local = model.local(&cells[index], site);
            model.step(&mut cells[index], local, Near::new(&near, M::RADIUS), site);
        }
    }
}

/// The cells after their first `steps` steps.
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

/// Runs `check` on random values, and fails with the simplest that it panics on.
pub fn for_all<S: Strategy>(values: S, check: impl Fn(S::Value)) {
    let config = Config {
        cases: 64,
        max_shrink_time: 20_000,
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&values, |value| {
        check(value);
        Ok(())
    });
    outcome.unwrap();
}
