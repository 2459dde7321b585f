//! Where each variable from outside a region is while that runs, and what is copied for it.

use std::collections::{BTreeMap, BTreeSet};

use super::Host;
use super::data::{self, CLAUSES, Mapping};
use super::members::member_pointers;
use crate::analysis::{Mode, Uses, is_exposed};
use crate::device::{Device, device_address};
use crate::directive::{Directive, Item, VariableId};
use crate::error::Result;
use crate::syntax::{Class, Extent, Kind, Node, Type, Unit};
use crate::words::literal;

#[derive(Clone, Debug)]
pub(super) enum Storage {
    /// A scalar of the host that has the variable's name. A pointer holds an address of the device.
    Host { is_seen_later: bool },
    /// The device's memory, at its [`device_address`].
    Device,
    /// The same, or a pointer to a section, of which each gang or thread would have its own.
    OfGang(Item),
}

/// The variables of one region.
#[derive(Default)]
pub(super) struct Captures {
    pub(super) storage: BTreeMap<VariableId, Storage>,
    pub(super) mappings: Vec<Mapping>,
    /// The host's C before the mappings, then before the region's steps, and after those.
    pub(super) first: String,
    pub(super) before: String,
    pub(super) after: String,
}

/// Declares a variable of the name and the type of `id`, with a value that may name the outer one.
pub(super) fn shadow(unit: &Unit, id: VariableId, value: &str) -> String {
    let (name, first) = (&unit[id].name, format!("__bbprof_outer{}", id.0));
    format!("__typeof__((void)0, {name}) {first} = {value}; __typeof__({first}) {name} = {first}; ")
}

pub(super) struct Capturer<'c, 'h, 'a> {
    pub(super) host: &'c Host<'h, 'a>,
    pub(super) directive: &'a Directive,
    pub(super) statement: &'a Node,
    pub(super) uses: Uses<'a>,
    pub(super) captures: Captures,
    /// Scalars are shadowed last, so that sections mean what they meant outside.
    shadows: String,
}

impl<'a> Host<'_, 'a> {
    pub(super) fn capture(
        &self,
        directive: &'a Directive,
        statement: &'a Node,
    ) -> Result<Captures> {
        let captures =
            Captures { mappings: data::mappings(self.unit, directive), ..Captures::default() };
        let mut capturer = Capturer {
            host: self,
            directive,
            statement,
            uses: Uses::of([statement]),
            captures,
            shadows: String::new(),
        };
        for id in Vec::from_iter(capturer.uses.variables.keys().copied()) {
            capturer.add(id)?;
        }
        let mut captures = capturer.captures;
        captures.before += &capturer.shadows;
        data::share(self.unit, &mut captures.mappings, statement, false);
        Ok(captures)
    }
}

