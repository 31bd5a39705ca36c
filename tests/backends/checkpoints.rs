//! A run that goes on from a checkpoint, on any device, ends as an unbroken one does.

use std::fs;
use std::ops::ControlFlow;
use std::time::Duration;

use perennial::{Checkpoint, Device, Edge, Error, Goal};
use perennial_test_models::searches::{Logged, Tangle};
use perennial_workloads::pimc::{Pimc, System};

use crate::oracle::assert_same;
use crate::searches::Plain;

crate::cases! {
    ALL: a_field_goes_on_here_or_on_the_cpu,
    ALL: a_search_goes_back_and_forth_between_devices,
    CPU: a_damaged_or_foreign_checkpoint_is_refused_by_name,
    CPU: a_failed_save_leaves_the_last_checkpoint,
}

const PARAMETERS: [(&str, &str); 2] = [("seed", "7"), ("note", "a \"name\"\nof two lines")];

fn through_a_file(checkpoint: &Checkpoint) -> Checkpoint {
    let file = tempfile::NamedTempFile::new().unwrap();
    checkpoint.save(&file).unwrap();
    Checkpoint::open(&file, PARAMETERS).unwrap()
}

/// The model's random numbers depend on the count of steps.
fn a_field_goes_on_here_or_on_the_cpu(device: &Device) {
    let system = System { particles: 6, beads: 33, beta: 4.0, omega: 1.0, coupling: 0.1 };
    let run = |device: &Device, field: &mut _, steps| {
        let stepper = device.stencil(&Pimc::<6, 7>::new(&system, 0.5, 7)).unwrap();
        stepper.edges([Edge::Periodic]).run(field, steps).unwrap();
    };
    let mut field = device.field(&[[0.0; 7]; 66]).unwrap().split(2, [33]).unwrap();
    run(device, &mut field, 13);
    let mut checkpoint = Checkpoint::new(PARAMETERS);
    checkpoint.put_field("paths", &field).unwrap();
    run(device, &mut field, 9);
    for other in [device, &Device::cpu()] {
        let mut resumed = through_a_file(&checkpoint).field("paths", other).unwrap();
        run(other, &mut resumed, 9);
        assert_eq!((resumed.step(), resumed.members(), resumed.shape()), (22, 2, [33]));
        assert_same(&resumed.to_vec().unwrap(), &field.to_vec().unwrap());
    }
    assert!(checkpoint.field::<[f32; 7], 2>("paths", device).is_err());
    assert!(checkpoint.field::<[f32; 6], 1>("paths", device).is_err());
    assert!(checkpoint.get::<u8>("absent").unwrap_err().to_string().contains("no `absent`"));
}

fn a_search_goes_back_and_forth_between_devices(device: &Device) {
    let (plain, model, cpu) = (Plain::new(), Logged(Tangle::new(9, 100)), Device::cpu());
    let items = if device.kind() == perennial::DeviceKind::Simulator { 200 } else { 2500 };
    let searcher = |device: &Device| {
        device.search(&model, items, plain.template()).unwrap().top(40).goal(Goal::Minimum)
    };
    let expected = searcher(device).run().unwrap();
    let mut stopping = [device, &cpu].map(|device| {
        searcher(device)
            .slice_time(Duration::from_micros(1))
            .on_progress(|_| ControlFlow::Break(()))
    });
    let (mut found, mut checkpoint) = (stopping[0].run().unwrap(), Checkpoint::new(PARAMETERS));
    assert!(!found.complete);
    for segment in 1..6 {
        checkpoint.put_search("search", &found);
        let earlier = found.pairs;
        found = stopping[segment % 2].resume(&through_a_file(&checkpoint), "search").unwrap();
        assert!(found.complete || found.pairs > earlier);
    }
    // The second time there is nothing left.
    for _ in 0..2 {
        checkpoint.put_search("search", &found);
        found = searcher(device).resume(&checkpoint, "search").unwrap();
        assert!(found.complete);
        assert_eq!(
            (&found.best, found.pairs, found.checksum),
            (&expected.best, expected.pairs, expected.checksum)
        );
    }
    let error = searcher(device).top(3).resume(&checkpoint, "search").unwrap_err();
    assert!(error.to_string().contains("of another search"), "{error}");
}

fn a_damaged_or_foreign_checkpoint_is_refused_by_name(_: &Device) {
    let (file, mut checkpoint) =
        (tempfile::NamedTempFile::new().unwrap(), Checkpoint::new(PARAMETERS));
    checkpoint.put("numbers", &[1_u32, 2, 3]);
    checkpoint.save(&file).unwrap();
    let whole = fs::read(&file).unwrap();
    let refusal = |bytes: &[u8], parameters: &[(&str, &str)]| {
        fs::write(&file, bytes).unwrap();
        let error = Checkpoint::open(&file, parameters.iter().copied()).unwrap_err();
        let message = error.to_string();
        assert!(
            matches!(error, Error::Checkpoint { .. })
                && message.contains(file.path().to_str().unwrap())
        );
        message
    };
    for len in 0..whole.len() {
        assert!(refusal(&whole[..len], &PARAMETERS).contains("cut short"));
        let mut flipped = whole.clone();
        flipped[len] ^= 1;
        assert!(!refusal(&flipped, &PARAMETERS).contains("other parameters"));
    }
    let message = refusal(&whole, &[("seed", "8"), PARAMETERS[1]]);
    assert!(message.contains("parameters: `seed` was 7 and is now 8; use"), "{message}");
    let message = refusal(&whole, &[("rate", "2"), PARAMETERS[1]]);
    assert!(
        message.contains("`rate` was unset and is now 2, `seed` was 7 and is now unset"),
        "{message}"
    );
    assert!(refusal(b"\x93NUMPY\x01\x00v\x00{'descr'", &PARAMETERS).contains("not a checkpoint"));
    let mut newer = whole.clone();
    newer[whole.windows(11).position(|key| key == b"\"version\":\"").unwrap() + 11] = b'2';
    assert!(refusal(&newer, &PARAMETERS).contains("version \"2\""));
}

fn a_failed_save_leaves_the_last_checkpoint(_: &Device) {
    let (folder, mut checkpoint) = (tempfile::tempdir().unwrap(), Checkpoint::new(PARAMETERS));
    let path = folder.path().join("run");
    checkpoint.put("count", &[1_u8]);
    checkpoint.save(&path).unwrap();
    assert!(checkpoint.save(folder.path()).unwrap_err().to_string().contains("not a plain file"));
    checkpoint.put("__metadata__", &[2_u8]);
    assert!(checkpoint.save(&path).is_err());
    assert_eq!(Checkpoint::open(&path, PARAMETERS).unwrap().get::<u8>("count").unwrap(), [1]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}
