//! `perennial heat`, as a user runs it. It runs on the GPU if there is one.

use crate::common;
use std::f64::consts::TAU;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::common::{array, assert_fails, colours, json, npy, succeed};
use approx::assert_abs_diff_eq;
use tempfile::tempdir;

fn heat(folder: &Path, arguments: &str) -> Command {
    common::perennial(folder, "heat", arguments)
}

#[test]
fn heat_is_conserved_and_the_same_on_the_cpu() {
    let folder = tempdir().unwrap();
    for (shape, mean) in [("400", 0.5), ("40×60", 0.25), ("8X12x16", 0.125)] {
        let run = |rest: &str| {
            let arguments = format!("--shape {shape} --steps 50 --edges insulated --json {rest}");
            json(&mut heat(folder.path(), &arguments))["temperature"].clone()
        };
        let temperature = run("--out auto.npy --plot t.png");
        assert_abs_diff_eq!(temperature["mean"].as_f64().unwrap(), mean, epsilon = 1e-6);
        assert_eq!(temperature, run("--out cpu.npy --device cpu"));
        let [auto, cpu] =
            ["auto.npy", "cpu.npy"].map(|name| array::<f64>(&folder.path().join(name)));
        assert_eq!(auto, cpu);
        // `serde_json` reads a number to within one unit of its last place.
        let hottest = auto.1.into_iter().fold(0.0, f64::max);
        assert_abs_diff_eq!(temperature["max"].as_f64().unwrap(), hottest, epsilon = f64::EPSILON);
        assert!(colours(&folder.path().join("t.png")).contains(&[68, 1, 84]));
    }
}

#[test]
fn a_mode_from_a_file_decays_at_its_analytic_rate() {
    let folder = tempdir().unwrap();
    let mode: Vec<f64> = (0..20 * 50).map(|index| (TAU * f64::from(index) / 50.0).cos()).collect();
    let path = folder.path().join("t.npy");
    fs::write(&path, npy(1, "'<f8'", false, &[20, 50], bytemuck::cast_slice(&mode))).unwrap();
    succeed(&mut heat(folder.path(), "--in t.npy --out t.npy --steps 100 --rate 0.25"));
    let (shape, after) = array::<f64>(&path);
    assert_eq!(shape, [20, 50]);
    let decay = (0.5 + 0.5 * (TAU / 50.0).cos()).powi(100);
    for (after, before) in after.into_iter().zip(mode) {
        assert_abs_diff_eq!(after, decay * before, epsilon = 1e-13);
    }
}

/// Each step changes the cells by less than the last digit of an `f32`.
#[test]
fn room_temperatures_do_not_freeze_unless_f32_is_asked_for() {
    let room = npy(1, "'<f4'", false, &[1000], bytemuck::cast_slice(&[293.15_f32; 1000]));
    let folder = common::Folder::with(&[("room.npy", &room)]);
    let least = |precision: &str| {
        let command = format!(
            "heat --in room.npy --edges 300 --steps 4000000 --out t.npy --json {precision}"
        );
        json(&mut folder.run(&command))["temperature"]["min"].as_f64().unwrap()
    };
    assert_abs_diff_eq!(least(""), 299.830, epsilon = 5e-4);
    assert_abs_diff_eq!(least("--precision f32"), 293.15, epsilon = 0.01);
    assert_eq!(array::<f32>(&folder.path("t.npy")).0, [1000]);
}

#[test]
fn each_axis_has_its_own_edges() {
    let folder = tempdir().unwrap();
    let arguments = "--shape 4x6 --steps 2000 --edges -3,insulated --json";
    let temperature = &json(&mut heat(folder.path(), arguments))["temperature"];
    for value in ["min", "max"] {
        assert_abs_diff_eq!(temperature[value].as_f64().unwrap(), -3.0, epsilon = 1e-4);
    }
}

#[test]
fn every_real_dtype_and_order_gives_the_same_field() {
    let folder = tempdir().unwrap();
    let rows: [u8; 12] = std::array::from_fn(|index| index as u8);
    let columns: [u8; 12] = [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11];
    let files: [(&str, bool, Vec<u8>); 4] = [
        ("'|u1'", false, rows.to_vec()),
        ("'<i8'", true, columns.map(|item| i64::from(item).to_le_bytes()).concat()),
        ("'>f8'", false, rows.map(|item| f64::from(item).to_be_bytes()).concat()),
        ("'<f2'", true, columns.map(|item| npyz::half::f16::from(item).to_le_bytes()).concat()),
    ];
    for (dtype, fortran_order, data) in files {
        let file = npy(1, dtype, fortran_order, &[2, 3, 2], &data);
        fs::write(folder.path().join("in.npy"), file).unwrap();
        succeed(&mut heat(folder.path(), "--in in.npy --out out.npy --steps 0 --plot t.png"));
        let expected = (vec![2, 3, 2], rows.map(f64::from).to_vec());
        assert_eq!(array(&folder.path().join("out.npy")), expected, "{dtype}");
    }
}

#[test]
fn bad_input_is_named_and_leaves_the_output_alone() {
    let folder = tempdir().unwrap();
    let numbers = |values: &[f64]| bytemuck::cast_slice::<_, u8>(values).to_vec();
    for (name, dtype, shape, data) in [
        ("good", "'<f8'", &[2, 2][..], numbers(&[0.0; 4])),
        ("hole", "'<f8'", &[2, 2], numbers(&[0.0, 0.0, f64::NAN, 0.0])),
        ("huge", "'<f8'", &[1], numbers(&[1e300])),
        ("complex", "'<c16'", &[2], numbers(&[0.0; 4])),
        ("empty", "'<f8'", &[0, 2], Vec::new()),
        ("four", "'<f8'", &[1, 1, 2, 2], numbers(&[0.0; 4])),
    ] {
        fs::write(folder.path().join(name), npy(1, dtype, false, shape, &data)).unwrap();
    }
    fs::write(folder.path().join("out.npy"), "kept").unwrap();
    for (arguments, code, expected) in [
        ("--shape 0x4", 2, "1 or more"),
        ("--shape 2x2x2x2", 2, "1 to 3 extents"),
        ("--shape 1,000", 2, "in digits"),
        ("--shape 4294967296x4294967296", 2, "smaller extents"),
        ("--shape 10000000x10000000", 1, "lower --shape"),
        ("--steps -1", 2, "--steps"),
        ("--shape 9x9x9 --rate 0.2", 2, "1/6"),
        ("--edges open", 2, "periodic, insulated"),
        ("--edges 0,0,0", 2, "one for each axis"),
        ("--plot t.jpg", 2, ".png"),
        ("--plot nowhere/t.png", 1, "cannot write"),
        ("--in good --shape 4", 2, "--in holds 2x2"),
        ("--in missing", 1, "cannot read missing"),
        ("--in hole", 1, "NaN at [1, 0]"),
        ("--in huge", 1, "within ±1e37"),
        ("--in complex", 1, "astype"),
        ("--in empty", 1, "none empty"),
        ("--in four", 1, "1 to 3 axes"),
    ] {
        assert_fails(heat(folder.path(), arguments).args(["--out", "out.npy"]), code, expected);
    }
    assert_eq!(fs::read(folder.path().join("out.npy")).unwrap(), b"kept");
}
