"""Checks and times `bbprof run` on CUDA applications: `applications.py BBPROF [tests|bench] [NAME...]`.

It lies beside the applications that `scripts/cuda-apps` builds. Those are for Hopper GPUs.
"""

import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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
            timeout=150,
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


def expect(report: Json, **kernels: tuple[int, int, int]) -> None:
    """Checks the launches, threads and trips of all kernels, and that none is missing."""
    seen = {
        kernel["name"]: (kernel["launches"], kernel["work_items"], kernel["opcodes"].get("brev.b32", 0))
        for kernel in report["kernels"]
    }
    problems = report["skipped"], report.get("partial")
    assert seen == kernels and not any(problems), (seen, problems)


def test_static_runtime(here: Folder) -> None:
    expect(here.profile("runtime plain"), spin=(3, 3072, 1024 * 6))
    stored = here.stored()
    assert stored["transfers"] == {"to_device": 4096 + 128, "to_host": 32768}, stored["transfers"]
    assert stored["kernels"][0]["sizes"] == [{"global": [1024, 1, 1], "local": [256, 1, 1], "launches": 3}]
    assert stored["kernels"][0]["time_ns"] == sum(one["duration_ns"] for one in stored["timeline"]) > 0


def test_options(here: Folder) -> None:
    expect(here.profile("runtime plain", "--placement", "every-block"), spin=(3, 3072, 1024 * 6))
    expect(here.profile("runtime plain", "--per-launch", "--detail", "warps"), spin=(3, 3072, 1024 * 6))
    counts = [launch["counts"]["functions"][0] for launch in here.stored()["timeline"]]
    assert [(max(one["blocks"]), max(one["warps"])) for one in counts] == [(1024, 32), (2048, 64), (3072, 96)]
    for options in [["--time-only"], ["--kernel", "tiny"]]:
        report = here.profile("runtime plain", *options)
        [skipped] = report["skipped"]
        assert not report["kernels"] and skipped["launches"] == 3 and options[0] in skipped["reason"]


def test_variables(here: Folder) -> None:
    expect(here.profile("runtime variables"), with_variables=(1, 64, 64 * 6))
    assert "managed 164" in here.printed


def test_graph(here: Folder) -> None:
    for n in [1, 100]:
        expect(here.profile(f"runtime graph {n}"), tiny=(1, 1, 0), spin=(2 * n, 2048 * n, 1024 * 7 * n))


def test_no_ptx(here: Folder) -> None:
    report = here.profile("no_ptx graph 5")
    assert {one["name"]: one["launches"] for one in report["skipped"]} == {"spin": 10, "tiny": 1}
    assert all("code=compute_90" in one["reason"] for one in report["skipped"])


def test_threads(here: Folder) -> None:
    for program in ["runtime", "per_thread"]:
        expect(here.profile(f"{program} threads"), spin=(2400, 2400 * 1024, 2400 * 2048))
    assert len({launch["queue"] for launch in here.stored()["timeline"]}) == 8
    assert "PTX for sm_80" in here.stored()["modules"][0]["notes"][0]


def test_cooperative_and_cluster(here: Folder) -> None:
    report = here.profile("runtime cooperative")
    threads = int(here.printed.split()[1])
    expect(report, together=(1, threads, 2 * threads), spin=(1, 1024, 5120))


def test_short_kernels_keep_exact_counts_when_their_time_is_estimated(here: Folder) -> None:
    here.run(BBPROF, "run", "--", str(HERE / "runtime"), "tiny", "30000")
    expect(here.report(), tiny=(30001, 30001 * 32, 0))
    assert "estimate" in here.stored()["notes"][0] and here.stored()["kernels"][0]["time_ns"]


def test_reset(here: Folder) -> None:
    expect(here.profile("runtime reset"), spin=(2, 2048, 1024 * 5))


def test_killed(here: Folder) -> None:
    here.run(BBPROF, "run", "--", str(HERE / "runtime"), "killed", status=-9)
    [kernel] = here.report()["kernels"]
    assert kernel["opcodes"]["brev.b32"] == kernel["launches"] * 1024 * 2000 > 0
    assert here.stored()["partial"] and here.stored()["kernels"][0]["time_ns"]


