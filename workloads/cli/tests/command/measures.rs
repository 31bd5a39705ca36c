//! The commands that measure: `occupancy`, `probe`, `scaling` and `difference`, and `--explain`.

use std::fs;

use crate::common::{Folder, array, assert_fails, colours, json, npy, perennial, succeed};
use serde_json::json;
use tempfile::tempdir;

#[test]
fn occupancy_names_the_limit_the_rounding_and_the_way_to_another_block() {
    let folder = tempdir().unwrap();
    let run = |arguments: &str| perennial(folder.path(), "occupancy", arguments);
    let found =
        json(&mut run("--arch sm_90 --block 250 --registers 60 --shared 1KiB --sms 132 --json"));
    assert_eq!((&found["active_blocks"], &found["limited_by"]), (&json!(4), &json!(["registers"])));
    assert_eq!(
        found["allocated"],
        json!({ "threads": 256, "registers": 64, "shared_bytes": 2048 })
    );
    assert_eq!((&found["persistent_blocks"], &found["reason"]), (&json!(528), &json!(null)));
    let text = succeed(&mut run("--block 256 --registers 64"));
    assert!(text.contains("with at most 192 threads, or 48 registers"), "{text}");

    let found = json(&mut run("--arch sm_75 --shared 70000 --json"));
    assert!(
        found["active_blocks"] == 0
            && found["reason"].as_str().unwrap().contains("at most 65536 bytes")
    );
    assert_fails(&mut run("--arch sm_52"), 2, "use one of sm_70, sm_72, sm_75");
    assert_fails(&mut run("--shared lots"), 2, "such as 2048");
}

#[test]
fn differences_are_those_of_numpy() {
    let folder = tempdir().unwrap();
    let run = |arguments: &str| perennial(folder.path(), "difference", arguments);
    let squares = Vec::from_iter((0..11_i64).map(|number| number * number));
    for len in [0, 1, 2, 11] {
        fs::write(
            folder.path().join("x.npy"),
            npy(1, "'<i8'", false, &[len], bytemuck::cast_slice(&squares[..len])),
        )
        .unwrap();
        assert_eq!(
            json(&mut run("--in x.npy --out d.npy --json"))["differences"],
            len.saturating_sub(1)
        );
        let expected = Vec::from_iter((1..len).map(|number| 2 * number as i64 - 1));
        assert_eq!(array::<i64>(&folder.path().join("d.npy")).1, expected);
    }
    fs::write(folder.path().join("x.npy"), npy(1, "'|u1'", false, &[1, 2], &[0; 2])).unwrap();
    assert_fails(&mut run("--in x.npy"), 1, "flatten it");
    assert_fails(&mut run("--len 99999999999999"), 1, "lower --len");
}

#[test]
fn differences_keep_their_type_and_are_exact() {
    let seconds = [0, 10, 20, 30, 40, 50].map(|second: i64| 1_700_000_000 + second);
    let bytes = |items: &[i64], width: usize| {
        Vec::from_iter(items.iter().flat_map(|item| item.to_le_bytes()[..width].to_vec()))
    };
    let floats = |items: &[f64]| bytemuck::cast_slice::<_, u8>(items).to_vec();
    let halves = |items: &[f32]| {
        Vec::from_iter(items.iter().flat_map(|&item| half::f16::from_f32(item).to_le_bytes()))
    };
    for (dtype, len, values, differences) in [
        ("<i8", 6, bytes(&seconds, 8), bytes(&[10; 5], 8)),
        ("<u4", 6, bytes(&seconds, 4), bytes(&[10; 5], 4)),
        ("<i2", 3, bytes(&[-9, 30_000, 7], 2), bytes(&[30_009, -29_993], 2)),
        ("|i1", 3, bytes(&[5, -100, 0], 1), bytes(&[-105, 100], 1)),
        ("|b1", 4, vec![0, 1, 1, 0], vec![1, 0, 1]),
        ("<f8", 2, floats(&[1e15, 1e15 + 0.25]), floats(&[0.25])),
        ("<f2", 2, halves(&[1.0, 0.25]), halves(&[-0.75])),
    ] {
        let folder =
            Folder::with(&[("x.npy", &npy(1, &format!("'{dtype}'"), false, &[len], &values))]);
        succeed(&mut folder.run("difference --in x.npy --out d.npy"));
        let saved = fs::read(folder.path("d.npy")).unwrap();
        assert!(
            saved.ends_with(&differences) && String::from_utf8_lossy(&saved).contains(dtype),
            "{dtype}"
        );
    }
    let folder = Folder::with(&[("x.npy", &npy(1, "'|u1'", false, &[3], &[1, 5, 3]))]);
    assert_fails(&mut folder.run("difference --in x.npy"), 1, "from 5 to 3 at index 1");
}

