//! A GPU that cannot be used is no GPU. The driver here is a mock, in a process of its own.
#![cfg(feature = "cuda")]

use std::process::Command;
use std::{env, fs};

use perennial::{Device, DeviceKind, Error};

use crate::{run, workspace};

/// A driver with one GPU, whose context is taken by another process.
const MOCK: &str = r#"
use std::ffi::c_int;
#[no_mangle] extern "C" fn cuGetErrorString() -> u32 { 1 }
#[no_mangle] extern "C" fn cuInit() -> u32 { 0 }
#[no_mangle] extern "C" fn cuDeviceGet() -> u32 { 0 }
#[no_mangle] extern "C" fn cuDeviceGetName() -> u32 { 0 }
#[no_mangle] extern "C" fn cuDeviceGetCount(count: &mut c_int) -> u32 { *count = 1; 0 }
#[no_mangle] extern "C" fn cuDeviceGetAttribute(value: &mut c_int, which: c_int) -> u32 {
    let architecture: c_int = std::env::var("MOCK_ARCHITECTURE").unwrap().parse().unwrap();
    *value = match which { 75 => architecture / 10, 76 => architecture % 10, _ => 1 };
    0
}
"#;

#[test]
fn auto_takes_the_cpu_if_the_gpu_is_too_old_or_will_not_open() {
    if env::var_os("MOCK_ARCHITECTURE").is_some() {
        assert_eq!(Device::auto().unwrap().kind(), DeviceKind::Cpu);
        let error = Device::gpu().unwrap_err();
        assert!(matches!(error, Error::NoGpu { .. }));
        return println!("{error}");
    }

    let declarations = workspace().join("host-crate/src/machine/cuda/driver.rs");
    let mut source = MOCK.to_owned();
    for rest in fs::read_to_string(declarations).unwrap().split(" fn cu").skip(1) {
        let head = format!("fn cu{}(", rest.split('(').next().unwrap());
        if !source.contains(&head) {
            source += &format!("#[no_mangle] extern \"C\" {head}) -> u32 {{ 46 }}\n");
        }
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mock.rs"), source).unwrap();
    run(Command::new("rustc")
        .args(["--crate-type=cdylib", "-olibcuda.so.1", "mock.rs"])
        .current_dir(&folder));

    for (architecture, phrase) in [
        ("70", "rebuild it with PERENNIAL_ARCH=sm_70"),
        ("90", "cuDevicePrimaryCtxRetain with code 46"),
    ] {
        let (printed, _) = run(Command::new(env::current_exe().unwrap())
            .args(["auto_takes_the_cpu", "--nocapture"])
            .env("LD_LIBRARY_PATH", folder.path())
            .env("MOCK_ARCHITECTURE", architecture));
        assert!(printed.contains(phrase), "{printed}");
    }
}
