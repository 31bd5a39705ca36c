//! Shortens a random tour of random cities until no 2-opt move gains.

use perennial::{Descended, Device, Result};
use perennial_examples::two_opt::{City, TwoOpt, distance};

fn random_tour(cities: usize) -> Vec<City> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut tour =
        Vec::from_iter((0..cities).map(|_| [(); 2].map(|()| random.u32(..100_000) as f32)));
    tour.push(tour[0]);
    tour
}

fn length(tour: &[City]) -> i32 {
    tour.array_windows().map(|&[from, to]| distance(from, to)).sum()
}

fn shorten(device: &Device, tour: &[City]) -> Result<Descended<City, i32>> {
    device.descent(&TwoOpt, tour.len() - 1, ())?.run(tour, u64::MAX)
}

fn main() -> Result<()> {
    let (device, tour) = (Device::auto()?, random_tour(2_400));
    let end = shorten(&device, &tour)?;
    println!("the tour's length fell from {} to {}", length(&tour), length(&end.state));
    println!("{device}: {} moves in {:.2?}", end.moves.len(), end.elapsed);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gains_add_up_and_no_reversal_is_shorter() -> Result<()> {
        let tour = random_tour(40);
        for device in [Device::auto()?, Device::simulator(0)] {
            let end = shorten(&device, &tour)?;
            let gained: i32 = end.moves.iter().map(|made| made.gain).sum();
            assert_eq!(length(&tour) - length(&end.state), gained, "on {device}");
            for (i, j) in (1..40).flat_map(|j| (1..j).map(move |i| (i, j))) {
                let mut other = end.state.clone();
                other[i..=j].reverse();
                assert!(length(&other) >= length(&end.state), "on {device}");
            }
        }
        Ok(())
    }

    #[test]
    fn cities_on_a_circle_end_in_its_order() -> Result<()> {
        let city = |step: u8| f32::sin_cos(f32::from(step % 25) * std::f32::consts::TAU / 25.0);
        let tour = |stride: u8| {
            Vec::from_iter((0..=25).map(|at| <[f32; 2]>::from(city(at * stride)).map(|x| 1e4 * x)))
        };
        assert_eq!(length(&shorten(&Device::auto()?, &tour(7))?.state), length(&tour(1)));
        Ok(())
    }
}
