//! How a field is cut into tiles.

use core::array;
use core::ops::Range;

use super::space::narrow;
use super::{MEMBERS, Space};
use crate::platform::WARP_SIZE;
use crate::platform::integer::high_product;

/// What divides numbers below 2^31 by a multiplication.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Reciprocal {
    factor: u32,
    shift: u32,
}

impl Reciprocal {
    fn of(divisor: u32) -> Self {
        let shift = u64::from(divisor).next_power_of_two().ilog2();
        Self { factor: ((1 << (31 + shift)) / u64::from(divisor) + 1) as u32, shift }
    }

    #[inline(always)]
    fn divide(self, dividend: u32) -> u32 {
        high_product(2 * dividend, self.factor) >> self.shift
    }
}

/// The tiles along one axis. Each *owns* some cells, whose results it stores, and holds a margin of
/// others on both sides.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Cut {
    /// The first position that they own, and that after the last.
    pub start: u64,
    #[allow(missing_docs)]
    pub end: u64,
    /// How many there are.
    pub tiles: u32,
    /// The threads across one.
    pub threads: u32,
    /// The most cells that one holds.
    pub side: u32,
    /// What a tile owns, unless the axis ends sooner.
    pub owned: u32,
    /// The first `longer` tiles own a `unit` more.
    longer: u32,
    unit: u32,
    margin: u32,
    /// A tile holds cells of none that is further from it than this.
    pub(super) reach: u32,
    of_tiles: Reciprocal,
    of_threads: Reciprocal,
}

/// What one tile holds of an axis.
#[derive(Clone, Copy)]
pub struct Stretch {
    /// The position of its first cell, which on a ring may be negative.
    pub origin: i64,
    pub len: u32,
    /// The cells that it owns, counted from the first.
    pub first_owned: u32,
    pub owned: u32,
}

impl Stretch {
    /// That of an axis which the model lacks.
    pub const SINGLE: Self = Self { origin: 0, len: 1, first_owned: 0, owned: 1 };

    /// Where a cell is in the field.
    #[inline(always)]
    pub fn position<const D: usize>(self, cell: u32, extent: u64) -> u64 {
        wrapped::<D>(self.origin + i64::from(cell), extent)
    }

    /// How far a cell is from those that the tile owns.
    #[inline(always)]
    pub fn distance(self, cell: u32) -> u32 {
        self.first_owned.saturating_sub(cell)
            + (cell + 1).saturating_sub(self.first_owned + self.owned)
    }
}

/// The position on a ring of one that is less than a turn before its start or past its end.
#[inline(always)]
pub fn wrapped<const D: usize>(position: i64, extent: u64) -> u64 {
    // Of the three, only the one within the axis has not wrapped round zero or passed it.
    let turned = |by: u64| (position as u64).wrapping_add(by);
    let (here, ahead, behind) = (turned(0), turned(extent), turned(extent.wrapping_neg()));
    match D {
        1 => here.min(ahead).min(behind),
        _ => (here as u32).min(ahead as u32).min(behind as u32).into(),
    }
}

impl Cut {
    fn counted(self) -> Self {
        Self {
            of_tiles: Reciprocal::of(self.tiles),
            of_threads: Reciprocal::of(self.threads),
            ..self
        }
    }

    /// Tiles whose `threads` each hold a `patch` of cells, margins included, and which own equal
    /// shares to within a `unit`. One that spans its axis has no margins, even on a ring. `None` if
    /// the margins leave nothing to own.
    pub fn holding(extent: u64, patch: u32, threads: u32, margin: u32, unit: u32) -> Option<Self> {
        let threads = (extent / u64::from(patch)).min(threads.into()) as u32;
        let side = threads * patch;
        let whole =
            Self { end: extent, tiles: 1, threads, side, owned: side, unit, ..Self::default() };
        if extent == side.into() {
            return Some(whole.counted());
        }
        let margin = margin.checked_next_multiple_of(unit)?;
        let most = side.checked_sub(margin.checked_mul(2)?).filter(|&most| most > 0)?;
        let (tiles, units) = (extent.div_ceil(most.into()), extent / u64::from(unit));
        let owned = (units / tiles) as u32 * unit;
        let (longer, reach) = ((units % tiles) as u32, (side - owned).div_ceil(owned));
        let tiles = i32::try_from(tiles).ok()? as u32;
        Some(Self { tiles, owned, longer, margin, reach, ..whole }.counted())
    }

