//! A descent, loaded on a device and ready to run.

use std::fmt;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use perennial_kernels::contract::descent::{self as engine, Arguments, Course, Slice};
use perennial_kernels::contract::search::{Candidate, Order};
use perennial_kernels::pool::Template;
use perennial_kernels::{Descent, ExportedDescent, Table};

use super::descended::{Saved, bytes_of};
use super::gpu::{self, Workspace};
use super::starts::Origin;
use super::worker::Typed;
use super::{Descended, End, Engine, Job, Starts, cpu};
use crate::error::require;
use crate::machine::{self, Awaited, Block};
use crate::memory::Allocation;
use crate::pool::Shape;
use crate::progress::OnProgress;
use crate::search::setup::{self, Setup};
use crate::{Buffer, Checkpoint, Device, Progress, Result};

/// A block waits for the pairs of others, which may take any time.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// What a model's descent comes to.
type Outcome<M> = Descended<<M as Descent>::Element, <M as Descent>::Gain>;

/// A descent on a device, with its settings. It keeps its memory from run to run.
///
/// ```
/// # use perennial_kernels::descent::{Move, State, Trial};
/// # #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// # #[repr(C)]
/// # pub struct Sort;
/// # impl perennial_kernels::Descent for Sort {
/// #     type Element = i32;
/// #     type Scratch = ();
/// #     type First = ();
/// #     type Second = ();
/// #     type Gain = i32;
/// #     fn gain(&self, Trial { pair: [i, j], .. }: Trial<Self>, _: &mut (), all: State<i32>) -> Option<i32> {
/// #         Some((all[i as usize] - all[j as usize]) * (j - i) as i32)
/// #     }
/// #     fn element(&self, at: usize, swap: Move<i32>, all: State<i32>) -> i32 { all[swap.swapped(at)] }
/// # }
/// # perennial_kernels::export_descent!(sort: Sort);
/// use perennial::{Device, End};
///
/// // Each move swaps two numbers that are out of order.
/// let mut descender = Device::cpu().descent(&Sort, 3, ())?;
/// let ends = descender.run_many(&[[1, 2, 3], [3, 1, 2]], 1)?;
/// assert_eq!((ends[0].end, ends[0].moves.len()), (End::Settled, 0));
/// assert_eq!((ends[1].end, &ends[1].state[..]), (End::MaxMoves, &[1, 3, 2][..]));
/// # Ok::<(), perennial::Error>(())
/// ```
pub struct Descender<'a, M> {
    job: Job<'a>,
    model: M,
    on_progress: OnProgress<'a>,
    loaded: Option<Awaited>,
    workspace: Option<Workspace>,
    records: Option<Allocation>,
    /// The starts of all runs so far.
    starts: u64,
}

impl Device {
    /// Loads a descent over the pairs of up to 2^32 `items`.
    ///
    /// `template` is the scratch before any move: a tuple of slices for `Arrays`, `&T` for a struct,
    /// and `()` for none.
    pub fn descent<'a, M: ExportedDescent>(
        &self,
        model: &M,
        items: usize,
        template: Template<'a, M::Scratch>,
    ) -> Result<Descender<'a, M>> {
        let job = Job {
            setup: Setup::new(M::NAME, self, items, Shape::of::<M::Scratch>(template)?)?,
            timeout: DEFAULT_TIMEOUT,
        };
        let block = block::<M>(engine::bounds::descend::<M>().threads);
        let load =
            |machine| Awaited::load(self, machine, machine::program!(M, engine: descend), block);
        Ok(Descender {
            job,
            model: *model,
            on_progress: Box::new(|_| ControlFlow::Continue(())),
            loaded: self.machine.as_deref().map(load).transpose()?,
            workspace: None,
            records: None,
            starts: 0,
        })
    }
}

/// The kernel checks indices against lengths of 32 bits.
fn require_short(subject: &str, len: usize) -> Result<()> {
    require(u32::try_from(len).is_ok(), || {
        format!(
            "a descent's {subject} cannot have {len} items; keep it below 2^32, with larger items if need be"
        )
    })
}

fn block<M: Descent>(threads: u32) -> Block {
    Block { kernel: 0, threads, shared_bytes: engine::shared_bytes::<M>(threads) }
}

impl<'a, M: ExportedDescent> Descender<'a, M> {
    /// Lets the model read `items` as `table`.
    pub fn table<T: Pod>(mut self, table: Table<T>, items: &'a Buffer<T>) -> Result<Self> {
        require_short("table", items.len())?;
        self.job.setup.tables =
            items.bind_table(&self.job.setup.device, self.job.setup.tables, table)?;
        Ok(self)
    }

    /// Tries only the pairs (i, j) with i < `split` <= j. That suits swaps between the chosen items, which the
    /// state keeps at its start, and the others.
    pub fn across(mut self, split: usize) -> Result<Self> {
        let (items, split) = (self.job.setup.order.items, split as u64);
        require(split <= items, || {
            format!("{items} items cannot be split after {split}; use at most {items}")
        })?;
        let firsts = if engine::has_slots::<M>() { split } else { items - split };
        self.job.setup.order = Order::across(items, firsts);
        Ok(self)
    }

    setup::methods!();

