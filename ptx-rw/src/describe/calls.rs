//! Who calls whom, which calls may never return, and which functions can be entered unseen.

use bbprof_counters::{FunctionId, Id, Table};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::edit::{Instruction, Item, Kind, Linkage, Module, Routine, words};

/// The operands of a `call`.
pub(crate) struct Call<'a> {
    pub(crate) target: &'a str,
    /// With their parentheses.
    pub(crate) arguments: Option<&'a str>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(code: &'a str, instruction: Instruction) -> Option<Self> {
        if instruction.mnemonic(code) != "call" {
            return None;
        }
        let is_list = |operand: &&str| operand.starts_with('(') && operand.ends_with(')');
        let mut operands = words::operands(&code[instruction.operands]).skip_while(is_list);
        Some(Self { target: operands.next()?, arguments: operands.next().filter(is_list) })
    }
}

/// What a call runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Callee {
    Defined(FunctionId),
    /// A service of the driver, which returns or fails the launch.
    Service,
    /// Whatever the linker chooses.
    Linked,
    Indirect,
}

/// The calls of a module.
pub(crate) struct Calls<'a> {
    callees: FxHashMap<&'a str, Callee>,
    /// Whether the module is taken to be linked with others.
    pub(crate) is_library: bool,
    /// Whether a function can be entered other than by a direct call that is counted.
    pub(crate) open: Table<FunctionId, bool>,
    /// Whether a function itself makes calls that can enter open ones.
    pub(crate) calls_unseen: Table<FunctionId, bool>,
    /// Whether a thread can end inside each function, and then inside an indirect call.
    may_exit: Vec<bool>,
}

fn is_service(name: &str) -> bool {
    ["vprintf", "vfprintf", "malloc", "free", "__assertfail"].contains(&name)
        || ["cuda", "__cuda", "__nv_"].iter().any(|prefix| name.starts_with(prefix))
}

impl<'a> Calls<'a> {
    pub(super) fn new(
        module: &'a Module,
        routines: &Table<FunctionId, &'a Routine>,
        is_counted: impl Fn(FunctionId) -> bool,
        library: bool,
    ) -> Self {
        let code = module.code.as_str();
        let is_library = library
            || module.kernels().next().is_none()
            || module.routines().any(|routine| {
                let is_import = routine.linkage == Linkage::Extern && !routine.is_kernel;
                is_import && !is_service(&code[routine.name]) || has_inner_import(code, routine)
            });
        let mut calls = Self {
            callees: FxHashMap::default(),
            is_library,
            open: Table::filled(false, routines.len()),
            calls_unseen: Table::filled(false, routines.len()),
            may_exit: vec![false; routines.len() + 1],
        };
        calls.name_callees(module, routines);

        let indirect = routines.len();
        let mut callers = vec![Vec::new(); indirect + 1];
        let mut named = FxHashSet::default();
        for item in &module.items {
            if let Item::Other(span) = item {
                named.extend(
                    code[*span]
                        .split_once('=')
                        .into_iter()
                        .flat_map(|(_, values)| calls.functions_in(values)),
                );
            }
        }
        for (id, routine) in routines.entries() {
            calls.calls_unseen[id] = !is_counted(id);
            calls.may_exit[id.index()] = !is_counted(id) || has_exit(code, routine);
            for statement in &routine.statements {
                let operands = match statement.kind {
                    Kind::Directive { name, rest } if &code[name] != ".reg" => &code[rest],
                    Kind::Instruction(instruction) => match Call::new(code, instruction) {
                        Some(call) => {
                            match calls.callee(call.target) {
                                Callee::Defined(callee) => {
                                    callers[callee.index()].push(id.index());
                                    calls.open[callee] |= !is_counted(id);
                                }
                                Callee::Service => {}
                                Callee::Linked => {
                                    calls.may_exit[id.index()] = true;
                                    calls.calls_unseen[id] = true;
                                }
                                Callee::Indirect => {
                                    callers[indirect].push(id.index());
                                    calls.calls_unseen[id] = true;
                                }
                            }
                            call.arguments.unwrap_or_default()
                        }
                        None => &code[instruction.operands],
                    },
                    _ => continue,
                };
                named.extend(calls.functions_in(operands));
            }
        }
        for function in named {
            calls.open[function] = true;
            callers[function.index()].push(indirect);
        }
        calls.may_exit[indirect] = is_library;
        let mut pending: Vec<usize> = (0..=indirect).filter(|&at| calls.may_exit[at]).collect();
        while let Some(callee) = pending.pop() {
            let callers = callers[callee].iter().copied();
            pending.extend(callers.filter(|&at| !std::mem::replace(&mut calls.may_exit[at], true)));
        }
        calls
    }

    fn name_callees(&mut self, module: &'a Module, routines: &Table<FunctionId, &'a Routine>) {
        let code = module.code.as_str();
        for routine in module.routines().filter(|routine| !routine.is_kernel) {
            let name = &code[routine.name];
            self.callees
                .insert(name, if is_service(name) { Callee::Service } else { Callee::Linked });
        }
        for (id, routine) in routines.entries().filter(|(_, routine)| !routine.is_kernel) {
            let is_replaceable = routine.linkage == Linkage::Weak && self.is_library;
            self.open[id] = is_replaceable || routine.linkage == Linkage::Visible;
            let callee = if is_replaceable { Callee::Linked } else { Callee::Defined(id) };
            self.callees.insert(&code[routine.name], callee);
        }
        for item in &module.items {
            if let Item::Alias { alias, target, .. } = *item
                && let Callee::Defined(function) = self.callee(&code[target])
            {
                self.open[function] = true;
                if !self.is_library {
                    self.callees.insert(&code[alias], Callee::Defined(function));
                }
            }
        }
    }

    /// The functions whose addresses `operands` take.
    fn functions_in(&self, operands: &'a str) -> impl Iterator<Item = FunctionId> {
        words::names(operands).filter_map(|name| match self.callees.get(name) {
            Some(&Callee::Defined(function)) => Some(function),
            _ => None,
        })
    }

    pub(super) fn callee(&self, target: &str) -> Callee {
        self.callees.get(target).copied().unwrap_or(Callee::Indirect)
    }

    /// The function of this module that a call of `target` is sure to run.
    pub(crate) fn defined(&self, target: &str) -> Option<FunctionId> {
        match self.callee(target) {
            Callee::Defined(function) => Some(function),
            _ => None,
        }
    }

    /// Whether a thread can end inside a call of `target`.
    pub(super) fn may_exit(&self, target: &str) -> bool {
        match self.callee(target) {
            Callee::Defined(function) => self.may_exit[function.index()],
            Callee::Service => false,
            Callee::Linked => true,
            Callee::Indirect => self.may_exit[self.open.len()],
        }
    }
}

/// Inline assembly can declare a function inside the one that calls it.
fn has_inner_import(code: &str, routine: &Routine) -> bool {
    routine.statements.iter().any(|statement| {
        matches!(statement.kind, Kind::Directive { name, rest }
            if &code[name] == ".extern" && code[rest].starts_with(".func"))
    })
}

/// GCC follows each `trap` with an `exit`, which cannot run.
fn has_exit(code: &str, routine: &Routine) -> bool {
    let mut after_trap = false;
    routine.statements.iter().any(|statement| {
        let Some(instruction) = statement.instruction() else {
            after_trap &= !matches!(statement.kind, Kind::Label(_));
            return false;
        };
        let mnemonic = instruction.mnemonic(code);
        let exits = mnemonic == "exit" && !after_trap;
        after_trap = mnemonic == "trap" && instruction.guard.is_none();
        exits
    })
}
