//! Frames at even steps, thinned as they come.

use anyhow::{Result, ensure};
use bytemuck::Pod;
use perennial::Checkpoint;

use crate::checkpoint::only;

pub struct Reel<T> {
    /// That in a checkpoint.
    name: &'static str,
    most: usize,
    /// The steps between two frames. It doubles whenever there are too many.
    pub every: u64,
    /// Each with its step.
    pub frames: Vec<(u64, Vec<T>)>,
}

impl<T: Pod> Reel<T> {
    /// One that keeps at `most` so many frames.
    pub fn new(name: &'static str, every: u64, most: usize) -> Self {
        Self { name, most, every, frames: Vec::new() }
    }

    pub fn offer(&mut self, step: u64, frame: impl FnOnce() -> Vec<T>) {
        if step.is_multiple_of(self.every) {
            self.frames.push((step, frame()));
        }
        while self.frames.len() > self.most {
            self.every *= 2;
            self.frames.retain(|(step, _)| step.is_multiple_of(self.every));
        }
    }

    pub fn save(&self, checkpoint: &mut Checkpoint) {
        checkpoint.put(
            self.name,
            &Vec::from_iter(self.frames.iter().flat_map(|(_, frame)| frame).copied()),
        );
        checkpoint.put(
            &format!("{}.steps", self.name),
            &Vec::from_iter(self.frames.iter().map(|frame| frame.0)),
        );
        checkpoint.put(&format!("{}.every", self.name), &[self.every]);
    }

    /// Takes up any frames that were saved, which have `len` items each.
    pub fn restore(&mut self, checkpoint: &Checkpoint, len: usize) -> Result<()> {
        let (name, items) = (self.name, checkpoint.get::<T>(self.name)?);
        let (steps, every) = (
            checkpoint.get::<u64>(&format!("{name}.steps"))?,
            only(checkpoint, &format!("{name}.every"))?,
        );
        ensure!(
            items.len() == len * steps.len() && every > 0,
            "the checkpoint's `{name}` is damaged; start afresh"
        );
        if !items.is_empty() {
            (self.every, self.frames) =
                (every, steps.into_iter().zip(items.chunks(len).map(<[T]>::to_vec)).collect());
        }
        Ok(())
    }
}
