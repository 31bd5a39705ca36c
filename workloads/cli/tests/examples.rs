//! `perennial cg`, `rnn` and `hops`, as a user runs them.

mod common;

use std::fs;
use std::process::Command;

use common::{array, assert_fails, json, succeed};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
        Self(folder)
    }

    fn run(&self, command: &str) -> Command {
        let (subcommand, arguments) = command.split_once(' ').unwrap();
        common::perennial(self.0.path(), subcommand, arguments)
    }
}

const BANNER: &str = "%%MatrixMarket matrix coordinate real";

#[test]
fn cg_solves_the_same_system_however_it_is_saved() {
    let lower = format!("{BANNER} symmetric\n2 2 3\n1 1 4\n2 1 1\n2 2 3\n");
    let wide: Vec<u8> =
        format!("\u{feff}{lower}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = [
        lower.clone().into_bytes(),
        wide,
        format!("\u{feff}\n{}", lower.replace('\n', " \r\n\r\n% é\r\n").replace(' ', "\t ")).into(),
        lower.replace("real", "Integer").trim_end().into(),
        format!("{BANNER} general\n2 2 5\n2 2 3.\n1 2 1e0\n1 1 +2.5\n2 1 1\n1 1 .15E1\n").into(),
        b"%%MatrixMarket matrix array real symmetric\n2 2\n4\n1\n3\n".into(),
    ];
    for file in files {
        let folder = Folder::with(&[
            ("a.mtx", &file),
            ("b.mtx", b"%%MatrixMarket matrix array real general\n2 1\n6\n7\n"),
        ]);
        let result =
            json(&mut folder.run("cg a.mtx --rhs b.mtx --tolerance 1e-14 --out x.npy --json"));
        assert_eq!(
            [&result["rows"], &result["entries"], &result["converged"]],
            [&json!(2), &json!(4), &json!(true)]
        );
        let (shape, x) = array::<f64>(&folder.0.path().join("x.npy"));
        assert_eq!(shape, [2]);
        approx::assert_relative_eq!(x[..], [1.0, 2.0][..], max_relative = 1e-13);
    }
}

#[test]
fn cg_solves_poissons_equation_by_default() {
    let folder = Folder::with(&[]);
    assert!(
        succeed(&mut folder.run("cg --side 63 --out x.npy")).contains("3969 rows, 19593 entries")
    );
    // The centre of a unit square under a unit load sinks by 0.07367.
    let (_, x) = array::<f64>(&folder.0.path().join("x.npy"));
    approx::assert_relative_eq!(x[x.len() / 2] / 64.0 / 64.0, 0.07367, max_relative = 1e-3);
}

#[test]
fn cg_names_what_it_cannot_solve() {
    let general = |body| format!("{BANNER} general\n{body}");
    for (file, expected) in [
        (general("2 3 1\n1 1 1"), "not square, but 2 by 3"),
        (general("0 0 0"), "no rows"),
        (general("2 2 3\n1 1 4\n2 1 1\n2 2 3"), "not symmetric: entry (2, 1) is 1.0"),
        (general("2 2 2\n1 1 4\n2 2 -3"), "indefinite or singular, since entry (2, 2)"),
        (general("999999999 999999999 1\n1 1 4"), "entry (2, 2) is not positive"),
        (general("2 2 4\n1 1 1\n2 1 -3\n1 2 -3\n2 2 1"), "indefinite or singular: iteration 1"),
        (general("1 1 1\n1 1 NaN"), "entry (1, 1) is not finite"),
        (general("2 2 3\n1 1 4\n2 2 3"), "3 entries required"),
        (general("2 2 2\n1 1 4\n\n2 2 3,5"), "in line 5"),
        (general("2 2 1\n3 1 4"), "Matrix Market format"),
        (general("2 2 1\n0 1 4"), "one-indexed"),
        (general("2 2 1\n99999999999999999999999 1 4"), "line 3 has a size or an index"),
        (general(""), "Matrix Market format"),
        ("%%MatrixMarket matrix coordinate pattern general\n1 1 1\n1 1".into(), "a pattern matrix"),
        ("4,1\n1,3\n".into(), "does not start with %%MatrixMarket"),
        (String::new(), "does not start with %%MatrixMarket"),
    ] {
        let folder = Folder::with(&[("a.mtx", file.as_bytes()), ("x.npy", b"precious")]);
        assert_fails(&mut folder.run("cg a.mtx --out x.npy"), 1, expected);
        assert_eq!(fs::read(folder.0.path().join("x.npy")).unwrap(), b"precious");
    }
    let folder = Folder::with(&[("b.mtx", general("2 1 0").as_bytes())]);
    for (command, code, expected) in [
        ("cg --side 30 --max-iterations 5", 1, "did not converge: the residual is"),
        ("cg --side 30 --tolerance 1e-30", 1, "did not converge: rounding"),
        ("cg --side 3 --rhs b.mtx", 1, "one column of 9"),
        ("cg --tolerance 0", 2, "above 0"),
        ("cg missing.mtx", 1, "cannot read missing.mtx"),
    ] {
        assert_fails(&mut folder.run(command), code, expected);
    }
}

#[test]
fn rnn_writes_the_same_states_on_every_device() {
    let folder = Folder::with(&[]);
    let [auto, cpu] = ["auto", "cpu"].map(|device| {
        let command = format!(
            "rnn --hidden 50 --inputs 3 --batch 5 --steps 20 --out h.npy --json --device {device}"
        );
        let result = json(&mut folder.run(&command));
        assert!(result["checked_steps"] == 20 && result["largest_error"].as_f64().unwrap() < 1e-5);
        array::<f32>(&folder.0.path().join("h.npy"))
    });
    assert!(auto.0 == [20, 5, 50] && cpu.1.iter().any(|unit| unit.abs() > 0.1));
    approx::assert_abs_diff_eq!(auto.1[..], cpu.1[..], epsilon = 1e-5);

    assert_fails(&mut folder.run("rnn --hidden 0"), 2, "1..=65536");
    assert_fails(
        &mut folder.run("rnn --steps 1000000000"),
        1,
        "lower --hidden, --batch or --steps",
    );
}

#[test]
fn hops_counts_from_a_number_or_a_name() {
    let folder = Folder::with(&[
        ("numbers", b"-1 7\n7 20\n20 -1\n20 300\n4 5\n"),
        ("names", b"from,to\nAda,=1+1\n=1+1,007\n"),
    ]);
    let result = json(&mut folder.run("hops numbers --from -1 --json"));
    assert_eq!(
        ["from", "reached", "farthest", "nodes_by_hops"].map(|key| result[key].clone()),
        [json!(-1), json!(4), json!(300), json!([1, 2, 1])]
    );
    succeed(&mut folder.run("hops numbers --from 4 --out hops.jsonl"));
    let lines = fs::read_to_string(folder.0.path().join("hops.jsonl")).unwrap();
    let lines: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        lines[..3],
        [json!({"id": -1, "hops": null}), json!({"id": 4, "hops": 0}), json!({"id": 5, "hops": 1})]
    );

    assert!(succeed(&mut folder.run("hops names --from 007")).contains("\"Ada\", at 2 hops"));
    assert_fails(
        &mut folder.run("hops numbers --from 8"),
        2,
        "no node \"8\"; give --from one of its ids, which run from -1 to 300",
    );
    assert_fails(&mut folder.run("hops numbers --from 7 --out no/file"), 1, "cannot write no/file");
}
