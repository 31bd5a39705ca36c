//! Descents on a GPU or in the simulator: a launch for each slice.

use std::iter;

use bytemuck::Zeroable;
use perennial_kernels::contract::descent::{Course, Slice, control_bytes, groups_before};
use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::search::Candidate;
use perennial_kernels::contract::status::Status;

use super::formation::{self, Formation, Tasks};
use super::{Engine, Job, Starts};
use crate::machine::{Awaited, Block, status};
use crate::memory::{Allocation, Space};
use crate::pool::{Demand, Slots};
use crate::{Error, PoolLimit, PoolReport, Result};

/// The most starts of a launch, whose courses go there and back.
const MAX_COURSES: usize = 1 << 17;
/// A block keeps a start's records if that leaves no more than this many elements of a move to each thread.
const KEPT_ELEMENTS: u64 = 4;
/// So many moves come back with the courses, which saves a short descent a transfer.
const EARLY_MOVES: usize = 1024;
/// What the slots of a warp hold.
type Content = [u64; 2];

/// Adds the model to a slice that meets the kernel's conditions, and runs so many blocks. Their control area starts
/// with these bytes.
pub type Launch<'k> = &'k dyn Fn(&mut Awaited, u32, &[u8], Slice<'_>) -> Result<Status>;

/// A model's kernel, without its type.
pub struct Kernel<'k> {
    /// That of so many threads.
    pub block: fn(u32) -> Block,
    pub most_threads: u32,
    pub terms: u32,
    pub element_alignment: usize,
    pub launch: Launch<'k>,
}

impl Kernel<'_> {
    /// Those of a search, which so many warps could share.
    fn tasks(&self, job: &Job<'_>) -> Tasks {
        let (batches, has_terms) =
            (job.setup.order.batches(), self.terms > 0 && job.setup.shape.bytes() == 0);
        Tasks {
            count: if has_terms { groups_before(job.setup.order, batches) } else { batches },
            has_terms,
        }
    }
}

/// The device memory of descents, which later runs reuse.
pub struct Workspace {
    slots: Slots,
    report: PoolReport,
    contents: Allocation,
    /// As for [`formation::choose`].
    sizes: Vec<[u32; 2]>,
    /// The courses of a launch, where their moves start, and the list of those.
    exchange: Option<Allocation>,
}

impl Workspace {
    /// One for so many `starts`: the `old` one, unless they could use more slots.
    pub fn renew(
        old: Option<Self>,
        job: &Job<'_>,
        (loaded, kernel): (&mut Awaited, &Kernel<'_>),
        starts: usize,
    ) -> Result<Self> {
        let busy = kernel
            .tasks(job)
            .count
            .saturating_mul(starts as u64)
            .max(1)
            .saturating_mul(WARP_SIZE.into());
        let is_enough = |old: &Self| {
            old.report.limit != PoolLimit::Work || busy <= old.report.slot_count.into()
        };
        if let Some(old) = old.filter(is_enough) {
            return Ok(old);
        }
        let mut sizes = Vec::new();
        for warps in iter::successors(Some(kernel.most_threads / WARP_SIZE), |&warps| {
            (warps > 1).then_some(warps / 2)
        }) {
            loaded.block = (kernel.block)(warps * WARP_SIZE);
            sizes.push([warps, loaded.resident_blocks()?]);
        }
        let resident =
            sizes.iter().map(|[warps, blocks]| warps * blocks * WARP_SIZE).max().unwrap_or(0);
        let slots = match u32::try_from(busy) {
            Ok(busy) if busy < resident && job.setup.shape.bytes() > 0 => (busy, PoolLimit::Work),
            _ => (resident, PoolLimit::Occupancy),
        };
        let demand = Demand {
            is_leased: false,
            lanes: WARP_SIZE,
            multiple: WARP_SIZE,
            slots,
            other_bytes: [0, 1],
        };
        let (plan, report) = job.setup.plan(demand)?;
        let slot_warps = plan.slot_count / WARP_SIZE;
        sizes.iter_mut().for_each(|[warps, blocks]| *blocks = (*blocks).min(slot_warps / *warps));
        sizes.retain(|&[_, blocks]| blocks > 0);

        let most_blocks = sizes.iter().map(|&[_, blocks]| blocks).max().unwrap_or(0);
        loaded.reserve(&job.setup.device, control_bytes(most_blocks, most_blocks))?;
        let bytes = slot_warps as usize * size_of::<Content>();
        let mut contents = Allocation::new(&job.setup.device.memory, Space::Device, bytes)?;
        contents.zero(bytes)?;
        let slots = Slots::new(&job.setup.device, &job.setup.shape, &plan)?;
        Ok(Self { slots, report, contents, sizes, exchange: None })
    }
}

pub struct Launches<'l> {
    pub loaded: &'l mut Awaited,
    pub kernel: Kernel<'l>,
    pub workspace: &'l mut Workspace,
}

