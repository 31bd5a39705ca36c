//! What the host can do between runs: change parameters and tables, observe, and run to a condition.

use perennial::{Device, Edge, Field, Observed, Snapshots};
use perennial_kernels::Tables;
use perennial_test_models::mix::SALT;
use perennial_test_stencils::mixer::{Mix, Plane};

use crate::oracle::{Oracle, assert_same};

crate::cases! {
    ALL: parameters_and_tables_change_between_runs,
    ALL: observing_gives_the_last_frame_and_takes_no_step,
    ALL: a_run_ends_at_the_first_frame_that_meets_its_condition,
}

const SHAPE: [usize; 2] = [5, 9];
const LEN: usize = 45;

fn cells(members: usize) -> Vec<[u8; 17]> {
    (0..members * LEN).map(|index| [index as u8; 17]).collect()
}

fn field(device: &Device, members: usize) -> Field<[u8; 17], 2> {
    device.field(&cells(members)).unwrap().split(members, SHAPE).unwrap()
}

fn parameters_and_tables_change_between_runs(device: &Device) {
    let (mut field, mut expected) = (field(device, 2), cells(2));
    let bound = device.buffer(&[9; LEN]).unwrap();
    let mut stepper = device.stencil::<Plane, 2>(&Mix(0)).unwrap().table(SALT, &bound).unwrap();
    // The table grows, shrinks and goes; and the members share their parameters in every other run.
    for (run, (seeds, salt_len)) in
        [([1, 1], 3), ([2, 3], LEN), ([4, 4], 7), ([5, 6], 0)].into_iter().enumerate()
    {
        let (models, salt) =
            (seeds.map(Mix), Vec::from_iter((0..salt_len).map(|at| (at + run) as u16)));
        match run % 2 {
            0 => stepper.set_model(&models[0]).unwrap(),
            _ => stepper.set_models(&models).unwrap(),
        }
        stepper.set_table(SALT, &salt).unwrap();
        stepper.run(&mut field, 1).unwrap();

        let (edges, tables) = ([Edge::Clamped; 2], &Tables::EMPTY.with(SALT, &salt));
        for (member, cells) in expected.chunks_mut(LEN).enumerate() {
            let model: &Plane = &models[member];
            Oracle { model, member, shape: SHAPE, edges, tables }.step(cells, run as u64);
        }
        assert_same(&field.to_vec().unwrap(), &expected);
    }
    stepper.set_models(&[Mix(1); 3]).unwrap();
    assert!(stepper.run(&mut field, 1).unwrap_err().to_string().contains("3 models"));
}

/// The observables at each step up to the last.
fn frames(device: &Device, steps: u64) -> Vec<Vec<Observed>> {
    let mut frames = Vec::new();
    let keep = Snapshots::observables(1, |_, frame| {
        frames.push(frame.to_vec());
        Ok(())
    });
    let mut stepper = device.stencil::<Plane, 2>(&Mix(7)).unwrap();
    stepper.record(&mut field(device, 2), steps, [keep]).unwrap();
    frames
}

fn observing_gives_the_last_frame_and_takes_no_step(device: &Device) {
    let (mut field, mut stepper) = (field(device, 2), device.stencil::<Plane, 2>(&Mix(7)).unwrap());
    for (step, frame) in frames(&Device::cpu(), 3).into_iter().enumerate() {
        assert_same(&stepper.observe(&field).unwrap(), &frame);
        assert_eq!(field.step(), step as u64);
        stepper.run(&mut field, 1).unwrap();
    }
}

fn a_run_ends_at_the_first_frame_that_meets_its_condition(device: &Device) {
    let frames = frames(&Device::cpu(), 20);
    let (mut field, mut stepper) = (field(device, 2), device.stencil::<Plane, 2>(&Mix(7)).unwrap());
    stepper.run(&mut field, 1).unwrap();
    let mut asked = Vec::new();
    let mut until = |last: u64, most_steps: u64| {
        let condition = |step: u64, observed: &[Observed]| {
            assert_same(observed, &frames[step as usize]);
            asked.push(step);
            step >= last
        };
        stepper.run_until(&mut field, most_steps, 3, condition).unwrap().steps
    };
    assert_eq!([until(8, 1 << 40), until(0, 100), until(100, 5)], [8, 3, 5]);
    assert_eq!((asked, field.step()), (vec![3, 6, 9, 12, 15], 17));
    assert_same(&stepper.observe(&field).unwrap(), &frames[17]);
    assert!(stepper.run_until(&mut field, 5, 0, |_, _| true).is_err());
}
