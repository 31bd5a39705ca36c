//! Which kernel and tiles a field gets, and that large fields come out the same under each.

use std::collections::HashSet;
use std::ops::ControlFlow;

use bytemuck::Zeroable;
use perennial::{Device, DeviceKind, Edge, Launch, Observed, Snapshots, Stepper, Strategy};
use perennial_hand_tuned::{Cable, Cell};
use perennial_kernels::ExportedStencil;
use perennial_test_models::mix;
use perennial_test_stencils::mixer::{ColouredPlane, Mix};
use perennial_test_stencils::star::{self, Star};
use perennial_workloads::heat::Heat;

use crate::oracle::assert_same;
use crate::scenario::limits;

crate::cases! {
    KERNELS: a_run_that_changes_its_plan_keeps_its_bits,
    SIMULATOR: each_strategy_serves_its_sizes,
    SIMULATOR: light_cells_get_tiles_unless_every_step_is_recorded,
    KERNELS: tiles_that_stay_get_their_margins_by_mailbox,
    KERNELS: warps_that_fall_behind_keep_to_the_barriers,
    SIMULATOR: a_refused_strategy_blames_the_model_or_the_field,
    KERNELS: runs_of_direct_cells_match_the_cpu,
    ALL: wishes_for_tiles_are_met_where_they_can_be,
    ALL: observables_have_the_same_bits_everywhere,
    GPU: large_fields_match_the_cpu,
    GPU: a_large_field_needs_one_more_copy_and_little_else,
}

/// A run tries plans as it goes, and changes between records and columns for them.
fn a_run_that_changes_its_plan_keeps_its_bits(device: &Device) {
    let cell = |index| [mix::mix(index as u64, 1) as u32; 9];
    let steps = if device.kind() == DeviceKind::Gpu { 30_000 } else { 400 };
    matches_the_cpu::<star::Flow, 2>(
        device,
        (Star([5; 9]), cell),
        (1, [9, 40]),
        steps,
        |stepper| stepper.edges([Edge::Periodic, Edge::Clamped]),
    );
    let kernels = HashSet::<_>::from_iter(device.launches().iter().map(|launch| launch.kernel));
    let tried = ["resident", "stream", "fine", "coarse", "march", "direct"];
    assert!(tried.iter().filter(|&name| kernels.contains(name)).count() > 1, "{kernels:?}");
}

/// The simulator goes by the estimates alone.
fn each_strategy_serves_its_sizes(device: &Device) {
    let [_, resident] = limits::<Cable>(device);
    let chosen = |cells| {
        let mut field = device.field_from_fn(cells, |_| Cell::RESTING).unwrap();
        let stop = |_| ControlFlow::Break(());
        let mut stepper = device.stencil(&Cable::zeroed()).unwrap().on_progress(stop);
        stepper.run(&mut field, 1_000).unwrap().strategy.unwrap()
    };
    assert_eq!([1, 64].map(chosen), [Strategy::Team; 2]);
    assert_eq!(chosen(100 * resident), Strategy::Streaming);
}

fn light_cells_get_tiles_unless_every_step_is_recorded(device: &Device) {
    let mut field = device.field(&[0.0; 2_000]).unwrap();
    let mut stepper = device.stencil(&Heat::<1> { rate: 0.1 }).unwrap();
    assert_eq!(stepper.run(&mut field, 100).unwrap().strategy, Some(Strategy::Tiled));
    let frames = Snapshots::new(1, |cell| cell, |_, _: &[f32]| Ok(()));
    let strategy = stepper.record(&mut field, 100, [frames]).unwrap().strategy;
    assert!(matches!(strategy, Some(Strategy::Resident | Strategy::Streaming)), "{strategy:?}");
}

fn wishes_for_tiles_are_met_where_they_can_be(device: &Device) {
    let tiles = |shape, rounds| {
        let mut field = device.field(&vec![0.0; 200 * 300]).unwrap().reshape([200, 300]).unwrap();
        let stepper = device.stencil(&Heat::<2> { rate: 0.1 }).unwrap();
        let tiles =
            stepper.tile(shape).exchange_every(rounds).run(&mut field, 0).unwrap().tiles.unwrap();
        (tiles.shape, tiles.exchange_every.unwrap())
    };
    assert_eq!(tiles([12, 32], 3), ([1, 12, 32], 3));
    assert_eq!(tiles([64, 128], 9), ([1, 64, 128], 9));
    let longest = if device.kind() == DeviceKind::Cpu { 16 } else { 7 };
    assert_eq!(tiles([16, 128], u32::MAX), ([1, 16, 128], longest));
}

