//! A run that is interrupted, killed or out of disk goes on from its checkpoint as if it had not been.

use crate::common;
use std::fs;
use std::path::Path;
use std::process::{Child, Command};

use crate::common::{array, assert_fails, perennial, signal};
use serde_json::Value;
use tempfile::tempdir;

fn results(folder: &Path, subcommand: &str, arguments: &str) -> Value {
    common::results(&mut perennial(folder, subcommand, arguments))
}

fn start(folder: &Path, subcommand: &str, arguments: &str) -> Child {
    common::start(perennial(folder, subcommand, arguments))
}

/// Stops a run on one device and resumes it on another, in both directions. Without a GPU both are
/// the CPU. `files` are the outputs.
fn resumes(subcommand: &str, arguments: &str, files: &[&str]) {
    let unbroken = tempdir().unwrap();
    let expected = results(unbroken.path(), subcommand, arguments);
    for (first, stop, second) in [("cpu", "INT", "auto"), ("auto", "KILL", "cpu")] {
        let folder = tempdir().unwrap();
        let ending = signal(
            start(folder.path(), subcommand, &format!("{arguments} --device {first}")),
            stop,
        );
        // A fast machine may finish before the signal comes.
        assert!(matches!(ending, None | Some(0 | 130)));
        // The second time there is nothing left to do.
        for _ in 0..2 {
            let again = format!("{arguments} --device {second} --resume run --checkpoint run");
            assert_eq!(results(folder.path(), subcommand, &again), expected);
            for file in files {
                assert!(
                    fs::read(folder.path().join(file)).unwrap()
                        == fs::read(unbroken.path().join(file)).unwrap(),
                    "{file}"
                );
            }
        }
    }
}

#[test]
fn the_cable_resumes() {
    resumes(
        "cable",
        "--cells 64 --duration 900 --period 400 --out v.npy --plot v.png",
        &["v.npy", "v.png"],
    );
}

#[test]
fn heat_resumes() {
    resumes(
        "heat",
        "--shape 5000 --steps 900000 --edges 0 --out t.npy --plot t.png",
        &["t.npy", "t.png"],
    );
}

#[test]
fn pimc_resumes() {
    resumes(
        "pimc",
        "--particles 2 --beads 33 --sweeps 60000 --replicas 3 --plot p.png",
        &["p.png"],
    );
}

