//! How a field is cut among ranks.
//!
//! A *layer* is the cells at one position along the first axis. A rank owns a *slab* of whole layers, and so one range
//! of the cells. It also holds *ghosts* of some layers on both sides. On a ring those are counted on beyond its ends.

use std::ops::Range;

use perennial_kernels::contract::stencil::{Groups, Kernel, Outline, Window};

use crate::ranks::{Ranks, Shares};
use crate::stencil::Mask;

/// Beyond the first round of an exchange, a slab steps at most one ghost for so many of its own cells.
const GHOST_SHARE: usize = 16;
/// The bytes that a CPU and a GPU step in about ten times the latency of an exchange.
const BYTES_PER_EXCHANGE: [usize; 2] = [1 << 20, 256 << 20];
const MOST_ROUNDS: usize = 64;

/// Those of a lone member.
#[derive(Clone, Copy)]
pub struct Layers<'a> {
    extent: usize,
    /// The cells of one, live or not.
    places: usize,
    mask: Option<&'a Mask>,
}

impl<'a> Layers<'a> {
    pub fn new(shape: &[usize], mask: Option<&'a Mask>) -> Self {
        Self {
            extent: shape.first().copied().unwrap_or(1),
            places: shape.iter().skip(1).product(),
            mask,
        }
    }

    /// The cells before one.
    fn before(self, layer: i64) -> i64 {
        let within = |layer: usize| {
            self.mask.map_or(layer * self.places, |mask| mask.before(layer * self.places))
        };
        let extent = self.extent as i64;
        layer.div_euclid(extent) * within(self.extent) as i64
            + within(layer.rem_euclid(extent) as usize) as i64
    }

    /// Those of some layers.
    pub fn cells(self, layers: Range<i64>) -> Range<i64> {
        self.before(layers.start)..self.before(layers.end)
    }

    /// That of a cell.
    fn of(self, cell: usize) -> i64 {
        (self.mask.map_or(Some(cell), |mask| mask.place(cell)).unwrap_or(0) / self.places) as i64
    }

    /// The ranks' cells, as evenly as whole layers allow.
    pub fn shares(self, ranks: Ranks) -> Shares {
        let cells = self.before(self.extent as i64) as usize;
        Shares::new(ranks, |rank| match ranks.boundary(rank, cells) {
            even if even == cells => cells,
            even => {
                let layer = self.cells(self.of(even)..self.of(even) + 1);
                (if even as i64 - layer.start < layer.end - even as i64 {
                    layer.start
                } else {
                    layer.end
                }) as usize
            }
        })
    }
}

/// The slabs of all ranks, for one model.
#[derive(Clone, Copy)]
pub struct Slabs<'a> {
    pub layers: Layers<'a>,
    /// Their cells, as [`Layers::shares`] gives them.
    pub shares: &'a Shares,
    pub is_ring: bool,
    /// The layers that a cell sees on each side.
    pub radius: u32,
    /// The most rounds between two exchanges.
    pub rounds: u32,
    pub observes: bool,
}

impl Slabs<'_> {
    /// Chooses the rounds between two exchanges, unless some are `wanted`. The choice is the same on every rank.
    #[must_use]
    pub fn paced(self, model: &Outline, wanted: Option<u32>, has_cpus: bool) -> Self {
        let (ranks, radius) = (self.shares.ranks.count(), self.radius.max(1) as usize);
        let bytes = self.shares.len().div_ceil(ranks) * model.cell_bytes;
        // An exchange ends a time block, without which a light model is bound by memory.
        let time_block = match model.dimensions {
            1 if model.is_light() => 16,
            _ if model.is_light() || Kernel::March.serves(model) => 4,
            _ => 1,
        };
        let enough = BYTES_PER_EXCHANGE[usize::from(!has_cpus)].div_ceil(bytes).next_power_of_two();
        let affordable = 1 + self.layers.extent / ranks / radius / GHOST_SHARE;
        let rounds = match wanted {
            _ if self.layers.mask.is_some() => 1,
            Some(rounds) => rounds as usize,
            None if self.radius == 0 => MOST_ROUNDS,
            None => enough.max(time_block).min(1 << affordable.ilog2()),
        };
        // Ghosts that move are within a turn of their ring.
        let most = if self.radius == 0 { MOST_ROUNDS } else { self.layers.extent / radius };
        Self { rounds: rounds.min(most).clamp(1, MOST_ROUNDS) as u32, ..self }
    }

    /// Whether even one round looks further than round the ring.
    pub fn is_tiny_ring(&self) -> bool {
        self.is_ring && self.layers.extent < self.radius as usize
    }

    pub fn rank(&self) -> usize {
        self.shares.ranks.rank()
    }

    fn holding(&self, cells: Range<usize>, reach: u32) -> Range<i64> {
        if cells.is_empty() {
            return 0..0;
        }
        let (start, end) = (self.layers.of(cells.start), self.layers.of(cells.end - 1) + 1);
        let (start, end) = (start - i64::from(reach), end + i64::from(reach));
        if self.is_ring { start..end } else { start.max(0)..end.min(self.layers.extent as i64) }
    }

    /// A rank's own layers, and those that they depend on over so many `rounds`.
    pub fn around(&self, rank: usize, rounds: u32) -> Range<i64> {
        self.holding(self.shares.of(rank), rounds * self.radius)
    }

    /// This rank's own layers that need no ghosts for so many `rounds`. There may be none.
    pub fn interior(&self, rounds: u32) -> Range<i64> {
        let (own, reach) = (self.around(self.rank(), 0), i64::from(rounds * self.radius));
        let is_open = [own.start > 0, own.end < self.layers.extent as i64]
            .map(|is_inner| is_inner || self.is_ring);
        own.start + reach * i64::from(is_open[0])..own.end - reach * i64::from(is_open[1])
    }

    /// The groups whose observables a rank reduces, which may end among its ghosts.
    pub fn groups(&self, rank: usize) -> Groups {
        let own = self.shares.of(rank);
        Groups::new(self.shares.len() as u64).starting_in(own.start as u64..own.end as u64)
    }

    /// The layers that those depend on.
    pub fn observed(&self, rank: usize) -> Range<i64> {
        let cells = self.groups(rank).span();
        self.holding(cells.start as usize..cells.end as usize, self.radius)
    }

    /// All that a rank holds.
    pub fn held(&self, rank: usize) -> Range<i64> {
        let (stepped, observed) = (self.around(rank, self.rounds), self.observed(rank));
        stepped.start..if self.observes && !observed.is_empty() {
            stepped.end.max(observed.end)
        } else {
            stepped.end
        }
    }

    /// Where that lies, for this rank.
    pub fn window(&self) -> Window {
        let held = self.held(self.rank());
        let lacking = self.layers.extent as i64 - (held.end - held.start);
        Window { first_member: 0, origin: held.start, lacking, is_ring: self.is_ring }
    }
}
