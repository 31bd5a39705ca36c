//! The kernels for equations, once their holes are filled.

use perennial::equations::{Equations, Method, Number, Step, laplacian};
use perennial_build::contract::library_compiler;
use perennial_cardiac::{Membrane, Pulses, Scheme, Tissue};
use perennial_equations::contract::{Listing, Program, fill};
use perennial_kernels::contract::stencil::Kernel;

use crate::{Effort, assemble, finish, library, target_dir, traps};

const KERNELS: [(Kernel, &str); 8] = [
    (Kernel::Team, "team"),
    (Kernel::Resident, "resident"),
    (Kernel::Stream, "stream"),
    (Kernel::Coarse, "coarse"),
    (Kernel::March, "march"),
    (Kernel::Direct, "direct"),
    (Kernel::Gather, "gather"),
    (Kernel::Observe, "observe"),
];

/// The name and the module of each kernel that serves a step.
fn modules<T: Number, const D: usize>(
    step: &Step,
    architecture: &str,
    is_masked: bool,
) -> Vec<(&'static str, String)> {
    let template = finish(library_compiler(library(), target_dir()), architecture);
    let program = Program::new::<T>(step, D).unwrap();
    let outline = program.outline::<D>(is_masked);
    let module = |(kernel, name): (Kernel, &'static str)| {
        (
            name,
            fill(
                &template,
                name,
                kernel.shape(&outline),
                &program,
                &Listing::new(&program, kernel, is_masked),
            ),
        )
    };
    KERNELS.into_iter().filter(|(kernel, _)| kernel.serves(&outline)).map(module).collect()
}

#[test]
#[ignore = "needs rust-src and ptxas: run `cargo xtask test`"]
fn the_plain_cable_is_straight_line_code_that_hardly_spills() {
    let cable = Tissue::cable(
        Membrane::ten_tusscher(),
        (&[4096], 0.25),
        0.154,
        (5, Pulses::new(-52.0, 2.0, Some(400.0))),
    );
    let modules =
        modules::<f64, 1>(&cable.unwrap().step(Scheme::rush_larsen(0.02)).unwrap(), "sm_90", false);
    assert_eq!(modules.len(), 5);
    for (name, ptx) in modules {
        traps::check_engine(traps::entry(&ptx, &format!("equations__{name}")));
        let report = assemble(&ptx, "sm_90", Effort::Full);
        // A streaming tile puts its place aside, outside its rounds.
        let spilled: u32 = report
            .split(" bytes spill stores")
            .next()
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        assert!(spilled <= if name == "stream" { 72 } else { 0 }, "{name}: {report}");
    }
}

#[test]
#[ignore = "needs rust-src and ptxas: run `cargo xtask test`"]
fn a_light_plane_stays_in_registers() {
    let mut equations = Equations::new();
    let [u, v, w] = ["u", "v", "w"].map(|name| equations.state(name, 0.5));
    for [a, b, c] in [[u, v, w], [v, w, u], [w, u, v]] {
        equations.rate(a, 0.3 * laplacian(a) + a * (1.0 - a) - 0.7 * b * c);
    }
    let step = equations.step(0.1).unwrap();
    for modules in [modules::<f64, 2>, modules::<f32, 2>] {
        let modules = modules(&step, "sm_90", false);
        for wanted in ["coarse", "march"] {
            let (name, ptx) = modules.iter().find(|&&(name, _)| name == wanted).unwrap();
            traps::check_engine(traps::entry(ptx, &format!("equations__{name}")));
            let report = assemble(ptx, "sm_90", Effort::Full);
            assert!(report.contains(" 0 bytes spill stores"), "{name}: {report}");
        }
    }
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn a_kernel_that_starts_early_reads_nothing_until_the_last_has_ended() {
    let mut equations = Equations::new();
    let (u, rate) = (equations.state("u", 0.5), equations.parameter("rate", 2.0).varying());
    equations.rate(u, 0.3 * laplacian(u) - rate * u);
    let mut modules = modules::<f32, 3>(&equations.step(0.1).unwrap(), "sm_90", false);
    modules.retain(|(_, ptx)| ptx.contains("griddepcontrol"));
    let [("direct", ptx)] = &modules[..] else { panic!("only the direct kernel may start early") };

    let kernel = traps::entry(ptx, "equations__direct");
    let (before, after) = kernel.split_once("griddepcontrol.wait;").unwrap();
    for opcode in ["ld.global", "st.global", "atom", "red", "bra", "ret", "exit"] {
        assert_eq!(traps::count(before, opcode), 0, "{opcode}");
    }
    // The cell's two words and its six neighbours. The integers are a mask's, which no kernel writes.
    assert_eq!(["ld.global.f32", "ld.global.nc.f32"].map(|load| traps::count(after, load)), [8, 0]);
}

#[test]
#[ignore = "needs rust-src and ptxas: run `cargo xtask test`"]
fn every_function_assembles_and_no_name_reaches_the_ptx() {
    let mut equations = Equations::new();
    let x = equations.state("}\ntrap; // unheard", 0.5);
    let y = equations.parameter("unheard", 2.0).varying();
    let terms = [
        x.exp() + x.exp_m1() + x.ln() + x.log2() + x.log10() + x.pow(y) + x.sqrt() + x / y,
        x.sinh() + x.cosh() + x.tanh() + x.sin() + x.cos() + x.tan() + x.asin() + x.acos(),
        x.atan()
            + x.atan2(y)
            + x.floor()
            + x.ceil()
            + x.trunc()
            + x.round()
            + x % y
            + x.min(y).max(-y),
    ];
    equations.rate(x, terms[0] * terms[1] * terms[2] + laplacian(x) * equations.time());
    (0..9).for_each(|power| equations.observe(laplacian(x) * y.powi(power)));
    equations.method(Method::Rk4);
    let step = equations.step(0.1).unwrap();
    let all = [
        ("sm_75", modules::<f64, 2>(&step, "sm_75", false)),
        ("sm_120", modules::<f32, 3>(&step, "sm_120", true)),
    ];
    for (architecture, modules) in all {
        assert!(modules.len() >= 3);
        for (name, ptx) in modules {
            assert!(!ptx.contains("unheard"));
            assert!(assemble(&ptx, architecture, Effort::Least).contains(name));
        }
    }
}