#[test]
fn pairs_resume() {
    let (folder, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let edges = (1..12_000)
        .map(|node| format!("{node} {}\n{node} {}\n", random.u32(..node), random.u32(..node)));
    let graph = folder.path().join("edges.txt");
    fs::write(&graph, String::from_iter(edges)).unwrap();
    resumes("pairs", &format!("{} --top 20 --threshold 0.6", graph.display()), &[]);
}

#[test]
fn each_signal_ends_a_long_run_with_a_checkpoint_that_opens() {
    let runs = [
        ("cable", "--duration 1e7"),
        ("heat", "--steps 99999999999"),
        ("pimc", "--sweeps 99999999999"),
        ("pairs", "--device cpu"),
        ("pairs", "--device cpu --rounds 9"),
    ];
    for (subcommand, arguments) in runs {
        let folder = tempdir().unwrap();
        assert_eq!(signal(start(folder.path(), subcommand, arguments), "TERM"), Some(143));
        fs::rename(folder.path().join("run"), folder.path().join("first")).unwrap();
        for (name, code) in [("INT", 130), ("HUP", 129)] {
            // The tests themselves may be running under `nohup`.
            let mut run = Command::new("env");
            let own = perennial(folder.path(), subcommand, &format!("{arguments} --resume first"));
            run.arg("--default-signal=HUP")
                .arg(own.get_program())
                .args(own.get_args())
                .current_dir(&folder);
            assert_eq!(signal(common::start(run), name), Some(code), "{subcommand}");
            fs::rename(folder.path().join("run"), folder.path().join("first")).unwrap();
        }
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[test]
fn a_finished_run_can_be_made_longer() {
    for (subcommand, short, long) in [
        ("cable", "--cells 30 --duration 5", "--cells 30 --duration 60"),
        ("heat", "--shape 9x9 --steps 0", "--shape 9x9 --steps 70"),
    ] {
        let folder = tempdir().unwrap();
        let expected = results(folder.path(), subcommand, &format!("{long} --out whole.npy"));
        results(folder.path(), subcommand, &format!("{short} --out parts.npy --checkpoint run"));
        let longer = format!("{long} --out parts.npy --plot p.png --resume run --checkpoint run");
        assert_eq!(results(folder.path(), subcommand, &longer), expected);
        assert!(
            fs::read(folder.path().join("parts.npy")).unwrap()
                == fs::read(folder.path().join("whole.npy")).unwrap()
        );
        assert_fails(
            &mut perennial(folder.path(), subcommand, &format!("{short} --resume run")),
            1,
            "would end at",
        );
    }
}

#[test]
fn the_wrong_file_is_refused_and_nothing_is_touched() {
    let folder = tempdir().unwrap();
    results(folder.path(), "cable", "--cells 8 --duration 2 --out v.npy --checkpoint run");
    results(folder.path(), "cable", "--cells 8 --duration 2 --out other.npy --stim-ms 1");
    results(folder.path(), "cable", "--cells 8 --duration 0.1 --out one.npy --checkpoint early");
    results(folder.path(), "cable", "--cells 64 --duration 2 --out wide.npy");
    fs::create_dir(folder.path().join("sub")).unwrap();
    let [run, frames] = ["run", "v.npy"].map(|name| fs::read(folder.path().join(name)).unwrap());
    fs::write(folder.path().join("cut"), &run[..run.len() - 1]).unwrap();
    let refusals = [
        ("cable", "--cells 9 --out v.npy --resume run", 1, "`--cells` was 8 and is now 9"),
        ("cable", "--cells 8 --period 300 --resume run", 1, "`--period` was unset and is now 300"),
        ("cable", "--cells 8 --out v.npy --every 7 --resume run", 1, "--every was 50"),
        ("cable", "--cells 8 --out other.npy --resume run", 1, "does not hold the 3 frames"),
        ("cable", "--cells 8 --out v.npy --resume cut", 1, "checkpoint cut: it is damaged"),
        ("cable", "--cells 8 --resume v.npy", 1, "checkpoint v.npy: it is not a checkpoint"),
        ("cable", "--cells 8 --out v.npy --resume absent", 1, "checkpoint absent: No such file"),
        ("cable", "--out v.npy --checkpoint ./v.npy", 2, "give each its own"),
        ("cable", "--cells 8 --out v.npy --checkpoint run", 1, "add `--resume run`"),
        ("cable", "--cells 8 --out one.npy --resume early --checkpoint run", 1, "run exists"),
        ("cable", "--cells 8 --resume run --checkpoint run", 1, "add its --out"),
        ("cable", "--cells 8 --out wide.npy --resume early", 1, "does not hold the 1 frames"),
        ("cable", "--out new --checkpoint sub/../new", 2, "give each its own"),
        ("cable", "--out /dev/stdout", 1, "where the results are printed"),
        ("heat", "--in v.npy --out ./v.npy --checkpoint new", 2, "has replaced --in"),
        ("cable", "--out v.npy --checkpoint absent/run", 1, "cannot write absent/run"),
        (
            "heat",
            "--resume run --checkpoint run",
            1,
            "parameters: `command` was cable and is now heat;",
        ),
    ];
    for (subcommand, arguments, code, expected) in refusals {
        assert_fails(&mut perennial(folder.path(), subcommand, arguments), code, expected);
    }
    assert!(
        ["run", "v.npy"].map(|name| fs::read(folder.path().join(name)).unwrap()) == [run, frames]
    );
}

/// A limit of so many blocks on the size of a file stands for the end of the disk.
fn with_small_disk(run: &Command, blocks: u32) -> Command {
    common::after(&format!("ulimit -f {blocks}"), run)
}

#[test]
fn after_a_kill_or_a_full_disk_the_frames_and_the_checkpoint_open() {
    const ENDLESS: &str = "--cells 400 --duration 1e5 --every 3 --out v.npy";
    let killed = tempdir().unwrap();
    assert_eq!(signal(start(killed.path(), "cable", ENDLESS), "KILL"), None);

    let full = tempdir().unwrap();
    let run = perennial(
        full.path(),
        "cable",
        &format!("{ENDLESS} --checkpoint run --checkpoint-every 0"),
    );
    assert_fails(&mut with_small_disk(&run, 3000), 1, "File too large");

    for folder in [killed.path(), full.path()] {
        let (shape, frames) = array::<f64>(&folder.join("v.npy"));
        let duration =
            format!("--cells 400 --every 3 --duration {}", (3 * shape[0] + 5) as f64 * 0.02);
        results(folder, "cable", &format!("{duration} --out whole.npy"));
        let whole = array::<f64>(&folder.join("whole.npy")).1;
        assert!(shape[0] > 0 && whole.starts_with(&frames));
        results(folder, "cable", &format!("{duration} --out v.npy --resume run"));
        assert!(array::<f64>(&folder.join("v.npy")).1 == whole);
    }
}

#[test]
fn a_checkpoint_that_fails_costs_no_result() {
    let folder = tempdir().unwrap();
    let run =
        perennial(folder.path(), "heat", "--shape 512 --steps 1000 --out t.npy --checkpoint run");
    let output = with_small_disk(&run, 100).output().unwrap();
    assert!(output.status.code() == Some(1) && !output.stdout.is_empty());
    assert!(String::from_utf8(output.stderr).unwrap().contains("cannot save the checkpoint"));
    assert_eq!(array::<f64>(&folder.path().join("t.npy")).0, [512]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

/// These files were saved by runs that were interrupted. They must open in every later version.
#[test]
fn files_of_version_1_resume() {
    let fixtures: [(_, _, &[u8]); _] = [
        ("cable", "--cells 4 --duration 400", include_bytes!("fixtures/cable.v1.safetensors")),
        (
            "heat",
            "--shape 6x5 --steps 3000 --rate 0.001",
            include_bytes!("fixtures/heat.v1.safetensors"),
        ),
        (
            "pimc",
            "--particles 2 --beads 5 --sweeps 3000",
            include_bytes!("fixtures/pimc.v1.safetensors"),
        ),
        ("pairs", "ring.txt --top 3", include_bytes!("fixtures/pairs.v1.safetensors")),
    ];
    let folder = tempdir().unwrap();
    let ring = (0..9000)
        .map(|node| format!("{node} {}\n{node} {}\n", (node + 1) % 9000, node * node % 9000));
    fs::write(folder.path().join("ring.txt"), String::from_iter(ring)).unwrap();
    for (subcommand, arguments, bytes) in fixtures {
        fs::write(folder.path().join("old"), bytes).unwrap();
        let mut resumed = results(folder.path(), subcommand, &format!("{arguments} --resume old"));
        // Heat's is in `f32`, and goes on so by itself.
        let precision = if subcommand == "heat" { "--precision f32" } else { "" };
        let mut whole = results(folder.path(), subcommand, &format!("{arguments} {precision}"));
        // The cable's first steps were rounded as the cell of that release rounds.
        if subcommand == "cable" {
            let [ours, theirs] = [&mut resumed, &mut whole]
                .map(|result| result["apd90_ms"].take().as_f64().unwrap());
            assert!((ours - theirs).abs() < 1e-9, "{ours} and {theirs}");
        }
        assert_eq!(resumed, whole);
        if subcommand == "heat" {
            let until_then = arguments.replace("3000", "273");
            let resumed = results(folder.path(), subcommand, &format!("{until_then} --resume old"));
            assert_eq!(
                resumed,
                results(folder.path(), subcommand, &format!("{until_then} {precision}"))
            );
            let wider = format!("{arguments} --resume old --precision f64");
            assert_fails(
                &mut perennial(folder.path(), subcommand, &wider),
                1,
                "the other precision",
            );
        }
    }
}
