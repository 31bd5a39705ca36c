//! Lets a round pulse spread in a cube, compares it with the exact solution, and draws a slice
//! through its middle in `wave.png`.

mod picture;

use std::error::Error;

use ndarray::{Array3, Axis};
use perennial::{Device, Report};
use perennial_examples::wave::{Pressure, Wave};

const MODEL: Wave = Wave { speed: 0.25 };

/// A Gaussian that starts at rest in the middle of a cube of even side, between its cells.
struct Pulse {
    side: usize,
}

impl Pulse {
    /// D'Alembert's solution, which holds for the pressure times the radius.
    fn exact(&self, step: f64) -> Array3<f32> {
        let (width, reach) = (self.side as f64 / 16.0, f64::from(MODEL.speed) * step);
        let profile = |radius: f64| radius * (-0.5 * (radius / width).powi(2)).exp();
        Array3::from_shape_fn([self.side; 3], |(z, y, x)| {
            let [z, y, x] = [z, y, x].map(|at| at as f64 + 0.5 - self.side as f64 / 2.0);
            let radius = (z * z + y * y + x * x).sqrt();
            ((profile(radius - reach) + profile(radius + reach)) / (2.0 * radius)) as f32
        })
    }

    /// The pressures when it is half way to the faces, and their largest error over the exact peak.
    fn spread(&self, device: &Device) -> perennial::Result<(Array3<f32>, f32, Report)> {
        let steps = (self.side as f32 / 4.0 / MODEL.speed) as u64;
        let mut cells = ndarray::Zip::from(&self.exact(0.0))
            .and(&self.exact(-1.0))
            .map_collect(|&now, &before| Pressure { now, before });
        let mut field = device.field_from_view(cells.view())?;
        let report = device.stencil(&MODEL)?.run(&mut field, steps)?;
        field.read_view(cells.view_mut())?;
        let (pressures, exact) = (cells.map(|cell| cell.now), self.exact(steps as f64));
        let error = peak(&(&pressures - &exact)) / peak(&exact);
        Ok((pressures, error, report))
    }
}

fn peak(values: &Array3<f32>) -> f32 {
    values.iter().map(|value| value.abs()).max_by(f32::total_cmp).unwrap_or_default()
}

fn main() -> Result<(), Box<dyn Error>> {
    let (device, pulse) = (Device::auto()?, Pulse { side: 256 });
    let (pressures, error, report) = pulse.spread(&device)?;
    println!("{device}: {:.2?} a step", report.elapsed / report.steps as u32);
    println!("Within {:.3}% of the peak from the exact solution", 100.0 * error);
    let (slice, peak) = (pressures.index_axis(Axis(0), pulse.side / 2), peak(&pressures));
    Ok(picture::save("wave.png", slice, -peak..peak)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_converges_to_the_exact_solution() -> perennial::Result<()> {
        let device = Device::auto()?;
        let (_, coarse, _) = Pulse { side: 24 }.spread(&device)?;
        let (_, fine, _) = Pulse { side: 48 }.spread(&device)?;
        assert!(fine < 0.01 && fine < coarse / 4.0, "{coarse} and {fine}");
        Ok(())
    }
}
