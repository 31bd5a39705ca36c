//! `perennial cell`, and `cable` with a model from a file.
//!
//! The built-in cell's reference values are from Myokit's CVODES, and the file's from SciPy's `solve_ivp`.

use std::fs;

use crate::common::{Folder, array, assert_fails, colours, json, succeed};
use approx::assert_abs_diff_eq;
use serde_json::Value;

const MODEL: &str = include_str!("../../../../cellml-crate/tests/models/relaxation.cellml");
/// The file's peak in mV and APD90 in ms, for each of these rates of recovery.
const BEATS: [(f64, f64, f64); 3] =
    [(0.005, 17.910, 77.405), (0.0025, 18.857, 139.551), (0.01, 16.198, 44.892)];

fn folder(model: &str) -> Folder {
    Folder::with(&[("m.cellml", model.as_bytes())])
}

#[track_caller]
fn assert_beat(result: &Value, expected: [f64; 3], tolerances: [f64; 3]) {
    for ((key, expected), tolerance) in
        ["rest_mv", "peak_mv", "apd90_ms"].into_iter().zip(expected).zip(tolerances)
    {
        assert_abs_diff_eq!(result[key].as_f64().unwrap(), expected, epsilon = tolerance);
    }
}

#[test]
fn the_built_in_cell_matches_the_reference() {
    let folder = Folder::with(&[]);
    let fine = json(&mut folder.run("cell --duration 420 --dt 0.001 --json"));
    assert_beat(&fine, [-85.374_646, 38.258_633, 300.199_748], [1e-5, 0.15, 0.02]);

    let result =
        json(&mut folder.run("cell --duration 420 --every-ms 0.5 --out v.npy --plot v.png --json"));
    assert_beat(&result, [-85.374_646, 38.258_633, 300.199_748], [1e-4, 1.3, 0.2]);
    let (shape, voltages) = array::<f64>(&folder.path("v.npy"));
    assert_eq!((&shape[..], voltages[0]), (&[841, 1][..], -85.23));
    assert_eq!(voltages[200], result["rest_mv"].as_f64().unwrap());
    assert!(colours(&folder.path("v.png")).len() > 10);
}

#[test]
fn a_file_in_volts_and_seconds_gives_millivolts_and_milliseconds() {
    let folder = folder(MODEL);
    for options in [
        "",
        "--no-rewrites",
        "--method rk4",
        "--method implicit",
        "--method generalised",
        "--method euler",
    ] {
        let result =
            json(&mut folder.run(&format!("cell m.cellml --duration 150 --json {options}")));
        assert_beat(&result, [-80.0, BEATS[0].1, BEATS[0].2], [1e-9, 0.05, 0.1]);
    }
    let result =
        json(&mut folder.run("cell m.cellml --duration 150 --set recovery.rate=0.01 --json"));
    assert_beat(&result, [-80.0, BEATS[2].1, BEATS[2].2], [1e-9, 0.05, 0.1]);
    let unfinished = json(&mut folder.run("cell m.cellml --duration 50 --json"));
    assert!(
        unfinished["apd90_ms"].is_null()
            && unfinished["apd90_reason"].as_str().unwrap().contains("not repolarised")
    );
    let text = succeed(&mut folder.run("cell m.cellml --duration 5 --explain"));
    assert!(text.contains("step as compiled") && text.contains("never rose"), "{text}");
}

