//! `perennial pimc`, as a user runs it. It runs on the GPU if there is one, and then for longer.

use crate::common;
use std::path::Path;
use std::process::Command;

use crate::common::{assert_fails, colours, json};
use serde_json::Value;

/// Particles, beads, β, ω and the coupling.
type System = (u32, u32, f64, f64, f64);

/// ⟨x²⟩ and the energy, from the closed form for the discretised action at 40 digits.
const EXACT: [(System, [f64; 2]); 5] = [
    ((1, 8, 2.0, 1.0, 0.0), [0.652_380_086_695_511, 0.652_380_086_695_511]),
    ((1, 256, 10.0, 1.0, 0.0), [0.499_950_082_044_109, 0.499_950_082_044_109]),
    ((2, 16, 4.0, 1.0, 0.5), [0.432_758_486_407_953, 1.216_185_594_670_25]),
    ((3, 33, 5.0, 0.7, 0.3), [0.535_768_729_941_575, 1.552_154_927_429_1]),
    ((6, 128, 8.0, 1.0, 0.25), [0.346_552_389_091_77, 4.448_148_006_653_45]),
];

/// The same as a sum over the modes of the rings: one of the centre of mass, and the relative ones.
fn sum_over_modes((particles, beads, beta, omega, coupling): System) -> [f64; 2] {
    let (d, n) = (f64::from(particles), f64::from(beads));
    let variance = |frequency_squared: f64| {
        let spring = |mode| (2.0 * (std::f64::consts::PI * f64::from(mode) / n).sin()).powi(2);
        (0..beads)
            .map(|mode| 1.0 / (spring(mode) * n * n / beta + beta * frequency_squared))
            .sum::<f64>()
    };
    let (centre, relative) = (omega * omega, omega * omega + d * coupling);
    [
        (variance(centre) + (d - 1.0) * variance(relative)) / d,
        centre * variance(centre) + (d - 1.0) * relative * variance(relative),
    ]
}

fn pimc(arguments: &str) -> Command {
    common::perennial(Path::new("."), "pimc", arguments)
}

fn sample((particles, beads, beta, omega, coupling): System, rest: &str) -> Value {
    json(&mut pimc(&format!(
        "--particles {particles} --beads {beads} --beta {beta} --omega {omega} --coupling {coupling} --json {rest}"
    )))
}

/// For ⟨x²⟩ and the energy: the distance from the exact value in standard errors, and the relative error.
fn scores(result: &Value, exact: [f64; 2]) -> [(f64, f64); 2] {
    [0, 1].map(|index| {
        let estimate = &result[["x2", "energy"][index]];
        let [mean, error] = ["mean", "error"].map(|part| estimate[part].as_f64().unwrap());
        ((mean - exact[index]) / error, error / exact[index])
    })
}

#[track_caller]
fn check(system: System, exact: [f64; 2], rest: &str, precision: f64) {
    let result = sample(system, rest);
    println!("{system:?}: {:?}", scores(&result, exact));
    for (score, error) in scores(&result, exact) {
        assert!(score.abs() < 4.0 && error < precision, "{system:?}: {result:#}");
    }
    assert!((0.45..0.55).contains(&result["acceptance"].as_f64().unwrap()), "{result:#}");
}

#[test]
fn it_matches_the_exact_values() {
    let (length, precision) = match sample(EXACT[0].0, "--sweeps 10000")["device"] == "gpu" {
        true => ("--sweeps 500000 --replicas 256", 0.005),
        false => ("--sweeps 25000 --replicas 16", 0.1),
    };
    for (system, exact) in EXACT {
        assert!((sum_over_modes(system)[1] / exact[1] - 1.0).abs() < 1e-12);
        check(system, exact, length, precision);
    }
}

/// Odd rings, rings of one and two beads, every size of sampler, and particles that repel.
#[test]
fn it_matches_them_for_unusual_systems() {
    for system in [
        (1, 1, 0.5, 2.0, 0.0),
        (2, 2, 2.0, 1.0, -0.3),
        (1, 3, 1.0, 1.0, 0.0),
        (7, 5, 3.0, 1.0, 2.0),
        (16, 4, 2.0, 1.5, 0.1),
    ] {
        check(system, sum_over_modes(system), "--sweeps 20000 --replicas 32", 0.02);
    }
}

/// With 16 batches a score follows Student's t, whose mean square is 1.15.
#[test]
fn the_errors_are_honest_over_many_seeds() {
    for ((system, exact), length) in [
        (EXACT[0], "--sweeps 7600"),
        (EXACT[2], "--sweeps 2000 --replicas 4"),
        (EXACT[3], "--sweeps 2600 --replicas 16"),
        (EXACT[0], "--sweeps 64 --replicas 128"),
    ] {
        let square = |seed| {
            let result = sample(system, &format!("{length} --seed {seed} --device cpu"));
            scores(&result, exact)[1].0.powi(2)
        };
        let mean_square = (0..100).map(square).sum::<f64>() / 100.0;
        println!("{system:?} {length}: {mean_square}");
        assert!((0.7..1.8).contains(&mean_square), "{system:?}: {mean_square}");
    }
}

#[test]
fn a_seed_gives_the_same_digits_on_the_cpu_and_another_does_not() {
    let x2 =
        |rest| sample(EXACT[3].0, &format!("--sweeps 2100 --replicas 20 {rest}"))["x2"].clone();
    assert_eq!(x2("--seed 5"), x2("--seed 5 --device cpu"));
    assert_ne!(x2("--seed 5"), x2("--seed 6"));
}

#[test]
fn a_short_run_warns_and_names_a_length_that_will_do() {
    let output = pimc("--particles 2 --beads 16 --beta 4 --sweeps 1").output().unwrap();
    let [text, warning] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && text.contains("no error known"), "{text}");
    assert!(warning.starts_with("warning: the run is too short"), "{warning}");

    let folder = tempfile::tempdir().unwrap();
    let sweeps = warning.split_whitespace().nth_back(2).unwrap();
    let arguments = format!("--particles 2 --beads 16 --beta 4 --sweeps {sweeps} --plot p.png");
    let text = common::succeed(pimc(&arguments).current_dir(&folder));
    assert!(text.contains(" ± ") && text.contains("acceptance"), "{text}");
    let is_coloured = |[red, green, blue]: &&[u8; 3]| red != green || green != blue;
    assert!(colours(&folder.path().join("p.png")).iter().filter(is_coloured).count() >= 2);
}

#[test]
fn bad_arguments_are_named() {
    for (arguments, code, expected) in [
        ("--particles 0", 2, "1..=16"),
        ("--particles 17", 2, "1..=16"),
        ("--beads 0", 2, "--beads"),
        ("--sweeps 0", 2, "--sweeps"),
        ("--beta -1", 2, "from 1e-6 to 1e6"),
        ("--omega nan", 2, "finite"),
        ("--coupling 1e30", 2, "too strong"),
        ("--particles 4 --coupling -0.25", 2, "out of the trap"),
        ("--plot p.svg", 2, ".png"),
        ("--beads 16000000 --replicas 1000000", 1, "lower --beads times --replicas"),
    ] {
        assert_fails(&mut pimc(arguments), code, expected);
    }
}
