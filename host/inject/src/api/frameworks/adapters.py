"""Has frameworks tell bbprof what a driver cannot see, and keep their PTX.

Each adapter wraps functions of one module as it is imported. It uses names that are private there,
so it does nothing where they are missing, and none of its own errors reaches the application.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Adapter = Callable[[Any], None]
ADAPTERS: dict[str, Adapter] = {}
SOUGHT: set[str] = set()


@functools.cache
def library() -> Any:
    import ctypes

    process = ctypes.PyDLL(None)
    process.bbprof_adapter_compiled.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p]
    return process


def adapts(module: str) -> Callable[[Adapter], Adapter]:
    return lambda adapter: ADAPTERS.setdefault(module, adapter)


def wrap(owner: Any, name: str, call: Callable[..., Any]) -> None:
    """Has `call` take the place of a function. It gets that function, and then the arguments."""
    found = vars(owner).get(name)
    real = getattr(found, "__func__", found)
    if real is not None:

        @functools.wraps(real)
        def wrapper(*arguments: Any, **named: Any) -> Any:
            return call(real, *arguments, **named)

        setattr(owner, name, type(found)(wrapper) if isinstance(found, (classmethod, staticmethod)) else wrapper)


def enclose(owner: Any, name: str, state: str) -> None:
    """Has bbprof know that this thread is in `state` while a function runs."""

    def call(real: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        with announced(state):
            return real(*arguments, **named)

    wrap(owner, name, call)


@contextmanager
def announced(state: str) -> Iterator[None]:
    announce = getattr(library(), f"bbprof_adapter_{state}")
    announce(1)
    try:
        yield
    finally:
        announce(0)


@contextmanager
def loading(describe: Callable[[], list[tuple[str, object]]]) -> Iterator[None]:
    """Gives the modules that are loaded inside it a configuration."""
    with suppress(Exception):
        items = (f"{key}={spelled(value)}" for key, value in describe())
        library().bbprof_adapter_loading("\n".join(items).encode())
    try:
        yield
    finally:
        library().bbprof_adapter_loading(None)


def spelled(value: object) -> str:
    """Without an address in it, which would differ from run to run."""
    text = str(getattr(value, "__name__", getattr(value, "value", value)))
    return " ".join(text.split(" at 0x")[0].split())[:40]


def launch_options(holder: Any) -> list[tuple[str, object]]:
    return [(name, getattr(holder, name, None)) for name in ("num_warps", "num_stages", "num_ctas", "maxnreg")]


@adapts("triton.runtime.autotuner")
def triton_trials(module: Any) -> None:
    enclose(module.Autotuner, "_bench", "trial")


@adapts("triton.compiler.compiler")
def triton_variants(module: Any) -> None:
    def describe(kernel: Any) -> list[tuple[str, object]]:
        source = kernel.src
        names = source.fn.arg_names
        constants = [(names[at[0]], value) for at, value in source.constants.items() if len(at) == 1]
        types = [(name, kind) for name, kind in source.signature.items() if kind != "constexpr"]
        aligned = [(f"{names[at[0]]}%16", 0) for at, facts in source.attrs.items() if len(at) == 1 and facts]
        return constants + launch_options(kernel.metadata) + types + aligned

    def load(real: Callable[..., None], kernel: Any) -> None:
        # This is called at each launch.
        if getattr(kernel, "module", None) is not None:
            return real(kernel)
        with loading(lambda: describe(kernel)):
            return real(kernel)

    wrap(module.CompiledKernel, "_init_handles", load)


@adapts("torch._inductor.runtime.triton_heuristics")
def inductor_kernels(module: Any) -> None:
    def describe(result: Any) -> list[tuple[str, object]]:
        return [*result.config.kwargs.items(), *launch_options(result.config), *result.compile_meta["signature"].items()]

    def load(real: Callable[..., Any], result: Any) -> Any:
        with loading(lambda: describe(result)):
            return real(result)

    enclose(module.CachingAutotuner, "bench", "trial")
    for kind in (module.TritonCompileResult, module.StaticTritonCompileResult):
        wrap(kind, "make_launcher", load)


@adapts("torch._inductor.runtime.benchmarking")
def inductor_timers(module: Any) -> None:
    for kind in (module.TritonBenchmarker, module.InductorBenchmarker):
        enclose(kind, "benchmark_gpu", "trial")


@adapts("torch._inductor.select_algorithm")
def inductor_templates(module: Any) -> None:
    enclose(module.AlgorithmSelectorCache, "benchmark_in_current_process", "trial")


@adapts("torch._inductor.fx_passes.pad_mm")
def inductor_padding(module: Any) -> None:
    enclose(module, "_should_pad", "trial")


@adapts("torch.autograd")
def torch_backward(module: Any) -> None:
    enclose(module, "_engine_run_backward", "backward")


@adapts("jax._src.xla_bridge")
def jax_ptx(module: Any) -> None:
    """With line information, XLA's cubins keep their PTX."""

    def start(real: Callable[..., Any], *arguments: Any) -> Any:
        flags = os.environ.get("XLA_FLAGS", "")
        # A value that does not start with a dash names a file.
        if "xla_gpu_generate_line_info" not in flags and flags.strip()[:1] in ("", "-"):
            os.environ["XLA_FLAGS"] = f"{flags} --xla_gpu_generate_line_info=true".strip()
        return real(*arguments)

    # XLA ends the process at a flag that it does not know.
    if library().bbprof_adapter_wants_counts() and sys.modules["jax.version"].__version_info__ >= (0, 6):
        wrap(module, "_discover_and_register_pjrt_plugins", start)


