//! The temperatures at step 0.

use anyhow::{Result, bail};
use perennial::{Device, Field};

use super::Temperatures;
use super::options::MAX_TEMPERATURE;
use crate::job;
use crate::npy::ArrayFile;

/// The position of the cell that has `index` in row-major order.
fn position<const D: usize>(shape: [usize; D], mut index: usize) -> [usize; D] {
    let mut position = [0; D];
    for axis in (0..D).rev() {
        (index, position[axis]) = (index / shape[axis], index % shape[axis]);
    }
    position
}

/// 1 in the middle half of each axis, and 0 elsewhere.
pub fn hot_block<const D: usize, R: Temperatures>(
    device: &Device,
    shape: [usize; D],
) -> Result<Field<R, D>> {
    let is_hot = |(at, extent): (usize, usize)| (extent / 4..extent - extent / 4).contains(&at);
    let cell = |index| R::from(position(shape, index).into_iter().zip(shape).all(is_hot).into());
    Ok(device.field_from_fn(shape.iter().product(), cell)?.reshape(shape)?)
}

/// The numbers of an array of this shape.
pub fn read<const D: usize, R: Temperatures>(
    device: &Device,
    shape: [usize; D],
    mut array: ArrayFile,
) -> Result<Field<R, D>> {
    let own = device.ranks().share(array.len);
    let mut values = vec![R::zeroed(); own.len()];
    array.visit(|index, value| {
        values.get_mut(index.wrapping_sub(own.start)).into_iter().for_each(|own| *own = value)
    })?;
    let cell = |index: usize| values[index - own.start];
    let is_fit = |value: R| value.into().abs() <= MAX_TEMPERATURE;
    if let Some(index) = own.clone().find(|&index| !is_fit(cell(index))) {
        bail!(
            "--in holds {:e} at {:?}; replace it with a temperature within ±{MAX_TEMPERATURE:e}",
            cell(index).into(),
            position(shape, index)
        );
    }
    Ok(device.field_from_fn(array.len, cell)?.reshape(shape)?)
}

/// Words that tell this start from others.
pub fn digest<const D: usize, R: Temperatures>(field: &Field<R, D>) -> Result<String> {
    let mut own = vec![R::zeroed(); field.share().len()];
    field.read_own(field.share().start, &mut own)?;
    Ok(format!("an array with CRC-32 {:08x}", job::ranks().crc32(bytemuck::cast_slice(&own))?))
}
