//! One round straight from memory, with a thread for each cell. It suits every model and field, and
//! is the choice for cells too large or too heavy to gain from tiles.

use super::Arguments;
use super::window::Window;
use crate::Stencil;
use crate::block::Transpose;
use crate::grid::status::{self, Watch};
use crate::platform::thread;
use crate::storage::Place;

/// The kernel.
///
/// # Safety
/// The pass has one round. Blocks are whole warps and have this kernel's shared memory, and there
/// are just enough of them. The addresses are as `Pass` describes them, for this launch alone.
#[inline(always)]
pub unsafe fn direct<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    let Arguments { pass, world, .. } = arguments;
    let first = u64::from(thread::block_idx_x()) * u64::from(thread::block_dim_x());
    let (index, cells) = (first + u64::from(thread::thread_idx_x()), world.space.cells());
    let span = |address| Transpose::<M::Cell>::span(address, first as i64, 0..cells as i64);
    let (colours, member_cells) = (world.colours(), world.member_cells().max(1));
    let (member, position) = (index / member_cells, world.position(index % member_cells));
    let rounds = colours.count().max(1);
    let (steps, turn) = (pass.first_round / rounds, pass.first_round % rounds);

    // SAFETY: the whole block loads and stores, each thread its own cell, and nobody writes the
    // source. A thread that looks around has a cell, and so a member and a position.
    unsafe {
        let watch = Watch::start(pass.status, pass.timeout_nanoseconds);
        let staging = Transpose::<M::Cell>::at(status::SHARED_BYTES).0;
        let mut cell = staging.load_span(&span(pass.source));
        if index < cells && colours.of(position) == turn {
            let (model, member_cells) = arguments.member(member);
            let site = world.site(member, position, pass.slice_step + u64::from(steps));
            let mut room = Window::room();
            let mut window = Window::of_one_cell::<M, D>(&mut room);
            world.look(&mut window, model, member_cells, position);
            let local = model.local(&cell, site);
            model.step(&mut cell, local, window.near([0; 3]), site);
            if !model.is_valid(&cell) {
                watch.report_invalid(steps, index);
            }
        }
        staging.store_span(&span(pass.target), &cell);
    }
}
