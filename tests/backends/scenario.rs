//! Random fields and settings for a stencil, crowded around the sizes at which engines change course.

use bytemuck::Zeroable;
use perennial::{Device, DeviceKind, Report, Stepper, Strategy as Layout};
use perennial_kernels::ExportedStencil;
use perennial_kernels::contract::stencil::{Kernel, Outline};
use perennial_kernels::{Stencil, Update};
use proptest::array::uniform;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

#[derive(Clone, Debug)]
pub struct Scenario<const D: usize> {
    pub members: usize,
    pub shape: [usize; D],
    pub shared_model: bool,
    /// Clamped, periodic or fixed.
    pub edges: [usize; D],
    /// The steps of two runs, one after the other.
    pub steps: [u64; 2],
    slice_steps: u64,
    pub forced: Option<Layout>,
    tile: Option<[usize; D]>,
    exchange_every: Option<u32>,
    pub every: u64,
    pub observe_every: u64,
    pub stride: usize,
    pub threads: usize,
    pub seed: u64,
}

impl<const D: usize> Scenario<D> {
    pub fn configure<'a, M: Stencil<D>>(&self, stepper: Stepper<'a, M, D>) -> Stepper<'a, M, D> {
        let stepper = stepper.max_slice_steps(self.slice_steps);
        let stepper = self.forced.into_iter().fold(stepper, Stepper::strategy);
        let stepper = self.tile.into_iter().fold(stepper, Stepper::tile);
        self.exchange_every.into_iter().fold(stepper, Stepper::exchange_every)
    }
}

/// What a line of `cells` would be run with for a step, unless it does not fit.
pub fn plan<M: ExportedStencil<1>>(
    device: &Device,
    forced: Option<Layout>,
    cells: usize,
) -> Option<Report> {
    let mut field = device.field_from_fn(cells, |_| M::Cell::zeroed()).unwrap();
    let stepper = device.stencil(&M::zeroed()).unwrap();
    forced.into_iter().fold(stepper, Stepper::strategy).run(&mut field, 0).ok()
}

/// The longest lines that run as teams, and that stay in registers. On the CPU, lengths at which
/// tiles begin to split.
pub fn limits<M: ExportedStencil<1>>(device: &Device) -> [usize; 2] {
    if device.kind() == DeviceKind::Cpu {
        return [16 << 10, 128 << 10].map(|bytes| bytes / size_of::<M::Cell>());
    }
    let most = if device.kind() == DeviceKind::Gpu { 1 << 14 } else { 1 << 5 };
    let sizes: Vec<usize> = (1..most).map(|tiles| 32 * tiles).collect();
    [Layout::Team, Layout::Resident].map(|layout| {
        32 * sizes.partition_point(|&cells| plan::<M>(device, Some(layout), cells).is_some())
    })
}

/// The strategies that have a kernel for a model.
pub fn strategies<M: Stencil<D>, const D: usize>() -> Vec<Layout> {
    let kernels = [
        (Layout::Team, Kernel::Team),
        (Layout::Split, Kernel::Split),
        (Layout::Resident, Kernel::Resident),
        (Layout::Streaming, Kernel::Stream),
        (Layout::Tiled, Kernel::Fine),
        (Layout::Marching, Kernel::March),
        (Layout::Direct, Kernel::Direct),
    ];
    let serves = |(_, kernel): &(_, Kernel)| kernel.serves(&Outline::of::<M, D>());
    kernels.into_iter().filter(serves).map(|(layout, _)| layout).collect()
}

fn near(landmarks: Vec<usize>) -> impl Strategy<Value = usize> {
    (select(landmarks), -3_isize..=3).prop_map(|(at, off)| at.saturating_add_signed(off).max(1))
}

fn scenarios<const D: usize>(
    fields: impl Strategy<Value = (usize, [usize; D], Option<Layout>)>,
    tiles: impl Strategy<Value = [usize; D]>,
    most_steps: u64,
    most_rounds: u32,
) -> impl Strategy<Value = Scenario<D>> {
    let interval = || prop_oneof![2 => Just(0), 2 => 1..6_u64, 1 => 6..20_u64];
    let run =
        ([0..=most_steps, 0..=most_steps / 2], prop_oneof![1 => 1..8_u64, 2 => Just(u64::MAX)]);
    let wishes = (option::of(tiles), option::of(prop_oneof![1..4_u32, 1..=most_rounds]));
    let frames = (interval(), interval(), 1..40_usize);
    (fields, uniform(0..3_usize), run, wishes, frames, 1..6_usize, any::<(bool, u64)>()).prop_map(
        |(
            (members, shape, forced),
            edges,
            (steps, slice_steps),
            (tile, exchange_every),
            (every, observe_every, stride),
            threads,
            (shared_model, seed),
        )| {
            Scenario {
                members,
                shape,
                shared_model,
                edges,
                steps,
                slice_steps,
                forced,
                tile,
                exchange_every,
                every,
                observe_every,
                stride,
                threads,
                seed,
            }
        },
    )
}

