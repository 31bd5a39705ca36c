//! How the host and a model's kernels check that they are of one build.

/// The hash of nothing.
pub(crate) const SEED: u64 = 0xcbf2_9ce4_8422_2325;

/// A round of FNV-1a.
#[inline(always)]
pub(crate) const fn mix(hash: u64, word: u64) -> u64 {
    (hash ^ word).wrapping_mul(0x0100_0000_01b3)
}

/// Makes a fingerprint of what the host and a model's kernels must agree on.
pub(crate) const fn hash(facts: &[usize]) -> u64 {
    let (mut hash, mut index) = (SEED, 0);
    while index < facts.len() {
        hash = mix(hash, facts[index] as u64);
        index += 1;
    }
    hash
}

/// The size of a model, which travels as a kernel's argument and is refused if it is too large.
pub(crate) const fn model_bytes<M>() -> usize {
    assert!(size_of::<M>() <= 2048, "a model must be at most 2,048 bytes; put arrays in buffers");
    size_of::<M>()
}
