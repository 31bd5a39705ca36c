//! A site's random numbers depend on its seed, its index and its step, and on nothing else.

use perennial::Device;
use perennial_kernels::random::Random;
use perennial_test_models::arithmetic::{Draws, draw};

use crate::oracle::assert_same;

crate::cases! {
    ALL: sites_draw_the_numbers_of_their_streams,
}

/// A cell's first number is the seed of its next step.
fn sites_draw_the_numbers_of_their_streams(device: &Device) {
    let mut field = device.field(&[[0.0; 4]; 3000]).unwrap().split(3, [1000]).unwrap();
    device.stencil(&Draws).unwrap().run(&mut field, 5).unwrap();
    let after = |cell| {
        (0..5).fold([0.0_f64; 4], |last, step| draw(Random::new(last[0].to_bits(), cell, step)))
    };
    assert_same(&field.to_vec().unwrap(), &(0..3000).map(after).collect::<Vec<_>>());
}
