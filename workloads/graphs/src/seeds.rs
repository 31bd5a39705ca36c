//! The search for the best two seeds of a cascade, with the narrowest counts that a graph allows.

use std::ops::ControlFlow;

use perennial::{Checkpoint, Device, Found, PoolOptions, Progress, Result};
use perennial_kernels::ExportedSearch;
use perennial_kernels::PairSearch;
use perennial_kernels::pool::Arrays;
use perennial_workloads::cascade::{Cascade, Count, NEIGHBOURS, OFFSETS};

use crate::{Graph, Threshold};

/// A search that is ready. Each call runs it, or resumes the one of this name in a checkpoint.
pub type Seeds<'a> = &'a mut dyn FnMut(Option<(&Checkpoint, &str)>) -> Result<Found<u32>>;

/// What to search.
pub struct SeedSearch<'a> {
    /// The graph.
    pub graph: &'a Graph,
    /// The share of its neighbours that a node needs.
    pub threshold: Threshold,
    /// How many pairs to return.
    pub top: usize,
    /// The limits on the slots.
    pub pool: PoolOptions,
    /// As for `Searcher::on_progress`.
    pub on_progress: &'a mut (dyn FnMut(Progress) -> ControlFlow<()> + Send),
}

impl SeedSearch<'_> {
    /// Loads the search, and lends it to `user`.
    pub fn load<T>(self, device: &Device, user: impl FnOnce(Seeds<'_>) -> T) -> Result<T> {
        let needed = self.threshold.needed(self.graph);
        match needed.iter().max() {
            None | Some(..=0xff) => self.load_with::<u8, T>(device, &needed, user),
            Some(..=0xffff) => self.load_with::<u16, T>(device, &needed, user),
            Some(_) => self.load_with::<u32, T>(device, &needed, user),
        }
    }

    fn load_with<C: Count, T>(
        self,
        device: &Device,
        needed: &[u32],
        user: impl FnOnce(Seeds<'_>) -> T,
    ) -> Result<T>
    where
        Cascade<C>: ExportedSearch + Default + PairSearch<Scratch = Arrays<(C, u32)>, Score = u32>,
    {
        let (offsets, neighbours) =
            (device.buffer(self.graph.offsets())?, device.buffer(self.graph.neighbours())?);
        let (needed, stack): (Vec<C>, Vec<u32>) =
            needed.iter().map(|&count| (C::new(count), 0)).unzip();
        let mut searcher = device
            .search(&Cascade::<C>::default(), needed.len(), (&needed, &stack))?
            .table(OFFSETS, &offsets)?
            .table(NEIGHBOURS, &neighbours)?
            .top(self.top)
            .pool(self.pool)
            .on_progress(self.on_progress);
        Ok(user(&mut |from| match from {
            Some((checkpoint, name)) => searcher.resume(checkpoint, name),
            None => searcher.run(),
        }))
    }
}
