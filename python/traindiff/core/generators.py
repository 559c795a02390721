"""Seeds the global random generators, and notes who seeds and draws from them."""

from __future__ import annotations

import functools
import os
from array import array
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from traindiff.core import (
    imports,
    library_calls,
    notes,
    patching,
    recorder,
    requests,
    secret_entropy,
    settings,
    sites,
    tape,
)
from traindiff.core.request_types import Seed

_MOST_SEEDS_AT_A_LINE = 4
_seeds_at: dict[tuple[str, object], int] = {}
_took_entropy: set[tuple[str, sites.Line]] = set()


class Replaying(NamedTuple):
    """What a replay needs of a generator."""

    exchange_seed: Callable[[tape.Stream], None]  # the one that it has just taken from the system
    get_state: Callable[[], bytes]
    set_state: Callable[[bytes], None]


class GlobalGenerator:
    def __init__(
        self,
        name: str,
        seed: Callable[[int], Any],
        fingerprint: Callable[[], int],
        replaying: Replaying | None,
    ):
        self.name = name
        self.replaying = replaying if settings.IS_TAPED else None
        self._at_task: tuple[tape.Stream, int, bytes] | None = None
        self.fingerprint = fingerprint
        self.seeded_by_script = False
        self.seed = seed
        # An experiment can seed one generator alone.
        self._launcher_seed = 0 if Seed(name) in requests.every(Seed) else settings.SEED
        # Which task first imports it is chance, so a task's tape holds states alone, and no seed.
        self.reset(is_new=not _is_in_task)
        if _is_in_task:
            self.begin_task()

    def reset(self, is_new: bool = False) -> None:
        """It `is_new` if it has just been seeded from the system, and nothing has touched it."""
        if self._launcher_seed is not None:
            self.seed((self._launcher_seed + lineage()) % 2**32)
        elif is_new and self.replaying is not None:
            self.replaying.exchange_seed(tape.stream("generator", self.name))
        self.seeded_by_script = False
        self.overlook_draws()

    def begin_task(self) -> None:
        """Its state follows from the tasks that this worker happened to take before."""
        if self.seeded_by_script or self.replaying is None:
            return
        stream = tape.stream("generator", self.name)
        if (given := stream.upcoming()) is not None:
            self.replaying.set_state(a2b_base64(given))
            self.overlook_draws()
        self._at_task = stream, self.fingerprint(), self.replaying.get_state()

    def end_task(self) -> None:
        at_task, self._at_task = self._at_task, None
        if at_task is not None and not self.seeded_by_script and self.fingerprint() != at_task[1]:
            at_task[0].note(b2a_base64(at_task[2], newline=False).decode())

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
            notes.unseeded(
                generator=self.name,
                step=step,
                pinned=pinned,
                passes=passes,
                in_worker=True if _is_in_task and not _was_forked else None,
                at=later,
            )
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
_is_in_task = False


def add(
    name: str,
    seed: Callable[[int], Any],
    fingerprint: Callable[[], int],
    replaying: Replaying | None = None,
) -> GlobalGenerator:
    known[name] = GlobalGenerator(name, seed, fingerprint, replaying)
    return known[name]


def fresh_seed(stream: tape.Stream) -> int:
    """One from the system is as good as the one that it replaces, and short enough to note."""
    return stream.exchange(int.from_bytes(settings.real_urandom(16), "big"))


def is_in_task() -> bool:
    return _is_in_task


def begin_task() -> None:
    global _is_in_task
    _is_in_task = True
    for generator in list(known.values()):
        generator.begin_task()


def end_task() -> None:
    global _is_in_task
    _is_in_task = False
    for generator in list(known.values()):
        generator.end_task()


def start_under_new_name() -> None:
    """For a spawned process that has only now learnt which it is."""
    for generator in [] if _was_forked else known.values():
        if not generator.seeded_by_script and generator.is_untouched():
            generator.reset(is_new=True)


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
    _took_entropy.clear()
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
    for value in _integers(seed):
        is_entropy = secret_entropy.note_use_as_seed(value) or None
        if count <= _MOST_SEEDS_AT_A_LINE and line is not None:
            now, pid = settings.real_time_ns(), settings.real_pid()
            notes.seed(
                generator=generator,
                value=value,
                time_ns=now,
                pid=pid,
                is_entropy=is_entropy,
                at=line,
            )


def note_entropy(source: str) -> None:
    line = sites.user_line()
    if (
        line is not None
        and (source, line) not in _took_entropy
        and not sites.is_importing_library()
    ):
        _took_entropy.add((source, line))
        notes.entropy(source=source, at=line, **library_calls.current())


def _adapt_python(random: Any) -> None:
    state, address = random.getstate, id(random.getstate.__self__) + object.__basicsize__
    size = random.Random.__base__.__basicsize__ - object.__basicsize__

    @functools.lru_cache(maxsize=1)
    def fingerprint(digest_in_place: int) -> int:
        """`getstate` is slow, so it is spared while the generator has not moved."""
        return hash(state()[1])

    seed, set_state = random.seed, random.setstate
    replaying = Replaying(
        lambda stream: seed(fresh_seed(stream)),
        lambda: array("I", state()[1]).tobytes(),
        lambda given: set_state((random.Random.VERSION, tuple(array("I", given)), None)),
    )
    generator = add("python", seed, lambda: fingerprint(recorder.digest(address, size)), replaying)
    generator.watch_seeding(random, "seed")

    def after_fork() -> None:
        generator.reset(is_new=True)  # `random` has just reseeded itself from the system.

    def seeding(instance: Any, a: Any = None, version: int = 2) -> None:
        if a is not None:
            note_seed("random.Random", a)

    os.register_at_fork(after_in_child=after_fork)
    if settings.RECORDING:
        patching.before(random.Random, "seed", seeding)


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


def _replaying_numpy(random: Any) -> Replaying:
    seed, get_state, set_state = random.seed, random.get_state, random.set_state

    def state_as_bytes() -> bytes:
        state = get_state(legacy=False)
        if state["bit_generator"] != "MT19937":
            return b""
        rest = array("d", [state["state"]["pos"], state["has_gauss"], state["gauss"]])
        return rest.tobytes() + bytes(state["state"]["key"].tobytes())

    def restore(given: bytes) -> None:
        if given:
            position, has_spare, spare = array("d", given[:24])
            set_state(("MT19937", array("I", given[24:]), int(position), int(has_spare), spare))

    def exchange_seed(stream: tape.Stream) -> None:
        seed(list(array("I", fresh_seed(stream).to_bytes(16, "big"))))

    return Replaying(exchange_seed, state_as_bytes, restore)


def _adapt_numpy(random: Any) -> None:
    generator = add("numpy", random.seed, _NumpyFingerprint(random), _replaying_numpy(random))
    generator.watch_seeding(random, "seed")
    if settings.RECORDING:
        patching.before(random, "default_rng", lambda seed=None: note_seed("default_rng", seed))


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


def install() -> None:
    if settings.RECORDING:
        _overlook_import("rich.style")
    os.register_at_fork(before=_count_fork, after_in_child=_enter_fork)
    imports.when_imported("random", _adapt_python)
    imports.when_imported("numpy.random", _adapt_numpy)
    imports.when_imported("multiprocessing.process", _adapt_multiprocessing)
