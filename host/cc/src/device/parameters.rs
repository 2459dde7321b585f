//! The parameters of a kernel, each with the host's argument.

use crate::syntax::Variable;

#[derive(Default)]
pub(super) struct Parameters {
    /// As in [`super::Entry::signature`].
    pub(super) signature: String,
    /// The initialisers of the runtime's `__bbprof_argument`.
    pub(super) arguments: Vec<String>,
    /// Whether each work-item costs memory, so that there should be few.
    pub(super) is_strided: bool,
}

impl Parameters {
    /// One that the runtime or the kernel's wrapper adds by itself.
    pub(super) fn add(&mut self, letter: char) -> String {
        self.signature.push(letter);
        format!("__bbprof_{}", self.signature.len())
    }

    /// The device's C for an integer of the host.
    pub(super) fn word(&mut self, host: &str) -> String {
        self.arguments.push(format!("{{__bbprof_value, &(long){{{host}}}, 8}}"));
        self.add('w')
    }

    /// That for the value of a scalar that is no pointer.
    pub(super) fn value(&mut self, variable: &Variable) -> String {
        self.arguments.push(format!("{{__bbprof_value, &{0}, sizeof {0}}}", variable.name));
        let words = Vec::from_iter((0..variable.ty.bytes().div_ceil(8)).map(|_| self.add('w')));
        format!(
            "(union {{ long words[2]; {}; }}){{{{{}}}}}.value",
            variable.ty.declaration("value"),
            words.join(", ")
        )
    }

    /// That for a pointer to global memory. `fields` are those of its argument, from after `__bbprof_`.
    pub(super) fn address(&mut self, fields: &str) -> String {
        self.arguments.push(format!("{{__bbprof_{fields}}}"));
        format!("((__attribute__((opencl_global)) void *)({} + {}))", self.add('g'), self.add('w'))
    }

    /// That for this work-item's own `bytes`, which the host works out.
    pub(super) fn scratch(&mut self, bytes: &str) -> String {
        self.is_strided = true;
        let (all, each) = (
            self.address(&format!("scratch, 0, {bytes}")),
            self.word(&format!("({bytes} + 15) / 16 * 16")),
        );
        format!("((char *){all} + __bbprof_item() * {each})")
    }

    pub(super) fn declarations(&self) -> String {
        let each = self.signature.chars().zip(1..).map(|(letter, at)| match letter {
            'w' => format!("long __bbprof_{at}"),
            'g' => format!("__bbprof_global __bbprof_{at}"),
            _ => format!("__attribute__((opencl_local)) char *__bbprof_{at}"),
        });
        Vec::from_iter(each).join(", ")
    }
}
