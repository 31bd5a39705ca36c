use std::ops::ControlFlow;
use std::thread;

use perennial::{Device, Matrices};
use perennial_kernels::channel::{Inbox, Outbox};
use perennial_kernels::grid::Grid;
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::queue::{Full, Queue, Stash};
use perennial_kernels::{Kernel, Persistent, block, export_kernel, export_persistent};

use crate::Outcome;

models!(Difference, Tree, Server, Reverse, Turn);

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Consensus {
    limit: f64,
}

#[test]
fn ordinary_and_persistent() -> Outcome {
    let (device, len) = (Device::simulator(0), 3);
    let (values, mut differences) = (device.buffer(&[1.0, 4.0, 9.0])?, device.zeroed(2)?);
    block!("kernels-1");
    assert_eq!(differences.to_vec()?, [3.0, 5.0]);
    let start = Vec::from_iter((0..512).map(f64::from));
    block!("kernels-2");
    Ok(())
}

impl Persistent for Tree {
    type Arguments<'a> = (Queue<'a, u32>, Global<'a, u32>);
    type Shared = Stash<u32>;
    type State = ();
    const BLOCK_THREADS: u32 = 32;

    fn load(&self, _: Self::Arguments<'_>, _: Stash<u32>, _: Thread) {}

    fn step(
        &self,
        _: &mut (),
        (queue, count): Self::Arguments<'_>,
        stash: Stash<u32>,
        grid: &mut Grid,
    ) -> ControlFlow<()> {
        let root = 2;
        let expand = |task: u32| {
            count.fetch_add(0, 1);
            task.checked_sub(1).into_iter()
        };
        block!("kernels-3");
        ControlFlow::Break(())
    }
}
export_persistent!(tree: Tree);

#[test]
fn a_queue() -> Outcome {
    let device = Device::simulator(0);
    let (mut queue, mut count) = (device.queue(256)?, device.zeroed(1)?);
    device.persistent(&Tree)?.run(1, (&mut queue, &mut count))?;
    assert_eq!(count.to_vec()?, [3 * 64]);
    Ok(())
}

type Request = u32;
type Reply = u64;

impl Persistent for Server {
    type Arguments<'a> = (Inbox<'a, Request>, Outbox<'a, Reply>);
    type Shared = ();
    type State = ();

    fn load(&self, _: Self::Arguments<'_>, _: (), _: Thread) {}

    fn step(&self, _: &mut (), ends: Self::Arguments<'_>, _: (), _: &mut Grid) -> ControlFlow<()> {
        let Some(request) = ends.0.try_receive() else { return ControlFlow::Continue(()) };
        assert!(request == 7 && ends.1.try_send(49).is_ok());
        ControlFlow::Break(())
    }
}
export_persistent!(server: Server);

#[test]
fn channels() -> Outcome {
    let (device, request, mut replies) = (Device::simulator(0), 7, Vec::new());
    let mut runner = device.persistent(&Server)?;
    block!("kernels-4");
    assert_eq!(replies, [49]);
    Ok(())
}

impl Kernel for Reverse {
    type Arguments<'a> = Global<'a, u64>;
    type Shared = ();

    fn run(&self, items: Global<u64>, _: (), thread: Thread) {
        items.store(127 - thread.index() as usize, thread.index());
    }
}
export_kernel!(reverse: Reverse);

items!("testing-1");

#[test]
fn transposes() -> Outcome {
    let (device, matrix, rows, columns, side, len) =
        (Device::simulator(0), [0_u8; 6], 2, 3, 2, 1_u64);
    let (mut square, mut points) =
        (device.buffer(&[1, 2, 3, 4])?, device.buffer(&[[1.0, 2.0, 3.0]])?);
    let mut coordinates = device.zeroed::<f32>(3)?;
    block!("transposes-1");
    block!("transposes-2");
    assert_eq!((square.to_vec()?, points.to_vec()?), (vec![1, 3, 2, 4], vec![[-2.0, 1.0, 3.0]]));
    Ok(())
}
