//! Splices counters into a module for Vulkan.
//!
//! Control flow must stay structured, so no block or edge is split: a site is straight-line code, and
//! whatever branches is a function. Shaders do not recurse, so private counters are variables of the
//! module. Each entry point gets a wrapper, which has one exit to flush at.

mod entries;
mod flush;
mod sites;
mod slots;

use bbprof_counters::trace::TracePlan;
use bbprof_counters::{Placement, Plan, Request, Shaders, Stage};
use spirv::{Capability, Op, StorageClass};

use super::memory::Tracer;
use crate::describe::{Description, embedded_sources};
use crate::edit::{Editor, Index};
use crate::env::vulkan::{self, Buffer};
use crate::{Error, Features, Id, Options};
use slots::Slots;

/// Enough to spread the adds of a large GPU.
const SHARDS: u32 = 64;

struct Splice<'a> {
    out: Editor<'a>,
    index: &'a Index<'a>,
    description: &'a Description,
    plan: &'a Plan,
    options: Options,
    features: Features,
    u32: Id,
    /// A 64-bit count: an integer, or a vector of its lower and upper half.
    count: Id,
    /// With elements as wide as the device's atomics.
    buffer: Buffer,
    slots: Slots,
    state: State,
    /// The functions `add(word, lower, upper)` and `flush()`.
    add: Id,
    flush: Id,
    /// The added variables, which each entry point lists from SPIR-V 1.4 on.
    variables: Vec<Id>,
    tracer: Option<Tracer>,
}

/// The variables in which a wrapper tells the counting code of its invocation.
#[derive(Clone, Copy)]
struct State {
    owner: Id,
    /// The word where its shard starts.
    shard: Id,
    /// Its place in its subgroup, if lanes share the adds of a flush.
    lane: Option<Id>,
    /// 1 if it is a helper, or has flushed already.
    is_done: Id,
    /// As in [`super::memory::Recorder`].
    area: Id,
    column: Id,
}

pub(crate) fn request(options: Options) -> Request {
    Request { placement: options.placement, shards: SHARDS, ..Request::default() }
}

pub(crate) fn splice(
    index: &Index,
    description: &Description,
    plan: &Plan,
    options: Options,
) -> Result<(Vec<u8>, Shaders, Option<TracePlan>), Error> {
    let stages = index.entry_points.iter().filter_map(|&entry| vulkan::stage(entry)).collect();
    let mut shaders = Shaders::new(Buffer::choose(index, options.descriptor)?, stages);
    shaders.sources = embedded_sources(index, &description.listing);
    let memory =
        options.memory.filter(|_| shaders.stages.iter().all(|&stage| stage == Stage::Compute));
    if memory != options.memory {
        shaders.notes.push("Only compute shaders have memory figures.".into());
    }
    let mut splice =
        Splice::new(index, description, plan, Options { memory, ..options }, &shaders)?;
    splice.write_add();
    splice.write_flush();
    index.functions.ids().for_each(|id| splice.count_sites(id));
    shaders.notes.extend(splice.wrap_entry_points());
    Ok((splice.out.finish()?, shaders, splice.tracer.map(|tracer| tracer.plan)))
}

fn features(index: &Index, options: Options, shaders: &Shaders) -> Features {
    let mut features = options.features.unwrap_or_else(|| {
        let mut own = Features::empty();
        own.set(Features::INT64, index.has_capability(Capability::Int64));
        own.set(Features::SUBGROUPS, index.has_capability(Capability::GroupNonUniformArithmetic));
        own
    });
    if features.contains(Features::ATOMICS64) || options.memory.is_some() {
        features |= Features::INT64;
    }
    // Many devices have no subgroup operations in other stages.
    let has_subgroups = |stage: &Stage| {
        matches!(stage, Stage::Compute | Stage::Fragment | Stage::Task | Stage::Mesh)
    };
    if options.placement == Placement::EveryBlock || !shaders.stages.iter().all(has_subgroups) {
        features -= Features::SUBGROUPS;
    }
    features
}