def test_trap(here: Folder) -> None:
    report = here.profile("runtime trap")
    assert not report["kernels"] and "a launch failed" in report["skipped"][0]["reason"], report


def test_dynamic_parallelism(here: Folder) -> None:
    expect(here.profile("children"), parent=(1, 4, 0), child=(4, 128, 128 * 7))


def test_driver_api(here: Folder) -> None:
    kernels = {"in_module": (4, 200, 200), "in_library": (2, 100, 100), "linked": (1, 50, 0)}
    expect(here.profile("driver"), **kernels, **{"(shared functions)": (0, 0, 50)})


def test_thrust_sort(here: Folder) -> None:
    report = here.profile("thrust_sort")
    written = sum(kernel["bytes"]["global"]["written"] for kernel in report["kernels"])
    assert not report["skipped"] and written >= 4 * 4 << 20, (report["skipped"], written)


def test_cupy(here: Folder) -> None:
    """The run without bbprof has warmed CuPy's own cache, and the first with it warms ours."""
    counts = []
    for _ in range(2):
        report = here.profile("frameworks.py cupy")
        counts.append({kernel["name"]: kernel["opcodes"] for kernel in report["kernels"]})
        assert counts[-1]["spin"]["brev.b32"] == 64 * 9
        # CuPy's wheel has CUB's reduction only as machine code.
        for one in report["skipped"]:
            assert one["name"].startswith("cub::") and "no PTX" in one["reason"], one
        assert "__brev(value + 1)" in here.run(BBPROF, "annotate", "--kernel", "spin")
    assert counts[0] == counts[1] and len(counts[0]) > 3


def test_triton(here: Folder) -> None:
    report = here.profile("frameworks.py triton")
    [kernel] = report["kernels"]
    assert kernel["bytes"]["global"]["read"] == kernel["bytes"]["global"]["written"] == 4000
    assert not report["skipped"] and "tl.store(target" in here.run(BBPROF, "annotate")


def test_torch_compile(here: Folder) -> None:
    report = here.profile("frameworks.py torch")
    counted = [kernel["name"] for kernel in report["kernels"]]
    reasons = {one["name"]: one["reason"] for one in report["skipped"]}
    assert here.printed == "True\n" and sum(name.startswith("triton_") for name in counted) >= 2, reasons
    assert reasons and not any(name.startswith("triton_") for name in reasons), reasons
    assert all("no PTX" in reason or "licence" in reason for reason in reasons.values()), reasons


