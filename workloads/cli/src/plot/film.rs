//! A line of cells over time, thinned to the pixels of a picture.

use std::ops::Range;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use perennial::{Checkpoint, SinkError, Snapshots};

use super::{MAX_COLUMNS, MAX_ROWS};
use crate::checkpoint::only;
use crate::job;

type Sink<'a, Part> = Box<dyn FnMut(u64, &[Part]) -> Result<(), SinkError> + Send + 'a>;

pub struct Film {
    cells: Range<usize>,
    /// The steps from one column to the next.
    pub every: u64,
    pub columns: Vec<Vec<f64>>,
}

impl Film {
    pub fn new(cells: Range<usize>, steps: u64) -> Self {
        Self { cells, every: steps.div_ceil(MAX_COLUMNS as u64).max(1), columns: Vec::new() }
    }

    fn stride(&self) -> usize {
        self.cells.len().div_ceil(MAX_ROWS)
    }

    /// `make` makes snapshots of all cells, from their interval and their sink.
    pub fn snapshots<'a, Cell: Pod, Part: Pod + Into<f64>>(
        &'a mut self,
        make: impl FnOnce(u64, Sink<'a, Part>) -> Snapshots<'a, Cell>,
    ) -> Snapshots<'a, Cell> {
        let (cells, stride, every) = (self.cells.clone(), self.stride(), self.every);
        let keep = |_, frame: &[Part]| {
            self.columns.push(job::ranks().gather(frame)?.into_iter().map(Into::into).collect());
            Ok(())
        };
        make(every, Box::new(keep)).cells(cells, stride)
    }

    pub fn save(&self, checkpoint: &mut Checkpoint) {
        checkpoint.put("film", &self.columns.concat());
        checkpoint.put("film.every", &[self.every]);
    }

    /// Takes the columns up to `step`. If they were saved at another interval, each is the last
    /// before its time.
    pub fn restore(&mut self, checkpoint: &Checkpoint, step: u64) -> Result<()> {
        let (values, every) =
            (checkpoint.get::<f64>("film")?, only::<u64>(checkpoint, "film.every")?);
        let old = Vec::from_iter(values.chunks_exact(self.cells.len().div_ceil(self.stride())));
        ensure!(
            step.checked_div(every) < Some(old.len() as u64) && every > 0,
            "the checkpoint's film is cut short"
        );
        let column = |time: u64| old[(time / every) as usize].to_vec();
        self.columns = (0..=step / self.every).map(|number| column(number * self.every)).collect();
        Ok(())
    }
}
