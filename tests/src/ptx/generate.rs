//! Writes PTX programs that end, in the subset that [`simulate`](super::simulate) runs.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg32;

const REGISTERS: &str =
    ".reg .pred %p, %q, %p<999>;\n.reg .b32 %x, %u, %t, %fuel, %r<999>;\n.reg .b64 %f;";
const KERNEL: &str = "{
.reg .b32 %id, %depth, %round;
.reg .b64 %at;
ld.param.u64 %at, [out];
mov.u32 %id, %ctaid.x;
mov.u32 %depth, %ntid.x;
mov.u32 %round, %tid.x;
mad.lo.u32 %id, %id, %depth, %round;
mad.wide.u32 %at, %id, 4, %at;";
const HEAD: &str = ".visible .entry k(.param .u64 out, .param .u32 size)";
const STORE: &str = "st.global.u32 [%at], %x;";
const SHUFFLE: &str = "mad.lo.u32 %x, %x, 1664525, 1013904223;";

/// A program with the kernel `k`: any flow graph between barriers, and functions to call.
pub fn random(seed: u64) -> String {
    let mut random = Pcg32::seed_from_u64(seed);
    let (version, target) = [("8.0", 90), ("7.0", 80), ("6.3", 75), ("6.0", 70)][seed as usize % 4];
    let (functions, is_wild) = (random.random_range(0..4), random.random_bool(0.4));
    let mut writer =
        Writer { random, text: String::new(), labels: 0, functions, own: 0, is_wild, alike: 0.0 };
    writer.line(format!(".version {version}\n.target sm_{target}\n.address_size 64"));
    for own in (1..=functions).rev() {
        writer.own = own;
        writer.line(format!(
            ".func (.reg .b32 %y) f{own}(.reg .b32 %a, .reg .b32 %depth)\n{{\n{REGISTERS}"
        ));
        writer.line("mov.u32 %x, %a;\nmov.u32 %y, %a;");
        writer.graph();
        writer.line("mov.u32 %y, %x;\ndone:\nret;\n}");
    }
    writer.own = 0;
    writer.line(format!("{HEAD}\n{KERNEL}\n{REGISTERS}\nmul.lo.u32 %x, %id, 2654435761;"));
    writer
        .line("ld.param.u32 %u, [size];\nadd.u32 %u, %u, %round;\nmul.lo.u32 %u, %u, 2654435761;");
    writer.line("mov.u32 %depth, 2;\nmov.u32 %round, 0;");
    writer.alike = [0.0, 0.8, 1.0][seed as usize / 4 % 3];
    // ptxas 13.0 crashes on a recursive function that only dead code calls.
    for callee in (1..=functions).filter(|_| is_wild) {
        writer.line(format!(
            "setp.eq.u32 %p, %id, {callee};\n@%p call (%x), f{callee}, (%x, %depth);"
        ));
    }
    writer.graph();
    if writer.random.random_bool(0.5) {
        writer.line("round:\nbar.sync 0;");
        writer.graph();
        writer.line("add.u32 %round, %round, 1;\nsetp.lt.u32 %p, %round, 2;\n@%p bra round;");
    }
    writer.line(format!("{STORE}\ndone:\nret;\n}}"));
    writer.text
}

/// A kernel `k` that keeps `values` numbers alive through a loop with many branches.
pub fn register_hungry(values: usize, directives: &str) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..values).map(line).collect::<String>();
    let start = each(&|v| format!(".reg .b32 %v{v};\n{SHUFFLE}\nmov.u32 %v{v}, %x;\n"));
    let trip = each(&|v| {
        let update = format!("mad.lo.u32 %v{v}, %v{v}, %x, %v{};\n", (v + 1) % values);
        match v % 4 {
            0 => format!("setp.lt.s32 %p, %v{v}, 0;\n@%p bra skip{v};\n{update}skip{v}:\n"),
            _ => update,
        }
    });
    let sum = each(&|v| format!("xor.b32 %x, %x, %v{v};\n"));
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n{HEAD}\n{directives}\n{KERNEL}\n{REGISTERS}
mov.u32 %x, %id;\n{start}again:\n{trip}{SHUFFLE}\nsetp.lt.s32 %p, %x, 0;\n@%p bra again;
{sum}{STORE}\nret;\n}}\n"
    )
}

/// What the guards or branches of [`swept`] depend on.
#[derive(Clone, Copy, Debug)]
pub enum Choices {
    /// Guards on a thread's place in its block, as the masks of a row have.
    PlaceGuards,
    /// Guards on data.
    DataGuards,
    /// Branches on data.
    DataBranches,
}

