//! Splices in the probe that records addresses. `bbprof_counters::trace::area` says what it writes.
//!
//! Each access only has its address copied. A *batch* of those is handled at the end of the block, or
//! sooner where a branch changes nothing, and most threads branch past nearly all of that.

mod addresses;
mod batches;
mod log;
mod marks;
mod start;

use bbprof_counters::trace::{Kind, Point, TracePlan};
use bbprof_counters::{
    BlockId, EventId, FunctionId, KernelId, Table, Target, TraceOptions, graph::Flow,
};

use super::tails::tail;
use crate::describe::Description;
use crate::edit::{Edits, emit};
use crate::{Error, Module};
use addresses::{Address, Addresses};
use batches::Place;

/// What the code of one event needs, beside the event.
enum Site<'a> {
    /// The first record of a batch, which is handled at this place.
    Batch(Place),
    /// An access, and its statement.
    Access(Address<'a>, usize),
}

/// The probe of one module.
pub(crate) struct Tracer<'a> {
    code: &'a str,
    description: &'a Description<'a>,
    pub(crate) plan: TracePlan,
    sites: Table<EventId, Site<'a>>,
    /// For each kernel's function, the operand that loads each base.
    bases: Table<FunctionId, Vec<String>>,
}

/// How added code reaches the counter buffer, and where the counters end in that.
pub(crate) struct Anchor {
    /// An instruction that sets `%__bt_area`, for a kernel and for another function.
    pub(crate) loads: [String; 2],
    pub(crate) counter_bytes: u64,
}

/// The events of one function, while their code is written.
struct Body<'a> {
    tracer: &'a Tracer<'a>,
    function: FunctionId,
    kernel: Option<KernelId>,
    /// Whether callees may write to the log too.
    shares_log: bool,
}

impl<'a> Tracer<'a> {
    /// Plans the events of the functions that are `traced`.
    pub(crate) fn new(
        module: &'a Module,
        description: &'a Description<'a>,
        options: TraceOptions,
        traced: impl Fn(FunctionId) -> bool,
    ) -> Result<Self, Error> {
        let (code, listing, mut options) = (module.code.as_str(), &description.listing, options);
        options.warp_size = 32;
        let mut bases =
            Table::<FunctionId, Vec<String>>::filled(Vec::new(), listing.functions.len());
        let mut current = None::<(FunctionId, Flow, Addresses)>;
        let (plan, sites) = TracePlan::new(listing, options, traced, |function, block| {
            let shape = &description.shapes[function];
            current.take_if(|(id, ..)| *id != function);
            let (_, flow, addresses) = current.get_or_insert_with(|| {
                let addresses = Addresses::new(code, shape);
                bases[function].clone_from(&addresses.bases);
                (function, Flow::new(&listing.functions[function]), addresses)
            });
            // Counters may route edges past such a block.
            match tail(listing, flow, block) {
                Some(_) => Vec::new(),
                None => batches::of_block(code, listing, (function, block), shape, addresses),
            }
        })?;
        Ok(Self { code, description, plan, sites, bases })
    }

    /// Call this before any other probe edits, since those may jump away at the same places.
    pub(crate) fn splice(&self, anchor: &Anchor, edits: &mut Edits) {
        let listing = &self.description.listing;
        let mut kernels = Table::filled(None, listing.functions.len());
        listing.kernels.entries().for_each(|(id, kernel)| kernels[kernel.function] = Some(id));
        let (ids, events) = (Vec::from_iter(self.plan.events.ids()), &self.plan.events);
        for own in ids.chunk_by(|&a, &b| events[a].function == events[b].function) {
            let function = events[own[0]].function;
            let routine = self.description.shapes[function].routine;
            let calls = routine.instructions().any(|(_, one)| one.mnemonic(self.code) == "call");
            let kernel = kernels[function];
            Body { tracer: self, function, kernel, shares_log: calls || kernel.is_none() }
                .splice(own, anchor, edits);
        }
    }
}

impl Body<'_> {
    fn splice(&self, ids: &[EventId], anchor: &Anchor, edits: &mut Edits) {
        let Tracer { description, sites, plan, .. } = self.tracer;
        let routine = description.shapes[self.function].routine;
        let flow = Flow::new(&description.listing.functions[self.function]);
        let batches =
            Vec::from_iter(ids.chunk_by(|_, &next| matches!(sites[next], Site::Access(..))));
        let longest = batches.iter().map(|batch| batch.len()).max().unwrap_or(1);
        edits.insert(
            routine.body.map_or(0, |inside| inside.start),
            self.prologue(ids, longest, anchor),
        );
        for (at, batch) in batches.iter().enumerate() {
            for (slot, (_, address, statement)) in self.accesses(batch).enumerate() {
                let mut copy = String::new();
                address.copy(&mut copy, slot);
                edits.before(routine.statements[statement].span, &copy);
            }
            let block = plan.events[batch[0]].block;
            let is_last =
                batches.get(at + 1).is_none_or(|next| plan.events[next[0]].block != block);
            let mut out = String::new();
            self.log(&mut out, batch, is_last && self.may_leave(&flow, block));
            self.mark(&mut out, batch);
            match sites[batch[0]] {
                Site::Batch(Place::Before(at)) => edits.before(routine.statements[at].span, &out),
                Site::Batch(Place::After(at)) => edits.insert(routine.statements[at].span.end, out),
                Site::Access(..) => {}
            }
        }
    }

    fn may_leave(&self, flow: &Flow, block: BlockId) -> bool {
        flow.outgoing(block).iter().any(|&edge| match flow.function.edges[edge].to {
            Target::Block(next) => tail(&self.tracer.description.listing, flow, next).is_some(),
            _ => true,
        })
    }

    /// The accesses among `ids`, each with its statement.
    fn accesses(&self, ids: &[EventId]) -> impl Iterator<Item = (Access, &Address<'_>, usize)> {
        ids.iter().filter_map(|&id| {
            match (self.tracer.plan.events[id].point, &self.tracer.sites[id]) {
                (Point { kind: Kind::Access(recorded), .. }, Site::Access(address, at)) => {
                    Some(((id, recorded), address, *at))
                }
                _ => None,
            }
        })
    }

    /// Sets `%__bt_d1` to the base of `access`.
    fn load_base(&self, out: &mut String, base: Option<u32>) {
        match base.and_then(|base| self.tracer.bases[self.function].get(base as usize)) {
            Some(operand) => emit!(out, "ld.param.u64 %__bt_d1, {operand};"),
            None => emit!(out, "mov.u64 %__bt_d1, 0;"),
        }
    }
}

type Access = (EventId, bbprof_counters::trace::Recorded);
