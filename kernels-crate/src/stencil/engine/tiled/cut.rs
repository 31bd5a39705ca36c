//! How a field is cut into tiles that overlap.

use core::ops::Range;

use super::Patch;
use crate::platform::WARP_SIZE;
use crate::stencil::engine::Space;

/// The tiles along one axis. All are equally long, and own equal shares to within a `unit`.
///
/// A tile never reaches past an edge that is not periodic: it is moved inwards instead, so the edge
/// is the tile's own. A tile that spans its axis has no margins there, even on a ring.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Cut {
    /// How many there are.
    pub tiles: u32,
    /// The threads across one. Its cells are no more than the axis has.
    pub threads: u32,
    /// The least that a tile owns.
    pub owned: u32,
    /// The first `longer` tiles own a `unit` more.
    longer: u32,
    unit: u32,
    margin: u32,
    /// A tile holds cells of none that is further from it than this.
    pub(super) reach: u32,
}

impl Cut {
    /// `None` if the margins leave nothing to own.
    fn new(extent: u64, patch: u32, threads: u32, margin: u32, unit: u32) -> Option<Self> {
        let threads = (extent / u64::from(patch)).min(threads.into()) as u32;
        let len = threads * patch;
        if extent == len.into() {
            return Some(Self { tiles: 1, threads, owned: len, unit, ..Self::default() });
        }
        let margin = margin.checked_next_multiple_of(unit)?;
        let most = len.checked_sub(margin.checked_mul(2)?).filter(|&most| most > 0)?;
        let (tiles, units) = (extent.div_ceil(most.into()), extent / u64::from(unit));
        let owned = (units / tiles) as u32 * unit;
        Some(Self {
            tiles: tiles.try_into().ok()?,
            threads,
            owned,
            longer: (units % tiles) as u32,
            unit,
            margin,
            reach: (len - owned).div_ceil(owned),
        })
    }

    /// The tiles that one waits for, itself included.
    #[inline(always)]
    pub(super) fn span(&self) -> u32 {
        (2 * self.reach + 1).min(self.tiles)
    }

    /// The position of a tile's first cell, which on a ring may be negative, and the cells that it
    /// owns, counted from there.
    #[inline(always)]
    pub(super) fn locate(
        &self,
        tile: u32,
        len: u32,
        extent: u64,
        wraps: bool,
    ) -> (i64, Range<u32>) {
        let start = u64::from(tile) * u64::from(self.owned)
            + u64::from(tile.min(self.longer)) * u64::from(self.unit);
        let owned = self.owned + if tile < self.longer { self.unit } else { 0 };
        let origin = start as i64 - i64::from(self.margin);
        let origin = if wraps { origin } else { origin.max(0).min(extent as i64 - i64::from(len)) };
        let before = (start as i64 - origin) as u32;
        (origin, before..before + owned)
    }
}

/// The tiles of a whole field, numbered in row-major order within each member.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Tiling {
    /// Those along each axis.
    pub cuts: [Cut; 3],
    /// The tiles of all members, fewer than 2^31.
    pub tiles: u32,
    /// The rounds of a time block.
    pub rounds: u32,
    /// How much further on each time block starts. On a ring the first tile needs the last, which
    /// the time block before has only just begun. Starting later, it needs only tiles that are long
    /// done.
    pub rotation: u32,
    /// Whether each row of a patch is whole in memory, at a multiple of its size.
    pub aligned: bool,
    /// What the flags have counted before this pass.
    pub first_time_block: u64,
}

impl Tiling {
    /// Tiles of at most `threads` along each axis, for time blocks of `rounds`, if that can be
    /// done.
    pub fn new(space: &Space, patch: &Patch, threads: [u32; 3], rounds: u32) -> Option<Self> {
        let aligned = space.length().is_multiple_of(patch.cells[2].into());
        let cut = |axis: usize, unit: u32| {
            let margin = rounds.saturating_mul(patch.radius[axis]);
            Cut::new(space.shape[axis], patch.cells[axis], threads[axis], margin, unit)
        };
        let cuts = [cut(0, 1)?, cut(1, 1)?, cut(2, if aligned { patch.cells[2] } else { 1 })?];
        let tiles = cuts.iter().fold(space.members, |tiles, cut| tiles * u64::from(cut.tiles));
        let tiles = i32::try_from(tiles).ok()? as u32;
        let furthest =
            cuts.iter().fold(0, |offset, cut| offset * cut.tiles + cut.reach.min(cut.tiles - 1));
        let tiling = Self {
            cuts,
            tiles,
            rounds,
            rotation: 2 * furthest % tiles,
            aligned,
            first_time_block: 0,
        };
        let neighbours: u32 = cuts.iter().map(Cut::span).product();
        (neighbours <= tiling.block_threads()).then_some(tiling)
    }

    /// The threads of a block. Lanes beyond a short tile repeat its last.
    pub fn block_threads(&self) -> u32 {
        self.cuts[0].threads * self.cuts[1].threads * WARP_SIZE
    }

    /// Splits a number in row-major order into what lies outside a box, and its place within.
    #[inline(always)]
    pub(super) fn split<const D: usize>(
        &self,
        mut number: u32,
        side: impl Fn(&Cut) -> u32,
    ) -> (u32, [u32; 3]) {
        let mut at = [0; 3];
        for axis in (3 - D..3).rev() {
            let side = side(&self.cuts[axis]).max(1);
            (number, at[axis]) = (number / side, number % side);
        }
        (number, at)
    }
}
