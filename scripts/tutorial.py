#!/usr/bin/env python3
"""Follows docs/tutorial.md as a new user would: `scripts/tutorial.py WHEEL`.

Its commands run in one shell, in an empty home and environment. WHEEL stands for the checkout that
pip would build. Each line of a `text` block must be in the output of the commands before it, apart
from spaces, and from what stands for a `…`.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
NETWORK = re.compile(r"\w*_proxy|SSL_CERT_\w+|PIP_(CERT|INDEX_URL)", re.IGNORECASE)
END_OF_STEP = "--- end of a step ---"


def steps() -> list[tuple[str, str]]:
    """Each block of commands, with what it is said to print."""
    found: list[tuple[str, str]] = []
    for kind, text in re.findall(r"```(sh|text)\n(.*?)```", (SOURCE / "docs/tutorial.md").read_text(), re.DOTALL):
        found.append((text, "") if kind == "sh" else (found.pop()[0], text))
    return found


def is_printed(line: str, output: str) -> bool:
    parts = (r"\s+".join(map(re.escape, part.split())) for part in line.split("…"))
    return re.search(".*".join(parts), output) is not None


def main(wheel: Path) -> None:
    script = "".join(f"{commands}echo '{END_OF_STEP}'\n" for commands, _ in steps())
    script = script.replace("pip install . ", f"pip install {shlex.quote(str(wheel))} ")
    (SOURCE / ".tools").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(SOURCE / "examples", Path(home, "examples"))
        for shared in ["scripts", ".tools"]:
            Path(home, shared).symlink_to(SOURCE / shared)
        environment = {name: value for name, value in os.environ.items() if NETWORK.fullmatch(name)}
        environment |= {"HOME": home, "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
        shell = ["bash", "-euc", f"exec 2>&1\n{script}"]
        done = subprocess.run(shell, cwd=home, env=environment, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if done.returncode:
        sys.exit(f"{done.stdout}\nerror: a command of the tutorial ended with status {done.returncode}")
    for (commands, expected), output in zip(steps(), done.stdout.split(END_OF_STEP)):
        for line in expected.splitlines():
            if not is_printed(line, output):
                sys.exit(f"{commands}{output}\nerror: the tutorial says that this prints:\n{line}")
    print("the tutorial works")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
