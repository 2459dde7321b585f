//! SPIR-V, from the file to the counts.

mod bad_input;
mod exact;
mod extensions;
mod grammar;
mod listing;
mod own_host;
mod random;
mod real;
mod shapes;

use bbprof_counters::{FunctionCounts, Profile};
use bbprof_spirv_rw::Module;
use bbprof_tests::fixture;
use bbprof_tests::tools::{output, spirv_tool};

use crate::sandbox::Sandbox;

impl Sandbox {
    /// Runs one of SPIRV-Tools' programs here.
    fn spirv_tool(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        let mut command = spirv_tool(words.next().unwrap()).unwrap();
        output(command.args(words).current_dir(self.path(""))).unwrap()
    }

    /// Assembles `text` to `m.spv`.
    fn assemble(&self, text: &str) {
        self.write("m.spvasm", text);
        fixture::build(&self.path("m.spvasm"), &[], &self.path("m.spv")).unwrap();
    }

    /// Checks a module with `spirv-val`, without the debug instructions that it always rejects.
    fn validate(&self, name: &str) {
        const IMPORT: u16 = 11;
        const EXTENDED: u16 = 12;
        let bytes = self.read(name);
        let (mut bare, mut debug_sets) = (bytes[..20].to_vec(), Vec::new());
        for inst in Module::parse(&bytes).unwrap().instructions() {
            if inst.opcode == IMPORT && inst.string(1).0.contains("DebugInfo") {
                debug_sets.push(inst.id(0));
            }
            if inst.opcode != EXTENDED || !debug_sets.contains(&inst.id(2)) {
                let first = (inst.operands.len() as u32 + 1) << 16 | u32::from(inst.opcode);
                bare.extend(
                    [first].iter().chain(inst.operands).flat_map(|word| word.to_le_bytes()),
                );
            }
        }
        self.write("bare.spv", bare);
        self.spirv_tool("spirv-val bare.spv");
    }

    /// Launches `m.spv` without counters and under both placements. Argument `saved` must come
    /// out the same all three times, and the counts both times. Returns them.
    fn launch_three_ways(&self, arguments: &str, saved: usize) -> Profile {
        let launch = |how: &str| {
            self.run(&format!("bbprof launch m.spv {arguments} {how} --save {saved}=saved.npy"));
            (self.read("saved.npy"), self.profile())
        };
        let (original, _) = launch("--time-only");
        let [oracle, tuned] = ["--placement every-block", "--placement tuned"].map(launch);
        assert!(oracle.0 == original && tuned.0 == original, "the results changed");
        let counts = |profile: &Profile| {
            Vec::from_iter(
                profile.kernels.iter().map(|k| (k.launches, k.work_items, k.functions.clone())),
            )
        };
        assert_eq!(counts(&tuned.1), counts(&oracle.1));
        tuned.1
    }

    /// The last `count` integers of what was saved.
    fn saved(&self, count: usize) -> Vec<u32> {
        let file = self.read("saved.npy");
        file[file.len() - 4 * count..]
            .as_chunks()
            .0
            .iter()
            .map(|w| u32::from_le_bytes(*w))
            .collect()
    }
}

/// The counts of `function` under `kernel`.
fn counts<'a>(profile: &'a Profile, kernel: &str, function: &str) -> &'a FunctionCounts {
    let kernel = profile.kernels.iter().find(|found| found.name == kernel).unwrap();
    let functions = &profile.modules[kernel.module].listing.functions;
    kernel.functions.iter().find(|counts| functions[counts.function].name == function).unwrap()
}

/// How often the instructions of `function` with `opcode` ran under `kernel`, in the module's order.
fn runs(profile: &Profile, kernel: &str, function: &str, opcode: &str) -> Vec<u64> {
    let (counts, listing) =
        (counts(profile, kernel, function), &profile.modules.first().unwrap().listing);
    let blocks = listing.functions[counts.function].blocks.entries();
    let all = blocks.flat_map(|(id, block)| block.instructions.iter().map(move |inst| (id, inst)));
    let wanted = all.filter(|(_, inst)| listing.operations[inst.operation].opcode == opcode);
    wanted.map(|(block, _)| counts.blocks[block]).collect()
}
