"""What the suite measures. Each section is a list of trials."""
import os
import shutil
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Optional

from suite import callgrind
from suite.build import Build, Runtime
from suite.process import Command, RunFailed
from suite.results import FLOOR, WITH_HELPER_THREADS
from suite.turns import run_in_turns

# Figures by case, then by name.
Figures = dict[str, dict[str, float]]

CORE_SCENARIOS = ("empty", "scalar", "present16", "args64", "qmc", "update", "alloc", "table100k",
                  "threads2", "arrays16")
SCENARIOS = (*CORE_SCENARIOS, "nowait", "nowait_alone", "nowait_no_library", "launches128",
             "temporaries", "random_sizes")
CHAINS = ("pipeline", "stencil")
HOST_TASK_CASES = {f"libomp {libomp}, team of {threads}": (libomp, threads)
                   for libomp in ("linked", "opened") for threads in (1, 2)}
COUNTED_SCENARIOS = ("empty", "scalar", "present16", "args64", "qmc", "arrays8")
SWEEPS = {
    "arguments": (1, 4, 16, 64, 256),
    "transfer": (8, 128, 2 << 10, 32 << 10, 512 << 10, 8 << 20),
    "mappings": (16, 1_000, 10_000, 100_000, 1_000_000),
    "threads": (1, 2, 4, 8, 16),
}
GROWTH_ORDERS = ("rising", "falling", "random")
GROWTH_PHASES = ("map", "attach", "unmap")
GROWTH_COUNTS = (100_000, 1_000_000)
SIMULATOR_COUNTS = ("waits", "driver_calls", "dispatches", "engine_copies", "allocations", "locks")

# By electrons: enough moves for a hundred turns or more.
QMC_MOVES = {8: 4800, 96: 960, 384: 384, 768: 200}

# Deferred constructs then run on the program's own threads, and wait for no other to get a core.
NO_HELPER_THREADS = {"LIBOMP_USE_HIDDEN_HELPER_TASK": "0"}
NO_LIBRARY = {"LD_PRELOAD": ""}

# Cases that are the `nowait` scenario with these settings.
NOWAIT_VARIANTS = {"nowait_alone": NO_HELPER_THREADS, "nowait_no_library": NO_LIBRARY}


@dataclass(frozen=True)
class Trial:
    section: str
    label: str
    runtime: str
    repeats: int
    measure: Callable[[], Figures]

    def run(self) -> dict[str, Figures]:
        return {self.runtime: self.measure()}


@dataclass(frozen=True)
class JointTrial:
    """Measures all runtimes at once."""
    section: str
    label: str
    repeats: int
    run: Callable[[], dict[str, Figures]]
    runtime: str = "all runtimes in turn"


AnyTrial = Trial | JointTrial


@dataclass
class Plan:
    build: Build
    quick: bool
    repeats: int
    only: list[str]
    notes: list[str] = field(default_factory=list)

    def wants(self, case: str) -> bool:
        return not self.only or case in self.only or case.split(":")[0] in self.only

    def length(self, milliseconds: int) -> str:
        return "2x" if self.quick else f"{milliseconds}ms"

    def trial(self, section: str, case: str, runtime: str, command: Command,
              repeats: Optional[int] = None) -> Trial:
        return Trial(section, case, runtime, repeats or self.repeats,
                     lambda: {case: command.run().figures()})

    def fewer_repeats(self) -> int:
        return (self.repeats + 1) // 2

    def more_repeats(self) -> int:
        return self.repeats * (1 if self.quick else 5)


def beside_floor(plan: Plan, section: str, case: str, repeats: int) -> Iterator[Trial]:
    if not plan.wants(case):
        return
    scenario = "nowait" if case in NOWAIT_VARIANTS else case
    settings = NOWAIT_VARIANTS.get(case, {})
    floor = Command([str(plan.build.floor), plan.length(10), scenario], {})
    yield plan.trial(section, case, FLOOR, floor, repeats)
    for runtime in plan.build.runtimes:
        # Threads need time to spread over the cores; stock needs seconds for a million mappings.
        length = plan.length(100 if case.startswith("threads") else 30)
        once = runtime.stock and case == "mappings:1000000"
        command = plan.build.command(runtime, "overhead", length, scenario)
        yield plan.trial(section, case, runtime.name, command.with_settings(**settings),
                         1 if once else repeats)


def overhead(plan: Plan) -> Iterator[Trial]:
    for case in SCENARIOS:
        repeats = plan.more_repeats() if case in WITH_HELPER_THREADS else plan.repeats
        if not (plan.quick and case == "table100k"):
            yield from beside_floor(plan, "overhead", case, repeats)


