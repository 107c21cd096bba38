"""The results as Markdown, aligned so that it also reads well in a terminal."""
from dataclasses import dataclass
from typing import Iterator, Optional

from suite.results import BATON, BATON_BESIDE, COLUMNS, Results, ratio
from suite.sections import GROWTH_COUNTS, GROWTH_ORDERS, GROWTH_PHASES
from suite.targets import Target, growth_ratio, growth_times, loop_ratio


@dataclass(frozen=True)
class Table:
    title: str
    section: str
    figure: str = "ns"
    unit: float = 1
    shows_gains: bool = True


TABLES = (
    Table("Overhead: ns per operation", "overhead"),
    Table("Chains: ns per chunk of the pipeline, and per step of the stencil", "chains"),
    Table("By-value arguments: ns per region", "arguments"),
    Table("Bytes mapped `tofrom`: ns per region", "transfer"),
    Table("Live mappings: ns per region", "mappings"),
    Table("Live mappings: bookkeeping bytes each", "mappings", "bookkeeping_bytes"),
    Table("Threads: ns per region, on the slowest thread", "threads"),
    Table("Two threads: a region's time beside the other thread, over its time alone", "company",
          "slowdown", shows_gains=False),
    Table("One-region program: ms from start to end", "startup", unit=1e6),
    Table("One-region program: peak MiB", "startup", "peak_bytes", unit=1 << 20),
    Table("QMC: walker-steps a second", "qmc", "walker_steps_per_s"),
    Table("QMC on the simulators: counts per construct", "counts", "count", shows_gains=False),
    Table("On the simulators: the runtime's instructions per region", "instructions",
          "instructions"),
)


def number(value: Optional[float]) -> str:
    if value is None:
        return ""
    decimals = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    return f"{value:,.{decimals}f}"


def markdown(title: str, header: list[str], rows: list[list[str]]) -> str:
    """Leaves out empty columns. All but the first are aligned to the right."""
    kept = [index for index in range(len(header)) if any(row[index] for row in rows)]
    widths = {index: max(3, *(len(row[index]) for row in [header, *rows])) for index in kept}
    rule = ["-" * (widths.get(index, 1) - 1) + (":" if index else "-")
            for index in range(len(header))]

    def line(row: list[str]) -> str:
        cells = (row[index].rjust(width) if index else row[index].ljust(width)
                 for index, width in widths.items())
        return "| " + " | ".join(cells) + " |\n"

    return f"### {title}\n\n" + "".join(line(row) for row in [header, rule, *rows])


def figure_rows(results: Results, table: Table) -> Iterator[list[str]]:
    for case in results.cases(table.section):
        values = [ratio(results.value(table.section, case, runtime, table.figure), table.unit)
                  for runtime in COLUMNS]
        gains = [results.gain(table.section, case, stock, table.figure)
                 if table.shows_gains else None for stock in BATON_BESIDE]
        if any(value is not None for value in values):
            yield [case, *map(number, values + gains)]


def growth_table(results: Results) -> str:
    header = ["", *(f"{count:,}: ms" for count in GROWTH_COUNTS), "ratio",
              *(f"{phase}: ratio" for phase in GROWTH_PHASES)]
    rows = [[order, *(number(ratio(time, 1e6)) for time in growth_times(results, order)),
             *(number(growth_ratio(results, order, phase)) for phase in ("all", *GROWTH_PHASES))]
            for order in GROWTH_ORDERS]
    return markdown("Mapping, attaching and unmapping many items: Baton's CPU time", header, rows)


def host_task_table(results: Results) -> str:
    rows = [[case, *(number(results.value("host_tasks", case, BATON, figure))
                     for figure in ("plain_ns", "preloaded_ns", "slowdown"))]
            for case in results.cases("host_tasks")]
    return markdown("A program without offload code: ns per host task with `depend`",
                    ["", "without the library", "with it", "ratio"], rows)


def target_row(target: Target) -> list[str]:
    return [target.name, f"{target.relation} {target.bound:g}", number(target.value),
            target.worst_case, "met" if target.is_met() else "MISSED"]


def tables(results: Results, targets: list[Target]) -> Iterator[str]:
    header = ["", *COLUMNS, *(stock.replace("stock", "× over") for stock in BATON_BESIDE)]
    for table in TABLES:
        if rows := list(figure_rows(results, table)):
            yield markdown(table.title, header, rows)
    if results.cases("host_tasks"):
        yield host_task_table(results)
    if results.cases("growth"):
        yield growth_table(results)
    if results.cases("loop"):
        yield markdown("Large loop: a target region's time over a plain `parallel for`'s",
                       ["", *COLUMNS],
                       [["loop", *(number(loop_ratio(results, name)) for name in COLUMNS)]])
    if targets:
        yield markdown("Targets", ["", "bound", "measured", "worst case", "verdict"],
                       [target_row(target) for target in targets])
