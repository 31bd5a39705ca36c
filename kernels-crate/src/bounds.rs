//! The blocks that a kernel is compiled for.

/// A kernel's launch bounds, which set the registers that a thread may take.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// The most threads of a block.
    pub threads: u32,
    /// The blocks that must fit on an SM.
    pub blocks: u32,
    /// The shared memory of the largest block, for reports.
    pub shared_bytes: u32,
    /// The most registers of a thread.
    pub registers: u32,
}

impl Bounds {
    /// Those of a kernel that cannot serve its model. It is left empty, and the builder drops it.
    pub(crate) const UNUSED: Self = Self { threads: 0, blocks: 0, shared_bytes: 0, registers: 0 };

    /// Whether the kernel can serve its model.
    pub const fn is_used(&self) -> bool {
        self.threads > 0
    }

    /// Evaluating it checks the limit.
    pub(crate) const fn new(
        [threads, blocks]: [u32; 2],
        shared_bytes: u32,
        registers: u32,
    ) -> Self {
        assert!(matches!(registers, 24..=255), "MAX_REGISTERS must be from 24 to 255");
        Self { threads, blocks, shared_bytes, registers }
    }
}
