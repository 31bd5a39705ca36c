//! The CUDA driver's functions, loaded when the first is called. Names and numbers are those of
//! `cuda.h`.
#![allow(non_snake_case)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;
use std::{array, ptr};

use libloading::Library;

use crate::{Error, Result};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub type CUdevice = c_int;
pub type CUdeviceptr = u64;
pub type CUcontext = *mut c_void;
pub type CUevent = *mut c_void;
pub type CUfunction = *mut c_void;
pub type CUgraph = *mut c_void;
pub type CUgraphExec = *mut c_void;
pub type CUmodule = *mut c_void;
pub type CUstream = *mut c_void;

pub const INVALID_VALUE: u32 = 1;
pub const OUT_OF_MEMORY: u32 = 2;
pub const STUB_LIBRARY: u32 = 34;
pub const NO_DEVICE: u32 = 100;
pub const UNSUPPORTED_PTX_VERSION: u32 = 222;
pub const NOT_READY: u32 = 600;

pub const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: c_uint = 16;
pub const CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: c_uint = 38;
pub const CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: c_uint = 39;
pub const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: c_uint = 75;
pub const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: c_uint = 76;
pub const CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH: c_uint = 95;
pub const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_uint = 97;
#[cfg(feature = "cust")]
pub const CU_POINTER_ATTRIBUTE_CONTEXT: c_uint = 1;
pub const CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: c_uint = 9;
pub const CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: c_uint = 11;
pub const CU_POINTER_ATTRIBUTE_RANGE_SIZE: c_uint = 12;
pub const CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: c_uint = 3;
pub const CU_FUNC_ATTRIBUTE_NUM_REGS: c_uint = 4;
pub const CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_uint = 8;
pub const CU_JIT_ERROR_LOG_BUFFER: c_uint = 5;
pub const CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_uint = 6;
const CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: c_uint = 6;
pub const CU_STREAM_NON_BLOCKING: c_uint = 1;
pub const CU_EVENT_BLOCKING_SYNC: c_uint = 1;

/// A capture that forbids no call on any thread.
pub const CAPTURE_RELAXED: c_uint = 2;

/// The calling thread's own stream.
pub const STREAM_PER_THREAD: CUstream = ptr::without_provenance_mut(2);

#[repr(C, align(8))]
struct CUlaunchAttribute {
    id: c_uint,
    padding: c_uint,
    /// A union, whose integers come first.
    value: [c_int; 16],
}

#[repr(C)]
struct CUlaunchConfig {
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    stream: CUstream,
    attributes: *mut CUlaunchAttribute,
    attribute_count: c_uint,
}

type LaunchKernelEx = unsafe extern "system" fn(
    *const CUlaunchConfig,
    CUfunction,
    *mut *mut c_void,
    *mut *mut c_void,
) -> u32;

/// Or why there is none. It is never unloaded.
static DRIVER: LazyLock<std::result::Result<Driver, String>> = LazyLock::new(|| {
    // SAFETY: loading the driver runs only its own initialisers, as in every CUDA program.
    let library = unsafe { Library::new(LIBRARY) }
        .map_err(|cause| format!("NVIDIA's driver cannot be loaded ({cause}); install it"))?;
    Driver::find(library)
        .map_err(|cause| format!("NVIDIA's driver is too old ({cause}); update it"))
});

impl Driver {
    fn get() -> Result<&'static Self> {
        DRIVER.as_ref().map_err(|reason| Error::NoGpu { reason: reason.clone() })
    }

    fn check(&self, call: &'static str, code: u32) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let mut text = ptr::null();
        // SAFETY: the driver stores a static string or, for a code it does not know, null.
        let description = unsafe {
            (self.cuGetErrorString)(code, &raw mut text);
            if text.is_null() { c"unknown" } else { CStr::from_ptr(text) }
        };
        Err(Error::Driver { call, code, description: description.to_string_lossy().into_owned() })
    }
}

