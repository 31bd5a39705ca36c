//! What the blocks of a grid share: mailboxes, and the status through which a launch fails.

pub(crate) mod mailbox;
pub mod status;
