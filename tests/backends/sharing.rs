//! Runs share a device with each other and with whatever the host does meanwhile.

use std::ops::ControlFlow;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Barrier, mpsc};
use std::{env, thread};

use perennial::{Device, DeviceKind, Matrices, Snapshots};
use perennial_test_models::barriers::Relay;
use perennial_test_models::faulty::Faulty;

crate::cases! {
    KERNELS: two_grids_that_each_fill_the_device_both_finish,
    GPU: two_processes_both_finish,
    KERNELS: loading_and_dropping_during_a_run_is_no_deadlock,
    ALL: a_sink_may_use_the_device,
    ALL: handles_move_between_threads_and_drop_in_any_order,
}

const RELAY: Relay = Relay { rounds: 3, dawdle: 0, step: 0, culprit: 0, act: 0 };
const COUNTER: Faulty = Faulty { fault: Faulty::NONE, step: 0, cell: 0 };

fn two_grids_that_each_fill_the_device_both_finish(device: &Device) {
    let (steps, start) =
        (if device.kind() == DeviceKind::Gpu { 20_000 } else { 5 }, Barrier::new(2));
    let run = || {
        let runner = device.persistent(&RELAY).unwrap();
        let blocks = runner.max_blocks();
        let mut runner = runner.blocks(blocks).unwrap();
        let threads = runner.threads() as usize;
        let (mut numbers, mut taken) =
            (device.zeroed(2 * threads).unwrap(), device.zeroed(threads).unwrap());
        start.wait();
        runner.run(steps, (&mut numbers, &mut taken)).unwrap();
        assert_eq!(taken.to_vec().unwrap(), vec![steps; threads]);
    };
    thread::scope(|scope| {
        scope.spawn(run);
        run();
    });
}

fn two_processes_both_finish(_: &Device) {
    let case =
        ["--exact", "gpu::two_grids_that_each_fill_the_device_both_finish", "--include-ignored"];
    let run = || Command::new(env::current_exe().unwrap()).args(case).output().unwrap();
    for output in
        thread::scope(|scope| [scope.spawn(run), scope.spawn(run)].map(|one| one.join().unwrap()))
    {
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && text.contains("1 passed"), "{text}");
    }
}

/// The run ends only after the other thread has had its way.
fn loading_and_dropping_during_a_run_is_no_deadlock(device: &Device) {
    let ((running, has_started), is_done) = (mpsc::channel(), AtomicBool::new(false));
    let doomed = device.zeroed::<u8>(1 << 22).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            let runner = device.persistent(&RELAY).unwrap().on_progress(|_| {
                let _ = running.send(());
                // ORDERING: Relaxed. The flag publishes nothing else.
                if is_done.load(Ordering::Relaxed) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
            let slice = if device.kind() == DeviceKind::Gpu { u64::MAX } else { 2 };
            let mut runner = runner.max_slice_steps(slice);
            let threads = runner.threads() as usize;
            let (mut numbers, mut taken) =
                (device.zeroed(2 * threads).unwrap(), device.zeroed(threads).unwrap());
            runner.run(u64::MAX, (&mut numbers, &mut taken)).unwrap();
        });
        has_started.recv().unwrap();
        drop(doomed);
        // A new handle has loaded nothing yet.
        let fresh = crate::open(device.kind());
        let mut square = fresh.buffer(&[1_u16, 2, 3, 4]).unwrap();
        let outcome = fresh
            .transpose_in_place(&mut square, Matrices::new(2, 2))
            .and_then(|()| square.to_vec());
        drop((fresh, square));
        // ORDERING: as above.
        is_done.store(true, Ordering::Relaxed);
        assert_eq!(outcome.unwrap(), [1, 3, 2, 4]);
    });
}

fn a_sink_may_use_the_device(device: &Device) {
    let mut field = device.field(&[0.0; 100]).unwrap();
    let echo = Snapshots::new(
        10,
        |cell| cell,
        |_, frame: &[f32]| {
            assert_eq!(device.buffer(frame)?.to_vec()?, frame);
            Ok(())
        },
    );
    device.stencil(&COUNTER).unwrap().record(&mut field, 50, [echo]).unwrap();
    assert_eq!(field.to_vec().unwrap(), [50.0; 100]);
}

fn handles_move_between_threads_and_drop_in_any_order(kept: &Device) {
    fn elsewhere<T: Send>(work: impl FnOnce() -> T + Send) -> T {
        thread::scope(|scope| scope.spawn(work).join().unwrap())
    }
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let device = elsewhere(|| crate::open(kept.kind()));
        let mut field = elsewhere(|| device.field(&[0.0; 100]).unwrap());
        let mut stepper = elsewhere(|| device.stencil(&COUNTER).unwrap());
        elsewhere(|| stepper.run(&mut field, 4).unwrap());
        let mut handles = (Some(device), Some(field), Some(stepper));
        for which in order {
            elsewhere(|| match which {
                0 => handles.0 = None,
                1 => handles.1 = None,
                _ => handles.2 = None,
            });
            if let Some(field) = &handles.1 {
                assert_eq!(field.to_vec().unwrap(), [4.0; 100]);
            }
        }
    }
}
