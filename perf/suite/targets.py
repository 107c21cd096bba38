"""The project's performance targets, each as one number beside its bound."""
import operator
import statistics
from dataclasses import dataclass
from typing import Callable, Iterable, Iterator, Optional

from suite.build import SIMULATORS
from suite.results import BATON, FLOOR, STOCK_16, STOCK_19, STOCK_22, Results, ratio
from suite.sections import (CORE_SCENARIOS, GROWTH_COUNTS, GROWTH_ORDERS, HOST_TASK_CASES,
                            SCENARIOS, QmcVariant, growth_case)

RELATIONS = {"≥": operator.ge, ">": operator.gt, "≤": operator.le, "<": operator.lt}

Gain = Callable[[str], Optional[float]]


@dataclass(frozen=True)
class Target:
    name: str
    relation: str
    bound: float
    value: Optional[float]
    worst_case: str = ""

    def is_met(self) -> bool:
        return self.value is not None and bool(RELATIONS[self.relation](self.value, self.bound))


def complete(cases: Iterable[str], gain: Gain) -> dict[str, float]:
    """Empty unless every case was measured, so that a partial run cannot claim a target."""
    gains = {case: gain(case) for case in cases}
    known = {case: value for case, value in gains.items() if value is not None}
    return known if len(known) == len(gains) else {}


def mean(cases: Iterable[str], gain: Gain) -> Optional[float]:
    gains = complete(cases, gain)
    return statistics.geometric_mean(gains.values()) if gains else None


def least(cases: Iterable[str], gain: Gain) -> tuple[Optional[float], str]:
    gains = complete(cases, gain)
    return min((value, case) for case, value in gains.items()) if gains else (None, "")


def greatest(cases: Iterable[str], cost: Gain) -> tuple[Optional[float], str]:
    costs = complete(cases, cost)
    return max((value, case) for case, value in costs.items()) if costs else (None, "")


def growth_times(results: Results, order: str, phase: str = "all") -> list[Optional[float]]:
    return [results.value("growth", growth_case(order, count, phase), BATON)
            for count in GROWTH_COUNTS]


def growth_ratio(results: Results, order: str, phase: str = "all") -> Optional[float]:
    few, many = growth_times(results, order, phase)
    return ratio(many, few)


def overhead_targets(results: Results) -> Iterator[Target]:
    def over(stock: str) -> Gain:
        return lambda case: results.gain("overhead", case, stock)

    yield Target("Speed-up over stock 19, geometric mean", "≥", 10,
                 mean(CORE_SCENARIOS, over(STOCK_19)))
    yield Target("Speed-up over stock 19, least of the core scenarios", "≥", 6,
                 *least(CORE_SCENARIOS, over(STOCK_19)))
    yield Target("arrays16, times its floor", "≤", 1.5,
                 ratio(results.value("overhead", "arrays16", BATON),
                       results.value("overhead", "arrays16", FLOOR)))
    for stock in (STOCK_16, STOCK_19, STOCK_22):
        yield Target(f"Speed-up over {stock}, least of all scenarios", ">", 1,
                     *least(SCENARIOS, over(stock)))
    yield Target("Allocations of random sizes, least speed-up over any stock", ">", 1,
                 results.least_gain("overhead", "random_sizes"))
    yield Target("Goal: speed-up over the fastest stock, geometric mean", "≥", 20,
                 mean(CORE_SCENARIOS, lambda case: results.least_gain("overhead", case)))


def task_targets(results: Results) -> Iterator[Target]:
    yield Target("A `nowait` link, speed-up over stock 19", "≥", 5,
                 results.gain("overhead", "nowait", STOCK_19))
    yield Target("QMC at 8 electrons with helper threads, least speed-up over any stock", "≥", 1.5,
                 results.least_gain("qmc", str(QmcVariant(8, has_helper_threads=True)),
                                    "walker_steps_per_s"))
    yield Target("Host tasks without offload code, times their cost without the library", "≤", 1.1,
                 *greatest(HOST_TASK_CASES,
                           lambda case: results.value("host_tasks", case, BATON, "slowdown")))


def scaling_targets(results: Results) -> Iterator[Target]:
    def swept(name: str, size: int, figure: str = "ns") -> Optional[float]:
        return results.value(name, f"{name}:{size}", BATON, figure)

    few, many = swept("arguments", 1), swept("arguments", 256)
    yield Target("A further by-value argument (1 to 256), ns", "<", 3,
                 (many - few) / 255 if few and many else None)
    yield Target("Two threads, times one thread's time", "≤", 1.5,
                 results.value("company", "company", BATON, "slowdown"))
    yield Target("A million mappings, bookkeeping bytes each", "<", 200,
                 swept("mappings", 1_000_000, "bookkeeping_bytes"))
    yield Target("A million mappings, times a region's time among 16", "<", 1.5,
                 ratio(swept("mappings", 1_000_000), swept("mappings", 16)))
    yield Target("Mapping, attaching and unmapping a million items, times 100,000", "≤", 15,
                 *greatest(GROWTH_ORDERS, lambda order: growth_ratio(results, order)))


def loop_ratio(results: Results, runtime: str) -> Optional[float]:
    """The median over the repeats, each of which timed both loops in turn."""
    times = {key.figure: samples for key, samples in results.samples.items()
             if key.section == "loop" and key.runtime == runtime}
    pairs = zip(times.get("ns", []), times.get("plain_ns", []))
    return statistics.median(target / plain for target, plain in pairs) if times else None


def program_targets(results: Results) -> Iterator[Target]:
    yield Target("One-region program, speed-up over stock 19", "≥", 4,
                 results.gain("startup", "startup", STOCK_19))
    yield Target("One-region program, peak MiB", "<", 10,
                 ratio(results.value("startup", "startup", BATON, "peak_bytes"), 1 << 20))
    yield Target("Large loop, times a plain `parallel for`", "≤", 1.05, loop_ratio(results, BATON))
    yield Target("QMC, least speed-up over any stock", "≥", 1, *least(
        results.cases("qmc"), lambda case: results.least_gain("qmc", case, "walker_steps_per_s")))
    for plugin in SIMULATORS:
        cases = [case for case in results.cases("instructions") if case.startswith(plugin)]
        yield Target(f"Simulated {plugin}, least ratio of stock's instructions to Baton's", ">", 5,
                     *least(cases, lambda case: results.least_gain("instructions", case,
                                                                   "instructions")))


def measured_targets(results: Results) -> list[Target]:
    targets = [*overhead_targets(results), *task_targets(results), *scaling_targets(results),
               *program_targets(results)]
    return [target for target in targets if target.value is not None]
