//! Writes the arrays of an idealised left ventricle for `perennial tissue`: half a shell between two ellipsoids,
//! with its apex at the start of the first axis.
//!
//! `ventricle [DX]` writes `mask.npy`, `fibres.npy`, `endocardium.npy` and `g_Ks.npy`, for cells DX mm apart.

use std::f64::consts::PI;
use std::fs::File;
use std::io::BufWriter;

use anyhow::Result;
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

/// The inner half-axes and the wall, in mm.
const LENGTH: f64 = 42.0;
const RADIUS: f64 = 16.0;
const WALL: f64 = 9.0;

fn save<T: AutoSerialize>(name: &str, shape: &[u64], items: impl Iterator<Item = T>) -> Result<()> {
    let file = BufWriter::new(File::create(name)?);
    let mut writer = WriteOptions::new().default_dtype().shape(shape).writer(file).begin_nd()?;
    writer.extend(items)?;
    Ok(writer.finish()?)
}

/// How far through the wall a point is, from 0 inside to 1 outside.
fn depth([z, y, x]: [f64; 3]) -> f64 {
    let is_within = |depth: f64| {
        (z / (LENGTH + depth * WALL)).hypot(y.hypot(x) / (RADIUS + depth * WALL)) < 1.0
    };
    (1..14).fold(0.5, |depth, halvings| {
        depth + if is_within(depth) { -1.0 } else { 1.0 } / f64::from(1 << halvings)
    })
}

/// Fibres turn from 60° above the circumference to 60° below it.
fn fibre(point @ [z, y, x]: [f64; 3]) -> [f32; 3] {
    let (depth, around) = (depth(point), y.atan2(x));
    let (sine, cosine) = (PI / 3.0 * (1.0 - 2.0 * depth)).sin_cos();
    let slope =
        (-z / (LENGTH + depth * WALL).powi(2)).atan2(y.hypot(x) / (RADIUS + depth * WALL).powi(2));
    let [up, out] = [sine * slope.cos(), sine * slope.sin()];
    [up, out * around.sin() + cosine * around.cos(), out * around.cos() - cosine * around.sin()]
        .map(|part| part as f32)
}

fn main() -> Result<()> {
    let dx: f64 = std::env::args().nth(1).map_or(Ok(0.25), |text| text.parse())?;
    let [long, wide] = [LENGTH + WALL, 2.0 * (RADIUS + WALL)].map(|size| (size / dx).ceil() as u64);
    let at = |index: u64, middle: f64| (index as f64 + 0.5) * dx - middle;
    let point = |place: u64| {
        [
            at(place / wide / wide, LENGTH + WALL),
            at(place / wide % wide, RADIUS + WALL),
            at(place % wide, RADIUS + WALL),
        ]
    };
    let (points, shape) = (|| (0..long * wide * wide).map(point), [long, wide, wide]);
    save("mask.npy", &shape, points().map(|point| (0.0..1.0).contains(&depth(point))))?;
    save("fibres.npy", &[long, wide, wide, 3], points().flat_map(fibre))?;
    // The conduction system reaches the inner surface of the lower half.
    save(
        "endocardium.npy",
        &shape,
        points().map(|point| depth(point) < 0.15 && point[0] < -LENGTH / 2.0),
    )?;
    // The outer wall repolarises first, which makes the T wave upright. Five layers are few to pace beforehand.
    save(
        "g_Ks.npy",
        &shape,
        points().map(|point| 0.15 + 0.15 * (5.0 * depth(point)).floor().clamp(0.0, 4.0) as f32),
    )
}
