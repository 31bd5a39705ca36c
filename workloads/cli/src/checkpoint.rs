//! `--checkpoint` and `--resume`: a run in segments, with its state saved after each.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytemuck::Pod;
use perennial::equations::Step;
use perennial::{Checkpoint, Device, Field, Report, Snapshots, States};

use crate::arguments::not_negative;
use crate::files::{self, Use};
use crate::job;
use crate::progress::{self, Watch};

pub const FIELD: &str = "field";
/// Room for what a command keeps beside its state, of which a film is the most.
const RECORD_BYTES: u64 = 5_000_000;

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

impl Options {
    pub fn is_used(&self) -> bool {
        self.checkpoint.is_some() || self.resume.is_some()
    }

    pub fn resumed_file(&self) -> Option<&Path> {
        self.resume.as_deref()
    }

    /// For the command to claim with its other files.
    pub fn uses(&self) -> [Use<'_>; 2] {
        let saved = Use::output("--checkpoint", self.checkpoint.as_deref()).or_over("--resume");
        [saved, Use::input("--resume", self.resumed_file())]
    }

    /// Checks the files of a `command`, which counts in `unit` and whose state takes `bytes`.
    /// Returns what it resumes from, if anything.
    pub fn open(
        &self,
        (command, unit): (&str, &str),
        parameters: &[(&str, &dyn Display)],
        bytes: u64,
    ) -> Result<(Checkpointer, Option<Checkpoint>)> {
        let parameters = [&[("command", &command as &dyn Display)], parameters].concat();
        let text =
            String::from_iter(parameters.iter().map(|(name, value)| format!("{name} {value}\n")));
        let (ranks, own) = (job::ranks(), crc32fast::hash(text.as_bytes()));
        ensure!(
            ranks.each(own)?.iter().all(|&other| other == own),
            "the ranks have different options or inputs; give all the same, in files that each can read"
        );
        let resumed = self
            .resume
            .as_ref()
            .map(|path| Checkpoint::open_among(ranks, path, parameters.clone()));
        let resumed = resumed.transpose()?;
        if let Some(path) = self.checkpoint.as_ref().filter(|_| job::leads()) {
            ensure!(
                path.is_file() || !path.exists(),
                "{} is not a plain file; name one for --checkpoint",
                path.display()
            );
            let is_own = self.resume.as_ref().is_some_and(|resumed| files::is_same(resumed, path));
            ensure!(
                is_own || !path.metadata().is_ok_and(|old| old.len() > 0),
                "{0} exists; {1} to go on from it, name a new file, or delete it",
                path.display(),
                format_args!(
                    "{} `--resume {}`",
                    if self.resume.is_some() { "use" } else { "add" },
                    path.display()
                )
            );
            files::check_room(Some(path), bytes + RECORD_BYTES)?;
        }
        let (path, empty) =
            (self.checkpoint.as_deref().map(files::place), Checkpoint::new(parameters));
        let segment =
            Duration::try_from_secs_f64(self.checkpoint_every).ok().filter(|_| path.is_some());
        Ok((
            Checkpointer { path, empty, watch: Watch::new(unit, segment)?, failure: None },
            resumed,
        ))
    }
}

/// What a command keeps of a stencil's run, beside the field.
pub trait Recorder<Cell> {
    fn snapshots(&mut self) -> Vec<Snapshots<'_, Cell>>;

    fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<()>;

    /// Takes up what was saved when the field had taken `step` steps.
    fn restore(&mut self, checkpoint: &Checkpoint, step: u64) -> Result<()>;

    /// The step at which the run ends, and the option that sets it.
    fn end(&self) -> (u64, &'static str);
}

/// The cells of a stencil, or of equations.
pub trait Cells<const D: usize>: Sized {
    /// What must be known to read them.
    type Kind;
    /// What their snapshots are of.
    type Cell;

    fn get(checkpoint: &Checkpoint, device: &Device, kind: &Self::Kind) -> perennial::Result<Self>;

    fn put(&self, checkpoint: &mut Checkpoint) -> perennial::Result<()>;

    /// The steps that they have taken, their members and their shape.
    fn facts(&self) -> (u64, (usize, [usize; D]));
}

impl<T: Pod, const D: usize> Cells<D> for Field<T, D> {
    type Kind = ();
    type Cell = T;

    fn get(checkpoint: &Checkpoint, device: &Device, (): &()) -> perennial::Result<Self> {
        checkpoint.field(FIELD, device)
    }

    fn put(&self, checkpoint: &mut Checkpoint) -> perennial::Result<()> {
        checkpoint.put_field(FIELD, self)
    }