def chains(plan: Plan) -> Iterator[Trial]:
    for case in CHAINS:
        yield from beside_floor(plan, "chains", case, plan.more_repeats())


def host_tasks(plan: Plan) -> Iterator[Trial]:
    """A program without offload code, without the library and at once with it."""
    def measure(case: str, command: Command) -> Figures:
        plain = command.with_settings(**NO_LIBRARY).run().figures()["ns"]
        preloaded = command.run().figures()["ns"]
        return {case: {"plain_ns": plain, "preloaded_ns": preloaded, "slowdown": preloaded / plain}}

    baton = plan.build.runtimes[0]
    for case, (libomp, threads) in HOST_TASK_CASES.items() if plan.wants("host_tasks") else ():
        command = plan.build.command(baton, "host_tasks", plan.length(20), f"host_tasks:{threads}")
        if libomp == "opened":
            program, *arguments = command.arguments
            library = Path(program).with_name("libperf_host_tasks_library.so")
            command = Command([str(plan.build.opener), str(library), *arguments], command.settings)
        yield Trial("host_tasks", case, baton.name, plan.more_repeats(),
                    partial(measure, case, command))


def sweep(name: str, plan: Plan) -> Iterator[Trial]:
    sizes = SWEEPS[name][:2] if plan.quick else SWEEPS[name]
    for size in sizes:
        if name != "threads" or size <= 2 * (os.cpu_count() or 1):
            yield from beside_floor(plan, name, f"{name}:{size}", plan.fewer_repeats())


def growth_case(order: str, count: int, phase: str = "all") -> str:
    return f"{order} {phase}:{count}"


def growth(plan: Plan) -> Iterator[Trial]:
    """Only Baton is measured, against itself."""
    def measure(order: str, count: int) -> Figures:
        items = count // 1000 if plan.quick else count
        phases = plan.build.command(baton, "growth", order, str(items)).run().figures()
        return {growth_case(order, count, phase): {"ns": time}
                for phase, time in (phases | {"all": sum(phases.values())}).items()}

    baton = plan.build.runtimes[0]
    for order in GROWTH_ORDERS if plan.wants("growth") else ():
        for count in GROWTH_COUNTS:
            yield Trial("growth", growth_case(order, count), baton.name, plan.fewer_repeats(),
                        partial(measure, order, count))


def company(plan: Plan) -> Iterator[Trial]:
    if len(os.sched_getaffinity(0)) < 2:
        plan.notes.append("Two threads were not compared with one: that takes two cores.")
        return
    for runtime in plan.build.runtimes if plan.wants("company") else ():
        command = plan.build.command(runtime, "overhead", plan.length(100), "company")
        yield plan.trial("company", "company", runtime.name, command, plan.fewer_repeats())


def startup(plan: Plan) -> Iterator[Trial]:
    def measure(command: Command) -> Figures:
        output = command.run()
        return {"startup": output.figures() | {"ns": output.seconds * 1e9}}

    for runtime in plan.build.runtimes if plan.wants("startup") else ():
        yield Trial("startup", "startup", runtime.name, 1 if plan.quick else 4 * plan.repeats,
                    partial(measure, plan.build.command(runtime, "startup")))


def loop(plan: Plan) -> Iterator[Trial]:
    for runtime in plan.build.runtimes if plan.wants("loop") else ():
        command = plan.build.command(runtime, "loop", plan.length(300),
                                     "loop:1000" if plan.quick else "loop")
        yield plan.trial("loop", "loop", runtime.name, command, plan.fewer_repeats())


@dataclass(frozen=True)
class QmcVariant:
    electrons: int
    buffers: str = "pageable"
    ranks: int = 1
    has_helper_threads: bool = False

    def __str__(self) -> str:
        return (f"{self.electrons} electrons, {self.buffers}"
                + (f", {self.ranks} ranks" if self.ranks > 1 else "")
                + (", helper threads" if self.has_helper_threads else ""))


def qmc_variants(plan: Plan) -> Iterator[QmcVariant]:
    sizes = (8,) if plan.quick else tuple(QMC_MOVES)
    middle = 8 if plan.quick else 96
    yield from map(QmcVariant, sizes)
    yield from (QmcVariant(size, "pinned") for size in dict.fromkeys((sizes[0], sizes[-1])))
    yield from (QmcVariant(size, has_helper_threads=True) for size in dict.fromkeys((8, middle)))
    if shutil.which("mpirun"):
        yield QmcVariant(middle, ranks=2)
    else:
        plan.notes.append("QMC ran on one rank only: Open MPI's mpirun is not installed.")


