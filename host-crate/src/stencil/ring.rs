//! The ring of pinned chunks that carry frames to their sinks, on the sinks' own thread.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use super::slice::{Series, Slice};
use super::snapshots::Sink;
use crate::machine::QUEUE_DEPTH;
use crate::memory::{Allocation, Memory, Space};
use crate::{Result, SinkError};

/// The largest chunk that is staged on the device. One for each slot of the queue comes to 192 MiB.
pub const MAX_STAGED_BYTES: usize = 64 << 20;

/// The size of a chunk: room for a frame of each series, and otherwise no more than `preferred`
/// bytes or than the whole `run` needs.
pub fn chunk_bytes(series: &[Series], run: &Slice, preferred: usize) -> usize {
    let one_frame_each = Slice::new(series, 0, 0, true).bytes;
    run.bytes.min(preferred).max(one_frame_each)
}

/// Makes `chunks` a ring of `bytes` each: enough for a full queue, one at the sinks and one waiting
/// for them, or just two if they are huge.
pub fn provide(chunks: &mut Vec<Allocation>, memory: &Arc<dyn Memory>, bytes: usize) -> Result<()> {
    let count = match bytes {
        0 => return Ok(()),
        1..=MAX_STAGED_BYTES => QUEUE_DEPTH + 2,
        _ => 2,
    };
    chunks.retain(|chunk| chunk.bytes() >= bytes);
    while chunks.len() < count {
        chunks.push(Allocation::new(memory, Space::Pinned, bytes)?);
    }
    Ok(())
}

/// A chunk on its way to the sinks.
pub struct Filled {
    pub chunk: Allocation,
    pub slice: Slice,
    /// Later frames are not delivered, because a cell had become invalid.
    pub last_step: u64,
}

/// A chunk on its way back.
pub struct Emptied {
    pub chunk: Allocation,
    pub steps: u64,
    pub time: Duration,
}

/// The sinks' thread. It ends when `filled` closes or a sink fails.
pub fn serve(
    mut sinks: Vec<Sink<'_>>,
    filled: Receiver<Filled>,
    emptied: Sender<Emptied>,
) -> std::result::Result<(), SinkError> {
    for Filled { chunk, slice, last_step } in filled {
        let began = Instant::now();
        // SAFETY: the chunk is pinned, holds the slice, and is sent only after its transfer.
        let bytes: &[u8] = unsafe { chunk.as_slice(slice.bytes) };
        for (frames, sink) in slice.frames.iter().zip(&mut sinks) {
            let every = frames.series.every;
            for number in frames.numbers.clone().take_while(|number| number * every <= last_step) {
                sink(number * every, &bytes[frames.offset(number)..frames.offset(number + 1)])?;
            }
        }
        // If the run has stopped listening, the chunk is freed here.
        let _ = emptied.send(Emptied { chunk, steps: slice.steps, time: began.elapsed() });
    }
    Ok(())
}
