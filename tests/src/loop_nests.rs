//! Seeded C programs with directives, which print what they print without them.
//!
//! In `kernels`, subscripts and scalars are arbitrary, so the compiler has to find what depends on what.
//! Elsewhere a nest is independent by construction. All arithmetic is unsigned, and so exact in any order.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg32;

const COUNTERS: [&str; 3] = ["i", "j", "k"];
const START: &str = "#include <stdio.h>
enum { W = 48, S = W * W * W };
static unsigned a[S], b[S], m[W][W], bins[8];
static void show(int region, unsigned r, unsigned t) {
    unsigned sum = r * 7 + t;
    for (int i = 0; i < S; i++) sum = sum * 31 + a[i] + 3 * b[i] + m[i / W % W][i % W] + bins[i % 8];
    printf(\"%d %u\\n\", region, sum);
}
int main(int argc, char **argv) {
    int w = W - 1 + argc, n = 36 + argc, few = argc - 1, i, j, k;
    unsigned r = 1, t = 2, *p = a, *q = b;
    for (int i = 0; i < S; i++) a[i] = i * 2654435761u >> 7, b[i] = i % 251;
";

struct Generator(Pcg32);

/// The program of `seed`. It prints a line after each of its `regions`.
pub fn program(seed: u64, regions: usize) -> String {
    let mut own = Generator(Pcg32::seed_from_u64(seed));
    let region = |at| {
        let text = if own.0.random() { own.automatic() } else { own.promised() };
        format!("{text}\n    show({at}, r, t);\n")
    };
    format!("{START}{}}}\n", String::from_iter((0..regions).map(region)))
}

impl Generator {
    fn pick<'a>(&mut self, all: &[&'a str]) -> &'a str {
        all.choose(&mut self.0).copied().unwrap_or_default()
    }

    /// Its counter stays from 0 to 40. It may stop at that of the loop around it.
    fn header(&mut self, level: usize, may_vary: bool) -> String {
        let outer = if may_vary && level > 0 { COUNTERS[level - 1] } else { "n" };
        let limit = self.pick(&["n", "n", "n", "33", "17", "3", "few", outer]);
        let form = self.pick(&[
            "int @ = 0; @ < #; @++",
            "int @ = 0; @ < #; @++",
            "@ = 0; @ < #; @++",
            "@ = 1; @ < #; @++",
            "long @ = 1; @ <= #; ++@",
            "unsigned @ = 2; # > @; @ += 3",
            "int @ = #; @ >= 0; @--",
            "short @ = #; @ > 1; @ = @ - 2",
            "int @ = 0; @ != #; @ += 1",
        ]);
        format!("for ({})\n", form.replace('@', COUNTERS[level]).replace('#', limit))
    }

    fn subscript(&mut self, depth: usize) -> String {
        let counter = self.pick(&COUNTERS[..depth]);
        self.pick(&["@", "@", "@", "@", "@ + 1", "@ + 2", "40 - @", "@ / 2", "5"])
            .replace('@', counter)
    }

    fn element(&mut self, depth: usize, arrays: &[&str]) -> String {
        let (array, [x, y]) = (self.pick(arrays), [0; 2].map(|_| self.subscript(depth)));
        match self.pick(&["", "w", "W", "20"]) {
            _ if array == "m" => format!("m[{x}][{y}]"),
            "" => format!("{array}[{x}]"),
            row => format!("{array}[({x}) * {row} + {y}]"),
        }
    }

    fn value(&mut self, depth: usize, arrays: &[&str]) -> String {
        let [x, y] = [0; 2].map(|_| self.element(depth, arrays));
        let form = self.pick(&["$ + %", "$ * 3 ^ %", "($ > % ? @ : $)", "$ + @"]);
        form.replace('$', &x).replace('%', &y).replace('@', self.pick(&COUNTERS[..depth]))
    }

    fn statement(&mut self, depth: usize) -> String {
        let target = self.element(depth, &["a", "m", "p"]);
        let value = match self.0.random_range(0..3) {
            0 => self.value(depth, &["a", "b", "m", "p", "q"]),
            _ => self.value(depth, &["b", "q"]),
        };
        let forms = [
            "$ = %;",
            "$ = %;",
            "$ += %;",
            "r += %;",
            "t = %; $ = t;",
            "$ = t; t = %;",
            "if (% & 1) $ = r;",
        ];
        self.pick(&forms).replace('$', &target).replace('%', &format!("({value})")) + "\n"
    }

    fn automatic(&mut self) -> String {
        let alias = self.pick(&["p = a, q = b;", "p = a + 1, q = a;", "p = b + 3, q = b;"]);
        let (depth, mut text) = (self.0.random_range(1..=3), String::new());
        for level in (0..depth).rev() {
            let count = usize::from(level + 1 == depth) + usize::from(self.0.random_bool(0.25));
            let more = String::from_iter((0..count).map(|_| self.statement(level + 1)));
            let body = if self.0.random() { more + &text } else { text + &more };
            text = format!("{}{{\n{body}}}\n", self.header(level, true));
        }
        format!("{alias}\n#pragma acc kernels copy(a, b, m)\n{text}")
    }

    fn promised(&mut self) -> String {
        let (depth, is_openacc) = (self.0.random_range(1..=3), self.0.random());
        let joined = self.0.random_range(1..=depth);
        let operator = self.pick(&["+", "^", "|", "max"]);
        let (family, outer, inner) = match is_openacc {
            true => (
                "acc",
                self.pick(&["parallel loop", "parallel loop gang", "kernels loop independent"]),
                "loop",
            ),
            false => (
                "omp",
                self.pick(&["target teams distribute parallel for", "target teams loop"]),
                "simd",
            ),
        };
        let clauses = format!("reduction({operator}: r) private(t)");
        let mut text = format!("#pragma {family} {outer} collapse({joined}) {clauses}\n");
        for level in 0..depth {
            if level >= joined && self.0.random() && is_openacc {
                text += &format!("#pragma {family} {inner} {clauses}\n");
            }
            text += &self.header(level, level >= joined);
        }
        let mut order = COUNTERS[..depth].to_vec();
        order.rotate_left(self.0.random_range(0..depth));
        let own =
            order.iter().fold("0".into(), |sum: String, next| format!("({sum}) * w + {next}"));
        let gather = match operator {
            "max" => "r = t > r ? t : r;".into(),
            _ => format!("r {operator}= t;"),
        };
        let count = match self.0.random() {
            true => format!("#pragma {family} atomic\nbins[t % 8] += t;\n"),
            false => String::new(),
        };
        let value = self.value(depth, &["b", "m"]);
        format!("{text}{{\nt = {value};\na[{own}] += t;\n{gather}\n{count}}}\nt = 2;")
    }
}
