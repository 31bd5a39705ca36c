//! A model that goes wrong gives an error that says where, and the device stays usable.

use std::time::Duration;

use perennial::{Device, DeviceKind, Error, Snapshots, Strategy};
use perennial_test_models::faulty::{Faulty, Staged};

crate::cases! {
    ALL: a_panic_is_an_error,
    ALL: the_first_invalid_cell_is_named,
    ALL: only_whole_steps_must_be_valid,
    GPU: a_late_neighbour_is_a_time_out_only_beyond_the_limit,
    GPU: a_step_that_is_slow_for_all_is_no_time_out,
    KERNELS: a_slow_sink_is_no_time_out,
}

const STRATEGIES: [Strategy; 5] =
    [Strategy::Team, Strategy::Resident, Strategy::Streaming, Strategy::Tiled, Strategy::Direct];

fn assert_usable(device: &Device) {
    let mut field = device.field(&[0.0; 100]).unwrap();
    device
        .stencil(&Faulty { fault: Faulty::NONE, step: 0, cell: 0 })
        .unwrap()
        .run(&mut field, 9)
        .unwrap();
    assert_eq!(field.to_vec().unwrap(), [9.0; 100]);
}

/// The error names the line of a file that holds some `code`. A GPU cannot give the message too.
#[track_caller]
pub fn assert_panic(
    device: &Device,
    error: &Error,
    (file, source, code): (&str, &str, &str),
    message: &str,
) {
    let line = 1 + source.lines().position(|line| line.contains(code)).unwrap();
    let expected = match device.kind() {
        DeviceKind::Gpu => [format!("{file}:{line};"), String::new()],
        _ => [format!("{file}:{line}: "), message.to_owned()],
    };
    let is_named = expected.iter().all(|phrase| error.to_string().contains(phrase));
    assert!(matches!(error, Error::Panicked { .. }) && is_named, "{error}");
}

fn a_panic_is_an_error(device: &Device) {
    let faults = [
        (Faulty::PANIC_IN_LOCAL, "as requested", "as requested"),
        (Faulty::LOOK_TOO_FAR, "near[2]", "beyond its RADIUS"),
    ];
    // Cell 63 is one whose packets its neighbour waits for.
    for (strategy, (fault, code, message)) in
        STRATEGIES.into_iter().flat_map(|strategy| faults.map(|fault| (strategy, fault)))
    {
        let mut field = device.field(&[0.0; 150]).unwrap();
        let mut stepper =
            device.stencil(&Faulty { fault, step: 20, cell: 63 }).unwrap().strategy(strategy);
        let error = stepper.run(&mut field, 1_000).unwrap_err();
        assert_panic(
            device,
            &error,
            ("faulty.rs", include_str!("../kernels/src/faulty.rs"), code),
            message,
        );
        assert!(matches!(field.to_vec(), Err(Error::Spoiled)));
        assert!(matches!(stepper.run(&mut field, 1), Err(Error::Spoiled)));
        stepper.run(&mut device.field(&[0.0; 150]).unwrap(), 20).unwrap();
    }
    assert_usable(device);
}

fn the_first_invalid_cell_is_named(device: &Device) {
    for strategy in STRATEGIES {
        let (mut field, mut frames) = (device.field(&[0.0; 150]).unwrap(), Vec::new());
        let keep = Snapshots::new(
            10,
            |cell| cell,
            |step, frame: &[f32]| {
                frames.push((step, frame[149]));
                Ok(())
            },
        );
        let model = Faulty { fault: Faulty::TURN_INVALID, step: 29, cell: 97 };
        let error = device
            .stencil(&model)
            .unwrap()
            .strategy(strategy)
            .record(&mut field, 100, [keep])
            .unwrap_err();
        assert!(matches!(error, Error::InvalidCell { step: 30, cell: 97, .. }), "{error}");
        assert_eq!(frames, [(0, 0.0), (10, 10.0), (20, 20.0)]);
    }
    assert_usable(device);
}

fn only_whole_steps_must_be_valid(device: &Device) {
    for strategy in STRATEGIES {
        let mut field = device.field(&[0; 150]).unwrap();
        let mut stepper = device.stencil(&Staged { step: 9, cell: 97 }).unwrap().strategy(strategy);
        stepper.run(&mut field, 9).unwrap();
        assert_eq!(field.to_vec().unwrap(), [18; 150]);
        let error = stepper.run(&mut field, 9).unwrap_err();
        assert!(matches!(error, Error::InvalidCell { step: 10, cell: 97, .. }), "{error}");
    }
}

fn a_late_neighbour_is_a_time_out_only_beyond_the_limit(device: &Device) {
    // Nobody waits after the last step of a slice, so the delay comes when slices have grown long.
    for strategy in [Strategy::Team, Strategy::Resident, Strategy::Tiled] {
        let run = |timeout| {
            let stepper =
                device.stencil(&Faulty { fault: Faulty::DAWDLE, step: 50_000, cell: 40 }).unwrap();
            stepper
                .strategy(strategy)
                .timeout(timeout)
                .run(&mut device.field(&[0.0; 150]).unwrap(), 60_000)
        };
        let error = run(Duration::from_millis(20)).unwrap_err();
        assert!(matches!(error, Error::TimedOut { .. }), "{error}");
        assert_eq!(run(Duration::from_secs(10)).unwrap().steps, 60_000);
    }
    assert_usable(device);
}

fn a_step_that_is_slow_for_all_is_no_time_out(device: &Device) {
    let timeout = Duration::from_millis(50);
    let model = Faulty { fault: Faulty::ALL_DAWDLE, step: 50_000, cell: 0 };
    let mut stepper = device.stencil(&model).unwrap().strategy(Strategy::Team).timeout(timeout);
    let report = stepper.run(&mut device.field(&[0.0; 128]).unwrap(), 60_000).unwrap();
    assert!(report.steps == 60_000 && report.compute > 2 * timeout, "{report:?}");
}

fn a_slow_sink_is_no_time_out(device: &Device) {
    let (timeout, mut field) = (Duration::from_millis(20), device.field(&[0.0; 150]).unwrap());
    let nap = Snapshots::new(
        10,
        |cell| cell,
        |_, _: &[f32]| {
            std::thread::sleep(3 * timeout);
            Ok(())
        },
    );
    let stepper = device.stencil(&Faulty { fault: Faulty::NONE, step: 0, cell: 0 }).unwrap();
    stepper.timeout(timeout).max_slice_steps(10).record(&mut field, 60, [nap]).unwrap();
    assert_eq!(field.to_vec().unwrap(), [60.0; 150]);
}
