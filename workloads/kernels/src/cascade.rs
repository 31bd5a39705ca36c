//! A threshold cascade from two seeds: a node turns active once enough of its neighbours are.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::descent::{State, Trial};
use perennial_kernels::pool::{Array, Arrays};
use perennial_kernels::{Descent, PairSearch, Table, Tables, export_descent, export_search};

/// Where each node's neighbours start in [`NEIGHBOURS`], and where the last node's end.
pub const OFFSETS: Table<u32> = Table::slot(0);
/// The neighbours of each node in turn.
pub const NEIGHBOURS: Table<u32> = Table::slot(1);

/// How many more of its neighbours must turn active before a node does, or 0 once it has.
const NEEDED: Array<0> = Array;
/// A stack of the active nodes whose neighbours have not been told. It has room for every node.
const UNTOLD: Array<1> = Array;

/// The type of a node's count. The narrowest that holds them all is the fastest.
pub trait Count: Pod + Send + Sync + Into<u32> {
    /// `count`, which fits.
    fn new(count: u32) -> Self;
}

/// Scores a pair of seeds by the nodes that end up active, the seeds included.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Cascade<C>(PhantomData<C>);

/// Makes `seed` active, lets that spread, and counts the nodes that turned.
#[inline(always)]
fn activate<C: Count>(seed: u32, scratch: &mut Arrays<(C, u32)>, tables: &Tables<'_>) -> u32 {
    if scratch.get(NEEDED, seed as usize).into() == 0 {
        return 0;
    }
    scratch.set(NEEDED, seed as usize, C::new(0));
    let (offsets, neighbours) = (tables.get(OFFSETS), tables.get(NEIGHBOURS));
    let (mut next, mut untold, mut turned) = (Some(seed), 0_u32, 1);
    while let Some(node) = next.take().map(|node| node as usize) {
        let around = &neighbours[offsets[node] as usize..offsets[node + 1] as usize];
        for &neighbour in around {
            scratch.prefetch(NEEDED, neighbour as usize);
        }
        for &neighbour in around {
            let needed: u32 = scratch.get(NEEDED, neighbour as usize).into();
            if needed > 0 {
                scratch.set(NEEDED, neighbour as usize, C::new(needed - 1));
            }
            if needed == 1 {
                turned += 1;
                // Most cascades are a chain, which then needs no stack.
                if let Some(waiting) = next.replace(neighbour) {
                    scratch.set(UNTOLD, untold as usize, waiting);
                    untold += 1;
                }
            }
        }
        if next.is_none() && untold > 0 {
            untold -= 1;
            next = Some(scratch.get(UNTOLD, untold as usize));
        }
    }
    turned
}

impl<C: Count> PairSearch for Cascade<C> {
    type Scratch = Arrays<(C, u32)>;
    type First = u32;
    type Score = u32;

    #[inline(always)]
    fn first(&self, seed: u32, scratch: &mut Self::Scratch, tables: &Tables<'_>) -> u32 {
        activate(seed, scratch, tables)
    }

    #[inline(always)]
    fn score(
        &self,
        first: u32,
        [_, second]: [u32; 2],
        scratch: &mut Self::Scratch,
        tables: &Tables<'_>,
    ) -> u32 {
        first + activate(second, scratch, tables)
    }
}

/// Adds pair after pair of seeds, each the one that turns the most further nodes active.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Greedy<C>(PhantomData<C>);

impl<C: Count> Descent for Greedy<C> {
    type Element = ();
    type Scratch = Arrays<(C, u32)>;
    type First = u32;
    type Second = ();
    type Gain = u32;

    #[inline(always)]
    fn first(&self, seed: u32, scratch: &mut Self::Scratch, state: State<'_, ()>) -> u32 {
        activate(seed, scratch, state.tables())
    }

    #[inline(always)]
    fn gain(
        &self,
        trial: Trial<Self>,
        scratch: &mut Self::Scratch,
        state: State<'_, ()>,
    ) -> Option<u32> {
        Some(trial.first + activate(trial.pair[1], scratch, state.tables()))
    }
}

macro_rules! counts {
    ($($name:ident $greedy:ident: $type:ty),+) => {$(
        impl Count for $type {
            #[inline(always)]
            fn new(count: u32) -> Self {
                count as Self
            }
        }

        export_search!($name: Cascade<$type>);
        export_descent!($greedy: Greedy<$type>);
    )+};
}

counts!(cascade_u8 greedy_u8: u8, cascade_u16 greedy_u16: u16, cascade_u32 greedy_u32: u32);
