"""The notes that the agent leaves for the launcher.

Generated from protocol/schema.yaml by `tools/dev format`.
"""

from __future__ import annotations

from typing import Literal

from traindiff.core import recorder, sites


def python(prefix: str | None = None) -> None:
    """The agent has started in a Python process. `prefix` is its `sys.prefix`."""
    fields: dict[str, object] = {}
    if prefix is not None:
        fields["prefix"] = prefix
    recorder.note("python", fields)


def native() -> None:
    """A program records through the C API."""
    recorder.note("native", {})


def training(python_started_ns: int) -> None:
    """A Python process is about to record its first state."""
    recorder.note("training", {"python_started_ns": python_started_ns})


def rank(*, source: str, rank: int, world: int) -> None:
    """The process's place in a job. `source` is a framework, or the variable that held the rank."""
    recorder.note("rank", {"source": source, "rank": rank, "world": world})


def replicas(
    *,
    group: str,
    basis: str,
    step: int,
    parameter: list[str] | None = None,
    buffer: list[str] | None = None,
    optimizer: list[str] | None = None,
) -> None:
    """From the next snapshot on, these tensors should be equal on all ranks that give the same
    `group`, for the reason in `basis`. With an empty `group`, they may differ between ranks.
    """
    fields: dict[str, object] = {"group": group, "basis": basis, "step": step}
    if parameter is not None:
        fields["parameter"] = "\n".join(parameter)
    if buffer is not None:
        fields["buffer"] = "\n".join(buffer)
    if optimizer is not None:
        fields["optimizer"] = "\n".join(optimizer)
    recorder.note("replicas", fields)


def local_steps() -> None:
    """A step was taken without an exchange of gradients."""
    recorder.note("local-steps", {})


def optimizer() -> None:
    """The process has made an optimizer."""
    recorder.note("optimizer", {})


def skipped(text: str) -> None:
    """Something could not be read, so the runs cannot be called identical."""
    recorder.note("skipped", {"text": text})


def warning(text: str) -> None:
    """Something that the report should pass on."""
    recorder.note("warning", {"text": text})


def exception(*, name: str, at: sites.Line | None) -> None:
    """The exception that ended the script."""
    recorder.note("exception", {"name": name} | sites.describe(at))


def packages(entries: dict[str, str]) -> None:
    """The version of Python, of each imported package and of each loaded CUDA library."""
    recorder.note("packages", entries)


def software(entries: dict[str, str]) -> None:
    """The versions and digests of the code that the run loaded, as the launcher found them."""
    recorder.note("software", entries)


def package_use(*, package: str, use: Literal["loaded", "named", "called"], step: int) -> None:
    """By this step, an installed package had been `loaded`, `named` by an import in the user's
    code, or `called` after its import. Calls are noted only on request.
    """
    recorder.note("package-use", {"package": package, "use": use, "step": step})


def switches(entries: dict[str, str]) -> None:
    """The values of PyTorch's switches, and its number of threads."""
    recorder.note("switches", entries)


def asks_deterministic() -> None:
    """The script itself turns on PyTorch's deterministic mode."""
    recorder.note("asks-deterministic", {})


def device(name: str) -> None:
    """The training runs on a GPU, whose `name` is cuda or rocm."""
    recorder.note("device", {"name": name})


def gpu(*, model: str, sms: str, capability: str, driver_api: str) -> None:
    """A GPU whose tensors were hashed."""
    recorder.note(
        "gpu", {"model": model, "SMs": sms, "capability": capability, "driver API": driver_api}
    )


def gpu_memory(failed_allocations: int) -> None:
    """Allocations on the GPU have failed."""
    recorder.note("gpu-memory", {"failed_allocations": failed_allocations})


def gpu_ops(*, nodes: list[str], at: sites.Line | None) -> None:
    """The kinds of autograd node in a backward pass on a GPU."""
    recorder.note("gpu-ops", {"nodes": " ".join(nodes)} | sites.describe(at))


def cpu_ops(nodes: list[str]) -> None:
    """The kinds of autograd node in a backward pass on a CPU with several threads."""
    recorder.note("cpu-ops", {"nodes": " ".join(nodes)})


def kernel_cache() -> None:
    """The process has used a cache of compiled or tuned kernels."""
    recorder.note("kernel-cache", {})


def cold_start() -> None:
    """The process was given empty caches of kernels."""
    recorder.note("cold-start", {})


