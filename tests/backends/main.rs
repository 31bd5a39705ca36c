//! Each case is written once, and runs on the CPU, in the simulator and on the GPU.
//!
//! Without a GPU its cases are listed as ignored; `--include-ignored` makes them fail instead.

mod agreement;
mod arithmetic;
mod barriers;
mod channels;
mod checkpoints;
mod collectives;
mod descents;
mod equations;
mod examples;
mod failures;
mod formulas;
mod gallery;
mod generated;
mod heart;
mod inspection;
mod interop;
mod loading;
mod operations;
mod oracle;
mod physics;
mod plans;
mod pools;
mod queues;
mod random;
mod ranks;
mod records;
mod rewrites;
mod runs;
mod scenario;
mod searches;
mod sharing;
mod snapshots;
mod steering;
mod tour;
mod transposes;

use std::sync::RwLock;

use libtest_mimic::{Arguments, Trial};
use perennial::{Device, DeviceKind};

const ALL: &[DeviceKind] = &[DeviceKind::Cpu, DeviceKind::Simulator, DeviceKind::Gpu];
/// Where a case's size would take the simulator minutes.
const FAST: &[DeviceKind] = &[DeviceKind::Cpu, DeviceKind::Gpu];
const KERNELS: &[DeviceKind] = &[DeviceKind::Simulator, DeviceKind::Gpu];
const CPU: &[DeviceKind] = &[DeviceKind::Cpu];
const SIMULATOR: &[DeviceKind] = &[DeviceKind::Simulator];
const GPU: &[DeviceKind] = &[DeviceKind::Gpu];

/// A kernel's time includes its wait for other cases' kernels, some of which fill the GPU for
/// seconds. So these cases, which look at times or at free memory or wait for the device very
/// often, run with the GPU to themselves.
const ALONE: &[&str] = &[
    "a_slow_sink_is_named_as_the_bottleneck",
    "a_large_field_needs_one_more_copy_and_little_else",
    "ten_million_barriers_in_a_row",
    "every_message_is_answered_once",
    "a_soak_ends_with_equal_bits_and_no_more_memory",
    "two_processes_both_finish",
    "loading_and_dropping_during_a_run_is_no_deadlock",
];
static GPU_IN_USE: RwLock<()> = RwLock::new(());

type Case = (&'static str, &'static [DeviceKind], fn(&Device));

macro_rules! cases {
    ($($kinds:ident: $case:path),* $(,)?) => {
        pub const CASES: &[crate::Case] = &[$((stringify!($case), crate::$kinds, $case)),*];
    };
}
use cases;

/// What the simulator's schedules and all random cases follow from.
fn seed() -> u64 {
    std::env::var("PERENNIAL_SEED")
        .map_or(1, |seed| seed.parse().expect("PERENNIAL_SEED is a number"))
}

fn open(kind: DeviceKind) -> Device {
    match kind {
        DeviceKind::Cpu => Device::cpu(),
        DeviceKind::Gpu => Device::gpu().unwrap(),
        _ => Device::simulator(seed()),
    }
}

fn main() {
    // Holding the GPU here keeps its context alive from case to case.
    let gpu = Device::gpu();
    if let Err(error) = &gpu {
        eprintln!("skipping the GPU's cases: {error}");
    }
    let cases = [
        agreement::CASES,
        arithmetic::CASES,
        barriers::CASES,
        channels::CASES,
        checkpoints::CASES,
        collectives::CASES,
        descents::CASES,
        equations::CASES,
        examples::CASES,
        failures::CASES,
        gallery::CASES,
        generated::CASES,
        heart::CASES,
        inspection::CASES,
        interop::CASES,
        loading::CASES,
        operations::CASES,
        physics::CASES,
        plans::CASES,
        pools::CASES,
        queues::CASES,
        random::CASES,
        ranks::CASES,
        records::CASES,
        rewrites::CASES,
        runs::CASES,
        searches::CASES,
        sharing::CASES,
        snapshots::CASES,
        steering::CASES,
        tour::CASES,
        transposes::CASES,
    ];
    let mut trials = Vec::new();
    for &(name, kinds, case) in cases.into_iter().flatten() {
        for &kind in kinds {
            let trial = Trial::test(format!("{kind:?}::{name}").to_lowercase(), move || {
                let (on_gpu, alone) = (kind == DeviceKind::Gpu, ALONE.contains(&name));
                let _turn = (
                    (on_gpu && alone).then(|| GPU_IN_USE.write().unwrap()),
                    (on_gpu && !alone).then(|| GPU_IN_USE.read().unwrap()),
                );
                let device = open(kind);
                fastrand::seed(seed());
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| case(&device))).map_err(
                    |_| format!("failed on {device}, with PERENNIAL_SEED={}", seed()).into(),
                )
            });
            trials.push(trial.with_ignored_flag(kind == DeviceKind::Gpu && gpu.is_err()));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
