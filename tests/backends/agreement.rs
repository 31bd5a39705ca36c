//! Every back end gives the oracle's bits, whatever the size, edges, slices and snapshots.

use bytemuck::{Pod, Zeroable};
use perennial::{Device, DeviceKind, Edge, Snapshots, Strategy as Layout};
use perennial_kernels::Tables;
use perennial_kernels::export::ExportedStencil;
use perennial_test_models::mix::{self, Mix, SALT};
use perennial_test_models::physical::{Heat, Ising};
use proptest::prelude::*;

use crate::oracle::{self, assert_same};

crate::cases! {
    ALL: radius_0_matches_the_oracle,
    ALL: radius_1_matches_the_oracle,
    ALL: radius_2_matches_the_oracle,
    ALL: radius_3_matches_the_oracle,
    ALL: radius_16_matches_the_oracle,
    ALL: colours_match_the_oracle,
    ALL: heat_matches_the_oracle,
    ALL: monte_carlo_matches_the_oracle,
    KERNELS: each_strategy_serves_its_sizes,
}

#[derive(Clone, Debug)]
struct Scenario {
    cells: usize,
    edge: u8,
    /// The steps of two runs, one after the other.
    steps: [u64; 2],
    slice_steps: u64,
    forced: Option<Layout>,
    every: u64,
    stride: usize,
    threads: usize,
    seed: u64,
}

fn planned<M: ExportedStencil<1>>(device: &Device, model: &M, cells: usize) -> Option<Layout> {
    let mut field = device.field_from_fn(cells, |_| M::Cell::zeroed()).unwrap();
    device.stencil(model).unwrap().run(&mut field, 0).unwrap().strategy
}

/// The largest fields that run as teams, and that stay in registers. On the CPU, sizes at which
/// tiles begin to split.
fn limits<M: ExportedStencil<1>>(device: &Device, model: &M) -> [usize; 2] {
    if device.kind() == DeviceKind::Cpu {
        return [16 << 10, 128 << 10].map(|bytes| bytes / size_of::<M::Cell>());
    }
    let most = if device.kind() == DeviceKind::Gpu { 1 << 14 } else { 1 << 5 };
    let sizes: Vec<usize> = (1..most).map(|tiles| 32 * tiles).collect();
    let last = |keep: &dyn Fn(Option<Layout>) -> bool| {
        32 * sizes.partition_point(|&cells| keep(planned(device, model, cells)))
    };
    [last(&|plan| plan == Some(Layout::Team)), last(&|plan| plan != Some(Layout::Streaming))]
}

fn scenarios(limits: [usize; 2]) -> impl Strategy<Value = Scenario> {
    let landmarks = vec![0, 32, 64, 96, 120, 128, 240, 256, limits[0], limits[1], 2 * limits[1]];
    let near_landmark = (prop::sample::select(landmarks), -3_isize..=3)
        .prop_map(|(at, off)| at.saturating_add_signed(off).max(1));
    let cells = prop_oneof![3 => near_landmark, 1 => 1..400_usize];
    let forced =
        prop::sample::select(vec![None, None, Some(Layout::Resident), Some(Layout::Streaming)]);
    let slice_steps = prop_oneof![1..8_u64, Just(u64::MAX)];
    (
        cells,
        0..3_u8,
        [0..24_u64, 0..12_u64],
        slice_steps,
        forced,
        0..6_u64,
        1..40_usize,
        1..6_usize,
        any::<u64>(),
    )
        .prop_map(
            move |(cells, edge, steps, slice_steps, forced, every, stride, threads, seed)| {
                let forced =
                    forced.filter(|&forced| forced == Layout::Streaming || cells <= limits[1] / 2);
                Scenario { cells, edge, steps, slice_steps, forced, every, stride, threads, seed }
            },
        )
}

fn noise<T: Pod>(random: &mut fastrand::Rng) -> T {
    let mut value = T::zeroed();
    random.fill(bytemuck::bytes_of_mut(&mut value));
    value
}

