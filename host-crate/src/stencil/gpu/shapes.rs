//! The ways to cut a field that are worth an estimate, for each kernel.

use std::iter;

use perennial_kernels::contract::equations::Stack;
use perennial_kernels::contract::platform::WARP_SIZE;
use perennial_kernels::contract::stencil::{Cut, MEMBERS, Outline, Patch, Space, Tiling};

/// 1, 2, 3, 4, 6, 8, 12 and so on, and then `most`.
pub fn ladder(most: u32) -> impl Iterator<Item = u32> + Clone {
    let next = |&rung: &u32| Some(rung + (1 << rung.ilog2() >> 1).max(1));
    iter::successors(Some(1), next).take_while(move |&rung| rung < most).chain([most])
}

/// Boxes of at most `threads` cells within the field. Its first axis takes what the others leave, and
/// if a box holds a whole member, further members take the rest.
fn boxes(model: &Outline, space: &Space, threads: u32) -> impl Iterator<Item = [u32; 4]> {
    let (first, space) = (3 - model.dimensions, *space);
    let sides = move |axis: usize, room: u32| {
        let most = space.extent(axis).min(room.into()) as u32;
        ladder(most).filter(move |&side| axis > first || side == most)
    };
    sides(2, threads).flat_map(move |length| {
        sides(1, threads / length).flat_map(move |rows| {
            sides(0, threads / length / rows).map(move |planes| {
                let is_whole = [planes, rows, length].map(u64::from) == space.shape;
                [
                    planes,
                    rows,
                    length,
                    if is_whole { threads / (planes * rows * length) } else { 1 },
                ]
            })
        })
    })
}

/// Tiles with a thread for each cell that they own, and a halo.
pub fn resident(model: &Outline, space: &Space, threads: u32, members: u32) -> Vec<Tiling> {
    let tiling = |sides: [u32; 4]| {
        Tiling::new(1, |axis| {
            let (extent, side) = (space.extent(axis), sides[axis]);
            match axis {
                MEMBERS => Cut::owning(extent, side.min(members), side, 0),
                _ if extent <= side.into() => Cut::owning(extent, side, side, 0),
                _ => Cut::owning(extent, side, side, model.radius),
            }
        })
    };
    boxes(model, space, threads).filter_map(tiling).collect()
}

/// Tiles with no margins, whose threads each take `turns` cells along the first axis.
pub fn direct(model: &Outline, space: &Space, threads: u32, turns: u32) -> Vec<Tiling> {
    let tiling = |sides: [u32; 4]| {
        Tiling::new(1, |axis| {
            let turns = if axis + model.dimensions == 3 { turns } else { 1 };
            Cut::owning(space.extent(axis), sides[axis] * turns, sides[axis], 0)
        })
    };
    boxes(model, space, threads).filter_map(tiling).collect()
}

/// A tiling for each of these lengths of a time block that leaves a tile something to own. Tiles
/// without margins have just the one, which never ends.
fn time_blocks(
    lengths: impl Iterator<Item = u32>,
    tiling: impl Fn(u32) -> Option<Tiling>,
) -> impl Iterator<Item = Tiling> {
    let endless = tiling(u32::MAX);
    lengths.take_while(move |_| endless.is_none()).map_while(tiling).chain(endless)
}

/// Tiles with a thread for each cell that they hold.
pub fn streaming(model: &Outline, space: &Space, threads: u32) -> Vec<Tiling> {
    let tilings = |sides: [u32; 4]| {
        time_blocks(ladder(64), move |rounds| {
            Tiling::new(rounds, |axis| match axis {
                MEMBERS => Cut::owning(space.members, sides[axis], sides[axis], 0),
                _ => {
                    let margin = rounds.saturating_mul(model.radii()[axis]);
                    Cut::holding(space.shape[axis], 1, sides[axis], margin, 1)
                }
            })
        })
    };
    boxes(model, space, threads).flat_map(tilings).collect()
}

/// Tiles with a patch in each thread.
pub fn tiled(model: &Outline, space: &Space, patch: &Patch) -> Vec<Tiling> {
    let warps = patch.most_threads() / WARP_SIZE;
    let blocks = (1..=if model.dimensions > 2 { warps } else { 1 })
        .flat_map(|planes| (1..=warps / planes).map(move |rows| [planes, rows, WARP_SIZE]));
    blocks
        .flat_map(|threads| time_blocks(1.., move |rounds| patch.tiling(space, threads, rounds)))
        .collect()
}

/// Tiles with a stack in each thread.
pub fn stacked(space: &Space) -> Vec<Tiling> {
    let down = |across: u32| (1..=Stack::THREADS / across).map(move |down| [down, across]);
    let blocks = [WARP_SIZE, 3 * WARP_SIZE / 2, Stack::WIDTH].into_iter().flat_map(down);
    blocks
        .flat_map(|stacks| time_blocks(1.., move |rounds| Stack::tiling(space, stacks, rounds)))
        .collect()
}

/// Tiles that march for so many `rounds`, with `warps`, along stretches of `len` planes, or
/// along what those leave.
pub fn marching(
    model: &Outline,
    space: &Space,
    patch: &Patch,
    [rounds, warps, len]: [u32; 3],
) -> Option<Tiling> {
    let threads =
        if model.dimensions == 3 { [len, warps, WARP_SIZE] } else { [1, len, warps * WARP_SIZE] };
    patch.tiling(space, threads, rounds)
}
