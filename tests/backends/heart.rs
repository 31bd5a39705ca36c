//! The hand-tuned cable, whose local half has four parts, gives the oracle's bits too, and the cable of
//! plain equations its voltages.

use perennial::equations::Step;
use perennial::{Device, DeviceKind, Edge};
use perennial_cardiac::{Membrane, Pulses, Scheme, Tissue};
use perennial_hand_tuned::{Cable, Cell, Sheet, Stimulus};
use perennial_kernels::Tables;

use crate::oracle::{self, Oracle, assert_same};

crate::cases! {
    ALL: the_cable_matches_the_oracle,
    ALL: a_plane_wave_in_a_sheet_is_the_cable_in_every_row,
    ALL: an_uneven_sheet_matches_the_oracle,
    GPU: long_cables_match_the_cpu,
    ALL: the_plain_cable_has_the_hand_tuned_voltages,
    GPU: plain_tissue_of_any_size_matches_the_cpu,
}

fn model() -> Cable {
    Cable::new(
        0.25,
        0.154,
        0.02,
        Stimulus { cells: 30, current: -52.0, duration: 1.0, period: Some(3.0) },
    )
}

fn the_cable_matches_the_oracle(device: &Device) {
    let steps = if device.kind() == DeviceKind::Simulator { 200 } else { 2_000 };
    let cells = [Cell::RESTING; 70];
    let expected = oracle::run(&model(), &cells, Edge::Clamped, steps);
    assert!(expected[31].v > -20.0, "the wave should have crossed into the second tile");
    for strategy in crate::scenario::strategies::<Cable, 1>() {
        let mut field = device.field(&cells).unwrap();
        device.stencil(&model()).unwrap().strategy(strategy).run(&mut field, steps).unwrap();
        assert_same(&field.to_vec().unwrap(), &expected);
    }
}

fn a_plane_wave_in_a_sheet_is_the_cable_in_every_row(device: &Device) {
    let mut field = device.field(&[Cell::RESTING; 3 * 40]).unwrap().reshape([3, 40]).unwrap();
    device.stencil(&Sheet(model())).unwrap().run(&mut field, 200).unwrap();
    let row = oracle::run(&model(), &[Cell::RESTING; 40], Edge::Clamped, 200);
    assert_same(&field.to_vec().unwrap(), &row.repeat(3));
}

fn an_uneven_sheet_matches_the_oracle(device: &Device) {
    let (model, shape, edges) = (&Sheet(model()), [19, 37], [Edge::Periodic, Edge::Clamped]);
    let uneven = |index| Cell { v: Cell::RESTING.v + f64::from(index * 7 % 101), ..Cell::RESTING };
    let mut cells: Vec<Cell> = (0..19 * 37).map(uneven).collect();
    let mut field = device.field(&cells).unwrap().reshape(shape).unwrap();
    device.stencil(model).unwrap().edges(edges).run(&mut field, 20).unwrap();
    let oracle = Oracle { model, member: 0, shape, edges, tables: &Tables::EMPTY };
    (0..20).for_each(|step| oracle.step(&mut cells, step));
    assert_same(&field.to_vec().unwrap(), &cells);
}

fn long_cables_match_the_cpu(device: &Device) {
    for (cells, steps) in [(4_096, 20_000), (30_001, 500), (300_007, 50)] {
        let on = |device: &Device| {
            let uneven = |position: usize| Cell {
                v: Cell::RESTING.v + (position % 501) as f64 * 0.2,
                ..Cell::RESTING
            };
            let mut field = device.field_from_fn(cells, uneven).unwrap();
            device.stencil(&model()).unwrap().run(&mut field, steps).unwrap();
            field.to_vec().unwrap()
        };
        assert_same(&on(device), &on(&Device::cpu()));
    }
}

/// The same as [`model`].
pub fn plain(shape: &[usize]) -> Step {
    let cable = Tissue::cable(
        Membrane::ten_tusscher(),
        (shape, 0.25),
        0.154,
        (30, Pulses::new(-52.0, 1.0, Some(3.0))),
    );
    cable.unwrap().step(Scheme::rush_larsen(0.02)).unwrap()
}

fn plain_voltages<const D: usize>(device: &Device, shape: [usize; D], steps: u64) -> Vec<f64> {
    let step = plain(&shape);
    let mut field = device.states(&step, shape).unwrap();
    device.equations(&step).unwrap().run(&mut field, steps).unwrap();
    field.get("V").unwrap()
}

fn the_plain_cable_has_the_hand_tuned_voltages(device: &Device) {
    let expected = oracle::run(&model(), &[Cell::RESTING; 40], Edge::Clamped, 200);
    let expected = Vec::from_iter(expected.iter().map(|cell| cell.v.0));
    approx::assert_abs_diff_eq!(
        plain_voltages(device, [40], 200)[..],
        expected[..],
        epsilon = 1e-9
    );
}

fn plain_tissue_of_any_size_matches_the_cpu(device: &Device) {
    let on = |device: &Device| {
        let lines = [(4_096, 5_000), (30_001, 300), (300_007, 50)]
            .map(|(cells, steps)| plain_voltages(device, [cells], steps));
        let sheets = [([64, 64], 1_000), ([301, 203], 100)]
            .map(|(shape, steps)| plain_voltages(device, shape, steps));
        [lines.concat(), sheets.concat(), plain_voltages(device, [21, 33, 70], 100)].concat()
    };
    assert_same(&on(device), &on(&Device::cpu()));
}