impl<'a> Splice<'a> {
    fn new(
        index: &'a Index,
        description: &'a Description,
        plan: &'a Plan,
        options: Options,
        shaders: &Shaders,
    ) -> Result<Self, Error> {
        let (mut out, features) = (Editor::new(index), features(index, options, shaders));
        super::mark_as_instrumented(&mut out);
        let u32 = out.ty(Op::TypeInt, &[32, 0]);
        let count = if features.contains(Features::INT64) {
            out.require(Capability::Int64);
            out.ty(Op::TypeInt, &[64, 0])
        } else {
            out.ty(Op::TypeVector, &[u32.0, 2])
        };
        if features.contains(Features::SUBGROUPS) {
            out.require_version((1, 3));
            out.require(Capability::GroupNonUniform);
            out.require(Capability::GroupNonUniformArithmetic);
        }
        let widths: &[u32] = match (features.contains(Features::ATOMICS64), options.memory) {
            (false, _) => &[4],
            (true, None) => &[8],
            (true, Some(_)) => &[8, 4],
        };
        if widths[0] == 8 {
            out.require(Capability::Int64Atomics);
        }
        let views = Buffer::declare(&mut out, shaders.buffer, widths);
        let mut variables = Vec::from_iter(views.iter().filter_map(Buffer::variable));
        let mut private = |ty| {
            let zero = out.constant(Op::ConstantNull, ty, &[]);
            let id = out.variable(StorageClass::Private, ty, Some(zero));
            variables.push(id);
            id
        };
        let [owner, shard, is_done, area, column] = [u32; 5].map(&mut private);
        let shares_adds =
            features.contains(Features::SUBGROUPS) && !shaders.stages.contains(&Stage::Fragment);
        let lane = shares_adds.then(|| private(u32));
        let slots = match options.placement {
            Placement::Tuned => Slots::new(&description.listing, plan, features, |is_wide| {
                private(if is_wide { count } else { u32 })
            }),
            Placement::EveryBlock => Slots::default(),
        };
        let is_counted = |id| {
            plan.functions[id].is_reached && description.listing.functions[id].uncounted.is_none()
        };
        let words = Some(views[views.len() - 1]);
        let tracer = options
            .memory
            .map(|memory| Tracer::new(&mut out, description, (memory, count, words), is_counted));
        Ok(Self {
            add: out.fresh(),
            flush: out.fresh(),
            out,
            index,
            description,
            plan,
            options,
            features,
            u32,
            count,
            buffer: views[0],
            slots,
            state: State { owner, shard, lane, is_done, area, column },
            variables,
            tracer: tracer.transpose()?,
        })
    }

    /// `a op b`, for 32-bit integers.
    fn op(&mut self, op: Op, a: Id, b: Id) -> Id {
        self.out.value(op, self.u32, &[a.0, b.0])
    }

    fn op_with(&mut self, op: Op, a: Id, number: u32) -> Id {
        let number = self.out.u32(number);
        self.op(op, a, number)
    }

    fn load(&mut self, variable: Id) -> Id {
        self.out.value(Op::Load, self.u32, &[variable.0])
    }

    fn store(&mut self, variable: Id, value: Id) {
        self.out.emit(Op::Store, &[variable.0, value.0]);
    }

    /// Starts code that runs if `value` compares to 0 by `test`, and gives the label to join at.
    fn when(&mut self, test: Op, value: Id) -> Id {
        let zero = self.out.u32(0);
        let holds = self.out.compare(test, &[value.0, zero.0]);
        self.out.when(holds)
    }

    /// `yes` if `holds`, and otherwise 0.
    fn or_zero(&mut self, holds: Id, yes: u32) -> Id {
        let [yes, no] = [yes, 0].map(|number| self.out.u32(number));
        self.out.value(Op::Select, self.u32, &[holds.0, yes.0, no.0])
    }

    fn call(&mut self, function: Id, arguments: &[Id]) {
        let void = self.out.ty(Op::TypeVoid, &[]);
        let operands = Vec::from_iter([&function].into_iter().chain(arguments).map(|id| id.0));
        self.out.value(Op::FunctionCall, void, &operands);
    }
}
