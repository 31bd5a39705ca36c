//! Learning how a launch ended.

use std::time::Duration;

use perennial_kernels::contract::status::{Failure, Status};

use crate::{Error, Result};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// A duration as a kernel takes it.
pub fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// The error for a panic or a time-out.
pub fn check(status: &Status, model: &'static str, timeout: Duration) -> Result<()> {
    match status.failure() {
        Some(Failure::TimedOut { block, missing }) => {
            let missing_block = (missing.count > 0).then_some(missing.first);
            Err(Error::TimedOut {
                model,
                block: block as u32,
                timeout,
                missing_block,
                missing_count: missing.count,
            })
        }
        Some(Failure::Panicked { file, line }) => {
            let file = String::from_utf8_lossy(file);
            let detail = format!(
                "at {file}:{line}; run it on the CPU or in the simulator to see the message"
            );
            Err(Error::Panicked { model, detail })
        }
        _ => Ok(()),
    }
}
