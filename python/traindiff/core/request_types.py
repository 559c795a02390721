"""What the launcher can ask of the agent.

Generated from protocol/schema.yaml by `tools/dev format`.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple


class Fill(NamedTuple):
    """Fill new arrays with this byte."""

    byte: int


class Asking(NamedTuple):
    """Note the lines that ask whether a file exists."""


class Seed(NamedTuple):
    """Seed this global generator alone."""

    generator: str


class Draws(NamedTuple):
    """Note the lines that draw from this generator. Unless `only_notes`, give each a stream of
    its own.
    """

    generator: str
    only_notes: bool


class Ordered(NamedTuple):
    """Run threads in turns, and take the results of pools and tasks in order."""


class LibraryTurns(NamedTuple):
    """Run the Python threads of libraries in turns too."""


class ProcessTurns(NamedTuple):
    """Run the processes that the script starts in turns."""


class Jostle(NamedTuple):
    """Hold up threads, tasks and processes by chance."""


class Entropy(NamedTuple):
    """Make the seeds that are taken from the system repeat."""


class Argument(NamedTuple):
    """Pass 0 for this argument where the user's code calls `call`, a module:name, without it."""

    call: str
    name: str


class FixedSeeds(NamedTuple):
    """Replace the seeds that are given at these lines."""

    sites: tuple[int, ...]


class Clock(NamedTuple):
    """Start the clock at this second, and move it only when it is read, by `tick` seconds if
    given.
    """

    start: int
    tick: int | None


class Pid(NamedTuple):
    """Give the script process and thread ids that repeat."""


class Shake(NamedTuple):
    """Move objects to other addresses in every run."""


class Listing(NamedTuple):
    """List folders in sorted order."""

    reversed: bool


class VariableReads(NamedTuple):
    """Note the variables that are looked up."""


class PackageCalls(NamedTuple):
    """Note the packages whose code runs after their import."""


class Cold(NamedTuple):
    """Start with empty caches of compiled and tuned kernels."""


class FirstConfiguration(NamedTuple):
    """Have Triton's autotuner take the first configuration that runs."""


class XlaTunings(NamedTuple):
    """Note what XLA's autotuning chooses."""


class Inspect(NamedTuple):
    """Record batches and uses, and the layers and ops of these steps. Take the values that the
    launcher gives.
    """

    first: int
    last: int


class Align(NamedTuple):
    """Record seeds, orders and draws. Replace the seeds whose keys are in `own` by those in
    `wanted`.
    """

    own: tuple[int, ...]
    wanted: tuple[int, ...]


class Compiler(NamedTuple):
    """Compile with this backend, the script's own for "own", or not at all for "none". Leave the
    ops from the first number up to the second to eager PyTorch, and skip these passes.
    """

    backend: str
    eager_ops: tuple[int, ...]
    passes_off: tuple[int, ...]


class Float64(NamedTuple):
    """Compute the forward and backward passes in float64."""


class Passes(NamedTuple):
    """Record the inputs of forward passes. If any steps are named, record the layers of the
    first list, the ops of the second, and no other's outputs. Take the values that the
    launcher gives.
    """

    with_layers: tuple[int, ...]
    with_ops: tuple[int, ...]


class Jitter(NamedTuple):
    """Move the output of each layer by chance, by up to 2 to the power of -`bits` of itself."""

    bits: int


class Rows(NamedTuple):
    """Run this call again with its rows varied in this way, and end. For call 0, vary the first
    calls in every way.
    """

    call: int
    axis: int
    variant: Literal["again", "alone", "reordered", "beside"]
    row: int
    with_ops: bool


class Hold(NamedTuple):
    """Keep the script from undoing this setting."""

    setting: Literal["autotuning", "deterministic", "threads"]


class Ops(NamedTuple):
    """Run each op of this step several times."""

    step: int


