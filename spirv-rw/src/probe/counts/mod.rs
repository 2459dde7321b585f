//! Splices counters into a module.
//!
//! Each original function keeps its id and gains the parameters that it needs: its part of the
//! caller's frame, the buffer, and the owner. Whoever relies on the old signature goes through a
//! new function, a wrapper, which supplies them. A kernel's wrapper gives it one exit to flush at.

mod body;
mod boundary;
mod counting;
mod edges;
mod group;
mod kernels;
mod launch;
mod wrappers;

use bbprof_counters::trace::TracePlan;
use bbprof_counters::{Delivery, FunctionId, OwnerId, Plan, Table};
use rustc_hash::FxHashMap;
use spirv::{Capability, Op, StorageClass};

pub(crate) use boundary::Boundary;

use super::hazards::{self, Hazards};
use super::memory::{Recorder, Tracer};
use crate::describe::Description;
use crate::edit::{Editor, Index};
use crate::env::opencl::BuiltIns;
use crate::{Error, Features, Id, Options};

/// The types that counting code uses.
#[derive(Clone, Copy)]
struct Types {
    void: Id,
    u32: Id,
    /// A 64-bit count: an integer, or a vector of its lower and upper half.
    count: Id,
    /// A pointer into a frame.
    frame: Id,
    /// A pointer into the buffer, to words that are as wide as the device's atomics.
    buffer: Id,
}

/// What the code of one function counts into.
#[derive(Clone, Copy)]
struct Context {
    frame: Id,
    buffer: Id,
    owner: Owner,
    /// Unless addresses are not recorded here.
    recorder: Option<Recorder>,
}

#[derive(Clone, Copy)]
enum Owner {
    Known(OwnerId),
    Passed(Id),
}

struct Splice<'a> {
    out: Editor<'a>,
    index: &'a Index<'a>,
    description: &'a Description,
    boundary: &'a Boundary,
    plan: &'a Plan,
    options: Options,
    features: Features,
    types: Types,
    /// None for a GPU, whose compiler runs work-items as they are written.
    hazards: Table<FunctionId, Hazards>,
    /// The wrapper that keeps the old signature of each function, where one is needed.
    wrappers: Table<FunctionId, Option<Id>>,
    /// Whether some code runs with no buffer, and must then count nothing.
    buffer_can_be_null: bool,
    helpers: FxHashMap<counting::Helper, Id>,
    built_ins: BuiltIns<'a>,
    /// The program-scope variable that points to the buffer.
    pointer: Option<Id>,
    tracer: Option<Tracer>,
}

pub(crate) fn splice(
    index: &Index,
    description: &Description,
    boundary: &Boundary,
    plan: &Plan,
    options: Options,
) -> Result<(Vec<u8>, Delivery, Option<TracePlan>), Error> {
    let mut splice = Splice::new(index, description, boundary, plan, options);
    if let Some(memory) = options.memory {
        let is_counted = Table::<FunctionId, _>::from_iter(
            index.functions.ids().map(|id| splice.is_counted(id)),
        );
        let size = splice.size_type();
        splice.tracer =
            Some(Tracer::new(&mut splice.out, description, (memory, size, None), |id| {
                is_counted[id]
            })?);
    }
    splice.reserve_wrappers();
    index.functions.ids().for_each(|id| splice.rewrite_function(id));
    splice.add_wrappers();
    let delivery = splice.add_kernels();
    Ok((splice.out.finish()?, delivery, splice.tracer.map(|tracer| tracer.plan)))
}

/// The optional features that a device must have to run the original.
fn features_in_use(index: &Index, description: &Description) -> Features {
    let has = |capability| index.has_capability(capability);
    let mut features = Features::empty();
    features.set(Features::INT64, has(Capability::Int64) || description.types.pointer_bytes == 8);
    features.set(Features::ATOMICS64, has(Capability::Int64Atomics));
    features
}

impl<'a> Splice<'a> {
    fn new(
        index: &'a Index,
        description: &'a Description,
        boundary: &'a Boundary,
        plan: &'a Plan,
        options: Options,
    ) -> Self {
        let mut features = options.features.unwrap_or_else(|| features_in_use(index, description));
        if features.contains(Features::ATOMICS64) {
            features |= Features::INT64;
        }
        let mut out = Editor::new(index);
        super::mark_as_instrumented(&mut out);
        let (void, u32) = (out.ty(Op::TypeVoid, &[]), out.ty(Op::TypeInt, &[32, 0]));
        let count = if features.contains(Features::INT64) {
            out.require(Capability::Int64);
            out.ty(Op::TypeInt, &[64, 0])
        } else {
            out.ty(Op::TypeVector, &[u32.0, 2])
        };
        let word = if features.contains(Features::ATOMICS64) {
            out.require(Capability::Int64Atomics);
            count
        } else {
            u32
        };
        let frame = out.pointer(StorageClass::Function, count);
        let buffer = out.pointer(StorageClass::CrossWorkgroup, word);
        Self {
            out,
            index,
            description,
            boundary,
            plan,
            options,
            features,
            types: Types { void, u32, count, frame, buffer },
            hazards: match options.is_for_gpu() {
                true => Table::filled(Hazards::empty(), index.functions.len()),
                false => hazards::find(index, &description.listing, &plan.calls),
            },
            wrappers: Table::filled(None, index.functions.len()),
            buffer_can_be_null: false,
            helpers: FxHashMap::default(),
            built_ins: BuiltIns::new(&description.types),
            pointer: None,
            tracer: None,
        }
    }

    /// Whether the body of `id` gets counters, rather than staying as it is.
    fn is_counted(&self, id: FunctionId) -> bool {
        self.plan.functions[id].is_reached
            && self.description.listing.functions[id].uncounted.is_none()
    }

    /// The types of the parameters that `id` gains.
    fn extra_parameters(&self, id: FunctionId) -> Vec<Id> {
        let (plan, types) = (&self.plan.functions[id], self.types);
        let wanted = [plan.frame.is_nested(), plan.uses_buffer, plan.uses_owner];
        let all = [types.frame, types.buffer, types.u32].into_iter().zip(wanted);
        let traced =
            self.tracer.iter().filter(|_| self.is_counted(id)).flat_map(Tracer::parameters);
        all.filter_map(|(ty, wanted)| wanted.then_some(ty)).chain(traced).collect()
    }

    /// The arguments for those parameters, for a callee whose frame starts at slot `offset`.
    fn extra_arguments(&mut self, id: FunctionId, context: Context, offset: usize) -> Vec<u32> {
        let plan = &self.plan.functions[id];
        let mut arguments = Vec::new();
        if plan.frame.is_nested() {
            arguments.push(self.slot(context.frame, offset).0);
        }
        if plan.uses_buffer {
            arguments.push(context.buffer.0);
        }
        if plan.uses_owner {
            arguments.push(match context.owner {
                Owner::Known(owner) => self.out.u32(owner.0).0,
                Owner::Passed(owner) => owner.0,
            });
        }
        if let Some(tracer) = self.tracer.as_ref().filter(|_| self.is_counted(id)) {
            let Recorder { area, column } =
                context.recorder.unwrap_or_else(|| tracer.nothing(&mut self.out));
            arguments.extend([area.0, column.0]);
        }
        arguments
    }
}