def tuned(
    *,
    tuner: Literal["triton", "inductor", "tunableop", "xla"],
    kernel: str,
    problem: str,
    choice: str,
) -> None:
    """A library has chosen by timing how to run a kernel on one kind of input, its `problem`."""
    recorder.note("tuned", {"tuner": tuner, "kernel": kernel, "problem": problem, "choice": choice})


def seed(
    *,
    generator: str,
    value: int,
    time_ns: int,
    pid: int,
    is_entropy: bool | None = None,
    at: sites.Line | None,
) -> None:
    """A generator was seeded, at this time and in this process. `is_entropy` says that the seed
    came from the operating system.
    """
    fields: dict[str, object] = {
        "generator": generator,
        "value": value,
        "time_ns": time_ns,
        "pid": pid,
    }
    if is_entropy is not None:
        fields["is_entropy"] = is_entropy
    recorder.note("seed", fields | sites.describe(at))


def unseeded(
    *,
    generator: str,
    step: int | None,
    pinned: bool,
    passes: int | None = None,
    in_worker: bool | None = None,
    at: sites.Line | None,
) -> None:
    """The script drew from a global generator before seeding it, by `step` or else before this
    line. `pinned` says that the launcher had seeded it. `passes` counts the forward passes
    before any training. `in_worker` marks a task in a process that inherits no seed.
    """
    fields: dict[str, object] = {"generator": generator, "step": step, "pinned": pinned}
    if passes is not None:
        fields["passes"] = passes
    if in_worker is not None:
        fields["in_worker"] = in_worker
    recorder.note("unseeded", fields | sites.describe(at))


def entropy(
    *,
    source: str,
    library: str | None = None,
    call: str | None = None,
    argument: str | None = None,
    at: sites.Line | None,
) -> None:
    """A seed was taken from the operating system, perhaps inside a `library`. `argument` names
    the seed argument that the user's `call` left out.
    """
    fields: dict[str, object] = {"source": source}
    if library is not None:
        fields["library"] = library
    if call is not None:
        fields["call"] = call
    if argument is not None:
        fields["argument"] = argument
    recorder.note("entropy", fields | sites.describe(at))


def chance(
    *,
    key: int,
    source: Literal["generator", "entropy", "clock", "pid", "hashes", "listing", "results"],
    detail: str,
    step: int,
    names_seed: bool,
    library: str | None = None,
    call: str | None = None,
    argument: str | None = None,
    at: sites.Line | None,
) -> None:
    """From this step on, the line got random values from `source`. They are stored for replay
    under `key`. `names_seed` says that the line mentions a seed or a generator. The other
    fields are as in `entropy`.
    """
    fields: dict[str, object] = {
        "key": key,
        "source": source,
        "detail": detail,
        "step": step,
        "names_seed": names_seed,
    }
    if library is not None:
        fields["library"] = library
    if call is not None:
        fields["call"] = call
    if argument is not None:
        fields["argument"] = argument
    recorder.note("chance", fields | sites.describe(at))


def unreplayed(*, what: str, at: sites.Line | None) -> None:
    """A random value was not recorded, or could not be replayed."""
    recorder.note("unreplayed", {"what": what} | sites.describe(at))


def loop(at: sites.Line | None) -> None:
    """The user's outermost loop around the first step."""
    recorder.note("loop", sites.describe(at))


def carriable(
    *,
    key: int,
    name: str,
    kind: Literal[
        "gradients",
        "batch",
        "scaler",
        "generator",
        "worker",
        "model",
        "optimizer",
        "schedule",
        "state",
        "value",
    ],
    at: sites.Line | None,
) -> None:
    """A resumed process enters its loop with a value of `name` that differs from the one at the
    time of the save. The loop assigns it at this line.
    """
    recorder.note("carriable", {"key": key, "name": name, "kind": kind} | sites.describe(at))


def restores(*, generator: str, at: sites.Line | None) -> None:
    """The state of a global generator was restored."""
    recorder.note("restores", {"generator": generator} | sites.describe(at))


def made(*, names: list[str], at: sites.Line | None) -> None:
    """The line that made these parameters."""
    recorder.note("made", {"names": "\n".join(names)} | sites.describe(at))


def order(*, digest: int, at: sites.Line | None) -> None:
    """A checksum of the order in which an optimizer holds its parameters."""
    recorder.note("order", {"digest": digest} | sites.describe(at))


def loader(at: sites.Line | None) -> None:
    """The line that takes batches from a `DataLoader`."""
    recorder.note("loader", sites.describe(at))


def unordered(
    *, what: Literal["set", "objects", "hash", "id", "listing"], at: sites.Line | None
) -> None:
    """The line relies on an order that Python does not promise. `objects` means a set of
    objects.
    """
    recorder.note("unordered", {"what": what} | sites.describe(at))


