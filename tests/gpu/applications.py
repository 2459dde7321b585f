"""Checks `bbprof run` on CUDA applications: `applications.py BBPROF [NAME...]`.

It lies beside the applications that `scripts/cuda-apps` builds. Those are for Hopper GPUs.
"""

import os
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from folder import BBPROF, HERE, Folder, Json, Skip


def expect(report: Json, **kernels: tuple[int, int, int]) -> None:
    """Checks the launches, threads and trips of all kernels, and that none is missing."""
    seen = {
        kernel["name"]: (kernel["launches"], kernel["work_items"], kernel["opcodes"].get("brev.b32", 0))
        for kernel in report["kernels"]
    }
    problems = report["skipped"], report.get("partial")
    assert seen == kernels and not any(problems), (seen, problems)


def times(here: Folder) -> Json:
    return {row["name"]: row for row in here.report()["times"]}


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
        assert (times(here)["spin"]["timed_launches"], times(here)["spin"]["sources"]) == (2 * n, ["cupti"])
    here.environment["BBPROF_CUPTI"] = "off"
    here.profile("runtime graph 3")
    assert "CUPTI" in times(here)["spin"]["missing"] and times(here)["(whole graphs)"]["timed_launches"] == 3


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
    here.environment["BBPROF_CUPTI"] = "off"
    here.run(BBPROF, "run", "--", str(HERE / "runtime"), "tiny", "30000")
    expect(here.report(), tiny=(30001, 30001 * 32, 0))
    assert times(here)["tiny"]["sources"] == ["cuda-events", "estimate"] and here.stored()["kernels"][0]["time_ns"]


def test_reset(here: Folder) -> None:
    expect(here.profile("runtime reset"), spin=(2, 2048, 1024 * 5))


def test_killed(here: Folder) -> None:
    for cupti in ["", "off"]:
        here.environment["BBPROF_CUPTI"] = cupti
        here.run(BBPROF, "run", "--", str(HERE / "runtime"), "killed", status=-9)
        [kernel] = here.report()["kernels"]
        assert kernel["opcodes"]["brev.b32"] == kernel["launches"] * 1024 * 2000 > 0
        assert here.stored()["partial"] and times(here)["spin"]["time_ns"]
    assert here.stored()["kernels"][0]["time_ns"]


def test_trap(here: Folder) -> None:
    report = here.profile("runtime trap")
    assert not report["kernels"] and "a launch failed" in report["skipped"][0]["reason"], report


def test_dynamic_parallelism(here: Folder) -> None:
    expect(here.profile("children"), parent=(1, 4, 0), child=(4, 128, 128 * 7))
    assert times(here)["parent"]["time_ns"] and "other kernels" in times(here)["child"]["missing"], times(here)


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
    assert not any("nvcc" in reason or "gencode" in reason for reason in reasons.values()), reasons


def test_autotuner_runs_originals_and_variants_have_names(here: Folder) -> None:
    report = here.profile("frameworks.py triton tuned")
    moved = {one["name"]: (one["launches"], one["bytes"]["global"]["read"]) for one in report["kernels"]}
    assert moved == {"repeat[FACTOR=2]": (1, 4 << 20), "repeat[FACTOR=3]": (2, 8 << 20)}, moved
    assert not report["skipped"] and len(report["trials"]) == 2, (report["skipped"], report["trials"])


def test_jax(here: Folder) -> None:
    report = here.profile("frameworks.py jax")
    assert sum(one["bytes"]["global"]["written"] for one in report["kernels"]) == 3 * 4 * 4096, report["skipped"]


def test_numba(here: Folder) -> None:
    report = here.profile("frameworks.py numba")
    [kernel] = report["kernels"]
    assert kernel["flops"]["f64"] == 5 * 1000 and not report["skipped"], (kernel["flops"], report["skipped"])
    assert "values[at] += 1" in here.run(BBPROF, "annotate")


def test_beside_torch_profiler(here: Folder) -> None:
    """The application prints what its own profiler saw."""
    here.profile("frameworks.py torch profiled")
    [row] = times(here).values()
    assert (row["launches"], row["timed_launches"]) == (9, 9) and {"cupti", "cuda-events"} <= set(row["sources"]), row


def test_profiler_calls_open_the_window(here: Folder) -> None:
    report = here.profile("frameworks.py torch window")
    assert [row["timed_launches"] for row in report["times"]] == [4], report["times"]


def test_training_step(here: Folder) -> None:
    command = [sys.executable, str(HERE / "training.py"), "compiled"]
    here.run(BBPROF, "run", "--stacks", "--time-pass", "--", *command)
    report = here.report()
    assert all(row["missing"] is None and not row["with_counters"] for row in report["times"]), report["times"]
    assert all(row["launches"] % 25 == 0 for row in report["times"]) and not report["notes"][1:], report["notes"]
    assert {tuple(row["path"]) for row in report["ranges"]} == {("forward",), ("backward",), ("update",)}
    own = {frame["file"] for row in report["stacks"] for frame in row["frames"] if not frame["is_library"]}
    assert own == {command[1]} and all(row["time_ns"] for row in report["stacks"]), own
    assert 0 < report["counted_time_share"] < 1
    screen = here.run(BBPROF, "report").splitlines()
    assert sum("(training.py:" in line for line in screen[:12]) >= 5, screen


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
    with ThreadPoolExecutor(10) as pool:
        results = list(pool.map(outcome, reversed(chosen)))
    failed = sum(result.startswith("FAILED") for result in results)
    print(f"{results.count('ok')} passed, {failed} failed")
    return not failed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(0 if tests(temporary, sys.argv[2:]) else 1)
