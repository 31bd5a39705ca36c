//! Data that a program has elsewhere too: in `ndarray`, or at an address that others know.

use std::ptr;
use std::sync::{Arc, Mutex};

use ndarray::{Array, Array2, ShapeBuilder, s};
use perennial::{Device, DeviceKind, Error, Result, Strategy};
use perennial_test_models::faulty::Faulty;
use tracing::{Event, Metadata, Subscriber, span};

crate::cases! {
    ALL: views_of_any_strides_go_in_and_out,
    ALL: a_view_of_another_shape_is_refused,
    ALL: shared_cells_stay_at_their_address,
    ALL: a_failed_run_keeps_no_borrowed_memory,
    ALL: an_address_that_cannot_be_wrapped_is_named,
    KERNELS: memory_that_is_not_the_devices_is_named,
    GPU: a_gpu_is_chosen_by_its_index,
    CPU: a_run_is_logged,
}

const COUNTER: Faulty = Faulty { fault: Faulty::NONE, step: 0, cell: 0 };

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, phrase: &str) {
    let error = outcome.unwrap_err();
    assert!(
        matches!(error, Error::Argument { .. }) && error.to_string().contains(phrase),
        "{error}"
    );
}

fn views_of_any_strides_go_in_and_out(device: &Device) {
    // The last is more than the host holds at a time.
    for [rows, columns] in [[1, 1], [5, 7], [40, 130]] {
        let whole = Array::from_shape_fn([rows, columns], |(y, x)| [(y * columns + x) as u32; 256]);
        for view in [whole.view(), whole.t(), whole.slice(s![..;-1, ..;2])] {
            let mut field = device.field_from_view(view).unwrap();
            assert_eq!(field.to_vec().unwrap(), Vec::from_iter(view.iter().copied()));
            assert_eq!(field.to_array().unwrap(), view);

            let flipped = view.slice(s![.., ..;-1]);
            field.write_view(flipped).unwrap();
            let mut by_columns = Array2::from_elem(view.raw_dim().f(), [0; 256]);
            field.read_view(by_columns.view_mut()).unwrap();
            assert_eq!(by_columns, flipped);
        }
    }
    let members = device.field(&[1, 2, 3, 4, 5, 6]).unwrap().split(2, [1, 3]).unwrap();
    assert_eq!(members.to_array().unwrap(), ndarray::array![[1, 2, 3], [4, 5, 6]]);
}

fn a_view_of_another_shape_is_refused(device: &Device) {
    let mut array = Array2::<f32>::zeros([2, 3]);
    let mut field = device.field_from_view(array.view()).unwrap();
    assert_refused(field.write_view(array.t()), "shape [3, 2] and the field [2, 3]");
    assert_refused(field.read_view(array.slice_mut(s![..1, ..])), "shape [1, 3]");
    assert_refused(device.zeroed(5).unwrap().write_view(array.view()), "6 items and the buffer 5");
    assert_refused(device.field_from_view(array.slice(s![..0, ..])), "cannot have 0 cells");
}

/// Each of this strategy's steps leaves the cells in the other of two copies.
fn shared_cells_stay_at_their_address(device: &Device) {
    let mut stepper = device.stencil(&COUNTER).unwrap().strategy(Strategy::Direct);
    let theirs = device.buffer(&[0.0; 102]).unwrap();
    // SAFETY: `theirs` lives longer, and is read only between the runs.
    let lent = unsafe { device.wrap::<f32>(theirs.address(), 101, theirs.stream()) }.unwrap();
    let (mut lent, mut own) = (lent.into_field().unwrap(), device.field(&[0.0; 101]).unwrap());
    let address = own.buffer().unwrap().address();
    for steps in [1, 2, 3] {
        stepper.run(&mut lent, steps).unwrap();
        stepper.run(&mut own, steps).unwrap();
        let expected = [own.step() as f32; 101];
        assert_eq!(theirs.to_vec().unwrap(), [&expected[..], &[0.0]].concat());
        assert_eq!(
            (own.buffer().unwrap().address(), own.to_vec().unwrap()),
            (address, expected.into())
        );
    }
    drop(lent);
    assert_eq!(theirs.to_vec().unwrap()[100], 6.0);
}

