//! The command as several ranks of Open MPI, which share this machine and its GPU if it has one.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use perennial::{Checkpoint, Device};
use serde_json::Value;

use crate::common::{self, Folder, assert_fails, npy, results};
use crate::tissue::{STIMULUS, WAVE};

/// The same run as so many ranks. Each writes its process id to `.id` and its number, and then runs
/// some commands of the `shell`.
fn among_after(ranks: usize, shell: &str, run: &Command) -> Command {
    let run = common::after(&format!("echo $$ >.id$OMPI_COMM_WORLD_RANK; {shell}"), run);
    let mut mpirun = Command::new("mpirun");
    mpirun.args(["--quiet", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]);
    for (name, value) in [
        ("pml", "ob1"),
        ("btl", "self,vader"),
        ("btl_vader_single_copy_mechanism", "none"),
        ("oob_tcp_if_include", "lo"),
        ("mpi_yield_when_idle", "1"),
    ] {
        mpirun.args(["--mca", name, value]);
    }
    mpirun.args(["--timeout", "300", "-n", &ranks.to_string()]);
    mpirun.arg(run.get_program()).args(run.get_args()).current_dir(run.get_current_dir().unwrap());
    mpirun
}

fn among(ranks: usize, run: &Command) -> Command {
    among_after(ranks, ":", run)
}

fn signal_rank(folder: &Folder, rank: usize, signal: &str) {
    let id = fs::read_to_string(folder.path(&format!(".id{rank}"))).unwrap();
    common::send(id.trim().parse().unwrap(), signal);
}

fn inputs() -> Folder {
    let (folder, mut random) = (crate::tissue::folder(), fastrand::Rng::with_seed(1));
    let start = Vec::from_iter((0..7 * 9).flat_map(|_| random.f32().to_be_bytes()));
    let kinds = Vec::from_iter((0..240).map(|cell| (cell / 7 % 2) as u8));
    let rates = Vec::from_iter((0..240).flat_map(|_| (0.004 + 0.002 * random.f64()).to_le_bytes()));
    let edges = (1..300)
        .map(|node| format!("{node} {}\n{node} {}\n", random.u32(..node), random.u32(..node)));
    for (name, bytes) in [
        ("start.npy", npy(1, "'>f4'", true, &[7, 9], &start)),
        ("kinds.npy", npy(1, "'|u1'", false, &[4, 6, 10], &kinds)),
        ("rates.npy", npy(1, "'<f8'", true, &[4, 6, 10], &rates)),
        ("p.csv", b"rate,threshold\n0.005,0.1\n0.0025,0.1\n0.01,0.1\n".to_vec()),
        ("edges.txt", String::from_iter(edges).into_bytes()),
    ] {
        fs::write(folder.path(name), bytes).unwrap();
    }
    folder
}

/// All but the checkpoint and the process ids.
fn files(folder: &Folder) -> BTreeMap<String, Vec<u8>> {
    let names = fs::read_dir(&folder.0).unwrap().map(|entry| entry.unwrap().file_name());
    let names = names.map(|name| name.into_string().unwrap());
    let read = |name: String| (name.clone(), fs::read(folder.path(&name)).unwrap());
    names.filter(|name| name != "run" && !name.starts_with('.')).map(read).collect()
}

#[track_caller]
fn assert_same(outcome: (Value, &Folder), expected: (&Value, &Folder)) {
    assert_eq!(outcome.0, *expected.0);
    let [files, expected] = [outcome.1, expected.1].map(files);
    assert_eq!(Vec::from_iter(files.keys()), Vec::from_iter(expected.keys()));
    for (name, bytes) in files {
        assert!(bytes == expected[&name], "{name} differs");
    }
}

/// Ranks on the best device print and write what one process does on the CPU.
#[track_caller]
fn splits(command: &str, counts: &[usize]) {
    let alone = inputs();
    let expected = results(&mut alone.run(&format!("{command} --device cpu")));
    for &count in counts {
        let folder = inputs();
        assert_same(
            (results(&mut among(count, &folder.run(command))), &folder),
            (&expected, &alone),
        );
    }
}

