//! Kernels that walk into each trap of the toolchain. They are read, never launched.

use perennial_kernels::contract::platform::{SharedArray, atomic, global, thread, warp};
use perennial_kernels::math::{self, F32, F64};

macro_rules! probe {
    ($name:ident, |$address:ident| $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $name($address: u64) {
            // SAFETY: a probe is never launched.
            unsafe { $body }
        }
    };
}

probe!(barrier_between_tests, |address| {
    let first = if thread::thread_idx_x() == 0 { Some(global::load(address, 8)) } else { None };
    thread::sync_threads();
    if let Some(word) = first {
        global::store(address + 8, 8, word);
    }
});

/// Its loop keeps rustc from inlining it, so LLVM first sees a call.
unsafe fn meet(address: u64, rounds: u64) {
    // SAFETY: a probe is never launched.
    unsafe {
        thread::sync_threads();
        for round in 0..rounds {
            for word in 0..rounds {
                global::store(
                    address + 8 * word,
                    8,
                    global::load(address + 8 * round, 8) / (word + 1),
                );
            }
        }
    }
}

probe!(call_between_tests, |address| {
    let is_first = thread::thread_idx_x() == 0;
    if is_first {
        global::store(address, 8, 1);
    }
    meet(address, address);
    if is_first {
        global::store(address, 8, 2);
    }
});

probe!(call_after_a_test_of_its_argument, |address| {
    let index = thread::thread_idx_x().into();
    if index == 0 {
        global::store(address, 8, 1);
    }
    meet(address, index);
});

#[inline(never)]
unsafe fn meet_in_a_function() {
    // SAFETY: a probe is never launched.
    unsafe { thread::sync_threads() }
}

probe!(call_that_stays, |_address| { meet_in_a_function() });

probe!(shuffle_between_tests, |address| {
    let first = if thread::thread_idx_x() == 0 { Some(global::load(address, 8)) } else { None };
    let shuffled = warp::shuffle(thread::thread_idx_x(), 1);
    if let Some(word) = first {
        global::store(address + 8, 8, word + u64::from(shuffled));
    }
});

probe!(orderings, |address| {
    atomic::add_release(address, atomic::load_acquire(address + 8));
});

probe!(shared_memory, |address| {
    let array = SharedArray::<[u32; 3]>::at(0);
    array.write(thread::thread_idx_x(), &[address as u32; 3]);
    thread::sync_threads();
    global::store(address, 4, array.read(0)[1].into());
});

probe!(fusion, |address| {
    let [a, b, c] = [0, 8, 16].map(|offset| f64::from_bits(global::load(address + offset, 8)));
    global::store(address, 8, (a * b + c).to_bits());
    global::store(address + 8, 8, math::mul_add(b, c, a).to_bits());
});

fn every_function<R: math::Real>(x: R) -> R {
    use math::*;
    let y = tanh(recip(ln(exp_m1(exp(powi(x, 5))))));
    let z = atan2(pow(cosh(sinh(y)), log2(x)), atan(log10(y)));
    max(min(floor(ceil(round(z))), y), x)
}

fn every_function_with_a_branch<R: math::Real>(x: R) -> R {
    use math::*;
    rem(sqrt(acos(asin(sin(cos(tan(x)))))), x)
}

probe!(maths_with_branches, |address| {
    let wide = f64::from_bits(global::load(address, 8));
    let narrow = f32::from_bits(global::load(address + 8, 4) as u32);
    global::store(address, 8, every_function_with_a_branch(wide).to_bits());
    global::store(address + 8, 4, every_function_with_a_branch(narrow).to_bits().into());
});

probe!(all_maths, |address| {
    let wide = F64(f64::from_bits(global::load(address, 8)));
    let narrow = F32(f32::from_bits(global::load(address + 8, 4) as u32));
    global::store(address, 8, (every_function(wide) / wide / 7.0).0.to_bits());
    global::store(address + 8, 4, (every_function(narrow) / narrow / 7.0).0.to_bits().into());
});

probe!(constant_maths, |address| {
    global::store(
        address,
        8,
        every_function_with_a_branch(every_function(F64(0.5) / 3.0)).0.to_bits(),
    );
});
