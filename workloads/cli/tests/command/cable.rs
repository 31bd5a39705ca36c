//! `perennial cable`, as a user runs it. Reference values are from Myokit's `Simulation1d`.

use crate::common;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use approx::assert_abs_diff_eq;
use serde_json::Value;
use tempfile::tempdir;

/// The activation of cells 0, 16, ... 240 and 255, in ms.
const ACTIVATIONS: [f64; 17] = [
    0.951_353_780,
    5.546_270_515,
    11.396_978_592,
    17.240_872_495,
    23.078_550_856,
    28.910_563_935,
    34.736_668_893,
    40.557_737_199,
    46.374_232_999,
    52.186_150_412,
    57.993_914_480,
    63.797_679_429,
    69.597_970_425,
    75.395_072_803,
    81.188_963_665,
    86.979_573_736,
    92.237_222_813,
];
const TOLERANCE_MS: f64 = 1e-6;

fn command(folder: &Path, arguments: &str) -> Command {
    common::perennial(folder, "cable", arguments)
}

fn succeed(folder: &Path, arguments: &str) -> String {
    common::succeed(&mut command(folder, arguments))
}

fn json(folder: &Path, arguments: &str) -> Value {
    common::json(command(folder, arguments).arg("--json"))
}

#[track_caller]
fn fail(folder: &Path, arguments: &str, code: i32, expected: &str) {
    common::assert_fails(&mut command(folder, arguments), code, expected);
}

fn frames(path: &Path) -> Vec<Vec<f64>> {
    let (shape, voltages) = common::array::<f64>(path);
    let [frames, cells] = shape[..] else { panic!("the array should have two axes") };
    assert_eq!(fs::metadata(path).unwrap().len(), 128 + 8 * frames * cells);
    voltages.chunks(cells as usize).map(<[f64]>::to_vec).collect()
}

#[test]
fn the_default_run_matches_the_reference() {
    let folder = tempdir().unwrap();
    let result = json(folder.path(), "--every 1 --out v.npy");
    assert_abs_diff_eq!(
        result["conduction_velocity_mm_per_ms"].as_f64().unwrap(),
        0.687_884_765,
        epsilon = 1e-8
    );
    assert_abs_diff_eq!(
        result["apd90_ms"].as_f64().unwrap(),
        296.393_983_569,
        epsilon = TOLERANCE_MS
    );
    assert_eq!((&result["steps"], &result["frames"]), (&22_500.into(), &22_501.into()));

    let frames = frames(&folder.path().join("v.npy"));
    assert_eq!(frames[0], [-85.23; 256]);
    for (index, expected) in ACTIVATIONS.into_iter().enumerate() {
        let cell = (16 * index).min(255);
        let step = frames.iter().position(|frame| frame[cell] >= 0.0).unwrap();
        let (before, after) = (frames[step - 1][cell], frames[step][cell]);
        assert_abs_diff_eq!(
            0.02 * (step as f64 - after / (after - before)),
            expected,
            epsilon = TOLERANCE_MS
        );
    }
}

#[test]
fn a_tenth_of_the_time_step_matches_the_reference() {
    let result = json(tempdir().unwrap().path(), "--dt 0.002 --duration 345");
    assert_abs_diff_eq!(
        result["apd90_ms"].as_f64().unwrap(),
        296.216_140_571,
        epsilon = TOLERANCE_MS
    );
    for (index, expected) in
        [22.313_280_146, 44.823_753_934, 67.262_463_860].into_iter().enumerate()
    {
        assert_eq!(result["activations"][index]["cell"], 64 * (index + 1));
        assert_abs_diff_eq!(
            result["activations"][index]["time_ms"].as_f64().unwrap(),
            expected,
            epsilon = TOLERANCE_MS
        );
    }
}

#[test]
fn frames_are_every_fth_step_and_the_same_on_the_cpu() {
    let folder = tempdir().unwrap();
    succeed(folder.path(), "--cells 70 --duration 20 --every 1 --out all.npy --device cpu");
    succeed(folder.path(), "--cells 70 --duration 20 --every 7 --out some.npy --stim-current -52");
    let expected: Vec<_> = frames(&folder.path().join("all.npy")).into_iter().step_by(7).collect();
    assert_eq!(frames(&folder.path().join("some.npy")), expected);
}

#[test]
fn each_row_of_a_sheet_is_a_cable() {
    let folder = tempdir().unwrap();
    let cable = json(folder.path(), "--cells 40 --duration 20 --out cable.npy");
    let sheet = json(folder.path(), "--cells 3x40 --duration 20 --out sheet.npy --plot v.png");
    assert_eq!((&sheet["cells"], &sheet["shape"]), (&120.into(), &vec![3, 40].into()));
    assert!(cable["conduction_velocity_mm_per_ms"].is_f64());
    assert_eq!(sheet["activations"], cable["activations"]);

    let rows = frames(&folder.path().join("cable.npy")).into_iter().flat_map(|row| row.repeat(3));
    assert_eq!(common::array(&folder.path().join("sheet.npy")), (vec![21, 3, 40], rows.collect()));
    fail(folder.path(), "--cells 3x40 --dt 0.15", 2, "(4 diffusion)");
    fail(folder.path(), "--cells 3x4x5", 2, "1 to 2 extents");
}

#[test]
fn a_period_repeats_the_stimulus() {
    let folder = tempdir().unwrap();
    succeed(folder.path(), "--cells 1 --duration 1300 --period 600.01 --out v.npy");
    let frames = frames(&folder.path().join("v.npy"));
    let upstrokes: Vec<usize> =
        (1..frames.len()).filter(|&ms| frames[ms - 1][0] < 0.0 && frames[ms][0] >= 0.0).collect();
    assert_eq!(upstrokes, [1, 601, 1201]);
}

