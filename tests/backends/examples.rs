//! The persistent kernels that ship agree with their plain references.

use std::fmt::Write;
use std::ops::ControlFlow;

use perennial::{Device, DeviceKind};
use perennial_algebra::Matrix;
use perennial_algebra::cg::{Ending, Problem, Solution};
use perennial_algebra::rnn::{Layer, Shape};
use perennial_graphs::{Graph, ReadOptions, hop_counts};
use proptest::prelude::*;

use crate::oracle;

crate::cases! {
    ALL: cg_finds_a_known_solution,
    KERNELS: cg_takes_the_iterations_of_its_reference,
    GPU: cg_goes_on_from_slice_to_slice,
    ALL: cg_takes_entries_of_very_different_sizes,
    ALL: cg_solves_for_the_rows_beside_a_penalty,
    ALL: cg_says_why_it_fails,
    KERNELS: the_layer_agrees_with_its_reference,
    ALL: hops_on_a_lattice_are_city_blocks,
    KERNELS: hops_agree_with_breadth_first_search,
}

fn solve(
    device: &Device,
    matrix: &Matrix,
    rhs: &[f64],
    tolerance: f64,
    max_iterations: u64,
) -> Solution {
    let on_progress = &mut |_| ControlFlow::Continue(());
    Problem { matrix, rhs, tolerance, max_iterations, on_progress }.solve(device).unwrap()
}

/// From entries of the lower triangle, which count from 0.
fn symmetric(rows: usize, entries: &[(usize, usize, f64)]) -> Matrix {
    let mut text =
        format!("%%MatrixMarket matrix coordinate real symmetric\n{rows} {rows} {}", entries.len());
    entries.iter().for_each(|(row, column, value)| {
        write!(text, "\n{} {} {value:e}", row + 1, column + 1).unwrap()
    });
    Matrix::parse(&text).unwrap()
}

fn cg_finds_a_known_solution(device: &Device) {
    // Rows around a block, and beyond the simulator's grid; rows that are held whole, and long ones.
    for (rows, links) in [(1, 0), (2, 1), (511, 2), (513, 9), (2100, 3)] {
        let (mut random, mut entries) = (fastrand::Rng::with_seed(rows as u64), vec![(0, 0, 1.0)]);
        for row in 1..rows {
            entries.push((row, row, 1.0));
            for column in (0..links).map(|_| random.usize(..row)) {
                entries.extend([(row, column, -0.1), (row, row, 0.1), (column, column, 0.1)]);
            }
        }
        let (matrix, x) = (
            symmetric(rows, &entries),
            Vec::from_iter((0..rows).map(|row| 1e200 * (row as f64).cos())),
        );
        let solution = solve(device, &matrix, &matrix.multiply(&x), 1e-13, 1000);
        assert_eq!(solution.ending, Ending::Converged);
        assert!(
            solution.x.iter().zip(&x).all(|(found, x)| (found - x).abs() < 1e190),
            "{rows} rows"
        );
    }
}

fn cg_takes_the_iterations_of_its_reference(device: &Device) {
    let sides: &[usize] = if device.kind() == DeviceKind::Gpu { &[256, 400] } else { &[35] };
    for matrix in sides.iter().map(|&side| Matrix::poisson(side)) {
        let [ours, plain] = [device, &Device::cpu()]
            .map(|device| solve(device, &matrix, &vec![1.0; matrix.rows()], 1e-8, 10_000));
        assert!(
            ours.ending == Ending::Converged && ours.iterations.abs_diff(plain.iterations) <= 1
        );
        approx::assert_relative_eq!(ours.x[..], plain.x[..], max_relative = 1e-6);
    }
}

fn cg_goes_on_from_slice_to_slice(device: &Device) {
    let (matrix, mut slices) = (Matrix::poisson(1500), 0);
    let on_progress = &mut |_| {
        slices += 1;
        ControlFlow::Continue(())
    };
    let rhs = &vec![1.0; matrix.rows()];
    let problem =
        Problem { matrix: &matrix, rhs, tolerance: 1e-8, max_iterations: 3500, on_progress };
    assert_eq!(problem.solve(device).unwrap().ending, Ending::Converged);
    assert!(slices > 1);
}

fn cg_takes_entries_of_very_different_sizes(device: &Device) {
    // A rod whose ends are held by a penalty, as in finite elements.
    let rod = |penalty| {
        let diagonal = (0..50).map(|row| (row, row, if row % 49 == 0 { penalty } else { 2.0 }));
        symmetric(50, &Vec::from_iter(diagonal.chain((1..50).map(|row| (row, row - 1, -1.0)))))
    };
    let powers = Vec::from_iter((0..15).map(|row| (row, row, 10_f64.powi(row as i32))));
    let pair = symmetric(2, &[(0, 0, 1.0), (1, 1, 1e20)]);
    for (case, matrix) in
        [pair, symmetric(15, &powers), rod(1e16), rod(1e20), rod(1e30)].iter().enumerate()
    {
        let solution = solve(device, matrix, &vec![1.0; matrix.rows()], 1e-8, 1000);
        assert_eq!(solution.ending, Ending::Converged, "{case}: {solution:?}");
    }
}

