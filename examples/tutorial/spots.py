"""Counts the bright spots of a noisy image. The tutorial finds out why it is slow."""

from pathlib import Path

import bbprof
import numpy as np
import pyopencl as cl

SIDE = 1024

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, Path(__file__).with_name("smooth.cl").read_text()).build()
smooth, threshold = cl.Kernel(program, "smooth"), cl.Kernel(program, "threshold")

noise = np.random.default_rng(1).random(SIDE * SIDE, np.float32)
marks = np.empty(SIDE * SIDE, np.uint8)
image, spare, mask = (cl.Buffer(context, cl.mem_flags.READ_WRITE, own.nbytes) for own in (noise, noise, marks))
cl.enqueue_copy(queue, image, noise)

with bbprof.range("denoise"):
    for _ in range(10):
        smooth(queue, (SIDE, SIDE), (32, 8), image, spare, np.int32(SIDE))
        image, spare = spare, image

with bbprof.range("detect"):
    threshold(queue, (SIDE * SIDE,), (256,), image, mask, np.float32(0.6))
    cl.enqueue_copy(queue, marks, mask)

print(np.count_nonzero(marks), "bright pixels")
