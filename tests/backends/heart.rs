//! The cable, whose local half has four parts, gives the oracle's bits too.

use perennial::{Device, DeviceKind, Edge, Strategy};
use perennial_workloads::heart::{Cable, Cell, Stimulus};

use crate::oracle::{self, assert_same};

crate::cases! {
    ALL: the_cable_matches_the_oracle,
    GPU: long_cables_match_the_cpu,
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
    for strategy in [Strategy::Team, Strategy::Resident, Strategy::Streaming] {
        let mut field = device.field(&cells).unwrap();
        device.stencil(&model()).unwrap().strategy(strategy).run(&mut field, steps).unwrap();
        assert_same(&field.to_vec().unwrap(), &expected);
    }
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