/// A kernel `k` whose loop of `size` trips keeps `values` numbers alive, and makes `count` choices
/// about a load.
pub fn swept(choices: Choices, count: usize, values: usize) -> String {
    let each = |count, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let start = each(values, &|v| format!("{SHUFFLE}\nmov.u32 %r{v}, %x;\n"));
    let update =
        each(values, &|v| format!("mad.lo.u32 %r{v}, %r{v}, %x, %r{};\n", (v + 1) % values));
    let chosen = each(count, &|c| {
        let (own, load) = (format!("%r{}", c % values), "ld.global.u32 %t, [%at];");
        let (test, mix) = (
            format!("setp.lt.s32 %p{c}, {own}, {};", c << 23),
            format!("xor.b32 {own}, {own}, %t;"),
        );
        match choices {
            Choices::PlaceGuards => {
                format!("setp.gt.u32 %p{c}, %round, {c};\n@%p{c} {load}\n{mix}\n")
            }
            Choices::DataGuards => format!("{test}\n@%p{c} {load}\n{mix}\n"),
            Choices::DataBranches => {
                format!("{test}\n@%p{c} bra skip{c};\n{load}\n{mix}\nskip{c}:\n")
            }
        }
    });
    let sum = each(values, &|v| format!("xor.b32 %x, %x, %r{v};\n"));
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n{HEAD}\n{KERNEL}\n{REGISTERS}
mov.u32 %x, %id;\nld.param.u32 %fuel, [size];\n{start}again:\nmov.u32 %t, 0;\n{chosen}{update}{SHUFFLE}
sub.u32 %fuel, %fuel, 1;\nsetp.gt.s32 %p, %fuel, 0;\n@%p bra again;\n{sum}{STORE}\nret;\n}}\n"
    )
}

struct Writer {
    random: Pcg32,
    text: String,
    labels: u32,
    functions: u32,
    /// The function being written, or 0 for the kernel.
    own: u32,
    /// Whether functions may exit, recurse and be called through pointers, all of which change how
    /// their callers are counted.
    is_wild: bool,
    /// The odds that a choice is made alike in all thread blocks.
    alike: f64,
}

impl Writer {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    /// Draws a number, and names its register. `%u` starts the same in all thread blocks, and stays so unless it is
    /// changed under a choice that is not.
    fn draw(&mut self) -> String {
        if !self.random.random_bool(self.alike) {
            self.line(SHUFFLE);
            return "%x".into();
        }
        if self.random.random_bool(0.05) {
            self.line(SHUFFLE.replace("%x", "%u"));
        }
        let (register, factor) = (self.register(), self.random.random::<u32>() >> 1 | 1);
        self.line(format!("mul.lo.u32 {register}, %u, {factor};"));
        register
    }

    /// One that nothing else writes.
    fn register(&mut self) -> String {
        format!("%r{}", &self.label()[1..])
    }

    fn predicate(&mut self) -> String {
        format!("%p{}", &self.label()[1..])
    }

    /// Returns a guard that holds with about these odds in 16.
    fn chance(&mut self, odds: u32) -> String {
        let (relation, not) = if self.random.random() { ("lt", "") } else { ("ge", "!") };
        let (number, predicate) = (self.draw(), self.predicate());
        self.line(format!("setp.{relation}.u32 {predicate}, {number}, {:#x};", odds << 28));
        format!("@{not}{predicate}")
    }

    /// Blocks that branch among themselves, backwards only while there is fuel.
    fn graph(&mut self) {
        let count = self.random.random_range(1..if self.own == 0 { 14 } else { 6 });
        let labels: Vec<String> = (0..=count).map(|_| self.label()).collect();
        self.line("mov.u32 %fuel, 5;");
        for at in 0..count {
            self.line(format!("{}:\n{SHUFFLE}", labels[at]));
            self.work();
            let ahead = |random: &mut Pcg32| labels[random.random_range(at + 1..=count)].as_str();
            match self.random.random_range(0..12) {
                0..3 => {
                    let (guard, to) = (self.chance(7), ahead(&mut self.random));
                    self.line(format!("{guard} bra {to};"));
                }
                3..6 => {
                    let to = &labels[self.random.random_range(0..=at)];
                    let (number, p, q) = (self.draw(), self.predicate(), self.predicate());
                    self.line(format!("sub.u32 %fuel, %fuel, 1;\nsetp.gt.s32 {q}, %fuel, 0;"));
                    self.line(format!(
                        "setp.lt.s32 {p}, {number}, 0;\nand.pred {p}, {p}, {q};\n@{p} bra {to};"
                    ));
                }
                6 => {
                    let (table, entries) =
                        (self.label(), [(); 4].map(|()| ahead(&mut self.random)));
                    self.line(format!("{table}: .branchtargets {};", entries.join(", ")));
                    let guard = if self.random.random() { self.chance(12) } else { String::new() };
                    self.line(format!("shr.u32 %t, %x, 30;\n{guard} brx.idx %t, {table};"));
                }
                7 | 8 => {
                    let ways = if self.own == 0 || self.is_wild { 3 } else { 2 };
                    let way = ["ret", "bra done", "exit"][self.random.random_range(0..ways)];
                    let guard = self.chance(2);
                    self.line(format!("{guard} {way};"));
                }
                9 => {
                    let to = ahead(&mut self.random);
                    self.line(format!("bra {to};"));
                }
                _ => {}
            }
        }
        self.line(format!("{}:", labels[count]));
    }

