"""Writes Rust that uses all of a crate's public items, and compiles only while none has changed."""

from collections.abc import Iterator
from dataclasses import replace

from rust_syntax import Json, Syntax, angled, variant

NO_GENERICS: Json = {"params": [], "where_predicates": []}
# Stable Rust cannot name these.
UNSTABLE = {"Freeze", "StructuralPartialEq", "TrivialClone", "UnsafeUnpin"}


def exports(crate: Json, module: int, path: str) -> Iterator[tuple[str, int]]:
    """The public path and the id of each item in `module`."""
    for member in crate["index"][str(module)]["inner"]["module"]["items"]:
        item = crate["index"][str(member)]
        used = item["inner"].get("use")
        if used and used["is_glob"]:
            yield from exports(crate, used["id"], path)
        elif "module" in item["inner"]:
            yield from exports(crate, member, f"{path}::{item['name']}")
        elif used:
            yield f"{path}::{used['name']}", used["id"]
        else:
            yield f"{path}::{item['name']}", member


class Uses:
    def __init__(self, crate: Json, public: dict[tuple[str, ...], str]) -> None:
        self.index: Json = crate["index"]
        self.syntax = Syntax(crate["paths"], public)

    def item(self, path: str, number: int) -> Iterator[str]:
        item = self.index.get(str(number))
        if item is None:
            yield f"use {path};"
            return
        kind, it = variant(item["inner"])
        if kind == "function":
            yield self.call(self.syntax, path, it, NO_GENERICS)
        elif kind == "constant":
            yield f"const X: {self.syntax.type(it['type'])} = {path};"
        elif kind == "trait":
            yield from self.trait(path, it)
        elif kind in ("struct", "enum"):
            names = [parameter["name"] for parameter in it["generics"]["params"]]
            is_open = "non_exhaustive" in item["attrs"]
            write = self.struct if kind == "struct" else self.enum
            for signature in write(path, path + angled(names), it, is_open):
                yield self.function(self.syntax, signature, it["generics"])
            yield from self.implementations(it["impls"])
        else:
            raise NotImplementedError(f"{path} is a {kind}")

    def function(self, syntax: Syntax, parts: tuple[str, str], *generics: Json) -> str:
        parameters, clause = syntax.generics(*generics)
        own = [syntax.elided] * (syntax.elided != "'_")
        return f"fn f{angled(own + parameters)}{parts[0]}{clause} {{ {parts[1]} }}"

    def call(self, syntax: Syntax, path: str, function: Json, outer: Json) -> str:
        """A function with the same signature, which passes its arguments on."""
        inputs, output = function["sig"]["inputs"], function["sig"]["output"]
        types = [syntax.type(type_) for _, type_ in inputs]
        if inputs and inputs[0][0] == "self" and types[0].startswith("&") and types[0][1] != "'":
            syntax = replace(syntax, elided="'own")
            types[0] = "&'own " + types[0][1:]
        head = ", ".join(f"a{at}: {type_}" for at, type_ in enumerate(types))
        body = f"{path}({', '.join(f'a{at}' for at in range(len(types)))})"
        parts = f"({head}){syntax.result(output)}", body
        marks = "".join(f"{one} " for one in ("const", "unsafe") if function["header"][f"is_{one}"])
        return marks + self.function(syntax, parts, outer, function["generics"])

    def fields(self, shape: Json, own: str) -> tuple[dict[str, str], bool]:
        """The public fields with their types, and whether there are others."""
        kind, it = variant(shape)
        numbers = it if kind == "tuple" else it["fields"] if it else []
        fields = [self.index[str(number)] for number in numbers if number is not None]
        syntax = self.syntax.within(own)
        types = {field["name"]: syntax.type(field["inner"]["struct_field"]) for field in fields}
        return types, None in numbers or bool(it and kind != "tuple" and it["has_stripped_fields"])

    def struct(self, path: str, own: str, it: Json, is_open: bool) -> Iterator[tuple[str, str]]:
        fields, has_private = self.fields(it["kind"], own)
        checks = " ".join(f"exactly::<{type_}>(&raw const x.{n});" for n, type_ in fields.items())
        values = ", ".join(f"{name}: x.{name}" for name in fields)
        if is_open or has_private:
            yield f"(x: {own})", checks
        else:
            yield f"(x: {own}) -> {own}", f"{checks} {path} {{ {values} }}"

    def enum(self, path: str, own: str, it: Json, is_open: bool) -> Iterator[tuple[str, str]]:
        arms = []
        for item in (self.index[str(number)] for number in it["variants"]):
            shape = item["inner"]["variant"]["kind"]
            fields, _ = self.fields(shape, own)
            names = [f"{name}: a{at}" for at, name in enumerate(fields)]
            names += [".."] * ("non_exhaustive" in item["attrs"])
            pattern = "" if shape == "plain" else f" {{ {', '.join(names)} }}"
            checks = [f"exactly::<{t}>(&raw const a{at});" for at, t in enumerate(fields.values())]
            arms.append(f"\n    {path}::{item['name']}{pattern} => {{ {' '.join(checks)} }}")
        yield f"(x: {own})", f"match x {{{''.join(arms)}{' _ => {}' * is_open} }}"

    def implementations(self, numbers: list[int]) -> Iterator[str]:
        plain: dict[str, list[str]] = {}
        for it in (self.index[str(number)]["inner"]["impl"] for number in numbers):
            if it["blanket_impl"] or it["is_negative"]:
                continue
            own = self.syntax.type(it["for"])
            syntax, trait = self.syntax.within(own), it["trait"]
            members = [self.index[str(number)] for number in it["items"]]
            if trait is None:
                yield from (self.member(syntax, member, it["generics"]) for member in members)
                continue
            crate, *_, name = syntax.defined[str(trait["id"])]["path"]
            if name in UNSTABLE or crate == "bitflags":
                continue
            types = ((one["name"], one["inner"].get("assoc_type")) for one in members)
            bound = syntax.path(
                trait, tuple(f"{n} = {syntax.type(t['type'])}" for n, t in types if t)
            )
            if it["generics"] == NO_GENERICS:
                plain.setdefault(own, []).append(bound)
            else:
                yield self.function(syntax, (f"(x: {own}) -> impl {bound}", "x"), it["generics"])
        for own, bounds in plain.items():
            yield f"fn f(x: {own}) -> impl {' + '.join(bounds)} {{ x }}"

    def member(self, syntax: Syntax, member: Json, outer: Json) -> str:
        kind, it = variant(member["inner"])
        path = f"<{syntax.own}>::{member['name']}"
        if kind == "function":
            return self.call(syntax, path, it, outer)
        parts = f"(){syntax.result(it['type'])}", f"const {{ {path} }}"
        return self.function(syntax, parts, outer)

    def trait(self, path: str, it: Json) -> Iterator[str]:
        """Calls each method, and implements the trait with those that it requires."""
        bound = {"name": "T", "kind": {"type": {"bounds": []}}}
        required = []
        for member in (self.index[str(number)] for number in it["items"]):
            name, function = member["name"], member["inner"]["function"]
            call = self.call(
                self.syntax.within("T"), f"T::{name}", function, NO_GENERICS | {"params": [bound]}
            )
            yield call.replace("T>(", f"T: {path}>(", 1)
            if not function["has_body"]:
                inputs = function["sig"]["inputs"]
                head = ", ".join(f"{n}: {self.syntax.type(type_)}" for n, type_ in inputs)
                parts = f"({head}){self.syntax.result(function['sig']['output'])}", "loop {}"
                method = self.function(self.syntax, parts, function["generics"])
                required.append("\n    " + method.replace("fn f", f"fn {name}", 1))
        yield f"#[derive(Clone, Copy)] struct X; impl {path} for X {{{''.join(required)} }}"
        if it["is_dyn_compatible"]:
            yield f"fn f(x: &dyn {path}) {{}}"
