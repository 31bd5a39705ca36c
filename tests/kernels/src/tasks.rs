//! Kernels that use a queue, and channels to the host.

use core::array;
use core::ops::ControlFlow;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::channel::{Inbox, Outbox};
use perennial_kernels::contract::platform::thread::sleep;
use perennial_kernels::grid::Grid;
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::queue::{Full, Queue, Stash};
use perennial_kernels::{Kernel, Persistent, export_kernel, export_persistent};

use crate::mix::mix;

/// Trees in which node n has the children from `roots + n * fanout` on.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Forest {
    pub roots: u32,
    pub fanout: u32,
    /// One task in so many dawdles. With 0 none does.
    pub dawdle: u32,
    /// The node whose task panics.
    pub rotten: u32,
}

/// What happened to a node, as it adds to its count.
pub const VISITED: u32 = 1;
pub const REFUSED: u32 = 1 << 10;
/// Its task, or what was written before its push, was not as it should be.
pub const GARBLED: u32 = 1 << 20;

/// Walks a forest in each step, with a task of `WORDS` for each node.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Walk<const WORDS: usize>(pub Forest);

#[inline(always)]
fn task<const WORDS: usize>(node: u32) -> [u32; WORDS] {
    array::from_fn(|word| node.rotate_left(word as u32))
}

impl<const WORDS: usize> Persistent for Walk<WORDS> {
    /// The queue, each step's count for each node, and a note for each node.
    type Arguments<'a> = (Queue<'a, [u32; WORDS]>, Global<'a, u32>, Global<'a, u64>);
    type Shared = Stash<[u32; WORDS]>;
    type State = ();
    const BLOCK_THREADS: u32 = 64;

    fn load(&self, _: Self::Arguments<'_>, _: Self::Shared, _: Thread) {}

    fn step(
        &self,
        _: &mut (),
        (queue, counts, notes): Self::Arguments<'_>,
        stash: Self::Shared,
        grid: &mut Grid<'_>,
    ) -> ControlFlow<()> {
        let (Forest { roots, fanout, dawdle, rotten }, step, thread) =
            (self.0, grid.step(), grid.thread());
        let count =
            |node: u32, event| counts.fetch_add(step as usize * notes.len() + node as usize, event);
        let note = |node: u32| {
            // SAFETY: the node's task, which reads this, comes after its one push.
            unsafe { notes.write(node as usize, mix(step, node.into())) };
            task(node)
        };
        let settle = |pushed: Result<(), Full<[u32; WORDS]>>| {
            pushed.err().map(|Full(task)| count(task[0], REFUSED))
        };
        for root in
            (thread.index() as u32..roots.min(notes.len() as u32)).step_by(thread.count() as usize)
        {
            settle(queue.push(note(root)));
        }
        // SAFETY: all threads are here, and a task waits for nobody.
        unsafe {
            queue.drain(grid, stash, |own, spawner| {
                let (node, expected) = (own[0], mix(step, own[0].into()));
                assert!(node != rotten, "a task is rotten");
                let is_whole = (0..WORDS).all(|word| own[word] == task::<WORDS>(node)[word])
                    && notes.read(node as usize) == expected;
                count(node, if is_whole { VISITED } else { GARBLED });
                if dawdle > 0 && expected.is_multiple_of(dawdle.into()) {
                    (0..50).for_each(|_| sleep(1000));
                }
                let first = u64::from(roots) + u64::from(node) * u64::from(fanout);
                for child in first..(first + u64::from(fanout)).min(notes.len() as u64) {
                    settle(spawner.push(note(child as u32)));
                }
            });
        }
        ControlFlow::Continue(())
    }
}

export_persistent!(walk_1: Walk<1>);
export_persistent!(walk_7: Walk<7>);

/// Pushes node i from thread i of an ordinary launch.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Plant;

impl Kernel for Plant {
    /// The queue, and the count of tasks refused.
    type Arguments<'a> = (Queue<'a, [u32; 1]>, Global<'a, u32>);
    type Shared = ();

    fn run(&self, (queue, refused): Self::Arguments<'_>, _: (), thread: Thread) {
        if queue.push(task(thread.index() as u32)).is_err() {
            refused.fetch_add(0, 1);
        }
    }
}

export_kernel!(plant: Plant);

pub type Message = [u32; 3];
/// Ends an [`Echo`].
pub const FAREWELL: Message = [u32::MAX; 3];

/// Sends each message back reversed.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Echo {
    /// One thread in so many listens.
    pub spacing: u32,
    /// How often it does in a step.
    pub polls: u32,
}

impl Persistent for Echo {
    /// The channels, and each thread's reply that has found no room, or else zeros.
    type Arguments<'a> = (Inbox<'a, Message>, Outbox<'a, Message>, Global<'a, Message>);
    type Shared = ();
    type State = Message;
    const BLOCK_THREADS: u32 = 32;

    fn load(&self, (.., replies): Self::Arguments<'_>, _: (), thread: Thread) -> Message {
        // SAFETY: each thread has its own.
        unsafe { replies.read(thread.index() as usize) }
    }

    fn step(
        &self,
        reply: &mut Message,
        (inbox, outbox, _): Self::Arguments<'_>,
        _: (),
        grid: &mut Grid<'_>,
    ) -> ControlFlow<()> {
        let listens = grid.thread().index().is_multiple_of(self.spacing.into());
        for _ in 0..if listens { self.polls } else { 0 } {
            if matches!(*reply, [0, 0, 0]) {
                match inbox.try_receive() {
                    Some(FAREWELL) => return ControlFlow::Break(()),
                    Some([a, b, c]) => *reply = [c, b, a],
                    None => continue,
                }
            }
            *reply = outbox.try_send(*reply).map_or_else(|Full(reply)| reply, |()| [0; 3]);
        }
        ControlFlow::Continue(())
    }

    fn store(&self, reply: Message, (.., replies): Self::Arguments<'_>, _: (), thread: Thread) {
        // SAFETY: each thread has its own.
        unsafe { replies.write(thread.index() as usize, reply) }
    }
}

export_persistent!(echo: Echo);
