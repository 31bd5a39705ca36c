//! How ranks come to an end together, whatever goes wrong on one.
//!
//! A rank whose work ends, or that fails in the middle of a collective call, *winds down*. It sends each rank a last
//! message, its *farewell*, and drops whatever the others send until it has all of theirs. A rank that waits for a
//! message and gets a farewell winds down too. So a failure spreads to all ranks, none waits for ever, and every
//! message is received, as MPI asks of a program before it ends.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::iter;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Link, Message, Placement};
use crate::{Error, Result, panics};

const OUT_OF_STEP: &str = "make the same calls in the same order on every rank";

thread_local! {
    /// A link belongs to one thread, which is all that MPI need allow.
    static OPEN: RefCell<BTreeMap<u64, Rc<Connection>>> = const { RefCell::new(BTreeMap::new()) };
}

pub struct Connection {
    number: u64,
    link: Box<dyn Link>,
    placement: Placement,
    /// Once it has wound down: the first rank that failed, and why. A farewell is that reason, or else empty.
    end: OnceCell<Option<(usize, String)>>,
}

impl Connection {
    pub fn open(link: Box<dyn Link>, placement: Placement) -> (u64, Rc<Self>) {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        // ORDERING: Relaxed. The addition need only hand each number out once.
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let connection = Rc::new(Self { number, link, placement, end: OnceCell::new() });
        OPEN.with_borrow_mut(|open| open.insert(number, Rc::clone(&connection)));
        (number, connection)
    }

    /// The one of a number, if it can still be used.
    pub fn find(number: Option<u64>) -> Result<Rc<Self>> {
        let found = OPEN.with_borrow(|open| open.get(&number?).cloned());
        let found = found.ok_or_else(|| Error::Argument {
            reason: "the ranks' work has ended, or is on another thread; use a split device only within it"
                .to_owned(),
        })?;
        found.failure().map_or(Ok(found), Err)
    }

    /// Ends the work, with the reason if that failed. Returns any rank's failure.
    pub fn close(&self, reason: Option<String>) -> Option<Error> {
        OPEN.with_borrow_mut(|open| open.remove(&self.number));
        self.wind_down(
            reason.map(|reason| if reason.is_empty() { "no reason".into() } else { reason }),
            None,
        )
    }

    pub fn abandon(&self, error: &dyn std::error::Error) {
        let chain = iter::successors(Some(error), |error| error.source());
        self.wind_down(Some(Vec::from_iter(chain.map(ToString::to_string)).join(": ")), None);
    }

    fn failure(&self) -> Option<Error> {
        let (rank, reason) = self.end.get()?.clone()?;
        Some(Error::Rank { rank, reason })
    }

    fn take(&self, from: usize, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.link.receive(from, &mut bytes);
        bytes
    }

    /// It may have `missed` a message from a rank that had ended.
    fn wind_down(&self, reason: Option<String>, missed: Option<usize>) -> Option<Error> {
        self.end.get_or_init(|| {
            let (ranks, mut farewells) = (0..self.placement.count, Vec::new());
            let own = reason.unwrap_or_default();
            let farewell = |to| Message { to, is_last: true, bytes: own.as_bytes() };
            self.link.send(&Vec::from_iter(ranks.clone().map(farewell)), &mut || {
                farewells.extend(ranks.clone().map(|from| {
                    loop {
                        let (len, is_last) = self.link.probe(from);
                        let bytes = self.take(from, len);
                        if is_last {
                            break (from, String::from_utf8_lossy(&bytes).into_owned());
                        }
                    }
                }));
            });
            let deserter =
                missed.map(|rank| (rank, format!("it ended before the others; {OUT_OF_STEP}")));
            farewells.into_iter().find(|(_, reason)| !reason.is_empty()).or(deserter)
        });
        self.failure()
    }

    pub fn exchange(
        &self,
        messages: &[(usize, &[u8])],
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let messages = messages.iter().map(|&(to, bytes)| Message { to, is_last: false, bytes });
        let (mut meanwhile, mut outcome) = (Some(meanwhile), Ok(Ok(())));
        // The link then waits for the others to take its messages, which after a failure they do by winding down.
        self.link.send(&Vec::from_iter(messages), &mut || {
            outcome = meanwhile
                .take()
                .map_or(Ok(Ok(())), |work| panic::catch_unwind(AssertUnwindSafe(work)));
            match &outcome {
                Ok(Ok(())) => {}
                Ok(Err(error)) => self.abandon(error),
                Err(payload) => {
                    self.wind_down(
                        Some(format!("it panicked {}", panics::describe(&**payload))),
                        None,
                    );
                }
            }
        });
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    pub fn receive(&self, from: usize, bytes: &mut [u8]) -> Result<()> {
        let failure = match self.link.probe(from) {
            (len, false) if len == bytes.len() => {
                self.link.receive(from, bytes);
                None
            }
            (_, false) => self.wind_down(
                Some(format!("it is out of step with rank {from}; {OUT_OF_STEP}")),
                None,
            ),
            (_, true) => self.wind_down(None, Some(from)),
        };
        failure.map_or(Ok(()), Err)
    }
}