fn observables_have_the_same_bits_everywhere(device: &Device) {
    let long = if device.kind() == DeviceKind::Gpu { 5_000_011 } else { 40_011 };
    for (members, cells) in [(3, 1), (2, 1024), (2, 1025), (1, long)] {
        let on = |device: &Device| {
            let mut random = fastrand::Rng::with_seed(1);
            let field = device.field_from_fn(members * cells, |_| {
                (40.0 * random.f32()).exp() * (random.f32() - 0.5)
            });
            let (mut field, mut all) =
                (field.unwrap().split(members, [cells]).unwrap(), Vec::<Observed>::new());
            let keep = Snapshots::observables(2, |_, frame| {
                all.extend(frame);
                Ok(())
            });
            device.stencil(&Heat { rate: 0.2 }).unwrap().record(&mut field, 2, [keep]).unwrap();
            assert_eq!(all.len(), 2 * members);
            all
        };
        let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        assert_same(&on(device), &one_thread.install(|| on(&Device::cpu())));
    }
}

fn matches_the_cpu<M: ExportedStencil<D>, const D: usize>(
    device: &Device,
    (model, cell): (M, fn(usize) -> M::Cell),
    (members, shape): (usize, [usize; D]),
    steps: u64,
    configure: impl Fn(Stepper<'_, M, D>) -> Stepper<'_, M, D>,
) {
    let on = |device: &Device| {
        let field = device.field_from_fn(members * shape.iter().product::<usize>(), cell).unwrap();
        let mut field = field.split(members, shape).unwrap();
        configure(device.stencil(&model).unwrap()).run(&mut field, steps).unwrap();
        field.to_vec().unwrap()
    };
    assert_same(&on(device), &on(&Device::cpu()));
}

/// Tiles that wait by flags would have the field transposed to columns.
fn tiles_that_stay_get_their_margins_by_mailbox(device: &Device) {
    let flow: (star::Flow, fn(usize) -> _) = (Star([5; 9]), |index| [index as u32; 9]);
    let wall = Edge::Fixed { low: [3; 9], high: [4; 9] };
    for (rounds, edges) in
        [(1, [Edge::Periodic; 2]), (2, [wall, Edge::Periodic]), (3, [Edge::Clamped, wall])]
    {
        // The simulator holds four of its tiles.
        let (tile, shape, steps) = match device.kind() {
            DeviceKind::Gpu => ([16, 32], [131, 203], 2_001),
            _ => ([16, 12], [16, 12].map(|side| 2 * (side - 2 * rounds as usize) - 1), 31),
        };
        matches_the_cpu(device, flow, (1, shape), steps, |stepper| {
            stepper.edges(edges).strategy(Strategy::Streaming).tile(tile).exchange_every(rounds)
        });
    }
    let launches = device.launches();
    let is_mailed = |launch: &Launch| launch.kernel == "stream" && launch.blocks > 1;
    assert!(!launches.is_empty() && launches.iter().all(is_mailed), "{launches:?}");
}

/// The outer warps idle in the last rounds of a time block, and in all of a short one.
fn warps_that_fall_behind_keep_to_the_barriers(device: &Device) {
    let heat: (_, fn(usize) -> _) = (Heat::<2> { rate: 0.2 }, |index| (index * index % 101) as f32);
    for edge in [Edge::Periodic, Edge::Clamped] {
        let mut field =
            device.field_from_fn(100 * 128, heat.1).unwrap().reshape([100, 128]).unwrap();
        fn configure(stepper: Stepper<'_, Heat<2>, 2>, edge: Edge<f32>) -> Stepper<'_, Heat<2>, 2> {
            stepper.edges([edge; 2]).strategy(Strategy::Tiled).tile([64, 128]).exchange_every(20)
        }
        let report = configure(device.stencil(&heat.0).unwrap(), edge).run(&mut field, 20).unwrap();
        assert_eq!(report.tiles.unwrap().exchange_every, Some(20));
        for steps in [1, 2, 21, 47] {
            matches_the_cpu(device, heat, (1, [100, 128]), steps, |stepper| {
                configure(stepper, edge)
            });
        }
    }
}

fn a_refused_strategy_blames_the_model_or_the_field(device: &Device) {
    for (strategy, cause) in [(Strategy::Team, "this model"), (Strategy::Resident, "a field of")] {
        let mut field = device.field(&[0.0; 200 * 200]).unwrap().reshape([200; 2]).unwrap();
        let mut stepper = device.stencil(&Heat::<2> { rate: 0.2 }).unwrap().strategy(strategy);
        let message = stepper.run(&mut field, 1).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

/// Models that see far step four cells at a time, but for those at the ends of the first axis.
fn runs_of_direct_cells_match_the_cpu(device: &Device) {
    fn check<M: ExportedStencil<D>, const D: usize>(
        device: &Device,
        subject: (M, fn(usize) -> M::Cell),
        shape: [usize; D],
        wall: Edge<M::Visible>,
    ) {
        for turn in 0..3 {
            let edges = std::array::from_fn(|axis| {
                [Edge::Periodic, wall, Edge::Clamped][(axis + turn) % 3]
            });
            matches_the_cpu(device, subject, (2, shape), 12, |stepper| {
                stepper.edges(edges).strategy(Strategy::Direct)
            });
            let launches = device.launches();
            let last = launches.iter().rfind(|launch| launch.kernel == "direct").unwrap();
            let threads = (last.blocks * last.demand.threads) as usize;
            assert!(threads < shape.iter().product(), "{last:?} has no runs");
        }
    }
    let [solid, plane] = match device.kind() {
        DeviceKind::Gpu => [[131, 45, 203], [1, 1027, 1001]],
        _ => [[19, 6, 11], [1, 35, 37]],
    };
    let wall = Edge::Fixed { low: [3], high: [4] };
    check::<star::Wave, 3>(device, (Star([5; 2]), |index| [index as u32; 2]), solid, wall);
    check::<star::WidePlane, 2>(
        device,
        (Star([5]), |index| [index as u32]),
        [plane[1], plane[2]],
        wall,
    );
}

/// Tiles that stay on the GPU for many time blocks, tiles that stream through it, and tiles too
/// many for flags.
fn large_fields_match_the_cpu(device: &Device) {
    fn heat<const D: usize>() -> (Heat<D>, fn(usize) -> f32) {
        (Heat { rate: 0.16 }, |index| (mix::mix(index as u64, 1) >> 40) as f32)
    }
    let (ring, wall) = (Edge::Periodic, Edge::Fixed { low: 1e6, high: -1e6 });
    for (cells, steps) in [(65_536, 20_000), (3_000_001, 300), (40_000_000, 150)] {
        matches_the_cpu(device, heat(), (1, [cells]), steps, |stepper| stepper.edges([ring]));
    }
    for (shape, steps) in [([512, 512], 3_000), ([2048, 2048], 300), ([3001, 4099], 100)] {
        for edges in [[ring, ring], [wall, Edge::Clamped]] {
            matches_the_cpu(device, heat(), (1, shape), steps, |stepper| {
                stepper.edges(edges).strategy(Strategy::Tiled)
            });
        }
    }
    for (shape, steps) in [([64, 64, 64], 500), ([201, 255, 300], 40)] {
        for strategy in [Strategy::Tiled, Strategy::Marching, Strategy::Direct] {
            matches_the_cpu(device, heat(), (1, shape), steps, |stepper| {
                stepper.edges([ring, wall, ring]).strategy(strategy)
            });
        }
    }
    let flow: (star::Flow, fn(usize) -> _) = (Star([5; 9]), |index| [index as u32; 9]);
    for strategy in [Strategy::Streaming, Strategy::Marching, Strategy::Direct] {
        matches_the_cpu(device, flow, (2, [701, 1203]), 21, |stepper| {
            stepper.edges([Edge::Periodic; 2]).strategy(strategy)
        });
    }
    matches_the_cpu(device, heat(), (100_000, [30]), 100, |stepper| stepper.edges([ring]));
    matches_the_cpu(device, heat(), (300, [70, 150]), 100, |stepper| stepper.edges([ring, ring]));
    let checkers: (ColouredPlane, fn(usize) -> _) = (Mix(1), |index| (index as u128).to_le_bytes());
    matches_the_cpu(device, checkers, (1, [1001, 1003]), 30, |stepper| {
        stepper.edges([Edge::Periodic; 2])
    });
}

fn a_large_field_needs_one_more_copy_and_little_else(device: &Device) {
    let (mut stepper, before) =
        (device.stencil(&Heat::<2> { rate: 0.2 }).unwrap(), device.free_bytes().unwrap());
    let mut field = device.field_from_fn(1 << 28, |_| 1.0).unwrap().reshape([1 << 14; 2]).unwrap();
    let frames = Snapshots::new(1, |cell| cell, |_, _: &[f32]| Ok(())).cells(0..1 << 28, 64);
    stepper.record(&mut field, 8, [frames, Snapshots::observables(2, |_, _| Ok(()))]).unwrap();
    let used = before.saturating_sub(device.free_bytes().unwrap());
    assert!((2 << 30..=(2 << 30) + 256_000_000).contains(&used), "{used} bytes");
}
