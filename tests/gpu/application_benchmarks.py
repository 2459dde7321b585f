"""Times `bbprof run` on CUDA applications: `application_benchmarks.py BBPROF [loop|cold|libraries|callers|times|memory]...`."""

import csv
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from folder import BBPROF, HERE, Folder


def measured(here: Folder, *words: str) -> list[float]:
    line = next(line for line in here.run(*words).splitlines() if line.startswith("measured"))
    return [float(word) for word in line.split()[1:]]


def loop(scratch: str) -> None:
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
    for name, taken in times.items():
        print(f"{name:<18}{1e3 * taken:>10.1f} ms{taken / times['plain']:>9.2f}x")

    print("Tiny launches: microseconds each, and the application's peak memory")
    for count, cupti in [(100_000, ""), (400_000, ""), (100_000, "off")]:
        warm.environment["BBPROF_CUPTI"] = cupti
        tiny = [str(HERE / "runtime"), "tiny", str(count)]
        (plain, _), (counted, peak) = measured(warm, *tiny), measured(warm, *run, *tiny)
        assert warm.report()["kernels"][0]["launches"] == count + 1
        figures = f"plain {1e6 * plain:.2f}, added {1e6 * (counted - plain):.2f}"
        print(f"{count:>9,} launches{cupti and ' without CUPTI'}: {figures}, peak {peak / 1024:.0f} MiB")


def cold(scratch: str) -> None:
    def seconds(here: Folder, *words: str) -> float:
        start = time.perf_counter()
        here.run(*words)
        return time.perf_counter() - start

    print("Seconds for a whole program: plain, and what `bbprof run` adds with a warm and a cold cache")
    for name in ["thrust_sort", "sort_and_scan"]:
        warm, run = Folder(scratch), [BBPROF, "run", "--", str(HERE / name)]
        seconds(warm, *run)
        rounds = [[seconds(warm, run[-1]), seconds(warm, *run), seconds(Folder(scratch), *run)] for _ in range(3)]
        plain, again, first = map(statistics.median, zip(*rounds))
        print(f"{name:<18}{plain:>8.2f}{again - plain:>+8.2f}{first - plain:>+8.2f}")


def libraries(scratch: str) -> None:
    here = Folder(scratch)

    def medians(*words: str) -> dict[tuple[str, int], float]:
        here.run(BBPROF, "run", *words)
        rows = [row for row in here.report()["times"] if row["is_counted"] or "--time-only" in words]
        return {(row["name"], size["global"][0]): size["median_ns"] for row in rows for size in row["sizes"]}

    print("Overhead of each kernel, configuration and size that takes 10 µs or more, the worst first")
    for command in [[sys.executable, str(HERE / "triton_sweep.py")], [str(HERE / "sort_and_scan")]]:
        plain, counted = medians("--time-only", "--", *command), medians("--", *command)
        ratios = {key: counted[key] / plain[key] for key in counted if plain[key] >= 10_000}
        for (name, size), ratio in sorted(ratios.items(), key=lambda row: -row[1]):
            short = name.split("<")[0].split("::")[-1]
            print(f"{short:<44}{size:>10}{plain[name, size] / 1000:>8.1f} µs{ratio:>7.2f}")


def callers(scratch: str) -> None:
    here = Folder(scratch)
    print("Microseconds per tiny launch: in no range, in one range, each in a range, and in two ranges by turns")
    for name, command in [("C", [str(HERE / "launch_cost")]), ("PyTorch", [sys.executable, str(HERE / "launch_cost.py")])]:
        for label, prefix in [("plain", []), ("run", [BBPROF, "run", "--"]), ("run --stacks", [BBPROF, "run", "--stacks", "--"])]:
            print(f"{name:<8}{label:<14}", *(f"{1e6 * one:7.2f}" for one in measured(here, *prefix, *command)))