def concurrency(
    *,
    what: Literal[
        "a thread",
        "a pool of threads",
        "a process",
        "a library's threads",
        "tasks that wait for threads",
        "unordered results",
    ],
    at: sites.Line | None,
) -> None:
    """The line starts concurrent work, or asks for its results in any order."""
    recorder.note("concurrency", {"what": what} | sites.describe(at))


def worker(number: int) -> None:
    """A thread or a process was started."""
    recorder.note("worker", {"number": number})


def read(*, path: str, changed: int, size: int, at: sites.Line | None) -> None:
    """A file was read. `changed` is when it last changed, in nanoseconds."""
    recorder.note("read", {"path": path, "changed": changed, "size": size} | sites.describe(at))


def write(
    *, path: str, changed: int, in_background: bool | None = None, at: sites.Line | None
) -> None:
    """A file or a folder is about to be written. `changed` is -1 for a new one. A write
    `in_background` is another thread's, and has the line that handed it over.
    """
    fields: dict[str, object] = {"path": path, "changed": changed}
    if in_background is not None:
        fields["in_background"] = in_background
    recorder.note("write", fields | sites.describe(at))


def asked(*, path: str, at: sites.Line | None) -> None:
    """The script asked whether a file exists."""
    recorder.note("asked", {"path": path} | sites.describe(at))


def log_file(path: str) -> None:
    """The `logging` module writes this file."""
    recorder.note("log-file", {"path": path})


def uuid(start: str) -> None:
    """The first eight digits of a UUID that Python made up."""
    recorder.note("uuid", {"start": start})


def setenv(
    *, name: str, changed: bool, started: list[str], time_ns: int, pid: int, at: sites.Line | None
) -> None:
    """The script set a variable, after these libraries had `started`."""
    recorder.note(
        "setenv",
        {
            "name": name,
            "changed": changed,
            "started": " ".join(started),
            "time_ns": time_ns,
            "pid": pid,
        }
        | sites.describe(at),
    )


def getenv(name: str) -> None:
    """Python code looked up a variable."""
    recorder.note("getenv", {"name": name})


def source(
    *,
    detail: str,
    step: int,
    library: str | None = None,
    call: str | None = None,
    argument: str | None = None,
    at: sites.Line | None,
) -> None:
    """A line that uses a value which an experiment follows, and the step at which it first did."""
    fields: dict[str, object] = {"detail": detail, "step": step}
    if library is not None:
        fields["library"] = library
    if call is not None:
        fields["call"] = call
    if argument is not None:
        fields["argument"] = argument
    recorder.note("source", fields | sites.describe(at))


def varying_op(
    *,
    op: str,
    module: str | None = None,
    backward: bool,
    trains: bool | None = None,
    step: int,
    at: sites.Line | None,
) -> None:
    """An op gave another output for the same inputs."""
    fields: dict[str, object] = {"op": op}
    if module is not None:
        fields["module"] = module
    fields["backward"] = backward
    if trains is not None:
        fields["trains"] = trains
    fields["step"] = step
    recorder.note("varying-op", fields | sites.describe(at))


def statement(at: sites.Line | None) -> None:
    """A line that has rows in `statements`."""
    recorder.note("statement", sites.describe(at))


def statements(rows: list[str]) -> None:
    """For each execution of a statement: its end time, site and occurrence, whether it updates
    or saves the state, checksums of what it reads and of what it leaves, and its start time.
    """
    recorder.note("statements", {"rows": "\n".join(rows)})


def use(
    *,
    name: str,
    op: str,
    position: int | None = None,
    transposed: bool | None = None,
    axes: str | None = None,
    loop: int | None = None,
) -> None:
    """The first use of a parameter. PyTorch gives its `position` among the op's arguments; JAX
    gives the roles of its `axes`.
    """
    fields: dict[str, object] = {"name": name, "op": op}
    if position is not None:
        fields["position"] = position
    if transposed is not None:
        fields["transposed"] = transposed
    if axes is not None:
        fields["axes"] = axes
    if loop is not None:
        fields["loop"] = loop
    recorder.note("use", fields)


def random_op(*, op: str, after: str) -> None:
    """An op of the first forward pass draws random numbers, after this layer."""
    recorder.note("random-op", {"op": op, "after": after})


def evaluation(*, step: int, loss: str, index: int) -> None:
    """A loss was computed outside training."""
    recorder.note("evaluation", {"step": step, "loss": loss, "index": index})


