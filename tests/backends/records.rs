//! Within a kernel, each thread gets its own record, whatever the size.

use perennial::Device;
use perennial_kernels::ExportedKernel;
use perennial_kernels::kernel::Global;
use perennial_test_models::records::{Copier, Mark, mark};

use crate::oracle;

crate::cases! {
    KERNELS: each_thread_gets_its_own_record,
    KERNELS: shared_memory_is_checked_before_launch,
}

fn check<const BYTES: usize>(device: &Device)
where
    Mark<BYTES>: for<'a> ExportedKernel<Arguments<'a> = Arguments<'a, BYTES>>,
{
    for (len, skip) in [(0, 0), (1, 2), (31, 0), (33, 1), (95, 0), (96, 3), (97, 0), (1000, 7)] {
        let record = || std::array::from_fn(|_| fastrand::u8(..));
        let records: Vec<[u8; BYTES]> = std::iter::repeat_with(record).take(skip + len).collect();
        let (source, threads) = (device.buffer(&records).unwrap(), (len + 1).next_multiple_of(96));
        let mut target = device.buffer(&vec![[0xa5; BYTES]; len]).unwrap();
        let mut without = device.buffer(&[0]).unwrap();
        let mut launcher = device.kernel(&Mark::<BYTES> { skip: skip as u64 }).unwrap();
        launcher.launch(threads as u64, (&source, &mut target, &mut without)).unwrap();

        let marked = |(thread, record): (u64, &_)| mark(mark(*record, thread), thread);
        let expected: Vec<_> = (0..).zip(&records[skip..]).map(marked).collect();
        oracle::assert_same(&target.to_vec().unwrap(), &expected);
        assert_eq!(without.to_vec().unwrap(), [(threads - len) as u64]);
    }
}

type Arguments<'a, const BYTES: usize> =
    (&'a [[u8; BYTES]], Global<'a, [u8; BYTES]>, Global<'a, u64>);

fn each_thread_gets_its_own_record(device: &Device) {
    for check in [check::<1>, check::<6>, check::<12>, check::<13>, check::<16>, check::<144>] {
        check(device);
    }
}

fn shared_memory_is_checked_before_launch(device: &Device) {
    let message = device.kernel(&Copier::<256, 1024>).unwrap_err().to_string();
    assert!(message.contains("270344 bytes of shared memory"), "{message}");

    let (source, mut target) = (device.buffer(&[[7; 144]]).unwrap(), device.zeroed(1).unwrap());
    let mut launcher = device.kernel(&Copier::<144, 128>).unwrap();
    let message = launcher.launch(1, (&source, &mut target)).unwrap_err().to_string();
    assert!(message.contains("round up to a multiple of 128"), "{message}");
    launcher.launch(128, (&source, &mut target)).unwrap();
    assert_eq!(target.to_vec().unwrap(), [[7; 144]]);
}