def times(scratch: str) -> None:
    """All runs start together, and then take turns on the GPU."""
    modes, base = ["eager", "compiled", "graphs"], Folder(scratch)

    def script(mode: str, *more: str) -> list[str]:
        return [sys.executable, str(HERE / "training.py"), mode, *more]

    # One run compiles and tunes, so that all others have the same kernels.
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda mode: base.run(*script(mode)), modes[1:]))
    runs = {}
    for mode in modes:
        for timer in ["reference", "torch.profiler", "CUPTI", "events"]:
            output = f"{mode}-{timer}.json"
            command = script(mode, "--wait", "--profile", output)
            if timer in ["CUPTI", "events"]:
                command = [BBPROF, "run", "--time-only", "-o", output, "--", *script(mode, "--wait")]
            environment = {**base.environment, "BBPROF_CUPTI": "off" if timer == "events" else ""}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            runs[mode, timer] = subprocess.Popen(command, cwd=base.path, env=environment, **pipes)
    assert all(run.stdout.readline() == b"ready\n" for run in runs.values())
    for run in runs.values():
        run.stdin.close()
        assert run.stdout.readline() == b"done\n"
    assert all(run.wait() == 0 for run in runs.values())

    def by_kernel(mode: str, timer: str) -> dict[str, list[float]]:
        """Launches and microseconds."""
        stored = json.loads((base.path / f"{mode}-{timer}.json").read_text())
        if "times" not in stored:
            return stored
        found: dict[str, list[float]] = {}
        symbols = "\n".join(row["kernel"] for row in stored["times"])
        names = subprocess.run(["c++filt"], input=symbols, text=True, capture_output=True, check=True).stdout
        for name, row in zip(names.splitlines(), stored["times"]):
            sums = found.setdefault(name, [0, 0])
            for launches, ns in (one for size in row["sizes"] for one in size["bins"]):
                sums[:] = sums[0] + launches, sums[1] + ns / 1000
        return found

    print("25 training steps against torch.profiler: the total, and kernels within 5% or 2 µs a launch")
    for mode in modes:
        truth = by_kernel(mode, "reference")
        whole = sum(us for _, us in truth.values())
        for timer in ["torch.profiler", "CUPTI", "events"]:
            seen = by_kernel(mode, timer)
            pairs = [(truth[name], seen[name]) for name in truth if seen.get(name, [0])[0] == truth[name][0]]
            errors = [((own - us) / launches, us / launches) for (launches, us), (_, own) in pairs]
            close = sum(abs(error) <= max(2, 0.05 * us) for error, us in errors)
            each = statistics.median([error for error, _ in errors] or [float("nan")])
            total = sum(us for _, us in seen.values()) / whole - 1
            print(f"{mode:<9}{whole / 1000:7.1f} ms  {timer:<15}{total:+7.1%}  {close} of {len(truth)} close,", end=" ")
            print(f"{len(pairs)} timed in full, median error {each:+.2f} µs")


# Nsight Compute's metrics, by the figure that they add up to.
METRICS = {
    "sectors": [f"l1tex__t_sectors_pipe_lsu_mem_global_op_{kind}.sum" for kind in ["ld", "st", "atom", "red"]],
    "wavefronts": [f"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{kind}.sum" for kind in ["ld", "st"]]
    + ["sm__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op_ldgsts.sum"],
}


def memory(scratch: str) -> None:
    here, nine = Folder(scratch), str(HERE / "nine_kernels")
    ours = [BBPROF, "run", "--detail", "memory", "--"]
    metrics = ",".join(name for names in METRICS.values() for name in names)
    ncu = ["ncu", "--csv", "--page", "raw", "--print-units", "base", "--metrics", metrics]
    print("Global sectors and shared wavefronts of three launches: bbprof's, Nsight Compute's, and the difference")
    for command in [[nine], [str(HERE / "transposes")], [sys.executable, str(HERE / "triton_matmul.py")]]:
        theirs: Counter[tuple[str, str]] = Counter()
        _, *rows = csv.DictReader(line for line in here.run(*ncu, *command).splitlines() if line.startswith('"'))
        for row in rows:
            for figure, names in METRICS.items():
                amounts = (row[name].split(" ")[0].replace(",", "").replace("n/a", "") for name in names)
                theirs[row["Kernel Name"].split("(")[0], figure] += sum(int(amount or 0) for amount in amounts)
        here.run(*ours, *command)
        for kernel in here.report()["kernels"]:
            name, cells = kernel["name"].split("[")[0], []
            for space, figure in [("global", "sectors"), ("local", "wavefronts")]:
                own, other = kernel["memory"][space][figure], theirs[name, figure]
                cells.append(f"{own:>16,}{other:>16,}{(own - other) / max(other, 1):>+8.1%}")
            print(f"{name:<18}", *cells)
    plain, warm, slow = (measured(here, *prefix, nine)[0] for prefix in [[], ours, ncu])
    print(f"The launch loop: plain {1e3 * plain:.1f} ms, bbprof {1e3 * warm:.1f}, ncu {1e3 * slow:.0f} ({slow / warm:.1f}x)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        parts = {part.__name__: part for part in [loop, cold, libraries, callers, times, memory]}
        for name in sys.argv[2:] or parts:
            parts[name](temporary)
