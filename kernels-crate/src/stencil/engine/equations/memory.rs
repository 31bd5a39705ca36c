//! The kernels that work on cells where they lie in memory.

use core::array;

use super::super::space::narrow;
use super::super::{MEMBERS, gather::gather_in, observe::reduce};
use super::cell::Cell;
use super::{Arguments, part, port};
use crate::platform::hole::Hole;
use crate::platform::{compiler, thread};
use crate::stencil::MAX_OBSERVABLES;

/// One round, with a thread for each cell, or for several along the first axis.
///
/// Its blocks may start while the last round's are still running, which is 5% faster (`niederer`, H100). So
/// the source is not frozen for the whole launch, and only a mask may be read as if it were.
///
/// # Safety
/// As for a stencil's [`direct`](super::super::direct()), and the hole is filled for this kernel.
#[inline(always)]
pub unsafe fn direct<const D: usize>(arguments: &Arguments<'_, D>, hole: Hole<'_>) {
    let (Arguments { pass, world, .. }, first) = (arguments, 3 - D);
    let cuts = &pass.tiling.cuts;
    // Before any thread can return, so that the end of this launch implies that of the last.
    thread::follow_last_launch();
    // SAFETY: the whole block is here.
    let mut cell = unsafe { Cell::begin(arguments, hole) };
    let tile = pass.tiling.tile::<D>(pass.alternating_tile(cell.model.stages));
    let seat = pass.tiling.seat::<D>(thread::thread_idx_x());
    let start = |axis: usize| {
        narrow::<D>(cuts[axis].start + u64::from(tile[axis]) * u64::from(cuts[axis].owned))
    };
    let place = |axis: usize| narrow::<D>(start(axis) + u64::from(seat[axis]));
    let limit = |axis: usize| narrow::<D>(cuts[axis].end);
    if !(first..4)
        .fold(seat[MEMBERS] < cuts[MEMBERS].threads, |all, axis| all & (place(axis) < limit(axis)))
    {
        return;
    }

    let (mut position, clock): ([u64; 3], _) =
        (array::from_fn(place), cell.clock(pass.first_round));
    let end = narrow::<D>(start(first) + u64::from(cuts[first].owned)).min(limit(first));
    // Words that no neighbour sees stay where the chain of passes will end, so that less of L2 holds the field.
    let home = if pass.ends_in_source { pass.source } else { pass.target };
    cell.set_time(clock);
    let mut index = world.index(place(MEMBERS), position);
    let stride = world.index(0, array::from_fn(|axis| u64::from(axis == first)));
    loop {
        // SAFETY: the cell is in the field.
        unsafe { cell.look_at(index, position) };
        let of = |copy: u64| arguments.cells(copy).from(index).word(0);
        cell.hole.give::<{ port::TARGET }>(of(pass.target));
        cell.hole.give::<{ port::HIDDEN_SOURCE }>(of(if pass.is_chained[0] {
            home
        } else {
            pass.source
        }));
        cell.hole.give::<{ port::HIDDEN_TARGET }>(of(home));
        // SAFETY: the cell is in the field and is this thread's alone, and a sight stays within its member.
        if !unsafe { cell.step() } {
            cell.report(clock.steps, || index);
        }
        position[first] =
            narrow::<D>(compiler::afresh(position[first]) + u64::from(cuts[first].threads));
        index = compiler::afresh(index) + stride * u64::from(cuts[first].threads);
        // The assembler then sees that a heavy cell has no loop to keep values for.
        if !cell.model.is_light() || position[first] >= end {
            break;
        }
    }
}

/// Writes one frame.
///
/// # Safety
/// As for a stencil's [`gather`](super::super::gather()), and the hole is filled for this kernel.
#[inline(always)]
pub unsafe fn gather<const D: usize>(arguments: &Arguments<'_, D>, hole: Hole<'_>) {
    // SAFETY: the caller's facts.
    unsafe { gather_in(arguments, Cell::begin(arguments, hole).model.word_bytes) }
}

/// Reduces the observables.
///
/// # Safety
/// As for a stencil's [`observe`](super::super::observe()), and the hole is filled for this kernel.
#[inline(always)]
pub unsafe fn observe<const D: usize>(arguments: &Arguments<'_, D>, hole: Hole<'_>) {
    let world = &arguments.world;
    // SAFETY: the caller's facts, and `reduce` names only cells of the source.
    unsafe {
        let mut cell = Cell::begin(arguments, hole);
        let count = cell.model.observables;
        cell.set_time(cell.clock(0));
        reduce(
            arguments,
            [count, MAX_OBSERVABLES],
            #[inline(always)]
            |(member, batch), indices, totals| {
                cell.hole.give::<{ port::SLOT }>(batch as u64);
                let count = count - batch * MAX_OBSERVABLES;
                for index in indices {
                    let index = compiler::afresh(index);
                    cell.look_at(member * world.member_cells() + index, world.position(index));
                    cell.hole.run::<{ part::STEP }>();
                    totals.add(
                        MAX_OBSERVABLES,
                        &array::from_fn(|quantity| match quantity < count {
                            true => f64::from_bits(cell.choose::<{ part::PICK }>(quantity as u32)),
                            false => 0.0,
                        }),
                    );
                }
            },
        );
    }
}
