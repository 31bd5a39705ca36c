//! A pair search: which two masts reach the most houses between them?

use bytemuck::{Pod, Zeroable};
use perennial_kernels::pool::{Array, Arrays};
use perennial_kernels::{PairSearch, Table, Tables, export_search};

/// The first house that each mast reaches, and the one after its last.
pub const REACH: Table<[u32; 2]> = Table::slot(0);

/// 1 for each house that is reached. The library undoes every change to it.
const REACHED: Array<0> = Array;

/// The model, which has no parameters.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Cover;

/// Puts up a mast, and counts the houses that it is the first to reach.
#[inline(always)]
fn put_up(mast: u32, scratch: &mut Arrays<(u8,)>, tables: &Tables) -> u32 {
    let ([start, end], mut gained) = (tables.get(REACH)[mast as usize], 0);
    for house in start as usize..end as usize {
        if scratch.get(REACHED, house) == 0 {
            scratch.set(REACHED, house, 1);
            gained += 1;
        }
    }
    gained
}

impl PairSearch for Cover {
    type Scratch = Arrays<(u8,)>;
    type First = u32;
    type Score = u32;

    #[inline(always)]
    fn first(&self, mast: u32, scratch: &mut Self::Scratch, tables: &Tables) -> u32 {
        put_up(mast, scratch, tables)
    }

    #[inline(always)]
    fn score(
        &self,
        first: u32,
        [_, mast]: [u32; 2],
        scratch: &mut Self::Scratch,
        tables: &Tables,
    ) -> u32 {
        first + put_up(mast, scratch, tables)
    }
}

export_search!(cover: Cover);
