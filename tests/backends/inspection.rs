//! A device says what ran on it, and the smallest workload is right.

use perennial::{Device, DeviceKind, Error};
use perennial_measure::Differences;
use perennial_test_models::capped::Capped;
use perennial_test_models::mix::mix;
use perennial_workloads::heat::Heat;
use perennial_workloads::probe::Idle;
use proptest::prelude::*;

use crate::oracle::{self, assert_same};

crate::cases! {
    ALL: differences_match_a_loop,
    KERNELS: a_launch_is_logged_with_its_registers,
    KERNELS: a_limit_on_threads_holds_and_changes_no_bit,
    ALL: the_peak_of_memory_is_counted,
    ALL: only_a_gpu_has_properties_and_overheads,
}

fn differences_match_a_loop(device: &Device) {
    let threads = prop_oneof![0..300_u64, Just(u64::MAX)];
    oracle::for_all(
        (prop_oneof![0..12_usize, 0..5000_usize, Just(40_001)], threads),
        |(len, threads)| {
            let values = Vec::from_iter((0..len as u64).map(|index| (mix(index, 1) >> 30) as f32));
            let mut differences = Differences::new(device, &values).unwrap();
            differences.take(threads).unwrap();
            assert_same(
                &differences.into_vec().unwrap(),
                &Vec::from_iter((1..len).map(|at| values[at] - values[at - 1])),
            );
        },
    );
}

fn a_launch_is_logged_with_its_registers(device: &Device) {
    let (mut words, mut launcher) =
        (device.buffer(&Vec::from_iter(0..40)).unwrap(), device.kernel(&Capped).unwrap());
    (0..3).for_each(|_| launcher.launch(1, &mut words).unwrap());
    assert_eq!(words.to_vec().unwrap(), Vec::from_iter((0..40).rev()));
    let [launch] = device.launches()[..] else { panic!("{:?}", device.launches()) };
    assert_eq!(
        (launch.model, launch.count, launch.blocks, launch.demand.threads),
        ("capped", 3, 1, 32)
    );
    if device.kind() == DeviceKind::Gpu {
        assert!(
            (24..=32).contains(&launch.demand.registers) && launch.local_bytes > 0,
            "{launch:?}"
        );
    }
}

fn a_limit_on_threads_holds_and_changes_no_bit(device: &Device) {
    let side = if device.kind() == DeviceKind::Gpu { 1000 } else { 150 };
    let run = |threads| {
        let field = device.field_from_fn(side * side, |index| (index % 17) as f32).unwrap();
        let (mut field, stepper) =
            (field.reshape([side; 2]).unwrap(), device.stencil(&Heat::<2> { rate: 0.2 }).unwrap());
        stepper.max_threads(threads).run(&mut field, 5).unwrap();
        let launch = *device.launches().last().unwrap();
        assert!(
            launch.blocks == 1 || launch.blocks * launch.demand.threads <= threads,
            "{launch:?}"
        );
        field.to_vec().unwrap()
    };
    let expected = run(u32::MAX);
    [0, 100, 600].into_iter().for_each(|threads| assert_same(&run(threads), &expected));
}

fn the_peak_of_memory_is_counted(device: &Device) {
    drop([1000, 24].map(|len| device.zeroed::<u8>(len).unwrap()));
    let _later = device.clone().zeroed::<u8>(800).unwrap();
    assert_eq!(device.peak_bytes(), 1024);
}

fn only_a_gpu_has_properties_and_overheads(device: &Device) {
    assert!(device.bandwidths(1 << 16).unwrap().copy > 0.0);
    if device.kind() != DeviceKind::Gpu {
        return assert!(matches!(device.properties(), Err(Error::NoGpu { .. })));
    }
    let (properties, nothing) = (device.properties().unwrap(), device.zeroed::<u8>(0).unwrap());
    assert!(
        properties.sm_count > 0 && properties.l2_bytes > 0 && properties.architecture.is_some()
    );
    assert!(!device.kernel(&Idle).unwrap().overheads(32, &nothing).unwrap().graph_node.is_zero());
}
