//! Renewing the margins of tiles that each have a block for the whole pass.
//!
//! Every cell has a mailbox. Between two time blocks the cells in other tiles' margins post themselves whole, and
//! the threads of those margins collect them. That is one trip through the L2 cache, where a store, a flag and a
//! load are three.

use super::seat::Seat;
use crate::Stencil;
use crate::grid::mailbox::Mailbox;
use crate::grid::status::Watch;
use crate::platform::{thread, warp};
use crate::stencil::engine::Outline;

/// One thread's part in the exchanges of a pass.
pub struct Margin<C> {
    mailbox: Mailbox<C>,
    tag: u32,
    /// The rounds between two.
    pub rounds: u32,
    posts: bool,
    collects: bool,
}

impl<C: bytemuck::Pod> Margin<C> {
    /// `None` unless the pass has such exchanges.
    #[inline(always)]
    pub fn of<M: Stencil<D, Cell = C>, const D: usize>(seat: &Seat<'_, M, D>) -> Option<Self> {
        let pass = &seat.arguments.pass;
        let (rounds, collects) = (pass.mailed_rounds, seat.distance() > 0);
        (const { Outline::of::<M, D>().mails_margins() } && rounds > 0).then(|| Self {
            mailbox: Mailbox::at(pass.mailboxes, seat.index() as u32),
            tag: pass.first_tag,
            rounds,
            posts: !collects && seat.is_seen(rounds * M::RADIUS as u32),
            collects,
        })
    }

    /// Brings a `cell` of the margin up to date.
    ///
    /// # Safety
    /// All threads of the grid call this after the same rounds. A block meets between two calls, as the
    /// mailboxes' protocol needs.
    #[inline(always)]
    pub unsafe fn renew(&mut self, cell: &mut C, watch: Watch) {
        // SAFETY: the cell is in the field, and only its owner posts it. The whole block is here, and a warp polls
        // until it votes to stop.
        unsafe {
            if self.posts {
                self.mailbox.post(self.tag, cell);
            }
            // Polls that come before the posts slow those down, by 2% to 6% of a round (`lbm-2d-small`, H200).
            thread::sync_threads();
            let mut lacks = self.collects;
            watch.wait(|| {
                if lacks {
                    let (seen, complete) = self.mailbox.look(self.tag);
                    (*cell, lacks) = (seen, !complete);
                }
                (warp::ballot(lacks) == 0).then_some(())
            });
        }
        self.tag = self.tag.wrapping_add(1);
    }
}
