//! The GPUs that PTX can be made for.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// A compute capability, written as in `sm_90`. Its PTX also runs on every later GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Architecture(u32);

impl Architecture {
    /// What is embedded unless `PERENNIAL_ARCH` says otherwise.
    pub const DEFAULT: &[Self] = &[Self(75), Self(90)];

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        [70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121].into_iter().map(Self)
    }

    pub(crate) fn number(self) -> u32 {
        self.0
    }

    /// The most threads that an SM holds.
    pub(crate) fn sm_threads(self) -> u32 {
        match self.0 {
            75 => 1024,
            86..=89 | 120.. => 1536,
            _ => 2048,
        }
    }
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