macro_rules! functions {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {
        struct Driver {
            cuGetErrorString: unsafe extern "system" fn(u32, *mut *const c_char) -> u32,
            $($name: unsafe extern "system" fn($($type),*) -> u32,)*
            /// It came with sm_90, in CUDA 11.8.
            cuLaunchKernelEx: Option<LaunchKernelEx>,
            /// The functions live as long as this.
            _library: Library,
        }

        impl Driver {
            fn find(library: Library) -> std::result::Result<Self, libloading::Error> {
                // SAFETY: each field has the type that `cuda.h` gives its function.
                unsafe {
                    Ok(Self {
                        cuGetErrorString: *library.get(b"cuGetErrorString")?,
                        $($name: *library.get(stringify!($name).as_bytes())?,)*
                        cuLaunchKernelEx: library.get(b"cuLaunchKernelEx").ok().map(|found| *found),
                        _library: library,
                    })
                }
            }
        }

        $(
            /// # Safety
            /// As the CUDA Driver API describes this function.
            #[allow(clippy::too_many_arguments)]
            pub unsafe fn $name($($argument: $type),*) -> Result<()> {
                let driver = Driver::get()?;
                // SAFETY: the duties pass to the caller.
                driver.check(stringify!($name), unsafe { (driver.$name)($($argument),*) })
            }
        )*
    };
}

functions! {
    fn cuInit(flags: c_uint);
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    fn cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_uint, device: CUdevice);
    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    fn cuCtxPushCurrent_v2(context: CUcontext);
    fn cuCtxPopCurrent_v2(context: *mut CUcontext);

    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    fn cuMemFree_v2(address: CUdeviceptr);
    fn cuPointerGetAttribute(value: *mut c_void, attribute: c_uint, address: CUdeviceptr);
    fn cuMemAllocHost_v2(pointer: *mut *mut c_void, bytes: usize);
    fn cuMemFreeHost(pointer: *mut c_void);
    fn cuMemHostRegister_v2(pointer: *mut c_void, bytes: usize, flags: c_uint);
    fn cuMemHostUnregister(pointer: *mut c_void);
    fn cuMemcpyHtoDAsync_v2(target: CUdeviceptr, source: *const c_void, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoHAsync_v2(target: *mut c_void, source: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoDAsync_v2(target: CUdeviceptr, source: CUdeviceptr, bytes: usize, stream: CUstream);

    fn cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, option_count: c_uint, options: *mut c_uint,
        values: *mut *mut c_void
    );
    fn cuModuleUnload(module: CUmodule);
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn cuModuleGetGlobal_v2(address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char);
    fn cuFuncGetAttribute(value: *mut c_int, attribute: c_uint, function: CUfunction);
    fn cuFuncSetAttribute(function: CUfunction, attribute: c_uint, value: c_int);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut c_int, function: CUfunction, block_threads: c_int, shared_bytes: usize
    );
    fn cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared_bytes: c_uint, stream: CUstream, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );
    fn cuLaunchCooperativeKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared_bytes: c_uint, stream: CUstream, arguments: *mut *mut c_void
    );

    fn cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    fn cuStreamDestroy_v2(stream: CUstream);
    fn cuStreamQuery(stream: CUstream);
    fn cuStreamSynchronize(stream: CUstream);
    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    fn cuStreamBeginCapture_v2(stream: CUstream, mode: c_uint);
    fn cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    fn cuGraphInstantiateWithFlags(ready: *mut CUgraphExec, graph: CUgraph, flags: u64);
    fn cuGraphLaunch(ready: CUgraphExec, stream: CUstream);
    fn cuGraphExecDestroy(ready: CUgraphExec);
    fn cuGraphDestroy(graph: CUgraph);
    fn cuEventCreate(event: *mut CUevent, flags: c_uint);
    fn cuEventDestroy_v2(event: CUevent);
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventQuery(event: CUevent);
    fn cuEventSynchronize(event: CUevent);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
}

/// Launches a kernel for sm_90 or later, which may start before the one before it in the stream has ended.
///
/// # Safety
/// As for `cuLaunchKernel`, and the kernel waits for that one by itself.
pub unsafe fn launch_dependent(
    function: CUfunction,
    [blocks, threads, shared_bytes]: [c_uint; 3],
    stream: CUstream,
    arguments: *mut *mut c_void,
) -> Result<()> {
    let driver = Driver::get()?;
    let launch = driver.cuLaunchKernelEx.expect("a driver that loads sm_90 has this function");
    let mut attribute = CUlaunchAttribute {
        id: CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
        padding: 0,
        value: array::from_fn(|index| (index == 0).into()),
    };
    let config = CUlaunchConfig {
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        shared_bytes,
        stream,
        attributes: &raw mut attribute,
        attribute_count: 1,
    };
    // SAFETY: the caller's facts, and the driver reads the configuration only during the call.
    let code = unsafe { launch(&raw const config, function, arguments, ptr::null_mut()) };
    driver.check("cuLaunchKernelEx", code)
}

/// The value that a function returns through its first argument.
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}
