//! How the blocks of a team agree.
//!
//! A team has a barrier of its own: a counter that only grows, as a [`Grid`](crate::grid::Grid)'s.
//! To agree on a pass, each block's first thread sends a *post* by mailbox, and each block combines all
//! posts. That orders no other memory, so a team whose warps draw batches also meets at its barrier. Even and
//! odd passes have their own counters of those, so a whole pass lies between two uses of one. A team of one
//! block needs none of this but the counters.

use bytemuck::{Pod, Zeroable};

use crate::block;
use crate::grid::mailbox::{self, Mailbox};
use crate::grid::status::{self, Status, Watch};
use crate::platform::{SharedArray, WARP_SIZE, atomic, thread, warp};
use crate::search::Score;
use crate::search::engine::Candidate;
use crate::warp::lane;

/// The largest block has a thread for each one's post.
pub const MAX_TEAM_BLOCKS: u32 = WARP_SIZE * WARP_SIZE;
/// The low bits of a post's flags, which alone are combined.
pub const POSTED_FLAGS: u32 = 3;
/// Counters that different teams use lie a cache line apart.
const LINE_BYTES: u64 = 128;
/// After the status come the counter of starts, a line for each team, and a mailbox for each block.
const STARTS: u64 = (size_of::<Status>() as u64).next_multiple_of(LINE_BYTES);

const LEVEL_BYTES: u32 = SharedArray::<Post>::bytes(WARP_SIZE);
/// The shared memory before the warps' own: the status's, two levels of a reduction, and its result.
pub const SHARED_BYTES: u32 =
    (status::SHARED_BYTES + 2 * LEVEL_BYTES + SharedArray::<Post>::bytes(1)).next_multiple_of(16);

/// What a block has to say of a pass.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Post {
    pub best: Candidate,
    /// A bit is set for the team if any block sets it.
    pub flags: u64,
}

/// A post whose score is narrow.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Narrow {
    rank: u64,
    key: u32,
    flags: u16,
}

impl Post {
    const NONE: Self = Self { best: Candidate::NONE, flags: 0 };

    /// Sends it from a block. With a narrow score it is one piece of a mailbox.
    #[inline(always)]
    unsafe fn send<S: Score>(self, (posts, block): (u64, u32), tag: u32) {
        let [key, rank, flags]: [u64; 3] = bytemuck::cast(self);
        let narrow = Narrow { rank, key: key as u32, flags: flags as u16 };
        // SAFETY: the caller names a mailbox of the control area.
        unsafe {
            match S::IS_NARROW {
                true => Mailbox::at(posts, block).post(tag, &narrow),
                false => Mailbox::at(posts, block).post(tag, &self),
            }
        }
    }

    /// The whole warp calls this, and polls until it votes to stop. That keeps it together.
    #[inline(always)]
    unsafe fn receive<S: Score>((posts, block): (u64, u32), tag: u32, watch: Watch) -> Self {
        // SAFETY: as for `send`, and the whole warp is here.
        watch.wait(|| unsafe {
            let (post, complete) = match S::IS_NARROW {
                true => {
                    let (Narrow { rank, key, flags }, complete) =
                        Mailbox::at(posts, block).look(tag);
                    (bytemuck::cast([key.into(), rank, flags.into()]), complete)
                }
                false => Mailbox::at(posts, block).look(tag),
            };
            (warp::ballot(!complete) == 0).then_some(post)
        })
    }

    /// Combines those of a warp, with so many of their `flags`, for each lane. The whole warp calls this.
    #[inline(always)]
    unsafe fn of_warp<S: Score>(self, flags: u32) -> Self {
        // SAFETY: the caller's fact.
        unsafe {
            let any = |bit: u32| u64::from(warp::ballot(self.flags >> bit & 1 == 1) != 0) << bit;
            Self { best: self.best.best_of_warp::<S>(), flags: (0..flags).map(any).sum() }
        }
    }

    /// The same for those of a block's first so many `warps`, for its first thread. The whole block calls this, and a
    /// barrier lies between two uses of a `level`.
    #[inline(always)]
    unsafe fn of_block<S: Score>(self, level: SharedArray<Self>, [warps, flags]: [u32; 2]) -> Self {
        let own = thread::thread_idx_x() / WARP_SIZE;
        // SAFETY: the caller's facts. Each item of the level has one writer, before the barrier.
        unsafe {
            if own < warps {
                let post = self.of_warp::<S>(flags);
                if lane() == 0 {
                    level.write(own, &post);
                }
            }
            thread::sync_threads();
            if own == 0 {
                level.read(lane().min(warps - 1)).of_warp::<S>(flags)
            } else {
                Self::NONE
            }
        }
    }
}

/// The size of a control area for so many `teams`, of which so many `blocks` send posts. It starts as zeros.
pub fn control_bytes(teams: u32, blocks: u32) -> usize {
    (posts_offset(teams) + mailbox::bytes(size_of::<Post>(), blocks.into())) as usize
}

#[inline(always)]
fn posts_offset(teams: u32) -> u64 {
    STARTS + LINE_BYTES * (1 + u64::from(teams))
}

#[inline(always)]
fn is_leader() -> bool {
    thread::thread_idx_x() == 0
}

#[inline(always)]
fn level<T: Pod>(number: u32) -> SharedArray<T> {
    SharedArray::at(status::SHARED_BYTES + number * LEVEL_BYTES)
}