def use_opencl(here: Folder, loader: str) -> None:
    opencl = HERE / "opencl"
    for source in [*opencl.glob("*.cl"), *opencl.glob("*.spv")]:
        shutil.copy(source, here.path)
    libraries = [str(opencl / loader), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    here.environment.update(LD_LIBRARY_PATH=":".join(libraries), OCL_ICD_VENDORS=f"{opencl}/vendors/")


def check_opencl(here: Folder, loader: str, line: str, **launches: int) -> None:
    """Each launch of `walk` or `stage` makes 3 + i % 4 atomic increments in each of 256 work-items."""
    use_opencl(here, loader)
    report = here.profile(f"opencl/{line}")
    seen = {
        kernel["name"]: sum(n for name, n in kernel["opcodes"].items() if name.startswith(("atom.", "red.")))
        for kernel in report["kernels"]
    }
    problems = report["skipped"], report.get("partial")
    expected = {name: count * (256 * 3 + 64 * 6) for name, count in launches.items()}
    assert seen == expected and not any(problems), (seen, problems)


def test_opencl_as_a_layer(here: Folder) -> None:
    check_opencl(here, "layers", "linked plain walk.cl -nv-line-info", walk=5)
    assert here.stored()["modules"][0]["build"]["options"] == "-nv-line-info"
    assert "atomic_inc(out + i);" in here.run(BBPROF, "annotate"), here.stored()["modules"][0]["listing"]["files"]


def test_opencl_without_layers(here: Folder) -> None:
    check_opencl(here, "toolkit", "linked own_queues walk.cl", walk=40)


def test_opencl_opened_and_from_a_binary(here: Folder) -> None:
    check_opencl(here, "toolkit", "opened cached walk.cl", walk=5)


def test_opencl_with_provided_il(here: Folder) -> None:
    app = str(HERE / "opencl/linked")
    for loader, line in [("layers", "careful walk.spv"), ("toolkit", "specialised special.spv")]:
        use_opencl(here, loader)
        here.run(BBPROF, "run", "--provide-il", "--", app, *line.split())
        [kernel] = here.report()["kernels"]
        assert kernel["opcodes"]["OpAtomicIIncrement"] == 5 * (256 * 3 + 64 * 6), kernel["opcodes"]
    here.run(BBPROF, "run", "--", app, "plain", "walk.spv", status=1)
    assert "--provide-il" in here.run(BBPROF, "report", "bbprof.json")


def test_opencl_compiled_apart(here: Folder) -> None:
    check_opencl(here, "toolkit", "linked linked callee.cl caller.cl", walk=5)


def test_opencl_queries(here: Folder) -> None:
    check_opencl(here, "toolkit", "linked queries walk.cl -cl-kernel-arg-info", walk=1)


def test_opencl_clone(here: Folder) -> None:
    check_opencl(here, "toolkit", "linked cloned walk.cl", walk=5)


def test_opencl_local_memory(here: Folder) -> None:
    check_opencl(here, "toolkit", "linked greedy walk.cl", stage=5, walk=5)


def bench(scratch: str) -> None:
    def measured(here: Folder, *words: str) -> list[float]:
        line = next(line for line in here.run(*words).splitlines() if line.startswith("measured"))
        return [float(word) for word in line.split()[1:]]

    warm, nine, run = Folder(scratch), str(HERE / "nine_kernels"), [BBPROF, "run", "--"]
    measured(warm, *run, nine)
    assert len(warm.report()["kernels"]) == 9
    rounds = [
        [measured(warm, nine)[0], measured(warm, *run, nine)[0], measured(Folder(scratch), *run, nine)[0]]
        for _ in range(3)
    ]
    times = dict(zip(["plain", "bbprof run, warm", "bbprof run, cold"], map(statistics.median, zip(*rounds))))
    if shutil.which("ncu"):
        times["ncu"] = measured(warm, "ncu", "--metrics", "thread_inst_executed,inst_executed", nine)[0]
    print("The launch loop of the nine kernels: 27 launches, and the loading of their module")
    for name, time in times.items():
        print(f"{name:<18}{1e3 * time:>10.1f} ms{time / times['plain']:>9.2f}x")

    print("Tiny launches: microseconds each, and the application's peak memory")
    for count in [100_000, 400_000]:
        tiny = [str(HERE / "runtime"), "tiny", str(count)]
        (plain, _), (counted, peak) = measured(warm, *tiny), measured(warm, *run, *tiny)
        assert warm.report()["kernels"][0]["launches"] == count + 1
        figures = f"plain {1e6 * plain:.2f}, added {1e6 * (counted - plain):.2f}"
        print(f"{count:>9,} launches: {figures}, peak {peak / 1024:.0f} MiB")


def tests(scratch: str, wanted: list[str]) -> bool:
    def outcome(test: Callable[[Folder], None]) -> str:
        try:
            test(Folder(scratch))
            result = "ok"
        except Skip as why:
            result = f"SKIPPED: {why}"
        except Exception:  # noqa: BLE001 (any error fails this test alone)
            result = "FAILED\n" + traceback.format_exc(-2)[-1500:]
        print(test.__name__, result, flush=True)
        return result

    chosen = [test for name, test in globals().items() if name.startswith("test_")]
    chosen = [test for test in chosen if not wanted or any(word in test.__name__ for word in wanted)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(outcome, reversed(chosen)))
    failed = sum(result.startswith("FAILED") for result in results)
    print(f"{results.count('ok')} passed, {failed} failed")
    return not failed


if __name__ == "__main__":
    part = sys.argv[2:3]
    with tempfile.TemporaryDirectory() as temporary:
        if part != ["bench"] and not tests(temporary, sys.argv[3:]):
            sys.exit(1)
        if part != ["tests"]:
            bench(temporary)
