//! Measures the Ising model at several temperatures at once, beside the exact answers.

use perennial::{Device, Edge, Report, Result, Snapshots};
use perennial_examples::ising::{ENERGY, Ising, MAGNETISATION};

/// The mean energy and magnetisation of a spin at each temperature, from all spins up.
fn measure(
    device: &Device,
    temperatures: &[f64],
    side: usize,
    [sweeps, every]: [u64; 2],
) -> Result<(Vec<[f64; 2]>, Report)> {
    let models =
        Vec::from_iter(temperatures.iter().map(|&temperature| Ising { seed: 1, temperature }));
    let spins = device.field_from_fn(models.len() * side * side, |_| 1)?;
    let mut spins = spins.split(models.len(), [side, side])?;
    let mut stepper = device.ensemble(&models)?.edges([Edge::Periodic; 2]);
    stepper.run(&mut spins, sweeps / 4 / every * every)?;

    let mut means = vec![[0.0; 2]; models.len()];
    let samples = (sweeps / every) as f64 * (side * side) as f64;
    let totals = Snapshots::observables(every, |_, observed| {
        for ([energy, magnetisation], member) in means.iter_mut().zip(observed.chunks(2)) {
            *energy += member[ENERGY].sum / samples;
            *magnetisation += member[MAGNETISATION].sum / samples;
        }
        Ok(())
    });
    let report = stepper.record(&mut spins, sweeps, [totals])?;
    Ok((means, report))
}

/// Onsager's energy and Yang's magnetisation, in an infinite lattice.
fn exact(temperature: f64) -> [f64; 2] {
    let b = 2.0 / temperature;
    let modulus = 2.0 * b.sinh() / b.cosh().powi(2);
    // The arithmetic-geometric mean gives the elliptic integral.
    let start = (1.0, (1.0 - modulus * modulus).sqrt());
    let (mean, _) = (0..20).fold(start, |(a, g): (f64, f64), _| ((a + g) / 2.0, (a * g).sqrt()));
    let energy = -(1.0 + (2.0 * b.tanh().powi(2) - 1.0) / mean) / b.tanh();
    [energy, (1.0 - b.sinh().powi(-4)).max(0.0).powf(0.125)]
}

fn main() -> Result<()> {
    let (device, temperatures) = (Device::auto()?, [1.5, 2.0, 2.5, 3.5]);
    let (means, report) = measure(&device, &temperatures, 256, [2000, 100])?;
    for (temperature, found) in temperatures.into_iter().zip(means) {
        let exact = exact(temperature);
        println!("at {temperature:.1}: energy and magnetisation {found:.3?}, exactly {exact:.3?}");
    }
    println!("{device}: {:.2?} a sweep", report.elapsed / 2000);
    Ok(())
}

#[cfg(test)]
mod tests {
    use perennial_kernels::random::Random;

    use super::*;

    fn plain_sweep(model: Ising, spins: &mut [i8], [rows, columns]: [usize; 2], step: u64) {
        // The last cell of an odd ring has a colour of its own.
        let colour = |at: usize, len: usize| if at < len - len % 2 { at % 2 } else { 2 };
        let mut order = Vec::from_iter((0..rows * columns).map(|at| (at / columns, at % columns)));
        order.sort_by_key(|&(y, x)| (colour(y, rows), colour(x, columns)));
        for (y, x) in order {
            let at = |down, right| spins[(y + down) % rows * columns + (x + right) % columns];
            let rise = 2 * at(0, 0) * (at(rows - 1, 0) + at(1, 0) + at(0, columns - 1) + at(0, 1));
            let mut random = Random::new(model.seed, (y * columns + x) as u64, step);
            if f32::from(rise) < model.temperature as f32 * random.exponential_f32() {
                spins[y * columns + x] *= -1;
            }
        }
    }

    #[test]
    fn it_has_the_spins_of_a_plain_loop() -> Result<()> {
        let model = Ising { seed: 7, temperature: 2.5 };
        for (device, shape) in [(Device::auto()?, [37, 130]), (Device::simulator(0), [8, 9])] {
            let mut expected = vec![1; shape[0] * shape[1]];
            let mut spins = device.field(&expected)?.reshape(shape)?;
            device.stencil(&model)?.edges([Edge::Periodic; 2]).run(&mut spins, 6)?;
            (0..6).for_each(|step| plain_sweep(model, &mut expected, shape, step));
            assert_eq!(spins.to_vec()?, expected, "on {device}");
        }
        Ok(())
    }

    #[test]
    fn it_agrees_with_onsager_and_yang() -> Result<()> {
        let temperatures = [2.0, 3.5];
        let (means, _) = measure(&Device::auto()?, &temperatures, 32, [1000, 2])?;
        for (found, exact) in means.into_iter().zip(temperatures.map(exact)) {
            assert!(
                (0..2).all(|at| (found[at] - exact[at]).abs() < 0.02),
                "{found:?}, not {exact:?}"
            );
        }
        Ok(())
    }
}
