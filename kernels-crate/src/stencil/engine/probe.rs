//! Learning from the compiler what a model's step costs, what it reads, and whether it can fail.

use core::cell::Cell;
use core::slice;

use bytemuck::Zeroable;

use super::{Arguments, model};
use crate::platform::compiler;
use crate::platform::lazy::Source;
use crate::{Near, Site, Stencil};

/// Parameters and a site of which nothing is known.
///
/// # Safety
/// This is only compiled, and never run.
#[inline(always)]
unsafe fn setting<'a, M: Stencil<D>, const D: usize>(
    arguments: &'a Arguments<'_, M, D>,
) -> (&'a M, Site<'a, D>) {
    let Arguments { pass, world, .. } = arguments;
    // SAFETY: the caller's fact.
    let (model, [member, plane, row, column, stage]) =
        unsafe { (&*(pass.models as *const M), *(pass.mailboxes as *const [u64; 5])) };
    let site = world.site(member, [plane, row, column], pass.slice_step);
    (model, site.in_stage(stage as usize % M::STAGES))
}

/// Steps a cell in that setting. Its neighbours are whatever lies at an address. Returns it, and whether it is then
/// valid.
///
/// # Safety
/// This is only compiled, and never run.
#[inline(always)]
pub(super) unsafe fn specimen<M: Stencil<D>, const D: usize>(
    arguments: &Arguments<'_, M, D>,
    mut cell: M::Cell,
    others: u64,
) -> (M::Cell, bool) {
    // SAFETY: the caller's fact.
    unsafe {
        let (model, site) = setting(arguments);
        let around = (2 * M::RADIUS + 1).pow(D as u32);
        let shown = slice::from_raw_parts(others as *const M::Visible, around);
        let local = model::local(model, &cell, site);
        model::step(model, &mut cell, local, Near::new(shown, M::RADIUS), site);
        (cell, model.is_valid(&cell))
    }
}

/// Whether a step that returns at a site returns there for all values, as when it can only miss the
/// end of a table. If so, cells that have fallen behind need not be kept from moving, which saves a
/// fifth of the lightest steps.
#[inline(always)]
pub(super) fn takes_any_values<M: Stencil<D>, const D: usize>(
    arguments: &Arguments<'_, M, D>,
) -> bool {
    let Arguments { pass, model, .. } = arguments;
    // SAFETY: neither is ever run.
    unsafe {
        compiler::is_harmless(
            #[inline(always)]
            || _ = model.show(&specimen(arguments, *(pass.source as *const _), pass.target).0),
            #[inline(always)]
            || _ = model.show(&specimen(arguments, *(pass.target as *const _), pass.source).0),
        )
    }
}

/// Whether `show` cannot fail on any cell. If so, a neighbour may pass it words that are out of date,
/// where they do not change what it shows.
#[inline(always)]
pub(super) fn shows_any_values<M: Stencil<D>, const D: usize>(
    arguments: &Arguments<'_, M, D>,
) -> bool {
    compiler::is_harmless(
        || {},
        // SAFETY: this is never run.
        || _ = model::show(&arguments.model, unsafe { &*(arguments.pass.source as *const _) }),
    )
}

/// A step on zeros, of which only its checks remain. If the model [`takes_any_values`], the real
/// step then has none, and those of several cells become one block of code.
#[inline(always)]
pub(super) fn rehearse<M: Stencil<D>, const D: usize>(model: &M, site: Site<'_, D>) {
    let mut cell = M::Cell::zeroed();
    let local = model::local(model, &cell, site);
    // SAFETY: the source reads nothing.
    unsafe {
        model::look::<M, D, _>(
            #[inline(always)]
            |_| Source::Value(M::Visible::zeroed()),
            #[inline(always)]
            |near| model::step(model, &mut cell, local, near, site),
        );
    }
}

/// Whether, of the furthest plane ahead, a step is known to see only the cell in line with its own.
#[inline(always)]
pub(super) fn looks_straight_ahead<M: Stencil<D>, const D: usize>(
    arguments: &Arguments<'_, M, D>,
) -> bool {
    let [is_straight] = compiler::prove(
        #[inline(always)]
        // SAFETY: this is never run.
        |unknown| unsafe {
            let ((model, site), is_straight) = (setting(arguments), Cell::new(true));
            let mut cell = *(unknown as *const M::Cell);
            let local = model::local(model, &cell, site);
            model::look::<M, D, _>(
                #[inline(always)]
                |offset| {
                    let is_aside = offset[2] != 0 || D == 3 && offset[1] != 0;
                    let is_furthest = offset[3 - D] == M::RADIUS as i32;
                    is_straight.set(is_straight.get() & !(is_aside & is_furthest));
                    let apart = (offset[0] * 17 + offset[1]) * 17 + offset[2];
                    Source::Value(
                        *(arguments.pass.source as *const M::Visible).offset(apart as isize),
                    )
                },
                #[inline(always)]
                |near| model::step(model, &mut cell, local, near, site),
            );
            [is_straight.get()]
        },
    );
    is_straight
}

/// An entry point that holds one step and nothing else, for the builder to count its instructions.
///
/// # Safety
/// It is never launched.
#[inline(always)]
pub unsafe fn weigh<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    let pass = &arguments.pass;
    // SAFETY: this is never run.
    unsafe {
        *(pass.status as *mut (M::Cell, bool)) =
            specimen(arguments, *(pass.source as *const _), pass.target);
    }
}
