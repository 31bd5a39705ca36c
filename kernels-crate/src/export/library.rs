//! The entry points that the library has of its own, which the builder has these macros write.

/// Writes those of the transposes. The host knows them by these names.
#[macro_export]
macro_rules! export_transposes {
    () => {
        $crate::export_transposes!(
            transpose_1: u8, transpose_2: u16, transpose_4: u32, transpose_8: u64,
            transpose_16: [u64; 2]
        );
    };
    ($($name:ident: $element:ty),+) => {
        $($crate::export_entries!(
            $crate::contract::export::key(stringify!($name), ""), $name, $element,
            transpose[]: gather scatter batch swap
        );)+
    };
}

/// Writes those from which kernels for equations are put together: `equations__KERNEL_D` with its holes, and the
/// body of each function.
#[macro_export]
#[allow_internal_unstable(abi_ptx)]
macro_rules! export_equations {
    () => {
        #[unsafe(export_name = "equations__key")]
        static KEY: u64 = $crate::contract::export::key("equations", "");
        #[unsafe(export_name = "equations__fingerprint")]
        static FINGERPRINT: u64 = $crate::contract::equations::fingerprint();
        $crate::export_equations!(team resident stream direct gather observe);
        $crate::export_equations!(@kernel coarse: 2);
        $crate::export_equations!(@kernel march: 2);
        $crate::with_functions!($crate::export_equations);
    };
    ($($kernel:ident)+) => {$(
        $crate::export_equations!(@kernel $kernel: 1 2 3);
    )+};
    (@entry $name:expr, $parameters:tt, $hole:ident => $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!("equations__", $name))]
            unsafe extern "ptx-kernel" fn entry $parameters {
                let $hole = $crate::contract::platform::hole::Hole::open();
                $body
            }
        };
    };
    (@kernel $kernel:ident: $($axes:literal)+) => {$(
        $crate::export_equations!(@entry concat!(stringify!($kernel), "_", $axes), (arguments: $crate::contract::equations::Arguments<'_, $axes>), hole => {
            // SAFETY: only the host crate launches this, once it has filled the holes.
            unsafe { $crate::contract::equations::$kernel(&arguments, hole) }
        });
    )+};
    (@function $Name:ident: $($float:ident)+) => {$(
        $crate::export_equations!(@entry concat!(stringify!($Name), "_", stringify!($float)), (), hole => {
            use $crate::contract::equations::{Function, port};
            let mut hole = hole;
            let [x, y] = [hole.take::<{ port::FIRST }>(), hole.take::<{ port::SECOND }>()].map(|word| [$float::from_bits(word as _)]);
            let mut value = x;
            Function::$Name.map(&mut value, &x, &y);
            hole.give::<{ port::VALUE }>(value[0].to_bits().into());
        });
    )+};
    ($($Name:ident $instructions:literal $operands:tt $value:expr,)+) => {$(
        $crate::export_equations!(@function $Name: f64 f32);
    )+};
}
