//! A model's kernels, as a machine loads them.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use perennial_kernels::contract::export::Ptx;

/// One model's kernels.
pub struct Program {
    /// Its entry points are `NAME__KERNEL`.
    pub name: String,
    /// A module for each architecture.
    pub code: Vec<Code>,
    pub fingerprint: u64,
    pub kernels: Vec<Kernel>,
}

/// A module of PTX.
#[derive(Clone, PartialEq, Eq)]
pub struct Code {
    /// The compute capability, as in `sm_90`.
    pub architecture: u32,
    deflated: Vec<u8>,
}

pub struct Kernel {
    pub name: &'static str,
    /// Whether it can serve the model. If not, there is no code for it.
    pub is_used: bool,
    /// The same code for the simulator. It takes the address of the argument.
    #[cfg(feature = "sim")]
    pub simulated: unsafe fn(*const ()),
}

impl Code {
    /// Of what the builder has embedded.
    pub fn embedded(modules: &[Ptx]) -> Vec<Self> {
        let own =
            |ptx: &Ptx| Self { architecture: ptx.architecture, deflated: ptx.deflated.into() };
        modules.iter().map(own).collect()
    }

    pub fn text(&self) -> Vec<u8> {
        miniz_oxide::inflate::decompress_to_vec(&self.deflated).expect("the builder deflated this")
    }
}

impl Program {
    /// The name for errors and logs, which may outlive the program. Each distinct one is kept once.
    pub fn label(&self) -> &'static str {
        static LABELS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let mut labels = LABELS.lock().unwrap_or_else(PoisonError::into_inner);
        let label = labels.get(&*self.name).copied().unwrap_or_else(|| self.name.clone().leak());
        labels.insert(label);
        label
    }
}

/// The [`Program`] of an exported model, from its engine's module and the names of its kernels.
macro_rules! program {
    (@item [$($generic:ty),+] $($path:ident)::+) => { $($path)::+::<$($generic),+> };
    ($model:ident, $engine:ident: $($name:ident),+) => {
        $crate::machine::program!($model::NAME, $model::PTX, [$model], $engine: $($name),+)
    };
    ($label:expr, $ptx:expr, $generics:tt, $engine:ident: $($name:ident),+) => {
        $crate::machine::Program {
            name: $label.to_owned(),
            code: $crate::machine::Code::embedded($ptx),
            fingerprint: const { $crate::machine::program!(@item $generics $engine::fingerprint)() },
            kernels: vec![$($crate::machine::Kernel {
                name: stringify!($name),
                is_used: const { $crate::machine::program!(@item $generics $engine::bounds::$name)().is_used() },
                #[cfg(feature = "sim")]
                simulated: |argument| {
                    if const { $crate::machine::program!(@item $generics $engine::bounds::$name)().is_used() } {
                        // SAFETY: `Queue::launch` is given the kernel's argument, and its
                        // conditions hold.
                        unsafe { $crate::machine::program!(@item $generics $engine::$name)(&*argument.cast()) }
                    }
                },
            }),+],
        }
    };
}
pub(crate) use program;
