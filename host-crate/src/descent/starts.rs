//! The starts of one run: their states on the device, and their progress on the host.

use std::ops::Range;

use perennial_kernels::contract::descent::{Course, Problem};
use perennial_kernels::contract::search::Candidate;
use perennial_kernels::contract::slot::MAX_ARRAYS;

use super::Job;
use crate::Result;
use crate::error::require;
use crate::memory::{Allocation, HostMemory, Space};

/// How much the host moves at a time, unless one start takes more.
const TRANSFER_BYTES: usize = 16 << 20;

/// What a start goes on from, without its types.
pub struct Origin<'s> {
    pub course: Course,
    pub moves: Vec<Candidate>,
    pub elements: &'s [u8],
    /// The arrays of its scratch, one after the other, unless those are the template's.
    pub scratch: Option<&'s [u8]>,
}

pub struct Starts<'a> {
    pub problem: Problem<'a>,
    pub courses: Vec<Course>,
    /// Those of each.
    pub moves: Vec<Vec<Candidate>>,
    records: &'a mut Allocation,
    /// Where a record has its elements, and each array of its scratch.
    elements: Range<usize>,
    arrays: [Range<usize>; MAX_ARRAYS],
}

impl<'a> Starts<'a> {
    /// Of states of so many `elements`, which have an `alignment`. The `first_identity` is above that of
    /// any start which the job's slots have had. The records take the `memory` of the last run, if that is enough.
    pub fn new(
        (job, memory): (&Job<'a>, &'a mut Option<Allocation>),
        origins: Vec<Origin<'_>>,
        [elements, alignment]: [usize; 2],
        [max_moves, first_identity]: [u64; 2],
    ) -> Result<Self> {
        let state_bytes = origins.first().map_or(0, |origin| origin.elements.len());
        let mut end = state_bytes;
        let arrays = job.setup.shape.parts.map(|part| {
            let start = end.next_multiple_of(8);
            end = start + part.len();
            start..end
        });
        let record_bytes = end.max(1).next_multiple_of(alignment.max(8));
        let bytes = origins.len().saturating_mul(2 * record_bytes);
        let records = Allocation::reuse(memory, &job.setup.device.memory, Space::Device, bytes)?;
        let problem = Problem {
            order: job.setup.order,
            batches: job.setup.order.batches(),
            max_moves,
            elements: elements as u64,
            records: records.address(),
            record_bytes: record_bytes as u64,
            first_identity,
            tables: job.setup.tables,
            templates: arrays.each_ref().map(|array| array.start as u64),
        };
        let mut starts = Self {
            problem,
            courses: Vec::new(),
            moves: Vec::new(),
            records,
            elements: 0..state_bytes,
            arrays,
        };
        starts.upload(job, &origins)?;
        (starts.courses, starts.moves) =
            origins.into_iter().map(|origin| (origin.course, origin.moves)).unzip();
        Ok(starts)
    }

    /// The size of a start's two records, and the starts of one transfer.
    fn transfer(&self) -> [usize; 2] {
        let bytes = 2 * self.problem.record_bytes as usize;
        [bytes, (TRANSFER_BYTES / bytes).max(1)]
    }

    /// Which of a start's two records is the present one.
    fn present(&self, course: &Course) -> usize {
        (course.moves % 2 * self.problem.record_bytes) as usize
    }

    fn upload(&mut self, job: &Job<'_>, origins: &[Origin<'_>]) -> Result<()> {
        let [bytes, count] = self.transfer();
        for (number, some) in origins.chunks(count).enumerate() {
            let mut image = vec![0; some.len() * bytes];
            for (origin, records) in some.iter().zip(image.chunks_mut(bytes)) {
                let record = &mut records[self.present(&origin.course)..];
                record[self.elements.clone()].copy_from_slice(origin.elements);
                require(
                    origin
                        .scratch
                        .is_none_or(|arrays| arrays.len() as u64 == job.setup.shape.bytes()),
                    || {
                        "the checkpoint is of a descent with another scratch; give it the same template".to_owned()
                    },
                )?;
                // Slots that have had no move are as the template, and so must this be.
                let mut saved = origin.scratch.filter(|_| origin.course.moves > 0);
                for (array, template) in self.arrays.iter().zip(job.setup.shape.parts) {
                    let content = saved.as_mut().and_then(|saved| saved.split_off(..array.len()));
                    record[array.clone()].copy_from_slice(content.unwrap_or(template));
                }
            }
            self.records.upload(number * count * bytes, &image)?;
        }
        Ok(())
    }

    /// Gives `each` start's course, moves, elements and scratch in turn.
    pub fn finish(
        mut self,
        mut each: impl FnMut(Course, Vec<Candidate>, &[u8], Vec<u8>),
    ) -> Result<()> {
        HostMemory::check(self.courses.len() as u128 * u128::from(self.problem.record_bytes))?;
        let ([bytes, count], mut moves) =
            (self.transfer(), std::mem::take(&mut self.moves).into_iter());
        for (number, some) in self.courses.chunks(count).enumerate() {
            let mut image = vec![0; some.len() * bytes];
            self.records.download(number * count * bytes, &mut image)?;
            for ((course, records), moves) in some.iter().zip(image.chunks(bytes)).zip(&mut moves) {
                let record = &records[self.present(course)..];
                let scratch = self.arrays.each_ref().map(|array| &record[array.clone()]).concat();
                each(*course, moves, &record[self.elements.clone()], scratch);
            }
        }
        Ok(())
    }
}