@adapts("jax._src.compiler")
def jax_trials(module: Any) -> None:
    for state in ("trial", "native_trial"):
        enclose(module, "backend_compile_and_load", state)


@adapts("numba.cuda.dispatcher")
def numba_lines(module: Any) -> None:
    def build(real: Callable[..., None], /, *arguments: Any, **named: Any) -> None:
        if "lineinfo" in named and not named.get("debug"):
            named["lineinfo"] = True
        real(*arguments, **named)

    # Lines are part of a kernel's symbol, so a run that is only timed has them too.
    wrap(module._Kernel, "__init__", build)
    # Its cache must not get code with our lines, and what it holds has no PTX.
    wrap(module.CUDADispatcher, "enable_caching", lambda *_: None)


@adapts("numba.cuda.codegen")
def numba_ptx(module: Any) -> None:
    def link(real: Callable[..., Any], code: Any, cc: object = None) -> Any:
        linked = real(code, cc)
        with suppress(Exception):
            [ptx] = [code.get_lto_ptx(cc)] if code._lto else code.get_asm_strs(cc)
            cubin = bytes(getattr(linked, "code", linked))
            library().bbprof_adapter_compiled(cubin, len(cubin), ptx.encode())
        return linked

    if library().bbprof_adapter_wants_counts():
        wrap(module.CUDACodeLibrary, "get_cubin", link)


@adapts("pycuda.compiler")
def pycuda_ptx(module: Any) -> None:
    if library().bbprof_adapter_wants_counts():
        module.DEFAULT_NVCC_FLAGS.append("-lineinfo")


@adapts("warp.config")
def warp_ptx(module: Any) -> None:
    if library().bbprof_adapter_wants_counts():
        module.cuda_output = module.cuda_output or "ptx"


def adapt(name: str, module: ModuleType) -> None:
    with suppress(Exception):
        ADAPTERS.pop(name)(module)


def adapt_imported() -> None:
    """For the modules whose import began before this one's."""
    for name in list(ADAPTERS):
        module = sys.modules.get(name)
        if module is not None and not getattr(module.__spec__, "_initializing", False):
            adapt(name, module)


class Finder:
    """Leaves finding to the others, and adapts a module once it has run."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> ModuleSpec | None:
        adapt_imported()
        # Another finder may ask all in turn, as this one does.
        if name not in ADAPTERS or name in SOUGHT:
            return None
        SOUGHT.add(name)
        try:
            found = (other.find_spec(name, path, target) for other in sys.meta_path if hasattr(other, "find_spec"))
            spec = next(filter(None, found), None)
        finally:
            SOUGHT.discard(name)
        loader: Any = spec and spec.loader
        with suppress(AttributeError):
            real = loader.exec_module

            def run(module: ModuleType) -> None:
                real(module)
                adapt(module.__name__, module)

            loader.exec_module = run
        return spec


sys.meta_path.insert(0, Finder)
