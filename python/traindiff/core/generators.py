"""Seeds the global random generators, and notes who seeds and draws from them."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

from traindiff.core import imports, notes, patching, recorder, requests, settings, sites
from traindiff.core.request_types import Seed

_MOST_SEEDS_AT_A_LINE = 4
_seeds_at: dict[tuple[str, object], int] = {}


class GlobalGenerator:
    def __init__(self, name: str, seed: Callable[[int], Any], fingerprint: Callable[[], int]):
        self.name = name
        self.fingerprint = fingerprint
        self.seeded_by_script = False
        self.seed = seed
        # An experiment can seed one generator alone.
        self._launcher_seed = 0 if Seed(name) in requests.every(Seed) else settings.SEED
        self.reset()

    def reset(self) -> None:
        if self._launcher_seed is not None:
            self.seed((self._launcher_seed + lineage()) % 2**32)
        self.seeded_by_script = False
        self.overlook_draws()

    def overlook_draws(self) -> None:
        self._untouched = self.fingerprint() if settings.RECORDING else 0

    def is_untouched(self) -> bool:
        return self.fingerprint() == self._untouched

    def note_if_drawn(self, step: int | None, fingerprint: int, passes: int | None = None) -> bool:
        """Whether it has been used without the script having seeded it."""
        if self.seeded_by_script or fingerprint == self._untouched:
            return False
        if self.name not in _reported:
            _reported.add(self.name)
            later = sites.user_line() if step is None else None
            pinned = self._launcher_seed is not None
            notes.unseeded(generator=self.name, step=step, pinned=pinned, passes=passes, at=later)
        return True

    def watch_seeding(self, owner: Any, function: str) -> None:
        def seeding(*args: Any, **kwargs: Any) -> None:
            if not self.seeded_by_script:
                self.note_if_drawn(None, self.fingerprint())
            self.seeded_by_script = True
            note_seed(self.name, *args, **kwargs)

        if settings.RECORDING:
            patching.before(owner, function, seeding)


known: dict[str, GlobalGenerator] = {}
_reported: set[str] = set()
_lineage = 0  # tells child processes apart, as their entropy would without the launcher
_forks = 0
_was_forked = False


def add(name: str, seed: Callable[[int], Any], fingerprint: Callable[[], int]) -> GlobalGenerator:
    known[name] = GlobalGenerator(name, seed, fingerprint)
    return known[name]


def overlook_draws() -> None:
    for generator in known.values():
        generator.overlook_draws()


def _overlook_import(module: str) -> None:
    """For one that draws as it is imported, for nothing that a result could depend on."""
    untouched: list[GlobalGenerator] = []

    def after(_: Any) -> None:
        for generator in untouched:
            generator.overlook_draws()

    def before() -> None:
        __import__("random")  # so that its generator is known
        untouched.extend(each for each in known.values() if each.is_untouched())

    imports.around_import(module, before, after)


def forget_seeding() -> None:
    """For a training that is to stand on its own: only seeds from now on count as the script's."""
    _reported.clear()
    for generator in known.values():
        generator.seeded_by_script = False
    overlook_draws()


def fingerprints(step: int, passes: int | None = None) -> list[tuple[str, int]]:
    """The states of the generators that are in use."""
    states = [(generator, generator.fingerprint()) for generator in known.values()]
    return [
        (generator.name, state)
        for generator, state in states
        if generator.seeded_by_script or generator.note_if_drawn(step, state, passes)
    ]


def _integers(value: Any) -> Iterator[int]:
    if isinstance(value, (list, tuple)):
        for item in value[:8]:
            yield from _integers(item)
    elif isinstance(value, float) or type(value).__name__.lstrip("u").startswith("int"):
        yield int(value)


def note_seed(generator: str, *args: Any, **kwargs: Any) -> None:
    """Notes a seed with the time and the pid, so that the launcher can tell if it follows them."""
    if sites.module_of(sites.caller()).startswith("torch.utils.data"):
        return  # A loader's workers take their seeds from the main process's generator.
    seed = next(iter((*args, *kwargs.values())), None)
    line = sites.user_line()
    count = _seeds_at[generator, line] = _seeds_at.get((generator, line), 0) + 1
    if seed is None and generator == "python":
        return note_entropy("random.seed()")
    if seed is None or count > _MOST_SEEDS_AT_A_LINE or line is None:
        return
    for value in _integers(seed):
        now, pid = settings.real_time_ns(), settings.real_pid()
        notes.seed(generator=generator, value=value, time_ns=now, pid=pid, at=line)


def note_entropy(source: str) -> None:
    line = sites.user_line()
    if line is not None and not sites.is_importing_library():
        notes.entropy(source=source, at=line)


