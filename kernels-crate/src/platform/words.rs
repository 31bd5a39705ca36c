//! Plain data as the words that loads and stores move.

use bytemuck::Pod;

use super::global;

/// The widest access, up to 8 bytes, that tiles a `T`.
pub const fn width<T>() -> u32 {
    width_of(size_of::<T>())
}

/// The same for an item of so many bytes.
#[inline(always)]
pub const fn width_of(bytes: usize) -> u32 {
    1 << (bytes | 8).trailing_zeros()
}

/// The width of the columns that a `T` is cut into: that of its numbers, but 4 bytes for narrower
/// ones where that tiles it.
pub const fn column_width<T>() -> u32 {
    if align_of::<T>() >= 8 || width::<T>() < 4 { width::<T>() } else { 4 }
}

/// Builds a `T` from words of `width` bytes; the last one may be short.
#[inline(always)]
pub fn join<T: Pod>(width: u32, mut word: impl FnMut(u32) -> u64) -> T {
    let mut value = T::zeroed();
    let chunks = bytemuck::bytes_of_mut(&mut value).chunks_mut(width as usize);
    for (index, chunk) in chunks.enumerate() {
        chunk.copy_from_slice(&word(index as u32).to_le_bytes()[..chunk.len()]);
    }
    value
}

/// Hands out the words that [`join`] would take.
#[inline(always)]
pub fn split<T: Pod>(value: &T, width: u32, mut word: impl FnMut(u32, u64)) {
    for (index, chunk) in bytemuck::bytes_of(value).chunks(width as usize).enumerate() {
        let mut bytes = [0; 8];
        bytes[..chunk.len()].copy_from_slice(chunk);
        word(index as u32, u64::from_le_bytes(bytes));
    }
}

/// The word at a constant `index` of those that [`split`] hands out.
#[inline(always)]
pub fn at<T: Pod>(value: &T, width: u32, index: u32) -> u64 {
    let (rest, mut bytes) = (&bytemuck::bytes_of(value)[(index * width) as usize..], [0; 8]);
    let len = rest.len().min(width as usize);
    bytes[..len].copy_from_slice(&rest[..len]);
    u64::from_le_bytes(bytes)
}

/// Whether two values have the same bits.
#[inline(always)]
pub fn are_equal<T: Pod>(one: &T, other: &T) -> bool {
    let (width, mut are_equal) = (column_width::<T>(), true);
    split(one, width, |index, bits| are_equal &= bits == at(other, width, index));
    are_equal
}

/// One of two values, chosen word by word so that neither needs an address.
#[inline(always)]
pub fn select<T: Pod>(condition: bool, if_true: &T, if_false: &T) -> T {
    let width = column_width::<T>();
    join(width, |index| {
        let [if_true, if_false] = [at(if_true, width, index), at(if_false, width, index)];
        core::hint::select_unpredictable(condition, if_true, if_false)
    })
}

/// The 4-byte word at `index` of those that [`split`] hands out.
#[inline(always)]
pub fn nth<T: Pod>(value: &T, index: u32) -> u64 {
    let mut found = 0;
    split(value, 4, |other, bits| found |= if other == index { bits } else { 0 });
    found
}

/// Reads one item of an array in global memory, with no help from other lanes.
///
/// # Safety
/// The item is in bounds, and no other thread writes it without a barrier in between.
#[inline(always)]
pub unsafe fn load<T: Pod>(array: u64, index: u64) -> T {
    let (item, width) = (array + index * size_of::<T>() as u64, width::<T>());
    // SAFETY: the word lies within the item, which the caller vouches for.
    join(width, |word| unsafe { global::load(item + u64::from(word * width), width) })
}

/// Writes what [`load`] reads.
///
/// # Safety
/// The item is in bounds, and no other thread uses it without a barrier in between.
#[inline(always)]
pub unsafe fn store<T: Pod>(array: u64, index: u64, value: &T) {
    let (item, width) = (array + index * size_of::<T>() as u64, width::<T>());
    // SAFETY: the word lies within the item, which the caller vouches for.
    split(value, width, |word, bits| unsafe {
        global::store(item + u64::from(word * width), width, bits)
    });
}

/// The widest access, up to 16 bytes, that tiles a run of `bytes`.
pub const fn run_width(bytes: usize) -> usize {
    1 << (bytes | 16).trailing_zeros()
}

/// Reads a run of bytes in the widest accesses that its length allows.
///
/// # Safety
/// As for [`load`], and the address is a multiple of that width.
#[inline(always)]
pub unsafe fn load_run(address: u64, run: &mut [u8]) {
    let width = run_width(run.len());
    for index in 0..run.len() / width {
        let (word, address) =
            (&mut run[index * width..][..width], address + (index * width) as u64);
        // SAFETY: the word lies within the run, which the caller vouches for.
        unsafe {
            match width {
                16 => word.copy_from_slice(bytemuck::bytes_of(&global::load_quad(address))),
                _ => word
                    .copy_from_slice(&global::load(address, width as u32).to_le_bytes()[..width]),
            }
        }
    }
}

/// Writes what [`load_run`] reads.
///
/// # Safety
/// As for [`load_run`], and no other thread reads the run without a barrier in between.
#[inline(always)]
pub unsafe fn store_run(address: u64, run: &[u8]) {
    let width = run_width(run.len());
    for index in 0..run.len() / width {
        let (address, mut quad) = (address + (index * width) as u64, [0_u32; 4]);
        bytemuck::bytes_of_mut(&mut quad)[..width].copy_from_slice(&run[index * width..][..width]);
        // SAFETY: the word lies within the run, which the caller vouches for.
        unsafe {
            match width {
                16 => global::store_quad(address, quad),
                _ => global::store(
                    address,
                    width as u32,
                    u64::from(quad[1]) << 32 | u64::from(quad[0]),
                ),
            }
        }
    }
}
