//! Splices in the probe that records addresses. `bbprof_counters::trace::area` says what it writes.
//!
//! Each counted function is told the area, and this work-item's column in its log. Each
//! event is a call of a helper, so that no branch is added to the original's blocks.

mod bases;
mod helpers;
mod logical;
mod points;

use std::ops::Range;

use bbprof_counters::trace::area::{Region, size_bits, tag};
use bbprof_counters::trace::{Kind, TracePlan};
use bbprof_counters::{EventId, FunctionId, KernelId, Space, Table, TraceOptions};
use rustc_hash::FxHashMap;
use spirv::{MemoryAccess, Op};

use crate::describe::Description;
use crate::edit::{Editor, words};
use crate::env::vulkan::Buffer;
use crate::{Error, Id};
use helpers::{Helper, Helpers, OFF};
use points::Site;

/// The values through which one function records.
#[derive(Clone, Copy)]
pub(crate) struct Recorder {
    pub(crate) area: Id,
    pub(crate) column: Id,
}

/// The probe of one module.
pub(crate) struct Tracer {
    pub(crate) plan: TracePlan,
    sites: Table<EventId, Site>,
    /// The events of each function.
    ranges: FxHashMap<FunctionId, Range<u32>>,
    helpers: Helpers,
}

impl Tracer {
    /// Plans the events of the functions that are `traced`. `size` is the type of an address,
    /// and `words` a shader's buffer.
    pub(crate) fn new(
        out: &mut Editor,
        description: &Description,
        (options, size, words): (TraceOptions, Id, Option<Buffer>),
        traced: impl Fn(FunctionId) -> bool,
    ) -> Result<Self, Error> {
        let finder = points::Finder::new(out.index, description);
        let points = |function, block| finder.of_block(function, block);
        let (plan, sites) = TracePlan::new(&description.listing, options, traced, points)?;
        let mut ranges = FxHashMap::default();
        for (id, event) in plan.events.entries() {
            ranges.entry(event.function).or_insert(id.0..id.0).end += 1;
        }
        Ok(Self { plan, sites, ranges, helpers: Helpers::new(out, size, words) })
    }

    /// The types of a [`Recorder`].
    pub(crate) fn parameters(&self) -> [Id; 2] {
        [self.helpers.area, self.helpers.u32]
    }

    /// For code that runs outside any launch that can be recorded.
    pub(crate) fn nothing(&self, out: &mut Editor) -> Recorder {
        Recorder {
            area: out.constant(Op::ConstantNull, self.helpers.area, &[]),
            column: out.u32(OFF),
        }
    }

    /// Writes the start of `kernel`, whose counters end `bytes` into `buffer`. `place` has the id of
    /// its group, their number, the id in the group and its size, each in three dimensions.
    pub(crate) fn start(
        &mut self,
        out: &mut Editor,
        (kernel, function): (KernelId, FunctionId),
        (buffer, bytes): (Id, u64),
        place: [[Id; 3]; 4],
    ) -> Recorder {
        let ([area, offset], u32) = (self.find_area(out, buffer, bytes as u32), self.helpers.u32);
        let mut arguments = vec![area, offset];
        for [ids, sizes] in place.as_chunks().0 {
            let (mut linear, mut count) = (ids[2], sizes[2]);
            for axis in [1, 0] {
                let scaled = out.value(Op::IMul, u32, words![linear, sizes[axis]]);
                linear = out.value(Op::IAdd, u32, words![scaled, ids[axis]]);
                count = out.value(Op::IMul, u32, words![count, sizes[axis]]);
            }
            arguments.extend([linear, count]);
        }
        let (need, budget) = (self.plan.needs[function], self.plan.needs[function].budget());
        let facts = [
            kernel.0 + 1,
            need.ranks,
            need.steps,
            budget.whole_bits,
            budget.sample_bits,
            budget.row_bits,
        ];
        arguments.extend(facts.map(|fact| out.u32(fact)));
        Recorder { area, column: self.helpers.call(out, Helper::Start, &arguments) }
    }

