//! A pair search, loaded on a device and ready to run.

use std::fmt;
use std::ops::ControlFlow;
use std::time::Instant;

use bytemuck::Pod;
use perennial_kernels::ExportedSearch;
use perennial_kernels::contract::search::{self as engine, Arguments};
use perennial_kernels::pool::{Rollback, Template};
use perennial_kernels::{PairSearch, Table};

use super::cpu::{self, Search};
use super::gpu::Workspace;
use super::setup::{self, Setup};
use super::worker::{Check, Worker};
use super::{Found, Goal, Job, Tally};
use crate::error::require;
use crate::machine::status::DEFAULT_TIMEOUT;
use crate::machine::{Awaited, Block};
use crate::pool::Shape;
use crate::progress::OnProgress;
use crate::{Buffer, Checkpoint, Device, Progress, Result, machine};

const MAX_TOP: usize = 1 << 24;

/// A pair search on a device, with its settings. A GPU keeps the slots from run to run.
///
/// ```
/// use perennial::{Device, Goal, Pair};
/// use starter_kernels::cover::{Cover, REACH};
///
/// let device = Device::auto()?;
/// let (reaches, unreached) = (device.buffer(&[[0, 6], [1, 8], [8, 12]])?, [0; 12]);
/// let searcher = device.search(&Cover, 3, (&unreached,))?.table(REACH, &reaches)?;
/// let found = searcher.goal(Goal::Minimum).run()?;
/// assert_eq!(found.best, [Pair { first: 0, second: 1, score: 8 }]);
/// # Ok::<(), perennial::Error>(())
/// ```
pub struct Searcher<'a, M: PairSearch> {
    job: Job<'a>,
    model: M,
    on_progress: OnProgress<'a>,
    check: Option<Check<M::Scratch>>,
    loaded: Option<Awaited>,
    workspace: Option<Workspace>,
}

impl Device {
    /// Loads a search over the pairs of up to 2^32 `items`.
    ///
    /// `template` is the scratch before any item is applied: a tuple of slices for `Arrays`, `&T`
    /// for a struct, and `()` for none.
    pub fn search<'a, M: ExportedSearch>(
        &self,
        model: &M,
        items: usize,
        template: Template<'a, M::Scratch>,
    ) -> Result<Searcher<'a, M>> {
        let job = Job {
            setup: Setup::new(M::NAME, self, items, Shape::of::<M::Scratch>(template)?)?,
            goal: Goal::Maximum,
            top: 1,
        };
        let (threads, shared_bytes) =
            (engine::bounds::pairs::<M>().threads, engine::shared_bytes::<M>());
        let block = Block { kernel: 0, threads, shared_bytes };
        let load =
            |machine| Awaited::load(self, machine, machine::program!(M, engine: pairs), block);
        Ok(Searcher {
            job,
            model: *model,
            on_progress: Box::new(|_| ControlFlow::Continue(())),
            check: None,
            loaded: self.machine.as_deref().map(load).transpose()?,
            workspace: None,
        })
    }
}

impl<'a, M: ExportedSearch> Searcher<'a, M> {
    /// Lets the model read `items` as `table`.
    pub fn table<T: Pod>(mut self, table: Table<T>, items: &'a Buffer<T>) -> Result<Self> {
        self.job.setup.tables =
            items.bind_table(&self.job.setup.device, self.job.setup.tables, table)?;
        Ok(self)
    }

    setup::methods!();

    /// Lets the model read a copy of `items` as `table` in later runs, in place of what it had. Unlike
    /// [`table`](Self::table) this borrows nothing, and so suits a table that changes.
    pub fn set_table<T: Pod>(&mut self, table: Table<T>, items: &[T]) -> Result<()> {
        self.job.setup.set_table(table, items)
    }

    /// Sets which scores are best. The default is [`Goal::Maximum`].
    #[must_use]
    pub fn goal(mut self, goal: Goal) -> Self {
        self.job.goal = goal;
        self
    }

    /// Sets how many of the best pairs to return: 1, the default, to 2^24.
    #[must_use]
    pub fn top(mut self, pairs: usize) -> Self {
        (self.job.top, self.workspace) = (pairs, None);
        self
    }

    /// Calls `callback` after each slice. `Break` stops the search, which returns the best so far.
    #[must_use]
    pub fn on_progress(
        mut self,
        callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.on_progress = Box::new(callback);
        self
    }

