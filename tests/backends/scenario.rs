//! Random fields and settings for a stencil, crowded around the sizes at which engines change course.

use bytemuck::Zeroable;
use perennial::{Device, DeviceKind, Report, Stepper, Strategy as Layout};
use perennial_kernels::ExportedStencil;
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

fn near(landmarks: Vec<usize>) -> impl Strategy<Value = usize> {
    (select(landmarks), -3_isize..=3).prop_map(|(at, off)| at.saturating_add_signed(off).max(1))
}

fn scenarios<const D: usize>(
    fields: impl Strategy<Value = (usize, [usize; D], Option<Layout>)>,
    tiles: impl Strategy<Value = [usize; D]>,
    most_steps: u64,
) -> impl Strategy<Value = Scenario<D>> {
    let interval = || prop_oneof![2 => Just(0), 2 => 1..6_u64, 1 => 6..20_u64];
    let run =
        ([0..=most_steps, 0..=most_steps / 2], prop_oneof![1 => 1..8_u64, 2 => Just(u64::MAX)]);
    let wishes = (option::of(tiles), option::of(prop_oneof![1..4_u32, 1..40_u32]));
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

pub fn lines<M: ExportedStencil<1>>(
    device: &Device,
) -> impl Strategy<Value = Scenario<1>> + use<M> {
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
    let ensemble = (1..12_usize, short(), select(vec![None, None, Some(Layout::Direct)]))
        .prop_map(|(members, cells, forced)| (members, [cells], forced));
    scenarios(prop_oneof![3 => lone, 1 => ensemble], [select(vec![5, 32, 256])], 23)
}

pub fn boxes<M: Stencil<D>, const D: usize>(
    device: &Device,
) -> impl Strategy<Value = Scenario<D>> + use<M, D> {
    // The oracle takes time by the neighbour. The simulator takes it by the neighbour and the round,
    // and a row of one cell costs it a whole warp.
    let neighbours = (2 * M::RADIUS + 1).pow(D as u32);
    let colours = if M::UPDATE == Update::Together { 1 } else { (M::RADIUS + 1).pow(D as u32) };
    let (most_cells, shortest_row) = match device.kind() {
        DeviceKind::Simulator => (200_000 / neighbours / colours, 32),
        _ => (600_000 / neighbours, 1),
    };
    let extent =
        |long: Vec<usize>| prop_oneof![1 => 1..8_usize, 2 => near(long.clone()), 1 => select(long)];
    let (across, along) =
        (extent(vec![4, 8, 12, 16, 24, 32, 72, 136]), extent(vec![8, 32, 64, 72, 128, 264]));
    let shapes = (prop_oneof![3 => Just(1), 1 => 2..5_usize], uniform(across), along).prop_map(
        |(members, mut shape, along): (_, [usize; D], _)| {
            shape[D - 1] = along;
            (members, shape)
        },
    );
    let shapes = shapes.prop_filter("too many cells", move |(members, shape)| {
        members * shape[..D - 1].iter().product::<usize>() * shape[D - 1].max(shortest_row)
            <= most_cells
    });
    let forced = select(vec![
        None,
        Some(Layout::Tiled),
        Some(Layout::Tiled),
        Some(Layout::Tiled),
        Some(Layout::Direct),
    ]);
    let fields = (shapes, forced).prop_map(|((members, shape), forced)| (members, shape, forced));
    scenarios(fields, uniform(select(vec![3, 8, 16, 32, 128])), if colours > 4 { 4 } else { 11 })
}
