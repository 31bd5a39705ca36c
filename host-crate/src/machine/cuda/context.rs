//! The GPU's primary context, and its memory.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr;

use super::driver::*;
use crate::memory::{HostMemory, Memory, Space};
use crate::{Error, Properties, Result};

/// The oldest GPU whose threads may wait for each other within a warp.
const OLDEST_ARCHITECTURE: u32 = 70;

pub struct Context {
    handle: CUcontext,
    device: CUdevice,
    index: usize,
    /// For other libraries' work. Ours is never on it.
    pub shared_stream: CUstream,
    pub name: String,
    pub architecture: u32,
    pub properties: Properties,
    pub max_shared_bytes: u32,
}

// SAFETY: the driver is thread-safe, and every use makes the context current first.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

/// Whatever keeps a GPU from opening is a reason that there is none.
pub fn no_gpu(error: Error) -> Error {
    let reason = match error {
        Error::NoGpu { reason } => reason,
        Error::Driver { code: NO_DEVICE, .. } => {
            "the driver sees none; check `nvidia-smi` and CUDA_VISIBLE_DEVICES".to_owned()
        }
        Error::Driver { code: STUB_LIBRARY, .. } => {
            "libcuda is only the toolkit's stub; install NVIDIA's driver, and keep the stub out of \
             LD_LIBRARY_PATH"
                .to_owned()
        }
        other => other.to_string(),
    };
    Error::NoGpu { reason }
}

pub fn visible_count() -> Result<usize> {
    // SAFETY: the pointer is to a local.
    let count = unsafe { cuInit(0).and_then(|()| output(|count| cuDeviceGetCount(count))) };
    count.map(|count| count as usize).map_err(no_gpu)
}

impl Context {
    pub fn open(index: usize) -> Result<Self> {
        let count = visible_count()?;
        if index >= count {
            let reason = format!(
                "the driver sees {count}, so none has the index {index}; count from 0, and check \
                 CUDA_VISIBLE_DEVICES"
            );
            return Err(Error::NoGpu { reason });
        }
        let mut name = [0_u8; 256];
        // SAFETY: every pointer is to a local, and the name's last byte stays zero.
        unsafe {
            let device = output(|device| cuDeviceGet(device, index as i32))?;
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
            let oldest_built = crate::transpose::oldest_architecture();
            if architecture < oldest_built {
                let reason = format!(
                    "{name} is sm_{architecture}, and this program was built for sm_{oldest_built} and \
                     later; rebuild it with PERENNIAL_ARCH=sm_{architecture}"
                );
                return Err(Error::NoGpu { reason });
            }
            let mut context = Self {
                device,
                index,
                shared_stream: ptr::null_mut(),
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
            };
            context.shared_stream = context
                .enter(|| output(|stream| cuStreamCreate(stream, CU_STREAM_NON_BLOCKING)))?;
            Ok(context)
        }
    }

    /// Refuses addresses that are not within one allocation of this GPU.
    pub fn require_own(&self, Range { start, end }: Range<u64>) -> Result<()> {
        // SAFETY: each attribute is written to a local of the type that it is documented to have.
        let found = self.enter(|| unsafe {
            let ask = |value: *mut c_void, which| cuPointerGetAttribute(value, which, start);
            Ok((
                output::<i32>(|index| ask(index.cast(), CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL))?,
                output::<u64>(|first| ask(first.cast(), CU_POINTER_ATTRIBUTE_RANGE_START_ADDR))?,
                output::<usize>(|bytes| ask(bytes.cast(), CU_POINTER_ATTRIBUTE_RANGE_SIZE))?,
            ))
        });
        let reason = match found {
            Err(Error::Driver { code: INVALID_VALUE, .. }) => {
                "the driver knows no memory there; give the address of a live allocation".to_owned()
            }
            Err(other) => return Err(other),
            Ok((index, ..)) if index as usize != self.index => {
                format!("it is on GPU {index}; use `Device::gpu_at({index})`")
            }
            Ok((_, first, bytes)) if end - first > bytes as u64 => {
                let left = first + bytes as u64 - start;
                format!("its allocation ends after {left}; give a length in items that fits")
            }
            Ok(_) => return Ok(()),
        };
        let reason = format!("cannot wrap {} bytes at {start:#x}: {reason}", end - start);
        Err(Error::Argument { reason })
    }

    /// Whether an allocation was made in this very context.
    #[cfg(feature = "cust")]
    pub fn has_made(&self, address: u64) -> Result<bool> {
        // SAFETY: the attribute is written to a local of the type that it is documented to have.
        let ask = |owner: *mut CUcontext| unsafe {
            cuPointerGetAttribute(owner.cast(), CU_POINTER_ATTRIBUTE_CONTEXT, address)
        };
        Ok(self.enter(|| output(ask))? == self.handle)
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
        if !self.shared_stream.is_null() {
            // SAFETY: the stream is ours, and the driver lets its work end first.
            let _ = self.enter(|| unsafe { cuStreamDestroy_v2(self.shared_stream) });
        }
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
        unsafe { self.start_upload(target, source.as_ptr() as u64, source.len())? };
        self.await_copies()
    }

    unsafe fn download(&self, target: &mut [u8], source: u64) -> Result<()> {
        // SAFETY: the caller vouches for the source, and the copy ends while `target` is borrowed.
        unsafe { self.start_download(target.as_mut_ptr() as u64, source, target.len())? };
        self.await_copies()
    }

    unsafe fn start_upload(&self, target: u64, source: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.enter(|| unsafe {
            cuMemcpyHtoDAsync_v2(target, source as *const _, bytes, STREAM_PER_THREAD)
        })
    }

    unsafe fn start_download(&self, target: u64, source: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.enter(|| unsafe {
            cuMemcpyDtoHAsync_v2(target as *mut _, source, bytes, STREAM_PER_THREAD)
        })
    }

    unsafe fn pin(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.enter(|| unsafe { cuMemHostRegister_v2(address as *mut c_void, bytes, 0) })
    }

    unsafe fn unpin(&self, address: u64) {
        // SAFETY: the caller vouches for the address.
        let _ = self.enter(|| unsafe { cuMemHostUnregister(address as *mut c_void) });
    }

    fn await_copies(&self) -> Result<()> {
        // SAFETY: every thread has this stream.
        self.enter(|| unsafe { cuStreamSynchronize(STREAM_PER_THREAD) })
    }

    unsafe fn copy(&self, target: u64, source: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both, and the copy ends before this returns.
        self.enter(|| unsafe {
            cuMemcpyDtoDAsync_v2(target, source, bytes, STREAM_PER_THREAD)?;
            cuStreamSynchronize(STREAM_PER_THREAD)
        })
    }
}
