//! The grid's barrier holds everyone back, and the loop around it ends for all at the same step.

use std::ops::ControlFlow;
use std::time::Duration;

use perennial::{Device, DeviceKind, Error, Outcome, Runner};
use perennial_kernels::Persistent;
use perennial_test_models::barriers::{Greedy, Relay};
use proptest::prelude::*;

use crate::oracle;

crate::cases! {
    KERNELS: nobody_passes_a_barrier_early_and_all_stop_together,
    GPU: ten_million_barriers_in_a_row,
    KERNELS: many_short_launches_in_a_row,
    KERNELS: progress_is_reported_and_can_cancel,
    KERNELS: a_runner_has_the_options_of_a_stepper,
    GPU: a_long_run_comes_up_for_air,
    KERNELS: a_block_that_leaves_early_is_a_time_out,
    SIMULATOR: a_block_that_leaves_early_is_named_in_any_schedule,
    KERNELS: a_panic_ends_an_endless_run,
    ALL: what_cannot_be_resident_is_refused,
}

const PLAIN: Relay = Relay { rounds: 3, dawdle: 0, step: 0, culprit: 0, act: 0 };

/// Runs so many times, and checks that every thread took every round.
fn relay(
    device: &Device,
    mut runner: Runner<Relay>,
    rounds: u64,
    runs: u64,
    max_steps: u64,
) -> perennial::Result<Outcome> {
    let threads = runner.threads() as usize;
    let (mut numbers, mut steps) = (device.zeroed(2 * threads)?, device.zeroed(threads)?);
    let outcomes = (0..runs).map(|_| runner.run(max_steps, (&mut numbers, &mut steps)));
    let outcomes = outcomes.collect::<perennial::Result<Vec<_>>>()?;
    let taken: u64 = outcomes.iter().map(|outcome| outcome.steps).sum();
    assert_eq!(steps.to_vec()?, vec![taken; threads]);
    let last = &numbers.to_vec()?[(taken * rounds % 2) as usize * threads..][..threads];
    assert_eq!(last, vec![taken * rounds; threads]);
    Ok(outcomes[0])
}

fn nobody_passes_a_barrier_early_and_all_stop_together(device: &Device) {
    let most = device.persistent(&PLAIN).unwrap().max_blocks();
    let models = (1..5_u64, 0..4_u64, 0..12_u64, any::<u64>()).prop_map(
        |(rounds, dawdle, step, culprit)| Relay { rounds, dawdle, step, culprit, act: Relay::STOP },
    );
    let blocks = prop_oneof![1..=4_u32, 1..=most, Just(most)];
    oracle::for_all((models, blocks, 0..10_u64, 1..12_u64), |(model, blocks, max_steps, slice)| {
        let runner =
            device.persistent(&model).unwrap().blocks(blocks).unwrap().max_slice_steps(slice);
        let Outcome { steps, stopped, .. } =
            relay(device, runner, model.rounds, 2, max_steps).unwrap();
        assert_eq!((steps, stopped), (max_steps.min(model.step + 1), model.step < max_steps));
    });
}

fn ten_million_barriers_in_a_row(device: &Device) {
    let runner = device.persistent(&Relay { rounds: 1000, ..PLAIN }).unwrap();
    assert_eq!(relay(device, runner, 1000, 1, 10_000).unwrap().steps, 10_000);
}

fn many_short_launches_in_a_row(device: &Device) {
    let runner = device.persistent(&PLAIN).unwrap();
    assert_eq!(relay(device, runner, 3, 10_000, 1).unwrap().steps, 1);
}

fn progress_is_reported_and_can_cancel(device: &Device) {
    let mut seen = Vec::new();
    let runner = device.persistent(&PLAIN).unwrap().max_slice_steps(4).on_progress(|progress| {
        seen.push((progress.done, progress.total));
        if progress.done < 12 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let Outcome { steps, stopped, .. } = relay(device, runner, 3, 1, 100).unwrap();
    assert_eq!((steps, stopped, seen), (12, false, vec![(4, 100), (8, 100), (12, 100)]));
}

fn a_runner_has_the_options_of_a_stepper(device: &Device) {
    let mut slices = 0;
    let runner = device.persistent(&PLAIN).unwrap().slice_time(Duration::ZERO).max_threads(1);
    let mut runner = runner.on_progress(|_| {
        slices += 1;
        ControlFlow::Continue(())
    });
    assert_eq!(runner.threads(), u64::from(Relay::BLOCK_THREADS));
    runner.set_model(&Relay { step: 4, act: Relay::STOP, ..PLAIN }).unwrap();
    assert_eq!(relay(device, runner, 3, 1, 100).unwrap().steps, 5);
    assert!(slices > 1);
}

fn a_long_run_comes_up_for_air(device: &Device) {
    let runner = device.persistent(&PLAIN).unwrap().on_progress(|_| ControlFlow::Break(()));
    assert!(relay(device, runner, 3, 1, u64::MAX).unwrap().steps > 1);
}

fn a_block_that_leaves_early_is_a_time_out(device: &Device) {
    let timeout = Duration::from_micros(if device.kind() == DeviceKind::Gpu { 20_000 } else { 50 });
    let runner = device.persistent(&Relay { step: 2, culprit: 70, act: Relay::DESERT, ..PLAIN });
    let outcome = relay(device, runner.unwrap().timeout(timeout), 3, 1, u64::MAX);
    let error = outcome.unwrap_err();
    assert!(
        matches!(error, Error::TimedOut { missing_block: Some(1), missing_count: 1, .. }),
        "{error}"
    );
    assert!(error.to_string().contains("for block 1, whose threads"), "{error}");
    relay(device, device.persistent(&PLAIN).unwrap(), 3, 1, 5).unwrap();
}

/// In some of these the others are at their next barrier before the block has read the count.
fn a_block_that_leaves_early_is_named_in_any_schedule(_: &Device) {
    for seed in (1..=24).chain([582_596_622_633_448_397]) {
        a_block_that_leaves_early_is_a_time_out(&Device::simulator(seed));
    }
}

fn a_panic_ends_an_endless_run(device: &Device) {
    for culprit in [0, 1, 64, 127] {
        let runner = device.persistent(&Relay { step: 2, culprit, act: Relay::PANIC, ..PLAIN });
        let error = relay(device, runner.unwrap(), 3, 1, u64::MAX).unwrap_err();
        let place = ("barriers.rs", include_str!("../kernels/src/barriers.rs"), "the culprit");
        crate::failures::assert_panic(device, &error, place, "the culprit");
    }
    relay(device, device.persistent(&PLAIN).unwrap(), 3, 1, 5).unwrap();
}

fn what_cannot_be_resident_is_refused(device: &Device) {
    let error = device.persistent(&Greedy).unwrap_err().to_string();
    if device.kind() == DeviceKind::Cpu {
        return assert!(error.contains("cannot run on the CPU"), "{error}");
    }
    assert!(error.contains("bytes of shared memory"), "{error}");
    let most = device.persistent(&PLAIN).unwrap().max_blocks();
    for blocks in [0, most + 1] {
        let error = device.persistent(&PLAIN).unwrap().blocks(blocks).unwrap_err().to_string();
        assert!(
            error.contains(&format!("{blocks} blocks requested, but this device holds {most}"))
        );
    }
}
