//! The loop of a team, from start to start and from move to move.

use core::mem::offset_of;

use super::search::{Search, Share};
use super::team::{self, Post, Team};
use super::{Course, Pace, Problem, has_slots};
use crate::descent::Descent;
use crate::fingerprint::{hash, model_bytes};
use crate::grid::status::{Status, Watch};
use crate::platform::{WARP_SIZE, compiler, shared, thread, words};
use crate::pool::slot::{self, Layout, Place, Slot};
use crate::search::engine::{Stage, window, window_bytes};
use crate::warp::lane;

/// The most that a model works out for one item.
const MAX_PART_BYTES: usize = 128;

/// The flags of a post: those of the pass's pace, whether the slice is over, and the verdict on a move.
const STEADY: u64 = 1;
const SLOW: u64 = 2;
const LATE: u64 = 4;
const ACCEPTED: u64 = 1 << team::POSTED_FLAGS;

/// What the kernel is launched with. Addresses are global.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arguments<'a, M> {
    /// All that does not depend on the model's type.
    pub slice: Slice<'a>,
    /// The model's parameters.
    pub model: M,
}

/// One launch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slice<'a> {
    /// A control area, which starts with the launch's [`Status`].
    pub control: u64,
    /// How long a block waits for its team.
    pub timeout_nanoseconds: u64,
    /// How long a team goes on.
    pub nanoseconds: u64,
    /// The [`Course`]s that go on, which the launch brings up to date.
    pub courses: u64,
    /// How many there are: as many as teams, or more if a team is one block.
    pub course_count: u64,
    /// For each course, where its new moves start in the list.
    pub first_moves: u64,
    /// The moves, as candidates. Each team has its own part.
    pub list: u64,
    /// The length of such a part, at least 1.
    pub team_moves: u64,
    /// The teams, and the blocks of each.
    pub teams: [u32; 2],
    /// Whether each block keeps a start's records in shared memory, after its [`shared_bytes`], and makes every
    /// move there itself. That saves the team a barrier. The model then has no scratch, and its elements an
    /// alignment of at most 16.
    pub keeps_records: bool,
    /// A slot with two logs for each thread, if the model has scratch.
    pub slots: Layout,
    /// For each warp, the [content](Problem::content) of its slots.
    pub contents: u64,
    /// The problem.
    pub problem: Problem<'a>,
}

/// The blocks that the kernel is compiled for.
pub mod bounds {
    use crate::Descent;
    use crate::bounds::Bounds;

    /// Those of [`descend`](super::descend()). One block can fill an SM, which keeps teams small.
    pub const fn descend<M: Descent>() -> Bounds {
        let threads = match M::MAX_REGISTERS {
            ..=64 => 1024,
            65..=128 => 512,
            _ => 256,
        };
        Bounds::new([threads, 1], super::shared_bytes::<M>(threads), M::MAX_REGISTERS)
    }
}

/// A hash of all that the host and the kernel must agree on. Evaluating it checks the limits.
pub const fn fingerprint<M: Descent>() -> u64 {
    assert!(
        size_of::<M::First>() <= MAX_PART_BYTES && size_of::<M::Second>() <= MAX_PART_BYTES,
        "a descent's First and Second must be at most 128 bytes each; keep more in its state"
    );
    assert!(align_of::<M::Element>() <= 256, "an element's alignment must be at most 256");
    hash(&[
        size_of::<Arguments<'_, M>>(),
        offset_of!(Arguments<'_, M>, model),
        size_of::<Status>(),
        model_bytes::<M>(),
        size_of::<M::Element>(),
        size_of::<M::Gain>(),
        warp_bytes::<M>() as usize,
        slot::fingerprint::<M::Scratch>(),
    ])
}

/// A warp's shared memory: the windows of its logs, and then its stage.
const fn warp_bytes<M: Descent>() -> u32 {
    let stage = if has_slots::<M>() { Stage::<M::Second>::BYTES } else { Stage::<M::First>::BYTES };
    window_bytes::<M::Scratch>() + stage
}

/// The shared memory to launch a block of so many threads with.
pub const fn shared_bytes<M: Descent>(threads: u32) -> u32 {
    team::SHARED_BYTES + threads / WARP_SIZE * warp_bytes::<M>()
}

/// One thread's part in a launch.
///
/// # Safety
/// The whole team makes each call, with the same course.
struct Member<'a, M: Descent> {
    model: &'a M,
    slice: &'a Slice<'a>,
    team: Team,
    deadline: u64,
    /// The team's moves in this launch.
    listed: u64,
    last: Share,
}

