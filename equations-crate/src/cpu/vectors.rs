//! Code for the widest vectors that the CPU has.

/// Inlines `work` into a function for the CPU's widest vectors. The slices are that function's own
/// arguments, since only so does the compiler know that they do not overlap.
#[inline(always)]
pub fn vectorised<A, B, R>(
    written: &mut [A],
    read: &[B],
    work: impl FnOnce(&mut [A], &[B]) -> R,
) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        // LLVM simplifies the inner function, and again once it is part of the outer one. Only that second
        // time takes apart the arrays that a model indexes in short loops, which would keep a row scalar.
        macro_rules! function {
            ($name:ident, $features:literal) => {
                #[target_feature(enable = $features)]
                fn $name<A, B, R, W: FnOnce(&mut [A], &[B]) -> R>(
                    a: &mut [A],
                    b: &[B],
                    work: W,
                ) -> R {
                    #[inline]
                    #[target_feature(enable = $features)]
                    fn inner<A, B, R, W: FnOnce(&mut [A], &[B]) -> R>(
                        a: &mut [A],
                        b: &[B],
                        work: W,
                    ) -> R {
                        work(a, b)
                    }
                    // A plain call would be inlined before LLVM sees it.
                    let inner: fn(&mut [A], &[B], W) -> R = inner;
                    inner(a, b, work)
                }
            };
        }
        function!(avx512, "avx2,fma,avx512f,avx512vl");
        function!(avx2, "avx2,fma");

        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vl") {
                // SAFETY: the CPU has these features.
                return unsafe { avx512(written, read, work) };
            }
            // SAFETY: the CPU has these features.
            return unsafe { avx2(written, read, work) };
        }
    }
    work(written, read)
}
