//! Running a persistent kernel, in slices.

use std::fmt;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use perennial_kernels::ExportedPersistent;
use perennial_kernels::contract::persistent::{
    self as engine, Arguments, Header, MAX_BLOCKS, control_bytes,
};

use super::{Bind, bind, machine_for, require_fit};
use crate::error::require;
use crate::machine::status::{self, DEFAULT_TIMEOUT};
use crate::machine::{self, Awaited, Block, SLICE};
use crate::progress::OnProgress;
use crate::{Device, Progress, Result};

/// A persistent kernel on a device, ready to run.
///
/// ```
/// use std::ops::ControlFlow;
///
/// use perennial_kernels::grid::Grid;
/// use perennial_kernels::kernel::{Global, Thread};
/// use perennial_kernels::{Persistent, export_persistent};
///
/// /// Counts the threads' steps until there are 1,000.
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Count;
///
/// impl Persistent for Count {
///     type Arguments<'a> = Global<'a, u32>;
///     type Shared = ();
///     type State = ();
///
///     fn load(&self, _: Global<u32>, _: (), _: Thread) {}
///
///     fn step(&self, _: &mut (), count: Global<u32>, _: (), _: &mut Grid) -> ControlFlow<()> {
///         if count.fetch_add(0, 1) < 999 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
///     }
/// }
/// export_persistent!(count: Count);
///
/// let device = perennial::Device::simulator(0);
/// let mut runner = device.persistent(&Count)?.blocks(1)?;
/// let outcome = runner.run(100, &mut device.zeroed(1)?)?;
/// assert_eq!((runner.threads(), outcome.steps, outcome.stopped), (256, 4, true));
/// # Ok::<(), perennial::Error>(())
/// ```
pub struct Runner<'a, K> {
    device: Device,
    kernel: K,
    loaded: Awaited,
    blocks: u32,
    max_blocks: u32,
    timeout: Duration,
    slice_time: Duration,
    max_slice_steps: u64,
    on_progress: Option<OnProgress<'a>>,
}

/// How a run of a persistent kernel ended.
///
/// The example of [`Runner`] reads one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The steps that it took.
    pub steps: u64,
    /// Whether the last of them returned `Break`. If not, it took all that it might, or
    /// `on_progress` stopped it.
    pub stopped: bool,
    /// The time that it took.
    pub elapsed: Duration,
}

impl Device {
    /// Loads a persistent kernel of one's own. That needs a GPU or the simulator.
    pub fn persistent<'a, K: ExportedPersistent>(&self, kernel: &K) -> Result<Runner<'a, K>> {
        let machine = machine_for(self, K::NAME)?;
        let block = Block {
            kernel: 0,
            threads: K::BLOCK_THREADS,
            shared_bytes: engine::shared_bytes::<K>(),
        };
        let mut loaded = Awaited::load(self, machine, machine::program!(K, engine: steps), block)?;
        let max_blocks = loaded.resident_blocks()?.min(MAX_BLOCKS);
        require_fit(K::NAME, block, max_blocks)?;
        loaded.reserve(self, control_bytes(max_blocks))?;
        Ok(Runner {
            device: self.clone(),
            kernel: *kernel,
            loaded,
            blocks: machine.sm_count().min(max_blocks),
            max_blocks,
            timeout: DEFAULT_TIMEOUT,
            slice_time: SLICE,
            max_slice_steps: u64::MAX,
            on_progress: None,
        })
    }
}

impl<'a, K: ExportedPersistent> Runner<'a, K> {
    /// Sets the blocks of the grid. The default is one for each SM, which waits least at a barrier.
    pub fn blocks(mut self, blocks: u32) -> Result<Self> {
        require((1..=self.max_blocks).contains(&blocks), || {
            format!(
                "cannot launch `{}`: {blocks} blocks requested, but this device holds {} at once; \
                 set `blocks` from 1 to that, or leave it unset",
                K::NAME,
                self.max_blocks
            )
        })?;
        self.blocks = blocks;
        Ok(self)
    }