#[test]
fn what_cannot_be_measured_is_said() {
    let folder = tempdir().unwrap();
    let text = succeed(folder.path(), "--duration 50");
    assert!(
        text.contains("no wave reached cell 192") && text.contains("cell 128 has not repolarised"),
        "{text}"
    );
    let result = json(folder.path(), "--cells 2 --duration 0.02");
    assert!(
        result["conduction_velocity_mm_per_ms"].is_null() && result["apd90_ms"].is_null(),
        "{result}"
    );
}

#[test]
fn a_velocity_is_only_taken_where_the_wave_alone_excites() {
    let folder = tempdir().unwrap();
    let result = json(folder.path(), "--stim-cells 128 --duration 60");
    assert!(result["conduction_velocity_mm_per_ms"].is_null(), "{result}");
    assert!(result["conduction_velocity_reason"].as_str().unwrap().contains("lower --stim-cells"));
    let further = json(folder.path(), "--stim-cells 70 --duration 60");
    assert_abs_diff_eq!(
        further["conduction_velocity_mm_per_ms"].as_f64().unwrap(),
        0.686,
        epsilon = 0.005
    );
}

#[test]
fn apd90_is_only_taken_of_a_beat_that_ends_before_the_next() {
    let folder = tempdir().unwrap();
    let result = json(folder.path(), "--cells 1 --period 280 --duration 1000");
    assert!(result["apd90_ms"].is_null(), "{result}");
    assert!(result["apd90_reason"].as_str().unwrap().contains("the next stimulus comes before"));
    let [paced, single] =
        ["--period 400", ""].map(|period| json(folder.path(), &format!("--cells 1 {period}")));
    assert!(paced["apd90_ms"].is_f64() && paced["apd90_ms"] == single["apd90_ms"]);
}

#[test]
fn a_stimulus_of_a_step_and_a_half_has_that_charge() {
    let folder = tempdir().unwrap();
    let [one, more, two] = [0.02, 0.03, 0.04].map(|length| {
        succeed(
            folder.path(),
            &format!("--cells 1 --stim-ms {length} --duration 0.04 --every 2 --out v.npy"),
        );
        frames(&folder.path().join("v.npy"))[1][0]
    });
    assert_abs_diff_eq!(more, one.midpoint(two), epsilon = 1e-9);
    assert_abs_diff_eq!(two - one, 52.0 * 0.02, epsilon = 1e-9);
}

#[test]
fn the_plot_shows_resting_and_excited_cells() {
    let folder = tempdir().unwrap();
    succeed(folder.path(), "--duration 100 --plot v.png");
    let file = std::io::BufReader::new(File::open(folder.path().join("v.png")).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width as usize;
    // Rest is dark violet, and the plateau light green.
    let green = |x: usize, y: usize| pixels[3 * (y * width + x) + 1];
    assert!(green(200, 150) < 40 && green(900, 550) > 180);
}

#[test]
fn bad_arguments_are_refused_before_any_file_is_touched() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("old.npy"), "precious").unwrap();
    let refusals = [
        ("--cells 0", 2, "1 or more"),
        ("--cells -4", 2, "1 or more"),
        ("--every 0", 2, "1 or more"),
        ("--dt NaN", 2, "finite"),
        ("--stim-current inf", 2, "finite"),
        ("--dx 0", 2, "above 0"),
        ("--diffusion -1", 2, "0 or more"),
        ("--dt 0.25", 2, "unstable"),
        ("--duration 0.001", 2, "0.0 steps"),
        ("--duration 1e300", 2, "steps"),
        ("--period 1", 2, "between stimuli"),
        ("--plot v.svg", 2, ".png"),
        ("--cells 99999999999999", 1, "lower --cells"),
        ("--cells 100000 --duration 1e9", 1, "its disk has"),
        ("--plot missing/v.png", 1, "cannot write missing/v.png"),
    ];
    for (arguments, code, expected) in refusals {
        fail(folder.path(), &format!("{arguments} --out old.npy"), code, expected);
    }
    fail(folder.path(), "--out .", 1, "cannot write .");
    assert_eq!(fs::read_to_string(folder.path().join("old.npy")).unwrap(), "precious");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_run_that_blows_up_says_where_and_keeps_its_frames() {
    let folder = tempdir().unwrap();
    for device in ["auto", "cpu"] {
        let arguments = format!("--stim-current 8e3 --every 1 --out v.npy --device {device}");
        fail(folder.path(), &arguments, 1, "cell 0 is non-finite or beyond ±500 mV after step 3 ");
        assert_eq!(frames(&folder.path().join("v.npy")).len(), 3);
    }
}

#[test]
fn a_full_disk_is_an_error() {
    fail(tempdir().unwrap().path(), "--every 1 --out /dev/full", 1, "cannot write /dev/full");
}

#[test]
fn asking_for_a_gpu_never_runs_on_the_cpu() {
    let folder = tempdir().unwrap();
    let output =
        command(folder.path(), "--device gpu").env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.starts_with("error: no GPU: "), "{message}");
}

#[test]
fn ctrl_c_leaves_a_file_that_opens() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("v.npy");
    let mut command = command(folder.path(), "--duration 1e5 --every 10 --out v.npy --json");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    while !fs::metadata(&path).is_ok_and(|file| file.len() > 0)
        && child.try_wait().unwrap().is_none()
    {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    let steps = serde_json::from_slice::<Value>(&output.stdout).unwrap()["steps"].as_u64().unwrap();
    assert_eq!(frames(&path).len() as u64, steps / 10 + 1);
}
