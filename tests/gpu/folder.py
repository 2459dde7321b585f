"""Where the applications beside this file run, under the `bbprof` that is the first argument."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BBPROF = os.path.abspath(sys.argv[1])
Json = dict[str, Any]


class Skip(Exception):
    """The machine lacks what a test needs."""


class Folder:
    """A working directory with caches of its own."""

    def __init__(self, parent: str) -> None:
        self.path = Path(tempfile.mkdtemp(dir=parent))
        caches = ["BBPROF_CACHE", "CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"]
        self.environment = {**os.environ, **{name: str(self.path / name) for name in caches}}
        self.environment.pop("CUDA_CACHE_DISABLE", None)

    def run(self, *words: str, status: int = 0) -> str:
        done = subprocess.run(
            words,
            cwd=self.path,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=240,
            check=False,
        )
        assert done.returncode == status, f"{words}: {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout

    def report(self) -> Json:
        return json.loads(self.run(BBPROF, "report", "bbprof.json", "--format", "json"))

    def stored(self) -> Json:
        return json.loads((self.path / "bbprof.json").read_text())

    def profile(self, line: str, *options: str) -> Json:
        """Runs an application without and with bbprof, which must not change what it prints."""
        name, *arguments = line.split()
        command = [str(HERE / name), *arguments]
        if name.endswith(".py"):
            if not importlib.util.find_spec(arguments[0]):
                raise Skip(f"{arguments[0]} is not installed")
            command.insert(0, sys.executable)
        self.printed = self.run(*command)
        profiled = self.run(BBPROF, "run", *options, "--", *command)
        assert profiled == self.printed, f"{profiled!r} is not {self.printed!r}"
        return self.report()
