//! What ties a model to its GPU code.
//!
//! A crate of models is compiled twice. For the GPU, an export macro writes the entry points.
//! For the host it names them, and embeds the PTX that the crate's build script got from the first.

use crate::{Kernel, PairSearch, Persistent, Stencil};

/// A model's PTX for one architecture.
#[derive(Clone, Copy, Debug)]
pub struct Ptx {
    /// The compute capability, as in `sm_90`.
    pub architecture: u32,
    /// The module's text, compressed with DEFLATE.
    pub deflated: &'static [u8],
}

/// A kernel's launch bounds, which set the registers that a thread may take.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// The most threads of a block.
    pub threads: u32,
    /// The blocks that must fit on an SM.
    pub blocks: u32,
    /// The shared memory of the largest block, for reports.
    pub shared_bytes: u32,
    /// The most registers of a thread.
    pub registers: u32,
}

impl Bounds {
    /// Evaluating it checks the limit.
    pub(crate) const fn new(
        [threads, blocks]: [u32; 2],
        shared_bytes: u32,
        registers: u32,
    ) -> Self {
        assert!(matches!(registers, 24..=255), "MAX_REGISTERS must be from 24 to 255");
        Self { threads, blocks, shared_bytes, registers }
    }
}

macro_rules! exported {
    ($note:literal, $($header:tt)+) => {
        /// A model that an export macro has named.
        ///
        /// # Safety
        /// `PTX` holds the entry points that the macro wrote for this model under `NAME`.
        #[diagnostic::on_unimplemented(message = "`{Self}` has not been exported", note = $note)]
        pub unsafe trait $($header)+ {
            /// The name it was given.
            const NAME: &'static str;
            /// Its GPU code, which is empty if none was built.
            const PTX: &'static [Ptx];
        }
    };
}

exported!("add `export_stencil!(some_name: {Self});` beside it", ExportedStencil<const D: usize>: Stencil<D>);
exported!("add `export_search!(some_name: {Self});` beside it", ExportedSearch: PairSearch);
exported!("add `export_kernel!(some_name: {Self});` beside it", ExportedKernel: Kernel);
exported!("add `export_persistent!(some_name: {Self});` beside it", ExportedPersistent: Persistent);

/// Makes a fingerprint of what the host and a model's kernels must agree on: FNV-1a, by words.
pub(crate) const fn hash(facts: &[usize]) -> u64 {
    let (mut hash, mut index) = (0xcbf2_9ce4_8422_2325_u64, 0);
    while index < facts.len() {
        hash = (hash ^ facts[index] as u64).wrapping_mul(0x0100_0000_01b3);
        index += 1;
    }
    hash
}

/// The size of a model, which travels as a kernel's argument and is refused if it is too large.
pub(crate) const fn model_bytes<M>() -> usize {
    assert!(size_of::<M>() <= 2048, "a model must be at most 2,048 bytes; put arrays in buffers");
    size_of::<M>()
}

/// Picks one model's modules at compile time, so that each is embedded once, and only if used.
pub const fn find(models: &[(&str, &'static [Ptx])], name: &str) -> &'static [Ptx] {
    const fn same(left: &[u8], right: &[u8]) -> bool {
        match (left, right) {
            ([a, left @ ..], [b, right @ ..]) => *a == *b && same(left, right),
            (left, right) => left.is_empty() && right.is_empty(),
        }
    }
    match models {
        [] => &[],
        [(candidate, ptx), ..] if same(candidate.as_bytes(), name.as_bytes()) => ptx,
        [_, rest @ ..] => find(rest, name),
    }
}

/// Makes a [`Stencil`] runnable, under a name that is unique in its crate:
/// `export_stencil!(heat: Heat);`.
///
/// For the GPU the model must be in the crate's library, and the crate's build script must call
/// `perennial_build::compile_kernels()`.
///
/// A model beyond the limits of [`Stencil`] does not compile:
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
            const DIMENSIONS: usize = $crate::stencil::engine::dimensions::<$model, _>();
            $crate::export_model!(
                $name, $model, ExportedStencil<DIMENSIONS>, stencil[DIMENSIONS]:
                resident team stream fine coarse direct gather observe weigh
            );
        };
    };
}

/// Makes a [`PairSearch`] runnable: `export_search!(seeds: Seeds);`. All else is as for
/// [`export_stencil!`](crate::export_stencil).
#[macro_export]
macro_rules! export_search {
    ($name:ident: $model:ty) => {
        $crate::export_model!($name, $model, ExportedSearch, search[]: pairs);
    };
}

/// Makes a [`Kernel`] runnable: `export_kernel!(count: Count);`. All else is as for
/// [`export_stencil!`](crate::export_stencil).
#[macro_export]
macro_rules! export_kernel {
    ($name:ident: $model:ty) => {
        $crate::export_model!($name, $model, ExportedKernel, kernel[]: threads);
    };
}

/// Makes a [`Persistent`] kernel runnable: `export_persistent!(solver: Solver);`. All else is as
/// for [`export_stencil!`](crate::export_stencil).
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
            use $crate::export::{
                ExportedKernel, ExportedPersistent, ExportedSearch, ExportedStencil, Ptx,
            };

            #[cfg(perennial_ptx)]
            const MODELS: &[(&str, &[Ptx])] =
                include!(concat!(env!("OUT_DIR"), "/perennial/models.rs"));
            #[cfg(not(perennial_ptx))]
            const MODELS: &[(&str, &[Ptx])] = &[];

            // SAFETY: the build script compiled this same invocation for the GPU.
            unsafe impl $exported for $model {
                const NAME: &'static str = stringify!($name);
                const PTX: &'static [Ptx] = $crate::export::find(MODELS, stringify!($name));
            }

            $crate::$module::engine::fingerprint::<$model, $($axes)?>();
        };
    };
}

/// Writes a model's entry points. Their names are `NAME__KERNEL`, which the builder relies on.
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(abi_ptx)]
macro_rules! export_model {
    ($name:ident, $model:ty, $exported:path, $module:ident $axes:tt: $($kernel:ident)+) => {
        const _: () = {
            $crate::export_model!(@fingerprint $name, $model, $module $axes);
            $($crate::export_model!(@entry $name, $model, $module $axes: $kernel);)+
        };
    };
    (@fingerprint $name:ident, $model:ty, $module:ident[$($axes:ident)?]) => {
        #[unsafe(export_name = concat!(stringify!($name), "__fingerprint"))]
        static FINGERPRINT: u64 = $crate::$module::engine::fingerprint::<$model, $($axes)?>();
    };
    (@entry $name:ident, $model:ty, $module:ident[$($axes:ident)?]: $kernel:ident) => {
        #[unsafe(export_name = concat!(stringify!($name), "__", stringify!($kernel)))]
        unsafe extern "ptx-kernel" fn $kernel(
            arguments: $crate::$module::engine::Arguments<'_, $model, $($axes)?>,
        ) {
            const BOUNDS: $crate::export::Bounds =
                $crate::$module::engine::bounds::$kernel::<$model, $($axes)?>();
            $crate::platform::thread::launch_bounds::<
                { BOUNDS.threads }, { BOUNDS.blocks }, { BOUNDS.shared_bytes }, { BOUNDS.registers },
            >();
            // SAFETY: only the host crate launches this, as the kernel's documentation asks.
            unsafe { $crate::$module::engine::$kernel(&arguments) }
        }
    };
}
