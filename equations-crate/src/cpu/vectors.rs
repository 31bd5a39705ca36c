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
        #[target_feature(enable = "avx2,fma,avx512f,avx512vl")]
        fn avx512<A, B, R>(a: &mut [A], b: &[B], work: impl FnOnce(&mut [A], &[B]) -> R) -> R {
            work(a, b)
        }

        #[target_feature(enable = "avx2,fma")]
        fn avx2<A, B, R>(a: &mut [A], b: &[B], work: impl FnOnce(&mut [A], &[B]) -> R) -> R {
            work(a, b)
        }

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