class Identity(NamedTuple):
    """Make the hashes of objects follow their order of use."""

    salt: int
    replaces_id: bool


class Resume(NamedTuple):
    """Watch the script's own generators, and who restores the global ones."""


class Carry(NamedTuple):
    """Carry the state with these keys, or `everything`, from a process that saves to one that
    resumes, as that enters the `loop` at this line.
    """

    loop: int
    everything: bool
    keys: tuple[int, ...]


class Replay(NamedTuple):
    """Give back the values of the launcher's tape. If it `is_whole`, lines that are not on it
    read a clock that goes on from those that are.
    """

    is_whole: bool


class Native(NamedTuple):
    """Have the preloaded library answer native code that asks for this, with values that follow
    from `salt`. For `cores`, it answers that there is one.
    """

    source: Literal["entropy", "clock", "pid", "cores"]
    salt: int


class NativeLines(NamedTuple):
    """Tell the preloaded library which line of the user's is running."""


class Follow(NamedTuple):
    """Note the lines that use what this `request` has replaced, and let `vary` change this
    `aspect` of it.
    """

    request: str
    aspect: str


class Vary(NamedTuple):
    """Give other values at these lines."""

    everywhere: bool
    sites: tuple[int, ...]


class Statements(NamedTuple):
    """Note what each statement reads and leaves, around this step. Runs `across_releases` of a
    library count only the numbers in its objects, whose other attributes come and go.
    """

    step: int
    across_releases: bool


# In the order of application: the type, its fields' types, and its module.
BY_NAME: dict[str, tuple[Any, list[str | tuple[str, ...]], str | None]] = {
    "fill": (Fill, ["int"], "fill"),
    "asking": (Asking, [], "asking"),
    "seed": (Seed, ["text"], None),
    "draws": (Draws, ["text", "bool"], "draws"),
    "ordered": (Ordered, [], "ordered"),
    "library-turns": (LibraryTurns, [], "library_turns"),
    "process-turns": (ProcessTurns, [], "process_turns"),
    "jostle": (Jostle, [], "jostle"),
    "entropy": (Entropy, [], "entropy"),
    "argument": (Argument, ["text", "text"], "argument"),
    "fixed-seeds": (FixedSeeds, ["ints"], "fixed_seeds"),
    "clock": (Clock, ["int", "int?"], "clock"),
    "pid": (Pid, [], "pid"),
    "shake": (Shake, [], "shake"),
    "listing": (Listing, ["bool"], "listing"),
    "variable-reads": (VariableReads, [], "variable_reads"),
    "package-calls": (PackageCalls, [], "package_calls"),
    "cold": (Cold, [], "cold"),
    "first-configuration": (FirstConfiguration, [], "first_configuration"),
    "xla-tunings": (XlaTunings, [], "xla_tunings"),
    "inspect": (Inspect, ["int", "int"], None),
    "align": (Align, ["ints", "ints"], "align"),
    "compiler": (Compiler, ["text", "ints", "ints"], None),
    "float64": (Float64, [], None),
    "passes": (Passes, ["ints", "ints"], None),
    "jitter": (Jitter, ["int"], None),
    "rows": (Rows, ["int", "int", ("again", "alone", "reordered", "beside"), "int", "bool"], None),
    "hold": (Hold, [("autotuning", "deterministic", "threads")], None),
    "ops": (Ops, ["int"], None),
    "identity": (Identity, ["int", "bool"], "identity"),
    "resume": (Resume, [], "resume"),
    "carry": (Carry, ["int", "bool", "ints"], "carry"),
    "replay": (Replay, ["bool"], None),
    "native": (Native, [("entropy", "clock", "pid", "cores"), "int"], "native"),
    "native-lines": (NativeLines, [], "native_lines"),
    "follow": (Follow, ["text", "text"], None),
    "vary": (Vary, ["bool", "ints"], None),
    "statements": (Statements, ["int", "bool"], "statements"),
}
