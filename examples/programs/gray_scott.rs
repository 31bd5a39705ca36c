//! Grows spots and stripes on a torus, whose rates differ from place to place, and draws them.

use ndarray::{Array2, s};
use perennial::{Device, Edge, Report, Result};
use perennial_examples::gray_scott::{GrayScott, RATES, Rates, Species};

const MODEL: GrayScott = GrayScott { diffusion_u: 0.16, diffusion_v: 0.08 };

/// Scattered squares of v, with feed rising by row and kill by column.
fn start(shape @ [rows, columns]: [usize; 2]) -> (Array2<Species>, Array2<Rates>) {
    let cells = Array2::from_shape_fn(shape, |(y, x)| match (y % 16, x % 16) {
        (..6, ..6) => Species { u: 0.5, v: 0.25 },
        _ => Species { u: 1.0, v: 0.01 },
    });
    let rates = Array2::from_shape_fn(shape, |(y, x)| Rates {
        feed: 0.02 + 0.04 * y as f32 / rows as f32,
        kill: 0.05 + 0.015 * x as f32 / columns as f32,
    });
    (cells, rates)
}

fn react(
    device: &Device,
    cells: &mut Array2<Species>,
    rates: &Array2<Rates>,
    steps: u64,
) -> Result<Report> {
    let mut field = device.field_from_view(cells.view())?;
    let rates = device.buffer_from_view(rates.view())?;
    let mut stepper = device.stencil(&MODEL)?.edges([Edge::Periodic; 2]).table(RATES, &rates)?;
    let report = stepper.run(&mut field, steps)?;
    field.read_view(cells.view_mut()).map(|()| report)
}

fn main() -> Result<()> {
    let (device, (mut cells, rates)) = (Device::auto()?, start([512, 512]));
    let report = react(&device, &mut cells, &rates, 10_000)?;
    for row in cells.slice(s![..;16, ..;6]).rows() {
        let shade = |cell: &Species| [' ', '.', 'o', '#'][((cell.v * 10.0) as usize).min(3)];
        println!("{}", String::from_iter(row.iter().map(shade)));
    }
    println!("{device}: {:.2?} a step", report.elapsed / 10_000);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain_step(cells: &Array2<Species>, rates: &Array2<Rates>) -> Array2<Species> {
        let (rows, columns) = cells.dim();
        Array2::from_shape_fn((rows, columns), |(y, x)| {
            let [a, b, c, d] = [[rows - 1, 0], [1, 0], [0, columns - 1], [0, 1]]
                .map(|[down, right]| cells[[(y + down) % rows, (x + right) % columns]]);
            let (Species { u, v }, Rates { feed, kill }) = (cells[[y, x]], rates[[y, x]]);
            let spread_u = MODEL.diffusion_u * (a.u + b.u + c.u + d.u - 4.0 * u);
            let spread_v = MODEL.diffusion_v * (a.v + b.v + c.v + d.v - 4.0 * v);
            Species {
                u: u + (spread_u - u * v * v + feed * (1.0 - u)),
                v: v + (spread_v + u * v * v - (feed + kill) * v),
            }
        })
    }

    #[test]
    fn it_has_the_bits_of_a_plain_loop() -> Result<()> {
        for (device, shape) in [(Device::auto()?, [37, 131]), (Device::simulator(0), [7, 10])] {
            let (mut cells, rates) = start(shape);
            let expected = (0..11).fold(cells.clone(), |cells, _| plain_step(&cells, &rates));
            react(&device, &mut cells, &rates, 11)?;
            assert_eq!(cells, expected, "on {device}");
        }
        Ok(())
    }

    #[test]
    fn a_uniform_mixture_settles_at_the_steady_state() -> Result<()> {
        let rates @ Rates { feed, kill } = Rates { feed: 0.06, kill: 0.05 };
        let mut cells = Array2::from_elem([4, 4], Species { u: 0.4, v: 0.3 });
        react(&Device::auto()?, &mut cells, &Array2::from_elem([4, 4], rates), 1000)?;
        let u = 0.5 * (1.0 - (1.0 - 4.0 * (feed + kill).powi(2) / feed).sqrt());
        for cell in cells {
            assert!((cell.u - u).abs() < 1e-5 && (cell.v - (feed + kill) / u).abs() < 1e-5);
        }
        Ok(())
    }
}
