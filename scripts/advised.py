#!/usr/bin/env python3
"""Prints a C file with the advice for it in place: `scripts/advised.py FILE.c <ADVICE.json`."""

import json
import re
import sys
from pathlib import Path

decision = json.load(sys.stdin)["decisions"][0]
lines = Path(sys.argv[1]).read_text().splitlines()
for region in reversed(decision["regions"]):
    first = last = region["line"] - 1
    while lines[last].endswith("\\"):
        last += 1
    if region["metadirective"]:
        lines[first : last + 1] = [region["metadirective"]]
    else:
        lines[last] += " " + region["if_clause"]
condition = decision["condition"]
for line in lines:
    is_data = re.match("#pragma (omp target|acc) data", line)
    print(f"{line} if({condition})" if is_data else line)
