//! The cells around a resident tile, which it learns of by messages.
//!
//! Every cell has a mailbox. In each round those within the radius of another tile post there, and
//! each block collects its halo from those mailboxes. So a block waits only for the tiles next to it.

use bytemuck::{Pod, Zeroable};

use super::seat::Seat;
use crate::Stencil;
use crate::grid::mailbox::Mailbox;
use crate::platform::{SharedArray, thread};
use crate::stencil::engine::MEMBERS;

/// One cell of the halo.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    /// Its index in the field, which as it is resident has few.
    index: u32,
    /// Where its value is among a round's.
    entry: u32,
}

/// One thread's share of the halo. The block's seated threads take its cells in turn.
///
/// # Safety
/// In every round all of those threads in the grid post and then collect, before the round's
/// barrier, as the mailboxes' protocol needs.
pub struct Halo<'a, M: Stencil<D>, const D: usize> {
    seat: Seat<'a, M, D>,
    mailboxes: u64,
    len: u32,
    /// Whether another tile sees this thread's cell.
    is_seen: bool,
}

impl<'a, M: Stencil<D>, const D: usize> Halo<'a, M, D> {
    /// # Safety
    /// All seated threads call this once, each with its own seat.
    #[inline(always)]
    pub unsafe fn new(seat: Seat<'a, M, D>) -> Self {
        let (tile, mailboxes) = (&seat.tile, seat.arguments.pass.mailboxes);
        let (mut held, mut owned) = (tile[MEMBERS].len, tile[MEMBERS].len);
        for stretch in &tile[3 - D..3] {
            (held, owned) = (held * stretch.len, owned * stretch.owned);
        }
        let is_seen = seat.is_seen(M::RADIUS as u32);
        let halo = Self { seat, mailboxes, len: held - owned, is_seen };
        // SAFETY: the entries are this thread's own, and the layout has room for a full tile's.
        unsafe {
            seat.fix_edges();
            halo.each(|entries, number| {
                let at = halo.cell(number);
                let entry = Entry { index: seat.index_of(at) as u32, entry: seat.entry_of(at) };
                entries.write(number, &entry);
            });
        }
        halo
    }

    /// The same for other values of the cells, whose entries and mailboxes are so many bytes further on.
    #[inline(always)]
    pub fn further(&self, shown: u32, mailboxes: u64) -> Self {
        let seat = Seat { layout: self.seat.layout.further(shown), ..self.seat };
        Self { seat, mailboxes: self.mailboxes + mailboxes, ..*self }
    }

    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(SharedArray<Entry>, u32)) {
        let mut number = thread::thread_idx_x();
        while number < self.len {
            visit(SharedArray::at(self.seat.layout.halo), number);
            number += self.seat.layout.threads;
        }
    }

    /// The halo is a slab for each axis: the cells that lie outside the owned ones along it, and
    /// along no earlier one. They are numbered slab by slab, in row-major order.
    #[inline(always)]
    fn cell(&self, mut number: u32) -> [u32; 4] {
        let (tile, mut found) = (&self.seat.tile, [0; 4]);
        for slab in 3 - D..3 {
            let (mut rest, mut at, mut volume) = (number, [0; 4], tile[MEMBERS].len);
            for axis in (3 - D..3).rev() {
                let stretch = tile[axis];
                let (side, gap_at, gap) = match axis.cmp(&slab) {
                    core::cmp::Ordering::Less => (stretch.owned, 0, stretch.first_owned),
                    core::cmp::Ordering::Equal => {
                        (stretch.len - stretch.owned, stretch.first_owned, stretch.owned)
                    }
                    core::cmp::Ordering::Greater => (stretch.len, 0, 0),
                };
                let along = rest % side.max(1);
                at[axis] = along + if along >= gap_at { gap } else { 0 };
                (rest, volume) = (rest / side.max(1), volume * side);
            }
            at[MEMBERS] = rest;
            found = if number < volume { at } else { found };
            number = number.wrapping_sub(volume);
        }
        found
    }

    #[inline(always)]
    pub fn tag(&self, round: u32) -> u32 {
        self.seat.arguments.pass.first_tag.wrapping_add(round)
    }

    /// The mailbox of this thread's cell.
    #[inline(always)]
    pub fn mailbox<T: Pod>(&self) -> Mailbox<T> {
        Mailbox::at(self.mailboxes, self.seat.index() as u32)
    }

    /// Shows this thread's cell to its tile and to the others that see it.
    #[inline(always)]
    pub unsafe fn post(&self, round: u32, shown: &M::Visible) {
        // SAFETY: the cell is in the field, and only this thread has its seat.
        unsafe {
            if self.is_seen {
                self.mailbox().post(self.tag(round), shown);
            }
            self.seat.show(round, shown);
        }
    }

    /// Fills in the halo with what `receive` makes of each cell's mailbox and the round's tag.
    #[inline(always)]
    pub unsafe fn collect<T: Pod>(
        &self,
        round: u32,
        receive: impl Fn(Mailbox<T>, u32) -> M::Visible,
    ) {
        self.each(
            #[inline(always)]
            // SAFETY: this thread wrote the entry, and no other has its cell.
            |entries, number| unsafe {
                let Entry { index, entry } = entries.read(number);
                self.seat.write(
                    round,
                    entry,
                    &receive(Mailbox::at(self.mailboxes, index), self.tag(round)),
                );
            },
        );
    }
}
