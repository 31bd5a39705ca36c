//! What the host plans for a launch.

use crate::platform::integer::high_product;

/// The bytes that a lane moves at once. 4 reach only 0.81 to 0.95 of a copy, and 16 gain nothing
/// (`transpose-*`, H100).
pub const WORD: u32 = 8;
/// The words of an image that a thread moves. It issues all their loads before it awaits the first.
pub const TURNS: u32 = 8;

/// A divisor that costs a multiplication. It is exact while it times the dividend is under 2^31.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Divisor {
    /// The number itself.
    pub value: u32,
    reciprocal: u32,
}

impl Divisor {
    /// `value` is not zero.
    pub fn new(value: u32) -> Self {
        Self { value, reciprocal: (1 << 31) / value + 1 }
    }

    /// This divisor, or one that always gives 0.
    #[inline(always)]
    pub(super) fn unless(self, infinite: bool) -> Self {
        Self { reciprocal: if infinite { 0 } else { self.reciprocal }, ..self }
    }

    #[inline(always)]
    pub(super) fn divide(self, dividend: u32) -> u32 {
        high_product(2 * dividend, self.reciprocal)
    }
}

/// Permutes each 128-byte row of banks, so that lanes a fixed stride apart meet in no bank.
///
/// Unpermuted, they would use only every g-th byte of a row, where g = gcd(stride, 128), and come
/// back to the same one after lcm(stride, 128) bytes. So the number of such periods before an
/// address goes, by exclusive or, into its bits below g. Consecutive words stay free of conflicts.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Swizzle {
    reciprocal: u32,
    mask: u32,
}

impl Swizzle {
    /// For lanes that are `stride` bytes apart in an image of `image_bytes`, which is under 2^16.
    pub fn new(stride: u32, element_bytes: u32, image_bytes: u32) -> Self {
        let (unit, common) = (element_bytes.max(4), 1 << (stride | 128).trailing_zeros());
        match stride * (128 / common) {
            period if period >= image_bytes => Self::default(),
            period => Self {
                reciprocal: (u64::from(unit) << 32).div_ceil(period.into()) as u32,
                mask: (common - 1) & !(unit - 1),
            },
        }
    }

    /// Where the byte at `offset` of the image is kept.
    #[inline(always)]
    pub(super) fn place(self, offset: u32) -> u32 {
        offset ^ (high_product(offset, self.reciprocal) & self.mask)
    }
}

/// One side's lines in global memory. Each matrix's lines follow those of the one before.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Lines {
    /// Where the first starts.
    pub address: u64,
    /// The bytes from each to the next.
    pub pitch: u64,
    /// The same in an image. It equals `pitch` modulo a word, so that words stay aligned, and no
    /// word holds parts of two lines unless `joined`.
    pub image_pitch: Divisor,
    /// Whether a tile has whole lines with no gaps between them, in memory and in the image.
    pub joined: bool,
}

/// The work of one launch.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pass {
    /// The side that has `lines` lines of `len` elements in each matrix.
    pub near: Lines,
    /// The side that has `len` lines of `lines` elements. Only `batch` needs its image's layout.
    pub far: Lines,
    /// The number of matrices.
    pub matrices: u64,
    /// See `near`.
    pub lines: u64,
    /// See `near`.
    pub len: u64,
    /// The near lines of a tile, not counting its halo. In `batch`, those of a matrix.
    pub tile_lines: Divisor,
    /// Their length.
    pub tile_len: Divisor,
    /// The matrices of a tile in `batch`.
    pub tile_matrices: u32,
    /// The tiles of a matrix from its first near line to its last.
    pub tiles_down: u32,
    /// The tiles along a near line.
    pub tiles_across: u32,
    /// Whether consecutive blocks go down rather than across.
    pub down_first: bool,
    /// A tile's share of each far line is moved back to a multiple of this many bytes.
    pub far_alignment: u32,
    /// The near lines before a tile that its image also holds, so that those shares are whole.
    pub halo: u32,
    /// The words of such a share.
    pub far_words: Divisor,
    /// The image's layout in shared memory.
    pub swizzle: Swizzle,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::banks::conflicts;

    #[test]
    fn divisors_are_exact_within_an_image() {
        for value in (1..600).chain([4095, 4096, 32_767, 32_768, 40_000]) {
            let divisor = Divisor::new(value);
            assert!((0..40_000).all(|x| divisor.divide(x) == x / value), "{value}");
        }
    }

    #[test]
    fn a_swizzle_permutes_rows_and_lanes_meet_in_no_bank() {
        const IMAGE_BYTES: u32 = 40_000;
        for element in [1, 2, 4, 8, 16] {
            let (width, lanes_per_element) = (element.min(WORD), element.div_ceil(WORD));
            for stride in (1..140).map(|count| count * element.max(WORD)) {
                let swizzle = Swizzle::new(stride, element, IMAGE_BYTES);
                for offset in (0..IMAGE_BYTES).step_by(4) {
                    let row = offset / 128 * 128;
                    assert_eq!(swizzle.place(offset), swizzle.place(row) ^ (offset - row));
                }
                for first in (0..3000).step_by(7 * element as usize) {
                    let place = |lane| {
                        let (line, half) = (lane / lanes_per_element, lane % lanes_per_element);
                        swizzle.place(first + line * stride + half * WORD)
                    };
                    assert_eq!(conflicts(width, place), 0, "{element} bytes, {stride} apart");
                }
            }
        }
    }
}
