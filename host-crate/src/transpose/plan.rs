//! Choosing a kernel and its tiles from the shape and the alignment. Figures are shares of a copy,
//! from the `transpose-*` rows on an H100.

use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::transpose::{Divisor, Lines, Pass, Swizzle, TURNS, WORD, bounds};

use super::layout::{Job, Rows};
use crate::Result;
use crate::error::require;
use crate::machine::Block;

/// The most that a block holds of an image.
const IMAGE_BYTES: u32 = bounds::THREADS * TURNS * WORD;
/// A tile's share of a far line: a word for each lane of a warp.
const FAR_BYTES: u32 = WARP_SIZE * WORD;
/// The source's lines up to this long are never cut, nor the target's up to twice as long.
const SHORT_BYTES: u64 = 512;
/// The unit in which the L2 cache is written. A tile that ends within one costs up to a fifth.
const SECTOR: u32 = 32;
/// A cache line.
const LINE: u32 = 128;
/// Going down writes the longest runs, but beyond this many tiles the cache has lost what a tile
/// shares with the next one across (0.84 against 0.95).
const TILES_IN_CACHE: u64 = 640;

#[derive(Clone, Copy)]
pub enum Kernel {
    Gather,
    Scatter,
    Batch,
    Swap,
}

pub struct Plan {
    pub pass: Pass,
    pub block: Block,
    pub blocks: u32,
}

/// One side of a job: matrices of `lines` lines of `len` elements.
#[derive(Clone, Copy)]
struct Side {
    rows: Rows,
    lines: u64,
    len: u64,
    element: u32,
}

impl Side {
    fn line_bytes(self) -> u64 {
        self.len * u64::from(self.element)
    }

    fn is_aligned(self, bytes: u32) -> bool {
        (self.rows.address | self.rows.pitch).is_multiple_of(bytes.into())
    }

    /// The layout of tiles that have `len` elements of each line.
    fn cut(self, len: u32) -> Lines {
        let (Rows { address, pitch }, bytes) = (self.rows, len * self.element);
        let joined = pitch == u64::from(bytes) && self.len == u64::from(len);
        let image_pitch = if joined || self.is_aligned(WORD) && bytes.is_multiple_of(WORD) {
            bytes
        } else {
            let least = bytes + WORD - self.element;
            least + (pitch as u32).wrapping_sub(least) % WORD
        };
        Lines { address, pitch, image_pitch: Divisor::new(image_pitch), joined }
    }

    /// The most that an image of `count` such lines takes.
    fn image_bytes(self, count: u32, len: u32) -> u32 {
        let (pitch, bytes) = (self.cut(len).image_pitch.value, len * self.element);
        let aligned = self.is_aligned(WORD) && bytes.is_multiple_of(WORD);
        count * pitch + if aligned { 0 } else { WORD }
    }
}

/// The largest multiple of `step` that `fits`, and at least `step`.
fn largest(step: u32, most: u64, fits: impl Fn(u32) -> bool) -> u32 {
    let (mut good, mut bad) =
        (1, most.div_ceil(step.into()).min((IMAGE_BYTES / step).into()) as u32 + 1);
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        *(if fits(middle * step) { &mut good } else { &mut bad }) = middle;
    }
    good * step
}

/// Pieces of `total`, in multiples of `step`, that are as few as with `most` and more even.
fn even_out(total: u64, most: u32, step: u32) -> u32 {
    (total.div_ceil(total.div_ceil(most.into())) as u32).next_multiple_of(step).min(most)
}

impl Plan {
    pub fn choose(job: &Job) -> Result<Self> {
        let side = |rows, lines, len| Side { rows, lines, len, element: job.element_bytes };
        let source = side(job.source, job.rows, job.columns);
        let target = side(job.target, job.columns, job.rows);
        if let Some(matrices) = whole_matrices(source, target, job.count) {
            Self::batch(source, target, job.count, matrices)
        } else if job.source == job.target {
            Tiling::square(source).plan(Kernel::Swap, job.count)
        } else if target.line_bytes() <= 2 * SHORT_BYTES
            && target.len <= 256
            && target.len < source.len
        {
            Tiling::whole_lines(target, source, false).plan(Kernel::Scatter, job.count)
        } else if source.line_bytes() <= SHORT_BYTES && source.len <= 128 {
            Tiling::whole_lines(source, target, true).plan(Kernel::Gather, job.count)
        } else {
            Tiling::cut_lines(source, target).plan(Kernel::Gather, job.count)
        }
    }

    fn batch(near: Side, far: Side, count: u64, matrices: u32) -> Result<Self> {
        let (rows, columns) = (near.lines as u32, near.len as u32);
        let pass = Pass {
            far: far.cut(rows),
            tile_matrices: matrices,
            ..pass(near, far, count, [rows, columns])
        };
        Self::new(
            Kernel::Batch,
            pass,
            batch_bytes(near, far, matrices),
            count.div_ceil(matrices.into()),
        )
    }

