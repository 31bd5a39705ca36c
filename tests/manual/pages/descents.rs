use perennial::{Device, End};

use crate::Outcome;

models!(TwoOpt);

type City = [i32; 2];

fn distance(a: City, b: City) -> i32 {
    (a[0] - b[0]).abs() + (a[1] - b[1]).abs()
}

mod model {
    use super::{City, TwoOpt, distance};

    items!("descents-1");
}

#[test]
fn a_run() -> Outcome {
    let (device, tour) = (Device::cpu(), [[0, 0], [1, 1], [1, 0], [0, 1], [0, 0]]);
    let tours = [tour; 2];
    block!("descents-2");
    let end = device.descent(&TwoOpt, 4, ())?.run(&tour, 9)?;
    assert_eq!((end.state, end.end), (vec![[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]], End::Settled));
    Ok(())
}