impl Capturer<'_, '_, '_> {
    pub(super) fn is_named(&self, id: VariableId, clauses: &str) -> bool {
        self.directive.items(clauses).any(|(_, item)| item.variable == id)
    }

    /// Whether a clause of this directive or of one around it names `id`.
    pub(super) fn is_visible(&self, id: VariableId, clauses: &str) -> bool {
        let around = self
            .host
            .around
            .iter()
            .copied()
            .chain(&self.host.unit.outer)
            .filter(|own| own.is_openacc() && self.directive.is_openacc());
        around
            .chain([self.directive])
            .any(|own| own.items(clauses).any(|(_, item)| item.variable == id))
    }

    pub(super) fn default(&self) -> Option<&str> {
        [self.directive]
            .into_iter()
            .chain(self.host.around.iter().rev().copied())
            .find_map(|own| own.value("default"))
    }

    fn add(&mut self, id: VariableId) -> Result<()> {
        let (unit, own) = (self.host.unit, &self.host.unit[id]);
        let is_private = self.is_named(id, "private firstprivate");
        let is_counter = || {
            self.statement.all().any(|node| {
                matches!(node.kind, Kind::For) && Uses::of(&node.children[..1]).changes(id)
            })
        };
        let is_explicit = is_private
            || self.is_visible(id, CLAUSES)
            || self.is_visible(id, "deviceptr link reduction shared lastprivate is_device_ptr");
        if self.default() == Some("none") && !is_explicit && !is_counter() && !self.is_reduced(id) {
            return Err(unit.source.refuse(
                self.directive.span,
                format!("`{}` is in no clause, and the default is `none`", own.name),
                "name it in a data or a private clause",
            ));
        }
        let mut sections = self
            .directive
            .items("private firstprivate")
            .filter(|(_, item)| item.variable == id && !item.sections.is_empty());
        if is_private && (own.ty.is_aggregate() || sections.next().is_some()) {
            return Ok(());
        }
        match *own.ty {
            Type::Pointer { .. } => self.add_pointer(id),
            _ if own.ty.is_aggregate() => self.add_memory(id),
            _ => self.add_scalar(id),
        }
        if !is_private && own.ty.layers().take(2).any(|ty| ty.class() == Some(Class::Record)) {
            for (path, is_followed) in member_pointers(unit, self.statement, id) {
                let flags = ["attach", "implicit"]
                    .into_iter()
                    .chain(is_followed.then_some("present"))
                    .collect();
                self.captures.mappings.push(Mapping::new(Item::whole(id, &path), flags));
            }
        }
        Ok(())
    }

    /// Whether a reduction's result is for the code after the region.
    fn is_reduced(&self, id: VariableId) -> bool {
        let inner = self.statement.all().filter_map(Node::directive).filter(|own| own.is_openacc());
        self.is_named(id, "reduction lastprivate")
            || inner.flat_map(|own| own.items("reduction")).any(|(_, item)| item.variable == id)
                && is_exposed(id, [self.statement])
    }

    fn copies_scalars(&self) -> bool {
        let defaults = self
            .directive
            .clauses
            .iter()
            .filter(|clause| clause.name == "defaultmap")
            .filter_map(|clause| clause.argument.as_ref());
        self.directive.has_word("kernels")
            || defaults
                .into_iter()
                .any(|own| own.starts_with("tofrom") && !own.contains("aggregate"))
    }

    fn explicit(&self, id: VariableId) -> Option<&Item> {
        self.captures
            .mappings
            .iter()
            .filter(|own| !own.has("bare"))
            .map(|own| &own.item)
            .find(|item| item.variable == id && item.is_direct())
    }

    /// The host's C for the device's address of `host`, which is the array or the pointer `id`.
    fn translated(&self, id: VariableId, host: &str, bytes: &str, is_demanded: bool) -> String {
        let name = if is_demanded { literal(&self.host.unit[id].name) } else { "0".into() };
        match self.explicit(id).filter(|item| !item.sections.is_empty()).map(Item::bytes) {
            _ if self.is_visible(id, "deviceptr is_device_ptr has_device_addr") => {
                format!("(void *){host}")
            }
            Some([offset, _]) => format!(
                "(void *)((char *)__bbprof_to_device(0, (char *){host} + {offset}, 0) - {offset})"
            ),
            None => format!("__bbprof_to_device({name}, {host}, {bytes})"),
        }
    }

    fn add_memory(&mut self, id: VariableId) {
        let own = &self.host.unit[id];
        let is_sized = !matches!(*own.ty, Type::Array(_, Extent::Unknown));
        if is_sized
            && self.explicit(id).is_none()
            && !self.is_visible(id, "deviceptr has_device_addr")
        {
            self.add_implicit(Item::whole(id, &own.name), &own.ty);
        }
        let host =
            format!("{}{}", if matches!(*own.ty, Type::Array(..)) { "" } else { "&" }, own.name);
        let address = self.translated(
            id,
            &host,
            &if is_sized { format!("sizeof {}", own.name) } else { "0".into() },
            !is_sized,
        );
        self.captures.before += &format!("void *{} = {address}; ", device_address(id));
        self.captures.storage.insert(id, Storage::Device);
    }

    fn add_pointer(&mut self, id: VariableId) {
        let (unit, own) = (self.host.unit, &self.host.unit[id]);
        let is_used = self.uses.follows(id) && is_exposed(id, [self.statement]);
        let is_subscripted = self.uses.accesses.iter().any(|access| {
            access.root == Some(id) && !access.is_indirect && !access.subscripts.is_empty()
        });
        let has_members = self.statement.all().any(|node| {
            matches!(node.kind, Kind::Member { is_arrow: true })
                && node.children[0].variable() == Some(id)
        });
        let reduced = self
            .statement
            .all()
            .filter_map(Node::directive)
            .chain([self.directive])
            .flat_map(|own| own.items("reduction"));
        let reduced = reduced.map(|(_, item)| item).find(|item| {
            item.variable == id
                && item.is_direct()
                && self.directive.items("reduction").any(|(_, own)| own.variable == id)
        });
        let length = own
            .extent
            .clone()
            .or((has_members && !is_subscripted && !self.uses.changes(id)).then(|| "1".into()));
        let whole = length.map(|length| Item {
            sections: vec![["0".into(), length]],
            ..Item::whole(id, &own.name)
        });
        let is_open = is_used
            && self.explicit(id).is_none()
            && !self.is_visible(id, "deviceptr is_device_ptr");
        match reduced.cloned().or(whole).zip(own.ty.inner()) {
            Some((item, ty)) if is_open => self.add_implicit(item, ty),
            None if is_open => _ = self.add_inferred(id),
            _ => {}
        }
        // A clause that names the pointer without a section gives the pointer itself a copy.
        let around = self.host.around.iter().copied().chain([self.directive]);
        let mut named = around.flat_map(|own| own.items("copy copyin copyout create map"));
        let is_copied = own.extent.is_none()
            && named.any(|(_, item)| {
                item.variable == id && item.is_direct() && item.sections.is_empty()
            });
        let [name, home, pointer] = [
            own.name.clone(),
            format!("__bbprof_home{}", id.0),
            format!("__bbprof_pointer{}", id.0),
        ];
        self.captures.before +=
            &format!("void *{home} = (void *)&{name}, *{pointer} = (void *){name}; ");
        if is_copied && is_exposed(id, [self.statement]) {
            self.captures.before +=
                &format!("__bbprof_load(&{pointer}, {home}, sizeof {pointer}); ");
        }
        let value =
            self.translated(id, &pointer, "0", is_used && !self.is_visible(id, "no_create"));
        self.captures.before += &format!("{pointer} = {value}; ");
        let is_seen_later =
            self.uses.changes(id) && (is_copied || self.directive.has_word("kernels"));
        if is_seen_later {
            self.captures.after += &match is_copied {
                true => format!("__bbprof_store({home}, &{name}, sizeof {name}); "),
                false => format!("*(void **){home} = __bbprof_to_host({name}); "),
            };
        }
        self.shadows += &shadow(unit, id, &pointer);
        self.keep(id, is_seen_later);
    }

    /// Whether the region takes the scalar `id` from the device, if it is present.
    pub(super) fn is_copied(&self, id: VariableId) -> bool {
        !self.is_named(id, "private firstprivate")
            && (Device::declared_globals(self.host.unit).contains(&id)
                || self.is_visible(id, CLAUSES)
                || self.copies_scalars()
                || self.is_reduced(id))
    }

    fn add_scalar(&mut self, id: VariableId) {
        let (unit, name) = (self.host.unit, &self.host.unit[id].name);
        let is_declared = Device::declared_globals(unit).contains(&id);
        let is_copied = self.is_copied(id);
        let is_pointed_to = self
            .host
            .function
            .body
            .as_ref()
            .is_some_and(|body| Uses::of([body]).has(id, Mode::Address))
            && self.is_visible(id, CLAUSES);
        if is_copied && (is_declared || is_pointed_to || self.uses.has(id, Mode::Address)) {
            return self.add_memory(id);
        }
        let home = format!("__bbprof_home{}", id.0);
        self.shadows +=
            &format!("const volatile void *{home} = &{name}; {}", shadow(unit, id, name));
        if is_copied {
            self.shadows += &format!("__bbprof_load(&{name}, {home}, sizeof {name}); ");
        }
        if is_copied && self.uses.changes(id) {
            self.captures.after += &format!("__bbprof_store({home}, &{name}, sizeof {name}); ");
        }
        self.keep(id, is_copied);
    }

    /// A scalar whose address is taken has to keep that from kernel to kernel.
    fn keep(&mut self, id: VariableId, is_seen_later: bool) {
        let (name, address) = (&self.host.unit[id].name, device_address(id));
        let mut storage = Storage::Host { is_seen_later };
        if self.uses.has(id, Mode::Address) {
            self.shadows +=
                &format!("void *{address} = __bbprof_temporary(&{name}, 0, sizeof {name}); ");
            if is_seen_later {
                self.captures
                    .after
                    .insert_str(0, &format!("__bbprof_fetch(&{name}, {address}, sizeof {name}); "));
            }
            self.captures.after += &format!("__bbprof_release({address}); ");
            storage = Storage::OfGang(Item::whole(id, name));
        }
        self.captures.storage.insert(id, storage);
    }
}

/// The variables that `directive` gives its own copies.
pub(super) fn private_variables(directive: &Directive) -> BTreeSet<VariableId> {
    directive.items("private firstprivate").map(|(_, item)| item.variable).collect()
}
