//! Which directives there are, and which clauses each takes. All else is refused.

use super::{Clause, Directive, is_among};
use crate::error::Result;
use crate::source::Source;
use crate::words::split;

const DATA: &str = "copy copyin copyout create no_create present deviceptr attach";
const COMPUTE: &str = "async wait if self default";
const LOOP: &str = "collapse gang worker vector seq independent auto tile private reduction";
const SIZES: &str = "num_gangs num_workers vector_length";
const OWN: &str = "private firstprivate reduction";

/// The clauses of each word in the name of a combined construct, and of each other directive.
const OPENACC: &[(&str, &[&str])] = &[
    ("parallel", &[DATA, COMPUTE, SIZES, OWN]),
    ("serial", &[DATA, COMPUTE, OWN]),
    ("kernels", &[DATA, COMPUTE, SIZES]),
    ("loop", &[LOOP]),
    ("data", &[DATA, "if async wait default"]),
    ("enter data", &["copyin create attach if async wait"]),
    ("exit data", &["copyout delete detach finalize if async wait"]),
    ("update", &["self host device if if_present async wait"]),
    ("host_data", &["use_device if if_present"]),
    ("declare", &["copy copyin copyout create present deviceptr device_resident link"]),
    ("atomic", &["read write update capture if"]),
    ("routine", &["gang worker vector seq bind nohost"]),
    ("wait", &["async if"]),
    ("cache", &[]),
    ("init", &["device_type device_num if"]),
    ("shutdown", &["device_type device_num if"]),
    ("set", &["device_type device_num default_async if"]),
];

const OPENMP: &[(&str, &[&str])] = &[
    (
        "target",
        &[
            "if device map private firstprivate is_device_ptr has_device_addr defaultmap nowait depend thread_limit",
        ],
    ),
    ("teams", &[OWN, "num_teams thread_limit shared default if"]),
    ("distribute", &["private firstprivate lastprivate collapse dist_schedule order"]),
    ("parallel", &[OWN, "if num_threads shared default proc_bind"]),
    ("for", &[OWN, "lastprivate collapse schedule nowait order"]),
    (
        "simd",
        &["private lastprivate reduction collapse safelen simdlen aligned nontemporal order if"],
    ),
    ("loop", &["private lastprivate reduction collapse bind order"]),
    ("target data", &["if device map use_device_ptr use_device_addr"]),
    ("target enter data", &["if device map nowait depend"]),
    ("target exit data", &["if device map nowait depend"]),
    ("target update", &["if device to from nowait depend"]),
    ("declare target", &["to enter link device_type"]),
    ("begin declare target", &["device_type"]),
    ("end declare target", &[]),
    ("requires", &["unified_address"]),
    ("atomic", &["read write update capture compare relaxed seq_cst acq_rel acquire release hint"]),
    ("single", &["private firstprivate nowait"]),
    ("sections", &[OWN, "nowait"]),
    ("section", &[]),
    ("master", &[]),
    ("masked", &[]),
    ("critical", &["hint"]),
    ("barrier", &[]),
    ("nothing", &[]),
];

const BARE: &str = "seq independent auto finalize if_present read write update capture compare nohost nowait relaxed seq_cst \
    acq_rel acquire release unified_address";
const PERHAPS_BARE: &str = "async wait self gang worker vector";
/// What the runtime for the host's threads does not have.
const NOT_ON_HOST: &str = "taskloop ordered cancel cancellation scan allocate depobj interop error dispatch copyprivate \
    task_reduction in_reduction detach";
const HELP: &str =
    "the manual's page on `bbprof cc` lists the directives and clauses that it takes";

impl Directive {
    /// For one that bbprof translates.
    pub(crate) fn check(&self, source: &Source) -> Result<()> {
        let table = if self.is_openacc() { OPENACC } else { OPENMP };
        let of =
            |name: &str| table.iter().find(|&&(own, _)| own == name).map(|&(_, clauses)| clauses);
        let parts =
            || self.name.split(' ').map(of).collect::<Option<Vec<_>>>().map(|all| all.concat());
        let Some(allowed) = of(&self.name).map(<[_]>::to_vec).or_else(parts) else {
            return Err(source.refuse(
                self.span,
                format!("the directive `{}` is not supported here", self.name),
                HELP,
            ));
        };
        let takes_own =
            is_among(&self.name, "wait cache routine critical") || self.name == "declare target";
        let stray = self
            .own
            .as_ref()
            .filter(|_| !takes_own)
            .map(|_| format!("`{}` takes no argument", self.name));
        let flaw = self.clauses.iter().find_map(|clause| {
            match allowed.iter().any(|all| is_among(&clause.name, all)) {
                true => self.flaw_of(clause),
                false => Some(format!(
                    "`{}` with the clause `{}` is not supported",
                    self.name, clause.name
                )),
            }
        });
        flaw.or(stray)
            .or(self.flaw.clone())
            .map_or(Ok(()), |flaw| Err(source.refuse(self.span, flaw, HELP)))
    }

    fn flaw_of(&self, clause: &Clause) -> Option<String> {
        let name = clause.name.as_str();
        let Some(argument) = clause.argument.as_deref().filter(|argument| !argument.is_empty())
        else {
            return (!is_among(name, BARE) && !is_among(name, PERHAPS_BARE))
                .then(|| format!("`{name}` needs an argument"));
        };
        let modifiers = match name {
            "copyin" => "readonly always",
            "copy" | "copyout" | "create" => "zero always",
            "map" => "to from tofrom alloc release delete always close present",
            "to" | "from" => "present",
            "reduction" => "+ - * max min & | ^ && || default",
            "collapse" => "force",
            "device" => "device_num",
            _ if clause.items.is_empty() => return self.flaw_of_value(name, argument),
            _ => "",
        };
        let stray = clause.modifiers.iter().find(|modifier| !is_among(modifier, modifiers));
        let is_idle = name == "reduction" && clause.modifiers.is_empty();
        let is_part = is_among(name, "private firstprivate lastprivate")
            && clause.items.iter().any(|item| !item.is_direct());
        (stray.map(|stray| format!("`{name}` with `{stray}` is not supported")))
            .or(is_idle.then(|| "`reduction` needs an operator".into()))
            .or(is_part.then(|| format!("`{name}` cannot take a member")))
    }

    fn flaw_of_value(&self, name: &str, argument: &str) -> Option<String> {
        let is_known = match (name, &split(argument, ':')[..]) {
            ("default", [value]) if self.is_openacc() => is_among(value, "none present"),
            ("default", [value]) => is_among(value, "none shared"),
            (
                "defaultmap",
                ["tofrom" | "default"]
                | ["tofrom", "scalar" | "aggregate"]
                | ["firstprivate", "scalar"],
            ) => true,
            _ => !is_among(name, BARE) && !is_among(name, "default defaultmap"),
        };
        (!is_known).then(|| format!("`{name}({argument})` is not supported"))
    }

    /// For one that is left to clang.
    pub(crate) fn check_for_host(&self, source: &Source) -> Result<()> {
        let mut words =
            self.name.split(' ').chain(self.clauses.iter().map(|clause| clause.name.as_str()));
        match words.find(|word| is_among(word, NOT_ON_HOST)) {
            Some(word) => Err(source.refuse(
                self.span,
                format!("`{word}` is not supported on the host"),
                HELP,
            )),
            None if self.name.ends_with("metadirective") => Err(source.refuse(
                self.span,
                format!("`{}` is not supported", self.name),
                "put a plain `metadirective` before a block",
            )),
            None => Ok(()),
        }
    }
}