    /// Lets the model read a copy of `items` as `table` in later runs, in place of what it had. Unlike
    /// [`table`](Self::table) this borrows nothing, and so suits a table that changes.
    pub fn set_table<T: Pod>(&mut self, table: Table<T>, items: &[T]) -> Result<()> {
        require_short("table", items.len())?;
        self.job.setup.set_table(table, items)
    }

    /// Calls `callback` after each slice, with the pairs that have been tried. `Break` stops all starts,
    /// even in the middle of a search.
    #[must_use]
    pub fn on_progress(
        mut self,
        callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.on_progress = Box::new(callback);
        self
    }

    /// Sets how long a block of a GPU waits for others before the run fails. The default is 10 minutes.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.job.timeout = timeout;
        self
    }

    /// Descends from a state until the model accepts no move, but for no more than `max_moves`. If the
    /// model panics, the device and this descender stay usable.
    pub fn run(&mut self, state: &[M::Element], max_moves: u64) -> Result<Outcome<M>> {
        Ok(self.run_many(&[state], max_moves)?.remove(0))
    }

    /// Descends from many states of one length at once, each as [`run`](Self::run) would.
    pub fn run_many(
        &mut self,
        states: &[impl AsRef<[M::Element]>],
        max_moves: u64,
    ) -> Result<Vec<Outcome<M>>> {
        let elements = states.first().map_or(0, |state| state.as_ref().len());
        let mut origins = Vec::with_capacity(states.len());
        for (start, state) in (0..).zip(states.iter().map(AsRef::as_ref)) {
            require(state.len() == elements, || {
                let own = state.len();
                format!(
                    "start {start} has {own} elements and start 0 has {elements}; give all the same length"
                )
            })?;
            let course = Course::new(start);
            origins.push(Origin {
                course,
                moves: Vec::new(),
                elements: bytes_of(state),
                scratch: None,
            });
        }
        self.go_on(origins, elements, max_moves)
    }

    /// Goes on with the starts that [`Checkpoint::put_descents`] added under `name`, from any device.
    /// `max_moves`, the moves and the progress are of both runs together.
    pub fn resume(
        &mut self,
        checkpoint: &Checkpoint,
        name: &str,
        max_moves: u64,
    ) -> Result<Vec<Outcome<M>>> {
        let saved = Saved::get(checkpoint, name, self.job.setup.order, size_of::<M::Element>())?;
        self.go_on(saved.origins(), saved.elements(), max_moves)
    }

    fn go_on(
        &mut self,
        origins: Vec<Origin<'_>>,
        elements: usize,
        max_moves: u64,
    ) -> Result<Vec<Outcome<M>>> {
        let (began, job, model, count) = (Instant::now(), &self.job, self.model, origins.len());
        require_short("state", elements)?;
        let layout = [elements, align_of::<M::Element>()];
        let mut starts =
            Starts::new((job, &mut self.records), origins, layout, [max_moves, self.starts + 1])?;
        self.starts += count as u64;
        let mut run = |engine: &mut dyn Engine| {
            job.run(engine, &mut starts, &mut self.on_progress).map(|()| engine.report())
        };
        let pool = match &mut self.loaded {
            None => run(&mut cpu::Crew::new(job, &Typed(model))?)?,
            Some(loaded) => {
                let launch = |loaded: &mut Awaited, blocks, zeros: &[u8], slice: Slice<'_>| {
                    // SAFETY: the engine meets the kernel's conditions for the job, which is this model's,
                    // as the loaded kernel is.
                    unsafe {
                        loaded.launch_resident(
                            blocks,
                            zeros,
                            &Arguments { slice, model },
                            job.timeout,
                        )
                    }
                };
                let kernel = gpu::Kernel {
                    block: block::<M>,
                    most_threads: engine::bounds::descend::<M>().threads,
                    terms: model.terms(),
                    element_alignment: align_of::<M::Element>(),
                    launch: &launch,
                };
                // It is put back only by a run that leaves the slots whole.
                let mut workspace =
                    Workspace::renew(self.workspace.take(), job, (loaded, &kernel), count)?;
                let pool = run(&mut gpu::Launches { loaded, kernel, workspace: &mut workspace })?;
                self.workspace = Some(workspace);
                pool
            }
        };
        let (order, mut ends) = (job.setup.order, Vec::with_capacity(count));
        starts.finish(|course, moves, bytes, scratch| {
            let mut state = vec![M::Element::zeroed(); elements];
            if !bytes.is_empty() {
                bytemuck::cast_slice_mut(&mut state).copy_from_slice(bytes);
            }
            let end = match course.is_settled {
                0 if course.moves < max_moves => End::Stopped,
                0 => End::MaxMoves,
                _ => End::Settled,
            };
            let moves = moves.into_iter().map(Candidate::as_move).collect();
            ends.push(Descended {
                state,
                moves,
                end,
                elapsed: Duration::ZERO,
                pool,
                order,
                course,
                scratch,
            });
        })?;
        let elapsed = began.elapsed();
        ends.iter_mut().for_each(|end| end.elapsed = elapsed);
        tracing::debug!(model = M::NAME, starts = count, ?elapsed, ?pool, "descended");
        Ok(ends)
    }
}

impl<M> fmt::Debug for Descender<'_, M> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Descender")
            .field("device", &self.job.setup.device)
            .finish_non_exhaustive()
    }
}
