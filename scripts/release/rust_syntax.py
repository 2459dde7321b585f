"""Writes the types of rustdoc's JSON as Rust that compiles outside their crate."""

from dataclasses import dataclass, replace
from typing import Any

Json = Any


def variant(tagged: Json) -> tuple[str, Json]:
    """The name and the contents of one of rustdoc's enums."""
    return (tagged, None) if isinstance(tagged, str) else next(iter(tagged.items()))


def angled(parts: list[str]) -> str:
    return f"<{', '.join(parts)}>" if parts else ""


@dataclass(frozen=True)
class Syntax:
    """rustdoc gives where an item is defined, which is often in a private module."""

    defined: Json
    public: dict[tuple[str, ...], str]
    own: str = "Self"
    elided: str = "'_"

    def within(self, own: str) -> "Syntax":
        return replace(self, own=own)

    def name(self, item: int) -> str:
        crate, *inner = path = self.defined[str(item)]["path"]
        if tuple(path) in self.public:
            return self.public[tuple(path)]
        if crate in ("core", "alloc", "std"):
            return f"std::{inner[0]}::{inner[-1]}"
        if crate == "serde_core":
            return f"serde::{inner[-1]}"
        return "::".join(path)

    def path(self, path: Json, more: tuple[str, ...] = ()) -> str:
        kind, given = variant(path["args"] or "none")
        if kind == "parenthesized":
            inputs = ", ".join(map(self.type, given["inputs"]))
            return f"{self.name(path['id'])}({inputs}){self.result(given['output'])}"
        parts = [self.argument(one) for one in given["args"]] if given else []
        for one in given["constraints"] if given else []:
            parts.append(f"{one['name']} = {self.type(one['binding']['equality']['type'])}")
        return self.name(path["id"]) + angled([*parts, *more])

    def argument(self, argument: Json) -> str:
        kind, value = variant(argument)
        if kind == "lifetime":
            return self.elided if value == "'_" else str(value)
        return self.type(value) if kind == "type" else str(value["expr"])

    def result(self, output: Json) -> str:
        return f" -> {self.type(output)}" if output else ""

    def type(self, tagged: Json) -> str:
        kind, it = variant(tagged)
        match kind:
            case "resolved_path":
                return self.path(it)
            case "generic" | "primitive":
                return self.own if it == "Self" else str(it)
            case "tuple":
                return f"({''.join(self.type(one) + ', ' for one in it).rstrip()})"
            case "slice":
                return f"[{self.type(it)}]"
            case "array":
                return f"[{self.type(it['type'])}; {it['len']}]"
            case "impl_trait":
                return f"impl {self.bounds(it)}"
            case "dyn_trait":
                traits = [self.path(one["trait"]) for one in it["traits"]]
                return "dyn " + " + ".join(traits + [it["lifetime"]] * bool(it["lifetime"]))
            case "borrowed_ref":
                lifetime = it["lifetime"] or self.elided
                start = "&" if lifetime == "'_" else f"&{lifetime} "
                return start + ("mut " if it["is_mutable"] else "") + self.type(it["type"])
            case "raw_pointer":
                return f"*{'mut' if it['is_mutable'] else 'const'} {self.type(it['type'])}"
        raise NotImplementedError(f"a type of the kind {kind}")

    def bounds(self, bounds: Json) -> str:
        return " + ".join(map(self.bound, bounds))

    def bound(self, bound: Json) -> str:
        kind, it = variant(bound)
        if kind == "trait_bound":
            return ("?" if it["modifier"] == "maybe" else "") + self.path(it["trait"])
        if kind == "use":
            return f"use<{', '.join(variant(one)[1] for one in it)}>"
        return str(it)

    def generics(self, *lists: Json) -> tuple[list[str], str]:
        """The parameters of `lists`, lifetimes first, and their `where` clause."""
        parameters, clauses = [], []
        for parameter in (one for each in lists for one in each["params"]):
            name, (kind, it) = parameter["name"], variant(parameter["kind"])
            if kind == "const":
                parameters.append(f"const {name}: {self.type(it['type'])}")
            elif not it.get("is_synthetic"):
                parameters.append(name)
                clauses += [f"{name}: {self.bounds(it['bounds'])}"] if it.get("bounds") else []
        for predicate in (one for each in lists for one in each["where_predicates"]):
            it = predicate["bound_predicate"]
            clauses.append(f"{self.type(it['type'])}: {self.bounds(it['bounds'])}")
        parameters.sort(key=lambda name: not name.startswith("'"))
        return parameters, f" where {', '.join(clauses)}" if clauses else ""
