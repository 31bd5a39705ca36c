//! Split fields and searches, with ranks that are threads. The properties of `agreement` and `generated`
//! cover them too.

use std::ops::ControlFlow;
use std::time::Duration;

use perennial::equations::{Equations, Step, laplacian};
use perennial::{Checkpoint, Device, Edge, Error, Mask, Ranks, Result, Snapshots};
use perennial_test_models::faulty::Faulty;
use perennial_test_models::searches::{Logged, Tangle};
use perennial_workloads::heat::Heat;

use crate::oracle::assert_same;
use crate::searches::Plain;

crate::cases! {
    CPU: collective_calls_keep_the_order_of_ranks,
    CPU: a_failure_on_one_rank_ends_all_with_its_message,
    CPU: ranks_out_of_step_fail_rather_than_hang,
    ALL: split_observables_have_the_bits_of_one_process,
    ALL: a_split_run_names_the_first_invalid_cell,
    ALL: one_rank_stops_all,
    CPU: a_mask_is_shared_out_by_its_live_cells,
    FAST: a_rank_holds_only_its_share_and_its_ghosts,
    FAST: a_checkpoint_resumes_on_any_number_of_ranks,
    ALL: a_split_search_finds_the_same_and_resumes_anywhere,
}

/// What so many ranks all agree on. With none the device is not split.
pub fn among<T: Send + PartialEq>(
    count: usize,
    device: &Device,
    work: impl Fn(&Device) -> Result<T> + Sync,
) -> T {
    if count == 0 {
        return work(device).unwrap();
    }
    let outcomes = Ranks::on_threads(count, |ranks| work(&device.clone().split(ranks)));
    let mut outcomes = Vec::from_iter(outcomes.into_iter().map(Result::unwrap));
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "the ranks disagree");
    outcomes.remove(0)
}

fn messages(outcomes: Vec<Result<()>>) -> Vec<String> {
    outcomes.into_iter().map(|outcome| outcome.unwrap_err().to_string()).collect()
}

fn collective_calls_keep_the_order_of_ranks(device: &Device) {
    for count in 1..=7 {
        among(count, device, |device| {
            let (ranks, all) = (device.ranks(), Vec::from_iter(0..700_001_u32));
            let own = &all[ranks.share(all.len())];
            assert_eq!(ranks.each(ranks.rank())?, Vec::from_iter(0..count));
            assert_eq!(ranks.gather(own)?, all);
            assert_eq!(ranks.gather(&all[ranks.share(2)])?, [0, 1]);
            assert_eq!(
                ranks.crc32(bytemuck::cast_slice(own))?,
                Ranks::ALONE.crc32(bytemuck::cast_slice(&all))?
            );
            let mut taken = Vec::new();
            let fill = |start: usize, batch: &mut [u32]| {
                batch.copy_from_slice(&own[start..][..batch.len()]);
                Ok(())
            };
            ranks.funnel(own.len(), fill, |batch| {
                taken.extend_from_slice(batch);
                Result::Ok(())
            })?;
            assert_eq!(taken, if ranks.rank() == 0 { &all[..] } else { &[] });
            let failed = ranks.funnel(own.len(), fill, |_| Err(Error::Spoiled));
            assert_eq!(ranks.each(u8::from(failed.is_err()))?.iter().sum::<u8>(), 1);
            Ok(())
        });
    }
}

fn a_failure_on_one_rank_ends_all_with_its_message(device: &Device) {
    let run = |ranks: Ranks, fault: u64, full_rank: usize| {
        let device = device.clone().split(ranks);
        let mut line = device.field(&[0.0; 300])?;
        let frames = Snapshots::new(
            3,
            |cell| cell,
            |step, _: &[f32]| {
                if step == 6 && ranks.rank() == full_rank {
                    Err("the disk is full".into())
                } else {
                    Ok(())
                }
            },
        );
        device
            .stencil(&Faulty { fault, step: 4, cell: 250 })?
            .record(&mut line, 50, [frames])
            .map(drop)
    };
    let panics = messages(Ranks::on_threads(3, |ranks| run(ranks, Faulty::PANIC_IN_LOCAL, 9)));
    assert!(panics.iter().all(|message| message.contains("as requested")), "{panics:?}");
    assert!(panics[0].starts_with("rank 2 failed: the model"), "{panics:?}");
    let full = messages(Ranks::on_threads(3, |ranks| run(ranks, Faulty::NONE, 1)));
    assert_eq!(full[2], "rank 1 failed: a sink of snapshots failed: the disk is full");

    let early = |ranks: Ranks| {
        if ranks.rank() == 1 { Err(Error::Spoiled) } else { run(ranks, Faulty::NONE, 9) }
    };
    assert!(
        messages(Ranks::on_threads(4, early))[3].starts_with("rank 1 failed: a run that failed")
    );
    let late = |ranks: Ranks| if ranks.rank() == 1 { Err(Error::Spoiled) } else { Ok(()) };
    assert!(messages(Ranks::on_threads(2, late))[0].starts_with("rank 1 failed"));

    let seen = std::sync::Mutex::new(String::new());
    let panicking = |ranks: Ranks| {
        assert!(ranks.rank() == 0, "on purpose");
        ranks.any(true).inspect_err(|error| *seen.lock().unwrap() = error.to_string())
    };
    assert!(std::panic::catch_unwind(|| Ranks::on_threads(2, panicking).len()).is_err());
    let seen = seen.into_inner().unwrap();
    assert!(
        seen.starts_with("rank 1 failed: it panicked at tests/") && seen.ends_with("on purpose"),
        "{seen}"
    );
}

