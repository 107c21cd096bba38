"""Finds the programs and runtimes of a build tree, and makes the commands that pair them."""
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from suite.process import Command, Output, RunFailed
from suite.results import BATON, BATON_16, STOCK_16, STOCK_19, STOCK_22

SIMULATORS = {"amdgpu": "libhsa-runtime64.so", "cuda": "libcuda.so"}
TASKS = "libbaton-tasks.so"


@dataclass(frozen=True)
class Runtime:
    name: str
    clang: int  # The compiler of the binaries that it runs.
    stock: Optional[int] = None


RUNTIMES = (Runtime(BATON, 19), Runtime(STOCK_19, 19, 19), Runtime(STOCK_22, 19, 22),
            Runtime(BATON_16, 16), Runtime(STOCK_16, 16, 16))


class Build:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder = folder
        self.scratch = scratch
        self.floor = folder / "perf/overhead/perf_floor"
        self.opener = folder / "perf/overhead/perf_opener"
        lines = (folder / "perf/toolchains.txt").read_text().splitlines()
        self._toolchains = {int(version): Path(path)
                            for version, path in (line.split(" ", 1) for line in lines)}
        self.runtimes = [runtime for runtime in RUNTIMES
                         if {runtime.clang, runtime.stock or runtime.clang}.issubset(
                             self._toolchains)]

    def command(self, runtime: Runtime, program: str, *arguments: str) -> Command:
        """Runs perf_PROGRAM with the CPU as the device; on Baton, as `baton run` would."""
        path = self.folder / f"offload/clang{runtime.clang}/perf_{program}"
        libraries = self.folder / "lib/baton"
        # LD_PRELOAD cannot hold a path with a space.
        preloaded = {"LD_PRELOAD": TASKS if " " in str(libraries) else str(libraries / TASKS)}
        if runtime.stock:
            preloaded = {}
            libraries = self._toolchains[runtime.stock] / "stock"
        return Command([str(path), *arguments], {
            "LD_LIBRARY_PATH": f"{libraries}:{self._toolchains[runtime.clang] / 'libomp'}",
            "LIBOMPTARGET_PLUGIN": "host",
            "OMP_TARGET_OFFLOAD": "mandatory",
            "KMP_WARNINGS": "0",
            **preloaded,
        }, is_on_stock=bool(runtime.stock))

    def simulated(self, runtime: Runtime, plugin: str, program: str, *arguments: str) -> Command:
        """Runs perf_PROGRAM_gpu on one simulated driver."""
        command = self.command(runtime, f"{program}_gpu", *arguments)
        path = f"{command.settings['LD_LIBRARY_PATH']}:{self._only_simulator(plugin)}"
        return command.with_settings(
            LD_LIBRARY_PATH=path, LIBOMPTARGET_PLUGIN=plugin, KMP_BLOCKTIME="0",
            BATON_SIM_STATS=str(self.scratch / "counts.json"),
            # Stock numbers its four x86-64 devices first.
            OMP_DEFAULT_DEVICE="4" if runtime.stock else "0")

    def run_counted(self, command: Command) -> tuple[Output, dict[str, int]]:
        """Runs a command from `simulated`, and gives the simulator's counts too."""
        stats = Path(command.settings["BATON_SIM_STATS"])
        stats.unlink(missing_ok=True)
        output = command.run()
        counts: dict[str, int] = json.loads(stats.read_text()) if stats.exists() else {}
        if not counts.get("dispatches"):
            raise RunFailed(f"the simulator saw no launch from: {command}")
        return output, counts

    def simulated_runtimes(self, plugin: str) -> list[Runtime]:
        """Stock 19 cannot load the cubins of CUDA 13."""
        return [runtime for runtime in self.runtimes
                if runtime.clang == 19 and (runtime.stock, plugin) != (19, "cuda")]

    def simulated_plugins(self) -> list[str]:
        """Those that the GPU programs hold an image for."""
        targets = (self.folder / "perf/targets.txt").read_text().split()
        return [plugin for plugin, target in (("amdgpu", "gfx90a"), ("cuda", "sm_90"))
                if target in targets]

    def _only_simulator(self, plugin: str) -> Path:
        """A folder with that driver alone, since stock has no setting to choose a plugin."""
        folder = self.scratch / plugin
        if not folder.exists():
            folder.mkdir()
            for library in (self.folder / "lib/baton/sim").glob(SIMULATORS[plugin] + "*"):
                (folder / library.name).symlink_to(library)
        return folder
