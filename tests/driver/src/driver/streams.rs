//! Streams and events: what work has to come after.

use std::ffi::c_uint;

use super::contexts::thread_number;
use super::graphs::Capture;
use super::{ContextId, Driver, EventId, GraphId, Result, Status, StreamId, Ticket, Work};

// Flags of `cuStreamCreate` and `cuEventCreate`.
const NON_BLOCKING: c_uint = 1;
const DISABLE_TIMING: c_uint = 2;

impl StreamId {
    pub(crate) const LEGACY: Self = Self(1);
    pub(crate) const PER_THREAD: Self = Self(2);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// It waits for all streams of its context that block, and they wait for it.
    Legacy,
    /// The default stream of this thread, which blocks.
    OfThread(u64),
    Blocking,
    NonBlocking,
}

pub(crate) struct Stream {
    pub(crate) context: ContextId,
    pub(crate) green: Option<ContextId>,
    pub(super) kind: Kind,
    last: Option<Ticket>,
    pub(super) capture: Option<Capture>,
}

impl Stream {
    fn new(context: ContextId, kind: Kind) -> Self {
        Self { context, green: None, kind, last: None, capture: None }
    }

    /// Whether its work comes after all that `other` has been given.
    pub(super) fn follows(&self, other: &Self) -> bool {
        let kinds = [self.kind, other.kind];
        self.context == other.context
            && kinds.contains(&Kind::Legacy)
            && !kinds.contains(&Kind::NonBlocking)
    }
}

pub(crate) struct Event {
    pub(super) context: ContextId,
    keeps_time: bool,
    /// Its latest record.
    ticket: Option<Ticket>,
    /// When that happened.
    time: Option<u64>,
    /// The graph that its latest record went into instead.
    graph: Option<GraphId>,
}

impl Event {
    pub(super) fn happen(&mut self, ticket: Ticket, clock: u64) {
        if self.ticket == Some(ticket) {
            self.time = Some(clock);
        }
    }
}

impl Driver {
    pub(crate) fn create_stream(&mut self, flags: c_uint) -> Result<StreamId> {
        let kind = if flags & NON_BLOCKING == 0 { Kind::Blocking } else { Kind::NonBlocking };
        let context = self.current()?;
        Ok(self.streams.add(Stream::new(context, kind)))
    }

    pub(crate) fn create_green_stream(&mut self, green: ContextId) -> Result<StreamId> {
        let stream = Stream::new(*self.greens.at(green)?, Kind::NonBlocking);
        Ok(self.streams.add(Stream { green: Some(green), ..stream }))
    }

    /// The context of the stream that `handle` names, and its green one.
    pub(crate) fn contexts_of(
        &mut self,
        handle: StreamId,
        null: StreamId,
    ) -> Result<(ContextId, Option<ContextId>)> {
        let (id, top) = (self.stream(handle, null)?, self.thread().contexts.last().copied());
        let Stream { context, green, .. } = *self.streams.at(id)?;
        Ok((context, if id == handle { green } else { top.filter(|top| *top != context) }))
    }

    /// The stream that `handle` names, in a call for which the null stream means `null`.
    pub(crate) fn stream(&mut self, handle: StreamId, null: StreamId) -> Result<StreamId> {
        let kind = match if handle == StreamId::default() { null } else { handle } {
            StreamId::LEGACY => Kind::Legacy,
            StreamId::PER_THREAD => Kind::OfThread(thread_number()),
            own => return self.streams.at(own).map(|_| own),
        };
        let context = self.current()?;
        let known =
            self.streams.such_that(|stream| (stream.context, stream.kind) == (context, kind));
        Ok(known.first().copied().unwrap_or_else(|| self.streams.add(Stream::new(context, kind))))
    }

    /// Gives `work` to a stream, or to the graph that the stream captures.
    pub(crate) fn submit(&mut self, id: StreamId, work: Work) -> Result<()> {
        let context = self.streams.at(id)?.context;
        if matches!(&work, Work::Kernel(launch) if launch.context != context) {
            return Err(Status::InvalidHandle);
        }
        match self.captured_graph(id)? {
            Some(graph) => self.add_work(graph, work).map(drop),
            None => self.append(id, None, work).map(drop),
        }
    }

    fn append(&mut self, id: StreamId, also_after: Option<Ticket>, work: Work) -> Result<Ticket> {
        let context = self.streams.at(id)?.context;
        self.usable(context)?;
        let stream = &self.streams[&id];
        let before = self.streams.values().filter(|other| stream.follows(other)).chain([stream]);
        let after = before.filter_map(|other| other.last).chain(also_after).collect();
        let ticket = self.enqueue(context, after, work);
        self.streams.at(id)?.last = Some(ticket);
        self.usable(context).map(|_| ticket)
    }

    pub(crate) fn finish_stream(&mut self, id: StreamId) -> Result<()> {
        self.forbid_on_capturing(id)?;
        let ticket = self.append(id, None, Work::Sequence(Vec::new()))?;
        self.finish(vec![ticket]);
        self.query_stream(id)
    }

    pub(crate) fn query_stream(&mut self, id: StreamId) -> Result<()> {
        self.forbid_on_capturing(id)?;
        let Stream { context, last, .. } = *self.streams.at(id)?;
        self.query(context, last)
    }

    pub(crate) fn create_event(&mut self, flags: c_uint) -> Result<EventId> {
        let (context, keeps_time) = (self.current()?, flags & DISABLE_TIMING == 0);
        Ok(self.events.add(Event { context, keeps_time, ticket: None, time: None, graph: None }))
    }

    pub(crate) fn record(&mut self, event: EventId, stream: StreamId) -> Result<()> {
        if self.events.at(event)?.context != self.streams.at(stream)?.context {
            return Err(Status::InvalidHandle);
        }
        let graph = self.captured_graph(stream)?;
        let ticket = graph.is_none().then(|| self.append(stream, None, Work::Record(event)));
        let event = self.events.at(event)?;
        (event.ticket, event.time, event.graph) = (ticket.transpose()?, None, graph);
        Ok(())
    }

    pub(crate) fn wait_for(&mut self, stream: StreamId, event: EventId) -> Result<()> {
        match *self.events.at(event)? {
            Event { graph: Some(graph), .. } => self.join_capture(stream, graph),
            Event { ticket, .. } => {
                self.append(stream, ticket, Work::Sequence(Vec::new())).map(drop)
            }
        }
    }

    pub(crate) fn query_event(&mut self, event: EventId) -> Result<()> {
        self.forbid_in_capture()?;
        match *self.events.at(event)? {
            Event { graph: Some(_), .. } => Err(Status::CapturedEvent),
            Event { context, ticket, .. } => self.query(context, ticket),
        }
    }

    pub(crate) fn finish_event(&mut self, event: EventId) -> Result<()> {
        let ticket = self.events.at(event)?.ticket;
        self.finish(Vec::from_iter(ticket));
        self.query_event(event)
    }

    /// The simulated time of an event, in nanoseconds.
    pub(crate) fn time_of(&mut self, event: EventId) -> Result<u64> {
        match *self.events.at(event)? {
            Event { keeps_time: true, ticket: Some(_), time, .. } => time.ok_or(Status::NotReady),
            _ => Err(Status::InvalidHandle),
        }
    }
}
