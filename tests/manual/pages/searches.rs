use perennial::{Device, Goal, Pair, PoolOptions};
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::pool::{self, Arrays, LogOverflow, Pool, Rollback};
use perennial_kernels::{Kernel, Tables, export_kernel};
use starter_kernels::cover::REACH;

use crate::Outcome;

models!(Cover, Trial);

fn put_up(mast: u32, arrays: &mut Arrays<(u8,)>, _: &Tables) -> u32 {
    let mut try_out = || -> Result<(), LogOverflow> {
        block!("slots-1");
        Ok(())
    };
    assert!(try_out().is_ok());
    mast + u32::from(arrays.get(pool::Array::<0>, 7))
}

mod model {
    use super::{Cover, put_up};

    items!("searches-1");
}

#[test]
fn a_search() -> Outcome {
    let (device, items, unreached) = (Device::cpu(), 5, [0; 8]);
    let reaches = device.buffer(&[[0, 0]])?;
    block!("searches-2");
    assert_eq!(device.search(&Cover, items, (&unreached,))?.run()?.best[0].score, 3 + 4);
    Ok(())
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Board(u32);

impl Board {
    fn play(&mut self, amount: u32) -> bool {
        self.0 += amount;
        self.0 > 10
    }
}

impl Rollback for Board {
    type Mark = u32;

    fn mark(&self) -> u32 {
        self.0
    }

    fn rollback(&mut self, mark: u32) {
        self.0 = mark;
    }
}

#[test]
fn leases() -> Outcome {
    let (device, start) = (Device::simulator(0), Board(8));
    let (moves, mut wins) = (device.buffer(&[1, 2, 3, 4])?, device.zeroed(1)?);
    block!("slots-2");
    assert_eq!(wins.to_vec()?, [2]);
    Ok(())
}
