//! What rustc is told for every crate of a GPU build, `core` included.

pub const TARGET: &str = "nvptx64-nvidia-cuda";

pub const ALL: [&str; 14] = [
    // Later GPUs would get the same instructions, so the builder only changes the header for them.
    "-Ctarget-cpu=sm_75",
    "-Ctarget-feature=+ptx74",
    // The host's build shows the warnings.
    "-Awarnings",
    // With `debug_assertions`, `core` would check the engines' unsafe code in every step.
    "-Zub-checks=no",
    // This pass clones a barrier that stands between two tests of one condition.
    "-Zmir-enable-passes=-JumpThreading",
    // LLVM clones no barrier, but rustc does not tell it that a call may hold one. These two passes
    // clone calls before they are inlined, and the later ones find none left but `inline(never)`.
    "-Cllvm-args=-simplifycfg-max-small-block-size=0",
    "-Cllvm-args=-opt-disable=callsite-splitting",
    "-Zcross-crate-inline-threshold=always",
    // A call forces a cell out of registers, and keeps a team's warp from shedding others' work.
    "-Cllvm-args=-inline-threshold=100000",
    // That holds for a call in a rare branch too.
    "-Cllvm-args=-cold-callsite-rel-freq=0",
    // So does a loop over a cell's words.
    "-Cllvm-args=-unroll-threshold=6000",
    // And so do loops over neighbours. `a..=b` ends by a flag. The first option lets LLVM follow that
    // through a long body, and the second keeps the loop's two exits apart so that it counts the trips.
    "-Cllvm-args=-max-jump-threading-live-blocks=1000",
    "-Cllvm-args=-simplifycfg-branch-fold-threshold=0",
    // This moves a score's arithmetic behind its `then_some`, from where none of it can leave a loop.
    "-Cllvm-args=-instcombine-code-sinking=false",
];
