//! `math` gives the same bits in vectorised code and on a GPU as in plain scalar calls.

use perennial::Device;
use perennial_test_models::arithmetic::{
    FUNCTIONS, FunctionsF32, FunctionsF64, Misrounded, evaluate,
};

crate::cases! {
    FAST: f32_functions_give_the_same_bits,
    FAST: f64_functions_give_the_same_bits,
    GPU: division_is_the_hardwares_for_billions_of_divisors,
}

macro_rules! same_bits {
    ($name:ident, $model:expr, $float:ident, $bits:ident) => {
        fn $name(device: &Device) {
            let mut random = fastrand::Rng::with_seed(1);
            let mut landmarks = vec![
                0.0,
                1.0,
                2.0,
                0.5,
                0.625,
                std::$float::consts::FRAC_PI_2,
                262_144.0,
                20.0,
                $float::MAX,
                $float::MIN_POSITIVE,
                $float::INFINITY,
                $float::NAN,
            ];
            landmarks.extend([
                $float::MAX.ln(),
                $float::MIN_POSITIVE.ln(),
                0.5 / $float::MIN_POSITIVE,
                1.0 / $float::MIN_POSITIVE,
            ]);
            let mut draw = || {
                let size = match random.u8(..4) {
                    0 => $float::from_bits(random.$bits(..)),
                    1 => random.$float() * random.choice([1.0, 30.0, 800.0, 1e6, 1e14]).unwrap(),
                    2 => $float::from_bits(random.$bits(..) >> random.u32(8..$bits::BITS)),
                    _ => $float::from_bits(
                        random
                            .choice(&landmarks)
                            .unwrap()
                            .to_bits()
                            .saturating_add_signed(random.i8(-2..=2).into()),
                    ),
                };
                if random.bool() { size } else { -size }
            };
            let inputs: Vec<[$float; FUNCTIONS]> = (0..1 << 20)
                .map(|_| std::array::from_fn(|at| if at < 2 { draw() } else { 0.0 }))
                .collect();
            let mut field = device.field(&inputs).unwrap();
            device.stencil(&$model).unwrap().run(&mut field, 1).unwrap();

            let bits = |values: [$float; FUNCTIONS]| {
                values.map(|value| (!value.is_nan()).then(|| value.to_bits()))
            };
            for (input, output) in inputs.iter().zip(field.to_vec().unwrap()) {
                assert_eq!(
                    bits(output),
                    bits(evaluate(*input)),
                    "x = {:e}, y = {:e}",
                    input[0],
                    input[1]
                );
            }
        }
    };
}

same_bits!(f32_functions_give_the_same_bits, FunctionsF32, f32, u32);
same_bits!(f64_functions_give_the_same_bits, FunctionsF64, f64, u64);

/// PTX states no error bound for the `f64` first guess, so all 2^20 of them are tried.
fn division_is_the_hardwares_for_billions_of_divisors(device: &Device) {
    let mut field = device.field_from_fn(1 << 20, |_| [0; 4]).unwrap();
    device.stencil(&Misrounded).unwrap().run(&mut field, 1 << 12).unwrap();
    let wrong =
        field.to_vec().unwrap().into_iter().enumerate().find(|(_, counts)| *counts != [0; 4]);
    assert_eq!(wrong, None);
}
