//! A slot has one holder at a time and is clean for each, however few slots there are.

use std::time::Duration;

use perennial::{Device, DeviceKind, Error, PoolLimit, PoolOptions};
use perennial_test_models::leases::{Hoard, Nest, Sheet, Stamp};
use perennial_test_models::mix::mix;
use perennial_test_models::searches::{LEN, Store};

use crate::searches::Plain;

crate::cases! {
    KERNELS: a_crowd_shares_few_slots,
    GPU: a_hundred_million_leases_find_no_double_owner_or_dirty_slot,
    KERNELS: nested_marks_roll_back_or_restore_the_template,
    KERNELS: exhaustion_is_a_value,
    KERNELS: waiting_for_a_slot_that_never_comes_is_a_time_out,
    KERNELS: a_panic_with_a_slot_frees_those_who_wait,
    ALL: a_pool_is_sized_by_occupancy_or_budget,
}

fn slots(count: u32) -> PoolOptions {
    PoolOptions::default().max_slots(count)
}

fn stamp(device: &Device, slot_count: u32, threads: u64, rounds: u64) {
    let mut launcher = device.kernel(&Stamp { rounds }).unwrap();
    let mut pool = launcher.pool::<Sheet<8>>(&Sheet::clean(), slots(slot_count)).unwrap();
    let mut counts =
        device.buffer(&vec![0; Stamp::COUNTS + pool.report().slot_count as usize]).unwrap();
    for _ in 0..2 {
        launcher.launch(threads, (&mut pool, &mut counts)).unwrap();
    }
    assert_eq!(
        counts.to_vec().unwrap()[..Stamp::COUNTS],
        [2 * threads * rounds, 0, 0],
        "{slot_count} slots"
    );
}

fn a_crowd_shares_few_slots(device: &Device) {
    let crowd = if device.kind() == DeviceKind::Gpu { 5_000 } else { 100 };
    for (slot_count, threads) in
        [(1, 0), (1, 1), (1, 33), (1, crowd), (2, crowd), (31, 10 * crowd), (33, 10 * crowd)]
    {
        stamp(device, slot_count, threads, 2);
    }
    stamp(device, u32::MAX, crowd * crowd / 4, 1);
}

fn a_hundred_million_leases_find_no_double_owner_or_dirty_slot(device: &Device) {
    stamp(device, 50_000, 1_000_000, 50);
}

fn nested_marks_roll_back_or_restore_the_template(device: &Device) {
    let plain = Plain::new();
    let digest = (0..3 * LEN as u64).fold(0, |digest, key| mix(digest, plain.read(key)));
    let (mut launcher, digest) = (device.kernel(&Nest).unwrap(), device.buffer(&[digest]).unwrap());
    // A change is 4 to 12 words.
    for (capacity, expected) in [(1, &[2][..]), (20, &[0, 1, 2]), (36, &[0])] {
        let mut pool = launcher.pool(plain.template(), slots(40).log_capacity(capacity)).unwrap();
        let mut overflows = device.buffer(&[9; 300]).unwrap();
        launcher.launch(300, ((&mut pool, &mut overflows), &digest)).unwrap();
        let seen = std::collections::BTreeSet::from_iter(overflows.to_vec().unwrap());
        assert_eq!(Vec::from_iter(seen), expected, "a log of {capacity}");
    }
}

fn exhaustion_is_a_value(device: &Device) {
    let mut launcher = device.kernel(&Hoard { insists: 0 }).unwrap();
    for (slot_count, threads) in [(1, 500), (70, 70), (70, 500)] {
        let mut pool = launcher.pool::<Sheet<8>>(&Sheet::clean(), slots(slot_count)).unwrap();
        let mut holders = device.buffer(&vec![0; slot_count as usize]).unwrap();
        launcher.launch(threads, (&mut pool, &mut holders)).unwrap();
        assert_eq!(holders.to_vec().unwrap(), vec![1; slot_count as usize]);
    }
}

fn waiting_for_a_slot_that_never_comes_is_a_time_out(device: &Device) {
    let timeout = Duration::from_micros(if device.kind() == DeviceKind::Gpu { 20_000 } else { 20 });
    let mut launcher = device.kernel(&Hoard { insists: 1 }).unwrap().timeout(timeout);
    let mut pool = launcher.pool::<Sheet<8>>(&Sheet::clean(), slots(3)).unwrap();
    let mut holders = device.buffer(&[0; 3]).unwrap();
    assert!(matches!(launcher.launch(40, (&mut pool, &mut holders)), Err(Error::TimedOut { .. })));
    assert!(matches!(launcher.launch(1, (&mut pool, &mut holders)), Err(Error::Spoiled)));
    stamp(device, 3, 40, 1);
}

fn a_panic_with_a_slot_frees_those_who_wait(device: &Device) {
    let mut launcher = device.kernel(&Stamp { rounds: 1 }).unwrap();
    let mut pool = launcher.pool::<Sheet<8>>(&Sheet::clean(), slots(1)).unwrap();
    let mut too_short = device.buffer(&[0; Stamp::COUNTS]).unwrap();
    let error = launcher.launch(300, (&mut pool, &mut too_short)).unwrap_err();
    let expected =
        if device.kind() == DeviceKind::Gpu { "leases.rs:" } else { "beyond its buffer" };
    assert!(
        matches!(error, Error::Panicked { .. }) && error.to_string().contains(expected),
        "{error}"
    );
    stamp(device, 1, 40, 1);
}

fn a_pool_is_sized_by_occupancy_or_budget(device: &Device) {
    let launcher = device.kernel(&Stamp { rounds: 1 });
    if device.kind() == DeviceKind::Cpu {
        return assert!(launcher.unwrap_err().to_string().contains("cannot run on the CPU"));
    }
    let launcher = launcher.unwrap();
    let report = |options| launcher.pool::<Sheet<8>>(&Sheet::clean(), options).unwrap().report();
    let (full, few) = (report(PoolOptions::default()), report(slots(5)));
    assert_eq!((full.limit, full.slot_count % 128, full.slot_bytes), (PoolLimit::Occupancy, 0, 64));
    assert_eq!((few.limit, few.slot_count), (PoolLimit::MaxSlots, 5));
    let poor = report(PoolOptions::default().budget_bytes(1_200));
    assert_eq!((poor.limit, poor.slot_count, poor.total_bytes), (PoolLimit::Budget, 16, 1_152));
}
