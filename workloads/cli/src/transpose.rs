//! `perennial transpose`: the last two axes of a NumPy array change places.

use std::mem;
use std::path::PathBuf;

use anyhow::{Result, bail};
use bytemuck::Pod;
use npyz::DType;
use perennial::{Device, Matrices};

use crate::explain::Plan;
use crate::files::{self, Use};
use crate::npy::{self, ArrayFile};
use crate::{Ending, device, output};

#[derive(clap::Args)]
pub struct Options {
    /// A .npy file with two or more axes, and items of 1, 2, 4, 8 or 16 bytes
    #[arg(value_name = "IN.npy")]
    input: PathBuf,
    /// Where the result goes, in C order and with the same dtype. It may be the input
    #[arg(value_name = "OUT.npy")]
    output: PathBuf,
    #[command(flatten)]
    device: device::Choice,
    /// Print how the job was laid over the device: strategy, grid, registers and memory
    #[arg(long)]
    explain: bool,
}

pub fn run(options: &Options) -> Result<Ending> {
    let _holds = files::claim([
        Use::input("IN.npy", Some(&options.input)),
        Use::output("OUT.npy", Some(&options.output)).or_over("IN.npy"),
    ])?;
    let (array, name) = (ArrayFile::open(&options.input)?, options.input.display());
    if array.shape.len() < 2 {
        bail!("{name} has shape {:?}, and no two axes to swap; reshape it first", array.shape);
    }
    let convert = match array.item_bytes {
        1 => convert::<u8>,
        2 => convert::<u16>,
        4 => convert::<u32>,
        8 => convert::<u64>,
        16 => convert::<u128>,
        bytes => bail!(
            "{name} has items of {bytes} bytes ({}); convert it to a dtype of 1, 2, 4, 8 or 16",
            array.dtype
        ),
    };
    files::check_room(Some(&options.output), (array.len * array.item_bytes) as u64)?;
    let device = options.device.open()?;
    convert(array, options, &device)?;
    if options.explain {
        output::print(&Plan::of(&device, None), false)?;
    }
    Ok(Ending::Complete)
}

fn convert<T: Pod>(mut array: ArrayFile, options: &Options, device: &Device) -> Result<()> {
    let passes =
        if array.len == 0 { Vec::new() } else { passes(&array.shape, array.fortran_order) };
    let mut spare = device.zeroed(if passes.is_empty() { 0 } else { array.len })?;
    let mut items = array.load::<T>(device)?;
    for matrices in passes {
        device.transpose(&items, &mut spare, matrices)?;
        mem::swap(&mut items, &mut spare);
    }
    let axes = array.shape.len();
    array.shape.swap(axes - 2, axes - 1);
    npy::save(&options.output, DType::Plain(array.dtype), &array.shape, |start, batch| {
        items.read(start, batch)
    })
}

/// The transposes that take a file's items to the result's order.
///
/// Fortran order is C order with all axes reversed. So its last two are swapped already, and each
/// pass moves one of the others from the back to its place.
fn passes(shape: &[usize], fortran_order: bool) -> Vec<Matrices> {
    let (outer, last) = shape.split_at(shape.len() - 2);
    let product = |extents: &[usize]| extents.iter().product();
    if !fortran_order {
        return vec![Matrices::new(last[0], last[1]).batch(product(outer))];
    }
    let pass = |axis: usize| {
        Matrices::new(product(&shape[axis + 1..]), shape[axis]).batch(product(&shape[..axis]))
    };
    (0..outer.len()).map(pass).collect()
}
