//! Bytes on the host that are aligned for items of any type.

use bytemuck::{Pod, Zeroable};

use crate::memory::ALIGNMENT;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(256))]
pub struct Page([u8; ALIGNMENT]);

#[derive(Default)]
pub struct Pages {
    pages: Vec<Page>,
    len: usize,
}

impl Pages {
    pub fn copy_of(bytes: &[u8]) -> Self {
        let mut copy = Self::default();
        copy.resize(bytes.len()).copy_from_slice(bytes);
        copy
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.pages)[..self.len]
    }

    /// The bytes hold anything.
    pub fn resize(&mut self, len: usize) -> &mut [u8] {
        self.pages.resize(len.div_ceil(ALIGNMENT).max(self.pages.len()), Page::zeroed());
        self.len = len;
        &mut bytemuck::cast_slice_mut(&mut self.pages)[..len]
    }
}
