//! Every operator, cast and method of `core` on every primitive type, for a GPU and a CPU to differ
//! on. Float `%` and casts between floats and 128-bit integers are left out: the build refuses them.

mod integers;
mod others;

use core::cmp::Ordering;
use core::num::FpCategory;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::{Kernel, export_kernel};

/// Each operand is the low bits of one of these.
pub type Operands = [u128; 3];

/// A result's bits, and a tag for what surrounds it, such as an `Option`.
pub type Encoded = [u128; 2];

/// The most results that one type has.
pub const MOST_RESULTS: usize = 192;

pub trait Sink {
    fn put(&mut self, expression: &'static str, result: Encoded);
}

trait Encode {
    fn encode(self) -> Encoded;
}

macro_rules! encode {
    ($($type:ty),+: |$value:ident| $encoded:expr) => {$(
        impl Encode for $type {
            #[inline(always)]
            fn encode(self) -> Encoded {
                let $value = self;
                $encoded
            }
        }
    )+};
}

encode!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize: |x| [x as u128, 0]);
encode!(bool, char, Ordering, FpCategory: |x| [x as u128, 0]);
encode!(f32, f64: |x| if x.is_nan() { [0, 1] } else { [x.to_bits().into(), 0] });

impl<T: Encode> Encode for Option<T> {
    #[inline(always)]
    fn encode(self) -> Encoded {
        self.map_or([0, 2], T::encode)
    }
}

impl<T: Encode> Encode for (T, bool) {
    #[inline(always)]
    fn encode(self) -> Encoded {
        [self.0.encode()[0], self.1.into()]
    }
}

macro_rules! put {
    ($sink:ident: $($expression:expr),+ $(,)?) => {
        $($sink.put(stringify!($expression), $crate::operations::Encode::encode($expression));)+
    };
}
use put;

macro_rules! types {
    ($($module:ident: $($name:ident)+;)+) => {
        /// The types, by the numbers that [`evaluate`] takes.
        pub const TYPES: &[&str] = &[$($(stringify!($name),)+)+];

        /// Hands `sink` all results for one type.
        pub fn evaluate<S: Sink>(number: usize, operands: Operands, sink: &mut S) {
            let suites: [fn(Operands, &mut S); _] = [$($($module::$name,)+)+];
            suites[number](operands, sink);
        }
    };
}

types! {
    integers: u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize;
    others: f32 f64 bool char;
}

/// Evaluates the type of this number, on other operands in each thread.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Operations(pub u64);

struct Row<'a> {
    results: Global<'a, Encoded>,
    next: usize,
}

impl Sink for Row<'_> {
    // Inlined, the stores would be most of the kernel.
    #[inline(never)]
    fn put(&mut self, _: &'static str, result: Encoded) {
        // SAFETY: each thread has a row of its own, and no type has more results than that holds.
        unsafe { self.results.write(self.next, result) };
        self.next += 1;
    }
}

impl Kernel for Operations {
    type Arguments<'a> = (&'a [Operands], Global<'a, Encoded>);
    type Shared = ();

    fn run(&self, (operands, results): Self::Arguments<'_>, _: (), thread: Thread) {
        let index = thread.index() as usize;
        evaluate(
            self.0 as usize,
            operands[index],
            &mut Row { results, next: index * MOST_RESULTS },
        );
    }
}

export_kernel!(operations: Operations);
