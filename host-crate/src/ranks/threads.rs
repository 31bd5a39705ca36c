//! Ranks that are threads of one process.

use std::cell::RefCell;
use std::fmt::Display;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use super::{Link, Message, Placement, Ranks};
use crate::Error;

/// Its bytes, and whether it is the last.
type Parcel = (Vec<u8>, bool);

struct Channels {
    outgoing: Vec<Sender<Parcel>>,
    /// Each with the message that has been probed.
    incoming: Vec<(Receiver<Parcel>, RefCell<Option<Parcel>>)>,
}

impl Link for Channels {
    fn send(&self, messages: &[Message<'_>], meanwhile: &mut dyn FnMut()) {
        for &Message { to, is_last, bytes } in messages {
            self.outgoing[to].send((bytes.to_vec(), is_last)).expect("a rank awaits all farewells");
        }
        meanwhile();
    }

    fn probe(&self, from: usize) -> (usize, bool) {
        let (receiver, probed) = &self.incoming[from];
        let mut probed = probed.borrow_mut();
        let (bytes, is_last) =
            probed.get_or_insert_with(|| receiver.recv().expect("a rank says farewell"));
        (bytes.len(), *is_last)
    }

    fn receive(&self, from: usize, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.incoming[from].1.take().expect("it has been probed").0);
    }
}

impl Ranks {
    /// Does the `work` of so many ranks, each on a thread, and returns their outcomes. This tests a split program
    /// with no MPI.
    pub fn on_threads<T: Send, E: Display + From<Error> + Send>(
        count: usize,
        work: impl Fn(Self) -> Result<T, E> + Sync,
    ) -> Vec<Result<T, E>> {
        let mut links = Vec::from_iter(
            (0..count).map(|_| Channels { outgoing: Vec::new(), incoming: Vec::new() }),
        );
        for (from, to) in (0..count).flat_map(|from| (0..count).map(move |to| (from, to))) {
            let (sender, receiver) = mpsc::channel();
            links[from].outgoing.push(sender);
            links[to].incoming.push((receiver, RefCell::default()));
        }
        thread::scope(|scope| {
            let start = |(rank, link)| {
                let (placement, work) = (Placement::new([rank, count], [rank, count]), &work);
                scope.spawn(move || Self::over(link, placement, work))
            };
            let threads = Vec::from_iter(links.into_iter().enumerate().map(start));
            Vec::from_iter(
                threads
                    .into_iter()
                    .map(|one| one.join().unwrap_or_else(|payload| resume_unwind(payload))),
            )
        })
    }
}