def replicated(devices: int) -> None:
    """The parameters have a leading axis over this many devices."""
    recorder.note("replicated", {"devices": devices})


def jax_loop() -> None:
    """A gradient is taken inside a JAX loop."""
    recorder.note("jax-loop", {})


def withheld(name: str) -> None:
    """The values of this frozen parameter are not stored."""
    recorder.note("withheld", {"name": name})


def shard(
    *,
    name: str,
    kind: int,
    rank: int,
    whole: list[str],
    origin: list[str],
    flat: bool,
    partial: bool,
) -> None:
    """The rank's tensor of this name and `kind` is a box within a `whole`, or a `flat` run of
    its elements. The `partial` values of ranks add up.
    """
    recorder.note(
        "shard",
        {
            "name": name,
            "kind": kind,
            "rank": rank,
            "whole": " ".join(whole),
            "origin": " ".join(origin),
            "flat": flat,
            "partial": partial,
        },
    )


def tied(*, name: str, alias: str) -> None:
    """A second module holds this parameter, where it would be called `alias`."""
    recorder.note("tied", {"name": name, "alias": alias})


def autocast(dtype: str) -> None:
    """The script computes in a narrower type than that of its weights."""
    recorder.note("autocast", {"dtype": dtype})


def layer_value(
    *, step: int, rank: int, member: int, micro_batch: int, layer: str, name: str, key: str
) -> None:
    """The activation `name` is the input or output of one call of a layer. `member` is a rank or
    a device. The launcher can substitute another value under `key`.
    """
    recorder.note(
        "layer-value",
        {
            "step": step,
            "rank": rank,
            "member": member,
            "micro_batch": micro_batch,
            "layer": layer,
            "name": name,
            "key": key,
        },
    )


def module(
    *,
    step: int,
    name: str,
    kind: str,
    is_library: bool,
    settings: list[str],
    stack: list[str],
    weights: list[str] | None = None,
) -> None:
    """A module's class, its attributes that are plain values, and the user's lines that made it.
    A `stack` has the innermost line first. `weights` are the count, sum and sum of squares of
    its own parameters.
    """
    fields: dict[str, object] = {
        "step": step,
        "name": name,
        "kind": kind,
        "is_library": is_library,
        "settings": "\n".join(settings),
        "stack": "\n".join(stack),
    }
    if weights is not None:
        fields["weights"] = " ".join(weights)
    recorder.note("module", fields)


def op(
    *,
    step: int,
    rank: int,
    id: int,
    role: Literal["forward", "value", "loss", "gradients"],
    name: str,
    module: str | None = None,
    inputs: list[str],
    arguments: list[str],
    stack: list[str],
    depth: int,
    library: str,
    checkpoint: list[str],
    dtype: str,
    moments: list[str],
) -> None:
    """All the runs, in one step, of one op at one place in the code; or a layer's value or a
    loss that they lead to. `depth` counts the lines of `stack` that lie within the model.
    `moments` are the count, sum, absolute sum and sum of squares of its results.
    """
    fields: dict[str, object] = {"step": step, "rank": rank, "id": id, "role": role, "name": name}
    if module is not None:
        fields["module"] = module
    fields["inputs"] = " ".join(inputs)
    fields["arguments"] = "\n".join(arguments)
    fields["stack"] = "\n".join(stack)
    fields["depth"] = depth
    fields["library"] = library
    fields["checkpoint"] = "\n".join(checkpoint)
    fields["dtype"] = dtype
    fields["moments"] = " ".join(moments)
    recorder.note("op", fields)


def group(
    *, step: int, optimizer: str, names: list[str], settings: list[str], stack: list[str]
) -> None:
    """An optimizer's settings for these parameters, from this step on."""
    recorder.note(
        "group",
        {
            "step": step,
            "optimizer": optimizer,
            "names": "\n".join(names),
            "settings": "\n".join(settings),
            "stack": "\n".join(stack),
        },
    )


def landmark(
    *,
    what: Literal[
        "backward",
        "clear",
        "clip",
        "collective",
        "compile",
        "log",
        "mode",
        "schedule",
        "schedule-step",
        "update",
    ],
    settings: list[str],
    stack: list[str],
) -> None:
    """A line that does a standard part of a step, such as clipping the gradients."""
    recorder.note(
        "landmark", {"what": what, "settings": "\n".join(settings), "stack": "\n".join(stack)}
    )


def recomputed(step: int) -> None:
    """In this step, checkpointed code gave other values or drew other numbers when run again."""
    recorder.note("recomputed", {"step": step})


