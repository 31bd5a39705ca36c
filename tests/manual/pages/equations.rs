use perennial::equations::Equations;
use perennial::{Checkpoint, Device, Snapshots};

use crate::Outcome;

#[test]
fn runs() -> Outcome {
    block!("README-1");
    block!("equations-1");

    let mut cell = Equations::new();
    let v = cell.state("v", 1.0);
    cell.rate(v, -v);
    let (device, step) = (Device::cpu(), cell.step(0.01)?);
    let mut axon = device.states::<f64, 1>(&step, [3])?;
    block!("equations-2");
    Ok(())
}