def _adapt_python(random: Any) -> None:
    state, address = random.getstate, id(random.getstate.__self__) + object.__basicsize__
    size = random.Random.__base__.__basicsize__ - object.__basicsize__

    @functools.lru_cache(maxsize=1)
    def fingerprint(digest_in_place: int) -> int:
        """`getstate` is slow, so it is spared while the generator has not moved."""
        return hash(state()[1])

    generator = add("python", random.seed, lambda: fingerprint(recorder.digest(address, size)))
    generator.watch_seeding(random, "seed")

    def after_fork() -> None:
        generator.reset()  # `random` has just reseeded itself from the system.

    def seeding(instance: Any, a: Any = None, version: int = 2) -> None:
        if a is not None:
            note_seed("random.Random", a)
        elif sites.module_of(sites.caller(skipping="random")) != "tempfile":
            note_entropy("random.Random()")

    os.register_at_fork(after_in_child=after_fork)
    if settings.RECORDING:
        patching.before(random.Random, "seed", seeding)
        patching.before(random.SystemRandom, "seed", lambda *_: note_entropy("random.SystemRandom"))


class _NumpyFingerprint:
    """`get_state` takes 1% of a 10 ms step, so it is spared while the generator has not moved."""

    _TWISTER_BYTES = 624 * 4 + 4  # its words, then its position

    def __init__(self, random: Any) -> None:
        self._get_state = random.get_state
        self._get_source = getattr(random, "get_bit_generator", lambda: None)  # from NumPy 1.24
        self._twister = random.MT19937
        self._known: dict[int | None, int] = {}  # the last fingerprint, by the digest in place
        if settings.RECORDING:
            patching.before(random, "set_state", lambda *_, **__: self._known.clear())

    def _digest_in_place(self) -> int | None:
        source: Any = self._get_source()
        if type(source) is not self._twister:
            return None
        return recorder.digest(source.ctypes.state_address, self._TWISTER_BYTES)

    def __call__(self) -> int:
        in_place = self._digest_in_place()
        if in_place in self._known:
            return self._known[in_place]
        state = self._get_state(legacy=False)
        words = state["state"].get("key")
        if words is None:  # The script has put another bit generator in its place.
            return hash(tuple(v for v in state["state"].values() if isinstance(v, int)))
        position = (state["state"]["pos"], state["has_gauss"])
        fingerprint = hash((recorder.digest(words.ctypes.data, words.nbytes), position))
        # The digest does not show a spare normal value being drawn, or restored by `set_state`.
        self._known = {} if in_place is None or state["has_gauss"] else {in_place: fingerprint}
        return fingerprint


def _on_numpy_entropy(_: int) -> None:
    """RandomState(seed) takes entropy too, and then replaces it. Only its line tells."""
    import linecache
    import re

    frame = sites.caller()
    code = "" if frame is None else linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    if not re.search(r"RandomState\((?!\s*(\)|None|seed=None))", code):
        note_entropy("numpy")


def _adapt_numpy(random: Any) -> None:
    add("numpy", random.seed, _NumpyFingerprint(random)).watch_seeding(random, "seed")
    if settings.RECORDING:
        patching.before(random, "default_rng", lambda seed=None: note_seed("default_rng", seed))
        patching.before(random.bit_generator, "randbits", _on_numpy_entropy)


def lineage() -> int:
    """A number for this process that is the same in every run, as its pid is not."""
    return _lineage + settings.rank_from_environment()


def _child_lineage(number: int) -> int:
    return (_lineage * 1_000_003 + number * 7919) % 2**32


def _adapt_multiprocessing(process: Any) -> None:
    def starting(child: Any, *_: Any, **__: Any) -> None:
        """A spawned child has new generators; a forked one keeps its parent's, as it would."""
        global _lineage
        if _was_forked:
            return
        for number in child._identity:
            _lineage = _child_lineage(number)
        for generator in known.values():
            if not generator.seeded_by_script:
                generator.reset()

    patching.before(process.BaseProcess, "_bootstrap", starting)


def _count_fork() -> None:
    global _forks
    _forks += 1


def _enter_fork() -> None:
    global _lineage, _forks, _was_forked
    _lineage, _forks, _was_forked = _child_lineage(_forks), 0, True


def _watch_entropy(module: str, function: str) -> None:
    def reading(*_: Any, **__: Any) -> None:
        if sites.is_called_by_user():
            note_entropy(f"{module}.{function}")

    imports.when_imported(module, lambda loaded: patching.before(loaded, function, reading))


def install() -> None:
    if settings.RECORDING:
        _overlook_import("rich.style")
        _watch_entropy("os", "urandom")
        _watch_entropy("uuid", "uuid4")
        for function in ("randbits", "randbelow", "token_bytes", "token_hex"):
            _watch_entropy("secrets", function)
    os.register_at_fork(before=_count_fork, after_in_child=_enter_fork)
    imports.when_imported("random", _adapt_python)
    imports.when_imported("numpy.random", _adapt_numpy)
    imports.when_imported("multiprocessing.process", _adapt_multiprocessing)
