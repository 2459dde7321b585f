"""Runs an instrumented SPIR-V module from host code, and saves its counters.

    spv-instrument in.spv
    python own_host.py in.instrumented.spv counters.bin KERNEL...
    bbprof decode in.instrumented.spv.map.json counters.bin

Each KERNEL is launched once on 64 work-items, and takes one buffer of 64 integers.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl


def main(module: Path, saved: Path, kernels: list[str]) -> None:
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    program = cl.Program(context, module.read_bytes()).build()
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    data = cl.Buffer(context, flags, hostbuf=np.zeros(64, np.uint32))

    # 1. Make one zeroed buffer, of the size that the map gives.
    counter_map = json.loads(Path(f"{module}.map.json").read_bytes())
    counts = np.zeros(counter_map["counter_bytes"], np.uint8)
    counters = cl.Buffer(context, flags, hostbuf=counts)

    # 2. Only for a library: point it at the buffer.
    attach = counter_map["delivery"].get("pointer", {}).get("attach_kernel")
    if attach:
        cl.Kernel(program, attach)(queue, (1,), None, counters)

    # 3. Pass the buffer as one more argument, the last, to each instrumented kernel.
    instrumented = {kernel["name"] for kernel in counter_map["listing"]["kernels"]}
    for name in kernels:
        extra = [counters] if name in instrumented else []
        cl.Kernel(program, name)(queue, (64,), (16,), data, *extra)

    # 4. Save its bytes, once every launch has finished.
    cl.enqueue_copy(queue, counts, counters)
    counts.tofile(saved)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