#[test]
fn a_population_gives_each_members_measures_however_its_table_was_saved() {
    let folder = folder(MODEL);
    let mut outputs = Vec::new();
    for table in [
        "rate,threshold\n0.005,0.1\n0.0025,0.1\n0.01,0.1\n0.005,0.9\n",
        "\u{feff}\"rate\";\"threshold\"\r\n0,005;0,1\r\n0,0025;0,1\r\n0,01;0,1\r\n0,005;0,9\r\n;\r\n",
        "# rate threshold\n5.0e-03 1.0e-01\n2.5e-03 1.0e-01\n1.0e-02 1.0e-01\n5.0e-03 9.0e-01\n",
        "% a note\n\nrate,threshold\n0.005,0.1\n #0.5,0.5\n0.0025,0.1\n\n0.01,0.1\n0.005,0.9\n",
        ",rate,threshold\n0,5e-3,.1\n1, 2.5E-3, .1\n2,0.01,.1\n3,0.005,.9",
    ] {
        fs::write(folder.path("p.csv"), table).unwrap();
        succeed(
            &mut folder.run(
                "cell m.cellml --duration 200 --population p.csv --measures out.csv --out v.npy",
            ),
        );
        outputs.push(fs::read_to_string(folder.path("out.csv")).unwrap());
    }
    assert!(outputs.iter().all(|output| *output == outputs[0]), "{outputs:?}");
    assert_eq!(array::<f64>(&folder.path("v.npy")).0, [2001, 4]);
    let printed = folder.run("cell m.cellml --duration 200 --population p.csv").output().unwrap();
    assert_eq!(String::from_utf8(printed.stdout).unwrap(), outputs[0]);

    let rows = Vec::from_iter(outputs[0].lines().map(|line| Vec::from_iter(line.split(','))));
    assert_eq!(
        rows[0],
        ["member", "rate", "threshold", "rest_mv", "peak_mv", "apd90_ms", "apd90_reason"]
    );
    for (row, (rate, peak, apd90)) in rows[1..].iter().zip(BEATS) {
        let numbers = [1, 4, 5].map(|column| row[column].parse::<f64>().unwrap());
        assert_eq!(numbers[0], rate);
        assert_abs_diff_eq!(numbers[1..], [peak, apd90][..], epsilon = 0.1);
    }
    assert!(rows[4][5].is_empty() && rows[4][6].contains("never rose"), "{:?}", rows[4]);
}

/// The file with a state whose rate is `formula`, and which has no effect.
fn with_state(formula: &str) -> String {
    let last = r#"<variable name="rate" units="per_ms" initial_value="0.005"/>"#;
    let more = format!(
        r#"{last}<variable name="x" units="dimensionless" initial_value="1"/><math xmlns="http://www.w3.org/1998/Math/MathML">
        <apply><eq/><apply><diff/><bvar><ci>t</ci></bvar><ci>x</ci></apply>{formula}</apply></math>"#
    );
    MODEL.replace(last, &more)
}

#[test]
fn a_stiff_model_gets_implicit_steps_and_one_that_no_step_resolves_is_refused() {
    let stiff = "<apply><times/><cn>1e6</cn><apply><minus/><ci>w</ci><ci>x</ci></apply></apply>";
    let stiff = folder(&with_state(stiff));
    let result = json(&mut stiff.run("cell m.cellml --duration 150 --json"));
    assert_eq!(result["method"], "linearly implicit");
    assert_beat(&result, [-80.0, BEATS[0].1, BEATS[0].2], [1e-9, 0.05, 0.1]);
    assert_fails(
        &mut stiff.run("cell m.cellml --dt 0.01"),
        1,
        "`recovery.x` of cell 0 is non-finite or out of its range after step 4 ",
    );

    let explosive = folder(&with_state("<apply><times/><ci>x</ci><ci>x</ci></apply>"));
    assert_fails(
        &mut explosive.run("cell m.cellml --duration 150"),
        1,
        "too stiff for any affordable step",
    );
}

