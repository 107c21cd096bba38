"""The command line of perf/run."""
import argparse
import dataclasses
import json
import os
import re
import sys
import tempfile
from pathlib import Path

from suite import plot, tables
from suite.build import RUNTIMES, Build
from suite.process import RunFailed, StockAborted
from suite.results import Key, Results
from suite.sections import (CHAINS, COUNTED_SCENARIOS, SCENARIOS, SECTIONS, SWEEPS, AnyTrial,
                            Figures, Plan)
from suite.targets import measured_targets

DESCRIPTION = """Runs the same binaries on Baton and on stock libomptarget 16, 19 and 22, checks
every answer, and writes results.md, results.json and results.svg. Build first, with
`cmake --build build --target perf`. The status is 1 if a run failed, whatever the times."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="perf/run", description=DESCRIPTION)
    parser.add_argument("sections", nargs="*", metavar="SECTION",
                        help=f"all, or some of: {', '.join(SECTIONS)} (default: all but "
                        "instructions, which runs under valgrind)")
    parser.add_argument("--only", metavar="CASE,...", type=lambda text: text.split(","), default=[],
                        help="only these cases, such as mappings:1000 or: " + ", ".join(SCENARIOS))
    parser.add_argument("--baton-only", action="store_true", help="leave stock out")
    parser.add_argument("--quick", action="store_true",
                        help="check in seconds that everything works; its times mean nothing")
    parser.add_argument("--repeats", type=int, default=5, metavar="N",
                        help="runs of each scenario; longer cases get half (default: 5)")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build",
                        metavar="FOLDER", help="the build tree (default: build)")
    parser.add_argument("--output", type=Path, metavar="FOLDER",
                        help="where to write (default: perf/results in the build tree)")
    options = parser.parse_args()

    cases = {*SCENARIOS, *COUNTED_SCENARIOS, *CHAINS, *SWEEPS, "host_tasks", "growth", "company",
             "startup", "loop"}
    cases.update(f"{name}:{size}" for name, sizes in SWEEPS.items() for size in sizes)
    if unknown := set(options.sections) - {"all", *SECTIONS} or set(options.only) - cases:
        parser.error(f"no such section or case: {', '.join(sorted(unknown))}; see --help")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not (options.build / "perf/toolchains.txt").exists():
        parser.error(f"{options.build} is not a build tree with tests; see --build")
    if "all" in options.sections:
        options.sections = list(SECTIONS)
    options.sections = options.sections or [name for name in SECTIONS if name != "instructions"]
    return options


def run_trial(trial: AnyTrial, results: Results) -> dict[str, Figures]:
    try:
        return trial.run()
    except StockAborted:
        results.notes.append(f"Run again, since stock aborted: {trial.label} on {trial.runtime}.")
        return trial.run()


def run_trials(trials: list[AnyTrial], results: Results) -> None:
    """In rounds, so that a slow spell of the machine falls on every runtime alike."""
    rounds = max(trial.repeats for trial in trials)
    schedule = [trial for repeat in range(rounds) for trial in trials if repeat < trial.repeats]
    failed: set[AnyTrial] = set()
    interactive = sys.stderr.isatty()
    for done, trial in enumerate(schedule):
        progress = f"[{done + 1}/{len(schedule)}] {trial.section}: {trial.label} on {trial.runtime}"
        if interactive:
            print(f"\r\033[K{progress}", end="", file=sys.stderr, flush=True)
        elif done == 0 or trial.section != schedule[done - 1].section:
            print(progress, file=sys.stderr, flush=True)
        try:
            measured = {} if trial in failed else run_trial(trial, results)
        except RunFailed as failure:
            failed.add(trial)
            results.failures.append(f"{trial.label} on {trial.runtime}: {failure}")
            continue
        for runtime, figures in measured.items():
            for case, values in figures.items():
                for name, value in values.items():
                    results.add(Key(trial.section, case, runtime, name), value)
    if interactive:
        print("\r\033[K", end="", file=sys.stderr)


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else 'unknown CPU'}, {os.cpu_count()} cores"


def write_results(results: Results, folder: Path, quick: bool) -> None:
    machine = describe_machine()
    targets = [] if quick else measured_targets(results)
    report = "\n".join([f"Machine: {machine}. Times are with the CPU as the device.\n",
                        *tables.tables(results, targets), *(note + "\n" for note in results.notes)])
    document = {
        "machine": machine,
        "figures": [key._asdict() | {"value": results.value(*key), "samples": samples}
                    for key, samples in results.samples.items()],
        "targets": [dataclasses.asdict(target) | {"met": target.is_met()} for target in targets],
        "notes": results.notes,
        "failures": results.failures,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(report, encoding="utf-8")
    (folder / "results.json").write_text(json.dumps(document, indent=1) + "\n")
    (folder / "results.svg").write_text(plot.svg(results, f"The CPU as the device: {machine}"),
                                        encoding="utf-8")
    print(report)
    print(f"Wrote results.md, results.json and results.svg in {folder}", file=sys.stderr)


def measure(options: argparse.Namespace, scratch: Path) -> Results:
    build = Build(options.build.resolve(), scratch)
    plan = Plan(build, options.quick, 1 if options.quick else options.repeats, options.only)
    plan.notes += [f"Not measured: {runtime.name}. Run scripts/toolchains, then build again."
                   for runtime in RUNTIMES if runtime not in build.runtimes]
    if options.quick:
        plan.notes.append("This was a quick run: its answers were checked, its times mean nothing.")
    if options.baton_only:
        build.runtimes = build.runtimes[:1]
    trials = [trial for name in options.sections for trial in SECTIONS[name](plan)]
    if not trials:
        sys.exit(" ".join(["perf/run: nothing to measure in those sections.", *plan.notes]))
    results = Results(notes=plan.notes)
    run_trials(trials, results)
    return results


def main() -> int:
    options = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="baton-perf-") as scratch:
            results = measure(options, Path(scratch))
        write_results(results, options.output or options.build / "perf/results", options.quick)
    except OSError as error:
        sys.exit(f"perf/run: {error}\nIf a program is missing, build it: "
                 f"cmake --build {options.build} --target perf")
    except KeyboardInterrupt:
        return 130
    for failure in results.failures:
        print(f"FAILED: {failure}", file=sys.stderr)
    return 1 if results.failures else 0
