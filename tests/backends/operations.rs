//! Rust's own operators, casts and methods give the same bits on a GPU as on the CPU.

use perennial::{Device, DeviceKind};
use perennial_test_models::operations::{
    Encoded, MOST_RESULTS, Operands, Operations, Sink, TYPES, evaluate,
};

crate::cases! {
    KERNELS: every_primitive_operation_gives_the_cpus_bits,
}

struct Results(Vec<(&'static str, Encoded)>);

impl Sink for Results {
    fn put(&mut self, expression: &'static str, result: Encoded) {
        self.0.push((expression, result));
    }
}

/// The bits of the values at which a type's operations change their ways.
fn edges(name: &str) -> Vec<u128> {
    let powers = || (0..=128).map(|bit| 2_f64.powi(bit));
    let floats = [
        0.0,
        0.1,
        0.5,
        1.5,
        2.5,
        3.0,
        f64::INFINITY,
        f64::NAN,
        f32::MAX.into(),
        f32::MIN_POSITIVE.into(),
    ];
    let floats =
        floats.into_iter().chain([f64::MAX, f64::MIN_POSITIVE, 1e-45]).chain(powers().take(66));
    let floats = floats.flat_map(|size| [size, -size]);
    match name {
        "f32" => floats.map(|x| (x as f32).to_bits().into()).collect(),
        "f64" => floats.map(|x| x.to_bits().into()).collect(),
        "char" => (0..0x180).chain([0x7ff, 0xd800, 0xe000, 0x1e9e, 0xffff, 0x10_ffff]).collect(),
        _ => {
            let bits = [0, 1, 2, 3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64, 127]
                .map(|bit| 1 << bit);
            let sizes =
                bits.into_iter().chain((1..39).step_by(3).map(|digits| 10_u128.pow(digits)));
            sizes.flat_map(|size| [size, size.wrapping_neg()]).collect()
        }
    }
}

fn every_primitive_operation_gives_the_cpus_bits(device: &Device) {
    let count = if device.kind() == DeviceKind::Gpu { 1 << 16 } else { 32 };
    let mut random = fastrand::Rng::with_seed(crate::seed());
    let mut differences = std::collections::BTreeMap::new();
    for (number, name) in TYPES.iter().enumerate() {
        let edges = edges(name);
        let mut draw = || match random.u8(..8) {
            0 => random.u128(..),
            1 => random.u128(..) >> random.u32(..128),
            2..5 => random.choice(&edges).unwrap().wrapping_add_signed(random.i128(-1..=1)),
            _ => *random.choice(&edges).unwrap(),
        };
        let operands: Vec<Operands> = (0..count).map(|_| [draw(), draw(), draw()]).collect();
        let mut results = device.zeroed(count * MOST_RESULTS).unwrap();
        let mut launcher = device.kernel(&Operations(number as u64)).unwrap();
        launcher.launch(count as u64, (&device.buffer(&operands).unwrap(), &mut results)).unwrap();

        for (&operands, row) in operands.iter().zip(results.to_vec().unwrap().chunks(MOST_RESULTS))
        {
            let mut expected = Results(Vec::new());
            evaluate(number, operands, &mut expected);
            assert!((1..=MOST_RESULTS).contains(&expected.0.len()));
            for ((expression, expected), actual) in expected.0.into_iter().zip(row) {
                if expected != *actual {
                    let words = || format!("{actual:x?} and not {expected:x?}, for {operands:x?}");
                    differences.entry((name, expression)).or_insert_with(words);
                }
            }
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}
