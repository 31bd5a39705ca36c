//! Runs both models: on the GPU with `--features cuda`, and otherwise on the CPU.

use perennial::{Device, Edge, Result};
use starter_kernels::cover::{Cover, REACH};
use starter_kernels::heat::Heat;

fn main() -> Result<()> {
    let device = Device::auto()?;
    println!("on {device}");
    spread_heat(&device)?;
    place_masts(&device)
}

fn spread_heat(device: &Device) -> Result<()> {
    const SIDE: usize = 64;
    let mut plate = device.field(&[0.0; SIDE * SIDE])?.reshape([SIDE, SIDE])?;
    let hot_top = Edge::Fixed { low: 100.0, high: 0.0 };
    let mut stepper = device.stencil(&Heat { rate: 0.2 })?.edges([hot_top, Edge::Clamped]);
    let report = stepper.run(&mut plate, 1000)?;

    let below = plate.to_vec()?[10 * SIDE];
    println!("after {} steps, the eleventh row is at {below} degrees", report.steps);
    Ok(())
}

fn place_masts(device: &Device) -> Result<()> {
    let reaches = Vec::from_iter((0..500).map(|mast| [3 * mast, 3 * mast + mast * mast % 23]));
    let (table, unreached) = (device.buffer(&reaches)?, vec![0; 1600]);
    let mut searcher = device.search(&Cover, reaches.len(), (&unreached,))?.table(REACH, &table)?;
    let found = searcher.run()?;

    for best in found.best {
        println!("masts {} and {} reach {} houses", best.first, best.second, best.score);
    }
    Ok(())
}
