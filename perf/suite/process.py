"""Runs a benchmark program under a time limit, and reads its figures."""
import contextlib
import os
import shlex
import signal
import subprocess
import threading
import time
from dataclasses import dataclass, replace

TIME_LIMIT_S = 300

# A setting left in the user's shell would change what is measured.
FOREIGN_SETTINGS = ("BATON_", "LIBOMP", "OMP_", "KMP_", "LD_")


class RunFailed(Exception):
    """A program gave a wrong answer, crashed or ran out of time."""


class StockAborted(RunFailed):
    """Stock's runtime, or libomp under it, now and then fails an assertion of its own."""


@dataclass(frozen=True)
class Output:
    text: str
    seconds: float

    def figures(self) -> dict[str, float]:
        """From lines "SCENARIO KEY VALUE". What several ranks print is added up."""
        figures: dict[str, float] = {}
        for line in self.text.splitlines():
            with contextlib.suppress(ValueError):
                _, key, value = line.split()
                figures[key] = figures.get(key, 0) + float(value)
        return figures


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    settings: dict[str, str]
    is_on_stock: bool = False

    def with_settings(self, **settings: str) -> "Command":
        return replace(self, settings=self.settings | settings)

    def with_arguments(self, *arguments: str) -> "Command":
        return replace(self, arguments=[*self.arguments, *arguments])

    def under(self, *launcher: str) -> "Command":
        return replace(self, arguments=[*launcher, *self.arguments])

    def __str__(self) -> str:
        assignments = (f"{name}={shlex.quote(value)}" for name, value in self.settings.items())
        return " ".join([*assignments, shlex.join(self.arguments)])

    def run(self) -> Output:
        environment = {name: value for name, value in os.environ.items()
                       if not name.startswith(FOREIGN_SETTINGS)} | self.settings

        def kill() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        # With a timeout of its own, subprocess would poll for the exit, and blur short times.
        watchdog = threading.Timer(TIME_LIMIT_S, kill)
        watchdog.daemon = True
        watchdog.start()
        start = time.perf_counter()
        try:
            with subprocess.Popen(self.arguments, env=environment, stdin=subprocess.DEVNULL,
                                  stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                                  errors="replace", start_new_session=True) as process:
                try:
                    text, errors = process.communicate()
                except KeyboardInterrupt:
                    kill()
                    raise
            seconds = time.perf_counter() - start
        finally:
            watchdog.cancel()
        if process.returncode != 0:
            ending = "time limit" if seconds >= TIME_LIMIT_S else f"status {process.returncode}"
            aborted = self.is_on_stock and process.returncode == -signal.SIGABRT
            failure = StockAborted if aborted else RunFailed
            raise failure(f"{ending} from: {self}\n{errors[-1000:].strip()}")
        return Output(text, seconds)
