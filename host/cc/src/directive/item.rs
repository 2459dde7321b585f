//! A variable in a clause, or a part of one.

use crate::words::{bracketed, first_name, split};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct VariableId(pub(crate) usize);

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub(crate) variable: VariableId,
    /// The variable with any members, as in `s->rows[2].cells`.
    pub(crate) path: String,
    /// The lower bound and the length of each dimension of its section. A length may be empty.
    pub(crate) sections: Vec<[String; 2]>,
}

/// The host's C for whether `object` is a pointer. An array has that class too, but a comma changes its type.
pub(crate) fn is_pointer(object: &str) -> String {
    format!(
        "(__builtin_classify_type({object}) == __builtin_classify_type((void *)0) && \
         __builtin_types_compatible_p(__typeof__({object}), __typeof__((void)0, {object})))"
    )
}

impl Item {
    pub(super) fn new(
        text: &str,
        find: &dyn Fn(&str) -> Option<VariableId>,
    ) -> Result<Self, String> {
        if let Some(pointer) = text.strip_prefix('*') {
            return Self::new(&format!("{pointer}[0:1]"), find);
        }
        let unreadable = || format!("`{text}` is no variable, member or section");
        let (name, mut rest) = first_name(text);
        let unknown = || {
            if name.is_empty() { unreadable() } else { format!("there is no variable `{name}`") }
        };
        let variable = find(name).ok_or_else(unknown)?;
        let (mut path, mut subscripts) = (name.to_owned(), Vec::<Vec<&str>>::new());
        while !rest.is_empty() {
            if let Some((inside, after)) = bracketed(rest, '[') {
                subscripts.push(split(inside, ':'));
                rest = after;
                continue;
            }
            let operator =
                ["->", "."].into_iter().find(|one| rest.starts_with(one)).ok_or_else(unreadable)?;
            for subscript in subscripts.drain(..) {
                let [index] = subscript[..] else {
                    return Err(format!("`{text}` has a member of a section"));
                };
                path += &format!("[{index}]");
            }
            let (member, after) = first_name(&rest[operator.len()..]);
            (path, rest) = (path + operator + member, after);
        }
        let first = subscripts
            .iter()
            .position(|parts| parts.len() > 1)
            .unwrap_or(subscripts.len().saturating_sub(1));
        path.extend(subscripts.drain(..first).map(|parts| format!("[{}]", parts[0])));
        let sections = subscripts.iter().map(|parts| match parts[..] {
            [index] => Ok([index, "1"].map(Into::into)),
            ["", length] => Ok(["0", length].map(Into::into)),
            [lower, length] => Ok([lower, length].map(Into::into)),
            _ => Err(format!("`{text}` has a stride")),
        });
        Ok(Self { variable, path, sections: sections.collect::<Result<_, _>>()? })
    }

    pub(crate) fn whole(variable: VariableId, name: &str) -> Self {
        Self { variable, path: name.into(), sections: Vec::new() }
    }

    /// Whether its path is just its variable.
    pub(crate) fn is_direct(&self) -> bool {
        first_name(&self.path).1.is_empty()
    }

    /// The host's C for the address of the last pointer in its path, and for the address and the size of the
    /// struct that the path ends in. Each is 0 if there is none. Only clang knows the types of members.
    pub(crate) fn surroundings(&self) -> [String; 3] {
        let (name, mut rest) = first_name(&self.path);
        let of_object = |object: &str| [format!("(void *)&{object}"), format!("sizeof({object})")];
        let (mut holder, mut outer, mut has_member) = ("0".to_owned(), of_object(name), false);
        while !rest.is_empty() {
            let before = &self.path[..self.path.len() - rest.len()];
            let (index, after) = bracketed(rest, '[')
                .unwrap_or(("0", first_name(rest.trim_start_matches(['.', '-', '>'])).1));
            if !rest.starts_with('.') {
                let (is_pointer, [address, bytes]) =
                    (is_pointer(before), of_object(&format!("{before}[{index}]")));
                holder = format!("({is_pointer} ? (void *)&{before} : {holder})");
                outer = match has_member {
                    true => [(address, &outer[0]), (bytes, &outer[1])]
                        .map(|(new, old)| format!("({is_pointer} ? {new} : {old})")),
                    false => [address, bytes],
                };
            }
            has_member |= !rest.starts_with('[');
            rest = after;
        }
        let [address, bytes] = if has_member { outer } else { ["0", "0"].map(Into::into) };
        [holder, address, bytes]
    }

    /// The host's C for the array or the pointer of one dimension, its lower bound and its length.
    pub(crate) fn dimension(&self, level: usize) -> [String; 3] {
        let object = format!("({}){}", self.path, "[0]".repeat(level));
        let [lower, length] = &self.sections[level];
        let length = match length.is_empty() {
            true => format!("(sizeof({object}) / sizeof({object}[0]) - ({lower}))"),
            false => format!("({length})"),
        };
        [object, format!("({lower})"), length]
    }

    /// The host's C for how far it starts from its array or pointer's, and for its size, in bytes.
    pub(crate) fn bytes(&self) -> [String; 2] {
        if self.sections.is_empty() {
            return ["0".into(), format!("sizeof({})", self.path)];
        }
        let [object, lower, length] = self.dimension(0);
        [lower, length].map(|count| format!("({count} * (long)sizeof({object}[0]))"))
    }
}

impl std::fmt::Display for Item {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.path)?;
        self.sections.iter().try_for_each(|[lower, length]| write!(f, "[{lower}:{length}]"))
    }
}
