//! Code that a GPU cannot run as a CPU does fails to build, with its place, its cause and a remedy.

use crate::scratch::Scratch;

#[track_caller]
fn assert_refused(items: &str, phrases: &[&str]) {
    let scratch = Scratch::new();
    scratch.model(items);
    let log = scratch.refusal(&mut scratch.cargo("check"), phrases);
    assert_eq!(log.contains("make it `#![no_std]`"), items.contains("std::"), "{log}");
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn what_a_gpu_would_get_wrong_is_refused_with_its_place() {
    let items = "fn wrap(x: u32) -> u32 { (x as f64 % 0.1).to_bits() as u32 }
        fn assign(x: u32) -> u32 { let mut y = x as f32; core::ops::RemAssign::rem_assign(&mut y, &2.0); y as u32 }
        fn mix(up: &[u32], at: u32) -> u32 { if at == 0 { 1 } else { mix(up, up[at as usize]).rotate_left(5) ^ at } }
        #[inline(never)] fn ping(x: u32) -> u32 { if x < 2 { x } else { pong(x - 1).rotate_left(1) } }
        #[inline(never)] fn pong(x: u32) -> u32 { if x < 2 { x } else { ping(x / 2).rotate_left(2) } }
        static HOPS: [fn(u64) -> u64; 2] = [|x| x, hop];
        fn hop(x: u64) -> u64 { HOPS[x as usize % 2](x / 2).rotate_left(3) }
        unsafe extern \"C\" { safe fn erf(x: f64) -> f64; }
        fn work(x: &[u32]) -> u32 {
            wrap(x[0]) ^ assign(x[1]) ^ mix(x, x[2]) ^ ping(x[3]) ^ hop(x[4].into()) as u32 ^ erf(x[5].into()) as u32
        }";
    assert_refused(
        items,
        &[
            "café",
            "models/src/lib.rs:2:26: `%` on plain floats",
            "models/src/lib.rs:3:58: `%` on plain floats",
            "math::rem",
            "lib.rs:4:70: `models::mix` calls itself, and",
            "`models::ping` calls itself, through `models::pong`",
            "`models::hop` may call itself by `dyn` or a pointer",
            "write a loop",
            "lib.rs:11:95: `erf` is in no Rust crate",
        ],
    );
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn casts_between_floats_and_128_bits_are_refused_with_their_place() {
    let items = "fn to(x: u32) -> u32 { ((u128::from(x) << (x % 90)) as f64).to_bits() as u32 }
        fn from(x: u32) -> u32 { (f32::from_bits(x) as i128 >> 70) as u32 }
        fn work(x: &[u32]) -> u32 { to(x[0]) ^ from(x[1]) }";
    assert_refused(
        items,
        &["lib.rs:2:24: a GPU cannot convert", "lib.rs:3:35: a GPU", "through `u64`"],
    );
}

#[test]
#[ignore = "needs rust-src: run `cargo xtask test`"]
fn each_failure_to_compile_has_its_own_remedy() {
    assert_refused(
        "fn work(x: &[u32]) -> u32 { let y = x[0] as f64; (y.exp() + y.powf(1.5)) as u32 }",
        &["has `exp` only with `std`", "math::exp(x)", "math::pow(x, y)"],
    );
    assert_refused("fn work(x: &[u32]) -> u32 { std::hint::black_box(x[0]) }", &["needs `std`"]);
    assert_refused("extern crate alloc; fn work(x: &[u32]) -> u32 { x.to_vec()[0] }", &["no heap"]);
    assert_refused(
        "const NINTH: perennial_kernels::Table<u8> = perennial_kernels::Table::slot(8);
        fn work(x: &[u32]) -> u32 { x[0] }",
        &["a check at compile time failed: a table's slot must be 0 to 7"],
    );
    assert_refused(
        "fn work(x: &[u32]) -> u32 { x }",
        &["mismatched types", "see the errors above"],
    );
}
