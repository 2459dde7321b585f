"""Lists a program's commands, flags and their fixed values, from its help."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

FLAG = re.compile(r"^(?:  (-\w), |      )(--[\w-]+)(?:( <)|$|  )", re.MULTILINE)


def command_lines(folder: Path, command: list[str]) -> Iterator[str]:
    """One line for each, in which VALUE stands for any value."""
    text = subprocess.check_output([folder / command[0], *command[1:], "--help"], text=True)
    start = " ".join(command)
    yield start
    flags = list(FLAG.finditer(text))
    for flag, end in zip(flags, [*(flag.start() for flag in flags[1:]), len(text)], strict=True):
        for name in filter(None, flag.group(1, 2)):
            yield f"{start} {name}{' VALUE' * bool(flag[3])}"
        yield from (f"{start} {flag[2]} {value}" for value in values(text[flag.end() : end]))
    yield from (f"{start} {value}" for value in values(text[: flags[0].start()]))
    listed = text.partition("Commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (?!help )(\S+)", listed, re.MULTILINE):
        yield from command_lines(folder, [*command, name])


def values(text: str) -> list[str]:
    inline = re.search(r"\[possible values: ([^]]*)\]", text)
    return (
        re.split(r",\s+", inline[1]) if inline else re.findall(r"^ +- ([\w-]+)", text, re.MULTILINE)
    )
