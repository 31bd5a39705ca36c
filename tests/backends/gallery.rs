//! The simulator names the mistake of each broken kernel, and its fixed twin runs everywhere.

use std::time::Duration;

use perennial::{Device, DeviceKind, Error, Result};
use perennial_test_models::gallery::{BLOCK, Exhibit, ORDINARY, PERSISTENT};

crate::cases! {
    SIMULATOR: each_broken_kernel_is_caught,
    SIMULATOR: a_seed_replays_its_report,
    KERNELS: each_fixed_kernel_is_clean,
    KERNELS: a_reduction_names_the_block_that_skipped_it,
}

const SOURCE: &str = include_str!("../kernels/src/gallery.rs");
const RACE: &str = "has a data race";
const SKIP: &str = "has a barrier or shuffle that some threads skip";

/// An exhibit, its report, and what each thread sees once it is fixed.
type Expected = (&'static str, &'static [&'static str], fn(usize) -> usize);

const EXHIBITS: &[Expected] = &[
    ("no_barrier_after_filling_a_tile", &[RACE, "shared memory"], |own| 63 - own % 64),
    ("no_barrier_before_reusing_a_tile", &[RACE, "read it", "wrote it"], |own| 63 - own % 64),
    ("a_shuffle_taken_for_a_barrier", &[RACE], |own| (own % 64) ^ 1),
    ("a_warps_barrier_between_warps", &[RACE], |own| (own % 64) ^ 32),
    ("a_plain_counter", &[RACE, "byte 4 of a buffer", "thread 0 of block 1"], |own| own % 64),
    ("a_spin_barrier_without_a_fence", &[RACE, "of block 0", "of block 1"], |own| own ^ 64),
    ("a_spin_barrier_that_only_releases", &[RACE], |own| own ^ 64),
    ("a_blocks_fence_between_blocks", &[RACE], |own| own ^ 64),
    ("a_spin_barrier_launched_too_large", &["more blocks waiting", "100 blocks", "the 8"], |own| {
        own ^ 64
    }),
    ("a_spin_barrier_that_is_never_reset", &[RACE], |own| own ^ 64),
    (
        "each_block_waits_before_it_signals",
        &["a deadlock", "block 0 spins", "like 1 more"],
        |own| own % 64,
    ),
    ("a_tile_assumed_to_be_zeros", &["unwritten memory", "shared memory"], |own| own % 64),
    ("a_buffer_assumed_to_be_zeros", &["unwritten memory", "a buffer, which has 512"], |own| own),
    ("an_index_beyond_a_buffer", &["beyond its buffer", "thread 63 of block 1"], |own| own),
    ("an_index_beyond_a_tile", &["beyond its array", "of block 1"], |own| own),
    ("a_return_before_a_barrier", &[SKIP, "waits for its block", "has returned"], |own| own % 64),
    ("a_shuffle_of_half_a_warp", &[SKIP, "waits for its warp"], |own| (own % 64) ^ 1),
    ("a_barrier_in_each_branch", &[SKIP], |own| own % 64),
    ("a_reduction_taken_for_a_barrier", &[RACE], |own| own ^ 64),
    ("a_write_after_arriving", &[RACE], |own| own ^ 64),
    ("a_block_skips_the_grids_reduction", &["a deadlock", "of block 0 spins"], |own| own),
];

fn run(device: &Device, name: &str, fixed: bool) -> Result<Vec<u32>> {
    let threads = BLOCK * if name.ends_with("too_large") && !fixed { 100 } else { 2 };
    let (mut items, mut flags) = (device.unwritten(threads)?, device.zeroed(2)?);
    let mut seen = device.unwritten(threads)?;
    let find = |list: &[&str]| {
        let number = list.iter().position(|other| *other == name)? as u32;
        Some(Exhibit { number, fixed: fixed.into() })
    };
    let buffers = (&mut items, &mut flags, &mut seen);
    match find(ORDINARY) {
        Some(exhibit) => device.kernel(&exhibit)?.launch(threads as u64, buffers)?,
        None => drop(device.persistent(&find(PERSISTENT).unwrap())?.blocks(2)?.run(1, buffers)?),
    }
    seen.to_vec()
}

/// The lines of a function that end in an arrow.
fn arrows(name: &str) -> impl Iterator<Item = usize> {
    let lines =
        SOURCE.lines().zip(1..).skip_while(move |(line, _)| !line.contains(&format!("fn {name}(")));
    lines
        .take_while(|(line, _)| *line != "}")
        .filter(|(line, _)| line.ends_with('←'))
        .map(|(_, number)| number)
}

fn each_broken_kernel_is_caught(device: &Device) {
    assert!(EXHIBITS.iter().map(|exhibit| &exhibit.0).eq(ORDINARY.iter().chain(PERSISTENT)));
    let seed = device.to_string().replace("simulator, seed ", "");
    for (name, phrases, _) in EXHIBITS {
        let report = run(device, name, false).expect_err(name).to_string();
        let always = ["gallery.rs:".to_owned(), "thread ".to_owned(), format!("simulator({seed})")];
        let lines = arrows(name).map(|number| format!("gallery.rs:{number}:"));
        for expected in phrases.iter().map(ToString::to_string).chain(always).chain(lines) {
            assert!(report.contains(&expected), "no {expected:?} for {name} in:\n{report}");
        }
    }
}

fn a_seed_replays_its_report(_: &Device) {
    let report = |seed| match run(&Device::simulator(seed), EXHIBITS[0].0, false) {
        Err(Error::Defect { report, .. }) => report,
        other => panic!("{other:?}"),
    };
    assert_eq!(report(1), report(1));
    assert!((2..9).any(|seed| report(seed) != report(1)));
}

fn each_fixed_kernel_is_clean(device: &Device) {
    for (name, _, sees) in EXHIBITS {
        let seen = run(device, name, true).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(seen, Vec::from_iter((0..2 * BLOCK).map(|own| sees(own) as u32)), "{name}");
    }
}

/// This mistake does no harm on a GPU, where the wait has a time-out.
fn a_reduction_names_the_block_that_skipped_it(device: &Device) {
    let timeout = Duration::from_micros(if device.kind() == DeviceKind::Gpu { 20_000 } else { 50 });
    let runner = device.persistent(&Exhibit { number: 2, fixed: 0 }).unwrap().blocks(2).unwrap();
    let [mut items, mut flags, mut seen] = [(); 3].map(|()| device.zeroed(2 * BLOCK).unwrap());
    let error = runner.timeout(timeout).run(1, (&mut items, &mut flags, &mut seen)).unwrap_err();
    // Each waits for the other, the second at the end of the step.
    assert!(
        matches!(error, Error::TimedOut { block, missing_block: Some(other), .. } if block + other == 1)
    );
    each_fixed_kernel_is_clean(device);
}
