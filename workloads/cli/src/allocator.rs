//! An error instead of an abort when memory runs out. Commands check their sizes first, but other
//! programs take memory too, and a file tells what it needs only as it is read.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::files;

struct OrExit;

#[global_allocator]
static ALLOCATOR: OrExit = OrExit;

fn or_exit(pointer: *mut u8, bytes: usize) -> *mut u8 {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    if !pointer.is_null() {
        return pointer;
    }
    // ORDERING: Relaxed. Only the atomicity matters.
    if !IS_ENDING.swap(true, Ordering::Relaxed) {
        files::remove_leftovers();
    }
    let mut line = std::io::Cursor::new([0; 160]);
    let _ = writeln!(
        line,
        "error: out of memory: {bytes} more bytes are needed; use a smaller size or file, or raise the job's limit"
    );
    // SAFETY: so many bytes of the line are written, and neither call allocates or unwinds.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.get_ref().as_ptr().cast(), line.position() as usize);
        libc::_exit(1)
    }
}

// SAFETY: every call goes to the system's allocator as it is, and returns its answer or never.
unsafe impl GlobalAlloc for OrExit {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the duties pass to the caller.
        or_exit(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the duties pass to the caller.
        or_exit(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the duties pass to the caller.
        or_exit(unsafe { System.realloc(pointer, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the duties pass to the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}
