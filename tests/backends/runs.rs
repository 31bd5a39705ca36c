//! Progress, stopping, and calls that are refused.

use std::ops::ControlFlow;

use perennial::{Device, DeviceKind, Edge, Error, Strategy};
use perennial_kernels::Table;
use perennial_test_models::mix::SALT;
use perennial_test_models::physical::Heat;
use perennial_test_stencils::mixer::{Mix, Solid};

use crate::oracle::{self, assert_same};

crate::cases! {
    ALL: buffers_come_back_unchanged,
    ALL: a_stopped_run_can_be_continued,
    ALL: slices_are_as_short_as_asked,
    ALL: impossible_sizes_are_refused,
    ALL: shapes_and_settings_that_do_not_match_are_refused,
    ALL: two_tables_in_one_slot_are_refused,
    ALL: a_gpu_is_either_found_or_explained,
    KERNELS: a_strategy_that_does_not_fit_is_refused,
    GPU: a_solid_too_long_for_its_indices_is_refused,
    GPU: data_on_another_device_is_refused,
    GPU: a_model_without_gpu_code_says_how_to_get_it,
    FAST: threads_share_a_device,
}

const HEAT: Heat = Heat { rate: 0.25 };

fn ramp(len: usize) -> Vec<f32> {
    (0..len).map(|position| (position % 17) as f32).collect()
}

fn buffers_come_back_unchanged(device: &Device) {
    for len in [0, 1, 1_000] {
        let buffer = device.buffer(&ramp(len)).unwrap();
        assert_eq!(
            (buffer.len(), buffer.is_empty(), buffer.to_vec().unwrap()),
            (len, len == 0, ramp(len))
        );
    }
    let generated = device.field_from_fn(3_000_001, |position| (position % 17) as f32).unwrap();
    assert!(generated.to_vec().unwrap() == ramp(3_000_001));
}

