//! What keeps a model from running has a message of its own, with numbers and a remedy.

use std::process::Command;

use bytemuck::{Pod, Zeroable};
use perennial::{Device, Error};
use perennial_kernels::contract::export::Ptx;
use perennial_kernels::kernel::Thread;
use perennial_kernels::{ExportedKernel, Kernel};
use perennial_test_models::gallery::Exhibit;

crate::cases! {
    GPU: gpu_code_that_does_not_suit_is_named,
    ALL: a_lack_of_memory_is_named,
    CPU: a_missing_gpu_is_named,
}

/// A kernel that is given other PTX than its own, and is never launched.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Impostor<const CASE: usize>;

impl<const CASE: usize> Kernel for Impostor<CASE> {
    type Arguments<'a> = &'a [u8];
    type Shared = ();

    fn run(&self, _: &[u8], _: (), _: Thread) {}
}

/// One block of DEFLATE that is stored as it is.
const FUTURE: &[u8] = b"\x01\x2d\x00\xd2\xff.version 99.0\n.target sm_75\n.address_size 64\n";

// SAFETY: none of these gets past loading.
unsafe impl<const CASE: usize> ExportedKernel for Impostor<CASE> {
    const NAME: &'static str = <Exhibit as ExportedKernel>::NAME;
    const PTX: &'static [Ptx] = [
        &[] as &[Ptx],
        &[Ptx { architecture: 990, deflated: FUTURE, step_instructions: 0 }],
        &[Ptx { architecture: 75, deflated: FUTURE, step_instructions: 0 }],
        <Exhibit as ExportedKernel>::PTX,
    ][CASE];
}

fn gpu_code_that_does_not_suit_is_named(device: &Device) {
    let refusals = [
        (device.kernel(&Impostor::<0>).unwrap_err(), ["no GPU code", "compile_kernels"]),
        (device.kernel(&Impostor::<1>).unwrap_err(), ["built for sm_990", "PERENNIAL_ARCH=sm_"]),
        (
            device.kernel(&Impostor::<2>).unwrap_err(),
            ["too old for the PTX of sm_75; update", "for CUDA 1"],
        ),
        (device.kernel(&Impostor::<3>).unwrap_err(), ["from another build", "rebuild"]),
    ];
    // The module is checked again when it is already loaded.
    device.kernel(&Exhibit { number: 0, fixed: 1 }).unwrap();
    let again = (device.kernel(&Impostor::<3>).unwrap_err(), ["from another build", "rebuild"]);
    for (error, phrases) in refusals.into_iter().chain([again]) {
        let is_named = phrases.iter().all(|phrase| error.to_string().contains(phrase));
        assert!(matches!(error, Error::Load { .. }) && is_named, "{error}");
    }
}

fn a_lack_of_memory_is_named(device: &Device) {
    let error = device.unwritten::<u64>(1 << 47).unwrap_err();
    let is_named = error.to_string().contains("1125899906842624 bytes are needed and ");
    assert!(matches!(error, Error::OutOfMemory { .. }) && is_named, "{error}");
    assert_eq!(device.buffer(&[7]).unwrap().to_vec().unwrap(), [7]);
}

/// This program starts by saying why it has no GPU.
fn a_missing_gpu_is_named(_: &Device) {
    let mut hidden = Command::new(std::env::current_exe().unwrap());
    hidden.arg("--list").env("CUDA_VISIBLE_DEVICES", "").env_remove("LD_LIBRARY_PATH");
    let message = hidden.output().unwrap().stderr;
    let expected: &[&str] = match cfg!(feature = "cuda") {
        true => &["sees none; check `nvidia-smi`", "driver cannot be loaded (libcuda.so.1"],
        false => &["without the `cuda` feature; rebuild"],
    };
    let message = String::from_utf8(message).unwrap();
    assert!(expected.iter().any(|phrase| message.contains(phrase)), "{message}");
}
