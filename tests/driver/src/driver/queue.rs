//! Work that streams have been given and have not done.
//!
//! It is done as late as CUDA allows: when something waits for it, or for work that comes after it.
//! So a result that is read without the wait that it needs is stale, every time. A query answers
//! first and then lets the context catch up, so that polling ends.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{ContextId, Driver, EventId, KernelLaunch, Result, Status, Ticket};

/// A queue that is this long makes the application wait.
const LONGEST: usize = 1024;

/// Memory of the application's that the driver did not allocate.
pub(crate) trait HostMemory: Send + Sync {
    fn read(&self) -> Vec<u8>;
    fn write(&self, bytes: &[u8]);
}

/// One end of a copy.
#[derive(Clone)]
pub(crate) enum End {
    Allocated(u64),
    Pageable(Arc<dyn HostMemory>),
}

#[derive(Clone)]
pub(crate) enum Work {
    Kernel(Arc<KernelLaunch>),
    Copy {
        to: End,
        from: End,
        bytes: usize,
    },
    Fill {
        start: u64,
        pattern: Vec<u8>,
        times: usize,
    },
    Host(Arc<dyn Fn() + Send + Sync>),
    Record(EventId),
    /// A graph's nodes. With none, it only waits.
    Sequence(Vec<Work>),
}

impl Work {
    /// Whether the application can notice it without calling the driver again.
    pub(super) fn is_urgent(&self) -> bool {
        match self {
            Self::Copy { to: End::Pageable(_), .. } | Self::Copy { from: End::Pageable(_), .. } => {
                true
            }
            Self::Host(_) => true,
            Self::Sequence(all) => all.iter().any(Self::is_urgent),
            _ => false,
        }
    }
}

pub(super) struct Pending {
    context: ContextId,
    after: Vec<Ticket>,
    work: Work,
}

impl Driver {
    pub(super) fn enqueue(&mut self, context: ContextId, after: Vec<Ticket>, work: Work) -> Ticket {
        if self.queue.len() >= LONGEST {
            self.finish(self.queue.such_that(|_| true));
        }
        let is_urgent = work.is_urgent();
        let ticket = self.queue.add(Pending { context, after, work });
        self.finish(Vec::from_iter(is_urgent.then_some(ticket)));
        ticket
    }

    /// Does the work of `tickets`, and all that it comes after.
    pub(super) fn finish(&mut self, mut tickets: Vec<Ticket>) {
        let mut needed = BTreeSet::new();
        while let Some(ticket) = tickets.pop() {
            let pending = self.queue.get(&ticket).filter(|_| needed.insert(ticket));
            tickets.extend(pending.iter().flat_map(|pending| &pending.after));
        }
        for ticket in needed {
            let Some(Pending { context, work, .. }) = self.queue.remove(&ticket) else { continue };
            if self.usable(context).is_ok()
                && let Err(status) = self.perform(&work, ticket)
                && let Ok(context) = self.usable(context)
            {
                context.failure = Some(status);
            }
        }
    }

    pub(crate) fn finish_context(&mut self, context: ContextId) -> Result<()> {
        self.finish(self.queue.such_that(|pending| pending.context == context));
        self.usable(context).map(drop)
    }

    /// Succeeds if the work of `ticket` has been done.
    pub(super) fn query(&mut self, context: ContextId, ticket: Option<Ticket>) -> Result<()> {
        self.usable(context)?;
        let Some(ticket) = ticket.filter(|ticket| self.queue.contains_key(ticket)) else {
            return Ok(());
        };
        self.finish(vec![ticket]);
        self.finish_context(context).and(Err(Status::NotReady))
    }

    fn perform(&mut self, work: &Work, ticket: Ticket) -> Result<()> {
        match work {
            Work::Kernel(launch) => self.run_kernel(launch)?,
            Work::Copy { to, from, bytes } => {
                let copied = match from {
                    End::Allocated(start) => self.bytes(*start, *bytes)?.to_vec(),
                    End::Pageable(memory) => memory.read(),
                };
                match to {
                    End::Allocated(start) => self.bytes(*start, *bytes)?.copy_from_slice(&copied),
                    End::Pageable(memory) => memory.write(&copied),
                }
            }
            Work::Fill { start, pattern, times } => {
                self.bytes(*start, pattern.len() * times)?.copy_from_slice(&pattern.repeat(*times));
            }
            Work::Host(function) => function(),
            Work::Record(event) => self
                .events
                .get_mut(event)
                .into_iter()
                .for_each(|event| event.happen(ticket, self.clock)),
            Work::Sequence(all) => all.iter().try_for_each(|one| self.perform(one, ticket))?,
        }
        Ok(())
    }
}
