//! Runs three models: on the GPU with `--features cuda`, and otherwise on the CPU.

use perennial::equations::{Equations, Method};
use perennial::{Device, Edge};
use starter_kernels::cover::{Cover, REACH};
use starter_kernels::heat::Heat;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let device = Device::auto()?;
    println!("on {device}");
    spread_disease(&device)?;
    spread_heat(&device)?;
    place_masts(&device)
}

/// Equations are compiled when the program runs, and so need no crate of models.
fn spread_disease(device: &Device) -> Result<()> {
    let mut town = Equations::new();
    let (susceptible, ill) = (town.state("susceptible", 0.999), town.state("ill", 0.001));
    let contacts = town.parameter("contacts", 0.0).varying();
    town.rate(susceptible, -contacts * susceptible * ill);
    town.rate(ill, contacts * susceptible * ill - 0.1 * ill);
    town.method(Method::Rk4);

    let step = town.step(0.25)?;
    let mut towns = device.states::<f64, 1>(&step, [100])?;
    towns.set_from_fn(contacts, |town| 0.005 * town as f64)?;
    device.equations(&step)?.run(&mut towns, 4 * 365)?;

    let spared = 100.0 * towns.get(susceptible)?[40];
    println!("at 0.2 contacts a day, {spared:.1}% never fall ill");
    Ok(())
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
