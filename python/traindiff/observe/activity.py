"""Notes the files, variables and threads that the script touches, each with its line.

These notes are evidence. The launcher's ledger says which files count.
"""

from __future__ import annotations

import itertools
import os
import sys
from _thread import _local
from collections.abc import Callable
from typing import Any, Literal

from traindiff.core import (
    actors,
    framework_names,
    gpu,
    imports,
    libraries,
    notes,
    patching,
    settings,
    sites,
    variables,
)
from traindiff.observe import assignments

Concurrency = Literal[
    "a thread", "a pool of threads", "a process", "unordered results", "tasks that wait for threads"
]

_WRITING = os.O_WRONLY | os.O_RDWR
_NOT_DATA = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib", "/usr/share/", settings.RECORDING)
_LIBRARIES = (*framework_names.MODULES, "transformer_engine")
_MOST_READS = 500

when_writing: list[Callable[[str], None]] = []
when_opening: list[Callable[[Any], None]] = []
# Adapters add the parts of their frameworks that read the environment once, as they start.
has_started: dict[str, Callable[[], bool]] = {}

_thread = _local()
_noted: set[tuple[str, str]] = set()
_started_from: set[object] = set()
_reads = 0
_workers = itertools.count(1)


def _is_bytecode(path: str) -> bool:
    """PYTHONPYCACHEPREFIX moves it into a tree of folders that mirrors those of the sources."""
    if sys.pycache_prefix is None or not path.startswith(os.path.abspath(sys.pycache_prefix)):
        return "__pycache__" in path
    return sites.module_of(sites.caller()).startswith(("importlib.", "_frozen_importlib"))


def data_path(path: Any) -> str | None:
    if not isinstance(path, (str, bytes, os.PathLike)):
        return None
    absolute = os.path.abspath(os.fsdecode(path))
    if absolute.startswith(_NOT_DATA) or libraries.is_installed(absolute) or _is_bytecode(absolute):
        return None
    return None if libraries.is_standard_library(absolute) else absolute


def note_write(path: Any) -> None:
    """Call it before the file or folder is written."""
    absolute = data_path(path)
    if absolute is None:
        return
    for callback in when_writing:
        callback(absolute)
    if ("write", absolute) in _noted:
        return
    _noted.add(("write", absolute))
    try:
        changed = os.stat(absolute).st_ctime_ns
    except OSError:
        changed = -1
    origin = actors.current().origin
    line = origin or sites.user_line()
    notes.write(path=absolute, changed=changed, in_background=origin and True, at=line)


def has_read(path: str) -> bool:
    return ("read", path) in _noted


def has_written() -> bool:
    return any(act == "write" for act, _ in _noted)


def note_read(path: Any) -> None:
    global _reads
    absolute = data_path(path) if _reads < _MOST_READS else None
    if absolute is None or absolute.endswith(".py") or not os.path.isfile(absolute):
        return
    if _noted.isdisjoint([("read", absolute), ("write", absolute)]):
        _noted.add(("read", absolute))
        _reads += 1
        status = os.stat(absolute)
        notes.read(
            path=absolute, changed=status.st_ctime_ns, size=status.st_size, at=sites.user_line()
        )


def _on_open(path: Any, mode: Any, flags: int) -> None:
    variables.release_finished_frames()
    for callback in when_opening:
        callback(path)
    if not flags & _WRITING:
        note_read(path)
    elif not os.path.isdir(path):  # tempfile opens the folder's name, and picks a file itself.
        note_write(path)


def _on_mkdir(path: Any, *_: Any) -> None:
    if not os.path.exists(path):
        note_write(path)


def _on_database(path: Any) -> None:
    """SQLite opens its file from C, to read and to write."""
    note_read(path)
    note_write(path)


def _started_libraries() -> list[str]:
    started = [name for name in _LIBRARIES if name in sys.modules]
    started += [name for name, test in has_started.items() if test()]
    return [*started, "libcuda"] if "cuda" in started or gpu.has_driver_started() else started


def _on_setenv(name: bytes, value: bytes | None = None) -> None:
    assignments.note(name, value, _started_libraries())


_HANDLERS: dict[str, Callable[..., None]] = {
    "open": _on_open,
    "os.rename": lambda source, target, *_: note_write(target),
    "os.mkdir": _on_mkdir,
    "os.link": lambda source, target, *_: note_write(target),
    "os.symlink": lambda source, target, *_: note_write(target),
    "sqlite3.connect": _on_database,
    "os.putenv": _on_setenv,
    "os.unsetenv": _on_setenv,
    "subprocess.Popen": lambda *_: variables.release_finished_frames(),
    "os.system": lambda *_: variables.release_finished_frames(),
}


def _audit(event: str, args: tuple[Any, ...]) -> None:
    handler = _HANDLERS.get(event)
    if handler is None or _thread.__dict__.get("busy"):
        return
    _thread.busy = True
    try:
        handler(*args)
    except Exception:
        pass  # The call itself is about to refuse the same arguments.
    finally:
        _thread.busy = False


