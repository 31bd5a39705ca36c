//! What is kept while a tissue runs.

use anyhow::Result;
use perennial::equations::Step;
use perennial::{Checkpoint, Snapshots};
use perennial_cardiac::{Anatomy, Voltage};

use super::picture::View;
use super::vtk::Images;
use crate::checkpoint::Recorder;
use crate::plot::Reel;
use crate::series::Series;

pub struct Record<'a> {
    pub anatomy: &'a Anatomy,
    /// The first of this rank's cells.
    pub first: usize,
    pub voltage: &'a Voltage,
    pub step: &'a Step,
    pub steps: u64,
    pub frames: Series,
    /// At the interval of the frames.
    pub images: Option<Images>,
    /// Those of earlier runs, which a run without them hands on.
    pub image_steps: Vec<u64>,
    /// The step at which each starts, and its CRC-32.
    pub stimuli: Vec<[u64; 2]>,
    /// How many traces and electrodes there are, and their files.
    pub probes: [(usize, Series); 2],
    /// Those for the plot.
    pub samples: Reel<f64>,
    /// It stays empty unless it `is_filmed`.
    pub film: Reel<u8>,
    pub view: View<'a>,
    pub is_filmed: bool,
}

impl Recorder<f64> for Record<'_> {
    fn snapshots(&mut self) -> Vec<Snapshots<'_, f64>> {
        let Self {
            anatomy,
            first,
            voltage,
            step,
            frames,
            images,
            probes,
            samples,
            film,
            view,
            is_filmed,
            ..
        } = self;
        let (anatomy, first, mut all) = (*anatomy, *first, Vec::new());
        if frames.writer.is_some() || images.is_some() {
            all.push(voltage.snapshots(step, frames.every, move |step, voltages| {
                frames
                    .writer
                    .iter_mut()
                    .try_for_each(|writer| writer.push_share(anatomy.spread(first, voltages)))?;
                Ok(images
                    .iter_mut()
                    .try_for_each(|images| images.push(step, anatomy.spread(first, voltages)))?)
            }));
        }
        let [(traced, traces), (electrodes, ecg)] = probes;
        if *traced + *electrodes > 0 {
            all.push(Snapshots::observables(traces.every, |step, observed| {
                let values = Vec::from_iter(observed.iter().map(|observed| observed.sum));
                traces.push(&values[..*traced]).and_then(|()| ecg.push(&values[*traced..]))?;
                samples.offer(step, || values);
                Ok(())
            }));
        }
        if *is_filmed {
            all.push(voltage.snapshots(step, film.every, move |step, voltages| {
                let frame = step
                    .is_multiple_of(film.every)
                    .then(|| view.frame((first, voltages)))
                    .transpose()?;
                film.offer(step, || frame.unwrap_or_default());
                Ok(())
            }));
        }
        all
    }

    fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.samples.save(checkpoint);
        self.film.save(checkpoint);
        checkpoint
            .put("images", self.images.as_ref().map_or(&self.image_steps, |images| &images.steps));
        checkpoint.put("stimuli", &self.stimuli);
        self.images.iter().try_for_each(Images::list)?;
        self.probes.iter_mut().try_for_each(|(_, series)| series.save(checkpoint))?;
        self.frames.save(checkpoint)
    }

    fn restore(&mut self, checkpoint: &Checkpoint, _: u64) -> Result<()> {
        self.image_steps = checkpoint.get("images")?;
        self.images.iter_mut().for_each(|images| images.steps.clone_from(&self.image_steps));
        self.samples.restore(checkpoint, self.probes[0].0 + self.probes[1].0)?;
        self.film.restore(checkpoint, self.view.len())
    }

    fn end(&self) -> (u64, &'static str) {
        (self.steps, "--duration")
    }
}