fn ranks_out_of_step_fail_rather_than_hang(device: &Device) {
    let deserted =
        |ranks: Ranks| if ranks.rank() == 0 { Ok(()) } else { ranks.any(true).map(drop) };
    let message = Ranks::on_threads(2, deserted).remove(1).unwrap_err().to_string();
    assert!(message.contains("ended before the others"), "{message}");
    let astray = |ranks: Ranks| {
        if ranks.rank() == 0 { ranks.each(0_u64).map(drop) } else { ranks.any(true).map(drop) }
    };
    assert!(
        messages(Ranks::on_threads(2, astray))
            .iter()
            .all(|message| message.contains("out of step"))
    );
    let kept = Ranks::on_threads(2, |ranks| device.clone().split(ranks).field(&[0_u8; 4]))
        .remove(0)
        .unwrap();
    assert!(kept.to_vec().unwrap_err().to_string().contains("work has ended"));
    assert!(kept.buffer().unwrap_err().to_string().contains("read_own"));
}

fn diffusion() -> Step {
    let mut equations = Equations::new();
    let (u, w) = (equations.state("u", 0.0), equations.state("w", 0.0));
    equations.rate(u, laplacian(u) + 0.01 * equations.position(0));
    equations.rate(w, u - w);
    equations.observe(laplacian(u) * w * equations.position(0));
    equations.step(0.1).unwrap()
}

fn rough(cell: usize) -> f32 {
    (cell * 7919 % 1013) as f32 / 3.0
}

/// The sums are of several groups, whose ends fall within slabs.
fn split_observables_have_the_bits_of_one_process(device: &Device) {
    let mask = Mask::new(
        &[41, 131],
        (0..41 * 131).map(|place| place % 7 < 5 && !(9..13).contains(&(place / 131))),
    )
    .unwrap();
    let observed = |device: &Device| {
        let mut all = Vec::new();
        let mut plate = device.field_from_fn(41 * 131, rough)?.reshape([41, 131])?;
        let mut stepper = device.stencil(&Heat::<2> { rate: 0.2 })?.edges([Edge::Periodic; 2]);
        let series = Snapshots::observables(2, |_, frame| {
            all.extend_from_slice(frame);
            Ok(())
        });
        stepper.record(&mut plate, 4, [series])?;
        assert_eq!(stepper.run_until(&mut plate, 100, 3, |step, _| step == 6)?.steps, 2);
        all.extend(stepper.observe(&plate)?);

        let mut shell =
            device.states::<f64, 1>(&diffusion(), [mask.cells()])?.masked::<2>(&mask)?;
        shell.set_from_fn("u", |cell| rough(cell).into())?;
        let mut integrator = device.equations(&diffusion())?.periodic([true, false]);
        integrator.run(&mut shell, 2)?;
        all.extend(integrator.observe(&shell)?);
        Ok(all)
    };
    let expected = observed(&Device::cpu()).unwrap();
    for count in [1, 3, 8] {
        assert_same(&among(count, device, observed), &expected);
    }
}

fn a_split_run_names_the_first_invalid_cell(device: &Device) {
    for (count, members, cell) in [(3, 1, 0), (3, 1, 199), (4, 1, 250), (2, 3, 70)] {
        let run = |device: &Device| {
            let mut line = device.field(&[0.0; 300])?.split(members, [300 / members])?;
            let (mut steps, model) =
                (Vec::new(), Faulty { fault: Faulty::TURN_INVALID, step: 5, cell });
            let frames = Snapshots::new(
                2,
                |cell| cell,
                |step, _: &[f32]| {
                    steps.push(step);
                    Ok(())
                },
            );
            let failure = device.stencil(&model)?.record(&mut line, 20, [frames]).unwrap_err();
            Ok((failure.to_string(), steps, device.ranks().any(true)?))
        };
        let expected = format!("cell {cell} is not valid after step 6");
        let (message, steps, _) = among(count, device, run);
        assert!(message.starts_with(&expected) && steps == [0, 2, 4], "{message} after {steps:?}");
    }
}

