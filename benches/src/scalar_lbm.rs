//! The cavity as a plain loop over two arrays of cells.

use std::mem;

use perennial_bench_models::lbm::{C9, D2Q9, W9};

pub fn run(model: &D2Q9, cells: &mut Vec<[f32; 9]>, side: usize, steps: u64) {
    let mut next = cells.clone();
    for _ in 0..steps {
        for (y, row) in next.chunks_mut(side).enumerate() {
            for (x, cell) in row.iter_mut().enumerate() {
                *cell = collide(model, stream(model, cells, side, [y, x]));
            }
        }
        mem::swap(cells, &mut next);
    }
}

#[inline(always)]
fn stream(model: &D2Q9, cells: &[[f32; 9]], side: usize, [y, x]: [usize; 2]) -> [f32; 9] {
    let mut f = [0.0; 9];
    for (q, &[cy, cx]) in C9.iter().enumerate() {
        let [from_y, from_x] = [y.wrapping_add_signed(-cy), x.wrapping_add_signed(-cx)];
        f[q] = if from_y < side && from_x < side {
            cells[from_y * side + from_x][q]
        } else {
            let push = if from_y == side { 6.0 * W9[q] * cx as f32 * model.lid } else { 0.0 };
            cells[y * side + x][if q % 2 == 1 { q + 1 } else { q.saturating_sub(1) }] + push
        };
    }
    f
}

#[inline(always)]
fn collide(model: &D2Q9, mut f: [f32; 9]) -> [f32; 9] {
    let (mut rho, mut ux, mut uy) = (0.0, 0.0, 0.0);
    for (value, &[cy, cx]) in f.iter().zip(&C9) {
        (rho, uy, ux) = (rho + value, uy + cy as f32 * value, ux + cx as f32 * value);
    }
    let inverse = 1.0 / rho;
    let (ux, uy) = (ux * inverse, uy * inverse);
    let base = 1.0 - 1.5 * (ux * ux + uy * uy);
    for (q, value) in f.iter_mut().enumerate() {
        let cu = 3.0 * (C9[q][0] as f32 * uy + C9[q][1] as f32 * ux);
        *value += model.omega * (W9[q] * rho * (base + cu + 0.5 * cu * cu) - *value);
    }
    f
}
