//! The host feeds a running kernel and reads its results, and no message is lost, torn or repeated.

use std::ops::ControlFlow;
use std::thread;
use std::time::{Duration, Instant};

use perennial::{Device, Full};
use perennial_test_models::tasks::{Echo, FAREWELL, Message};
use proptest::sample::select;

use crate::oracle;

crate::cases! {
    KERNELS: every_message_is_answered_once,
    KERNELS: a_full_channel_is_a_value,
    KERNELS: messages_stay_apart_while_tags_wrap,
}

/// A lost message would otherwise leave both sides polling for ever.
const PATIENCE: Duration = Duration::from_secs(20);

fn message(number: u32) -> Message {
    [number + 1, !number, number.swap_bytes()]
}

fn answer(number: u32) -> Message {
    let [a, b, c] = message(number);
    [c, b, a]
}

fn every_message_is_answered_once(device: &Device) {
    let capacities = || select(vec![1, 2, 5, 64]);
    let cases = (
        capacities(),
        capacities(),
        select(vec![1, 7, u32::MAX]),
        0..100_u32,
        select(vec![3, u64::MAX]),
    );
    oracle::for_all(cases, |(inward, outward, spacing, count, slice)| {
        let ((mut inbox, mut sender), (mut outbox, mut receiver)) =
            (device.inbox(inward).unwrap(), device.outbox(outward).unwrap());
        let began = Instant::now();
        let give_up = |_| {
            if began.elapsed() < PATIENCE {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let mut runner = device
            .persistent(&Echo { spacing, polls: 4 })
            .unwrap()
            .blocks(2)
            .unwrap()
            .max_slice_steps(slice)
            .on_progress(give_up);
        let mut replies = device.zeroed(runner.threads() as usize).unwrap();
        let (mut sent, mut answers) = (0, Vec::new());
        thread::scope(|scope| {
            let run = scope.spawn(|| runner.run(u64::MAX, (&mut inbox, &mut outbox, &mut replies)));
            while !run.is_finished() {
                if sent < count || sent == answers.len() as u32 {
                    sent += u32::from(
                        sender
                            .try_send(if sent < count { message(sent) } else { FAREWELL })
                            .is_ok(),
                    );
                }
                answers.extend(receiver.try_receive());
                thread::yield_now();
            }
            assert!(run.join().unwrap().unwrap().stopped);
        });
        if spacing < u32::MAX {
            answers.sort_by_key(|answer| answer[2]);
        }
        assert_eq!(answers, Vec::from_iter((0..count).map(answer)));
    });
}

fn a_full_channel_is_a_value(device: &Device) {
    let ((mut inbox, mut sender), (mut outbox, mut receiver)) =
        (device.inbox(3).unwrap(), device.outbox(2).unwrap());
    let sent: Vec<_> = (0..4).map(|number| sender.try_send(message(number))).collect();
    assert_eq!(sent, [Ok(()), Ok(()), Ok(()), Err(Full(message(3)))]);

    let mut runner = device.persistent(&Echo { spacing: u32::MAX, polls: 9 }).unwrap();
    let mut replies = device.zeroed(runner.threads() as usize).unwrap();
    for expected in [vec![answer(0), answer(1)], vec![answer(2)], vec![]] {
        runner.run(1, (&mut inbox, &mut outbox, &mut replies)).unwrap();
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| receiver.try_receive())), expected);
    }
    assert!(device.inbox::<u8>(0).unwrap_err().to_string().contains("from 1 to 2^20"));
}

fn messages_stay_apart_while_tags_wrap(device: &Device) {
    let ((mut inbox, mut sender), (mut outbox, mut receiver)) =
        (device.inbox(1).unwrap(), device.outbox(1).unwrap());
    let echo = Echo { spacing: u32::MAX, polls: 2 };
    let mut runner = device.persistent(&echo).unwrap().blocks(1).unwrap();
    let mut replies = device.zeroed(runner.threads() as usize).unwrap();
    for number in 0..260 {
        sender.try_send(message(number)).unwrap();
        runner.run(1, (&mut inbox, &mut outbox, &mut replies)).unwrap();
        assert_eq!([receiver.try_receive(), receiver.try_receive()], [Some(answer(number)), None]);
    }
}