    fn facts(&self) -> (u64, (usize, [usize; D])) {
        (self.step(), (self.members(), self.shape()))
    }
}

impl<const D: usize> Cells<D> for States<f64, D> {
    type Kind = Step;
    type Cell = f64;

    fn get(checkpoint: &Checkpoint, device: &Device, step: &Step) -> perennial::Result<Self> {
        checkpoint.states(FIELD, device, step)
    }

    fn put(&self, checkpoint: &mut Checkpoint) -> perennial::Result<()> {
        checkpoint.put_states(FIELD, self)
    }

    fn facts(&self) -> (u64, (usize, [usize; D])) {
        (self.step(), (self.members(), self.shape()))
    }
}

/// The field that a run starts from: that of the checkpoint which it has `resumed`, or else a
/// `fresh` one. Either has these `members` and this `shape`, and the recorder is ready for it.
pub fn start<F: Cells<D>, const D: usize, R: Recorder<F::Cell>>(
    resumed: Option<&Checkpoint>,
    (device, kind): (&Device, &F::Kind),
    (members, shape): (usize, [usize; D]),
    recorder: &mut R,
    fresh: impl FnOnce(&mut R) -> Result<F>,
) -> Result<F> {
    let Some(checkpoint) = resumed else { return fresh(recorder) };
    // It may hold a field of its own, for which there need not be room beside the saved one.
    drop(fresh);
    let field = F::get(checkpoint, device, kind)?;
    let (step, layout) = field.facts();
    ensure!(
        layout == (members, shape),
        "the checkpoint's field has another shape than its parameters say; start afresh"
    );
    let restored = recorder.restore(checkpoint, step);
    require_before(step, recorder.end()).and(restored).map(|()| field)
}

/// Refuses a checkpoint's `step` that is after the `end` which an option sets.
pub fn require_before(step: u64, (end, option): (u64, &str)) -> Result<()> {
    ensure!(
        step <= end,
        "the checkpoint is at step {step}, and this run would end at {end}; raise {option}"
    );
    Ok(())
}

/// Saves a run's checkpoints, if it was asked to.
pub struct Checkpointer {
    path: Option<PathBuf>,
    empty: Checkpoint,
    /// It also ends each segment.
    pub watch: Watch,
    failure: Option<anyhow::Error>,
}

impl Checkpointer {
    /// Whether the run will be saved.
    pub fn saves(&self) -> bool {
        self.path.is_some()
    }

    /// Saves what `fill` puts in a checkpoint, and returns that unless the run must stop.
    pub fn save(&mut self, fill: impl FnOnce(&mut Checkpoint) -> Result<()>) -> Option<Checkpoint> {
        let (path, mut checkpoint) = (self.path.as_ref()?, self.empty.clone());
        let ranks = job::ranks();
        let save = || {
            let filled = fill(&mut checkpoint);
            if ranks.any(filled.is_err())? {
                return filled.and(Err(anyhow!("another rank could not fill in the checkpoint")));
            }
            checkpoint.save_among(ranks, path)?;
            Ok(ranks.any(progress::is_interrupted())?)
        };
        let outcome = save();
        let goes_on = matches!(outcome, Ok(false));
        self.failure = outcome.err();
        goes_on.then_some(checkpoint)
    }

    /// Removes the bar. The error is that of a failed save, which should wait until the results are
    /// out.
    pub fn finish(self) -> Result<()> {
        self.failure.map_or(Ok(()), Err)
    }

    /// Has `record` step a field until the recorder's end, a signal or a failed save. Its stepper must have the
    /// `watch`'s callback. The report is on all segments.
    pub fn run<F: Cells<D>, const D: usize>(
        &mut self,
        field: &mut F,
        recorder: &mut impl Recorder<F::Cell>,
        mut record: impl FnMut(&mut F, u64, Vec<Snapshots<'_, F::Cell>>) -> perennial::Result<Report>,
    ) -> Result<Report> {
        let (end, _) = recorder.end();
        let mut whole = Report::default();
        loop {
            self.watch.start_segment();
            let segment = record(field, end - field.facts().0, recorder.snapshots())?;
            (whole.steps, whole.elapsed) =
                (whole.steps + segment.steps, whole.elapsed + segment.elapsed);
            whole.compute += segment.compute;
            whole.transfer += segment.transfer;
            whole.sink += segment.sink;
            let saved = self.save(|checkpoint| {
                field.put(checkpoint)?;
                recorder.save(checkpoint)
            });
            if field.facts().0 == end || saved.is_none() {
                return Ok(whole);
            }
        }
    }
}
