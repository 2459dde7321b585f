//! Source lines, as `.loc` directives.

use bbprof_spirv_rw::{Id, Inst};
use spirv::{NonsemanticShaderDebuginfo100Op as Debug, Op};

use crate::body::Body;

impl Body<'_, '_> {
    /// Follows a debug instruction.
    pub(super) fn line(&mut self, inst: Inst) {
        let source = self.source.clone();
        let number = |n| source.index.constant(inst.id(n)).unwrap_or(0);
        let (file, line, column) = if inst.is(Op::Line) {
            (inst.id(0), inst.word(1).into(), inst.word(2).into())
        } else if inst.word(3) == Debug::DebugLine as u32
            && source.set(inst).starts_with("NonSemantic.Shader.DebugInfo")
        {
            let file = source.index.definition(inst.id(4)).map(|file| file.id(4));
            (file.unwrap_or_default(), number(5), number(7))
        } else {
            return;
        };
        if let Some(file) = self.file(file) {
            self.code.locate(format!(".loc {file} {line} {column}"));
        }
    }

    /// The number of the file that the string `id` names.
    fn file(&mut self, id: Id) -> Option<usize> {
        *self.files.entry(id).or_insert_with(|| {
            let (path, files) = (self.source.index.string(id)?, &mut self.unit.files);
            let known = files.iter().position(|known| *known == path);
            files.extend(known.is_none().then_some(path));
            Some(known.map_or(files.len(), |at| at + 1))
        })
    }
}
