//! Searches for the best seeds of a cascade, with the narrowest counts that a graph allows.

use std::ops::ControlFlow;

use perennial::{Buffer, Checkpoint, Descended, Device, Found, PoolOptions, Progress, Result};
use perennial_kernels::pool::Arrays;
use perennial_kernels::{Descent, ExportedDescent, ExportedSearch, PairSearch};
use perennial_workloads::cascade::{Cascade, Count, Greedy, NEIGHBOURS, OFFSETS};

use crate::{Graph, Threshold};

/// A search that is ready. Each call runs it, or resumes the one of this name in a checkpoint.
pub type Ready<'a, T> = &'a mut dyn FnMut(Option<(&Checkpoint, &str)>) -> Result<T>;

/// Pairs of seeds that were picked one after the other. A pair's gain is the nodes that it turned active.
pub type Rounds = Descended<(), u32>;

/// What to search.
pub struct SeedSearch<'a> {
    /// The graph.
    pub graph: &'a Graph,
    /// The share of its neighbours that a node needs.
    pub threshold: Threshold,
    /// The limits on the slots.
    pub pool: PoolOptions,
    /// As for `Searcher::on_progress`.
    pub on_progress: &'a mut (dyn FnMut(Progress) -> ControlFlow<()> + Send),
}

/// Calls a method of a search with the narrowest count.
macro_rules! with_narrowest {
    ($search:ident.$method:ident($($argument:expr),+)) => {
        match $search.threshold.needed($search.graph).into_iter().max() {
            None | Some(..=0xff) => $search.$method::<u8, _>($($argument),+),
            Some(..=0xffff) => $search.$method::<u16, _>($($argument),+),
            Some(_) => $search.$method::<u32, _>($($argument),+),
        }
    };
}

impl SeedSearch<'_> {
    /// Loads the search for the `top` pairs, and lends it to `user`.
    pub fn best<T>(
        self,
        device: &Device,
        top: usize,
        user: impl FnOnce(Ready<'_, Found<u32>>) -> T,
    ) -> Result<T> {
        with_narrowest!(self.best_with(device, top, user))
    }

    /// The same for up to so many `rounds`, each of which adds the best pair to the seeds before it.
    pub fn greedy<T>(
        self,
        device: &Device,
        rounds: u64,
        user: impl FnOnce(Ready<'_, Rounds>) -> T,
    ) -> Result<T> {
        with_narrowest!(self.greedy_with(device, rounds, user))
    }

    fn template<C: Count>(&self) -> (Vec<C>, Vec<u32>) {
        self.threshold.needed(self.graph).into_iter().map(|count| (C::new(count), 0)).unzip()
    }

    fn tables(&self, device: &Device) -> Result<[Buffer<u32>; 2]> {
        Ok([device.buffer(self.graph.offsets())?, device.buffer(self.graph.neighbours())?])
    }

    fn best_with<C: Count, T>(
        self,
        device: &Device,
        top: usize,
        user: impl FnOnce(Ready<'_, Found<u32>>) -> T,
    ) -> Result<T>
    where
        Cascade<C>: ExportedSearch + Default + PairSearch<Scratch = Arrays<(C, u32)>, Score = u32>,
    {
        let ([offsets, neighbours], (needed, stack)) = (self.tables(device)?, self.template::<C>());
        let mut searcher = device
            .search(&Cascade::<C>::default(), needed.len(), (&needed, &stack))?
            .table(OFFSETS, &offsets)?
            .table(NEIGHBOURS, &neighbours)?
            .top(top)
            .pool(self.pool)
            .on_progress(self.on_progress);
        Ok(user(&mut |from| match from {
            Some((checkpoint, name)) => searcher.resume(checkpoint, name),
            None => searcher.run(),
        }))
    }

    fn greedy_with<C: Count, T>(
        self,
        device: &Device,
        rounds: u64,
        user: impl FnOnce(Ready<'_, Rounds>) -> T,
    ) -> Result<T>
    where
        Greedy<C>: ExportedDescent
            + Default
            + Descent<Element = (), Scratch = Arrays<(C, u32)>, Gain = u32>,
    {
        let ([offsets, neighbours], (needed, stack)) = (self.tables(device)?, self.template::<C>());
        let mut descender = device
            .descent(&Greedy::<C>::default(), needed.len(), (&needed, &stack))?
            .table(OFFSETS, &offsets)?
            .table(NEIGHBOURS, &neighbours)?
            .pool(self.pool)
            .on_progress(self.on_progress);
        Ok(user(&mut |from| {
            let resumed = from.map(|(checkpoint, name)| descender.resume(checkpoint, name, rounds));
            match resumed.transpose()?.and_then(|mut starts| starts.pop()) {
                Some(end) => Ok(end),
                None => descender.run(&[], rounds),
            }
        }))
    }
}