impl Engine for Launches<'_> {
    fn slice(&mut self, job: &Job<'_>, starts: &mut Starts<'_>, numbers: &[usize]) -> Result<()> {
        let Self { loaded, kernel, workspace } = self;
        let mut courses =
            Vec::from_iter(numbers.iter().take(MAX_COURSES).map(|&number| starts.courses[number]));
        let formation =
            formation::choose(courses.len(), kernel.tasks(job), loaded.sm_count, &workspace.sizes);
        let Formation { teams, blocks, warps } = formation.ok_or_else(|| Error::Load {
            model: job.setup.name,
            reason: "not one warp of it fits this device; lower its MAX_REGISTERS".to_owned(),
        })?;

        let list_bytes =
            job.setup.device.machine.as_ref().map_or(0, |machine| machine.chunk_bytes()) / 4;
        let wanted = starts.problem.max_moves.saturating_mul(courses.len() as u64);
        let team_moves =
            wanted.min((list_bytes / size_of::<Candidate>() / teams as usize) as u64).max(1);
        let mut first_moves = vec![0_u64; courses.len()];
        let [firsts, list] =
            [size_of_val(&courses[..]), size_of_val(&courses[..]) + size_of_val(&first_moves[..])];
        let bytes = list + teams as usize * team_moves as usize * size_of::<Candidate>();
        let exchange = Allocation::reuse(
            &mut workspace.exchange,
            &job.setup.device.memory,
            Space::Device,
            bytes,
        )?;
        exchange.upload(
            0,
            &[bytemuck::cast_slice::<Course, u8>(&courses), bytemuck::cast_slice(&first_moves)]
                .concat(),
        )?;
        let block = (kernel.block)(warps * WARP_SIZE);
        let with_records = u64::from(block.shared_bytes) + 2 * starts.problem.record_bytes;
        loaded.block = Block { shared_bytes: with_records.min(u32::MAX.into()) as u32, ..block };
        let keeps_records = job.setup.shape.bytes() == 0
            && kernel.element_alignment <= 16
            && starts.problem.elements <= KEPT_ELEMENTS * u64::from(block.threads)
            && loaded.resident_blocks()? >= teams * blocks;
        if !keeps_records {
            loaded.block = block;
        }
        let slice = Slice {
            control: loaded.status(),
            timeout_nanoseconds: status::nanoseconds(job.timeout),
            nanoseconds: status::nanoseconds(job.setup.slice),
            courses: exchange.address(),
            course_count: courses.len() as u64,
            first_moves: exchange.address() + firsts as u64,
            list: exchange.address() + list as u64,
            team_moves,
            teams: [teams, blocks],
            keeps_records,
            slots: workspace.slots.layout,
            contents: workspace.contents.address(),
            problem: starts.problem,
        };
        // The formation is resident and has a slot for each thread, which is as its content says. The control
        // area has room for the most blocks, the starts keep their records, and the job borrows the tables.
        (kernel.launch)(
            loaded,
            teams * blocks,
            &vec![0; control_bytes(teams, if blocks > 1 { teams * blocks } else { 0 })],
            slice,
        )?;

        let mut image = vec![0; bytes.min(list + EARLY_MOVES * size_of::<Candidate>())];
        exchange.download(0, &mut image)?;
        bytemuck::cast_slice_mut(&mut courses).copy_from_slice(&image[..firsts]);
        bytemuck::cast_slice_mut(&mut first_moves).copy_from_slice(&image[firsts..list]);
        let new_moves = |(course, &first): (&Course, &u64)| {
            first as usize
                ..(first + course.moves - starts.courses[course.start as usize].moves) as usize
        };
        let ranges = Vec::from_iter(courses.iter().zip(&first_moves).map(new_moves));
        let mut moves =
            vec![Candidate::zeroed(); ranges.iter().map(|range| range.end).max().unwrap_or(0)];
        let wanted: &mut [u8] = bytemuck::cast_slice_mut(&mut moves);
        match image[list..].get(..wanted.len()) {
            Some(early) => wanted.copy_from_slice(early),
            None => exchange.download(list, wanted)?,
        }
        for (course, range) in courses.into_iter().zip(ranges) {
            starts.moves[course.start as usize].extend_from_slice(&moves[range]);
            starts.courses[course.start as usize] = course;
        }
        Ok(())
    }

    fn report(&self) -> PoolReport {
        self.workspace.report
    }
}
