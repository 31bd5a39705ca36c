//! Where slots lie in memory, and what the engines need of either kind.
//!
//! Slots come in *groups*, of a warp's lanes on a GPU and of one on the CPU. Each array has a
//! range of its own, group after group. Within a group, word w of every lane forms row w.
//! A struct is one array whose single word is the whole struct.

use bytemuck::{Pod, Zeroable};

use super::{Rollback, Scratch};
use crate::platform::words;

/// The most arrays of a slot.
pub const MAX_ARRAYS: usize = 4;
/// The most bytes of one array, which the undo log can name every word of.
pub const MAX_ARRAY_BYTES: usize = 1 << 29;
/// The bytes of an entry of the undo log.
pub const ENTRY_BYTES: u64 = 8;

/// One array of every slot.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Column {
    /// The first group.
    pub slots: u64,
    /// One lane's words as they begin, adjacent.
    pub template: u64,
    /// Their size.
    pub bytes: u64,
}

/// A pool's memory. Addresses are global.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Layout {
    /// The arrays.
    pub columns: [Column; MAX_ARRAYS],
    /// The undo logs. Entry e of all slots forms row e, so that the entries in use lie together.
    /// A second log, if there is one, follows the first.
    pub logs: u64,
    /// A word for each group, which says who is leased.
    pub flags: u64,
    /// The entries of a log, at least 1.
    pub log_capacity: u32,
    /// The slots that may be leased, at least 1.
    pub slot_count: u32,
}

/// The distance between two groups' flags. Atomics on one cache line take turns: with 16 flags to
/// a line, a lease takes seven times as long (4,096 threads, H100).
pub const FLAG_STRIDE: u64 = 128;

/// Which slot of a layout.
#[derive(Clone, Copy)]
pub struct Place {
    /// The slot's number.
    pub slot: u32,
    /// The slots of a group.
    pub lanes: u32,
    /// The slots of all groups.
    pub stored: u32,
}

impl Place {
    /// The address of the slot's first word, where it has `bytes` in words of `width`.
    #[inline(always)]
    pub(super) fn first_word(self, start: u64, bytes: u64, width: u64) -> u64 {
        let lane = u64::from(self.slot % self.lanes);
        start + (u64::from(self.slot) - lane) * bytes + lane * width
    }
}

/// Shared memory for the first entries of a log.
#[derive(Clone, Copy)]
pub struct Window {
    /// The address of the first. The others follow, each after those of the other lanes.
    pub address: u32,
    /// How many there are.
    pub entries: u32,
}

impl Window {
    /// No such memory.
    pub const NONE: Self = Self { address: 0, entries: 0 };
}

/// The inside of [`Scratch`].
///
/// # Safety
/// Only this crate implements it. A handle stays within the memory that the constants describe.
pub unsafe trait Slot: 'static {
    /// The bytes of a word of each array, and 0 where there is no array.
    const WIDTHS: [usize; MAX_ARRAYS];
    /// Whether the library keeps an undo log.
    const LOGGED: bool;

    /// What a thread holds, in registers.
    type Handle;
    /// A state to come back to.
    type Mark: Copy;
    /// What the host makes the slots from.
    type Template<'a>: Copy + Send + Sync;

    /// The bytes of each array.
    fn parts<'a>(template: Self::Template<'a>) -> [&'a [u8]; MAX_ARRAYS];

    /// # Safety
    /// The layout is one of this scratch and has the slot, which holds the template or what was
    /// rolled back to it. Nobody else uses the slot while the handle lives.
    unsafe fn open(layout: &Layout, place: Place) -> Self::Handle;

    /// The slot that the handle has now, if it may have been swapped for another's.
    fn ticket(_handle: &mut Self::Handle) -> Option<&mut Ticket> {
        None
    }

    /// The scratch.
    fn get(handle: &Self::Handle) -> &Self;

    /// The scratch.
    fn get_mut(handle: &mut Self::Handle) -> &mut Self;

    /// The present state.
    fn save(&self) -> Self::Mark;

    /// Sets the undo log aside and starts another.
    ///
    /// # Safety
    /// The layout has two logs, the first is in use, and the window is this thread's.
    #[inline(always)]
    unsafe fn open_second_log(&mut self, _window: Window) {}

    /// Takes up the first log again.
    ///
    /// # Safety
    /// The second is in use, and empty. `first_log` is the state when it was opened, or `None` if
    /// the slot has gone back to the template since.
    #[inline(always)]
    unsafe fn close_second_log(&mut self, _first_log: Option<Self::Mark>) {}

    /// Goes back to `mark`, or returns `false` having gone back to the template instead.
    fn undo(&mut self, mark: Self::Mark) -> bool;
}

/// What returns a leased slot: the address of its flag, and which bit that is.
#[derive(Clone, Copy, Default)]
pub struct Ticket {
    pub(super) word: u64,
    pub(super) bit: u32,
}

impl<T: Rollback> Scratch for T {}