def draw(
    *,
    step: int,
    rank: int,
    member: int,
    micro_batch: int,
    unit: str,
    family: str,
    module: str,
    name: str,
    is_given: bool,
) -> None:
    """The activation `name` holds random numbers of this `family`. A `unit` is one place in the
    code, and which of its draws in a micro-batch this is.
    """
    recorder.note(
        "draw",
        {
            "step": step,
            "rank": rank,
            "member": member,
            "micro_batch": micro_batch,
            "unit": unit,
            "family": family,
            "module": module,
            "name": name,
            "is_given": is_given,
        },
    )


def seeded(*, generator: str, value: int, key: int, rank: int) -> None:
    """The script gave a seed to a generator. `key` identifies the seed and its line."""
    recorder.note("seeded", {"generator": generator, "value": value, "key": key, "rank": rank})


def examples(*, rank: int, loader: int, epoch: int, batch: int, indices: list[str]) -> None:
    """The indices that a loader's own sampler chose for a batch."""
    recorder.note(
        "examples",
        {
            "rank": rank,
            "loader": loader,
            "epoch": epoch,
            "batch": batch,
            "indices": " ".join(indices),
        },
    )


def fetched(
    *, step: int, rank: int, loader: int, epoch: int, batch: int, field: str, name: str
) -> None:
    """The activation `name` is this `field` of a batch that was trained on."""
    recorder.note(
        "fetched",
        {
            "step": step,
            "rank": rank,
            "loader": loader,
            "epoch": epoch,
            "batch": batch,
            "field": field,
            "name": name,
        },
    )


def random_fetch() -> None:
    """A data set or a collating function draws random numbers."""
    recorder.note("random-fetch", {})


def compiled(backend: str) -> None:
    """Code that `torch.compile` made with this backend has run."""
    recorder.note("compiled", {"backend": backend})


def graph_op(*, number: int, name: str, stack: list[str]) -> None:
    """An op of a graph that was handed to the compiler."""
    recorder.note("graph-op", {"number": number, "name": name, "stack": "\n".join(stack)})


def compiler_pass(*, number: int, system: str, name: str) -> None:
    """A pass, decomposition or lowering that the compiler can do without."""
    recorder.note("compiler-pass", {"number": number, "system": system, "name": name})


def graph_script(text: str) -> None:
    """A script that runs the graph around the suspected op, both compiled and uncompiled."""
    recorder.note("graph-script", {"text": text})


def calls_model() -> None:
    """The process has called a model outside any training."""
    recorder.note("calls-model", {})


def outputs(*, model: str, digest: int) -> None:
    """A checksum of what a model gave in a thread or a worker, whose calls have no fixed order."""
    recorder.note("outputs", {"model": model, "digest": digest})


def forward_pass(
    *,
    step: int,
    model: str,
    continues: int,
    precision: str,
    may_be_time_major: bool,
    has_layers: bool,
    stack: list[str],
) -> None:
    """The next snapshot is of this call of a model. Unless `continues` is 0, the call is given
    the cache that that step left. `precision` is the narrowest type that the model computes
    in.
    """
    recorder.note(
        "forward-pass",
        {
            "step": step,
            "model": model,
            "continues": continues,
            "precision": precision,
            "may_be_time_major": may_be_time_major,
            "has_layers": has_layers,
            "stack": "\n".join(stack),
        },
    )


def node(
    *,
    step: int,
    id: int,
    role: Literal["input", "output", "op", "after"],
    key: str,
    layer: str,
    op: str,
    inputs: list[str],
    stack: list[str],
    is_view: bool,
    is_random: bool,
) -> None:
    """In the next snapshot, the activation `key` is a layer's input or output, or the result of
    an op in the layer or `after` the model. `inputs` are the numbers of the nodes that it is
    made from.
    """
    recorder.note(
        "node",
        {
            "step": step,
            "id": id,
            "role": role,
            "key": key,
            "layer": layer,
            "op": op,
            "inputs": " ".join(inputs),
            "stack": "\n".join(stack),
            "is_view": is_view,
            "is_random": is_random,
        },
    )


def varied_rows(
    *,
    step: int,
    call: int,
    axis: int,
    variant: Literal["own", "again", "alone", "reordered", "beside"],
    rows: list[str],
) -> None:
    """The next snapshot repeats the script's `call` with only these `rows` along `axis`. -1
    stands for a row from elsewhere.
    """
    recorder.note(
        "varied-rows",
        {"step": step, "call": call, "axis": axis, "variant": variant, "rows": " ".join(rows)},
    )
