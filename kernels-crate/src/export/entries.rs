//! The GPU's side of an export.

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: every kernel that the export macros write starts by watching its status.
    unsafe { crate::grid::status::panicked(info.location()) }
}

/// Writes a model's entry points. Their names are `NAME__KERNEL`, which the builder relies on.
#[macro_export]
#[allow_internal_unstable(abi_ptx)]
macro_rules! export_entries {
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
    ($key:expr, $name:ident, $model:ty, $module:ident $axes:tt: $($kernel:ident)+) => {
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($name), "__key"))]
            static KEY: u64 = $key;
            $crate::export_entries!(@fingerprint $name, $model, $module $axes);
            $($crate::export_entries!(@entry $name, $model, $module $axes: $kernel);)+
        };
    };
}
