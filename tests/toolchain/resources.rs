//! What the kernels take of a GPU.

use std::path::Path;

use perennial_build::contract::library_compiler;
use perennial_build::{Compiler, Report};
use perennial_workloads::probe::OPERATIONS;

use crate::scratch::Scratch;
use crate::{library, module, ptxas, target_dir, traps, workloads, workspace};

/// The kernels that may spill on sm_90, and by how many bytes. The cascade gains more from further
/// warps than its spills cost, and its descent spills what it needs only between passes.
const SPILLS: [(&str, u32); 2] = [("cascade_", 40), ("greedy_", 464)];

/// Any warning of the assembler fails the test.
fn report(package: &str, folder: &str) -> Report {
    let compiler = Compiler::new(package, workspace().join(folder), library(), target_dir());
    let strict = Path::new(env!("CARGO_MANIFEST_DIR")).join("toolchain/strict-ptxas");
    module(compiler, "sm_90").report(strict).unwrap()
}

#[test]
#[ignore = "needs rust-src and ptxas: run `cargo xtask test`"]
fn no_shipped_kernel_starts_to_spill() {
    let shipped = report("perennial-workloads", "workloads/kernels");
    let heart = report("perennial-hand-tuned", "benches/hand-tuned");
    let transposes =
        module(library_compiler(library(), target_dir()), "sm_90").report(ptxas()).unwrap();
    assert!(
        shipped.kernels.len() > 50 && heart.kernels.len() > 8 && transposes.kernels.len() == 20
    );
    for kernel in [shipped, heart, transposes].iter().flat_map(|report| &report.kernels) {
        let allowed = SPILLS
            .iter()
            .find(|(start, _)| kernel.name.starts_with(start))
            .map_or(0, |spill| spill.1);
        assert!(
            kernel.spill_bytes <= allowed && kernel.occupancy.active_blocks() > 0,
            "{kernel:?}"
        );
    }
}

#[test]
#[ignore = "needs rust-src and ptxas: run `cargo xtask test`"]
fn a_cap_on_registers_holds_and_its_spills_are_named() {
    let report = report("perennial-test-models", "tests/kernels");
    let capped = report.kernels.iter().find(|kernel| kernel.name == "capped__threads").unwrap();
    assert!(capped.occupancy.demand().registers <= 32 && capped.local_bytes > 0, "{capped:?}");
    let warning = format!("`capped__threads` spills {} bytes", capped.spill_bytes);
    assert!(report.warnings().iter().any(|line| line.starts_with(&warning)));
    assert!(report.to_string().contains("\ncapped__threads "));
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn the_probes_chains_are_not_folded() {
    let ptx = workloads("sm_90");
    for (name, chains) in [("latency__threads", 1), ("throughput__threads", 4)] {
        let count = |opcode| traps::count(traps::entry(&ptx, name), opcode);
        assert_eq!(count("bar.sync"), 1 + 4 * OPERATIONS.len(), "a barrier was cloned");
        assert_eq!(count("mul.lo.s64"), 0, "a chain was widened");
        for opcode in [
            "add.rn.f32",
            "mul.rn.f32",
            "fma.rn.f32",
            "add.rn.f64",
            "fma.rn.f64",
            "add.s32",
            "mul.lo.s32",
            "mad.lo.s32",
        ] {
            assert!(count(opcode) >= chains * (64 + 192), "{opcode} in {name}");
        }
    }
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn nested_inclusive_loops_over_neighbours_need_no_local_memory() {
    let scratch = Scratch::new();
    scratch.model(
        "use perennial_kernels::{Near, Site, Stencil};
        fn work(_: &[u32]) -> u32 { 0 }
        impl Stencil<2> for Model {
            type Cell = [f32; 2];
            type Visible = [f32; 2];
            type Local = ();
            const RADIUS: usize = 1;
            fn show(&self, cell: &[f32; 2]) -> [f32; 2] { *cell }
            #[inline(always)]
            fn step(&self, cell: &mut [f32; 2], _: (), near: Near<[f32; 2], 2>, _: Site<2>) {
                for part in 0..=1 {
                    for row in -1..=1 {
                        for column in -1..=1 {
                            if row == 0 && column == 0 { continue; }
                            cell[part] += near[[row, column]][part];
                        }
                    }
                }
            }
        }
        perennial_kernels::export_stencil!(nest: Model);",
    );
    let ptx = scratch.ptx_of("nest", &mut scratch.cargo("check"));
    for engine in ["direct", "fine", "coarse", "resident", "stream"] {
        assert!(!traps::entry(&ptx, &format!("nest__{engine}")).contains(".local"), "{engine}");
    }
}

/// Such a word is read from the copy that is being written, and so not through the read-only cache.
#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn a_leapfrog_scheme_finds_its_last_values_in_the_other_copy() {
    let ptx = crate::compile("perennial-test-stencils", "tests/stencils", "sm_75");
    let plain_loads = |name| traps::count(traps::entry(&ptx, name), "ld.global.u32");
    assert!(plain_loads("wave__direct") > plain_loads("wide_solid__direct"));
}

/// Neighbours would pass `show` a last value that was never stored.
#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn a_leapfrog_scheme_stores_last_values_on_which_show_may_fail() {
    let scratch = Scratch::new();
    scratch.model(
        "use perennial_kernels::{Near, Site, Stencil};
        fn work(_: &[u32]) -> u32 { 0 }
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub struct Leap<const CHECKS: bool>(u32);
        impl<const CHECKS: bool> Stencil<1> for Leap<CHECKS> {
            type Cell = [u32; 2];
            type Visible = u32;
            type Local = ();
            const RADIUS: usize = 1;
            fn show(&self, &[now, last]: &[u32; 2]) -> u32 {
                assert!(!CHECKS || last > 0);
                now
            }
            fn step(&self, cell: &mut [u32; 2], (): (), near: Near<u32, 1>, _: Site<1>) {
                *cell = [(near[-1] ^ near[1] ^ cell[1]) | 1, cell[0]];
            }
        }
        perennial_kernels::export_stencil!(trusting: Leap<false>);
        perennial_kernels::export_stencil!(checking: Leap<true>);",
    );
    let plain_loads = |name: &str| {
        let ptx = scratch.ptx_of(name, &mut scratch.cargo("check"));
        traps::count(traps::entry(&ptx, &format!("{name}__direct")), "ld.global.u32")
    };
    assert!(plain_loads("trusting") > plain_loads("checking"));
}
