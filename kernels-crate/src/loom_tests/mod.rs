//! `loom` tries the orders in which threads can go through the real barrier, mailbox, pool and
//! queue. Each of its threads is the first thread of a block, whose other threads have exited.
//!
//! Each model is then run again with one acquire or release at a time made relaxed, and must fail.

mod driver;

use core::mem::offset_of;

use driver::{Memory, check};

use crate::grid::Grid;
use crate::grid::control::{self, Control, Header};
use crate::grid::mailbox::{self, Mailbox};
use crate::grid::thread::Thread;
use crate::platform::{global, thread};
use crate::pool::Pool;
use crate::pool::slot::Layout;
use crate::queue::Queue;
use crate::queue::ring::Ring;

#[test]
fn a_step_is_visible_after_the_barrier() {
    let memory = Memory {
        bytes: control::bytes(2) + 16,
        first: |bytes| {
            bytes[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&Header::initial()))
        },
    };
    let used = [
        offset_of!(Header, steps) - 8..offset_of!(Header, steps),
        control::bytes(2) - 16..memory.bytes,
    ];
    // SAFETY: the control area is as new, and the two words after it are for the blocks to trade.
    let weakened = check(2, memory, &used, |start, watch| unsafe {
        let (own, words) = (u64::from(thread::block_idx_x()), start + control::bytes(2) as u64);
        let mut grid = Grid::new(Control(start), watch, Thread::among(64), 0);
        global::store(words + 8 * own, 8, own + 1);
        grid.sync();
        assert_eq!(global::load(words + 8 * (1 - own), 8), 2 - own);
        assert!(!grid.end_step(own == 1, false, || ()));
        global::store(words + 8 * own, 8, 0);
    });
    assert_eq!(weakened, 2);
}

#[test]
fn packets_arrive_whole_and_in_turn() {
    const BYTES: usize = mailbox::bytes(8, 2) as usize;
    let used = [0, BYTES / 2].map(|slot| slot..slot + 32);
    // SAFETY: there are two mailboxes.
    let weakened = check(2, Memory::zeroed(BYTES), &used, |start, watch| unsafe {
        let own = thread::block_idx_x();
        let packet = |from: u32, tag: u32| 0x1_0000_0001 * u64::from(10 * from + tag);
        for tag in 1..=3 {
            Mailbox::at(start, own).post(tag, &packet(own, tag));
            assert_eq!(
                Mailbox::<u64>::at(start, 1 - own).receive(tag, watch),
                packet(1 - own, tag)
            );
        }
    });
    assert_eq!(weakened, 0);
}

#[test]
fn a_slot_has_one_holder_at_a_time() {
    // SAFETY: the pool's one word comes first, and the next stands for its one slot.
    let weakened = check(3, Memory::zeroed(16), &[0..8, 8..16], |start, watch| unsafe {
        let layout = Layout { slot_count: 1, flags: start, ..bytemuck::Zeroable::zeroed() };
        if let Some(_lease) = Pool::<()>::new(layout, watch).try_lease() {
            assert_eq!(global::load(start + 8, 8), 0);
            global::store(start + 8, 8, 1);
            global::store(start + 8, 8, 0);
        }
    });
    assert_eq!(weakened, 2);
}

#[test]
fn a_task_is_handled_once_and_its_place_is_reused() {
    let bytes = Ring::<u64>::bytes(1) as usize;
    let used = [0..8, 128..136, 256..264, 384..392, 512..528];
    // SAFETY: the ring is as new. Block 0 only pushes, and does so while it counts as busy.
    let weakened = check(2, Memory::zeroed(bytes), &used, |start, watch| unsafe {
        let ring = Ring::<u64>::new(start, 1);
        if thread::block_idx_x() == 0 {
            for task in [7, 8] {
                while Queue::new(ring, watch).push(task).is_err() {
                    thread::sleep(0);
                }
            }
        } else {
            // One warp is this one, and the other keeps the work from ending.
            ring.enter(2);
            for task in [7, 8] {
                let taken = ring.take(watch);
                assert_eq!((taken.count, ring.read(taken)), (1, task));
            }
        }
    });
    assert_eq!(weakened, 4);
}
