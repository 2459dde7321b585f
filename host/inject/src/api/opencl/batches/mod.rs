//! Collects counts and times without making the application wait, or adding to its queues.
//!
//! Successive launches of one counted program on one queue and from one caller form a batch, with
//! a counter buffer of its own. A batch is closed when it is full or at the next tick, and later launches start
//! another. Once all its events are complete, nothing can touch its buffer, which a queue of ours
//! then reads.
//!
//! Under `--per-launch` each launch is a batch, as is one that records its addresses. The application
//! waits while too many of those are unread.

mod counter_buffer;
mod join;
mod lists;
mod reader;
mod recent;

pub(super) use join::{
    COLLECTOR, Reservation, close_queue, join, join_apart, join_traced, when_settled,
};
pub(super) use lists::Launch;
pub(super) use recent::{Enqueued, unmark_finished};
