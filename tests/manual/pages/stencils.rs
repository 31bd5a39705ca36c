use std::io::Write;

use perennial::{Checkpoint, Device, Edge, Snapshots};
use perennial_kernels::math::{F64, exp};
use perennial_kernels::{Near, Site, Stencil, Table, Tables, export_stencil};
use starter_kernels::heat::Heat;

use crate::Outcome;

mod heat {
    items!("stencils-1");

    #[test]
    fn its_model_is_that_of_a_new_project() {
        let near = Near::new(&[0.0, 1.0, 0.0, 2.0, 3.0, 4.0, 0.0, 9.0, 0.0], 1);
        let site = Site::new([0; 2], [1; 2], 0, &perennial_kernels::Tables::EMPTY);
        let [mut here, mut there] = [3.0; 2];
        Heat { rate: 0.25 }.step(&mut here, (), near, site);
        super::Heat { rate: 0.25 }.step(&mut there, (), near, site);
        assert_eq!([here, there], [4.0; 2]);
    }
}

mod tutorial {
    items!("tutorial-1");
    items!("tutorial-2");
    items!("tutorial-3");
}

#[test]
fn runs() -> Outcome {
    let (rows, columns, steps, rate) = (10, 20, 3, 0.2);
    let (device, model, cells) = (Device::cpu(), Heat { rate }, [1.0; 200]);
    let (models, buffer) = ([model; 2], device.buffer(&cells)?);
    let tables = Tables::EMPTY.with(Table::slot(0), &cells);
    let site = Site::new([0; 2], [rows, columns], 0, &tables);
    block!("stencils-2");
    block!("stencils-4");
    block!("stencils-5");

    let mut temperatures = ndarray::array![[2.0, 0.0]];
    block!("interop-1");
    assert!(temperatures.iter().all(|cell| (cell - 1.0).abs() < 1e-6));

    let (plate, peaks) = (device.field(&cells)?.reshape([rows, columns])?, [0.5_f32]);
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("run.safetensors");
    block!("checkpoints-1");
    Ok(())
}

#[test]
fn stages() {
    #[derive(Clone, Copy)]
    struct Fields {
        e: f32,
        h: f32,
    }
    let around = [Fields { e: 0.0, h: 1.0 }, Fields { e: 2.0, h: 4.0 }, Fields { e: 8.0, h: 0.0 }];
    let (mut cell, near) = (around[1], Near::<_, 1>::new(&around, 1));
    let site = Site::new([0], [1], 0, &Tables::EMPTY);
    let () = block!("stencils-3");
    assert_eq!((cell.e, cell.h), (5.0, 4.0));
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Cell {
    v: f32,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Noise {
    seed: u64,
}

impl Stencil<2> for Noise {
    type Cell = Cell;
    type Visible = ();
    type Local = ();
    const RADIUS: usize = 0;
    const OBSERVABLES: usize = 1;

    fn show(&self, _: &Cell) {}

    fn observe(&self, _: &Cell, _: Near<(), 2>, _: Site<2>, values: &mut [f64]) {
        values[0] = 0.0;
    }

    fn step(&self, cell: &mut Cell, _: (), _: Near<(), 2>, site: Site<2>) {
        let (v, seed) = (F64(cell.v.into()), self.seed);
        block!("maths-1");
        block!("random-1");
    }
}
export_stencil!(noise: Noise);

#[test]
fn snapshots() -> Outcome {
    let (device, cells, steps, mut file) = (Device::cpu(), 4, 100, Vec::new());
    let mut field = device.field(&[Cell { v: 1.0 }; 4])?.reshape([2, 2])?;
    let mut stepper = device.stencil(&Noise { seed: 1 })?;
    block!("snapshots-1");
    assert_eq!(bytemuck::pod_read_unaligned::<[f32; 12]>(&file), [1.0; 12]);
    block!("snapshots-2");
    block!("stencils-6");
    assert_eq!(field.step(), 200);
    Ok(())
}