    fn new(kernel: Kernel, pass: Pass, bytes: u32, blocks: u64) -> Result<Self> {
        require(blocks < 1 << 31, || {
            format!("cannot transpose {blocks} tiles at once; split the work into under 2^31")
        })?;
        let threads = bytes.div_ceil(TURNS * WORD).next_multiple_of(WARP_SIZE);
        let images = if matches!(kernel, Kernel::Swap) { 2 } else { 1 };
        let block = Block {
            kernel: kernel as usize,
            threads,
            shared_bytes: images * threads * TURNS * WORD,
        };
        Ok(Self { pass, block, blocks: blocks as u32 })
    }
}

/// What all kernels need, for tiles of `[lines, len]`.
fn pass(near: Side, far: Side, count: u64, [lines, len]: [u32; 2]) -> Pass {
    let cut = near.cut(len);
    let lane_stride = cut.image_pitch.value * WORD.div_ceil(near.element);
    Pass {
        near: cut,
        far: Lines { address: far.rows.address, pitch: far.rows.pitch, ..Lines::default() },
        matrices: count,
        lines: near.lines,
        len: near.len,
        tile_lines: Divisor::new(lines),
        tile_len: Divisor::new(len),
        swizzle: Swizzle::new(lane_stride, near.element, IMAGE_BYTES),
        ..Pass::default()
    }
}

/// The words of some whole matrices on the side that has more, in bytes.
fn batch_bytes(near: Side, far: Side, matrices: u32) -> u32 {
    let bytes = |side: Side| side.image_bytes(matrices * side.lines as u32, side.len as u32);
    bytes(near).max(bytes(far))
}

/// How many matrices a tile holds, if they are so small that a tile each would be too little work.
fn whole_matrices(near: Side, far: Side, count: u64) -> Option<u32> {
    let fits = |matrices| batch_bytes(near, far, matrices) <= IMAGE_BYTES;
    let bytes = near.lines * near.line_bytes();
    let small = bytes <= (IMAGE_BYTES / 2).into() && !(bytes >= 4096 && far.is_aligned(SECTOR));
    let most = || count.min(u64::from(IMAGE_BYTES) / bytes);
    (small && fits(1)).then(|| largest(1, most(), fits))
}

/// Tiles of a matrix.
#[derive(Clone, Copy)]
struct Tiling {
    near: Side,
    far: Side,
    lines: u32,
    len: u32,
    /// Whether each tile's share of a far line starts a sector.
    skewed: bool,
}

impl Tiling {
    fn halo(self) -> u32 {
        if self.skewed { SECTOR / self.near.element - 1 } else { 0 }
    }

    fn far_words(self) -> u32 {
        let whole = self.skewed || self.far.is_aligned(WORD);
        let ragged = if whole { 0 } else { WORD - self.near.element };
        (self.lines * self.near.element + ragged).div_ceil(WORD)
    }

    /// The words of a tile on the side that has more, in bytes.
    fn bytes(self) -> u32 {
        let near = self.near.image_bytes(self.lines + self.halo(), self.len);
        near.max(self.len * self.far_words() * WORD)
    }

    fn fits(self) -> bool {
        self.bytes() <= IMAGE_BYTES
    }

    /// As many whole near lines as fit, so that a tile is one run of memory.
    fn whole_lines(near: Side, far: Side, writes_far: bool) -> Self {
        let skewed = writes_far && !far.is_aligned(SECTOR);
        let with = |lines| Self { near, far, lines, len: near.len as u32, skewed };
        let steps = [FAR_BYTES, LINE, SECTOR].map(|bytes| bytes / near.element);
        let step = steps.into_iter().find(|&step| with(step).fits()).unwrap_or(steps[2]);
        let total = near.lines + u64::from(with(0).halo());
        with(even_out(total, largest(step, total, |lines| with(lines).fits()), step))
    }

    /// Shares of the far lines that a warp writes at once, and as much of each near line as fits.
    fn cut_lines(near: Side, far: Side) -> Self {
        let (element, skewed) = (near.element, !far.is_aligned(SECTOR));
        let lines = FAR_BYTES / element.max(2);
        let with = |len| Self { near, far, lines, len, skewed };
        let step = if near.is_aligned(SECTOR) { SECTOR } else { WORD }.div_ceil(element);
        with(even_out(near.len, largest(step, near.len, |len| with(len).fits()), step))
    }

    /// Square tiles, of which a block holds two.
    fn square(side: Side) -> Self {
        let with = |len| Self { near: side, far: side, lines: len, len, skewed: false };
        let step = if side.is_aligned(LINE) { LINE } else { SECTOR } / side.element;
        with(largest(step, side.len.min(256), |len| with(len).fits()))
    }

    fn plan(self, kernel: Kernel, count: u64) -> Result<Plan> {
        let Self { near, far, lines, len, skewed } = self;
        let down = (near.lines + u64::from(self.halo())).div_ceil(lines.into());
        let across = near.len.div_ceil(len.into());
        let (across, down_first) = match kernel {
            Kernel::Swap => (across / 2 + 1, false),
            _ => (across, down <= TILES_IN_CACHE.max(across)),
        };
        let pass = Pass {
            tiles_down: down as u32,
            tiles_across: across as u32,
            down_first,
            far_alignment: if skewed { SECTOR } else { WORD },
            halo: self.halo(),
            far_words: Divisor::new(self.far_words()),
            ..pass(near, far, count, [lines, len])
        };
        Plan::new(kernel, pass, self.bytes(), count * down * across)
    }
}
