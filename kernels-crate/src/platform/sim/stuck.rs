//! Reports on threads that wait for something that will not come.

use std::fmt::{self, Write};

use super::clock::Id;
use super::{Defect, Shape};
use crate::platform::driver::{Line, Request};

/// The most kinds of waiting that a report lists.
const MOST_LINES: usize = 8;

/// What a thread is doing.
#[derive(Clone, Copy)]
pub enum State {
    /// With where it last polled, if it has since it last waited.
    Running(Option<Line>),
    Waiting(Request, Line),
    Finished,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (doing, line) = match self {
            Self::Running(None) => return formatter.write_str("goes round with those that spin"),
            Self::Finished => return formatter.write_str("has returned"),
            Self::Running(Some(line)) => ("spins", line),
            Self::Waiting(Request::Barrier(_) | Request::LaterWarpsBarrier, line) => {
                ("waits for its block", line)
            }
            Self::Waiting(_, line) => ("waits for its warp", line),
        };
        write!(formatter, "{doing} at {}", line.location)
    }
}

/// Two threads that should have met.
pub fn skipped([(first, waiting), (second, astray)]: [(Id, State); 2]) -> Defect {
    Defect {
        title: "a barrier or shuffle that some threads skip",
        detail: format!("two threads do not meet:\n  {first} {waiting}\n  {second} {astray}"),
        remedy: "have all threads of the block or warp make the same calls in the same order",
    }
}

/// Says what all running threads do. Further blocks may be `queued` behind them.
pub fn deadlock(states: impl Iterator<Item = (Id, State)>, shape: Shape, queued: bool) -> Defect {
    let (mut kinds, mut any_spin) = (Vec::<(String, Id, usize)>::new(), false);
    for (id, state) in states {
        any_spin |= matches!(state, State::Running(_));
        let doing = state.to_string();
        match kinds.iter_mut().find(|kind| kind.0 == doing) {
            Some(kind) => kind.2 += 1,
            None => kinds.push((doing, id, 0)),
        }
    }
    let mut list = String::new();
    for (doing, id, others) in kinds.into_iter().take(MOST_LINES) {
        let _ = write!(list, "\n  {id} {doing}");
        if others > 0 {
            let _ = write!(list, ", like {others} more");
        }
    }
    let Shape { blocks, resident_blocks, .. } = shape;
    if queued && any_spin {
        return Defect {
            title: "more blocks waiting than can be resident",
            detail: format!(
                "the launch has {blocks} blocks, and the {resident_blocks} that fit on the device \
                 never make room for the rest:{list}"
            ),
            remedy: "make it a `Persistent` kernel, whose blocks all run at once",
        };
    }
    Defect {
        title: "a deadlock",
        detail: format!("no thread can go on:{list}"),
        remedy: "have all threads make the same waits in the same order, and only for what will come",
    }
}
