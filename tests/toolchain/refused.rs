// Not a module: `promises.rs` compiles this on its own. Each marked line must give that error.
#![allow(unused)]

use std::cell::Cell;

use perennial_kernels::grid::Grid;
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::pool::{Arrays, Lease, Pool, Scratch};
use perennial_kernels::queue::{Queue, Spawner, Stash};
use perennial_kernels::*;

// A stencil or a search holds plain data, and keeps nothing that it is lent.

#[derive(Clone, Copy)]
struct WithReference(&'static u8);

impl PairSearch for WithReference { //~ E0277
    type Scratch = Vec<u8>; //~ E0277
    type First = &'static u8; //~ E0277
    type Score = bool; //~ E0277
    fn score(&self, _: &'static u8, _: [u32; 2], _: &mut Vec<u8>, _: &Tables) -> bool { true }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Model;

impl Stencil<1> for Model {
    type Cell = bool; //~ E0277
    type Visible = &'static u8; //~ E0277
    type Local = ();
    const RADIUS: usize = 1;
    fn show(&self, _: &bool) -> &'static u8 { &0 }
    fn step(&self, _: &mut bool, _: (), _: Near<&'static u8, 1>, _: Site<1>) {}
}

fn change_a_neighbour(mut near: Near<'_, f32, 1>) { near[1] = 0.0; } //~ E0594
fn change_a_table(site: Site<'_, 1>) { site.table(Table::<u8>::slot(0))[0] = 1; } //~ E0594
fn keep_a_table(site: Site<'_, 1>) -> &'static [u8] { site.table(Table::slot(0)) } //~ lifetime may not live
fn keep_the_neighbours(near: Near<'_, f32, 1>) -> Near<'static, f32, 1> { near } //~ lifetime may not live
fn forge_a_table() { perennial_kernels::contract::table::bind(Tables::EMPTY, Table::<u8>::slot(0), 8, 8); } //~ E0133
fn copy_a_scratch(arrays: &Arrays<(u8,)>) -> Arrays<(u8,)> { *arrays } //~ E0507
fn forge_a_scratch() -> Arrays<(u8,)> { bytemuck::Zeroable::zeroed() } //~ E0277
impl Scratch for Model {} //~ E0277
impl ExportedStencil<2> for WithReference { const NAME: &str = ""; const PTX: &[export::Ptx] = &[]; } //~ E0200

// In a kernel of one's own, whatever can race or be skipped is unsafe.

fn memory(items: Global<'_, u32>, tile: block::Array<u32, 4>) {
    items.read(0); //~ E0133
    items.write(0, 0); //~ E0133
    tile.read(0); //~ E0133
    tile.write(0, 0); //~ E0133
}

fn warps(tile: warp::Transpose<u32>, items: Global<'_, u32>) {
    warp::sync(); //~ E0133
    warp::shuffle(0_u32, 0); //~ E0133
    warp::reduce(0, u32::max); //~ E0133
    warp::all_reduce(0, u32::max); //~ E0133
    warp::reduce_each([0; 32], u32::max); //~ E0133
    warp::scan(0, u32::max); //~ E0133
    warp::exclusive_scan(0, u32::max); //~ E0133
    tile.load(items, 0); //~ E0133
    tile.store(items, 0, 0); //~ E0133
}

fn blocks(shared: block::Collective<u32>, tile: block::Transpose<u32>, items: Global<'_, u32>) {
    block::sync(); //~ E0133
    shared.reduce(0, u32::max); //~ E0133
    shared.all_reduce(0, u32::max); //~ E0133
    shared.broadcast(0, 0); //~ E0133
    shared.scan(0, u32::max); //~ E0133
    shared.exclusive_scan(0, u32::max); //~ E0133
    tile.load(items, 0); //~ E0133
    tile.store(items, 0, 0); //~ E0133
}

fn grids(grid: &mut Grid<'_>, queue: Queue<'_, u32>, stash: Stash<u32>) {
    grid.sync(); //~ E0133
    let arrival = grid.arrive(); //~ E0133
    arrival.wait(); //~ E0133
    grid.reduce(0, u32::max); //~ E0133
    grid.all_reduce(0, u32::max); //~ E0133
    grid.broadcast(0_u32, 0); //~ E0133
    grid.sum(0, |_| 0_u32); //~ E0133
    queue.drain(grid, stash, |_, _| ()); //~ E0133
}

// Handles stay within their launch and on their thread.

fn send(_: impl Send) {}
fn send_a_buffer(items: Global<'_, u32>) { send(items) } //~ E0277
fn send_a_grid(grid: &mut Grid<'_>) { send(grid) } //~ E0277
fn send_a_queue(queue: Queue<'_, u32>) { send(queue) } //~ E0277
fn keep_a_buffer(items: Global<'_, u32>) -> Global<'static, u32> { items } //~ lifetime may not live
fn keep_a_spawner(spawner: Spawner<'_, u32>) -> Spawner<'static, u32> { spawner } //~ lifetime may not live
fn copy_a_grid<'a>(grid: &mut Grid<'a>) -> Grid<'a> { *grid } //~ E0507
fn copy_a_lease<'a>(lease: &Lease<'a, ()>) -> Lease<'a, ()> { *lease } //~ E0507
