//! `perennial cg`, `rnn` and `hops`, as a user runs them.

use std::fs;
use std::ops::ControlFlow;

use crate::common::{Folder, array, assert_fails, gzip, json, npy, succeed};
use perennial::Device;
use perennial_algebra::rnn::{Layer, Shape};
use serde_json::{Value, json};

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
        lower.replace("2 1 1", "1 2 1").into(),
        lower.replace("%%", "%").replace("real", "double").into(),
        lower.replace("1 1 4", "1 1 0.4D+01").into(),
        gzip(lower.as_bytes()),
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
fn cg_solves_beside_a_penalty_with_a_right_hand_side_from_numpy() {
    let row = |row: u32| match row {
        1 => "1 1 1e30\n".to_owned(),
        _ => {
            format!("{row} {} -1\n{row} {row} {}\n", row - 1, if row == 12 { "1e30" } else { "2" })
        }
    };
    let matrix = format!("{BANNER} symmetric\n12 12 23\n{}", String::from_iter((1..=12).map(row)));
    let mut rhs = [0.0_f64; 12];
    (rhs[0], rhs[11]) = (1e30, 1e30);
    let array_of = |shape: &[usize]| npy(1, "'<f8'", false, shape, bytemuck::cast_slice(&rhs));
    let folder = Folder::with(&[
        ("a.mtx", matrix.as_bytes()),
        ("b.npy", &array_of(&[12])),
        ("column.npy.gz", &gzip(&array_of(&[12, 1]))),
        ("table.npy", &array_of(&[3, 4])),
    ]);
    for name in ["b.npy", "column.npy.gz"] {
        let result = json(&mut folder.run(&format!("cg a.mtx --rhs {name} --out x.npy --json")));
        assert!(result["converged"] == true && result["scaled_residual"].as_f64().unwrap() < 1e-8);
        approx::assert_relative_eq!(
            array::<f64>(&folder.path("x.npy")).1[..],
            [1.0; 12][..],
            max_relative = 1e-8
        );
    }
    assert_fails(&mut folder.run("cg a.mtx --rhs table.npy"), 1, "one column of 12");
}

#[test]
fn the_options_for_graphs_reach_the_reader_and_gzip_is_unpacked() {
    let folder = Folder::with(&[
        ("zeros", b"007 1\n7 2\n07 3\n"),
        ("indexed.gz", &gzip(b"0,10,20\n1,20,30\n2,30,40\n")),
        ("tags", b"#a #b\n#b #c\n"),
    ]);
    for (arguments, nodes) in [
        ("zeros --names", 6),
        ("zeros --numbers", 4),
        ("indexed.gz --columns 2,3", 4),
        ("indexed.gz --columns 2,3 --bipartite yes", 6),
        ("tags --comments no", 3),
    ] {
        assert_eq!(
            json(&mut folder.run(&format!("pairs {arguments} --json")))["nodes"],
            nodes,
            "{arguments}"
        );
    }
    assert_fails(&mut folder.run("pairs zeros"), 1, "pass --numbers or --names");
    assert_fails(&mut folder.run("pairs zeros --columns 0,1"), 2, "counted from 1");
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
        (general("2 2 3\n1 1 4\n2 2 3"), "3 entries promised and 2 found"),
        (general("2 2 2\n1 1 4\n\n2 2 3,5"), "in line 5"),
        (general("2 2 1\n3 1 4"), "Matrix Market format"),
        (general("2 2 1\n0 1 4"), "a row from 1 to 2"),
        (general("2 2 1\n99999999999999999999999 1 4"), "in line 3"),
        (general("1 1 1\n1 1.5"), "in line 3"),
        (
            format!("{BANNER} symmetric\n2 2 4\n1 1 4\n2 1 1\n1 2 1\n2 2 3"),
            "both (2, 1) and (1, 2)",
        ),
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
    // The CPU's states are the reference's own, so they are set against the kernel's.
    let layer = Layer::random(Shape { hidden: 50, inputs: 3, batch: 5, steps: 20 }, 0);
    let simulated = layer.run(&Device::simulator(0), &mut |_| ControlFlow::Continue(())).unwrap();
    for written in [auto.1, cpu.1] {
        approx::assert_abs_diff_eq!(written[..], simulated.h[..], epsilon = 1e-5);
    }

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
