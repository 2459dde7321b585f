//! The source text that a shader's module holds.

use std::collections::BTreeMap;

use bbprof_counters::{FileId, Listing, limits};
use spirv::{NonsemanticShaderDebuginfo100Op as Debug, Op};

use crate::edit::{Index, Section, Set};

pub(crate) fn embedded_sources(index: &Index, listing: &Listing) -> BTreeMap<FileId, String> {
    let mut all = Vec::<(Option<String>, String)>::new();
    for inst in index.section(Section::Strings).chain(index.section(Section::Globals)) {
        let is_debug = matches!(index.set_of(inst), Some(Set::ShaderDebug { .. }));
        let string = |n| index.string(inst.id(n));
        let more = match (inst.op(), Debug::from_u32(inst.word(3)).filter(|_| is_debug)) {
            (Some(Op::Source), _) => {
                all.push((string(2), String::new()));
                Some(inst.string(3).0)
            }
            (_, Some(Debug::DebugSource)) => {
                all.push((string(4), String::new()));
                string(5)
            }
            (Some(Op::SourceContinued), _) => Some(inst.string(0).0),
            (_, Some(Debug::DebugSourceContinued)) => string(4),
            _ => continue,
        };
        let has_room = |own: &&mut (_, String)| own.1.len() as u64 <= limits::SOURCE_BYTES;
        all.last_mut().filter(has_room).into_iter().for_each(|own| own.1.extend(more.as_deref()));
    }
    let of_file = |(path, text): (Option<String>, String)| {
        let (file, _) = listing.files.entries().find(|(_, own)| Some(*own) == path.as_ref())?;
        // For SPIR-V 1.0, glslang puts its options ahead of the text.
        let own =
            text.split_once("\n#line 1\n").filter(|_| text.starts_with("// OpModuleProcessed"));
        let own = own.map_or(text.as_str(), |(_, own)| own).trim_start_matches('\u{feff}');
        (1..=limits::SOURCE_BYTES)
            .contains(&(text.len() as u64))
            .then(|| (file, own.replace("\r\n", "\n")))
    };
    all.into_iter().filter_map(of_file).collect()
}
