//! A model as the host plans and launches it.

use std::marker::PhantomData;
use std::sync::Arc;

use perennial_kernels::ExportedStencil;
use perennial_kernels::contract::stencil::{self as engine, Outline};

use super::cpu::row::{Rows, Typed};
use crate::machine::{self, Program};

/// The instructions of a light or a heavy model that was built without PTX, and so runs only in the
/// simulator.
const ASSUMED_INSTRUCTIONS: [u32; 2] = [29, 1000];

/// All of these are of one model, on which the engines' safety rests.
pub struct Description {
    pub outline: Outline,
    /// Its kernels are in the order of [`engine::Kernel`].
    pub program: Program,
    /// About how many instructions a cell's step takes.
    pub step_instructions: u32,
    pub row: Arc<dyn Rows>,
    /// The words of a cell that its neighbours may read.
    pub shown: Vec<u32>,
}

impl Description {
    /// That of a model in Rust.
    pub fn of<M: ExportedStencil<D>, const D: usize>() -> Self {
        let assumed = ASSUMED_INSTRUCTIONS[usize::from(Outline::of::<M, D>().is_heavy())];
        Self {
            outline: Outline::of::<M, D>(),
            program: machine::program!(
                M::NAME, M::PTX, [M, D], engine:
                team, split, resident, stream, fine, coarse, march, direct, gather, observe
            ),
            step_instructions: M::PTX.last().map_or(assumed, |ptx| ptx.step_instructions),
            row: Arc::new(Typed::<M, D>(PhantomData)),
            shown: (0..Outline::of::<M, D>().words() as u32).filter(|_| M::RADIUS > 0).collect(),
        }
    }
}