    /// The area, and its offset in bytes. For a shader, the area is the index of its first word.
    fn find_area(&self, out: &mut Editor, buffer: Id, bytes: u32) -> [Id; 2] {
        let (pointer, u32, on_demand) =
            (self.helpers.area, self.helpers.u32, self.plan.options.on_demand);
        let [mut offset, word, two] = [bytes, bytes / 4, 2].map(|number| out.u32(number));
        if let Some(words) = self.helpers.words {
            if on_demand {
                let (control, [access, alignment]) =
                    (words.place(out, word), words.access(MemoryAccess::NONE));
                offset = out.value(Op::Load, u32, words![control, access, alignment]);
            } else {
                let (is_given, zero) = (words.is_given(out), out.u32(0));
                offset = out.value(Op::Select, u32, words![is_given, offset, zero]);
            }
            return [out.value(Op::ShiftRightLogical, u32, words![offset, two]), offset];
        }
        let buffer = out.value(Op::Bitcast, pointer, words![buffer]);
        if on_demand {
            let control = out.value(Op::InBoundsPtrAccessChain, pointer, words![buffer, word]);
            offset = out.value(Op::Load, u32, words![control]);
        }
        let words = out.value(Op::ShiftRightLogical, u32, words![offset, two]);
        [out.value(Op::InBoundsPtrAccessChain, pointer, words![buffer, words]), offset]
    }

    /// Places the events of `function`.
    pub(crate) fn splice(
        &mut self,
        out: &mut Editor,
        function: FunctionId,
        Recorder { area, column }: Recorder,
    ) {
        let index = out.index;
        for id in self.ranges.get(&function).cloned().unwrap_or_default().map(EventId) {
            let (event, site) = (self.plan.events[id], &self.sites[id]);
            let address = self.address(out, site);
            let region = match event.point.kind {
                Kind::Access(access) if access.space == Space::Global => Region::Global,
                Kind::Access(access) if access.space == Space::Local => Region::Local,
                _ => Region::Other,
            };
            let facts = [
                tag(id) | region.bits(),
                event.rank,
                event.step,
                (event.point.kind == Kind::Block).into(),
            ];
            let arguments =
                [&[area, column, address][..], &facts.map(|fact| out.u32(fact))].concat();
            self.helpers.call(out, Helper::Log, &arguments);
            if let Kind::Access(access) = event.point.kind
                && access.is_marked()
            {
                let parameter =
                    access.base.and_then(|base| index.parameters(function).nth(base as usize));
                let base = self.number(out, parameter.map(|parameter| parameter.id(1)));
                let facts = [access.class, size_bits(access.bytes), access.multiplier()];
                let arguments =
                    [&[area, column, address, base][..], &facts.map(|fact| out.u32(fact))].concat();
                self.helpers.call(out, Helper::Mark, &arguments);
            }
            out.insert(site.at);
        }
    }

    /// `pointer` as a `size_t`, or 0.
    fn number(&self, out: &mut Editor, pointer: Option<Id>) -> Id {
        match pointer {
            Some(pointer) => out.value(Op::ConvertPtrToU, self.helpers.size, words![pointer]),
            None => out.constant(Op::ConstantNull, self.helpers.size, &[]),
        }
    }

    fn address(&self, out: &mut Editor, site: &Site) -> Id {
        if let Some(address) = &site.logical {
            return address.value(out, self.helpers.size);
        }
        let (start, Helpers { size, u32, .. }) = (self.number(out, site.pointer), &self.helpers);
        let Some((index, bytes)) = site.element else { return start };
        let mut bytes = out.u32(bytes);
        if size != u32 {
            bytes = out.value(Op::UConvert, *size, words![bytes]);
        }
        let offset = out.value(Op::IMul, *size, words![index, bytes]);
        out.value(Op::IAdd, *size, words![start, offset])
    }
}
