"""Compiling for the CPU, with the system's C++ compiler or else with the ziglang wheel's."""

from __future__ import annotations

import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from graphreplay.cache import kernels
from graphreplay.codegen.program import Program
from graphreplay.codegen.source import cpu_source, split, workers_source
from graphreplay.common.errors import CompilerError
from graphreplay.common.threads import usable_cores
from graphreplay.storage.descriptors import Indexes
from graphreplay.storage.projections import Projection

_OPTIONS = (
    *("-std=c++17", "-w", "-fPIC", "-pipe", "-pthread", "-fvisibility=hidden"),
    *("-fno-exceptions", "-fno-rtti", "-fno-strict-aliasing"),
    "-ffp-contract=off",  # fused multiply-add would round differently from Python and the GPU
)
_ZIG_OPTIONS = (
    # Its own headers, as the system may have none; and code that any processor can load from a
    # shared cache, where by default it is for this one's model.
    *("-target", "native-linux-gnu", "-mcpu=baseline"),
    *("-g0", "-fomit-frame-pointer", "-fno-sanitize=undefined"),  # the defaults of other compilers
)
_VECTOR_OPTIONS = ("-ftree-vectorize", *["-march=native"] * (platform.machine() == "x86_64"))
# Earlier ones always build and link their own mathematics, which rounds differently from Python's.
_OLDEST_ZIG = (0, 16)
_KERNELS_IN_A_PART = 2
_MOST_PARTS = 12
_PROCESSORS = Path("/proc/cpuinfo")


def library(program: Program) -> bytes:
    """A shared library. Its kernels are compiled in parts, side by side."""
    command, workers = [*find_compiler(), _level(program), *_OPTIONS], workers_source()
    if _is_zig(command):
        command += _ZIG_OPTIONS
    elif "vectorised_filters" in program.headers:
        command += _VECTOR_OPTIONS
    # The file's size and age tell versions apart without starting the compiler to ask.
    binary = Path(command[0]).stat()
    toolchain = [*command, f"{binary.st_size} {binary.st_mtime_ns}", *_machine(command)]

    def build_workers() -> bytes:
        with _compiling(command, workers) as output:
            return output()

    def build() -> bytes:
        count = min(usable_cores(), _MOST_PARTS, -(-len(program.kernels) // _KERNELS_IN_A_PART))
        sources = [cpu_source(program, part) for part in split(program, count)]
        with ExitStack() as running:
            outputs = [running.enter_context(_compiling(command, source)) for source in sources]
            shared = kernels.fetch(workers, toolchain, build_workers)
            return _link(command, [*(output() for output in outputs), shared])

    return kernels.fetch(workers + cpu_source(program, program.kernels), toolchain, build)


def _machine(command: list[str]) -> list[str]:
    """What else the code depends on. Machines may share a home directory, and so a cache."""
    described = [platform.machine(), *platform.libc_ver()]
    if any(option.endswith("=native") for option in command):
        described.append(_processor())
    return described


def _processor() -> str:
    with suppress(OSError), _PROCESSORS.open() as lines:
        for line in lines:
            if line.startswith(("flags", "Features")):
                return line
    return platform.node()


def _level(program: Program) -> str:
    """-O1 compiles in 55% of the time. Its code is up to a fifth slower in loops over whole tables,
    but a query that starts from an index waits mostly for memory and for Python."""
    kinds = set(map(type, program.descriptors))
    return "-O1" if Indexes in kinds and Projection not in kinds else "-O2"


def find_compiler() -> list[str]:
    """The command in $CXX if that is set; else the system's compiler; else the ziglang wheel's."""
    chosen = shlex.split(os.environ.get("CXX", ""))
    for name, *options in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if path := shutil.which(name):
            return [path, *options]
    if not chosen and (zig := _wheels_zig()):
        return [zig, "c++"]
    raise CompilerError(
        f"running on the CPU needs a C++ compiler, and {(chosen or ['c++'])[0]} is not on the PATH",
        hint="Correct the CXX environment variable, or unset it."
        if chosen
        else "Install g++ or clang++, or the ziglang extra (pip install ziglang), "
        "or name a compiler in the CXX environment variable.",
    )


def _wheels_zig() -> str | None:
    """The program itself: `python -m ziglang` would start an interpreter for every part."""
    from importlib import metadata  # slow to import, and seldom needed

    try:
        wheel = metadata.distribution("ziglang")
    except metadata.PackageNotFoundError:
        return None
    if tuple(map(int, wheel.version.split(".")[:2])) < _OLDEST_ZIG:
        raise CompilerError(
            f"there is no C++ compiler on the PATH, and ziglang {wheel.version} is too old",
            hint="Run: pip install --upgrade ziglang",
        )
    return shutil.which(str(wheel.locate_file("ziglang/zig")))


def _is_zig(command: list[str]) -> bool:
    return Path(command[0]).name == "zig"


def _compiling(command: list[str], source: str) -> AbstractContextManager[Callable[[], bytes]]:
    return _running([*command, "-c"], {"unit.cpp": source.encode()})


def _link(command: list[str], objects: list[bytes]) -> bytes:
    # The few functions that kernels call are found in the C library that Python has loaded. Reading
    # the standard libraries would be most of a link, and Zig would first build them.
    runtime = ["-nostdlib"] if _is_zig(command) else ["-nodefaultlibs", "-lgcc"]
    files = {f"{n}.o": code for n, code in enumerate(objects)}
    with _running([*command, "-shared"], files, runtime * (sys.platform == "linux")) as output:
        return output()


@contextmanager
def _running(
    command: list[str], inputs: dict[str, bytes], libraries: Sequence[str] = ()
) -> Iterator[Callable[[], bytes]]:
    """Start the command on files with these names and contents, and kill it if it is left early.

    The function that is given waits for what the command makes.
    """
    with tempfile.TemporaryDirectory(prefix="graphreplay-", ignore_cleanup_errors=True) as folder:
        for name, content in inputs.items():
            Path(folder, name).write_bytes(content)
        made = Path(folder, "output")
        # Zig would keep a copy of everything that it makes, in the home directory and for ever.
        caches = ("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR") if _is_zig(command) else ()
        files = (str(Path(folder, name)) for name in inputs)
        arguments = [*command, *files, *libraries, "-o", str(made)]
        with _process(arguments, dict.fromkeys(("TMPDIR", *caches), folder)) as process:

            def output() -> bytes:
                assert process.stdout
                said = process.stdout.read()  # `communicate` would put Ctrl-C off by 250 ms
                if process.wait():
                    message = said.decode(errors="replace")[:4000]
                    raise CompilerError(f"{command[0]} could not compile the query:\n{message}")
                return made.read_bytes()

            yield output


@contextmanager
def _process(arguments: list[str], variables: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    """Another thread starts it: Ctrl-C inside `Popen` would leave a process that nothing knows."""
    started: Future[subprocess.Popen[bytes]] = Future()

    def start() -> None:
        if not started.set_running_or_notify_cancel():
            return
        try:
            process = subprocess.Popen(
                arguments,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ctrl-C is not meant for a compiler in the background
            )
        except Exception as error:
            started.set_exception(error)
        else:
            started.set_result(process)

    try:
        try:
            threading.Thread(target=start).start()
        except RuntimeError:  # Python is shutting down, or is out of threads
            start()
        yield started.result()
    finally:
        if not started.cancel() and not started.exception():
            with started.result() as process:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
