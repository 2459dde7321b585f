"""Profiles, as the `bbprof` program reports them."""

from __future__ import annotations

import html
import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any


class ProfileError(Exception):
    """A file could not be opened as a profile."""


def _report(stored: bytes, form: str) -> str:
    # A notebook's kernel often runs without its environment's programs on PATH.
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    program = shutil.which("bbprof", path=folders)
    if program is None:
        raise ProfileError("the bbprof program is neither beside this Python nor on PATH")
    command = [program, "report", "-", "--format", form]
    done = subprocess.run(command, input=stored, capture_output=True, check=False)
    if done.returncode != 0:
        raise ProfileError(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode()


def _work(entry: dict[str, Any]) -> dict[str, Any]:
    moved = entry["bytes"]["global"]
    return {
        "instructions": entry["instructions"],
        "flops": sum(entry["flops"].values()) + sum(entry.get("tensor_flops", {}).values()),
        "global_bytes": moved["read"] + moved["written"],
    }


def _variant(entry: dict[str, Any]) -> tuple[str, ...]:
    return (entry["symbol"], *entry.get("configuration", []))


class Profile:
    """A profile. Each table is a list of flat rows, which `pandas.DataFrame` takes as it is.

    A notebook shows it as the HTML report.
    """

    def __init__(self, stored: bytes) -> None:
        self._stored = stored
        self.report: dict[str, Any] = json.loads(_report(stored, "json"))
        """Every figure, as `bbprof report --format json` has it."""

    @property
    def kernels(self) -> list[dict[str, Any]]:
        """A row for each kernel, the costliest first. One without counts has the reason in `skipped`.

        Its time is missing unless each launch has one.
        """
        rows = {
            _variant(one): {
                "kernel": one["name"],
                "launches": one["launches"],
                "time_ns": None if one["missing"] else one["time_ns"],
                "with_counters": one["with_counters"],
            }
            | dict.fromkeys(["instructions", "flops", "global_bytes", "skipped"])
            for one in self.report["times"]
        }
        for one in self.report["kernels"]:
            row = rows.setdefault(_variant(one), {"kernel": one["name"], "launches": one["launches"]})
            row.update({field: (row.get(field) or 0) + more for field, more in _work(one).items()})
        for one in self.report["skipped"]:
            rows.get(_variant(one), {})["skipped"] = one["reason"]
        return list(rows.values())

    @property
    def sizes(self) -> list[dict[str, Any]]:
        """A row for each launch size of each kernel, with the median and the spread of its time."""
        return [
            {"kernel": kernel["name"]} | one | {side: one[side] and tuple(one[side]) for side in ("global", "local")}
            for kernel in self.report["times"]
            for one in kernel["sizes"]
        ]

    @property
    def lines(self) -> list[dict[str, Any]]:
        """A row for each source line of each counted kernel."""
        return [
            {"kernel": kernel["name"], "file": one["file"], "line": one["line"], "runs": one["count"]} | _work(one)
            for kernel in self.report["kernels"]
            for one in kernel["lines"]
        ]

    @property
    def ranges(self) -> list[dict[str, Any]]:
        """A row for each kernel in each range. Nested ranges are joined by slashes."""
        return [{"range": "/".join(one["path"])} | _cost(one) for one in self.report.get("ranges", [])]

    @property
    def stacks(self) -> list[dict[str, Any]]:
        """A row for each kernel and stack, with the innermost line that is not a library's."""
        rows = []
        for one in self.report.get("stacks", []):
            own = [frame for frame in one["frames"] if not frame["is_library"]] or [{}]
            rows.append({field: own[-1].get(field) for field in ("function", "file", "line")} | _cost(one))
        return rows

    def _repr_html_(self) -> str:
        page = html.escape(_report(self._stored, "html"))
        return f'<iframe sandbox="allow-scripts" srcdoc="{page}" style="width: 100%; height: 40em; border: 0"></iframe>'


def _cost(entry: dict[str, Any]) -> dict[str, Any]:
    return {field: entry[field] for field in ("kernel", "launches", "time_ns", "instructions")}


def load(path: str | os.PathLike[str] = "bbprof.json") -> Profile:
    """Opens a profile of any release."""
    return Profile(Path(path).read_bytes())
