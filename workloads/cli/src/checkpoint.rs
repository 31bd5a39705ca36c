//! `--checkpoint` and `--resume`: a run in legs, with its state saved after each.

use std::fmt::Display;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use perennial::{Checkpoint, Device, Field, Report, Snapshots, Stepper};
use perennial_kernels::export::ExportedStencil;

use crate::arguments::not_negative;
use crate::progress::{self, Watch};
use crate::{Usage, output};

const FIELD: &str = "field";

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Save the run's state here, as it goes and when it ends or is interrupted
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The time between two checkpoints
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, value_parser = not_negative, requires = "checkpoint")]
    checkpoint_every: f64,
    /// Go on from this checkpoint, with the same parameters
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
}

/// The one item of an array.
pub fn only<T: Pod>(checkpoint: &Checkpoint, name: &str) -> Result<T> {
    checkpoint.get(name)?.pop().with_context(|| format!("the checkpoint's `{name}` is empty"))
}

/// The field of a checkpoint, which must have these `members` and this `shape`, and not be past `end`.
pub fn field<T: Pod, const D: usize>(
    checkpoint: &Checkpoint,
    device: &Device,
    (members, shape): (usize, [usize; D]),
    (end, option): (u64, &str),
) -> Result<Field<T, D>> {
    let field = checkpoint.field(FIELD, device)?;
    ensure!(
        (field.members(), field.shape()) == (members, shape),
        "the checkpoint's field has another shape than its parameters say; start afresh"
    );
    ensure!(
        field.step() <= end,
        "the checkpoint is at step {}, and this run would end at {end}; raise {option}",
        field.step()
    );
    Ok(field)
}

impl Options {
    pub fn is_used(&self) -> bool {
        self.checkpoint.is_some() || self.resume.is_some()
    }

    /// Checks the files of a `command`, whose state takes `bytes` and which also uses the `others`.
    /// Returns what it resumes from, if anything.
    pub fn open(
        &self,
        command: &str,
        parameters: &[(&str, &dyn Display)],
        bytes: u64,
        others: &[&Option<PathBuf>],
    ) -> Result<(Keeper<'_>, Option<Checkpoint>)> {
        let place = |path: &Path| path.canonicalize().or_else(|_| path::absolute(path)).ok();
        for own in [&self.checkpoint, &self.resume].into_iter().flatten() {
            if others.iter().copied().flatten().any(|other| place(other) == place(own)) {
                let name = own.display();
                Err(Usage(format!(
                    "{name} is named for a checkpoint and for more; give each its own"
                )))?;
            }
        }
        let parameters = [&[("command", &command as &dyn Display)], parameters].concat();
        let resumed = self.resume.as_ref().map(|path| Checkpoint::open(path, parameters.clone()));
        let resumed = resumed.transpose()?;
        if let Some(path) = &self.checkpoint {
            ensure!(
                path.is_file() || !path.exists(),
                "{} is not a plain file; name one for --checkpoint",
                path.display()
            );
            output::check(path, bytes)?;
        }
        Ok((Keeper { options: self, empty: Checkpoint::new(parameters) }, resumed))
    }
}

/// What a command keeps of a stencil's run, beside the field.
pub trait Recorder<Cell> {
    fn snapshots(&mut self) -> Vec<Snapshots<'_, Cell>>;

    fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<()>;
}

/// Saves a run's checkpoints, if it was asked to.
pub struct Keeper<'a> {
    options: &'a Options,
    empty: Checkpoint,
}

impl Keeper<'_> {
    /// Whether the run will be saved.
    pub fn saves(&self) -> bool {
        self.options.checkpoint.is_some()
    }

    /// Progress, which also ends each leg.
    pub fn watch(&self, unit: &str) -> Result<Watch> {
        let every = Duration::try_from_secs_f64(self.options.checkpoint_every).ok();
        Watch::new(unit, every.filter(|_| self.saves()))
    }

    /// A checkpoint with what `fill` puts in it, which is also saved.
    pub fn save(&self, fill: impl FnOnce(&mut Checkpoint) -> Result<()>) -> Result<Checkpoint> {
        let mut checkpoint = self.empty.clone();
        if let Some(path) = &self.options.checkpoint {
            fill(&mut checkpoint)?;
            checkpoint.save(path)?;
        }
        Ok(checkpoint)
    }

    /// Steps a field until step `end`, or Ctrl-C. The report is on all legs.
    pub fn run<M: ExportedStencil<D>, const D: usize>(
        &self,
        stepper: Stepper<'_, M, D>,
        field: &mut Field<M::Cell, D>,
        (end, unit): (u64, &str),
        recorder: &mut impl Recorder<M::Cell>,
    ) -> Result<Report> {
        let (watch, mut whole) = (self.watch(unit)?, Report::default());
        let mut stepper = stepper.on_progress(watch.callback());
        loop {
            watch.start_leg();
            let leg = stepper.record(field, end - field.step(), recorder.snapshots())?;
            (whole.steps, whole.elapsed) = (whole.steps + leg.steps, whole.elapsed + leg.elapsed);
            whole.compute += leg.compute;
            whole.transfer += leg.transfer;
            whole.sink += leg.sink;
            self.save(|checkpoint| {
                checkpoint.put_field(FIELD, field)?;
                recorder.save(checkpoint)
            })?;
            if field.step() == end || progress::is_interrupted() {
                return Ok(whole);
            }
        }
    }
}
