//! The traits that the export macros implement.

use crate::export::Ptx;
use crate::{Descent, Kernel, PairSearch, Persistent, Stencil};

macro_rules! exported {
    ($bound:literal, $note:literal, $($header:tt)+) => {
        /// A model that its export macro has named, and that a device can therefore load. Generic
        /// code takes this as its bound:
        ///
        /// ```
        #[doc = concat!("fn name<M: perennial_kernels::", $bound, ">(_: &M) -> &'static str {")]
        ///     M::NAME
        /// }
        /// ```
        ///
        /// # Safety
        /// Only the macro implements it.
        #[diagnostic::on_unimplemented(message = "`{Self}` has not been exported", note = $note)]
        pub unsafe trait $($header)+ {
            /// The name it was given.
            const NAME: &'static str;
            /// The entry points that the macro wrote under `NAME`, if they were built.
            #[doc(hidden)]
            const PTX: &'static [Ptx];
        }
    };
}

exported!("ExportedStencil<2>", "add `export_stencil!(some_name: {Self});` beside it", ExportedStencil<const D: usize>: Stencil<D>);
exported!("ExportedSearch", "add `export_search!(some_name: {Self});` beside it", ExportedSearch: PairSearch);
exported!("ExportedDescent", "add `export_descent!(some_name: {Self});` beside it", ExportedDescent: Descent);
exported!("ExportedKernel", "add `export_kernel!(some_name: {Self});` beside it", ExportedKernel: Kernel);
exported!("ExportedPersistent", "add `export_persistent!(some_name: {Self});` beside it", ExportedPersistent: Persistent);
