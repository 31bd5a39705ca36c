//! Models that put `math` and `random` through their paces wherever they run.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::math::{self, Real};
use perennial_kernels::random::Random;
use perennial_kernels::{Near, Site, Stencil, export_stencil};

use crate::mix::mix;

pub const FUNCTIONS: usize = 30;

/// Every function, of the first two values.
#[inline(always)]
pub fn evaluate<R: Real>([x, y, ..]: [R; FUNCTIONS]) -> [R; FUNCTIONS] {
    use math::*;
    [
        exp(x),
        exp_product(x, y),
        exp_m1(x),
        ln(x),
        tanh(x),
        sqrt(x),
        recip(x),
        div(x, y),
        mul_add(x, y, x),
        powi(x, 7),
        powi(x, -3),
        sin(x),
        cos(x),
        tan(x),
        asin(x),
        acos(x),
        atan(x),
        sinh(x),
        cosh(x),
        log2(x),
        log10(x),
        floor(x),
        ceil(x),
        trunc(x),
        round(x),
        atan2(x, y),
        pow(x, y),
        rem(x, y),
        min(x, y),
        max(x, y),
    ]
}

/// A number of each kind.
#[inline(always)]
pub fn draw(mut random: Random) -> [f64; 4] {
    let narrow = [random.uniform_f32(), random.normal_f32()];
    [narrow[0].into(), narrow[1].into(), random.uniform_f64(), random.normal_f64()]
}

macro_rules! lone_cells {
    ($name:ident: $model:ident, |$cell:ident: $type:ty, $site:pat_param| $step:expr) => {
        #[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C)]
        pub struct $model;

        impl Stencil<1> for $model {
            type Cell = $type;
            type Visible = ();
            type Local = ();
            const RADIUS: usize = 0;

            fn show(&self, _: &$type) {}

            #[inline(always)]
            fn step(&self, $cell: &mut $type, (): (), _: Near<(), 1>, $site: Site<1>) {
                $step
            }
        }

        export_stencil!($name: $model);
    };
}

lone_cells!(functions_f32: FunctionsF32, |cell: [f32; FUNCTIONS], _| *cell = evaluate(*cell));
lone_cells!(functions_f64: FunctionsF64, |cell: [f64; FUNCTIONS], _| *cell = evaluate(*cell));
lone_cells!(draws: Draws, |cell: [f64; 4], site| *cell = draw(site.random(cell[0].to_bits())));
lone_cells!(misrounded: Misrounded, |cell: [u32; 4], site| count_misrounded(cell, site));

/// Counts where `recip` and `div` differ from the hardware's division. 2^20 cells and 2^12 steps
/// cover every `f32` divisor, and every high word of an `f64` fraction with 4,096 low words.
#[inline(always)]
fn count_misrounded(counts: &mut [u32; 4], site: Site<1>) {
    let (index, step) = (site.index() as u64, site.step());
    let noise = mix(mix(index, step), 0);

    let narrow = f32::from_bits((index << 12 | step) as u32);
    let in_range = narrow.is_normal() && narrow.abs() < f32::from_bits(0x7e00_0000);
    counts[0] += u32::from(in_range && math::recip(narrow) != 1.0 / narrow);
    let dividend = f32::from_bits(noise as u32);
    let in_range = dividend.abs().min((dividend / narrow).abs()) > 1e-30
        && (dividend / narrow).abs() < f32::MAX;
    counts[1] += u32::from(in_range && math::div(dividend, narrow) != dividend / narrow);

    let low = match step {
        0..1024 => step,
        1024..2048 => u64::from(u32::MAX) - (step - 1024),
        _ => noise >> 32,
    };
    let wide = f64::from_bits((1 + noise % 2043) << 52 | index << 32 | low);
    counts[2] += u32::from(math::recip(wide) != 1.0 / wide);
    let dividend = f64::from_bits(mix(noise, 1));
    let in_range =
        dividend.abs().min((dividend / wide).abs()) > 1e-270 && (dividend / wide).abs() < f64::MAX;
    counts[3] += u32::from(in_range && math::div(dividend, wide) != dividend / wide);
}