/// A thread's handle to its team.
///
/// # Safety
/// All threads of the team make the same unsafe calls in the same order.
pub struct Team {
    control: u64,
    watch: Watch,
    teams: u32,
    pub blocks: u32,
    pub number: u32,
    /// This block's place in the team.
    pub block: u32,
    /// Both wrap.
    barriers: u32,
    passes: u32,
}

impl Team {
    /// # Safety
    /// The grid is so many `teams` of so many `blocks`, all resident, with [`SHARED_BYTES`]. The
    /// control area is as new.
    #[inline(always)]
    pub unsafe fn new(control: u64, watch: Watch, [teams, blocks]: [u32; 2]) -> Self {
        let number = thread::block_idx_x() / blocks.max(1);
        let block = thread::block_idx_x() - number * blocks;
        Self { control, watch, teams, blocks, number, block, barriers: 0, passes: 0 }
    }

    /// This thread's place in the team, and the team's threads.
    #[inline(always)]
    pub fn threads(&self) -> [u32; 2] {
        let size = thread::block_dim_x();
        [self.block * size + thread::thread_idx_x(), self.blocks * size]
    }

    #[inline(always)]
    fn line(&self) -> u64 {
        self.control + STARTS + LINE_BYTES * (1 + u64::from(self.number))
    }

    /// The counter from which warps draw the batches of this pass, or of one so much later.
    #[inline(always)]
    pub fn drawn(&self, later: u32) -> u64 {
        self.line() + 8 * u64::from(1 + self.passes.wrapping_add(later) % 2)
    }

    /// Waits for the team. Every thread then sees what all of them wrote before.
    #[inline(always)]
    pub unsafe fn sync(&mut self) {
        // SAFETY: the whole team is here.
        unsafe {
            thread::sync_threads();
            if self.blocks > 1 {
                self.meet_leaders();
            }
        }
    }

    /// The same, but it publishes only what the blocks' first threads wrote or have met at a barrier.
    #[inline(always)]
    unsafe fn meet_leaders(&mut self) {
        self.barriers = self.barriers.wrapping_add(1);
        let target = self.barriers.wrapping_mul(self.blocks);
        // SAFETY: the counter is the team's, and all accesses to it are atomic.
        unsafe {
            if is_leader() {
                // ORDERING: Release and Acquire, device scope. The additions form a release sequence,
                // so the load sees what every block published.
                atomic::add_release(self.line(), 1);
                let beyond =
                    || (atomic::load_acquire(self.line()) as u32).wrapping_sub(target) as i32;
                self.watch.wait(|| (beyond() >= 0).then_some(()));
            }
            block::follow_leader();
        }
    }

    /// Ends a pass, in which this thread found its `best`. Each block's first thread adds its `flags`,
    /// and then makes what it will of the team's post with `judge`. All threads get that. If it
    /// `draws`, the team also meets.
    #[inline(always)]
    pub unsafe fn agree<S: Score>(
        &mut self,
        (best, draws): (Candidate, bool),
        flags: impl FnOnce() -> u64,
        judge: impl FnOnce(Post) -> Post,
    ) -> Post {
        let threads = thread::block_dim_x();
        let (posts, tag) = (self.control + posts_offset(self.teams), self.passes.wrapping_add(1));
        let first = self.number * self.blocks;
        // SAFETY: the whole team is here, and each of its blocks writes to all in each pass. A barrier lies
        // between any two uses of a level.
        unsafe {
            self.watch.check_at(self.passes);
            let mut post =
                Post { best, flags: 0 }.of_block::<S>(level(0), [threads / WARP_SIZE, 0]);
            if is_leader() {
                post.flags = flags();
                if draws && self.block == 0 {
                    // ORDERING: Relaxed. The barriers order it with the draws before and after.
                    atomic::store_relaxed(self.drawn(1), 0);
                }
            }
            if self.blocks > 1 {
                if is_leader() {
                    post.send::<S>((posts, first + self.block), tag);
                }
                if draws {
                    self.meet_leaders();
                }
                let (mut all, mut block) = (Post::NONE, thread::thread_idx_x());
                while block - lane() < self.blocks {
                    let mailbox = (posts, first + block.min(self.blocks - 1));
                    let Post { best, flags } = Post::receive::<S>(mailbox, tag, self.watch);
                    all = Post { best: all.best.or_better(best), flags: all.flags | flags };
                    block += threads;
                }
                let warps = self.blocks.min(threads).div_ceil(WARP_SIZE);
                post = all.of_block::<S>(level(1), [warps, POSTED_FLAGS]);
            }
            self.passes = self.passes.wrapping_add(1);
            from_leader(|| judge(post))
        }
    }

    /// For a team of one block: the next of the starts that no team began with.
    #[inline(always)]
    pub unsafe fn draw_start(&self) -> u64 {
        // SAFETY: the whole block is here, and the counter is used only atomically.
        // ORDERING: Relaxed. The addition need only hand each start out once.
        unsafe {
            thread::sync_threads();
            u64::from(self.teams)
                + from_leader(|| atomic::fetch_add_relaxed(self.control + STARTS, 1))
        }
    }
}

/// What the block's first thread makes.
///
/// # Safety
/// The whole block calls this, with a barrier between two calls.
#[inline(always)]
unsafe fn from_leader<T: Pod>(make: impl FnOnce() -> T) -> T {
    // SAFETY: the caller's facts. One thread writes, before the barrier.
    unsafe {
        if is_leader() {
            level(2).write(0, &make());
        }
        block::follow_leader();
        level(2).read(0)
    }
}