// SAFETY: the handle points to one `T`.
unsafe impl<T: Rollback> Slot for T {
    const WIDTHS: [usize; MAX_ARRAYS] = {
        assert!(align_of::<T>() <= 256, "a scratch's alignment must be at most 256");
        [size_of::<T>(), 0, 0, 0]
    };
    const LOGGED: bool = false;

    type Handle = Exclusive<T>;
    type Mark = T::Mark;
    type Template<'a> = &'a T;

    fn parts<'a>(template: Self::Template<'a>) -> [&'a [u8]; MAX_ARRAYS] {
        [bytemuck::bytes_of(template), &[], &[], &[]]
    }

    #[inline(always)]
    unsafe fn open(layout: &Layout, place: Place) -> Exclusive<T> {
        let address = layout.columns[0].slots + u64::from(place.slot) * size_of::<T>() as u64;
        Exclusive(address as *mut T)
    }

    #[inline(always)]
    fn get(handle: &Exclusive<T>) -> &T {
        // SAFETY: `open` was promised the slot for the handle's life, and any bytes are a `Pod`.
        unsafe { &*handle.0 }
    }

    #[inline(always)]
    fn get_mut(handle: &mut Exclusive<T>) -> &mut T {
        // SAFETY: as in `get`.
        unsafe { &mut *handle.0 }
    }

    #[inline(always)]
    fn save(&self) -> T::Mark {
        self.mark()
    }

    #[inline(always)]
    fn undo(&mut self, mark: T::Mark) -> bool {
        self.rollback(mark);
        true
    }
}

/// A struct in a slot that nobody else uses.
pub struct Exclusive<T>(*mut T);

impl Scratch for () {}

// SAFETY: it touches no memory.
unsafe impl Slot for () {
    const WIDTHS: [usize; MAX_ARRAYS] = [0; MAX_ARRAYS];
    const LOGGED: bool = false;

    type Handle = ();
    type Mark = ();
    type Template<'a> = ();

    fn parts<'a>((): Self::Template<'a>) -> [&'a [u8]; MAX_ARRAYS] {
        [&[]; MAX_ARRAYS]
    }

    unsafe fn open(_: &Layout, _: Place) {}

    fn get(handle: &()) -> &() {
        handle
    }

    fn get_mut(handle: &mut ()) -> &mut () {
        handle
    }

    fn save(&self) {}

    fn undo(&mut self, (): ()) -> bool {
        true
    }
}

/// Whether a scratch is nothing.
pub const fn is_empty<S: Slot>() -> bool {
    S::WIDTHS[0] == 0
}

/// Hands `copy` every so many words of each array from the `first` on, as their addresses in a slot and
/// in the template, and their width.
#[inline(always)]
fn each_word<S: Slot>(
    layout: &Layout,
    place: Place,
    [first, stride]: [u32; 2],
    copy: impl Fn([u64; 2], usize),
) {
    for (column, &size) in layout.columns.iter().zip(&S::WIDTHS) {
        let (width, lanes) =
            if S::LOGGED { (size as u64, place.lanes) } else { (words::width_of(size).into(), 1) };
        let slot = Place { lanes, ..place }.first_word(column.slots, column.bytes, width);
        let mut offset = u64::from(first) * width;
        while size > 0 && offset < column.bytes {
            copy([slot + offset * u64::from(lanes), column.template + offset], width as usize);
            offset += u64::from(stride) * width;
        }
    }
}

/// # Safety
/// Both words are in global memory and aligned. Nobody else writes the source or uses the target.
#[inline(always)]
unsafe fn copy_word(source: u64, target: u64, width: usize) {
    // SAFETY: the caller's facts.
    unsafe {
        match width {
            1 => (target as *mut u8).write((source as *const u8).read()),
            2 => (target as *mut u16).write((source as *const u16).read()),
            4 => (target as *mut u32).write((source as *const u32).read()),
            _ => (target as *mut u64).write((source as *const u64).read()),
        }
    }
}

/// Makes a slot as the layout's template.
///
/// # Safety
/// The layout is one of this scratch, and has the slot and a template, even if that is a struct's.
/// Nobody else uses the slot or writes the template meanwhile.
#[inline(always)]
pub unsafe fn load_template<S: Slot>(layout: &Layout, place: Place) {
    // SAFETY: the caller's facts.
    each_word::<S>(layout, place, [0, 1], |[slot, template], width| unsafe {
        copy_word(template, slot, width)
    });
}

/// Makes a `share` of the template's words as a slot's: the first, and every so many after it.
///
/// # Safety
/// The layout is as for [`load_template`]. Nobody else writes the slot or uses those words meanwhile.
#[inline(always)]
pub unsafe fn store_template<S: Slot>(layout: &Layout, place: Place, share: [u32; 2]) {
    // SAFETY: the caller's facts.
    each_word::<S>(layout, place, share, |[slot, template], width| unsafe {
        copy_word(slot, template, width)
    });
}

/// A hash of the scratch's layout.
pub(crate) const fn fingerprint<S: Slot>() -> usize {
    crate::fingerprint::hash(&S::WIDTHS) as usize ^ size_of::<Layout>()
}
