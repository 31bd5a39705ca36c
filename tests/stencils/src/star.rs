//! Models of whole words that read few of their neighbours, as most real ones do.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::{Near, Site, Stencil, export_stencil};

use crate::mixer::absorb_place;

/// A cell of `WORDS` words that shows the first `SEEN`, and has no local half. It sees along its axes
/// and one diagonal, and also at an offset that depends on its state if it `WANDERS`. Its last word
/// never changes, unless it `REMEMBERS` the first, as in a leapfrog scheme.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Star<
    const D: usize,
    const RADIUS: usize,
    const WORDS: usize,
    const SEEN: usize,
    const STAGES: usize,
    const WANDERS: bool,
    const REMEMBERS: bool = false,
>(pub [u32; WORDS]);

impl<
    const D: usize,
    const RADIUS: usize,
    const WORDS: usize,
    const SEEN: usize,
    const STAGES: usize,
    const WANDERS: bool,
    const REMEMBERS: bool,
> Stencil<D> for Star<D, RADIUS, WORDS, SEEN, STAGES, WANDERS, REMEMBERS>
{
    type Cell = [u32; WORDS];
    type Visible = [u32; SEEN];
    type Local = ();
    const RADIUS: usize = RADIUS;
    const STAGES: usize = STAGES;

    fn show(&self, cell: &Self::Cell) -> Self::Visible {
        core::array::from_fn(|word| cell[word])
    }

    #[inline(always)]
    fn step(&self, cell: &mut Self::Cell, (): (), near: Near<Self::Visible, D>, site: Site<D>) {
        let (reach, mut state) = (RADIUS as isize, absorb_place(site.step(), site) as u32);
        let mut take = |word: u32| state = (state.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b9);
        for axis in 0..D {
            for offset in -reach..reach + 1 {
                let seen =
                    &near[core::array::from_fn(|other| if other == axis { offset } else { 0 })];
                take(seen[(axis + (offset + reach) as usize) % SEEN]);
            }
        }
        near[core::array::from_fn(|axis| if axis == 1 { reach } else { -reach })]
            .iter()
            .for_each(|&word| take(word));
        if WANDERS {
            let offset = |axis: usize| {
                ((cell[0] >> (8 * axis)) as usize % (2 * RADIUS + 1)) as isize - reach
            };
            take(near[core::array::from_fn(offset)][SEEN - 1]);
        }
        let before = *cell;
        for word in 0..WORDS.max(2) - 1 {
            cell[word] = (before[(word + 1) % WORDS] ^ self.0[word])
                .wrapping_add(state.rotate_left(word as u32));
        }
        if REMEMBERS {
            cell[WORDS - 1] = before[0];
        }
    }
}

// Between them: each kernel that the mixers lack, the largest radius and the most that is visible.
pub type Flow = Star<2, 1, 9, 9, 2, false>;
pub type Wanderer = Star<2, 2, 3, 2, 1, true>;
pub type Heavy = Star<2, 1, 21, 1, 2, false>;
pub type Yee = Star<3, 1, 6, 6, 2, false>;
pub type Wave = Star<3, 2, 2, 1, 1, false, true>;
pub type WidePlane = Star<2, 8, 1, 1, 1, false>;
pub type WideSolid = Star<3, 8, 2, 1, 1, false>;
pub type LargeSolid = Star<3, 1, 64, 64, 1, false>;

export_stencil!(flow: Flow);
export_stencil!(wanderer: Wanderer);
export_stencil!(heavy: Heavy);
export_stencil!(yee: Yee);
export_stencil!(wave: Wave);
export_stencil!(wide_plane: WidePlane);
export_stencil!(wide_solid: WideSolid);
export_stencil!(large_solid: LargeSolid);