pub fn lines<M: ExportedStencil<1>>(device: &Device) -> BoxedStrategy<Scenario<1>> {
    let [team, resident] = limits::<M>(device);
    let short =
        || prop_oneof![3 => near(vec![0, 32, 64, 96, 120, 128, 240, 256]), 1 => 1..600_usize];
    let cells = prop_oneof![8 => short(), 3 => near(vec![team, resident, 2 * resident])];
    // Snapshots take shared memory, and so lower the limits.
    let lone = (cells, 0..7_usize).prop_map(move |(cells, choice)| {
        let forced = match choice {
            0 if cells <= team / 2 => Some(Layout::Team),
            1 if cells <= resident / 2 => Some(Layout::Resident),
            2 => Some(Layout::Streaming),
            3 if cells > 64 || M::RADIUS < 3 => Some(Layout::Tiled),
            _ => None,
        };
        (1, [cells], forced)
    });
    let ensemble =
        (1..12_usize, short(), select(vec![None, Some(Layout::Streaming), Some(Layout::Direct)]))
            .prop_map(|(members, cells, forced)| (members, [cells], forced));
    let tiny = (1..40_usize, 1..4_usize, select(strategies::<M, 1>()))
        .prop_filter("too many cells", |(members, cells, _)| members * cells < 64)
        .prop_map(|(members, cells, forced)| {
            (members, [cells], Some(forced).filter(|&forced| forced != Layout::Tiled))
        });
    scenarios(prop_oneof![9 => lone, 3 => ensemble, 1 => tiny], [select(vec![5, 32, 256])], 23, 39)
        .boxed()
}

pub fn boxes<M: Stencil<D>, const D: usize>(device: &Device) -> BoxedStrategy<Scenario<D>> {
    // The oracle takes time by the neighbour. The simulator takes it by the neighbour and the round,
    // and a row of one cell costs it a whole warp.
    let neighbours = (2 * M::RADIUS + 1).pow(D as u32);
    let colours = if M::UPDATE == Update::Together { 1 } else { (M::RADIUS + 1).pow(D as u32) };
    let effort = neighbours * M::STAGES * size_of::<M::Visible>().div_ceil(16);
    let (most_cells, shortest_row) = match device.kind() {
        DeviceKind::Simulator if strategies::<M, D>().contains(&Layout::Tiled) => {
            (200_000 / effort / colours, 32)
        }
        DeviceKind::Simulator => (100_000 / effort / colours, 1),
        _ => (600_000 / effort, 1),
    };
    let extent =
        |long: Vec<usize>| prop_oneof![1 => 1..8_usize, 2 => near(long.clone()), 1 => select(long)];
    let (across, along) =
        (extent(vec![4, 8, 12, 16, 24, 32, 72, 136]), extent(vec![8, 32, 64, 72, 128, 264]));
    // Each strategy is forced as often as the library chooses.
    let forced = strategies::<M, D>().into_iter().map(Some).chain([None]);
    // Resident fields must fit the simulator's two SMs.
    let resident = if device.kind() == DeviceKind::Simulator { [64, 40, 200] } else { [2_000; 3] };
    let members = prop_oneof![3 => Just(1), 1 => 2..5_usize];
    let fields = (members, uniform(across), along, select(Vec::from_iter(forced))).prop_map(
        move |(members, mut shape, along, forced): (_, [usize; D], _, _)| {
            shape[D - 1] = along;
            let (most, shortest_row) = match forced {
                Some(Layout::Team) => (resident[0].min(most_cells), 1),
                Some(Layout::Split) => (resident[1].min(most_cells), 1),
                Some(Layout::Resident) => (resident[2].min(most_cells), 1),
                _ => (most_cells, shortest_row),
            };
            let cells = |shape: [usize; D]| {
                members * shape[..D - 1].iter().product::<usize>() * shape[D - 1].max(shortest_row)
            };
            // The longest axis is halved until the field is small enough.
            while cells(shape) > most && shape.iter().any(|&extent| extent > 1) {
                let longest = shape.iter_mut().max().unwrap();
                *longest = longest.div_ceil(2);
            }
            // Patches refuse a field that is both narrow and no whole number of them.
            if matches!(forced, Some(Layout::Tiled | Layout::Marching)) {
                for extent in shape.iter_mut().rev().take(2).filter(|extent| **extent < 12) {
                    *extent = extent.next_multiple_of(4);
                }
            }
            (members, shape, forced)
        },
    );
    let tiles = uniform(select(vec![3, 8, 16, 32, 128]));
    // A wide halo is computed again by every tile, which only the simulator has no time for.
    let most_rounds = if device.kind() == DeviceKind::Simulator { 5 } else { 39 };
    scenarios(fields, tiles, if colours > 4 { 4 } else { 11 }, most_rounds).boxed()
}
