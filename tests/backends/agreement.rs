//! Every back end gives the oracle's bits, whatever the shape, edges, tiles, slices and snapshots.

use std::cell::Cell;

use bytemuck::Pod;
use perennial::{Device, Edge, Error, Ranks, Snapshots, Strategy};
use perennial_kernels::ExportedStencil;
use perennial_kernels::Tables;
use perennial_kernels::contract::platform::compiler;
use perennial_test_models::mix::SALT;
use perennial_test_models::physical::{Heat, Ising};
use perennial_test_stencils::{mixer, star};
use perennial_workloads::heat;
use perennial_workloads::pimc::{Pimc, System};
use proptest::strategy::BoxedStrategy;

use crate::oracle::{self, Oracle, assert_same};
use crate::scenario::{self, Scenario};

crate::cases! {
    ALL: radius_0_matches_the_oracle,
    ALL: radius_1_matches_the_oracle,
    ALL: radius_2_matches_the_oracle,
    ALL: radius_3_matches_the_oracle,
    ALL: radius_16_matches_the_oracle,
    ALL: colours_match_the_oracle,
    ALL: a_plane_matches_the_oracle,
    ALL: a_coloured_plane_matches_the_oracle,
    ALL: a_solid_matches_the_oracle,
    ALL: a_coloured_solid_matches_the_oracle,
    ALL: a_flow_in_stages_matches_the_oracle,
    ALL: offsets_that_vary_match_the_oracle,
    ALL: a_heavy_cell_matches_the_oracle,
    ALL: a_solid_in_stages_matches_the_oracle,
    ALL: a_star_of_radius_2_matches_the_oracle,
    ALL: a_plane_of_radius_8_matches_the_oracle,
    ALL: a_solid_of_radius_8_matches_the_oracle,
    ALL: a_solid_that_shows_256_bytes_matches_the_oracle,
    ALL: heat_matches_the_oracle,
    ALL: heat_in_a_plane_matches_the_oracle,
    ALL: heat_in_a_solid_matches_the_oracle,
    ALL: monte_carlo_matches_the_oracle,
    ALL: path_integrals_match_the_oracle,
}

type Random = fastrand::Rng;

/// Of each model's cases, so many must get past the planner.
const LEAST_RUN: u32 = oracle::CASES * 7 / 8;

/// How to make a model and a cell at random, and how closely sums of observables must agree.
struct Subject<M: ExportedStencil<D>, const D: usize> {
    model: fn(&mut Random) -> M,
    cell: fn(&mut Random) -> M::Cell,
    tolerance: f64,
}

fn noise<T: Pod>(random: &mut Random) -> T {
    let mut value = T::zeroed();
    random.fill(bytemuck::bytes_of_mut(&mut value));
    value
}

/// Runs `check` on whole and split fields. With `dyn`, this is not compiled again for each model.
fn try_scenarios<const D: usize>(
    device: &Device,
    scenarios: BoxedStrategy<Scenario<D>>,
    check: &(dyn Fn(&Device, &Scenario<D>) -> bool + Sync),
) {
    let (ran, refused) = (Cell::new(0), Cell::new(0));
    oracle::for_all(&scenarios, |scenario| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(scenario.threads).build().unwrap();
        let count = if pool.install(|| check(device, &scenario)) { &ran } else { &refused };
        count.set(count.get() + 1);
    });
    let (ran, refused) = (ran.get(), refused.get());
    assert!(ran >= LEAST_RUN && ran + refused == oracle::CASES, "only {ran} cases ran");

    let ran = Cell::new(0);
    oracle::for_some(oracle::SPLIT_CASES, (1..6_usize, scenarios), |(count, mut scenario)| {
        let suits_slabs = [Strategy::Streaming, Strategy::Marching, Strategy::Direct];
        scenario.forced.take_if(|forced| !suits_slabs.contains(forced));
        let check = |ranks| perennial::Result::Ok(check(&device.clone().split(ranks), &scenario));
        // A rank whose strategy does not fit fails all.
        ran.update(|ran| {
            ran + u32::from(Ranks::on_threads(count, check).remove(0).unwrap_or(false))
        });
    });
    assert!(ran.get() >= oracle::SPLIT_CASES * 2 / 3, "only {ran:?} split cases ran");
}

impl<M: ExportedStencil<D>, const D: usize> Subject<M, D> {
    fn agrees(&self, device: &Device, scenarios: BoxedStrategy<Scenario<D>>) {
        try_scenarios(device, scenarios, &|device, scenario| self.check(device, scenario));
    }