    /// Tiles that each own up to `owned` cells, and have margins beyond those. `None` if a margin
    /// is longer than the axis.
    pub fn owning(extent: u64, owned: u32, threads: u32, margin: u32) -> Option<Self> {
        let owned = extent.min(owned.into()) as u32;
        let tiles = i32::try_from(extent.div_ceil(owned.into())).ok()? as u32;
        let (threads, side) = (threads.min(owned), owned + 2 * margin);
        let cut = Self { end: extent, tiles, threads, side, owned, margin, ..Self::default() };
        (u64::from(margin) <= extent).then(|| cut.counted())
    }

    /// The tiles that one waits for, itself included.
    #[inline(always)]
    pub(super) fn span(&self) -> u32 {
        (2 * self.reach + 1).min(self.tiles)
    }

    /// The position of the first cell that a tile owns, and the most that it may own.
    #[inline(always)]
    fn share(&self, tile: u32) -> (u64, u32) {
        let start = u64::from(tile) * u64::from(self.owned)
            + u64::from(tile.min(self.longer)) * u64::from(self.unit);
        (start, self.owned + if tile < self.longer { self.unit } else { 0 })
    }

    /// A tile whose margins stop at an edge that is not periodic.
    #[inline(always)]
    fn clipped<const D: usize>(&self, tile: u32, extent: u64, wraps: bool) -> Stretch {
        let (before, most) = self.share(tile);
        let start = before + narrow::<D>(self.start);
        let at_most = |room: u64, most: u32| narrow::<D>(room).min(most.into()) as u32;
        let owned = at_most(self.end - start, most);
        let margin = |room: u64| if wraps { self.margin } else { at_most(room, self.margin) };
        let [before, after] = [margin(start), margin(extent - start - u64::from(owned))];
        let origin = start as i64 - i64::from(before);
        Stretch { origin, len: before + owned + after, first_owned: before, owned }
    }

    /// A tile that fills its side, and is moved inwards rather than pass such an edge: the position
    /// of its first cell, and the cells that it owns, counted from there.
    #[inline(always)]
    pub(super) fn moved(&self, tile: u32, extent: u64, wraps: bool) -> (i64, Range<u32>) {
        let (start, owned) = self.share(tile);
        let origin = start as i64 - i64::from(self.margin);
        let last = extent as i64 - i64::from(self.side);
        let origin = if wraps { origin } else { origin.max(0).min(last) };
        let before = (start as i64 - origin) as u32;
        (origin, before..before + owned)
    }
}

/// The tiles of a whole field, numbered in row-major order with the members outermost.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Tiling {
    /// Those along each of the four axes.
    pub cuts: [Cut; 4],
    /// How many there are, which is fewer than 2^31.
    pub tiles: u32,
    /// The rounds between two exchanges.
    pub rounds: u32,
    /// How much further on each time block starts. On a ring the first tile needs the last, which
    /// the time block before has only just begun. Starting later, it needs only tiles that are long
    /// done.
    pub rotation: u32,
    /// Whether each row of a patch is whole in memory, at a multiple of its size.
    pub aligned: bool,
    /// Whether a block's next tile will have left the L2 cache, so that it pays to ask for it early.
    pub prefetches: bool,
    /// What the flags have counted before this pass.
    pub first_time_block: u64,
}

impl Tiling {
    /// With a `cut` for each of the four axes, if they all can be made.
    pub fn new(rounds: u32, cut: impl Fn(usize) -> Option<Cut>) -> Option<Self> {
        let cuts = [cut(0)?, cut(1)?, cut(2)?, cut(MEMBERS)?];
        let tiles =
            cuts.iter().try_fold(1_i32, |tiles, cut| tiles.checked_mul(cut.tiles as i32))?;
        let further = |offset: u32, cut: &Cut| offset * cut.tiles + cut.reach.min(cut.tiles - 1);
        let rotation = 2 * cuts[..3].iter().fold(0, further) % tiles as u32;
        Some(Self { cuts, tiles: tiles as u32, rounds, rotation, ..Self::default() })
    }

