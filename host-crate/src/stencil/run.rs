//! The loop that keeps an engine fed with slices, and the sinks with frames.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;
use std::time::Duration;

use super::Report;
use super::engine::{Engine, Settled};
use super::pacer::Pacer;
use super::ring::{self, Emptied, Filled};
use super::slice::{Series, Slice};
use super::snapshots::Sink;
use crate::memory::Allocation;
use crate::{Error, Progress, Result, panics};

/// What a stepper remembers from run to run.
#[derive(Default)]
pub struct Pipeline {
    /// The chunks of the ring that are free.
    pub chunks: Vec<Allocation>,
    pub device_pace: Pacer,
}

pub struct Run<'a> {
    /// First, so that it is dropped, and so waits for the device, before the chunks in flight are.
    pub engine: Box<dyn Engine + 'a>,
    pub pipeline: &'a mut Pipeline,
    pub series: &'a [Series],
    pub chunk_bytes: usize,
    pub start: u64,
    pub steps: u64,
    pub max_slice_steps: u64,
    pub slice_time: Duration,
    pub on_progress: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    /// If the run has this, it gets the frames of the only series instead of a sink.
    pub until: Option<Condition<'a>>,
}

/// Sees a frame before any later step is taken, and says whether to stop. If the run has no steps, it
/// sees the field as it is.
pub type Condition<'a> = &'a mut dyn FnMut(u64, &[u8]) -> bool;

/// The run's ends of the channels to the sinks' thread.
struct Sinks {
    filled: Sender<Filled>,
    emptied: Receiver<Emptied>,
}

/// What changes as a run goes.
#[derive(Default)]
struct State {
    in_flight: VecDeque<(Slice, Option<Allocation>)>,
    submitted_steps: u64,
    start_frames_due: bool,
    stopping: bool,
    sink_pace: Pacer,
    report: Report,
}

/// The end of a run that left its field whole, at the step that the report gives.
pub struct Ended {
    pub report: Report,
    pub cells_address: u64,
    /// How the sinks fared.
    pub served: Result<()>,
}