    /// Returns whether the scenario could be run.
    fn check(&self, device: &Device, scenario: &Scenario<D>) -> bool {
        // None of these models can panic, so on a GPU cells in a tile's margins move too. The
        // simulator takes each of the two paths in half the cases.
        compiler::vouch(scenario.seed.is_multiple_of(2));
        let &Scenario { members, shape, every, stride, .. } = scenario;
        let (random, member_len) = (&mut Random::with_seed(scenario.seed), shape.iter().product());
        let (len, observe_every) =
            (members * member_len, if M::OBSERVABLES > 0 { scenario.observe_every } else { 0 });
        let mut expected: Vec<M::Cell> = (0..len).map(|_| (self.cell)(random)).collect();
        let count = if scenario.shared_model { 1 } else { members };
        let models: Vec<M> = (0..count).map(|_| (self.model)(random)).collect();
        let edges = scenario.edges.map(|kind| {
            let [low, high] = [(); 2].map(|()| models[0].show(&(self.cell)(random)));
            [Edge::Clamped, Edge::Periodic, Edge::Fixed { low, high }][kind]
        });
        let salt: Vec<u16> = (0..member_len / 2).map(|_| random.u16(..)).collect();

        let (field, table) = (device.field(&expected).unwrap(), device.buffer(&salt).unwrap());
        let mut field = field.split(members, shape).unwrap();
        let stepper = if scenario.shared_model {
            device.stencil(&models[0])
        } else {
            device.ensemble(&models)
        };
        let mut stepper =
            scenario.configure(stepper.unwrap().edges(edges).table(SALT, &table).unwrap());

        // With an interval of 0 nothing is recorded. A first run of no steps would repeat frame 0.
        let (mut frames, mut observed) = (Vec::new(), Vec::new());
        for steps in scenario.steps.into_iter().filter(|&steps| steps > 0) {
            let cells = Snapshots::new(
                every,
                |cell| cell,
                |step, frame: &[M::Cell]| {
                    frames.push((step, device.ranks().gather(frame)?));
                    Ok(())
                },
            );
            let observables = Snapshots::observables(observe_every, |step, frame| {
                observed.push((step, frame.to_vec()));
                Ok(())
            });
            let series = [
                (observe_every > 0).then_some(observables),
                (every > 0).then(|| cells.cells(len / 3..len, stride)),
            ];
            match stepper.record(&mut field, steps, series.into_iter().flatten()) {
                // A wide radius can leave a tile of a short axis nothing to own, and resident tiles can
                // be too many for the simulator.
                Err(Error::Argument { reason, .. } | Error::Rank { reason, .. })
                    if D > 1
                        && scenario.forced.is_some_and(|forced| forced != Strategy::Direct) =>
                {
                    assert!(reason.contains("strategy does not fit"), "{reason}");
                    return false;
                }
                outcome => assert_eq!(outcome.unwrap().steps, steps),
            }
        }

        let cells = field.to_vec().unwrap();
        if device.ranks().rank() > 0 {
            return true;
        }
        let tables = &Tables::EMPTY.with(SALT, &salt);
        let oracle =
            |member| Oracle { model: &models[member % count], member, shape, edges, tables };
        let (total, mut frames, mut observed) =
            (scenario.steps.iter().sum(), frames.into_iter(), observed.into_iter());
        for step in 0..=total {
            let is_due = |every| every > 0 && total > 0 && step % every == 0;
            if is_due(every) {
                let (frame_step, frame) = frames.next().expect("a frame is missing");
                assert_eq!(frame_step, step);
                assert_same(
                    &frame,
                    &expected[len / 3..].iter().copied().step_by(stride).collect::<Vec<_>>(),
                );
            }
            if is_due(observe_every) {
                let (frame_step, frame) = observed.next().expect("observables are missing");
                assert_eq!((frame_step, frame.len()), (step, members * M::OBSERVABLES));
                let totals = expected
                    .chunks(member_len)
                    .enumerate()
                    .flat_map(|(member, cells)| oracle(member).observe(cells, step));
                for (actual, [sum, min, max]) in frame.into_iter().zip(totals) {
                    assert_eq!([actual.min, actual.max], [min, max]);
                    assert!(
                        (actual.sum - sum).abs() <= self.tolerance * sum.abs(),
                        "{actual:?}, not {sum}"
                    );
                }
            }
            for (member, cells) in
                expected.chunks_mut(member_len).enumerate().filter(|_| step < total)
            {
                oracle(member).step(cells, step);
            }
        }
        assert_eq!((frames.len(), observed.len(), field.step()), (0, 0, total));
        assert_same(&cells, &expected);
        true
    }
}

