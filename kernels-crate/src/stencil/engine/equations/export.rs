//! The entry points from which kernels for equations are put together.

/// Writes them, for the builder: `equations__KERNEL_D` with its holes, and the body of each function.
#[doc(hidden)]
#[macro_export]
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
    (@kernel $kernel:ident: $($axes:literal)+) => {$(
        $crate::export_entry!(concat!(stringify!($kernel), "_", $axes), (arguments: $crate::contract::equations::Arguments<'_, $axes>), hole => {
            // SAFETY: only the host crate launches this, once it has filled the holes.
            unsafe { $crate::contract::equations::$kernel(&arguments, hole) }
        });
    )+};
    (@function $Name:ident: $($float:ident)+) => {$(
        $crate::export_entry!(concat!(stringify!($Name), "_", stringify!($float)), (), hole => {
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