fn cg_solves_for_the_rows_beside_a_penalty(device: &Device) {
    // The rod's ends are held at 1 and 3.
    for penalty in [1e12, 1.7e16, 1e20, 1e30, 3e40, 1e100] {
        let diagonal = (0..41).map(|row| (row, row, if row % 40 == 0 { penalty } else { 2.0 }));
        let rod =
            symmetric(41, &Vec::from_iter(diagonal.chain((1..41).map(|row| (row, row - 1, -1.0)))));
        let mut rhs = [0.0; 41];
        (rhs[0], rhs[40]) = (penalty, 3.0 * penalty);
        let solution = solve(device, &rod, &rhs, 1e-8, 1000);
        assert_eq!(solution.ending, Ending::Converged, "{penalty:e}");
        let line = Vec::from_iter((0..41).map(|row| 1.0 + f64::from(row) / 20.0));
        approx::assert_relative_eq!(solution.x[..], line[..], max_relative = 1e-6);
    }
}

fn cg_says_why_it_fails(device: &Device) {
    let poisson = Matrix::poisson(6);
    let rhs = Vec::from_iter((0..36).map(|row| f64::from(row).sin()));
    let saddle = symmetric(2, &[(0, 0, 1.0), (1, 1, 1.0), (1, 0, 3.0)]);
    let tiny = symmetric(1, &[(0, 0, 1e-300)]);
    for (matrix, rhs, tolerance, most, expected) in [
        (&poisson, &[0.0; 36][..], 1e-8, 100, Ending::Converged),
        (&poisson, &rhs, 1e-8, 3, Ending::Exhausted),
        (&poisson, &rhs, 1e-300, 10_000, Ending::Stalled),
        (&saddle, &[1.0, 0.0], 1e-8, 100, Ending::Indefinite),
        (&tiny, &[1e100], 1e-8, 100, Ending::NotFinite),
    ] {
        assert_eq!(solve(device, matrix, rhs, tolerance, most).ending, expected);
    }
}

fn the_layer_agrees_with_its_reference(device: &Device) {
    let mut shapes = vec![(1, 1, 1, 3), (16, 3, 4, 9), (21, 2, 5, 3), (9, 1400, 2, 2)];
    if device.kind() == DeviceKind::Gpu {
        shapes.extend([(1024, 16, 4, 50), (2500, 7, 9, 4), (40, 2, 3, 100_000)]);
    }
    for (hidden, inputs, batch, steps) in shapes {
        let layer = Layer::random(Shape { hidden, inputs, batch, steps }, 7);
        let states = layer.run(device, &mut |_| ControlFlow::Continue(())).unwrap();
        let error = layer.error(&states, steps);
        assert!(
            states.h.len() == steps * batch * hidden && error < 1e-5,
            "{hidden} units: {error}"
        );
        assert_eq!(
            states.held == 1.0,
            hidden + inputs < 1280 && (hidden <= 16 || device.kind() == DeviceKind::Gpu)
        );
    }
}

fn hops_on_a_lattice_are_city_blocks(device: &Device) {
    let side = if device.kind() == DeviceKind::Gpu { 1024 } else { 60 };
    let graph = perennial_graphs::lattice(side);
    for source in [0, side * side / 3 + 7] {
        let blocks = |node: u32| {
            Some((node / side).abs_diff(source / side) + (node % side).abs_diff(source % side))
        };
        assert!(
            hop_counts(device, &graph, source)
                .unwrap()
                .hops
                .into_iter()
                .eq((0..side * side).map(blocks))
        );
    }
}

fn hops_agree_with_breadth_first_search(device: &Device) {
    let agree = |graph: &Graph, source: u32| {
        let [ours, plain] = [device, &Device::cpu()].map(|device| {
            hop_counts(device, graph, source % graph.node_count() as u32).unwrap().hops
        });
        assert_eq!(ours, plain);
    };
    agree(
        &perennial_graphs::collaborations(if device.kind() == DeviceKind::Gpu {
            300_000
        } else {
            3000
        }),
        5,
    );
    // Node 0 is a hub.
    let edges =
        prop::collection::vec((prop_oneof![9 => 0..400_u32, 1 => Just(0)], 0..400_u32), 1..900);
    oracle::for_all((edges, any::<u32>()), |(edges, source)| {
        let text: String = edges.iter().map(|(a, b)| format!("{a} {b}\n")).collect();
        agree(
            &perennial_graphs::parse(
                text,
                ReadOptions {
                    header: Some(false),
                    columns: Some([0, 1]),
                    ..ReadOptions::default()
                },
            )
            .unwrap(),
            source,
        );
    });
}