fn check<M: ExportedStencil<1>>(
    device: &Device,
    model: M,
    cell: fn(&mut fastrand::Rng) -> M::Cell,
    scenario: &Scenario,
) {
    let &Scenario { cells: len, every, stride, .. } = scenario;
    let random = &mut fastrand::Rng::with_seed(scenario.seed);
    let mut expected: Vec<M::Cell> = (0..len).map(|_| cell(random)).collect();
    let fixed = Edge::Fixed { low: model.show(&cell(random)), high: model.show(&cell(random)) };
    let edge = [Edge::Clamped, Edge::Periodic, fixed][usize::from(scenario.edge)];
    let salt: Vec<u16> = (0..len / 2).map(|_| random.u16(..)).collect();

    let (mut field, table) = (device.field(&expected).unwrap(), device.buffer(&salt).unwrap());
    let mut stepper = device
        .stencil(&model)
        .unwrap()
        .edges([edge])
        .max_slice_steps(scenario.slice_steps)
        .table(SALT, &table)
        .unwrap();
    if let Some(forced) = scenario.forced {
        stepper = stepper.strategy(forced);
    }
    // With `every` at 0 nothing is recorded. A first run of no steps would repeat frame 0.
    let mut frames = Vec::new();
    for steps in scenario.steps.into_iter().filter(|&steps| steps > 0) {
        let snapshots = Snapshots::new(
            every,
            |cell| cell,
            |step, frame: &[M::Cell]| {
                frames.push((step, frame.to_vec()));
                Ok(())
            },
        );
        let snapshots = (every > 0).then(|| snapshots.cells(len / 3..len, stride));
        assert_eq!(stepper.record(&mut field, steps, snapshots).unwrap().steps, steps);
    }

    let (total, mut frames) = (scenario.steps.iter().sum(), frames.into_iter());
    for step in 0..=total {
        if every > 0 && total > 0 && step % every == 0 {
            let (frame_step, frame) = frames.next().expect("a frame is missing");
            assert_eq!(frame_step, step);
            assert_same(
                &frame,
                &expected[len / 3..].iter().copied().step_by(stride).collect::<Vec<_>>(),
            );
        }
        if step < total {
            oracle::step(&model, &mut expected, edge, &Tables::EMPTY.with(SALT, &salt), step);
        }
    }
    assert_eq!(frames.len(), 0);
    assert_eq!(field.step(), total);
    assert_same(&field.to_vec().unwrap(), &expected);
}

fn agrees<M: ExportedStencil<1>>(
    device: &Device,
    model: M,
    cell: fn(&mut fastrand::Rng) -> M::Cell,
) {
    oracle::for_all(scenarios(limits(device, &model)), |scenario| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(scenario.threads).build().unwrap();
        pool.install(|| check(device, model, cell, &scenario));
    });
}

fn radius_0_matches_the_oracle(device: &Device) {
    agrees::<mix::Radius0>(device, Mix(1), noise);
}

fn radius_1_matches_the_oracle(device: &Device) {
    agrees::<mix::Radius1>(device, Mix(2), noise);
}

fn radius_2_matches_the_oracle(device: &Device) {
    agrees::<mix::Radius2>(device, Mix(3), noise);
}

fn radius_3_matches_the_oracle(device: &Device) {
    agrees::<mix::Radius3>(device, Mix(4), noise);
}

fn radius_16_matches_the_oracle(device: &Device) {
    agrees::<mix::Radius16>(device, Mix(5), noise);
}

fn colours_match_the_oracle(device: &Device) {
    agrees::<mix::Coloured>(device, Mix(6), noise);
}

fn heat_matches_the_oracle(device: &Device) {
    agrees(device, Heat { rate: 0.3 }, fastrand::Rng::f32);
}

fn monte_carlo_matches_the_oracle(device: &Device) {
    agrees(device, Ising { coupling: 0.4, seed: 7 }, |random| if random.bool() { 1 } else { -1 });
}

/// The cases above would prove little if the planner never left one kernel.
fn each_strategy_serves_its_sizes(device: &Device) {
    let model: mix::Radius1 = Mix(0);
    let [team, resident] = limits(device, &model);
    let plans = [1, team, team + 1, resident, resident + 1]
        .map(|cells| planned(device, &model, cells).unwrap());
    assert_eq!(
        plans,
        [Layout::Team, Layout::Team, Layout::Resident, Layout::Resident, Layout::Streaming]
    );
    assert_eq!(planned(device, &Heat { rate: 0.0 }, 1), Some(Layout::Resident));
}
