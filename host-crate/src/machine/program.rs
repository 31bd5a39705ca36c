//! A model's kernels, as a machine loads them.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use perennial_kernels::contract::export::Ptx;

/// One model's kernels.
pub struct Program {
    /// Its entry points are `NAME__KERNEL`.
    pub name: String,
    /// A module for each architecture.
    pub code: &'static [Ptx],
    pub fingerprint: u64,
    pub kernels: Vec<Kernel>,
}

/// Makes a kernel's own module from the program's.
pub type Fill = Box<dyn Fn(&str) -> String + Send + Sync>;

/// A kernel for the simulator. It takes the address of the argument, and only `Queue::launch` calls it.
#[cfg(feature = "sim")]
pub type Simulated = std::sync::Arc<dyn Fn(*const ()) + Send + Sync>;

pub struct Kernel {
    pub name: &'static str,
    /// Whether it can serve the model. If not, there is no code for it.
    pub is_used: bool,
    /// With this, the program's module is only a template.
    pub fill: Option<Fill>,
    #[cfg(feature = "sim")]
    pub simulated: Simulated,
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
            code: $ptx,
            fingerprint: const { $crate::machine::program!(@item $generics $engine::fingerprint)() },
            kernels: vec![$($crate::machine::Kernel {
                name: stringify!($name),
                is_used: const { $crate::machine::program!(@item $generics $engine::bounds::$name)().is_used() },
                fill: None,
                #[cfg(feature = "sim")]
                simulated: std::sync::Arc::new(|argument| {
                    if const { $crate::machine::program!(@item $generics $engine::bounds::$name)().is_used() } {
                        // SAFETY: `Queue::launch` is given the kernel's argument, and its
                        // conditions hold.
                        unsafe { $crate::machine::program!(@item $generics $engine::$name)(&*argument.cast()) }
                    }
                }),
            }),+],
        }
    };
}
pub(crate) use program;