impl<M: Descent> Member<'_, M> {
    /// Its place in its block. With slots, all that follows from that would otherwise be worked out before the first
    /// pass, and spilled.
    #[inline(always)]
    fn thread() -> u32 {
        let own = thread::thread_idx_x();
        if has_slots::<M>() { compiler::afresh(own.into()) as u32 } else { own }
    }

    #[inline(always)]
    fn place(&self) -> Place {
        let slot = thread::block_idx_x() * thread::block_dim_x() + Self::thread();
        Place { slot, lanes: WARP_SIZE, stored: self.slice.slots.slot_count }
    }

    #[inline(always)]
    fn slots(&self, course: &Course) -> Layout {
        self.slice.problem.slots(self.slice.slots, course.start, course.moves)
    }

    #[inline(always)]
    fn keeps_records(&self) -> bool {
        !has_slots::<M>() && self.slice.keeps_records
    }

    /// The address of those that this block uses.
    #[inline(always)]
    fn records(&self, course: &Course) -> u64 {
        match self.keeps_records() {
            true => {
                shared::pointer(shared::base() + shared_bytes::<M>(thread::block_dim_x())) as u64
            }
            false => self.slice.problem.records_of(course.start),
        }
    }

    /// Copies the present one of the records at a source to those at a target. No other block writes either, and
    /// nobody else reads the target, until this one has next met.
    #[inline(always)]
    unsafe fn copy_record(&self, course: &Course, records: [u64; 2]) {
        let problem = &self.slice.problem;
        let [source, target] = records.map(|at| problem.record(at, course.moves) as *mut u64);
        let mut word = Self::thread() as usize;
        // SAFETY: the caller's facts. A record is whole words, of which each has one thread.
        unsafe {
            while word < problem.record_bytes as usize / 8 {
                target.add(word).write(source.add(word).read());
                word += thread::block_dim_x() as usize;
            }
            thread::sync_threads();
        }
    }

    /// Makes the slots as the course's template, unless they are, or fetches its state.
    #[inline(always)]
    unsafe fn take_up(&self, course: &Course) {
        let (Slice { contents, problem, .. }, warp) = (self.slice, self.place().slot / WARP_SIZE);
        // SAFETY: the content is this warp's, and barriers lie between this and `put_down`. The slot is
        // this thread's, and nobody writes the start's records before the team's next barrier.
        unsafe {
            if has_slots::<M>()
                && words::load::<[u64; 2]>(*contents, warp.into()) != problem.content(course)
            {
                slot::load_template::<M::Scratch>(&self.slots(course), self.place());
            }
            if self.keeps_records() {
                self.copy_record(course, [problem.records_of(course.start), self.records(course)]);
            }
        }
    }

    /// Leaves the course's template as the slots are, or hands back its state. The template of arrays always is.
    #[inline(always)]
    unsafe fn put_down(&self, course: &Course) {
        let (Slice { contents, problem, .. }, place) = (self.slice, self.place());
        // SAFETY: the content is this warp's. The team has met since it last used its slots or the
        // start's records, and meets again before it next does.
        unsafe {
            if has_slots::<M>() && lane() == 0 {
                words::store(*contents, (place.slot / WARP_SIZE).into(), &problem.content(course));
            }
            // Structs that mean the same may differ in their bytes, so all of the template is from one.
            if has_slots::<M>() && !M::Scratch::LOGGED && self.team.block == 0 {
                let first = Place { slot: place.slot - Self::thread(), ..place };
                let share = [Self::thread(), thread::block_dim_x()];
                slot::store_template::<M::Scratch>(&self.slots(course), first, share);
            }
            if self.keeps_records() && self.team.block == 0 {
                self.copy_record(course, [self.records(course), problem.records_of(course.start)]);
            }
        }
    }

    /// Searches one pass, and returns the flags that the team agreed on.
    #[inline(always)]
    unsafe fn search(&mut self, course: &mut Course) -> u64 {
        let Self { model, slice, deadline, .. } = *self;
        let began = if Self::thread() == 0 { thread::nanoseconds() } else { 0 };
        let (problem, warps) = (&slice.problem, self.team.threads().map(|count| count / WARP_SIZE));
        let pass = course.pass(warps[1], problem.batches);
        let (end, own) =
            (pass.end, team::SHARED_BYTES + Self::thread() / WARP_SIZE * warp_bytes::<M>());
        // SAFETY: the whole team is here, and has met since the state was written. The slot is this
        // thread's and is as the template, and the shared memory from `own` on is this warp's.
        unsafe {
            let (records, stage) = (self.records(course), own + window_bytes::<M::Scratch>());
            let mut handle = M::Scratch::open(&self.slots(course), self.place());
            let state = problem.state::<M>(records, course);
            let search = Search { model, problem, state, pass, warps, stage, last: &mut self.last };
            let scratch = M::Scratch::get_mut(&mut handle);
            let best = if has_slots::<M>() {
                search.by_slots(scratch, window::<M::Scratch>(own), self.team.drawn(0))
            } else if model.terms() > 0 {
                search.by_terms(scratch)
            } else {
                search.by_lanes(scratch)
            };

            let flags = || {
                let now = thread::nanoseconds();
                let pace = Pace::of(now.wrapping_sub(began), slice.nanoseconds);
                let flags = [
                    (pace == Pace::Steady, STEADY),
                    (pace == Pace::Slow, SLOW),
                    (now > deadline, LATE),
                ];
                flags.iter().map(|&(is_set, flag)| u64::from(is_set) * flag).sum()
            };
            let judge = |post: Post| {
                let is_accepted = end == problem.batches
                    && problem.accepts(model, (records, course), course.best.or_better(post.best));
                Post { flags: post.flags | (u64::from(is_accepted) * ACCEPTED), ..post }
            };
            let Post { best, flags } =
                self.team.agree::<M::Gain>((best, has_slots::<M>()), flags, judge);
            let pace = match flags & (STEADY | SLOW) {
                0 => Pace::Quick,
                STEADY => Pace::Steady,
                _ => Pace::Slow,
            };
            course.record([end, problem.batches], best, pace);
            flags
        }
    }

    /// Makes a move of the course's best pair.
    #[inline(always)]
    unsafe fn make_move(&mut self, course: &Course) {
        let (Slice { problem, slots, list, .. }, share) = (self.slice, self.team.threads());
        // SAFETY: the team's part of the list has room. Each thread writes its own slot and its own share
        // of the next record, which nobody has used since the last barrier.
        unsafe {
            let of_block = [Self::thread(), thread::block_dim_x()];
            let elements = if self.keeps_records() { of_block } else { share };
            problem.move_elements(self.model, (self.records(course), course), elements);
            if has_slots::<M>() {
                problem.move_slot(self.model, course, *slots, self.place());
            }
            if M::Scratch::LOGGED {
                let next = problem.slots(*slots, course.start, course.moves + 1);
                slot::store_template::<M::Scratch>(&next, self.place(), share);
            }
            if share[0] == 0 {
                words::store(*list, self.next_in_list(), &course.best);
            }
            if self.keeps_records() { thread::sync_threads() } else { self.team.sync() }
        }
        self.listed += 1;
    }

    #[inline(always)]
    fn next_in_list(&self) -> u64 {
        u64::from(self.team.number) * self.slice.team_moves + self.listed
    }

    /// Goes on with a course, and says whether there is time and room for another.
    #[inline(always)]
    unsafe fn follow(&mut self, course: &mut Course) -> bool {
        let Slice { problem, team_moves, .. } = self.slice;
        loop {
            // SAFETY: the caller's facts, and all threads get the same flags.
            let flags = unsafe { self.search(course) };
            if course.searched == problem.batches {
                if flags & ACCEPTED != 0 {
                    // SAFETY: as above, and the loop ends once the list is full.
                    unsafe { self.make_move(course) };
                }
                course.conclude(flags & ACCEPTED != 0, has_slots::<M>());
            }
            let must_stop = flags & LATE != 0 || self.listed == *team_moves;
            if must_stop || !course.goes_on(problem.max_moves) {
                return !must_stop;
            }
        }
    }
}

