//! The profile format of Valgrind's Callgrind, which KCachegrind reads too.

use std::collections::BTreeMap;

use bbprof_analysis::names::demangle;
use bbprof_analysis::{Work, add, own_places};
use bbprof_counters::graph::CallGraph;
use bbprof_counters::{
    FunctionCounts, FunctionId, Instruction, KernelProfile, Listing, ModuleId, Profile, Space,
    Table,
};
use bbprof_text::escape::printable;

const EVENTS: &str = "Instructions Flops GlobalRead GlobalWritten";

type Cost = [u128; 4];

const UNKNOWN_FILE: &str = "???";

/// Instructions, flops and global bytes by function and line. Each kernel is an object file.
pub fn callgrind(profile: &Profile) -> String {
    let calls: Table<ModuleId, CallGraph> =
        profile.modules.iter().map(|module| CallGraph::new(&module.listing)).collect();
    let mut writer = Writer::default();
    for kernel in &profile.kernels {
        writer.kernel(kernel, &profile.modules[kernel.module].listing, &calls[kernel.module]);
    }
    let command = match &profile.command[..] {
        [] => String::new(),
        words => format!("cmd: {}\n", printable(&words.join(" "))),
    };
    let partial = profile.partial.iter().map(|why| format!("desc: Partial: {}\n", printable(why)));
    format!(
        "# callgrind format\nversion: 1\ncreator: bbprof\n{command}{}positions: line\n\
         events: {EVENTS}\nsummary: {}\n{}",
        partial.collect::<String>(),
        spell(writer.all),
        writer.out
    )
}

fn spell(cost: Cost) -> String {
    cost.map(|event| event.to_string()).join(" ")
}

fn add_cost(sum: &mut Cost, more: Cost) {
    sum.iter_mut().zip(more).for_each(|(sum, more)| add(sum, more));
}

/// A function that has been written, as its callers need it.
struct Callee<'a> {
    name: String,
    file: &'a str,
    inclusive: Cost,
    /// Its calls, without those by which it recurses.
    calls: u128,
}

#[derive(Default)]
struct Writer {
    out: String,
    all: Cost,
    numbers: BTreeMap<(&'static str, String), usize>,
}

impl Writer {
    /// Every name is given a number, so that one which starts with a bracket stays a name.
    fn name(&mut self, key: &str, kind: &'static str, name: &str) {
        let next = self.numbers.len() + 1;
        let number = *self.numbers.entry((kind, name.into())).or_insert(next);
        let spelled = if number == next { format!(" {}", printable(name)) } else { String::new() };
        self.out += &format!("{key}=({number}){spelled}\n");
    }

    fn kernel(&mut self, kernel: &KernelProfile, listing: &Listing, calls: &CallGraph) {
        self.out.push('\n');
        self.name("ob", "object", &demangle(&kernel.name));
        let ran: BTreeMap<_, _> = kernel.functions.iter().map(|c| (c.function, c)).collect();
        let mut done = BTreeMap::new();
        let mut recursions = BTreeMap::new();
        for id in calls.reach(ran.keys().copied()).into_iter().rev() {
            if let Some(counts) = ran.get(&id) {
                let callee = self.function(listing, counts, &done, &mut recursions);
                done.insert(id, callee);
            }
        }
    }

    fn function<'a>(
        &mut self,
        listing: &'a Listing,
        counts: &FunctionCounts,
        done: &BTreeMap<FunctionId, Callee>,
        recursions: &mut BTreeMap<FunctionId, u128>,
    ) -> Callee<'a> {
        let function = &listing.functions[counts.function];
        let place = |instruction: &Instruction| {
            let location = instruction.location.map(|at| &listing.locations[at]);
            location.map(|at| (listing.files[at.file].as_str(), at.line))
        };
        let first = own_places(listing, counts.function).next();
        let file = first.map_or(UNKNOWN_FILE, |at| &listing.files[at.file]);
        let mut lines = BTreeMap::<(&str, u32), (Work, BTreeMap<FunctionId, u128>)>::new();
        for (id, block) in function.blocks.entries().filter(|&(id, _)| counts.blocks[id] > 0) {
            for instruction in &block.instructions {
                let (work, callees) =
                    lines.entry(place(instruction).unwrap_or((file, 0))).or_default();
                work.add(listing, counts, id, instruction);
                if let Some(callee) = instruction.callee {
                    add(callees.entry(callee).or_default(), counts.effective(id, instruction));
                }
            }
        }

        let name = demangle(&function.name);
        self.name("fl", "file", file);
        self.name("fn", "function", &name);
        let (mut inclusive, mut current) = (Cost::default(), file);
        for ((path, line), (work, callees)) in lines {
            if std::mem::replace(&mut current, path) != path {
                self.name("fi", "file", path);
            }
            let global = work.space(Space::Global);
            let cost = [work.instructions, work.all_flops(), global.read, global.written];
            self.out += &format!("{line} {}\n", spell(cost));
            add_cost(&mut self.all, cost);
            add_cost(&mut inclusive, cost);
            for (id, times) in callees.into_iter().filter(|&(_, times)| times > 0) {
                match done.get(&id) {
                    Some(callee) => add_cost(&mut inclusive, self.call(callee, times, line)),
                    None => add(recursions.entry(id).or_default(), times),
                }
            }
        }
        let recursive = recursions.get(&counts.function).copied().unwrap_or(0);
        Callee { name, file, inclusive, calls: u128::from(counts.calls).saturating_sub(recursive) }
    }

    /// Counts are not kept by call site, so a callee's cost is shared out by its calls.
    fn call(&mut self, callee: &Callee, times: u128, line: u32) -> Cost {
        let calls = callee.calls.max(times);
        let cost = callee
            .inclusive
            .map(|all| all / calls * times + (all % calls).saturating_mul(times) / calls);
        self.name("cfi", "file", callee.file);
        self.name("cfn", "function", &callee.name);
        self.out += &format!("calls={times} 0\n{line} {}\n", spell(cost));
        cost
    }
}
