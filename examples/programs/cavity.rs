//! Runs a lid-driven cavity at a Reynolds number of 100 until it is steady, compares it with the
//! published flow, and draws its speed in `cavity.png`.

mod picture;

use std::error::Error;
use std::mem;

use ndarray::Array2;
use perennial::{Device, Observed, Report};
use perennial_examples::cavity::{AT_REST, Cavity, moments};

const REYNOLDS: f32 = 100.0;
const LID: f32 = 0.1;

/// Heights on the vertical centre line, and the horizontal velocities there, both relative. From
/// table I of Ghia, Ghia and Shin, Journal of Computational Physics 48 (1982), 387–411.
const GHIA: [(f32, f32); 15] = [
    (0.0547, -0.03717),
    (0.0625, -0.04192),
    (0.0703, -0.04775),
    (0.1016, -0.06434),
    (0.1719, -0.10150),
    (0.2813, -0.15662),
    (0.4531, -0.21090),
    (0.5000, -0.20581),
    (0.6172, -0.13641),
    (0.7344, 0.00332),
    (0.8516, 0.23151),
    (0.9531, 0.68717),
    (0.9609, 0.73722),
    (0.9688, 0.78871),
    (0.9766, 0.84123),
];

/// The velocities as shares of the lid's, once the kinetic energy has stopped changing.
fn steady_flow(device: &Device, side: usize) -> perennial::Result<(Array2<[f32; 2]>, Report)> {
    let model = Cavity { viscosity: LID * side as f32 / REYNOLDS, lid: LID };
    let mut cells = Array2::from_elem([side, side], AT_REST);
    let mut field = device.field_from_view(cells.view())?;
    let mut last_energy = 0.0;
    let is_steady = |_: u64, observed: &[Observed]| {
        let energy = observed[0].sum;
        (energy - mem::replace(&mut last_energy, energy)).abs() < 1e-4 * energy
    };
    let crossing = (side as f32 / LID) as u64;
    let report =
        device.stencil(&model)?.run_until(&mut field, 100 * crossing, crossing, is_steady)?;
    field.read_view(cells.view_mut())?;
    Ok((cells.map(|cell| moments(cell).1.map(|speed| speed / LID)), report))
}

/// The largest difference from [`GHIA`], in a square of odd side.
fn deviation(flow: &Array2<[f32; 2]>) -> f32 {
    let line = flow.column(flow.ncols() / 2);
    let differences = GHIA.map(|(height, published)| {
        let place = height * line.len() as f32 - 0.5;
        let [below, above] = [0, 1].map(|next| line[place as usize + next][1]);
        (below + place.fract() * (above - below) - published).abs()
    });
    differences.into_iter().max_by(f32::total_cmp).unwrap_or_default()
}

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::auto()?;
    let (flow, report) = steady_flow(&device, 255)?;
    println!("{device}: steady after {} steps, in {:.2?}", report.steps, report.elapsed);
    println!("Within {:.2}% of the lid's speed from Ghia's profile", 100.0 * deviation(&flow));
    // The root brings out the slow eddy.
    let speeds = flow.map(|[up, right]| up.hypot(*right).sqrt());
    Ok(picture::save("cavity.png", speeds.view(), 0.0..1.0)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steady_flow_has_the_published_profile() -> perennial::Result<()> {
        let (flow, report) = steady_flow(&Device::auto()?, 41)?;
        assert!(report.steps < 20_000, "{} steps", report.steps);
        assert!(deviation(&flow) < 0.01, "{}", deviation(&flow));
        Ok(())
    }
}
