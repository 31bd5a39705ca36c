//! What is kept of the voltages while a cable runs.

use std::ops::Range;

use anyhow::Result;
use perennial::equations::Step;
use perennial::{Checkpoint, Snapshots};
use perennial_cardiac::Voltage;

use super::beat::Beat;
use crate::checkpoint::Recorder;
use crate::job;
use crate::plot::Film;
use crate::series::Series;

pub struct Record {
    voltage: Voltage,
    step: Step,
    steps: u64,
    /// The cells of `beats`, and their spacing.
    watched: (Range<usize>, usize),
    /// Each with its place along the row.
    pub beats: Vec<(usize, Beat)>,
    pub film: Option<Film>,
    /// They are opened once the field is there.
    pub frames: Option<Series>,
}

impl Record {
    /// Watches the cells a quarter, a half and three quarters along a `row`; in a very short one,
    /// the middle cell.
    pub fn new(
        (voltage, step): (Voltage, Step),
        row: Range<usize>,
        steps: u64,
        film: Option<Film>,
    ) -> Result<Self> {
        let rest = voltage.initial(&step)?;
        let (places, spacing) = match row.len() / 4 {
            0 => (row.len() / 2..row.len() / 2 + 1, 1),
            quarter => (quarter..3 * quarter + 1, quarter),
        };
        let watched = (row.start + places.start..row.start + places.end, spacing);
        let beats = places.step_by(spacing).map(|place| (place, Beat::new(rest)));
        Ok(Self { voltage, step, steps, watched, beats: beats.collect(), film, frames: None })
    }
}

impl Recorder<f64> for Record {
    fn snapshots(&mut self) -> Vec<Snapshots<'_, f64>> {
        let (voltage, of) = (&self.voltage, &self.step);
        let measure = voltage.snapshots(of, 1, |step, frame| {
            self.beats
                .iter_mut()
                .zip(job::ranks().gather(frame)?)
                .for_each(|((_, beat), v)| beat.push(step, v));
            Ok(())
        });
        let save =
            self.frames.as_mut().and_then(|Series { every, writer, .. }| {
                let writer = writer.as_mut()?;
                Some(voltage.snapshots(of, *every, |_, frame| {
                    Ok(writer.push_share(frame.iter().copied())?)
                }))
            });
        let (cells, spacing) = self.watched.clone();
        let draw = self
            .film
            .as_mut()
            .map(|film| film.snapshots(|every, sink| voltage.snapshots(of, every, sink)));
        [Some(measure.cells(cells, spacing)), save, draw].into_iter().flatten().collect()
    }

    fn restore(&mut self, checkpoint: &Checkpoint, step: u64) -> Result<()> {
        for (place, beat) in &mut self.beats {
            *beat = Beat::restore(checkpoint, &format!("beat.{place}"))?;
        }
        self.film.as_mut().map_or(Ok(()), |film| film.restore(checkpoint, step))
    }

    fn end(&self) -> (u64, &'static str) {
        (self.steps, "--duration")
    }

    fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.beats.iter().for_each(|(place, beat)| beat.save(checkpoint, &format!("beat.{place}")));
        self.film.iter().for_each(|film| film.save(checkpoint));
        self.frames.iter_mut().try_for_each(|frames| frames.save(checkpoint))
    }
}