fn line_of_mixers<M: ExportedStencil<1>>(device: &Device) {
    Subject::<M, 1> { model: noise, cell: noise, tolerance: 0.0 }
        .agrees(device, scenario::lines::<M>(device));
}

fn box_of_mixers<M: ExportedStencil<D>, const D: usize>(device: &Device) {
    Subject::<M, D> { model: noise, cell: noise, tolerance: 0.0 }
        .agrees(device, scenario::boxes::<M, D>(device));
}

fn radius_0_matches_the_oracle(device: &Device) {
    line_of_mixers::<mixer::Radius0>(device);
}

fn radius_1_matches_the_oracle(device: &Device) {
    line_of_mixers::<mixer::Radius1>(device);
}

fn radius_2_matches_the_oracle(device: &Device) {
    line_of_mixers::<mixer::Radius2>(device);
}

fn radius_3_matches_the_oracle(device: &Device) {
    line_of_mixers::<mixer::Radius3>(device);
}

fn radius_16_matches_the_oracle(device: &Device) {
    line_of_mixers::<mixer::Radius16>(device);
}

fn colours_match_the_oracle(device: &Device) {
    line_of_mixers::<mixer::Coloured>(device);
}

fn a_plane_matches_the_oracle(device: &Device) {
    box_of_mixers::<mixer::Plane, 2>(device);
}

fn a_coloured_plane_matches_the_oracle(device: &Device) {
    box_of_mixers::<mixer::ColouredPlane, 2>(device);
}

fn a_solid_matches_the_oracle(device: &Device) {
    box_of_mixers::<mixer::Solid, 3>(device);
}

fn a_coloured_solid_matches_the_oracle(device: &Device) {
    box_of_mixers::<mixer::ColouredSolid, 3>(device);
}

fn a_flow_in_stages_matches_the_oracle(device: &Device) {
    box_of_mixers::<star::Flow, 2>(device);
}

fn offsets_that_vary_match_the_oracle(device: &Device) {
    box_of_mixers::<star::Wanderer, 2>(device);
}

fn a_heavy_cell_matches_the_oracle(device: &Device) {
    box_of_mixers::<star::Heavy, 2>(device);
}

fn a_solid_in_stages_matches_the_oracle(device: &Device) {
    box_of_mixers::<star::Yee, 3>(device);
}

fn a_star_of_radius_2_matches_the_oracle(device: &Device) {
    box_of_mixers::<star::Wave, 3>(device);
}

fn a_plane_of_radius_8_matches_the_oracle(device: &Device) {
    box_of_mixers::<star::WidePlane, 2>(device);
}

fn a_solid_of_radius_8_matches_the_oracle(device: &Device) {
    box_of_mixers::<star::WideSolid, 3>(device);
}

fn a_solid_that_shows_256_bytes_matches_the_oracle(device: &Device) {
    box_of_mixers::<star::LargeSolid, 3>(device);
}

fn heat_matches_the_oracle(device: &Device) {
    let model = |random: &mut Random| Heat { rate: 0.5 * random.f32() };
    Subject { model, cell: Random::f32, tolerance: 0.0 }
        .agrees(device, scenario::lines::<Heat>(device));
}

fn heat_in_a_box<const D: usize>(device: &Device)
where
    heat::Heat<D>: ExportedStencil<D, Cell = f32>,
{
    let model = |random: &mut Random| heat::Heat { rate: 0.16 * random.f32() };
    Subject { model, cell: Random::f32, tolerance: 1e-11 }
        .agrees(device, scenario::boxes::<heat::Heat<D>, D>(device));
}

fn heat_in_a_plane_matches_the_oracle(device: &Device) {
    heat_in_a_box::<2>(device);
}

fn heat_in_a_solid_matches_the_oracle(device: &Device) {
    heat_in_a_box::<3>(device);
}

fn monte_carlo_matches_the_oracle(device: &Device) {
    let model = |random: &mut Random| Ising { coupling: 0.4, seed: random.u32(..) };
    let cell = |random: &mut Random| if random.bool() { 1 } else { -1 };
    Subject { model, cell, tolerance: 0.0 }.agrees(device, scenario::lines::<Ising>(device));
}

fn path_integrals_match_the_oracle(device: &Device) {
    let model = |random: &mut Random| {
        let system = System { particles: 6, beads: 16, beta: 4.0, omega: 1.0, coupling: 0.25 };
        Pimc::<6, 7>::new(&system, 0.5, random.u64(..))
    };
    let cell = |random: &mut Random| [(); 7].map(|()| random.f32());
    Subject { model, cell, tolerance: 1e-11 }.agrees(device, scenario::lines::<Pimc<6, 7>>(device));
}
