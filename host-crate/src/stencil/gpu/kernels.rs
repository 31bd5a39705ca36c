//! A model's kernels, and what its step weighs.

use perennial_kernels::ExportedStencil;
use perennial_kernels::stencil::engine;

use crate::machine::{self, Block, Program};

/// The weight of a model that was built without PTX, and so runs only in the simulator.
const ASSUMED_WEIGHT: u32 = 30;
/// The weight of a step that does nothing. The estimates of `cost` were set with it.
const BASE_WEIGHT: u32 = 1;
/// The weight of a function that was not inlined.
const CALL_WEIGHT: u32 = 200;

/// In the order of [`program`].
#[derive(Clone, Copy)]
pub enum Kernel {
    Team,
    Resident,
    Stream,
    Fine,
    Coarse,
    Direct,
    Gather,
    Observe,
}

impl Kernel {
    pub fn block(self, threads: u32, shared_bytes: u32) -> Block {
        Block { kernel: self as usize, threads, shared_bytes }
    }
}

pub fn program<M: ExportedStencil<D>, const D: usize>() -> Program {
    machine::program!(
        M::NAME, M::PTX, [M, D], engine: team, resident, stream, fine, coarse, direct, gather, observe
    )
}

/// About how many instructions a cell's step takes, if it is small enough for tiles.
pub fn weight<M: ExportedStencil<D>, const D: usize>() -> u32 {
    let entry = format!(".entry {}__weigh(", M::NAME);
    let text = M::PTX.last().map(machine::inflate).unwrap_or_default();
    text.split_once(&entry).map_or(ASSUMED_WEIGHT, |(_, rest)| BASE_WEIGHT + weigh(rest))
}

/// Counts the work in the function that `ptx` starts with. Moving data in and out is not the
/// step's, nor is a block that panics, and loops count once.
fn weigh(ptx: &str) -> u32 {
    let function = ptx.split("\n}\n").next().unwrap_or_default();
    let blocks = function.split("\n$L").filter(|block| !block.contains("\texit;"));
    let lines = blocks.flat_map(str::lines);
    let operations = lines.filter_map(|line| line.trim_start().split(['.', ' ', '\t', ';']).next());
    operations
        .map(|operation| match operation {
            "call" => CALL_WEIGHT,
            "ld" | "st" | "mov" | "cvta" | "ret" => 0,
            "div" | "rem" | "sqrt" | "rcp" => 20,
            other => other.starts_with(|first: char| first.is_ascii_lowercase()).into(),
        })
        .sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_first_function_and_its_arithmetic_are_weighed() {
        let ptx = "\t.param .b8 p[8]\n)\n{\n\t.reg .b32 %r<3>;\n\tld.global.b32 %r1, [%rd1];\n\
                   \tadd.rn.f32 %r2, %r1, %r1;\n$L__BB0_1:\n\tdiv.rn.f32 %r2, %r2, %r1;\n\tret;\n\
                   $L__BB0_2:\n\tcall.uni panic;\n\texit;\n}\n\
                   \tadd.rn.f32 %r2, %r1, %r1;";
        assert_eq!(super::weigh(ptx), 21);
    }
}
