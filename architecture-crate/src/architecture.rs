//! The GPUs that PTX can be made for.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// A compute capability, written as in `sm_90`. Its PTX also runs on every later GPU.
///
/// ```
/// # use perennial_architecture::Architecture;
/// assert!(Architecture::DEFAULT.contains(&"sm_90".parse()?));
/// # Ok::<(), perennial_architecture::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Architecture(u32);

impl Architecture {
    /// What is embedded unless `PERENNIAL_ARCH` says otherwise.
    pub const DEFAULT: &[Self] = &[Self(75), Self(90)];

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        [70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121].into_iter().map(Self)
    }

    /// The 90 of `sm_90`.
    pub fn number(self) -> u32 {
        self.0
    }

    /// The oldest version of PTX that has both this target and all that the compiler writes.
    pub fn ptx_version(self) -> &'static str {
        match self.0 {
            ..=87 => "7.4",
            89 | 90 => "7.8",
            100 => "8.6",
            120 => "8.7",
            _ => "8.8",
        }
    }

    /// The threads that an SM holds at once.
    pub fn sm_threads(self) -> u32 {
        self.sm().threads
    }

    pub(crate) fn sm(self) -> Sm {
        let (threads, blocks, kibibytes) = match self.0 {
            ..=72 => (2048, 32, 96),
            75 => (1024, 16, 64),
            80 => (2048, 32, 164),
            86 => (1536, 16, 100),
            87 => (1536, 16, 164),
            89 | 120.. => (1536, 24, 100),
            _ => (2048, 32, 228),
        };
        let (reserved_bytes, shared_unit) = if self.0 < 80 { (0, 256) } else { (1024, 128) };
        Sm { threads, blocks, shared_bytes: kibibytes << 10, reserved_bytes, shared_unit }
    }
}

/// What an SM holds.
#[derive(Clone, Copy)]
pub(crate) struct Sm {
    pub threads: u32,
    pub blocks: u32,
    pub shared_bytes: u32,
    /// The shared memory that the driver takes for each block.
    pub reserved_bytes: u32,
    /// A block's shared memory comes in multiples of this.
    pub shared_unit: u32,
}

impl FromStr for Architecture {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::all()
            .find(|known| known.to_string() == text.trim())
            .ok_or_else(|| Error::Architecture(text.to_owned()))
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sm_{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_architecture_lists_the_known_ones() {
        assert_eq!(" sm_120".parse::<Architecture>().unwrap().number(), 120);
        let message = "sm_52".parse::<Architecture>().unwrap_err().to_string();
        assert!(message.contains("`sm_52`") && message.contains("sm_75, sm_80"), "{message}");
    }
}
