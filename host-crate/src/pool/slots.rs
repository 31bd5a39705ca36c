//! A pool's memory, filled with clones of the template.

use std::array;
use std::borrow::Cow;

use bytemuck::Zeroable;
use perennial_kernels::contract::slot::{Column, Layout};

use super::{Plan, Shape};
use crate::memory::{Allocation, Space};
use crate::{Device, Result};

/// How much of a template the host interleaves at a time.
const BATCH_BYTES: usize = 128 << 10;

pub struct Slots {
    pub layout: Layout,
    _allocation: Option<Allocation>,
}

/// Each word of `width` bytes, once for each lane.
fn interleave(words: &[u8], width: usize, lanes: usize) -> Cow<'_, [u8]> {
    match lanes {
        1 => words.into(),
        _ => words.chunks(width).flat_map(|word| word.repeat(lanes)).collect(),
    }
}

impl Slots {
    /// The host writes the first group, and the device copies it to the others.
    pub fn new(device: &Device, shape: &Shape<'_>, plan: &Plan) -> Result<Self> {
        if plan.bytes() == 0 {
            let layout = Layout { slot_count: plan.slot_count, ..Layout::zeroed() };
            return Ok(Self { layout, _allocation: None });
        }
        let mut allocation = Allocation::new(&device.memory, Space::Device, plan.bytes())?;
        allocation.upload(plan.flags.start, &vec![0; plan.flags.len()])?;
        let lanes = if shape.logged { plan.lanes as usize } else { 1 };
        for (array, (part, width)) in shape.parts.into_iter().zip(shape.widths).enumerate() {
            let (template, column) = (plan.templates[array].clone(), plan.columns[array].clone());
            allocation.upload(template.start, &part[..template.len()])?;
            for (number, batch) in part.chunks(BATCH_BYTES).enumerate() {
                let start = column.start + number * BATCH_BYTES * lanes;
                allocation.upload(start, &interleave(batch, width, lanes))?;
            }
            allocation.repeat(column, lanes * part.len())?;
        }

        let address = |offset: usize| allocation.address() + offset as u64;
        let layout = Layout {
            columns: array::from_fn(|array| Column {
                slots: address(plan.columns[array].start),
                template: address(plan.templates[array].start),
                bytes: shape.parts[array].len() as u64,
            }),
            logs: address(plan.logs.start),
            flags: address(plan.flags.start),
            log_capacity: plan.log_capacity,
            slot_count: plan.slot_count,
        };
        Ok(Self { layout, _allocation: Some(allocation) })
    }
}