def _note_concurrency(what: Concurrency) -> None:
    if sites.is_called_by_user():
        notes.concurrency(what=what, at=sites.user_line())


def _count_worker(*_: Any, **__: Any) -> None:
    notes.worker(number=next(_workers))


def _on_thread(*_: Any, **__: Any) -> None:
    """One thread of a library's is a monitor or a writer. Several from one line share some work."""
    _count_worker()
    starter, line = sites.caller(), sites.user_line()
    if starter is None or line is None or not libraries.is_library(starter.f_code.co_filename):
        return
    place = (starter.f_code, starter.f_lineno, line)
    if place in _started_from and not sites.is_importing_library():
        notes.concurrency(what="a library's threads", at=line)
    _started_from.add(place)


def starts_own_workers() -> bool:
    """Whether the script, or a library for it, is starting a process. Pools, loaders and the
    frameworks hand their work out in an order that has its own pin."""
    starter = sites.caller(skipping="torch.multiprocessing")
    if starter is None or sites.user_line() is None or sites.is_importing_library():
        return False
    is_pool = sites.module_of(starter).partition(".")[0] in (
        *framework_names.PACKAGES,
        "joblib",
        "loky",
    )
    return not is_pool and not libraries.is_standard_library(starter.f_code.co_filename)


def _on_process(*_: Any) -> None:
    if starts_own_workers():
        notes.concurrency(what="a process", at=sites.user_line())


def _watch_concurrency(module: str, function: str, what: Concurrency) -> None:
    def adapt(loaded: Any) -> None:
        patching.before(loaded, function, lambda *_, **__: _note_concurrency(what))

    imports.when_imported(module, adapt)


def _adapt_futures(futures: Any) -> None:
    def waiting(fs: Any, timeout: float | None = None, return_when: str = "") -> None:
        if return_when == futures.FIRST_COMPLETED:
            _note_concurrency("unordered results")

    patching.before(futures, "wait", waiting)


def _adapt_safetensors(module: Any) -> None:
    """It writes from Rust, where the audit hook does not see."""
    patching.before(
        module, "save_file", lambda _=None, filename=None, *a, **k: note_write(filename)
    )


def _adapt_h5py(h5py: Any) -> None:
    def opening(_: Any, name: Any, mode: str = "r", *args: Any, **kwargs: Any) -> None:
        (note_read if mode == "r" else note_write)(name)

    patching.before(h5py.File, "__init__", opening)


def _adapt_logging(logging: Any) -> None:
    def opening(_: Any, filename: Any, *args: Any, **kwargs: Any) -> None:
        notes.log_file(path=os.path.realpath(filename))

    patching.before(logging.FileHandler, "__init__", opening)


def _adapt_uuid(uuid: Any) -> None:
    """An id that the run made up is bookkeeping. Its first digits give no token away."""
    room = iter(range(4096))

    def making(original: Any, *args: Any, **kwargs: Any) -> Any:
        made = original(*args, **kwargs)
        if next(room, None) is not None:
            notes.uuid(start=made.hex[:8])
        return made

    for name in ("uuid1", "uuid4", "uuid6", "uuid7"):
        patching.around(uuid, name, making, optional=True)


def install() -> None:
    import json  # noqa: F401  Notes need it, and must not start an import from inside one.

    notes.python(prefix=sys.prefix)
    sys.addaudithook(_audit)
    os.register_at_fork(after_in_child=_noted.clear, after_in_parent=_count_worker)
    imports.when_imported("threading", lambda it: patching.before(it.Thread, "start", _on_thread))
    for framework in ("numpy", "torch", "flax", "tensorflow"):
        imports.when_imported(f"safetensors.{framework}", _adapt_safetensors)
    imports.when_imported("logging", _adapt_logging)
    imports.when_imported("uuid", _adapt_uuid)
    imports.when_imported("h5py", _adapt_h5py)
    _watch_concurrency("threading", "Thread.start", "a thread")
    _watch_concurrency(
        "concurrent.futures.thread", "ThreadPoolExecutor.__init__", "a pool of threads"
    )
    _watch_concurrency("multiprocessing.pool", "Pool.imap_unordered", "unordered results")
    _watch_concurrency("concurrent.futures", "as_completed", "unordered results")
    imports.when_imported("concurrent.futures", _adapt_futures)
    _watch_concurrency("asyncio", "as_completed", "unordered results")
    for module, function in (
        ("asyncio", "to_thread"),
        ("asyncio", "BaseEventLoop.run_in_executor"),
    ):
        _watch_concurrency(module, function, "tasks that wait for threads")
    imports.when_imported(
        "multiprocessing.process", lambda it: patching.before(it.BaseProcess, "start", _on_process)
    )