    /// Lowers the blocks of the grid until it has no more than so many threads, or is one block.
    #[must_use]
    pub fn max_threads(mut self, threads: u32) -> Self {
        self.blocks = self.blocks.min(threads / K::BLOCK_THREADS).max(1);
        self
    }

    /// Replaces the parameters for later runs.
    pub fn set_model(&mut self, kernel: &K) -> Result<()> {
        self.kernel = *kernel;
        Ok(())
    }

    /// The most blocks that the device holds at once, up to 1,024.
    pub fn max_blocks(&self) -> u32 {
        self.max_blocks
    }

    /// The threads of the grid.
    pub fn threads(&self) -> u64 {
        u64::from(self.blocks * K::BLOCK_THREADS)
    }

    /// Sets how long a thread waits for others before the run fails. The default is 10 s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets the length of a slice. The default is 0.1 s.
    #[must_use]
    pub fn slice_time(mut self, time: Duration) -> Self {
        self.slice_time = time;
        self
    }

    /// Also limits the steps of a slice. That tests `load` and `store`.
    #[must_use]
    pub fn max_slice_steps(mut self, steps: u64) -> Self {
        self.max_slice_steps = steps;
        self
    }

    /// Is called after each slice, and can end the run there.
    #[must_use]
    pub fn on_progress(
        mut self,
        on_progress: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.on_progress = Some(Box::new(on_progress));
        self
    }

    /// Takes steps until one returns `Break`, but no more than `max_steps`.
    ///
    /// If a thread panics or times out, the pools, queues and channels it was given are
    /// [spoiled](crate::Error::Spoiled). The device stays usable.
    pub fn run<'b>(
        &mut self,
        max_steps: u64,
        mut arguments: impl Bind<K::Arguments<'b>>,
    ) -> Result<Outcome> {
        require(self.max_slice_steps > 0, || "`max_slice_steps` is 0; use 1 or more".to_owned())?;
        let (began, watch) = (Instant::now(), (self.loaded.status(), self.timeout));
        let common = bind::pack(&self.device, (self.kernel, &arguments), watch, self.threads())?;
        let (mut steps, mut stopped) = (0, false);
        while steps < max_steps && !stopped {
            let end = max_steps.min(steps.saturating_add(self.max_slice_steps));
            let slice = Arguments {
                steps: [steps, end],
                nanoseconds: status::nanoseconds(self.slice_time),
                common,
            };
            // SAFETY: `Bind` packed the kernel's arguments, which are still borrowed.
            let header = unsafe { self.launch(&slice) }.inspect_err(|_| arguments.spoil())?;
            (steps, stopped) = (header.steps, header.stopped());
            let progress = Progress { done: steps, total: max_steps };
            if self.on_progress.as_mut().is_some_and(|report| report(progress).is_break()) {
                break;
            }
        }
        let outcome = Outcome { steps, stopped, elapsed: began.elapsed() };
        tracing::debug!(model = K::NAME, blocks = self.blocks, ?outcome, "ran a persistent kernel");
        Ok(outcome)
    }

    /// # Safety
    /// The slice's words describe the kernel's arguments, and its status is this control area.
    unsafe fn launch(&mut self, slice: &Arguments<'_, K>) -> Result<Header> {
        let mut initial = bytemuck::bytes_of(&Header::initial()).to_vec();
        initial.resize(control_bytes(self.blocks), 0);
        // SAFETY: the caller's facts. The blocks were checked to fit, and the control area is as
        // new.
        unsafe { self.loaded.launch_resident(self.blocks, &initial, slice, self.timeout) }
    }
}

impl<K> fmt::Debug for Runner<'_, K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut runner = formatter.debug_struct("Runner");
        runner.field("device", &self.device).field("blocks", &self.blocks).finish_non_exhaustive()
    }
}
