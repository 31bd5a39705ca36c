//! What ties a model to its GPU code.
//!
//! A crate of models is compiled twice. For the GPU, an export macro writes the entry points.
//! For the host it names them, and embeds the PTX that the crate's build script got from the first.

#[cfg(target_arch = "nvptx64")]
mod entries;
#[cfg(target_arch = "nvptx64")]
mod library;

use crate::fingerprint::{SEED, mix};

/// A model's PTX for one architecture.
#[derive(Clone, Copy, Debug)]
pub struct Ptx {
    /// The compute capability, as in `sm_90`.
    pub architecture: u32,
    /// The module's text, compressed with DEFLATE.
    pub deflated: &'static [u8],
    /// About how many instructions a stencil's step takes.
    pub step_instructions: u32,
}

/// What ties an export on the host to the same one on the GPU: a hash of its `words`, and of the
/// name of its `file`. The two builds know that file by different paths.
pub const fn key(words: &str, file: &str) -> u64 {
    let (mut key, mut words, mut file) = (SEED, words.as_bytes(), file.as_bytes());
    while let [byte, rest @ ..] = words {
        (key, words) = (mix(key, *byte as u64), rest);
    }
    while let [rest @ .., byte] = file
        && !matches!(byte, b'/' | b'\\')
    {
        (key, file) = (mix(key, *byte as u64), rest);
    }
    key
}

/// Picks one model's modules at compile time, so that each is embedded once, and only if used.
pub const fn find(mut models: &[(u64, &'static [Ptx])], key: u64) -> &'static [Ptx] {
    while let [(candidate, ptx), rest @ ..] = models {
        if *candidate == key {
            return ptx;
        }
        models = rest;
    }
    &[]
}

/// Makes a [`Stencil`](crate::Stencil) runnable, under a name that is unique in its crate:
/// `export_stencil!(heat: Heat);`.
///
/// For the GPU the model must be in the crate's library, and the crate's build script must call
/// `perennial_build::compile_kernels()`.
///
/// A model beyond the limits of [`Stencil`](crate::Stencil) does not compile:
///
/// ```compile_fail,E0080
/// # use perennial_kernels::*;
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Wide;
///
/// impl Stencil<1> for Wide {
///     const RADIUS: usize = 17;
///     # type Cell = f32;
///     # type Visible = ();
///     # type Local = ();
///     # fn show(&self, _: &f32) {}
///     # fn step(&self, _: &mut f32, _: (), _: Near<(), 1>, _: Site<1>) {}
///     // ...
/// }
///
/// export_stencil!(wide: Wide);
/// ```
#[macro_export]
macro_rules! export_stencil {
    ($name:ident: $model:ty) => {
        const _: () = {
            const DIMENSIONS: usize = $crate::contract::stencil::dimensions::<$model, _>();
            $crate::export_model!(
                $name, $model, ExportedStencil<DIMENSIONS>, stencil[DIMENSIONS]:
                resident team split stream fine coarse march direct gather observe weigh
            );
        };
    };
}

/// Makes a [`PairSearch`](crate::PairSearch) runnable: `export_search!(seeds: Seeds);`.
/// All else is as for [`export_stencil!`](crate::export_stencil).
#[macro_export]
macro_rules! export_search {
    ($name:ident: $model:ty) => {
        $crate::export_model!($name, $model, ExportedSearch, search[]: pairs);
    };
}

/// Makes a [`Descent`](crate::Descent) runnable: `export_descent!(two_opt: TwoOpt);`.
/// All else is as for [`export_stencil!`](crate::export_stencil).
#[macro_export]
macro_rules! export_descent {
    ($name:ident: $model:ty) => {
        $crate::export_model!($name, $model, ExportedDescent, descent[]: descend);
    };
}

/// Makes a [`Kernel`](crate::Kernel) runnable: `export_kernel!(count: Count);`.
/// All else is as for [`export_stencil!`](crate::export_stencil).
#[macro_export]
macro_rules! export_kernel {
    ($name:ident: $model:ty) => {
        $crate::export_model!($name, $model, ExportedKernel, kernel[]: threads);
    };
}

/// Makes a [`Persistent`](crate::Persistent) kernel runnable: `export_persistent!(solver: Solver);`.
/// All else is as for [`export_stencil!`](crate::export_stencil).
#[macro_export]
macro_rules! export_persistent {
    ($name:ident: $model:ty) => {
        $crate::export_model!($name, $model, ExportedPersistent, persistent[]: steps);
    };
}

/// For the GPU, writes a model's entry points. For the host, names it and finds its PTX.
///
/// Only the package's library is built for the GPU, so with a name alone for its key, a model in a test or an
/// example would get the code of its namesake there.
#[doc(hidden)]
#[macro_export]
macro_rules! export_model {
    ($name:ident, $($rest:tt)+) => {
        $crate::export_model!(
            @keyed $crate::contract::export::key(
                concat!(module_path!(), " ", stringify!($name), " ", line!(), " ", column!()),
                file!(),
            ),
            $name, $($rest)+
        );
    };
    (@keyed $key:expr, $name:ident, $model:ty, $exported:path, $module:ident[$($axes:ident)?]: $($kernel:ident)+) => {
        #[cfg(target_arch = "nvptx64")]
        $crate::export_entries!($key, $name, $model, $module[$($axes)?]: $($kernel)+);

        #[cfg(not(target_arch = "nvptx64"))]
        #[allow(unexpected_cfgs)]
        const _: () = {
            use $crate::contract::export::Ptx;
            use $crate::{ExportedDescent, ExportedKernel, ExportedPersistent, ExportedSearch, ExportedStencil};

            #[cfg(perennial_ptx)]
            const MODELS: &[(u64, &[Ptx])] =
                include!(concat!(env!("OUT_DIR"), "/perennial/models.rs"));
            #[cfg(not(perennial_ptx))]
            const MODELS: &[(u64, &[Ptx])] = &[];

            // SAFETY: the key finds only what the build script made of this same invocation.
            unsafe impl $exported for $model {
                const NAME: &'static str = stringify!($name);
                const PTX: &'static [Ptx] = $crate::contract::export::find(MODELS, $key);
            }

            $crate::contract::$module::fingerprint::<$model, $($axes)?>();
        };
    };
}
