//! Assigns facilities to locations by tabu search, from many random starts at once.

use fastrand::Rng;
use perennial::{Device, Result};
use perennial_examples::qap::{DISTANCES, FLOWS, Facility, Tabu};

struct Instance {
    size: usize,
    flows: Vec<i32>,
    distances: Vec<i32>,
}

impl Instance {
    fn random(size: usize, random: &mut Rng) -> Self {
        let mut symmetric = || {
            let mut matrix = vec![0; size * size];
            for (row, column) in (0..size).flat_map(|row| (0..row).map(move |column| (row, column)))
            {
                matrix[row * size + column] = random.i32(0..100);
                matrix[column * size + row] = matrix[row * size + column];
            }
            matrix
        };
        Self { size, flows: symmetric(), distances: symmetric() }
    }

    fn cost(&self, locations: &[u32]) -> i32 {
        let distance = |from: usize, to: usize| {
            self.distances[locations[from] as usize * self.size + locations[to] as usize]
        };
        (0..)
            .zip(&self.flows)
            .map(|(at, flow)| flow * distance(at / self.size, at % self.size))
            .sum()
    }

    /// The cost of the best assignment that each start meets.
    fn search(&self, device: &Device, starts: usize, moves: u64) -> Result<Vec<i32>> {
        let start = |seed: usize| {
            let mut locations = Vec::from_iter(0..self.size as u32);
            Rng::with_seed(seed as u64).shuffle(&mut locations);
            let facility =
                |location| Facility { location, best_location: location, ..Facility::default() };
            Vec::from_iter(locations.into_iter().map(facility))
        };
        let model = Tabu { facilities: self.size as u32, tenure: self.size as u32 / 8 + 1 };
        let mut descender = device.descent(&model, self.size, ())?;
        descender.set_table(FLOWS, &self.flows)?;
        descender.set_table(DISTANCES, &self.distances)?;
        let ends = descender.run_many(&Vec::from_iter((0..starts).map(start)), moves)?;
        let best =
            |all: &[Facility]| Vec::from_iter(all.iter().map(|facility| facility.best_location));
        Ok(ends.iter().map(|end| self.cost(&best(&end.state))).collect())
    }
}

fn main() -> Result<()> {
    let (device, instance) = (Device::auto()?, Instance::random(64, &mut Rng::with_seed(1)));
    for moves in [0, 40, 1_000] {
        let costs = instance.search(&device, 132, moves)?;
        println!(
            "{device}: the least cost after {moves} moves is {}",
            costs.iter().min().unwrap_or(&0)
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn least_cost(instance: &Instance, locations: &mut [u32], fixed: usize) -> i32 {
        let with = |other: usize| {
            locations.swap(fixed, other);
            let cost = least_cost(instance, locations, fixed + 1);
            locations.swap(fixed, other);
            cost
        };
        (fixed..instance.size).map(with).min().unwrap_or_else(|| instance.cost(locations))
    }

    #[test]
    fn it_finds_the_best_of_all_assignments() -> Result<()> {
        let instance = Instance::random(7, &mut Rng::with_seed(1));
        let least = least_cost(&instance, &mut [0, 1, 2, 3, 4, 5, 6], 0);
        let costs = instance.search(&Device::auto()?, 32, 12)?;
        assert_eq!(costs.iter().min(), Some(&least));
        assert_eq!(instance.search(&Device::simulator(0), 32, 12)?, costs);
        Ok(())
    }
}
