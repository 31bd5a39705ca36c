//! What ties a model to its GPU code.
//!
//! A crate of models is compiled twice. For the GPU, an export macro writes the entry points.
//! For the host it names them, and embeds the PTX that the crate's build script got from the first.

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

/// The key of the export that is being expanded. Only the package's library is built for the GPU,
/// so a name alone would give a model in a test or an example the code of its namesake there.
#[doc(hidden)]
#[macro_export]
macro_rules! export_key {
    ($name:ident) => {
        $crate::contract::export::key(
            concat!(module_path!(), " ", stringify!($name), " ", line!(), " ", column!()),
            file!(),
        )
    };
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

/// Names a model, and finds its PTX.
#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! export_model {
    ($name:ident, $model:ty, $exported:path, $module:ident[$($axes:ident)?]: $($kernel:ident)+) => {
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
                const PTX: &'static [Ptx] = $crate::contract::export::find(MODELS, $crate::export_key!($name));
            }

            $crate::contract::$module::fingerprint::<$model, $($axes)?>();
        };
    };
}

#[cfg(target_arch = "nvptx64")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: every kernel that the export macros write starts by watching its status.
    unsafe { crate::grid::status::panicked(info.location()) }
}

/// Writes a model's entry points. Their names are `NAME__KERNEL`, which the builder relies on.
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(abi_ptx)]
macro_rules! export_model {
    ($name:ident, $model:ty, $exported:path, $module:ident $axes:tt: $($kernel:ident)+) => {
        $crate::export_model!(@keyed $crate::export_key!($name), $name, $model, $module $axes: $($kernel)+);
    };
    (@keyed $key:expr, $name:ident, $model:ty, $module:ident $axes:tt: $($kernel:ident)+) => {
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($name), "__key"))]
            static KEY: u64 = $key;
            $crate::export_model!(@fingerprint $name, $model, $module $axes);
            $($crate::export_model!(@entry $name, $model, $module $axes: $kernel);)+
        };
    };
    (@fingerprint $name:ident, $model:ty, $module:ident[$($axes:ident)?]) => {
        #[unsafe(export_name = concat!(stringify!($name), "__fingerprint"))]
        static FINGERPRINT: u64 = $crate::contract::$module::fingerprint::<$model, $($axes)?>();
    };
    (@entry $name:ident, $model:ty, $module:ident[$($axes:ident)?]: $kernel:ident) => {
        #[unsafe(export_name = concat!(stringify!($name), "__", stringify!($kernel)))]
        unsafe extern "ptx-kernel" fn $kernel(
            arguments: $crate::contract::$module::Arguments<'_, $model, $($axes)?>,
        ) {
            const BOUNDS: $crate::contract::export::Bounds =
                $crate::contract::$module::bounds::$kernel::<$model, $($axes)?>();
            $crate::contract::platform::thread::launch_bounds::<
                { BOUNDS.threads }, { BOUNDS.blocks }, { BOUNDS.shared_bytes }, { BOUNDS.registers },
            >();
            if const { BOUNDS.is_used() } {
                // SAFETY: only the host crate launches this, as the kernel's documentation asks.
                unsafe { $crate::contract::$module::$kernel(&arguments) }
            }
        }
    };
}

/// Writes an entry point that has holes, named `equations__NAME`.
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(abi_ptx)]
macro_rules! export_entry {
    ($name:expr, $parameters:tt, $hole:ident => $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!("equations__", $name))]
            unsafe extern "ptx-kernel" fn entry $parameters {
                let $hole = $crate::contract::platform::hole::Hole::open();
                $body
            }
        };
    };
}
