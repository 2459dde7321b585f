//! Says what a module holds, in the vocabulary that all IRs share.

mod blocks;
mod calls;
mod labels;
mod locations;
mod memory;
mod opcode;
mod operation;
pub(crate) mod registers;
mod signature;
mod tensor_maps;

use std::cell::OnceCell;

use bbprof_counters::{
    Block, BlockId, Class, Function, FunctionId, GuardId, Instruction, Interner, Ir, Listing,
    LocationId, Operation, OperationId, Table, limits,
};
use rustc_hash::FxHashMap;

pub(crate) use blocks::Cut;
pub(crate) use calls::{Call, Calls};
pub(crate) use memory::Mask;
pub use tensor_maps::{TensorMap, size_tensor_copies, tensor_maps};

use crate::Error;
use crate::edit::{self, Declaration, Kind, Module, Routine, Span, words};
use labels::{Branches, Uncountable};
use locations::Locations;
use registers::Writers;

/// The most bytes of one parameter that a wrapper passes on, a word at a time.
const LARGEST_PARAMETER: u64 = 1 << 16;

/// Lists the kernels, functions, blocks and instructions of `module`.
pub fn describe(module: &Module) -> Result<Listing, Error> {
    Ok(Description::new(module, false)?.listing)
}

/// A listing, and where its parts are in the text.
pub(crate) struct Description<'a> {
    pub(crate) listing: Listing,
    pub(crate) shapes: Table<FunctionId, Shape<'a>>,
    pub(crate) calls: Calls<'a>,
}

pub(crate) struct Shape<'a> {
    pub(crate) routine: &'a Routine,
    pub(crate) cuts: Table<BlockId, Cut>,
    /// Each guard, with the place of the first statement that depends on it.
    pub(crate) guards: Table<GuardId, (usize, Condition<'a>)>,
}

/// What must hold for an instruction to do its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Condition<'a> {
    /// A name, and whether it is negated.
    pub(crate) predicate: Option<(&'a str, bool)>,
    pub(crate) mask: Option<Mask<'a>>,
}

impl<'a> Description<'a> {
    pub(crate) fn new(module: &'a Module, library: bool) -> Result<Self, Error> {
        let code = module.code.as_str();
        let routines: Table<FunctionId, &Routine> = module.definitions().collect();
        let mut budget = limits::PTX_BRANCH_TARGETS;
        let mut branches = Table::<FunctionId, Result<Branches, Uncountable>>::default();
        for routine in routines.iter() {
            branches.push(match can_forward(code, routine) {
                true => labels::resolve(code, routine, &mut budget)?,
                false => Err(Uncountable::Parameter),
            });
        }
        let calls = Calls::new(module, &routines, |id| branches[id].is_ok(), library);

        let mut describer = Describer {
            code,
            calls: &calls,
            operations: Interner::default(),
            opcodes: FxHashMap::default(),
            locations: Locations::new(module),
        };
        let (mut functions, mut shapes) = (Table::default(), Table::default());
        for (&routine, branches) in routines.iter().zip(branches) {
            let (function, shape) = describer.function(routine, branches);
            functions.push(function);
            shapes.push(shape);
        }
        let kernels = routines.entries().filter(|(_, routine)| routine.is_kernel);
        let kernels = kernels.map(|(id, routine)| signature::kernel(code, id, routine)).collect();
        let (files, locations) = describer.locations.finish();
        let operations = describer.operations.into_table();
        let listing = Listing {
            ir: Ir::Ptx,
            kernels,
            functions,
            operations,
            files,
            locations,
            checksums: Default::default(),
            unoptimised: words::names(&code[module.header.span]).any(|option| option == "debug"),
        };
        Ok(Self { listing, shapes, calls })
    }
}

/// Whether a wrapper can pass on the parameters and the results of `routine`.
pub(crate) fn can_forward(code: &str, routine: &Routine) -> bool {
    let lists = [routine.results, routine.parameters];
    let mut all = lists.into_iter().flat_map(|list| Declaration::list(code, list));
    let fits = |one: Declaration| one.size().is_some_and(|size| size <= LARGEST_PARAMETER);
    routine.is_kernel || all.all(|one| one.is_plain() && (one.has("reg") || fits(one)))
}

struct Describer<'a, 'c> {
    code: &'a str,
    calls: &'c Calls<'a>,
    operations: Interner<OperationId, Operation>,
    /// The operation of each opcode that says all by itself.
    opcodes: FxHashMap<&'a str, OperationId>,
    locations: Locations<'a>,
}

/// The guards of one block whose registers have not been written since.
#[derive(Default)]
struct LiveGuards<'a> {
    guards: FxHashMap<Condition<'a>, GuardId>,
    by_register: FxHashMap<&'a str, Vec<Condition<'a>>>,
}