    fn work(&mut self) {
        match self.random.random_range(0..8) {
            0 | 1 => self.guarded_store(),
            2 | 3 => self.counted_loop(),
            4 | 5 if self.own < self.functions => {
                let callee = self.random.random_range(self.own + 1..=self.functions);
                let guard = if self.random.random() { self.chance(9) } else { String::new() };
                self.line(format!("{guard} call (%x), f{callee}, (%x, %depth);"));
            }
            6 if self.is_wild && self.own > 0 => {
                self.line(
                    "and.b32 %t, %x, 0x3000;\nsetp.eq.u32 %q, %t, 0;\nsub.u32 %t, %depth, 1;",
                );
                self.line("setp.gt.s32 %p, %depth, 0;\nand.pred %p, %p, %q;");
                self.line(format!("@%p call (%x), f{}, (%x, %t);", self.own));
            }
            7 if self.is_wild && self.own < self.functions => {
                let (shape, guard) = (self.label(), self.chance(8));
                self.line(format!(
                    "mov.u64 %f, f{};\n{guard} mov.u64 %f, f{};",
                    self.own + 1,
                    self.functions
                ));
                self.line(format!(
                    "{shape}: .callprototype (.reg .b32 _) _ (.reg .b32 _, .reg .b32 _);"
                ));
                self.line(format!("call (%x), %f, (%x, %depth), {shape};"));
            }
            _ => {}
        }
    }

    fn guarded_store(&mut self) {
        if self.own == 0 {
            let guard = self.chance(6);
            self.line(format!(
                "{guard} ld.global.u32 %t, [%at];\n{guard} xor.b32 %x, %x, %t;\n{guard} {STORE}"
            ));
        }
    }

    /// A loop of up to eight trips, in one of the forms whose trips can be read off a variable, or
    /// in one that only looks so.
    fn counted_loop(&mut self) {
        let (top, out, skip) = (self.label(), self.label(), self.label());
        let step = self.random.random_range(0..7);
        let step = [1, -1, 2, -4, 3, 96, 0x1234_5671][step];
        let (number, first) = (self.draw(), self.text.len());
        self.line(format!("shr.u32 %n, {number}, 29;\nadd.u32 %n, %n, 1;"));
        let (start, advance, relation) = match self.random.random_range(0..4) {
            0 => ("mov.u32 %i, %n;\nmov.u32 %end, 0;".into(), "shr.u32 %i, %i, 1;".into(), "ne"),
            1 => ("mov.u32 %i, 0;\nmov.u32 %end, %n;".into(), "add.s32 %i, %i, 1;".into(), "lt"),
            _ => {
                let copy = format!("add.s32 %n, %i, {step};\nmov.u32 %i, %n;");
                let advance =
                    [copy, format!("sub.s32 %i, %i, {};", -step)].choose(&mut self.random).cloned();
                (
                    format!("mov.u32 %i, {number};\nmad.lo.s32 %end, %n, {step}, %i;"),
                    advance.unwrap_or_default(),
                    "ne",
                )
            }
        };
        let (test, tests_first) =
            (format!("setp.{relation}.s32 %q, %i, %end;"), self.random.random());
        self.line(format!("{start}\n{top}:"));
        if tests_first {
            self.line(format!("{test}\n@!%q bra {out};"));
        }
        if self.random.random_bool(0.3) {
            let guard = self.chance(2);
            self.line(format!("{guard} bra {out};"));
        }
        let guard = self.chance(5);
        self.line(format!("{guard} bra {skip};\nxor.b32 %x, %x, %i;\n{skip}:\n{advance}"));
        for _ in 0..[0, 0, 1, 3][self.random.random_range(0..4)] {
            self.guarded_store();
        }
        self.line(if tests_first {
            format!("bra {top};\n{out}:")
        } else {
            format!("{test}\n@%q bra {top};\n{out}:")
        });
        let mut text = self.text.split_off(first).replace("%q", &self.predicate());
        for name in ["%i", "%end", "%n"] {
            text = text.replace(name, &self.register());
        }
        self.text += &text;
    }
}
