//! No command loses a file: to its own options, to another run, or to the limits of a shared machine.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Stdio;

use crate::common::{Folder, after, array, assert_fails, npy, send, signal, start, succeed};

const MATRIX: &[u8] = b"%%MatrixMarket matrix coordinate real symmetric\n1 1 1\n1 1 2\n";

#[test]
fn a_file_has_one_use_however_it_is_spelled() {
    let values = npy(1, "'|u1'", false, &[2], &[1, 2]);
    let files = [("g.txt", &b"1 2\n"[..]), ("a.mtx", MATRIX), ("x.npy", &values)];
    let folder = Folder::with(&files);
    fs::hard_link(folder.path("g.txt"), folder.path("hard")).unwrap();
    symlink("a.mtx", folder.path("soft")).unwrap();
    symlink("w.png", folder.path("dangling")).unwrap();
    for command in [
        "hops g.txt --from 1 --out g.txt",
        "hops g.txt --from 1 --out hard",
        "pairs hard --checkpoint g.txt",
        "cg a.mtx --out ./a.mtx",
        "cg a.mtx --out soft",
        "cg --side 1 --rhs a.mtx --out a.mtx",
        "difference --in x.npy --out x.npy",
        "cable --out ./w.png --plot w.png",
        "heat --out dangling --plot w.png",
        "pimc --checkpoint w.png --plot ./w.png",
    ] {
        assert_fails(&mut folder.run(command), 2, "give each its own");
    }
    assert_fails(&mut folder.run("heat --out t.npy.gz"), 2, "would not be in gzip");
    let mut redirected = folder.run("hops g.txt --from 1 --out log");
    assert_fails(
        redirected.stdout(File::create(folder.path("log")).unwrap()),
        1,
        "results are printed",
    );
    for (name, bytes) in files {
        assert_eq!(fs::read(folder.path(name)).unwrap(), bytes);
    }
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 7);
}

#[test]
fn a_file_in_use_is_refused_to_another_run() {
    let folder = Folder::with(&[]);
    let first = start(folder.run("cable --cells 64 --duration 1e6 --out v.npy --plot v.png"));
    fs::hard_link(folder.path("v.npy"), folder.path("hard")).unwrap();
    for command in [
        "cable --cells 64 --duration 1e6 --out v.npy --checkpoint other",
        "cable --out hard",
        "heat --plot ./v.png",
        "cable --cells 64 --duration 1e6 --resume run --checkpoint run",
        "cable --cells 64 --duration 1e6 --resume run",
        "rnn --out run",
        "transpose v.npy t.npy",
    ] {
        assert_fails(&mut folder.run(command), 1, "is in use by another run");
    }
    assert_eq!(signal(first, "KILL"), None);
    assert!(!array::<f64>(&folder.path("v.npy")).1.contains(&0.0));
    // The locks have ended with their process.
    succeed(&mut folder.run("cable --duration 1 --out v.npy --plot v.png"));
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let folder = Folder::with(&[]);
    let run = start(after("trap '' HUP", &folder.run("heat --steps 99999999999")));
    send(run.id(), "HUP");
    assert_eq!(signal(run, "TERM"), Some(143));
}

#[test]
fn a_limit_on_memory_is_an_error() {
    let folder = Folder::with(&[]);
    File::create(folder.path("large.txt")).unwrap().set_len(1 << 30).unwrap();
    for (command, remedy) in [
        ("rnn --hidden 30000", "lower --hidden"),
        ("cg --side 4096", "lower --side"),
        ("difference --len 400000000", "lower --len"),
        ("heat --shape 20000x20000", "lower --shape"),
        ("pairs large.txt", "out of memory"),
    ] {
        for limit in ["ulimit -v 2000000", "ulimit -d 2000000"] {
            let limit = if command.starts_with("pairs") {
                limit.replace('2', "1")
            } else {
                limit.to_owned()
            };
            let mut run = after(&limit, &folder.run(&format!("{command} --device cpu")));
            assert_fails(run.env("RAYON_NUM_THREADS", "2"), 1, remedy);
        }
    }
}

#[test]
fn a_full_stream_is_no_panic_and_costs_no_file() {
    let folder = Folder::with(&[]);
    let full = || Stdio::from(File::options().write(true).open("/dev/full").unwrap());
    for (command, code) in [("cg missing.mtx", 1), ("heat --rate 9", 2), ("pimc --sweeps 1", 0)] {
        let status = folder.run(command).stdout(Stdio::null()).stderr(full()).status().unwrap();
        assert_eq!(status.code(), Some(code), "{command}");
    }
    let status =
        folder.run("pimc --sweeps 100 --plot p.png").stdout(full()).stderr(full()).status();
    assert!(status.unwrap().code() == Some(1) && folder.path("p.png").is_file());
}

/// A limit on the data segment bounds the peak from above.
#[test]
fn reading_takes_five_times_the_file_and_a_hundred_megabytes() {
    const ROWS: u32 = 600_000;
    let mut random = fastrand::Rng::with_seed(1);
    let entries =
        (2..=ROWS).map(|row| format!("{row} {} -1\n{row} {row} 999\n", random.u32(1..row)));
    let matrix = format!(
        "%%MatrixMarket matrix coordinate real symmetric\n{ROWS} {ROWS} {}\n1 1 999\n{}",
        2 * ROWS - 1,
        String::from_iter(entries)
    );
    let names = String::from_iter(
        (0..ROWS).map(|edge| format!("a{edge} b{edge}\nb{edge} a{}\n", random.u32(..ROWS))),
    );
    let folder = Folder::with(&[("a.mtx", matrix.as_bytes()), ("names", names.as_bytes())]);
    for (command, text) in
        [("cg a.mtx", &matrix), ("hops a.mtx --from 1", &matrix), ("hops names --from a0", &names)]
    {
        let limit = format!("ulimit -d {}", (5 * text.len() + 100_000_000) / 1024);
        succeed(
            after(&limit, &folder.run(&format!("{command} --device cpu")))
                .env("RAYON_NUM_THREADS", "2"),
        );
    }
}
