"""The figures of one run of the suite."""
import statistics
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

# Columns. A binary from clang 16 runs on stock 16; one from clang 19 on stock 19 and 22.
FLOOR = "floor"
BATON = "Baton"
BATON_16 = "Baton (clang 16)"
STOCK_16 = "stock 16"
STOCK_19 = "stock 19"
STOCK_22 = "stock 22"
COLUMNS = (FLOOR, BATON, STOCK_19, STOCK_22, BATON_16, STOCK_16)
BATON_BESIDE = {STOCK_19: BATON, STOCK_22: BATON, STOCK_16: BATON_16}

# Where libomp's helper threads land changes a run's time severalfold in these.
WITH_HELPER_THREADS = ("nowait", "nowait_no_library", "pipeline", "stencil")


class Key(NamedTuple):
    section: str
    case: str
    runtime: str
    figure: str


def ratio(numerator: Optional[float], denominator: Optional[float]) -> Optional[float]:
    return None if numerator is None or not denominator else numerator / denominator


@dataclass
class Results:
    samples: dict[Key, list[float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add(self, key: Key, value: float) -> None:
        self.samples.setdefault(key, []).append(value)

    def cases(self, section: str) -> list[str]:
        return list(dict.fromkeys(key.case for key in self.samples if key.section == section))

    def value(self, section: str, case: str, runtime: str, figure: str = "ns") -> Optional[float]:
        """The best repeat, since noise only slows a program.

        With threads it can also keep them from meeting, and only times have such a bias: the rest
        take the median.
        """
        samples = self.samples.get(Key(section, case, runtime, figure))
        if not samples:
            return None
        has_threads = case in WITH_HELPER_THREADS or case.startswith("threads")
        is_time = figure == "ns" and not has_threads
        return min(samples) if is_time else statistics.median(samples)

    def gain(self, section: str, case: str, stock: str, figure: str = "ns") -> Optional[float]:
        """How many times better Baton is than that stock version, on the same binary.

        Rates come from programs that took turns, so each repeat gives a ratio of its own.
        """
        if figure.endswith("_per_s"):
            ours, theirs = (self.samples.get(Key(section, case, runtime, figure), [])
                            for runtime in (BATON_BESIDE[stock], stock))
            ratios = [our / their for our, their in zip(ours, theirs)]
            return statistics.median(ratios) if ratios else None
        return ratio(self.value(section, case, stock, figure),
                     self.value(section, case, BATON_BESIDE[stock], figure))

    def least_gain(self, section: str, case: str, figure: str = "ns") -> Optional[float]:
        gains = (self.gain(section, case, stock, figure) for stock in BATON_BESIDE)
        return min((gain for gain in gains if gain is not None), default=None)