/// The kernel.
///
/// # Safety
/// All blocks are resident, are whole warps within their bounds, and have [`shared_bytes`]. The
/// addresses are as [`Slice`] describes them, for this launch alone, and the control area is as new.
#[inline(always)]
pub unsafe fn descend<M: Descent>(Arguments { slice, model }: &Arguments<'_, M>) {
    // SAFETY: the caller's facts. A course has one team, whose threads all read it before their first
    // barrier, and one of which writes it after.
    unsafe {
        let watch = Watch::start(slice.control, slice.timeout_nanoseconds);
        let team = Team::new(slice.control, watch, slice.teams);
        let deadline = thread::nanoseconds().saturating_add(slice.nanoseconds);
        let (mut number, writes) = (u64::from(team.number), team.threads()[0] == 0);
        let mut member = Member { model, slice, team, deadline, listed: 0, last: Share::default() };
        while number < slice.course_count {
            let mut course: Course = words::load(slice.courses, number);
            if writes {
                words::store(slice.first_moves, number, &member.next_in_list());
            }
            member.take_up(&course);
            if !has_slots::<M>() {
                member.team.sync();
            }
            let has_more = member.follow(&mut course);
            member.put_down(&course);
            if writes {
                words::store(slice.courses, number, &course);
            }
            if !has_more || slice.course_count == u64::from(slice.teams[0]) {
                break;
            }
            number = member.team.draw_start();
        }
    }
}
