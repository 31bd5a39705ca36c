//! `perennial pairs`, as a user runs it. The expected values come from an exhaustive search in C++,
//! and for the karate club agree with NDlib's `ThresholdModel`.

use crate::common;
use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

/// The friendships in Zachary's karate club (1977): each member's friends with higher numbers.
const KARATE: &[(u32, &[u32])] = &[
    (1, &[2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 14, 18, 20, 22, 32]),
    (2, &[3, 4, 8, 14, 18, 20, 22, 31]),
    (3, &[4, 8, 9, 10, 14, 28, 29, 33]),
    (4, &[8, 13, 14]),
    (5, &[7, 11]),
    (6, &[7, 11, 17]),
    (7, &[17]),
    (9, &[31, 33, 34]),
    (10, &[34]),
    (14, &[34]),
    (15, &[33, 34]),
    (16, &[33, 34]),
    (19, &[33, 34]),
    (20, &[34]),
    (21, &[33, 34]),
    (23, &[33, 34]),
    (24, &[26, 28, 30, 33, 34]),
    (25, &[26, 28, 32]),
    (26, &[32]),
    (27, &[30, 34]),
    (28, &[34]),
    (29, &[32, 34]),
    (30, &[33, 34]),
    (31, &[33, 34]),
    (32, &[33, 34]),
    (33, &[34]),
];

fn folder_with(text: &str) -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("graph.txt"), text).unwrap();
    folder
}

fn karate() -> TempDir {
    let edges = KARATE.iter().flat_map(|(member, friends)| {
        friends.iter().map(move |friend| format!("{member} {friend}\n"))
    });
    folder_with(&edges.collect::<String>())
}

fn pairs(folder: &TempDir, arguments: &str) -> Command {
    common::perennial(folder.path(), "pairs", arguments)
}

fn results(folder: &TempDir, arguments: &str) -> Value {
    common::json(pairs(folder, arguments).arg("--json"))
}

fn essence(results: &Value) -> Value {
    json!(["nodes", "edges", "score", "pair", "checksum"].map(|field| &results[field]))
}

#[test]
fn the_karate_club_matches_the_reference() {
    for device in ["auto", "cpu"] {
        let run = |threshold| {
            essence(&results(
                &karate(),
                &format!("graph.txt --threshold {threshold} --device {device}"),
            ))
        };
        assert_eq!(run("0.5"), json!([34, 78, 29, [1, 34], 2257]));
        assert_eq!(run("0.75"), json!([34, 78, 7, [33, 34], 1165]));
    }
}

/// The members that some seeds turn active, if each needs three quarters of its friends.
fn active(seeds: &[u32]) -> usize {
    let edges = Vec::from_iter(KARATE.iter().flat_map(|&(member, friends)| {
        friends.iter().flat_map(move |&friend| [(member, friend), (friend, member)])
    }));
    let mut active = std::collections::BTreeSet::from_iter(seeds.iter().copied());
    while let Some(member) = (1..=34).find(|member| {
        let friends = edges.iter().filter(|edge| edge.0 == *member);
        !active.contains(member)
            && 4 * friends.clone().filter(|edge| active.contains(&edge.1)).count()
                >= 3 * friends.count()
    }) {
        active.insert(member);
    }
    active.len()
}

