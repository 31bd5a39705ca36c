//! The GPU's primary context, and its memory.

use std::ffi::{CStr, c_void};
use std::ptr;

use super::driver::*;
use crate::memory::{HostMemory, Memory, Space};
use crate::{Error, Properties, Result};

/// The oldest GPU whose threads may wait for each other within a warp.
const OLDEST_ARCHITECTURE: u32 = 70;

pub struct Context {
    handle: CUcontext,
    device: CUdevice,
    pub name: String,
    pub architecture: u32,
    pub properties: Properties,
    pub max_shared_bytes: u32,
}

// SAFETY: the driver is thread-safe, and every use makes the context current first.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

fn no_gpu(error: Error) -> Error {
    let reason = match error {
        Error::Driver { code: NO_DEVICE, .. } => {
            "the driver sees none; check `nvidia-smi` and CUDA_VISIBLE_DEVICES".to_owned()
        }
        Error::Driver { code: STUB_LIBRARY, .. } => {
            "libcuda is only the link stub; install NVIDIA's driver".to_owned()
        }
        other => other.to_string(),
    };
    Error::NoGpu { reason }
}

impl Context {
    pub fn open() -> Result<Self> {
        use CUdevice_attribute::*;

        let mut name = [0_u8; 256];
        // SAFETY: every pointer is to a local, and the name's last byte stays zero.
        unsafe {
            cuInit(0).map_err(no_gpu)?;
            let device = output(|device| cuDeviceGet(device, 0)).map_err(no_gpu)?;
            cuDeviceGetName(name.as_mut_ptr().cast(), 255, device)?;
            let name = CStr::from_ptr(name.as_ptr().cast()).to_string_lossy().into_owned();
            let attribute = |which| {
                output(|value| cuDeviceGetAttribute(value, which, device)).map(|value| value as u32)
            };
            let architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            if architecture < OLDEST_ARCHITECTURE
                || attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? == 0
            {
                let reason = format!(
                    "{name} is sm_{architecture}; use a GPU of sm_{OLDEST_ARCHITECTURE} or later that has \
                     cooperative launches, or the CPU"
                );
                return Err(Error::NoGpu { reason });
            }
            Ok(Self {
                device,
                name,
                architecture,
                properties: Properties {
                    architecture: format!("sm_{architecture}").parse().ok(),
                    sm_count: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
                    sm_threads: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
                    l2_bytes: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
                },
                max_shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
                handle: output(|context| cuDevicePrimaryCtxRetain(context, device))?,
            })
        }
    }

    /// Runs `calls` with this context current, and then restores the thread's own.
    pub fn enter<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the context is retained for as long as `self` lives.
        unsafe { cuCtxPushCurrent_v2(self.handle)? };
        let outcome = calls();
        // SAFETY: this undoes the push above.
        let popped = unsafe { cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        outcome.and_then(|value| popped.map(|()| value))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this undoes the retain in `open`; all that needs the context holds `self`.
        let _ = unsafe { cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

impl Memory for Context {
    fn free_bytes(&self) -> Result<u64> {
        // SAFETY: both pointers are to locals.
        self.enter(|| output(|free| unsafe { cuMemGetInfo_v2(free, &mut 0) }))
            .map(|free| free as u64)
    }

    fn allocate(&self, space: Space, bytes: usize) -> Result<u64> {
        if space == Space::Pinned {
            HostMemory::check(bytes as u128)?;
        }
        // SAFETY: the pointers are to locals. With unified addressing, which every 64-bit process
        // has, pinned memory has the same address on the GPU.
        let outcome = self.enter(|| unsafe {
            match space {
                Space::Device => output(|address| cuMemAlloc_v2(address, bytes)),
                Space::Pinned => output(|pointer| cuMemAllocHost_v2(pointer, bytes))
                    .map(|pointer| pointer as u64),
            }
        });
        let Err(Error::Driver { code: OUT_OF_MEMORY, .. }) = outcome else { return outcome };
        let (place, free_bytes) = match space {
            Space::Device => ("GPU", self.free_bytes()?),
            Space::Pinned => ("pinned", HostMemory.free_bytes()?),
        };
        Err(Error::OutOfMemory { place, requested_bytes: bytes as u128, free_bytes })
    }

    unsafe fn release(&self, space: Space, address: u64, _: usize) {
        // SAFETY: `allocate` made it in this space, and the caller is done with it.
        let _ = self.enter(|| unsafe {
            match space {
                Space::Device => cuMemFree_v2(address),
                Space::Pinned => cuMemFreeHost(address as *mut c_void),
            }
        });
    }

    unsafe fn upload(&self, target: u64, source: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the target, and the copy ends while `source` is borrowed.
        self.enter(|| unsafe {
            cuMemcpyHtoDAsync_v2(target, source.as_ptr().cast(), source.len(), STREAM_PER_THREAD)?;
            cuStreamSynchronize(STREAM_PER_THREAD)
        })
    }

    unsafe fn download(&self, target: &mut [u8], source: u64) -> Result<()> {
        // SAFETY: the caller vouches for the source, and the copy ends while `target` is borrowed.
        self.enter(|| unsafe {
            cuMemcpyDtoHAsync_v2(
                target.as_mut_ptr().cast(),
                source,
                target.len(),
                STREAM_PER_THREAD,
            )?;
            cuStreamSynchronize(STREAM_PER_THREAD)
        })
    }

    unsafe fn copy(&self, target: u64, source: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both, and the copy ends before this returns.
        self.enter(|| unsafe {
            cuMemcpyDtoDAsync_v2(target, source, bytes, STREAM_PER_THREAD)?;
            cuStreamSynchronize(STREAM_PER_THREAD)
        })
    }
}
