//! Learning from the compiler what a model's step costs, and whether it can fail.

use core::slice;

use super::Arguments;
use crate::platform::compiler;
use crate::{Near, Stencil};

/// Steps a cell of which nothing is known, nor of its neighbours, its place or its parameters.
/// Returns it before and after, and whether it is then valid.
///
/// # Safety
/// This is only compiled, and never run.
#[inline(always)]
pub(super) unsafe fn specimen<M: Stencil<D>, const D: usize>(
    arguments: &Arguments<'_, M, D>,
) -> ([M::Cell; 2], bool) {
    let Arguments { pass, world, .. } = arguments;
    // SAFETY: the caller's fact.
    unsafe {
        let (model, mut cell) = (&*(pass.models as *const M), *(pass.source as *const M::Cell));
        let [member, plane, row, column, stage] = *(pass.mailboxes as *const [u64; 5]);
        let site = world.site(member, [plane, row, column], pass.slice_step);
        let site = site.in_stage(stage as usize % M::STAGES);
        let around = (2 * M::RADIUS + 1).pow(D as u32);
        let shown = slice::from_raw_parts(pass.target as *const M::Visible, around);
        let (before, local) = (cell, model.local(&cell, site));
        model.step(&mut cell, local, Near::new(shown, M::RADIUS), site);
        ([before, cell], model.is_valid(&cell))
    }
}

/// Whether a step returns whatever it is given. If so, cells that have fallen behind need not be
/// kept from moving, which saves a fifth of the lightest steps.
#[inline(always)]
pub(super) fn is_total<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) -> bool {
    compiler::is_harmless(
        #[inline(always)]
        || {
            // SAFETY: this is never run.
            let ([_, cell], _) = unsafe { specimen(arguments) };
            arguments.model.show(&cell);
        },
    )
}

/// An entry point that holds one step and nothing else, for the builder to count its instructions.
///
/// # Safety
/// It is never launched.
#[inline(always)]
pub unsafe fn weigh<M: Stencil<D>, const D: usize>(arguments: &Arguments<'_, M, D>) {
    // SAFETY: this is never run.
    unsafe {
        let ([_, cell], is_valid) = specimen(arguments);
        *(arguments.pass.status as *mut (M::Cell, bool)) = (cell, is_valid);
    }
}
