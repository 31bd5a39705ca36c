//! Each model against a plain loop. The simulator runs the GPU's own kernels, and needs no GPU.

use perennial::{Device, Edge, Pair, Result};
use starter_kernels::cover::{Cover, REACH};
use starter_kernels::heat::Heat;

/// `auto` is the GPU if there is one and `cuda` is on.
fn devices() -> Result<[Device; 3]> {
    Ok([Device::cpu(), Device::simulator(0), Device::auto()?])
}

#[test]
fn heat_has_the_bits_of_a_plain_loop() -> Result<()> {
    let ([rows, columns], rate, steps) = ([6, 10], 0.2, 5);
    let start = Vec::from_iter((0..rows * columns).map(|cell| (cell * cell % 7) as f32));
    let mut expected = start.clone();
    for _ in 0..steps {
        let old = expected.clone();
        let at = |row: usize, column: usize| old[row % rows * columns + column % columns];
        for (index, cell) in expected.iter_mut().enumerate() {
            let (row, column) = (index / columns + rows, index % columns + columns);
            let upright = at(row - 1, column) + at(row + 1, column);
            *cell += rate * (upright + at(row, column - 1) + at(row, column + 1) - 4.0 * *cell);
        }
    }

    for device in devices()? {
        let mut plate = device.field(&start)?.reshape([rows, columns])?;
        device.stencil(&Heat { rate })?.edges([Edge::Periodic; 2]).run(&mut plate, steps)?;
        assert_eq!(plate.to_vec()?, expected, "on {device}");
    }
    Ok(())
}

#[test]
fn houses_that_both_masts_reach_count_once() -> Result<()> {
    // The two that reach most are too close together.
    let reaches = [[0, 6], [1, 8], [8, 12], [11, 12]];
    for device in devices()? {
        let table = device.buffer(&reaches)?;
        let found = device.search(&Cover, 4, (&[0; 12],))?.table(REACH, &table)?.run()?;
        assert_eq!(found.best, [Pair { first: 1, second: 2, score: 11 }], "on {device}");
    }
    Ok(())
}