def qmc_command(plan: Plan, variant: QmcVariant, runtime: Runtime) -> Command:
    # With more crowds than cores, they would spin on libomp's locks while the holder sleeps.
    crowds = max(min(4, len(os.sched_getaffinity(0))) // variant.ranks, 1)
    moves = 40 if plan.quick else QMC_MOVES[variant.electrons]
    # A program whose turn is over must not spin on a core that the next one needs.
    command = plan.build.command(runtime, "qmc", f"--electrons={variant.electrons}",
                                 f"--crowds={crowds}",
                                 f"--moves={moves}").with_settings(KMP_BLOCKTIME="0")
    if variant.buffers == "pinned":
        command = command.with_arguments("--pinned")
    if not variant.has_helper_threads:
        command = command.with_settings(**NO_HELPER_THREADS)
    if variant.ranks > 1:
        command = command.under("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to",
                                "none", "-n", str(variant.ranks))
    return command


def qmc(plan: Plan) -> Iterator[JointTrial]:
    def measure(variant: QmcVariant) -> dict[str, Figures]:
        runtimes = plan.build.runtimes[:1 if plan.quick and variant.ranks > 1 else None]
        outputs = run_in_turns([qmc_command(plan, variant, runtime) for runtime in runtimes],
                               variant.ranks, plan.build.scratch)
        return {runtime.name: {str(variant): output.figures()}
                for runtime, output in zip(runtimes, outputs)}

    for variant in qmc_variants(plan) if plan.wants("qmc") else ():
        yield JointTrial("qmc", str(variant), plan.repeats, partial(measure, variant))


def on_simulators(plan: Plan) -> Iterator[tuple[str, Runtime]]:
    for plugin in plan.build.simulated_plugins():
        for runtime in plan.build.simulated_runtimes(plugin):
            if not (plan.quick and runtime.stock):
                yield plugin, runtime


def counts(plan: Plan) -> Iterator[Trial]:
    def measure(plugin: str, runtime: Runtime) -> Figures:
        """A longer walk less a shorter one, which leaves start-up out. Neither ends a step."""
        totals = []
        for moves in (4, 8):
            command = plan.build.simulated(runtime, plugin, "qmc", "--electrons=10", "--crowds=1",
                                           "--walkers=2", f"--moves={moves}")
            # Helper threads and chains would poll the start-up's deferred upload, more in one walk
            # or less. The moves that are counted defer nothing.
            output, counted = plan.build.run_counted(
                command.with_settings(**NO_HELPER_THREADS, BATON_TASKS="off"))
            totals.append(output.figures() | counted)
        regions = totals[1]["regions"] - totals[0]["regions"]
        return {f"{plugin} {name}": {"count": (totals[1][name] - totals[0][name]) / regions}
                for name in SIMULATOR_COUNTS}

    for plugin, runtime in on_simulators(plan) if plan.wants("qmc") else ():
        yield Trial("counts", plugin, runtime.name, 1, partial(measure, plugin, runtime))


def instructions(plan: Plan) -> Iterator[Trial]:
    passes = 2 if plan.quick else 40
    cases = [case for case in COUNTED_SCENARIOS if plan.wants(case)][:1 if plan.quick else None]

    def measure(plugin: str, runtime: Runtime) -> Figures:
        dumps = plan.build.scratch / f"callgrind-{plugin}-{runtime.stock}"
        command = plan.build.simulated(runtime, plugin, "overhead", f"{passes}x", *cases)
        plan.build.run_counted(
            command.under("valgrind", *callgrind.OPTIONS, f"--callgrind-out-file={dumps}"))
        figures: Figures = {}
        for number, case in enumerate(cases, start=1):
            total = callgrind.runtime_instructions(dumps.with_suffix(f".{number}"))
            if total == 0:
                raise RunFailed(f"callgrind saw no runtime in {case} of: {command}")
            figures[f"{plugin} {case}"] = {"instructions": total / passes}
        return figures

    if not shutil.which("valgrind"):
        plan.notes.append("Instructions were not counted: valgrind is not installed.")
        return
    for plugin, runtime in on_simulators(plan) if cases else ():
        yield Trial("instructions", plugin, runtime.name, 1, partial(measure, plugin, runtime))


SECTIONS: dict[str, Callable[[Plan], Iterator[AnyTrial]]] = {
    "overhead": overhead,
    "chains": chains,
    "host_tasks": host_tasks,
    **{name: partial(sweep, name) for name in SWEEPS},
    "growth": growth,
    "company": company,
    "startup": startup,
    "loop": loop,
    "qmc": qmc,
    "counts": counts,
    "instructions": instructions,
}