#[test]
fn rounds_add_the_best_pair_until_all_are_active() {
    let (mut seeds, mut rounds, mut score) = (Vec::new(), Vec::new(), 0);
    while score < 34 {
        let pairs = (1..=34).flat_map(|first| (first + 1..=34).map(move |second| [first, second]));
        let pair = pairs.rev().max_by_key(|pair| active(&[&seeds[..], pair].concat())).unwrap();
        seeds.extend(pair);
        rounds
            .push(json!({ "pair": pair, "gain": active(&seeds) - score, "score": active(&seeds) }));
        score = active(&seeds);
    }
    let folder = karate();
    for device in ["auto", "cpu"] {
        let found =
            results(&folder, &format!("graph.txt --threshold 0.75 --rounds 99 --device {device}"));
        assert_eq!(
            (&found["rounds"], &found["score"], &found["complete"]),
            (&json!(rounds), &json!(34), &json!(true))
        );
    }

    let run =
        |more| results(&folder, &format!("graph.txt --threshold 0.75 --checkpoint run {more}"));
    assert_eq!(run("--rounds 2")["rounds"], json!(rounds[..2]));
    assert_eq!(run("--rounds 3 --resume run")["rounds"], json!(rounds[..3]));
    for (arguments, cause) in [
        ("--rounds 1 --resume run", "raise --rounds"),
        ("--resume run", "--rounds"),
        ("--rounds 2 --top 2", "cannot be used with"),
    ] {
        let output =
            pairs(&folder, &format!("graph.txt --threshold 0.75 {arguments}")).output().unwrap();
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}

#[test]
#[ignore = "needs SNAP's CA-CondMat.txt: name it in PERENNIAL_CONDMAT"]
fn condensed_matter_matches_the_reference() {
    let folder =
        folder_with(&fs::read_to_string(std::env::var("PERENNIAL_CONDMAT").unwrap()).unwrap());
    for device in ["auto", "cpu"] {
        let run = |threshold| {
            essence(&results(
                &folder,
                &format!("graph.txt --threshold {threshold} --device {device}"),
            ))
        };
        assert_eq!(run("0.5"), json!([23133, 93439, 36, [24254, 47088], 768741182]));
        assert_eq!(run("0.75"), json!([23133, 93439, 15, [10628, 90690], 590005628]));
    }
}

#[test]
fn a_cascade_through_the_whole_graph_overflows_the_log_and_is_still_right() {
    let found = results(&karate(), "graph.txt --threshold 0 --top 3");
    assert_eq!(found["checksum"], 34 * 561);
    let pairs = [[1, 2], [1, 3], [1, 4]];
    assert_eq!(found["top"], json!(pairs.map(|pair| json!({ "score": 34, "pair": pair }))));
}

/// A hub needs all of its leaves. One pair in all is the hub and a lone node.
#[test]
fn a_hub_may_need_more_than_a_byte_can_count() {
    let star: String = (1..=257).map(|leaf| format!("0 {leaf}\n")).collect();
    let found = results(&folder_with(&format!("{star}999 999\n")), "graph.txt --threshold 1");
    assert_eq!(essence(&found), json!([259, 257, 259, [0, 999], 259 + 257 * 258 + 258 * 257]));
}

#[test]
fn names_come_back_as_they_were_and_cannot_command_the_terminal() {
    let folder = folder_with("Source,Target\nZoë,\x1b[2J\n");
    assert_eq!(results(&folder, "graph.txt")["pair"], json!(["\x1b[2J", "Zoë"]));
    let text = String::from_utf8(pairs(&folder, "graph.txt").output().unwrap().stdout).unwrap();
    assert!(text.contains(r#""\u{1b}[2J" and "Zoë": 2 nodes active"#), "{text}");
}

#[test]
fn one_node_gives_no_pair() {
    assert_eq!(essence(&results(&folder_with("5 5\n"), "graph.txt")), json!([1, 0, null, null, 0]));
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let refusals = [
        ("graph.txt", 1, "graph.txt: line 3"),
        ("missing.txt", 1, "cannot read missing.txt"),
        (".", 1, "cannot read ."),
        ("--threshold 1.5", 2, "from 0 to 1"),
        ("--threshold -0.5", 2, "from 0 to 1"),
        ("--top 0", 2, "--top"),
        ("--memory lots", 2, "such as 500MB"),
        ("--memory 1kB", 1, "1000 bytes is too small"),
    ];
    for (arguments, code, expected) in refusals {
        common::assert_fails(&mut pairs(&folder_with("1 2\n2 3\n4\n"), arguments), code, expected);
    }
}

#[test]
fn ctrl_c_gives_the_best_so_far_of_the_generated_graph() {
    let folder = tempdir().unwrap();
    let mut child = pairs(&folder, "--threshold 0.1 --device cpu --json")
        .args(["--checkpoint", "run", "--checkpoint-every", "0"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !folder.path().join("run").exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    common::send(child.id(), "INT");
    let output = child.wait_with_output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), &found["complete"], &found["nodes"]),
        (Some(130), &json!(false), &json!(23133))
    );
    assert!(found["score"].as_u64() >= Some(2));
}
