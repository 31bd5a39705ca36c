//! Ctrl-C, and the signals with which a scheduler or a closing terminal ends a job.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::time::{Duration, Instant};
use std::{io, mem, process, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::files;

/// `timeout` signals a program and then its group, which counts as one signal.
const ECHO: Duration = Duration::from_millis(200);

// ORDERING: Relaxed throughout, since neither publishes anything else.
static EXIT_CODE: AtomicU8 = AtomicU8::new(0);
static HAS_WORK_TO_SAVE: AtomicBool = AtomicBool::new(false);

/// The exit code for the first signal, if one has come: 128 and its number, as a shell gives.
pub fn exit_code() -> Option<u8> {
    Some(EXIT_CODE.load(Ordering::Relaxed)).filter(|&code| code > 0)
}

/// Keeps the exit code of a signal, here or to another rank, unless an earlier one has come.
pub fn note(code: u8) {
    let _ = EXIT_CODE.compare_exchange(0, code, Ordering::Relaxed, Ordering::Relaxed);
}

/// From now on the first signal only asks the run to stop.
pub fn defer() {
    HAS_WORK_TO_SAVE.store(true, Ordering::Relaxed);
}

/// As under `nohup`.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only reads the old one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn listen() -> io::Result<()> {
    let hangup = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ].into_iter().chain(hangup))?;
    let answer = move || {
        let mut first = None;
        // Once SIGXFSZ is caught, a write beyond `ulimit -f` is an error like a full disk.
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            let code = 128 + signal as u8;
            note(code);
            // A terminal and its shell each send a hangup, and neither means to insist.
            let insists =
                first.get_or_insert_with(Instant::now).elapsed() > ECHO && signal != SIGHUP;
            if insists || !HAS_WORK_TO_SAVE.load(Ordering::Relaxed) {
                files::remove_leftovers();
                process::exit(code.into());
            }
        }
    };
    thread::Builder::new().spawn(answer).map(drop)
}