const MEASURES: &str = "--out v.npy --every-ms 2 --vtk v.pvd --activation a.npy --apd d.npy --plot a.png \
    --trace 3,5,0 --trace 1,1,7 --traces t.npy --electrode 9,9,9 --ecg e.npy --sample-every 10";

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs MPI")]
fn a_ventricle_is_split() {
    let anatomy = "--mask mask.npy --fibres fibres.npy --map rate=rates.npy";
    splits(&format!("{WAVE} {STIMULUS} {anatomy} {MEASURES} --movie v.gif --duration 12"), &[2, 4]);
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs MPI")]
fn paced_cells_of_several_kinds_are_split() {
    let cells =
        "--cells 4x6x10 --model m.cellml --model-map kinds.npy --prepace 1 --prepace-period 20";
    splits(&format!("{WAVE} {STIMULUS} {cells} {MEASURES} --duration 6"), &[3]);
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs MPI")]
fn a_cable_is_split() {
    splits("cable --cells 41 --duration 30 --dt 0.02 --out v.npy --plot v.png", &[1, 2]);
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs MPI")]
fn a_population_is_split_even_among_more_ranks_than_members() {
    splits("cell m.cellml --duration 200 --population p.csv --measures m.csv --out v.npy", &[2, 4]);
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs MPI")]
fn heat_is_split() {
    splits("heat --in start.npy --steps 50 --edges periodic --out start.npy --plot t.png", &[2]);
    splits("heat --shape 3x20x9 --steps 40 --edges 0 --precision f32 --out t.npy", &[4]);
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs MPI")]
fn replicas_are_split() {
    splits("pimc --particles 2 --beads 9 --sweeps 4000 --replicas 5 --plot p.png", &[2, 4]);
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs MPI")]
fn pairs_are_split() {
    splits("pairs edges.txt --top 20 --threshold 0.6", &[2, 4]);
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs MPI")]
fn a_checkpoint_resumes_on_any_number_of_ranks() {
    let (whole, parts) = (inputs(), inputs());
    let command = |ms: u32| format!("{WAVE} {STIMULUS} --mask mask.npy {MEASURES} --duration {ms}");
    let expected = results(&mut whole.run(&command(12)));
    results(&mut among(3, &parts.run(&format!("{} --checkpoint run", command(4)))));
    let resumed = |ms| parts.run(&format!("{} --resume run --checkpoint run", command(ms)));
    results(&mut resumed(8));
    assert_same((results(&mut among(2, &resumed(12))), &parts), (&expected, &whole));
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs MPI")]
fn a_signal_to_one_rank_or_its_death_ends_all_and_leaves_a_checkpoint() {
    const HEAT: &str = "heat --shape 60x50 --edges periodic";
    for (signal, code) in [("TERM", 143), ("KILL", 137)] {
        let (whole, parts) = (inputs(), inputs());
        let mut job = common::start(among(3, &parts.run(&format!("{HEAT} --steps 99999999999"))));
        signal_rank(&parts, 2, signal);
        assert_eq!(job.wait().unwrap().code(), Some(code));
        let path = parts.path("run");
        let saved = Checkpoint::open(&path, Checkpoint::parameters_of(&path).unwrap()).unwrap();
        let step = saved.field::<f64, 2>("field", &Device::cpu()).unwrap().step();
        let command = format!("{HEAT} --steps {} --out t.npy", step + 10);
        let expected = results(&mut whole.run(&command));
        let resumed = results(&mut parts.run(&format!("{command} --resume run")));
        assert_same((resumed, &parts), (&expected, &whole));
    }
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs MPI")]
fn a_failure_on_one_rank_ends_all_with_its_message() {
    let folder = inputs();
    let elsewhere = "test $OMPI_COMM_WORLD_RANK = 0 || cd /";
    let mut lacking = among_after(2, elsewhere, &folder.run("heat --in start.npy --out t.npy"));
    assert_fails(&mut lacking, 1, "rank 1 failed: cannot read start.npy");
    assert!(!folder.path("t.npy").exists());

    let ruin = "tissue --cells 40 --dt 0.02 --duration 9 --stimulus cells=39:,at=1,current=-4000";
    let message = String::from_utf8(folder.run(ruin).output().unwrap().stderr).unwrap();
    let output = among(3, &folder.run(ruin)).output().unwrap();
    assert!(message.contains("cell"), "{message}");
    assert_eq!(
        (output.status.code(), String::from_utf8(output.stderr).unwrap()),
        (Some(1), message)
    );
}

#[test]
#[cfg_attr(not(feature = "mpi"), ignore = "needs MPI")]
fn work_that_cannot_be_split_is_refused() {
    let folder = inputs();
    for command in ["cg --side 8", "pairs edges.txt --rounds 2"] {
        assert_fails(&mut among(2, &folder.run(command)), 2, "cannot be split among 2 ranks");
    }
}

#[test]
fn a_process_that_cannot_reach_the_others_of_its_job_does_no_work() {
    let folder = Folder::with(&[]);
    let cause = if cfg!(feature = "mpi") { "does not see the others" } else { "--features mpi" };
    let mut run = folder.run("heat --out t.npy");
    run.envs([
        ("PMI_SIZE", "4"),
        ("OMPI_MCA_ess_singleton_isolated", "1"),
        ("OMPI_MCA_btl", "self"),
    ]);
    assert_fails(&mut run, 2, cause);
    assert!(!folder.path("t.npy").exists());
}