    /// The same tiles for one pass of no more `rounds`, in which they own only some `positions` of an axis that is no
    /// ring. There is at least one of those. It suits the kernels that stream, that march, and that are direct.
    #[must_use]
    pub fn within(
        mut self,
        axis: usize,
        positions: Range<u64>,
        [rounds, radius]: [u32; 2],
    ) -> Self {
        let (Range { start, end }, cut) = (positions, self.cuts[axis]);
        let owned = cut.owned + cut.unit * u32::from(cut.longer > 0);
        let (tiles, margin) = ((end - start).div_ceil(owned.into()) as u32, rounds * radius);
        self.cuts[axis] = Cut { start, end, tiles, owned, longer: 0, margin, ..cut }.counted();
        Self { tiles: self.volume(|cut| cut.tiles), rounds, rotation: 0, ..self }
    }

    /// The tiles whose flags one waits for. Each takes a thread.
    pub fn neighbours(&self) -> u32 {
        self.cuts.iter().map(Cut::span).product()
    }

    /// The threads of a block that has one for each seat of a tile, in whole warps.
    #[inline(always)]
    pub fn seated_threads(&self) -> u32 {
        self.volume(|cut| cut.threads).next_multiple_of(WARP_SIZE)
    }

    /// The product of a number of each axis.
    #[inline(always)]
    pub fn volume(&self, of: impl Fn(&Cut) -> u32) -> u32 {
        of(&self.cuts[0]) * of(&self.cuts[1]) * of(&self.cuts[2]) * of(&self.cuts[MEMBERS])
    }

    /// A tile's place along each axis.
    #[inline(always)]
    pub(super) fn tile<const D: usize>(&self, number: u32) -> [u32; 4] {
        self.split::<D>(number, |cut, number| (cut.tiles, cut.of_tiles.divide(number)))
    }

    /// A thread's *seat*, which is its place in its tile. Threads that are left over get a member
    /// beyond the tile's.
    #[inline(always)]
    pub(super) fn seat<const D: usize>(&self, thread: u32) -> [u32; 4] {
        self.split::<D>(thread, |cut, number| (cut.threads, cut.of_threads.divide(number)))
    }

    /// Takes apart a number in row-major order. `divide` gives a side, and the quotient by it.
    #[inline(always)]
    pub(super) fn split<const D: usize>(
        &self,
        mut number: u32,
        divide: impl Fn(&Cut, u32) -> (u32, u32),
    ) -> [u32; 4] {
        let mut at = [0; 4];
        for axis in (3 - D..3).rev() {
            let (side, quotient) = divide(&self.cuts[axis], number);
            (number, at[axis]) = (quotient, number - quotient * side);
        }
        at[MEMBERS] = number;
        at
    }

    /// What a tile holds of each axis, with [`clipped`](Cut::clipped) margins.
    #[inline(always)]
    pub(super) fn stretches<const D: usize>(&self, space: &Space, number: u32) -> [Stretch; 4] {
        let tile = self.tile::<D>(number);
        array::from_fn(|axis| match axis + D < 3 {
            true => Stretch::SINGLE,
            false => {
                self.cuts[axis].clipped::<D>(tile[axis], space.extent(axis), space.wraps(axis))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reciprocals_divide_exactly() {
        let mut random = fastrand::Rng::with_seed(1);
        let edges = (0..31).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 1]);
        for divisor in edges.chain([i32::MAX as u32]).chain(1..2000).filter(|&divisor| divisor > 0)
        {
            let last = i32::MAX as u32 / divisor * divisor;
            for dividend in [0, divisor - 1, last - 1, last, i32::MAX as u32, random.u32(..1 << 31)]
            {
                assert_eq!(Reciprocal::of(divisor).divide(dividend), dividend / divisor);
            }
        }
    }
}