fn one_rank_stops_all(device: &Device) {
    let (steps, cells) = among(3, device, |device| {
        let (mut line, is_last) = (device.field(&[0.0; 100])?, device.ranks().rank() == 2);
        let stepper =
            device.stencil(&Faulty { fault: Faulty::NONE, step: 0, cell: 0 })?.max_slice_steps(1);
        let mut stepper = stepper.on_progress(|progress| match is_last && progress.done == 3 {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        });
        Ok((stepper.run(&mut line, 1000)?.steps, line.to_vec()?))
    });
    assert_eq!((steps, cells), (3, vec![3.0; 100]));
}

fn a_mask_is_shared_out_by_its_live_cells(device: &Device) {
    let mask = Mask::new(&[100, 100], (0..10_000).map(|place| place % 100 < place / 100)).unwrap();
    let lens = among(4, device, |device| {
        let wedge = device.states::<f32, 1>(&diffusion(), [mask.cells()])?.masked::<2>(&mask)?;
        device.ranks().each(wedge.share().len())
    });
    assert!(lens.iter().all(|len| len.abs_diff(mask.cells() / 4) < 100), "{lens:?}");
}

fn a_rank_holds_only_its_share_and_its_ghosts(device: &Device) {
    const SHAPE: [usize; 3] = [256, 64, 128];
    let peaks = Ranks::on_threads(4, |ranks| {
        let device = crate::open(device.kind()).split(ranks);
        let mut solid = device.field_from_fn(SHAPE.iter().product(), rough)?.reshape(SHAPE)?;
        device.stencil(&Heat::<3> { rate: 0.1 })?.run(&mut solid, 9)?;
        Result::Ok(device.peak_bytes() as f64 / (4 * solid.share().len()) as f64)
    });
    assert!(peaks.iter().all(|peak| *peak.as_ref().unwrap() < 2.5), "{peaks:?}");
}

fn a_checkpoint_resumes_on_any_number_of_ranks(device: &Device) {
    let folder = tempfile::tempdir().unwrap();
    let (path, step, parameters) = (folder.path().join("run"), diffusion(), [("size", 7)]);
    let start = |device: &Device| {
        let mut sheet = device.states::<f64, 2>(&step, [7, 33])?;
        sheet.set_from_fn("u", |cell| rough(cell).into()).map(|()| sheet)
    };
    for (leg, count) in [3, 9, 0, 2, 1, 0].into_iter().enumerate() {
        let values = among(count, device, |device| {
            let mut sheet = match leg {
                0 => start(device)?,
                1 => Checkpoint::open(&path, parameters)?.states("sheet", device, &step)?,
                _ => Checkpoint::open_among(device.ranks(), &path, parameters)?
                    .states("sheet", device, &step)?,
            };
            device.equations(&step)?.run(&mut sheet, 5)?;
            let mut checkpoint = Checkpoint::new(parameters);
            checkpoint.put_states("sheet", &sheet)?;
            checkpoint.save(&path)?;
            let refusal = checkpoint.save(folder.path().join("no/folder")).unwrap_err();
            assert!(matches!(refusal, Error::Checkpoint { .. }), "{refusal}");
            sheet.get("w")
        });
        let mut unbroken = start(&Device::cpu()).unwrap();
        Device::cpu().equations(&step).unwrap().run(&mut unbroken, 5 * (leg as u64 + 1)).unwrap();
        assert_same(&values, &unbroken.get("w").unwrap());
    }

    let mut bytes = std::fs::read(&path).unwrap();
    *bytes.iter_mut().nth_back(20).unwrap() ^= 1;
    std::fs::write(&path, bytes).unwrap();
    let opened =
        Ranks::on_threads(3, |ranks| Checkpoint::open_among(ranks, &path, parameters).map(drop));
    assert!(messages(opened).iter().all(|message| message.contains("checksum is wrong")));
}

fn a_split_search_finds_the_same_and_resumes_anywhere(device: &Device) {
    let (model, plain) = (Logged(Tangle::new(3, 50)), Plain::new());
    for items in [0, 2, 90] {
        let whole =
            Device::cpu().search(&model, items, plain.template()).unwrap().top(40).run().unwrap();
        for count in [1, 3] {
            let found = among(count, device, |device| {
                let is_last = device.ranks().rank() + 1 == count;
                let searcher = device.search(&model, items, plain.template())?.top(40);
                let searcher = searcher.slice_time(Duration::from_nanos(50));
                let stop = move |_| {
                    if is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                };
                let mut checkpoint = Checkpoint::new([("items", items)]);
                checkpoint.put_search("part", &searcher.on_progress(stop).run()?);
                let searcher = device.search(&model, items, plain.template())?.top(40);
                let found =
                    searcher.slice_time(Duration::from_micros(20)).resume(&checkpoint, "part")?;
                Ok((found.best, found.pairs, found.checksum, found.complete))
            });
            assert_eq!(found, (whole.best.clone(), whole.pairs, whole.checksum, true));
        }
    }
}
