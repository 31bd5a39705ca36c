//! What ties a model to its GPU code.
//!
//! A crate of models is compiled twice. For the GPU, `export_stencil!` writes the entry points.
//! For the host it names them, and embeds the PTX that the crate's build script got from the first.

use crate::Stencil;

/// A model's PTX for one architecture.
#[derive(Clone, Copy, Debug)]
pub struct Ptx {
    /// The compute capability, as in `sm_90`.
    pub architecture: u32,
    /// The module.
    pub text: &'static str,
}

/// A model that `export_stencil!` has named.
///
/// # Safety
/// `PTX` holds the entry points that the macro wrote for this model under `NAME`.
#[diagnostic::on_unimplemented(
    message = "the model `{Self}` has not been exported",
    note = "add `export_stencil!(some_name: {Self});` beside it"
)]
pub unsafe trait ExportedStencil<const D: usize>: Stencil<D> {
    /// The name it was given.
    const NAME: &'static str;
    /// Its GPU code, which is empty if none was built.
    const PTX: &'static [Ptx];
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
#[cfg(not(target_arch = "nvptx64"))]
#[macro_export]
macro_rules! export_stencil {
    ($name:ident: $model:ty) => {
        #[allow(unexpected_cfgs)]
        const _: () = {
            use $crate::export::Ptx;

            #[cfg(perennial_ptx)]
            const MODELS: &[(&str, &[Ptx])] =
                include!(concat!(env!("OUT_DIR"), "/perennial/models.rs"));
            #[cfg(not(perennial_ptx))]
            const MODELS: &[(&str, &[Ptx])] = &[];

            // SAFETY: the build script compiled this same invocation for the GPU.
            unsafe impl $crate::export::ExportedStencil<1> for $model {
                const NAME: &'static str = stringify!($name);
                const PTX: &'static [Ptx] = $crate::export::find(MODELS, stringify!($name));
            }

            $crate::stencil::engine::fingerprint::<$model>();
        };
    };
}

/// Writes a model's entry points. Their names are `NAME__KERNEL`, which the builder relies on.
#[cfg(target_arch = "nvptx64")]
#[macro_export]
#[allow_internal_unstable(abi_ptx)]
macro_rules! export_stencil {
    ($name:ident: $model:ty) => {
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($name), "__fingerprint"))]
            static FINGERPRINT: u64 = $crate::stencil::engine::fingerprint::<$model>();

    $crate::export_stencil!(@entry $name, $model, resident);
    $crate::export_stencil!(@entry $name, $model, team);
    $crate::export_stencil!(@entry $name, $model, stream);
        };
    };
    (@entry $name:ident, $model:ty, $kernel:ident) => {
        #[unsafe(export_name = concat!(stringify!($name), "__", stringify!($kernel)))]
        unsafe extern "ptx-kernel" fn $kernel(
            arguments: $crate::stencil::engine::Arguments<'_, $model>,
        ) {
            use $crate::stencil::engine::Bounds;
            const BOUNDS: Bounds = Bounds::$kernel::<$model>();
            $crate::platform::thread::launch_bounds::<{ BOUNDS.threads }, { BOUNDS.blocks }>();
            // SAFETY: only the host crate launches this, as the kernel's documentation asks.
            unsafe { $crate::stencil::engine::$kernel(&arguments) }
        }
    };
}