#[test]
fn scaling_sweeps_each_workload() {
    let folder = tempdir().unwrap();
    for (workload, size) in [
        ("cable --steps 3", 2000),
        ("heat --steps 9", 1 << 18),
        ("pairs", 500),
        ("difference", 1 << 18),
    ] {
        let mut run = perennial(
            folder.path(),
            "scaling",
            &format!("{workload} --size {size} --plot s.png --json"),
        );
        let found = json(run.env("RAYON_NUM_THREADS", "3"));
        let counts = |key: &str| {
            Vec::from_iter(
                found[key].as_array().unwrap().iter().map(|point| point["count"].as_u64().unwrap()),
            )
        };
        assert!(
            counts("threads").is_sorted() && counts("cpu_sizes").last() == Some(&size),
            "{found}"
        );
        assert!(
            found["fit"]["typical_error"].is_f64()
                && colours(&folder.path().join("s.png")).len() > 3,
            "{found}"
        );
        match found["device"].as_str() {
            Some("gpu") => assert_eq!(counts("gpu_sizes"), counts("cpu_sizes")),
            _ => assert!(counts("threads") == [1, 2, 3] && found["gpu_sizes"].is_null()),
        }
    }
    let mut lone = perennial(folder.path(), "scaling", "pairs --size 64 --device cpu");
    assert!(succeed(lone.env("RAYON_NUM_THREADS", "1")).contains("needs two counts of threads"));
    assert_fails(
        &mut perennial(folder.path(), "scaling", "pairs --steps 5"),
        2,
        "leave out --steps",
    );
    assert_fails(&mut perennial(folder.path(), "scaling", "heat --size 1"), 2, "give 64 to");
}

#[test]
fn probe_says_that_it_needs_a_gpu() {
    let folder = tempdir().unwrap();
    let mut run = perennial(folder.path(), "probe", "--json");
    assert_fails(run.env("CUDA_VISIBLE_DEVICES", ""), 1, "`probe` measures a GPU: no GPU: ");
}

#[test]
fn every_workload_explains_its_plan() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("edges.txt"), "1 2\n2 3\n").unwrap();
    fs::write(folder.path().join("x.npy"), npy(1, "'|u1'", false, &[1, 2], &[0; 2])).unwrap();
    let runs = [
        ("cable", "--duration 1"),
        ("heat", "--steps 5"),
        ("pimc", "--particles 1 --beads 2 --beta 1 --sweeps 5000"),
        ("pairs", "edges.txt"),
        ("hops", "edges.txt --from 1"),
        ("cg", "--side 4"),
        ("rnn", "--hidden 8 --steps 2"),
        ("difference", "--len 100"),
    ];
    for (subcommand, arguments) in runs {
        let found = json(&mut perennial(
            folder.path(),
            subcommand,
            &format!("{arguments} --explain --json"),
        ));
        let kernel = &found["plan"]["kernels"][0];
        match found["device"].as_str() {
            Some("gpu") => assert!(
                kernel["registers"].as_u64() > Some(0) && kernel["blocks"].as_u64() > Some(0),
                "{found}"
            ),
            _ => assert!(kernel.is_null() && found["plan"]["cpu_threads"].is_u64(), "{found}"),
        }
    }
    let text = succeed(&mut perennial(folder.path(), "transpose", "x.npy y.npy --explain"));
    assert!(text.contains("limited by") && text.contains("memory "), "{text}");
}
