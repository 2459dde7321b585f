//! The members of a struct that a region uses.

use std::collections::BTreeMap;

use crate::directive::VariableId;
use crate::syntax::{Extent, Kind, Node, Type, Unit};

/// Whether `node` is a member of the struct `id`, or of the one that it points to, with no other pointer between.
fn is_member(node: &Node, id: VariableId) -> bool {
    match node.bare().kind {
        Kind::Member { is_arrow } => node.bare().children[0]
            .variable()
            .map_or(!is_arrow && is_member(&node.bare().children[0], id), |own| own == id),
        _ => false,
    }
}

/// Those members, by their paths, unless `statement` uses `id` in another way or one has no address and size.
pub(super) fn used_members<'a>(
    unit: &Unit,
    statement: &'a Node,
    id: VariableId,
) -> Option<BTreeMap<String, &'a Type>> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![statement]);
    while let Some(node) = pending.pop() {
        match node.kind {
            Kind::Variable(own) if own == id => return None,
            Kind::Member { .. } if is_member(node, id) => {
                let path = unit.squeezed(node);
                let is_open =
                    matches!(*node.ty, Type::Array(_, Extent::Unknown | Extent::Fixed(0)));
                let name = path.rsplit(['.', '>']).next()?;
                if is_open || unit.bit_fields.contains(name) || path.contains('(') {
                    return None;
                }
                found.insert(path, &*node.ty);
            }
            _ => pending.extend(&node.children),
        }
    }
    Some(found)
}

/// The pointers among the members that `statement` loads, each with whether it follows that.
pub(super) fn member_pointers(
    unit: &Unit,
    statement: &Node,
    id: VariableId,
) -> BTreeMap<String, bool> {
    let mut found = BTreeMap::new();
    for parent in statement.all() {
        let is_followed = matches!(parent.kind, Kind::Subscript | Kind::Member { .. })
            || matches!(&parent.kind, Kind::Unary(own) if own == "*");
        for load in parent.children.iter().filter(|own| {
            matches!(own.kind, Kind::Load) && own.ty.is_pointer() && is_member(own, id)
        }) {
            *found.entry(unit.squeezed(load.bare())).or_default() |= is_followed;
        }
    }
    let assigned = statement
        .all()
        .filter(|node| matches!(node.kind, Kind::Assignment(_)) && node.ty.is_pointer());
    assigned.for_each(|node| _ = found.remove(&unit.squeezed(node.children[0].bare())));
    found
}
