//! Turning a panic on the host into words that say where it was.
//!
//! Only a panic hook is told the place. Ours notes it, and then calls the hook that it replaced.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// The file and line of this thread's last panic.
    static PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// The payload of a panic on its way from the thread that knows its place.
struct Described(String);

/// `at FILE:LINE: MESSAGE`, for the last panic of this thread since [`watch`].
pub fn describe(payload: &(dyn Any + Send)) -> String {
    let place = PLACE.take().unwrap_or_else(|| "an unknown place".to_owned());
    if let Some(Described(words)) = payload.downcast_ref() {
        return words.clone();
    }
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let message = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    format!("at {place}: {message}")
}

/// Has places noted from now on.
pub fn watch() {
    static HOOK: Once = Once::new();
    // A thread that is unwinding may not touch the hook.
    if !std::thread::panicking() {
        HOOK.call_once(|| {
            let previous = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                let place = info.location().map(|at| format!("{}:{}", at.file(), at.line()));
                // A panic in a thread's last moments finds its locals gone.
                let _ = PLACE.try_with(|last| last.set(place));
                previous(info);
            }));
        });
    }
}

/// Runs `work`, and [describes](describe) its panic.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    watch();
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| describe(&*payload))
}

/// Runs `work` for a [`catch`] on another thread, to which `rayon` passes a panic on.
pub fn forward<T>(work: impl FnOnce() -> T) -> T {
    catch(work).unwrap_or_else(|words| panic::resume_unwind(Box::new(Described(words))))
}
