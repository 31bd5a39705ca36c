//! Frames arrive whole and in order, however the sink behaves.

use std::time::Duration;

use perennial::{Bottleneck, Device, DeviceKind, Edge, Error, Snapshots};
use perennial_kernels::Tables;
use perennial_test_models::faulty::Faulty;
use perennial_test_stencils::mixer::{Mix, Radius1};

use crate::oracle;

crate::cases! {
    ALL: several_series_pick_their_own_parts,
    ALL: no_frame_is_lost_as_the_ring_goes_round,
    ALL: a_failing_sink_stops_the_run,
    ALL: bad_series_are_refused,
    FAST: a_slow_sink_is_named_as_the_bottleneck,
    FAST: frames_too_large_to_stage_arrive_too,
}

/// Every cell of it holds the number of its steps.
const COUNTER: Faulty = Faulty { fault: Faulty::NONE, step: 0, cell: 0 };

/// Records every step, and checks each frame before it calls `then`.
fn count_frames(
    device: &Device,
    cells: usize,
    steps: u64,
    mut then: impl FnMut() + Send,
) -> perennial::Report {
    let (mut field, mut next) = (device.field_from_fn(cells, |_| 0.0).unwrap(), 0);
    let check = Snapshots::new(
        1,
        |cell| cell,
        |step, frame: &[f32]| {
            assert!(
                step == next
                    && frame.len() == cells
                    && frame.iter().all(|&value| value == step as f32),
                "frame {step}"
            );
            next += 1;
            then();
            Ok(())
        },
    );
    let report = device.stencil(&COUNTER).unwrap().record(&mut field, steps, [check]).unwrap();
    assert_eq!(next, steps + 1);
    report
}

fn no_frame_is_lost_as_the_ring_goes_round(device: &Device) {
    let (cells, steps) =
        if device.kind() == DeviceKind::Simulator { (100, 400) } else { (5_000, 20_000) };
    count_frames(device, cells, steps, || ());
}

fn a_slow_sink_is_named_as_the_bottleneck(device: &Device) {
    let report = count_frames(device, 40, 50, || std::thread::sleep(Duration::from_millis(40)));
    assert_eq!(report.bottleneck(), Bottleneck::Sink, "{report:?}");
}

fn frames_too_large_to_stage_arrive_too(device: &Device) {
    count_frames(device, 17_000_000, 4, || ());
}

fn several_series_pick_their_own_parts(device: &Device) {
    fn part<'a, const FROM: usize, const LEN: usize>(
        every: u64,
        frames: &'a mut Vec<Vec<u8>>,
    ) -> Snapshots<'a, [u8; 32]> {
        Snapshots::new(
            every,
            |cell: &[u8; 32]| cell[FROM..].first_chunk::<LEN>().unwrap(),
            |_, frame| {
                frames.push(frame.as_flattened().to_vec());
                Ok(())
            },
        )
    }
    let model: Radius1 = Mix(9);
    for len in [75, 300] {
        let mut cells = vec![[1; 32]; len];
        let mut frames: [Vec<Vec<u8>>; 4] = Default::default();
        let [a, b, c, d] = &mut frames;
        let series =
            [part::<8, 8>(1, a), part::<5, 3>(4, b), part::<4, 12>(7, c), part::<30, 2>(100, d)];
        device
            .stencil(&model)
            .unwrap()
            .record(&mut device.field(&cells).unwrap(), 21, series)
            .unwrap();

        let mut expected: [Vec<Vec<u8>>; 4] = Default::default();
        for step in 0..=21 {
            for (frames, (every, bytes)) in
                expected.iter_mut().zip([(1, 8..16), (4, 5..8), (7, 4..16), (100, 30..32)])
            {
                frames.extend(
                    (step % every == 0).then(|| {
                        cells.iter().flat_map(|cell| cell[bytes.clone()].to_vec()).collect()
                    }),
                );
            }
            oracle::step(&model, &mut cells, Edge::Clamped, &Tables::EMPTY, step);
        }
        assert_eq!(frames, expected);
    }
}

fn a_failing_sink_stops_the_run(device: &Device) {
    for panics in [false, true] {
        let mut field = device.field(&[0.0; 50]).unwrap();
        let line = line!() + 6;
        let fail = Snapshots::new(
            2,
            |cell| cell,
            |step, _: &[f32]| match step {
                0..6 => Ok(()),
                _ if panics => panic!("the disk is full"),
                _ => Err("the disk is full".into()),
            },
        );
        let outcome = device.stencil(&COUNTER).unwrap().record(&mut field, 1 << 40, [fail]);
        let Err(Error::Sink(cause)) = &outcome else { panic!("{outcome:?}") };
        let place =
            if panics { format!("it panicked at {}:{line}: ", file!()) } else { String::new() };
        assert_eq!(cause.to_string(), place + "the disk is full");
        assert_eq!(field.to_vec().unwrap(), [field.step() as f32; 50]);
    }
}

fn bad_series_are_refused(device: &Device) {
    let whole = |every| Snapshots::new(every, |cell: &f32| cell, |_, _| Ok(()));
    let refusals = [
        (vec![whole(0)], "every 0 steps"),
        (vec![whole(1).cells(5..51, 1)], "cells 5..51"),
        (vec![whole(1).cells(5..5, 1)], "cells 5..5"),
        (vec![whole(1).cells(0..5, 0)], "stride of 0"),
        (vec![Snapshots::new(1, |_: &f32| &1.0_f32, |_, _| Ok(()))], "not in the cell"),
        ((0..5).map(|_| whole(1)).collect(), "at most 4"),
    ];
    let (mut field, mut stepper) =
        (device.field(&[0.0; 50]).unwrap(), device.stencil(&COUNTER).unwrap());
    for (series, expected) in refusals {
        let message = stepper.record(&mut field, 1, series).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(field.step(), 0);
}
