//! Models reach their known answers.

use std::f64::consts::TAU;

use approx::assert_abs_diff_eq;
use perennial::{Device, DeviceKind, Edge, Snapshots};
use perennial_kernels::ExportedStencil;
use perennial_test_models::physical::{Heat, Ising};
use perennial_workloads::heat;

crate::cases! {
    ALL: a_heat_mode_decays_at_its_analytic_rate,
    ALL: fixed_edges_settle_to_a_straight_line,
    ALL: an_odd_ising_ring_has_its_exact_energy,
}

/// A product of sines, with one wave along each axis.
fn mode_decays<const D: usize>(device: &Device, shape: [usize; D], steps: u64)
where
    heat::Heat<D>: ExportedStencil<D, Cell = f32>,
{
    let mode = |index: usize| {
        let along = |(index, product): (usize, f64), extent: usize| {
            (index / extent, product * (TAU * index as f64 / extent as f64).sin())
        };
        shape.into_iter().rfold((index, 1.0), along).1
    };
    let field = device.field_from_fn(shape.iter().product(), |index| mode(index) as f32);
    let (mut field, rate) = (field.unwrap().reshape(shape).unwrap(), 0.125);
    let stepper = device.stencil(&heat::Heat::<D> { rate: rate as f32 }).unwrap();
    stepper.edges([Edge::Periodic; D]).run(&mut field, steps).unwrap();
    let loss: f64 = shape.iter().map(|&extent| 2.0 - 2.0 * (TAU / extent as f64).cos()).sum();
    let decay = (1.0 - rate * loss).powi(steps as i32);
    for (index, value) in field.to_vec().unwrap().into_iter().enumerate() {
        assert_abs_diff_eq!(f64::from(value), decay * mode(index), epsilon = 2e-6);
    }
}

fn a_heat_mode_decays_at_its_analytic_rate(device: &Device) {
    mode_decays(device, [100], 200);
    mode_decays(device, [30, 50], 60);
    mode_decays(device, [10, 13, 20], 10);
}

fn fixed_edges_settle_to_a_straight_line(device: &Device) {
    let mut field = device.field(&[0.0; 7]).unwrap();
    let edge = Edge::Fixed { low: 0.0, high: 8.0 };
    device.stencil(&Heat { rate: 0.4 }).unwrap().edges([edge]).run(&mut field, 400).unwrap();
    assert_abs_diff_eq!(
        field.to_vec().unwrap()[..],
        [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0],
        epsilon = 1e-4
    );
}

/// With two colours the first and last spins would move together, and their bond would be too weak.
fn an_odd_ising_ring_has_its_exact_energy(device: &Device) {
    let sweeps = if device.kind() == DeviceKind::Simulator { 10_000 } else { 100_000 };
    let (mut field, mut bonds) = (device.field(&[1_i8; 5]).unwrap(), [0_i64; 5]);
    let measure = Snapshots::new(
        1,
        |spin| spin,
        |_, spins: &[i8]| {
            (0..5)
                .for_each(|index| bonds[index] += i64::from(spins[index] * spins[(index + 1) % 5]));
            Ok(())
        },
    );
    let mut stepper =
        device.stencil(&Ising { coupling: 0.5, seed: 1 }).unwrap().edges([Edge::Periodic]);
    stepper.record(&mut field, sweeps, [measure]).unwrap();

    let t = 0.5_f64.tanh();
    for bond in bonds {
        let exact = (t + t.powi(4)) / (1.0 + t.powi(5));
        assert_abs_diff_eq!(
            bond as f64 / sweeps as f64,
            exact,
            epsilon = 4.0 / (sweeps as f64).sqrt()
        );
    }
}
