//! What `--plot` draws.

use std::path::Path;

use anyhow::Result;
use perennial::Field;
use perennial_workloads::pimc::System;

use crate::plot::{Lines, MAX_COLUMNS};

/// The first replica's paths, above the `energies` at some sweeps.
pub fn save<const CELL: usize>(
    path: &Path,
    system: &System,
    field: &Field<[f32; CELL], 1>,
    energies: &[[f64; 2]],
) -> Result<()> {
    let System { particles, beads, beta, .. } = *system;
    let (mut paths, mut bead) = (vec![Vec::new(); particles], [[0.0; CELL]]);
    for number in (0..beads).step_by(beads.div_ceil(MAX_COLUMNS)).chain([beads]) {
        field.read(number % beads, &mut bead)?;
        for (path, x) in paths.iter_mut().zip(bead[0]) {
            path.push((number as f64 * system.tau(), x.into()));
        }
    }
    let charts = [
        Lines { x_label: "imaginary time", y_label: "position", lines: paths },
        Lines {
            x_label: "sweep",
            y_label: "energy",
            lines: vec![energies.iter().map(|&point| point.into()).collect()],
        },
    ];
    Lines::save_all(&charts, &format!("Paths of {beads} beads at β = {beta}"), path)
}
