//! Running a tanh recurrent layer over a sequence.

use std::time::{Duration, Instant};

use perennial::{Device, DeviceKind, Progress, Result};
use perennial_workloads::rnn::{GROUP, ROWS, Rnn};
use rayon::prelude::*;

use crate::OnProgress;

/// The size of a layer and its work. Each is at least 1.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Shape {
    pub hidden: usize,
    pub inputs: usize,
    pub batch: usize,
    pub steps: usize,
}

impl Shape {
    /// The columns of the weights: those for h, those for x, and the bias.
    pub fn width(self) -> usize {
        self.hidden + self.inputs + 1
    }

    /// The most memory that a run takes, on the host or on a device.
    pub fn bytes(self) -> u128 {
        let frames = (self.steps as u128 + 1) * self.batch.next_multiple_of(GROUP) as u128;
        4 * (self.hidden as u128 + 2 * frames) * self.width() as u128
    }
}

/// A layer and its input. h starts as zeros.
#[derive(Clone, Debug)]
pub struct Layer {
    shape: Shape,
    weights: Vec<f32>,
    sequence: Vec<f32>,
}

/// What a run gives.
#[derive(Clone, Debug)]
pub struct States {
    /// h by step, member and unit.
    pub h: Vec<f32>,
    /// The steps that were taken.
    pub steps: usize,
    /// Their time.
    pub elapsed: Duration,
    /// The share of the weights that stayed on chip.
    pub held: f64,
}

impl Layer {
    /// Uniform weights within ±1/√hidden, and uniform inputs within ±1.
    pub fn random(shape: Shape, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut draw =
            |len, bound: f32| (0..len).map(|_| (2.0 * random.f32() - 1.0) * bound).collect();
        let weights = draw(shape.hidden * shape.width(), (shape.hidden as f32).sqrt().recip());
        Self { shape, weights, sequence: draw(shape.steps * shape.batch * shape.inputs, 1.0) }
    }

    /// The weights, by rows of [`Shape::width`].
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// x by step, member and unit.
    pub fn sequence(&self) -> &[f32] {
        &self.sequence
    }

    /// Each step's h by member and unit, from plain loops in `f64`.
    fn reference(&self) -> impl Iterator<Item = Vec<f64>> {
        let Shape { hidden, inputs, batch, .. } = self.shape;
        self.sequence.chunks(batch * inputs).scan(vec![0.0; batch * hidden], move |h, x| {
            let member = |(h, x): (&[f64], &[f32])| -> Vec<f64> {
                let operands: Vec<f64> =
                    h.iter().copied().chain(x.iter().map(|&x| x.into())).chain([1.0]).collect();
                let unit = |row: &[f32]| {
                    row.iter().zip(&operands).map(|(&w, z)| f64::from(w) * z).sum::<f64>().tanh()
                };
                self.weights.par_chunks(self.shape.width()).with_min_len(64).map(unit).collect()
            };
            *h = h.chunks(hidden).zip(x.chunks(inputs)).flat_map(member).collect();
            Some(h.clone())
        })
    }

    /// The largest difference from the reference in the first `steps`.
    pub fn error(&self, states: &States, steps: usize) -> f64 {
        let pairs = self.reference().take(steps.min(states.steps)).flatten().zip(&states.h);
        pairs.map(|(exact, &h)| (exact - f64::from(h)).abs()).max_by(f64::total_cmp).unwrap_or(0.0)
    }

    /// Runs the kernel, or on the CPU the reference.
    pub fn run(&self, device: &Device, on_progress: OnProgress<'_>) -> Result<States> {
        if device.kind() != DeviceKind::Cpu {
            return self.kernel(device, on_progress);
        }
        let (began, mut h, mut steps) = (Instant::now(), Vec::new(), 0);
        for exact in self.reference() {
            h.extend(exact.iter().map(|&unit| unit as f32));
            steps += 1;
            if on_progress(Progress::new(steps as u64, self.shape.steps as u64)).is_break() {
                break;
            }
        }
        Ok(States { h, steps, elapsed: began.elapsed(), held: 0.0 })
    }

    fn kernel(&self, device: &Device, on_progress: OnProgress<'_>) -> Result<States> {
        let Shape { hidden, inputs, batch, steps } = self.shape;
        let groups = batch.div_ceil(GROUP);
        // Where the kernel keeps a unit, given its place by step, member and unit.
        let locate = |index: usize, units: usize| {
            let (step, member, unit) =
                (index / units / batch, index / units % batch, index % units);
            ((step * groups + member / GROUP) * units + unit) * GROUP + member % GROUP
        };
        let mut x = vec![[0.0; GROUP]; steps * groups * inputs];
        for (index, &unit) in self.sequence.iter().enumerate() {
            x.as_flattened_mut()[locate(index, inputs)] = unit;
        }
        let (weights, x) = (device.buffer(&self.weights)?, device.buffer(&x)?);
        let mut h = device.zeroed((steps + 1) * groups * hidden * GROUP)?;

        let model = Rnn { hidden: hidden as u32, inputs: inputs as u32, groups: groups as u32 };
        let runner = device.persistent(&model)?.on_progress(on_progress);
        let blocks = runner.max_blocks().min(hidden.div_ceil(ROWS) as u32);
        let outcome = runner.blocks(blocks)?.run(steps as u64, (&weights, &x, &mut h))?;

        let (grouped, steps, frame) = (h.to_vec()?, outcome.steps as usize, batch * hidden);
        let h = (frame..(steps + 1) * frame)
            .into_par_iter()
            .map(|index| grouped[locate(index, hidden)])
            .collect();
        Ok(States { h, steps, elapsed: outcome.elapsed, held: model.held(blocks) })
    }
}
