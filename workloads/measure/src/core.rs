//! The multiply-adds that one core of this CPU can do.

use std::hint::black_box;
use std::time::Instant;

use crate::probe::Processor;

/// Enough to keep two units busy, and few enough for 16 registers.
const CHAINS: usize = 12;
const ROUNDS: usize = 2_000_000;

/// The lanes of a vector, and the best rate of a few runs.
#[inline(always)]
fn rate<V: Copy>(start: V, mul_add: impl Fn(V, V, V) -> V) -> (f64, f64) {
    let (lanes, mut best) = ((size_of::<V>() / size_of::<f32>()) as f64, 0.0_f64);
    for _ in 0..5 {
        let (began, mut chains, factor) =
            (Instant::now(), black_box([start; CHAINS]), black_box(start));
        for _ in 0..ROUNDS {
            for chain in &mut chains {
                *chain = mul_add(*chain, factor, factor);
            }
        }
        black_box(chains);
        best = best.max(lanes * (CHAINS * ROUNDS) as f64 / began.elapsed().as_secs_f64());
    }
    (lanes, best)
}

#[cfg(target_arch = "x86_64")]
mod wide {
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx512f")]
    pub fn avx512() -> (f64, f64) {
        super::rate(_mm512_set1_ps(0.5), |a, b, c| _mm512_fmadd_ps(a, b, c))
    }

    #[target_feature(enable = "avx,fma")]
    pub fn avx() -> (f64, f64) {
        super::rate(_mm256_set1_ps(0.5), |a, b, c| _mm256_fmadd_ps(a, b, c))
    }
}

fn widest() -> (f64, f64) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") {
        // SAFETY: the CPU has this feature.
        return unsafe { wide::avx512() };
    } else if is_x86_feature_detected!("avx") && is_x86_feature_detected!("fma") {
        // SAFETY: the CPU has these features.
        return unsafe { wide::avx() };
    }
    rate([0.5_f32; 4], |a, b, c| std::array::from_fn(|lane| a[lane].mul_add(b[lane], c[lane])))
}

/// Its clock is what the operating system reports.
pub fn measure() -> Processor {
    let ((lanes, rate), mut system) = (widest(), sysinfo::System::new());
    system.refresh_cpu_frequency();
    let cpu = system.cpus().first();
    Processor {
        name: cpu.map_or("CPU", |cpu| cpu.brand().trim()).to_owned(),
        lanes,
        gigahertz: cpu.map_or(0.0, |cpu| cpu.frequency() as f64 / 1e3),
        giga_fma_per_second: rate / 1e9,
    }
}