fn a_failed_run_keeps_no_borrowed_memory(device: &Device) {
    let model = Faulty { fault: Faulty::TURN_INVALID, step: 2, cell: 99 };
    let mut stepper = device.stencil(&model).unwrap().strategy(Strategy::Direct);
    let mut theirs = device.buffer(&[0.0; 100]).unwrap();
    // SAFETY: `theirs` lives longer, and is not used meanwhile.
    let lent = unsafe { device.wrap::<f32>(theirs.address(), 100, ptr::null_mut()) }.unwrap();
    let mut lent = lent.into_field().unwrap();
    assert!(matches!(stepper.run(&mut lent, 3), Err(Error::InvalidCell { .. })));
    assert!(matches!(lent.into_buffer(), Err(Error::Spoiled)));

    theirs.write(0, &[7.0; 100]).unwrap();
    stepper.run(&mut device.field(&[0.0; 100]).unwrap(), 1).unwrap();
    assert_eq!(theirs.to_vec().unwrap(), [7.0; 100]);
}

fn wrap(device: &Device, address: u64, len: usize) -> Result<()> {
    // SAFETY: the buffer is never used.
    unsafe { device.wrap::<u32>(address, len, ptr::null_mut()) }.map(drop)
}

fn an_address_that_cannot_be_wrapped_is_named(device: &Device) {
    let buffer = device.zeroed::<u32>(256).unwrap();
    assert_refused(wrap(device, 0, 1), "other than 0");
    assert_refused(wrap(device, buffer.address() + 4, 1), "a multiple of 256");
    assert_refused(wrap(device, buffer.address(), usize::MAX / 2), "no memory holds");
    wrap(device, buffer.address() + 256, 192).unwrap();
    // SAFETY: the buffer is never used.
    let outcome =
        unsafe { device.wrap::<u32>(buffer.address(), 1, ptr::without_provenance_mut(2)) };
    assert_refused(outcome, "per-thread stream");
}

fn memory_that_is_not_the_devices_is_named(device: &Device) {
    let (on_host, buffer) =
        (Device::cpu().zeroed::<u32>(64).unwrap(), device.zeroed::<u32>(256).unwrap());
    let [unknown, short] = match device.kind() {
        DeviceKind::Gpu => ["knows no memory there", "its allocation ends after 768"],
        _ => ["within one of its buffers"; 2],
    };
    assert_refused(wrap(device, on_host.address(), 64), unknown);
    assert_refused(wrap(device, buffer.address() + 256, 193), short);
}

fn a_gpu_is_chosen_by_its_index(device: &Device) {
    let count = Device::gpu_count();
    let error = Device::gpu_at(count).unwrap_err().to_string();
    assert!(error.contains(&format!("sees {count}, so none has the index {count}")), "{error}");
    for index in 0..count {
        let mut field = Device::gpu_at(index).unwrap().field(&[0.0; 9]).unwrap();
        let outcome = device.stencil(&COUNTER).unwrap().run(&mut field, 1);
        assert_eq!(outcome.is_ok(), index == 0, "{outcome:?}");
    }
}

/// Keeps the text of each event.
struct Transcript(Arc<Mutex<String>>);

impl Subscriber for Transcript {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn event(&self, event: &Event<'_>) {
        *self.0.lock().unwrap() += &format!("{event:?}\n");
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

fn a_run_is_logged(device: &Device) {
    let text = Arc::default();
    // A lone subscriber is asked only by its own thread, and other cases' answer would be kept.
    let _second = tracing::Dispatch::new(Transcript(Arc::default()));
    tracing::subscriber::with_default(Transcript(Arc::clone(&text)), || {
        device.stencil(&COUNTER).unwrap().run(&mut device.field(&[0.0; 9]).unwrap(), 4).unwrap()
    });
    let text = text.lock().unwrap();
    assert!(
        ["stepped a field", "cells: 9", "steps: 4"].iter().all(|part| text.contains(part)),
        "{text}"
    );
}