impl<'a> LiveGuards<'a> {
    fn find_or_add(&mut self, condition: Condition<'a>, add: impl FnOnce() -> GuardId) -> GuardId {
        *self.guards.entry(condition).or_insert_with(|| {
            let mask = condition.mask.map(|(Mask::Size(name) | Mask::Ignore(name))| name);
            let registers = condition.predicate.map(|(name, _)| name).into_iter().chain(mask);
            for name in registers.flat_map(words::names) {
                self.by_register.entry(name).or_default().push(condition);
            }
            add()
        })
    }

    fn forget(&mut self, names: impl Iterator<Item = &'a str>) {
        for condition in names.filter_map(|name| self.by_register.remove(name)).flatten() {
            self.guards.remove(&condition);
        }
    }
}

impl<'a> Describer<'a, '_> {
    fn function(
        &mut self,
        routine: &'a Routine,
        branches: Result<Branches, Uncountable>,
    ) -> (Function, Shape<'a>) {
        let code = self.code;
        let none = Branches::default();
        let (cuts, edges) =
            blocks::cut(code, routine, branches.as_ref().unwrap_or(&none), self.calls);
        let name = code[routine.name].into();
        let uncounted = branches.err().map(|why| why.to_string());
        let mut function = Function { name, edges, uncounted, ..Function::default() };
        let mut guards = Table::default();
        let writers = OnceCell::new();
        let (mut location, mut next) = (None, 0);
        let mut instructions = Vec::new();
        for (block, cut) in cuts.entries() {
            let mut live = LiveGuards::default();
            // For each open scope, whether it declares registers, which may hide those outside.
            let mut declares = Vec::new();
            for at in next..cut.statements.end {
                let statement = routine.statements[at];
                match statement.kind {
                    Kind::Loc { at, function, inlined_at } => {
                        location = self.locations.set(at, function, inlined_at);
                    }
                    Kind::Open => declares.push(false),
                    Kind::Directive { name, .. } if &code[name] == ".reg" => {
                        declares.last_mut().into_iter().for_each(|declares| *declares = true);
                        live = LiveGuards::default();
                    }
                    Kind::Close if declares.pop() != Some(false) => live = LiveGuards::default(),
                    Kind::Instruction(found) => {
                        let writers = || writers.get_or_init(|| Writers::new(code, routine));
                        let (mut instruction, condition) =
                            self.instruction(statement.span, found, location, writers);
                        instruction.guard = condition.map(|condition| {
                            live.find_or_add(condition, || {
                                function.guards.push(block);
                                guards.push((at, condition))
                            })
                        });
                        if !live.guards.is_empty() {
                            live.forget(registers::written(code, found));
                        }
                        instructions.push(instruction);
                    }
                    _ => {}
                }
            }
            next = next.max(cut.statements.end);
            let label = cut.label.map_or_else(|| format!("#{}", block.0), |name| code[name].into());
            let mut own = Vec::with_capacity(instructions.len());
            own.append(&mut instructions);
            function.blocks.push(Block { label, instructions: own });
        }
        (function, Shape { routine, cuts, guards })
    }

    /// An instruction, and the condition that is worth counting for it.
    fn instruction<'w>(
        &mut self,
        span: Span,
        found: edit::Instruction,
        location: Option<LocationId>,
        writers: impl FnOnce() -> &'w Writers<'a>,
    ) -> (Instruction, Option<Condition<'a>>)
    where
        'a: 'w,
    {
        let code = self.code;
        let opcode = &code[found.opcode];
        let mut mask = None;
        let operation = self.opcodes.get(opcode).copied().unwrap_or_else(|| {
            let mut operation = operation::of(opcode);
            if !memory::is_sized_by_operands(&operation) {
                return *self.opcodes.entry(opcode).or_insert(self.operations.intern(operation));
            }
            let operands = &code[found.operands];
            match operation.class {
                Class::Tensor => memory::size_product(&mut operation, operands),
                _ => mask = memory::size_copy(&mut operation, operands, writers),
            }
            self.operations.intern(operation)
        });
        let callee = Call::new(code, found).and_then(|call| self.calls.defined(call.target));
        let Operation { flops, accesses, .. } = &self.operations.table()[operation];
        let works = flops.is_some() || !accesses.is_empty() || callee.is_some();
        let predicate = found.guard.map(|guard| (&code[guard.name], guard.negated));
        let is_conditional = works && (predicate.is_some() || mask.is_some());
        let text = words::one_line(code[span].trim_end_matches(';'));
        let instruction = Instruction { operation, text, location, guard: None, callee };
        (instruction, is_conditional.then_some(Condition { predicate, mask }))
    }
}