    /// Compares the scratch after each rollback with a copy from before, and fails with
    /// [`Error::Rollback`](crate::Error::Rollback) if they differ. Only the CPU can do this.
    ///
    /// Let `PartialEq` ignore what does not matter, such as the unused end of a journal.
    #[must_use]
    pub fn check_rollback(mut self) -> Self
    where
        M::Scratch: Rollback + PartialEq,
    {
        self.check = Some(Check { copy: |target, source| *target = *source, same: PartialEq::eq });
        self
    }

    /// Searches all pairs. If the model panics, the device and this searcher stay usable.
    pub fn run(&mut self) -> Result<Found<M::Score>> {
        self.run_part(0, 1)
    }

    /// Searches part `index` of `count`. The parts are of nearly equal size, hold every pair once,
    /// and are the same on every device. [`Goal::merge`] joins their results.
    pub fn run_part(&mut self, index: u64, count: u64) -> Result<Found<M::Score>> {
        require(index < count, || {
            format!("a search of {count} parts has no part {index}; count them from 0")
        })?;
        let batches = u128::from(self.job.setup.order.batches());
        let boundary = |index: u64| (batches * u128::from(index) / u128::from(count)) as u64;
        let mut tally = Tally::new(self.job.top);
        tally.remainder.push(boundary(index)..boundary(index + 1));
        self.go_on(tally)
    }

    /// Goes on with the search that [`Checkpoint::put_search`] added under `name`, from any device.
    /// The result and the progress are of both runs together, but for the time.
    pub fn resume(&mut self, checkpoint: &Checkpoint, name: &str) -> Result<Found<M::Score>> {
        self.go_on(self.job.restore(checkpoint, name)?)
    }

    fn go_on(&mut self, mut tally: Tally) -> Result<Found<M::Score>> {
        let (began, job) = (Instant::now(), &self.job);
        require((1..=MAX_TOP).contains(&job.top), || {
            format!("cannot return the top {} pairs; ask for 1 to {MAX_TOP}", job.top)
        })?;
        let (model, check) = (self.model, self.check.as_ref());
        let mut pool = None;
        let mut search = |tally: &mut Tally, on_progress: &mut OnProgress<'_>| {
            pool = Some(match &mut self.loaded {
                None => {
                    let work = |search: &Search<'_>| Worker { search, model, check }.work();
                    cpu::run(job, &work, check.is_some(), tally, on_progress)?
                }
                Some(loaded) => {
                    require(check.is_none(), || {
                        "`check_rollback` needs the CPU; use `Device::cpu`".to_owned()
                    })?;
                    // It is put back only by a run that leaves the slots whole.
                    let mut workspace =
                        self.workspace.take().map_or_else(|| Workspace::new(job, loaded), Ok)?;
                    let launch = |loaded: &mut Awaited, threads, arguments: Arguments<'_, ()>| {
                        // SAFETY: the workspace meets the kernel's conditions for the job, which is this
                        // model's, as the loaded kernel is.
                        unsafe {
                            loaded.launch(threads, &arguments.with_model(model), DEFAULT_TIMEOUT)
                        }
                    };
                    workspace.run(job, loaded, &launch, tally, on_progress)?;
                    self.workspace.insert(workspace).report
                }
            });
            Ok(())
        };
        if job.setup.device.ranks().is_alone() {
            search(&mut tally, &mut self.on_progress)?;
        } else {
            let mut once: OnProgress<'_> = Box::new(|_| ControlFlow::Break(()));
            job.run_split(&mut tally, |own| search(own, &mut once), &mut self.on_progress)?;
        }
        let pool = pool.expect("a search has at least one slice");
        let (pairs, elapsed) = (tally.pairs, began.elapsed());
        job.log(pairs, elapsed, &pool);
        Ok(Found {
            best: tally.ranking.into_sorted().into_iter().map(|best| job.goal.pair(best)).collect(),
            complete: tally.remainder.0.is_empty(),
            pairs,
            checksum: tally.checksum,
            log_overflows: tally.overflows,
            elapsed,
            pool,
            identity: job.identity(),
            remainder: tally.remainder,
        })
    }
}

impl<M: PairSearch> fmt::Debug for Searcher<'_, M> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Searcher")
            .field("device", &self.job.setup.device)
            .finish_non_exhaustive()
    }
}