impl Run<'_> {
    /// An error leaves the field unfinished.
    pub fn execute(self, sinks: Vec<Sink<'_>>) -> Result<Ended> {
        let start_frames_due = match self.until {
            Some(_) => self.steps == 0,
            None => self.start == 0 && !sinks.is_empty(),
        };
        let mut state = State { start_frames_due, ..State::default() };
        // Declared after `state`, and so dropped before it.
        let mut run = self;
        let (filled, to_sinks) = mpsc::channel();
        let (from_sinks, emptied) = mpsc::channel();
        thread::scope(|scope| {
            let server = (!sinks.is_empty()).then(|| {
                scope.spawn(move || panics::catch(|| ring::serve(sinks, to_sinks, from_sinks)))
            });
            let channels = Sinks { filled, emptied };
            let outcome = run.drive(&mut state, &channels);
            drop(channels.filled);
            let served = server.map_or(Ok(()), |server| {
                let caught = server.join().unwrap_or_else(|payload| resume_unwind(payload));
                let panicked = |words| Err(format!("it panicked {words}").into());
                caught.unwrap_or_else(panicked).map_err(Error::Sink)
            });
            channels.emptied.try_iter().for_each(|emptied| run.take_back(&mut state, emptied));
            let Settled { address, strategy, tiles } =
                outcome.and_then(|()| run.engine.settle())?;
            Ok(Ended {
                report: Report { strategy, tiles, ..state.report },
                cells_address: address,
                served,
            })
        })
    }

    fn drive(&mut self, state: &mut State, sinks: &Sinks) -> Result<()> {
        loop {
            self.submit(state, sinks)?;
            let Some((slice, _)) = state.in_flight.front() else { return Ok(()) };
            let (finished, last_step) = match self.engine.finish(slice) {
                Ok(timing) => (Ok(timing), u64::MAX),
                Err(error @ Error::InvalidCell { step, .. }) => (Err(error), step - 1),
                Err(error) => return Err(error),
            };
            let Some((slice, chunk)) = state.in_flight.pop_front() else { return Ok(()) };
            let steps = slice.steps;
            match (chunk, &mut self.until) {
                (Some(chunk), Some(condition)) => {
                    // SAFETY: the chunk is pinned, and the slice that filled it has finished.
                    let frame = unsafe { chunk.as_slice(slice.bytes) };
                    state.stopping |= finished.is_ok() && condition(slice.start + steps, frame);
                    self.pipeline.chunks.push(chunk);
                }
                (Some(chunk), None) => {
                    state.stopping |=
                        sinks.filled.send(Filled { chunk, slice, last_step }).is_err();
                }
                (None, _) => {}
            }

            let timing = finished?;
            self.pipeline.device_pace.observe(
                steps,
                timing.compute.max(timing.transfer),
                self.slice_time,
            );
            state.report.steps += steps;
            state.report.compute += timing.compute;
            state.report.transfer += timing.transfer;
            let progress = Progress { done: state.report.steps, total: self.steps };
            state.stopping |= (self.on_progress)(progress).is_break();
        }
    }

    /// Fills the engine's queue, as far as there are steps left and free chunks.
    fn submit(&mut self, state: &mut State, sinks: &Sinks) -> Result<()> {
        while state.in_flight.len() < if self.until.is_some() { 1 } else { self.engine.depth() }
            && (state.start_frames_due || state.submitted_steps < self.steps)
        {
            if !self.series.is_empty() && self.until.is_none() {
                self.collect_chunks(state, sinks);
            }
            if state.stopping {
                break;
            }
            let slice = self.next_slice(state)?;
            if slice.bytes > 0 && self.pipeline.chunks.is_empty() {
                break;
            }
            let chunk = self.pipeline.chunks.pop_if(|_| slice.bytes > 0);
            state.submitted_steps += slice.steps;
            state.start_frames_due = false;
            let (slice, chunk) = state.in_flight.push_back_mut((slice, chunk));
            // SAFETY: every chunk holds `chunk_bytes`, which the slice fits. It stays in `in_flight`
            // until the slice has finished, or until after the engine is dropped.
            unsafe { self.engine.submit(slice, chunk.as_mut())? };
        }
        Ok(())
    }

    fn next_slice(&mut self, state: &State) -> Result<Slice> {
        if state.start_frames_due {
            return Ok(Slice::new(self.series, self.start, 0, true));
        }
        let left = self.steps - state.submitted_steps;
        let paced = self.pipeline.device_pace.steps().min(self.max_slice_steps);
        let mut steps = self.engine.prepare(left)?.min(paced).min(left);
        if !self.series.is_empty() {
            // Up to the next frame the sinks have nothing to do, however slow they are. A condition
            // leaves their pace at one step, and so its frames end their slices.
            let start = self.start + state.submitted_steps;
            let idle = self.series.iter().map(|series| series.every - start % series.every).min();
            steps = steps.min(state.sink_pace.steps().max(idle.unwrap_or(1)));
        }
        Ok(Slice::fitting(self.series, self.start + state.submitted_steps, steps, self.chunk_bytes))
    }

    /// Takes what the sinks have emptied. It waits for them only if the device has nothing to do.
    fn collect_chunks(&mut self, state: &mut State, sinks: &Sinks) {
        loop {
            let received = if self.pipeline.chunks.is_empty() && state.in_flight.is_empty() {
                sinks.emptied.recv().map_err(|_| TryRecvError::Disconnected)
            } else {
                sinks.emptied.try_recv()
            };
            match received {
                Ok(emptied) => self.take_back(state, emptied),
                Err(reason) => break state.stopping |= reason == TryRecvError::Disconnected,
            }
        }
    }

    fn take_back(&mut self, state: &mut State, emptied: Emptied) {
        self.pipeline.chunks.push(emptied.chunk);
        state.sink_pace.observe(emptied.steps, emptied.time, self.slice_time);
        state.report.sink += emptied.time;
    }
}