fn a_stopped_run_can_be_continued(device: &Device) {
    let (mut field, mut seen) = (device.field(&ramp(90)).unwrap(), Vec::new());
    let stepper = device.stencil(&HEAT).unwrap().max_slice_steps(5);
    let report = stepper
        .on_progress(|progress| {
            seen.push((progress.done, progress.total));
            if progress.done >= 20 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .run(&mut field, 100)
        .unwrap();
    assert!((20..35).contains(&report.steps) && field.step() == report.steps, "{report:?}");
    assert!(seen.is_sorted() && seen.last() == Some(&(report.steps, 100)), "{seen:?}");

    device.stencil(&HEAT).unwrap().run(&mut field, 100 - report.steps).unwrap();
    assert_same(&field.to_vec().unwrap(), &oracle::run(&HEAT, &ramp(90), Edge::Clamped, 100));
}

fn slices_are_as_short_as_asked(device: &Device) {
    let (mut field, mut seen) = (device.field(&ramp(90)).unwrap(), Vec::new());
    let stepper = device.stencil(&HEAT).unwrap().slice_time(std::time::Duration::ZERO);
    let note = |progress: perennial::Progress| {
        seen.push(progress.done);
        ControlFlow::Continue(())
    };
    stepper.on_progress(note).run(&mut field, 6).unwrap();
    assert_eq!(seen, [1, 2, 3, 4, 5, 6]);
}

fn two_tables_in_one_slot_are_refused(device: &Device) {
    const PEPPER: Table<u16> = Table::slot(3);
    let (salt, pepper) = (device.buffer(&[1]).unwrap(), device.buffer(&[2]).unwrap());
    let stepper = device.stencil(&HEAT).unwrap().table(SALT, &pepper).unwrap();
    let error = stepper.table(SALT, &salt).unwrap().table(PEPPER, &pepper).unwrap_err();
    let is_named =
        ["runs.rs:", "has slot 3", "its own slot"].map(|phrase| error.to_string().contains(phrase));
    assert!(matches!(error, Error::Argument { .. }) && is_named == [true; 3], "{error}");
}

fn impossible_sizes_are_refused(device: &Device) {
    assert!(device.field::<f32>(&[]).unwrap_err().to_string().contains("0 cells"));
    assert!(matches!(device.field_from_fn(usize::MAX, |_| 0_u8), Err(Error::Argument { .. })));
    assert!(matches!(device.field_from_fn(1 << 40, |_| 0.0_f64), Err(Error::OutOfMemory { .. })));

    let mut field = device.field(&ramp(9)).unwrap();
    assert!(matches!(
        device.stencil(&HEAT).unwrap().run(&mut field, u64::MAX),
        Err(Error::Argument { .. })
    ));
    assert!(matches!(
        device.stencil(&HEAT).unwrap().max_slice_steps(0).run(&mut field, 1),
        Err(Error::Argument { .. })
    ));
    assert_eq!(field.to_vec().unwrap(), ramp(9));
}

fn a_solid_too_long_for_its_indices_is_refused(device: &Device) {
    let line = device.unwritten(1 << 31).unwrap().into_field().unwrap();
    let mut stepper = device.stencil::<Solid, 3>(&Mix(0)).unwrap();
    let error = stepper.run(&mut line.reshape([1, 1, 1 << 31]).unwrap(), 1).unwrap_err();
    assert!(error.to_string().contains("keep each extent under 2^31"), "{error}");
}

fn shapes_and_settings_that_do_not_match_are_refused(device: &Device) {
    fn refused<T>(outcome: perennial::Result<T>, expected: &str) {
        let Err(Error::Argument { reason, .. }) = outcome else {
            panic!("no error with {expected}")
        };
        assert!(reason.contains(expected), "{reason}");
    }
    let (line, stepper) = (|| device.field(&ramp(12)).unwrap(), || device.stencil(&HEAT).unwrap());
    refused(line().reshape([5, 3]), "12 cells do not make the shape [5, 3]");
    refused(line().reshape([usize::MAX, 2, 0]), "12 cells");
    refused(line().split(0, [12]), "0 members");
    refused(line().read(10, &mut [0.0; 3]), "3 items from 10");
    refused(device.ensemble::<Heat, 1>(&[]), "no models");
    refused(device.ensemble(&[HEAT; 2]).unwrap().run(&mut line(), 1), "2 models and the field 1");
    refused(stepper().tile([0]).run(&mut line(), 1), "`tile` is 0");
    refused(stepper().exchange_every(0).run(&mut line(), 1), "`exchange_every` is 0");
    let observables = perennial::Snapshots::observables(1, |_, _| Ok(()));
    refused(stepper().record(&mut line(), 1, [observables]), "no observables");
}

fn a_gpu_is_either_found_or_explained(_: &Device) {
    let automatic = Device::auto().unwrap().kind();
    match Device::gpu() {
        Ok(gpu) => assert_eq!((gpu.kind(), automatic), (DeviceKind::Gpu, DeviceKind::Gpu)),
        Err(error) => {
            assert!(
                matches!(error, Error::NoGpu { .. }) && automatic == DeviceKind::Cpu,
                "{error}"
            );
            assert_eq!(
                error.to_string().contains("--features cuda"),
                !cfg!(feature = "cuda"),
                "{error}"
            );
        }
    }
}

fn a_strategy_that_does_not_fit_is_refused(device: &Device) {
    let mut stepper = device.stencil(&HEAT).unwrap().strategy(Strategy::Resident);
    let message =
        stepper.run(&mut device.field(&ramp(1 << 22)).unwrap(), 1).unwrap_err().to_string();
    assert!(message.contains("`heat` on 4194304 cells") && message.contains("unset"), "{message}");
}

fn data_on_another_device_is_refused(device: &Device) {
    for (model_on, data_on) in [(device, &Device::cpu()), (&Device::cpu(), device)] {
        let (mut field, table) = (data_on.field(&ramp(9)).unwrap(), data_on.buffer(&[1]).unwrap());
        let mut stepper = model_on.stencil(&HEAT).unwrap();
        assert!(matches!(stepper.run(&mut field, 1), Err(Error::Argument { .. })));
        assert!(matches!(stepper.table(SALT, &table), Err(Error::Argument { .. })));
    }
}

fn a_model_without_gpu_code_says_how_to_get_it(device: &Device) {
    use perennial_kernels::{Near, Site, Stencil, export_stencil};

    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Stray;

    impl Stencil<1> for Stray {
        type Cell = u8;
        type Visible = ();
        type Local = ();
        const RADIUS: usize = 0;

        fn show(&self, _: &u8) {}

        fn step(&self, _: &mut u8, (): (), _: Near<(), 1>, _: Site<1>) {}
    }
    export_stencil!(stray: Stray);

    let message = device.stencil(&Stray).unwrap_err().to_string();
    assert!(message.contains("`stray`") && message.contains("compile_kernels"), "{message}");
}

fn threads_share_a_device(device: &Device) {
    let expected = oracle::run(&HEAT, &ramp(5_000), Edge::Clamped, 500);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            let (mut field, mut stepper) =
                (device.field(&ramp(5_000)).unwrap(), device.stencil(&HEAT).unwrap());
            let expected = &expected;
            scope.spawn(move || {
                stepper.run(&mut field, 500).unwrap();
                assert_same(&field.to_vec().unwrap(), expected);
            });
        }
    });
}
