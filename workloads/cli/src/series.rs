//! A NumPy file of frames that goes on across checkpoints.

use std::path::Path;

use anyhow::{Context, Result, bail};
use perennial::Checkpoint;

use crate::files;
use crate::npy::{FrameWriter, Mark};

/// What the options say of one.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// That in a checkpoint.
    pub name: &'static str,
    /// Those that give its path and its interval.
    pub options: [&'static str; 2],
    pub path: Option<&'a Path>,
    /// The steps between two frames.
    pub every: u64,
    /// That of a frame.
    pub shape: &'a [usize],
}

pub struct Series {
    name: &'static str,
    pub every: u64,
    /// None unless a file was named.
    pub writer: Option<FrameWriter>,
}

impl Wanted<'_> {
    /// Checks that the disk has room for a run of so many steps.
    pub fn check_room(&self, steps: u64) -> Result<()> {
        let bytes =
            self.shape.iter().fold(8, |bytes: u64, &extent| bytes.saturating_mul(extent as u64));
        files::check_room_over(self.path, bytes.saturating_mul(steps / self.every + 1))
    }

    /// Starts the file, or goes on in that of the checkpoint which a run has `resumed`. It `saves` further ones,
    /// or not.
    pub fn open(self, steps: u64, resumed: Option<&Checkpoint>, saves: bool) -> Result<Series> {
        let Self { name, options: [option, interval], path, every, shape } = self;
        let then = |saved: &Checkpoint| -> Result<Option<(Mark, u64)>> {
            Ok(saved.get(name)?.pop().zip(saved.get(&format!("{name}.every"))?.pop()))
        };
        let writer = match (path, resumed.map(then).transpose()?) {
            (Some(path), None) => Some(FrameWriter::create(path, steps / every + 1, shape)?),
            (Some(path), Some(Some((mark, then)))) if then == every => {
                Some(FrameWriter::reopen(path, mark, shape).with_context(|| {
                    format!("cannot add to {}; give {option} the file of the first run, or leave it out", path.display())
                })?)
            }
            (Some(_), Some(Some((_, then)))) => bail!("{interval} was {then} before the checkpoint; use the same"),
            (Some(_), Some(None)) => bail!("no file holds the frames from before the checkpoint; leave out {option}"),
            (None, Some(Some(_))) if saves => {
                bail!("the run was writing frames, which could not go on after this; add its {option}, or leave out --checkpoint")
            }
            (None, _) => None,
        };
        Ok(Series { name, every, writer })
    }
}

impl Series {
    pub fn push(&mut self, frame: &[f64]) -> Result<()> {
        self.writer.as_mut().map_or(Ok(()), |writer| writer.push(frame))
    }

    pub fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        let mark = self.writer.as_mut().map(FrameWriter::sync).transpose()?.flatten();
        checkpoint.put(self.name, mark.as_slice());
        checkpoint.put(
            &format!("{}.every", self.name),
            self.writer.as_ref().map(|_| self.every).as_slice(),
        );
        Ok(())
    }

    /// The frames in its file, if it has one.
    pub fn finish(self) -> Result<Option<u64>> {
        self.writer.map(FrameWriter::finish).transpose()
    }
}