#[test]
fn a_cable_gives_a_files_cell_its_own_stimulus_in_amperes_per_farad() {
    // -20 A/F for 2 ms is the file's own stimulus, which comes 10 ms later.
    let cable = "cable --model m.cellml --cells 3 --diffusion 0 --stim-cells 2 --stim-current -20 --dt 0.01 --duration 100 --every 10";
    let bare = MODEL.replace(r#"cmeta:id="membrane_stimulus_current""#, "");
    let folder = Folder::with(&[("m.cellml", MODEL.as_bytes()), ("bare.cellml", bare.as_bytes())]);
    succeed(&mut folder.run(&format!("{cable} --out cable.npy")));
    succeed(&mut folder.run("cell m.cellml --dt 0.01 --duration 110 --out cell.npy"));
    let [(_, cells), (_, lone)] =
        ["cable.npy", "cell.npy"].map(|name| array::<f64>(&folder.path(name)));
    assert_eq!(cells.len(), 3 * lone[100..].len());
    for (frame, &expected) in cells.chunks(3).zip(&lone[100..]) {
        assert_abs_diff_eq!(*frame, [expected, expected, -80.0][..], epsilon = 1e-8);
    }

    let cable = cable.replace("m.cellml", "bare.cellml");
    assert_fails(&mut folder.run(&cable), 1, "name it with --stimulus-variable");
    succeed(&mut folder.run(&format!("{cable} --stimulus-variable i_stim --out bare.npy")));
    assert_eq!(array::<f64>(&folder.path("bare.npy")).1, cells);
}

#[test]
fn a_files_cable_resumes_with_the_step_that_was_chosen_and_only_with_that_file() {
    let (folder, cable) =
        (folder(MODEL), "cable --model m.cellml --cells 20 --stim-current -30 --every 1000");
    succeed(&mut folder.run(&format!("{cable} --duration 100 --out whole.npy")));
    succeed(&mut folder.run(&format!("{cable} --duration 50 --checkpoint saved --out rest.npy")));
    succeed(&mut folder.run(&format!("{cable} --duration 100 --resume saved --out rest.npy")));
    let [whole, rest] = ["whole.npy", "rest.npy"].map(|name| array::<f64>(&folder.path(name)).1);
    assert!(whole == rest && whole.iter().any(|&v| v > 0.0));
    fs::write(folder.path("m.cellml"), MODEL.replace("0.005", "0.006")).unwrap();
    assert_fails(&mut folder.run(&format!("{cable} --duration 100 --resume saved")), 1, "--model");
}

#[test]
fn bad_input_is_named_and_destroys_nothing() {
    let broken = MODEL.replace(r#" initial_value="0.2""#, "");
    let folder = Folder::with(&[
        ("m.cellml", MODEL.as_bytes()),
        ("broken.cellml", broken.as_bytes()),
        ("headless.csv", b"0.1\n0.2\n"),
        ("gap.csv", b"rate,C\n0.1,\n"),
        ("failed.csv", b"rate\n0.1\n\n# a note\n#DIV/0!\n0.2\n"),
        ("fine.csv", b"rate\n0.1\n"),
        ("unknown.csv", b"Rate\n0.1\n"),
    ]);
    for (arguments, code, expected) in [
        ("absent.cellml", 1, "check the path"),
        ("broken.cellml", 1, "line 55, component `membrane`: `C` has no value"),
        ("m.cellml --voltage C", 1, "is not a state"),
        ("m.cellml --set nothing=1", 2, "no variable `nothing`"),
        ("m.cellml --dt 0.03 --every-ms 0.1", 2, "whole number"),
        ("m.cellml --out m.cellml", 2, "m.cellml"),
        ("m.cellml --population headless.csv", 1, "put a header above it"),
        ("m.cellml --population gap.csv", 1, "line 2"),
        ("m.cellml --population failed.csv", 1, "line 5 has \"#DIV/0!\""),
        ("m.cellml --population unknown.csv", 1, "it has `recovery.rate`"),
        ("m.cellml --population fine.csv --set rate=1", 1, "given twice"),
        ("--duration 1e300", 2, "steps"),
        ("--dt 0.02 --set i_Stim=-1e6", 1, "lower --dt"),
    ] {
        assert_fails(&mut folder.run(&format!("cell {arguments}")), code, expected);
    }
    assert_eq!(fs::read_to_string(folder.path("m.cellml")).unwrap(), MODEL);
}
