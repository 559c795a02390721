# What the agent and the launcher say to each other. `tools/dev format` generates the C++ types, the
# Python constructors, the table of causes and docs/internals/protocol.md from this file.
#
# A field is text, int, bool, digits (an integer of any size), lines or words (texts, joined by line
# ends or by spaces), ints, or a mapping from names to the texts that it can be.
# After "?" it may be left out; after "|null" it is written as null in that case.

# Notes are stored in recordings, so a type or a field is never renamed or given another meaning.
#   site: true   it ends with file, line and site, where the agent knows the user's line
#   open: true   its fields have any names, and hold texts
notes:
  python:
    about: The agent has started in a Python process. `prefix` is its `sys.prefix`.
    fields: {prefix: "text?"}
  native:
    about: A program records through the C API.
  training:
    about: A Python process is about to record its first state.
    fields: {python_started_ns: int}
  rank:
    about: The process's place in a job. `source` is a framework, or the variable that held the rank.
    fields: {source: text, rank: int, world: int}
  replicas:
    about: >-
      From the next snapshot on, these tensors should be equal on all ranks that give the same
      `group`, for the reason in `basis`. With an empty `group`, they may differ between ranks.
    fields:
      {group: text, basis: text, step: int, parameter: "lines?", buffer: "lines?", optimizer: "lines?"}
  local-steps:
    about: A step was taken without an exchange of gradients.
  optimizer:
    about: The process has made an optimizer.
  skipped:
    about: Something could not be read, so the runs cannot be called identical.
    fields: {text: text}
  warning:
    about: Something that the report should pass on.
    fields: {text: text}
  exception:
    about: The exception that ended the script.
    fields: {name: text}
    site: true
  packages:
    about: The version of Python, of each imported package and of each loaded CUDA library.
    open: true
  software:
    about: The versions and digests of the code that the run loaded, as the launcher found them.
    open: true
  package-use:
    about: >-
      By this step, an installed package had been `loaded`, `named` by an import in the user's code,
      or `called` after its import. Calls are noted only on request.
    fields:
      package: text
      use: {loaded: loaded, named: named, called: called}
      step: int
  switches:
    about: The values of PyTorch's switches, and its number of threads.
    open: true
  asks-deterministic:
    about: The script itself turns on PyTorch's deterministic mode.
  device:
    about: The training runs on a GPU, whose `name` is cuda or rocm.
    fields: {name: text}
  gpu:
    about: A GPU whose tensors were hashed.
    fields: {model: text, SMs: text, capability: text, driver API: text}
  gpu-memory:
    about: Allocations on the GPU have failed.
    fields: {failed_allocations: int}
  gpu-ops:
    about: The kinds of autograd node in a backward pass on a GPU.
    fields: {nodes: words}
    site: true
  cpu-ops:
    about: The kinds of autograd node in a backward pass on a CPU with several threads.
    fields: {nodes: words}
  kernel-cache:
    about: The process has used a cache of compiled or tuned kernels.
  cold-start:
    about: The process was given empty caches of kernels.
  tuned:
    about: A library has chosen by timing how to run a kernel on one kind of input, its `problem`.
    fields:
      tuner: {triton: triton, inductor: inductor, tunableop: tunableop, xla: xla}
      kernel: text
      problem: text
      choice: text
  seed:
    about: >-
      A generator was seeded, at this time and in this process. `is_entropy` says that the seed came
      from the operating system.
    fields: {generator: text, value: digits, time_ns: int, pid: int, is_entropy: "bool?"}
    site: true
  unseeded:
    about: >-
      The script drew from a global generator before seeding it, by `step` or else before this line.
      `pinned` says that the launcher had seeded it. `passes` counts the forward passes before any
      training. `in_worker` marks a task in a process that inherits no seed.
    fields: {generator: text, step: "int|null", pinned: bool, passes: "int?", in_worker: "bool?"}
    site: true
  entropy:
    about: >-
      A seed was taken from the operating system, perhaps inside a `library`. `argument` names the
      seed argument that the user's `call` left out.
    fields: {source: text, library: "text?", call: "text?", argument: "text?"}
    site: true
  chance:
    about: >-
      From this step on, the line got random values from `source`. They are stored for replay under
      `key`. `names_seed` says that the line mentions a seed or a generator. The other fields are as
      in `entropy`.
    fields:
      key: int
      source:
        generator: generator
        entropy: entropy
        clock: clock
        pid: pid
        hashes: hashes
        listing: listing
        results: results
      detail: text
      step: int
      names_seed: bool
      library: "text?"
      call: "text?"
      argument: "text?"
    site: true
  unreplayed:
    about: A random value was not recorded, or could not be replayed.
    fields: {what: text}
    site: true
  loop:
    about: The user's outermost loop around the first step.
    site: true
  carriable:
    about: >-
      A resumed process enters its loop with a value of `name` that differs from the one at the time
      of the save. The loop assigns it at this line.
    fields:
      key: int
      name: text
      kind:
        gradients: gradients
        batch: batch
        scaler: scaler
        generator: generator
        worker: worker
        model: model
        optimizer: optimizer
        schedule: schedule
        state: state
        value: value
    site: true
  restores:
    about: The state of a global generator was restored.
    fields: {generator: text}
    site: true
  made:
    about: The line that made these parameters.
    fields: {names: lines}
    site: true
  order:
    about: A checksum of the order in which an optimizer holds its parameters.
    fields: {digest: int}
    site: true
  loader:
    about: The line that takes batches from a `DataLoader`.
    site: true
  unordered:
    about: >-
      The line relies on an order that Python does not promise. `objects` means a set of objects.
    fields:
      what: {set: set, objects: objects, hash: hash, id: id, listing: listing}
    site: true
  concurrency:
    about: The line starts concurrent work, or asks for its results in any order.
    fields:
      what:
        thread: a thread
        thread_pool: a pool of threads
        process: a process
        library_threads: a library's threads
        tasks: tasks that wait for threads
        unordered_results: unordered results
    site: true
  worker:
    about: A thread or a process was started.
    fields: {number: int}
  read:
    about: A file was read. `changed` is when it last changed, in nanoseconds.
    fields: {path: text, changed: int, size: int}
    site: true
  write:
    about: >-
      A file or a folder is about to be written. `changed` is -1 for a new one. A write `in_background`
      is another thread's, and has the line that handed it over.
    fields: {path: text, changed: int, in_background: "bool?"}
    site: true
  asked:
    about: The script asked whether a file exists.
    fields: {path: text}
    site: true
  log-file:
    about: The `logging` module writes this file.
    fields: {path: text}
  uuid:
    about: The first eight digits of a UUID that Python made up.
    fields: {start: text}
  setenv:
    about: The script set a variable, after these libraries had `started`.
    fields: {name: text, changed: bool, started: words, time_ns: int, pid: int}
    site: true
  getenv:
    about: Python code looked up a variable.
    fields: {name: text}
  source:
    about: A line that uses a value which an experiment follows, and the step at which it first did.
    fields: {detail: text, step: int, library: "text?", call: "text?", argument: "text?"}
    site: true
  varying-op:
    about: An op gave another output for the same inputs.
    fields: {op: text, module: "text?", backward: bool, trains: "bool?", step: int}
    site: true
  statement:
    about: A line that has rows in `statements`.
    site: true
  statements:
    about: >-
      For each execution of a statement: its end time, site and occurrence, whether it updates or
      saves the state, checksums of what it reads and of what it leaves, and its start time.
    fields: {rows: lines}
  use:
    about: >-
      The first use of a parameter. PyTorch gives its `position` among the op's arguments; JAX gives
      the roles of its `axes`.
    fields:
      {name: text, op: text, position: "int?", transposed: "bool?", axes: "text?", loop: "int?"}
  random-op:
    about: An op of the first forward pass draws random numbers, after this layer.
    fields: {op: text, after: text}
  evaluation:
    about: A loss was computed outside training.
    fields: {step: int, loss: text, index: int}
  replicated:
    about: The parameters have a leading axis over this many devices.
    fields: {devices: int}
  jax-loop:
    about: A gradient is taken inside a JAX loop.
  withheld:
    about: The values of this frozen parameter are not stored.
    fields: {name: text}
  shard:
    about: >-
      The rank's tensor of this name and `kind` is a box within a `whole`, or a `flat` run of its
      elements. The `partial` values of ranks add up.
    fields:
      {name: text, kind: int, rank: int, whole: words, origin: words, flat: bool, partial: bool}
  tied:
    about: A second module holds this parameter, where it would be called `alias`.
    fields: {name: text, alias: text}
  autocast:
    about: The script computes in a narrower type than that of its weights.
    fields: {dtype: text}
  layer-value:
    about: >-
      The activation `name` is the input or output of one call of a layer. `member` is a rank or a
      device. The launcher can substitute another value under `key`.
    fields:
      {step: int, rank: int, member: int, micro_batch: int, layer: text, name: text, key: text}
  module:
    about: >-
      A module's class, its attributes that are plain values, and the user's lines that made it. A
      `stack` has the innermost line first. `weights` are the count, sum and sum of squares of its
      own parameters.
    fields:
      step: int
      name: text
      kind: text
      is_library: bool
      settings: lines
      stack: lines
      weights: "words?"
  op:
    about: >-
      All the runs, in one step, of one op at one place in the code; or a layer's value or a loss
      that they lead to. `depth` counts the lines of `stack` that lie within the model. `moments`
      are the count, sum, absolute sum and sum of squares of its results.
    fields:
      step: int
      rank: int
      id: int
      role: {forward: forward, value: value, loss: loss, gradients: gradients}
      name: text
      module: "text?"
      inputs: words
      arguments: lines
      stack: lines
      depth: int
      library: text
      checkpoint: lines
      dtype: text
      moments: words
  group:
    about: An optimizer's settings for these parameters, from this step on.
    fields: {step: int, optimizer: text, names: lines, settings: lines, stack: lines}
  landmark:
    about: A line that does a standard part of a step, such as clipping the gradients.
    fields:
      what:
        backward: backward
        clear: clear
        clip: clip
        collective: collective
        compile: compile
        log: log
        mode: mode
        schedule: schedule
        schedule_step: schedule-step
        update: update
      settings: lines
      stack: lines
  recomputed:
    about: In this step, checkpointed code gave other values or drew other numbers when run again.
    fields: {step: int}
  draw:
    about: >-
      The activation `name` holds random numbers of this `family`. A `unit` is one place in the code,
      and which of its draws in a micro-batch this is.
    fields:
      step: int
      rank: int
      member: int
      micro_batch: int
      unit: text
      family: text
      module: text
      name: text
      is_given: bool
  seeded:
    about: The script gave a seed to a generator. `key` identifies the seed and its line.
    fields: {generator: text, value: int, key: int, rank: int}
  examples:
    about: The indices that a loader's own sampler chose for a batch.
    fields: {rank: int, loader: int, epoch: int, batch: int, indices: words}
  fetched:
    about: The activation `name` is this `field` of a batch that was trained on.
    fields: {step: int, rank: int, loader: int, epoch: int, batch: int, field: text, name: text}
  random-fetch:
    about: A data set or a collating function draws random numbers.
  compiled:
    about: Code that `torch.compile` made with this backend has run.
    fields: {backend: text}
  graph-op:
    about: An op of a graph that was handed to the compiler.
    fields: {number: int, name: text, stack: lines}
  compiler-pass:
    about: A pass, decomposition or lowering that the compiler can do without.
    fields: {number: int, system: text, name: text}
  graph-script:
    about: A script that runs the graph around the suspected op, both compiled and uncompiled.
    fields: {text: text}
  calls-model:
    about: The process has called a model outside any training.
  outputs:
    about: A checksum of what a model gave in a thread or a worker, whose calls have no fixed order.
    fields: {model: text, digest: digits}
  forward-pass:
    about: >-
      The next snapshot is of this call of a model. Unless `continues` is 0, the call is given the
      cache that that step left. `precision` is the narrowest type that the model computes in.
    fields:
      step: int
      model: text
      continues: int
      precision: text
      may_be_time_major: bool
      has_layers: bool
      stack: lines
  node:
    about: >-
      In the next snapshot, the activation `key` is a layer's input or output, or the result of an op
      in the layer or `after` the model. `inputs` are the numbers of the nodes that it is made from.
    fields:
      step: int
      id: int
      role: {input: input, output: output, op: op, after: after}
      key: text
      layer: text
      op: text
      inputs: words
      stack: lines
      is_view: bool
      is_random: bool
  varied-rows:
    about: >-
      The next snapshot repeats the script's `call` with only these `rows` along `axis`. -1 stands
      for a row from elsewhere.
    fields:
      step: int
      call: int
      axis: int
      variant: {own: own, again: again, alone: alone, reordered: reordered, beside: beside}
      rows: words

# Each cause is defined in src/causes, in the file of its name. Each request is applied by the module
# of its name in python/traindiff/interventions, unless it is `read_by_others`.
#
# The order counts. It breaks ties between guesses of one tier and between pins of one reach, and it
# is the order in which the agent applies requests: `ordered` must get the real clock.
causes:
  uninitialised-memory:
    requests:
      fill: {about: Fill new arrays with this byte., fields: {byte: int}}
  leftover-file:
    requests:
      asking: {about: Note the lines that ask whether a file exists.}
  unseeded-rng:
    requests:
      seed: {about: Seed this global generator alone., fields: {generator: text}, read_by_others: true}
      draws:
        about: Note the lines that draw from this generator. Unless `only_notes`, give each a stream of its own.
        fields: {generator: text, only_notes: bool}
  race:
    requests:
      ordered: {about: "Run threads in turns, and take the results of pools and tasks in order."}
      library-turns: {about: Run the Python threads of libraries in turns too.}
      process-turns: {about: Run the processes that the script starts in turns.}
      jostle: {about: "Hold up threads, tasks and processes by chance."}
  os-entropy:
    requests:
      entropy: {about: Make the seeds that are taken from the system repeat.}
      argument:
        about: Pass 0 for this argument where the user's code calls `call`, a module:name, without it.
        fields: {call: text, name: text}
      fixed-seeds: {about: Replace the seeds that are given at these lines., fields: {sites: ints}}
  clock:
    requests:
      clock:
        about: Start the clock at this second, and move it only when it is read, by `tick` seconds if given.
        fields: {start: int, tick: "int?"}
  pid: {requests: {pid: {about: Give the script process and thread ids that repeat.}}}
  hash-seed:
    requests:
      shake: {about: Move objects to other addresses in every run.}
  directory-order:
    requests:
      listing: {about: List folders in sorted order., fields: {reversed: bool}}
  environment:
    requests:
      variable-reads: {about: Note the variables that are looked up.}
  software:
    requests:
      package-calls: {about: Note the packages whose code runs after their import.}
  hardware: {}
  algorithm-choice:
    requests:
      cold: {about: Start with empty caches of compiled and tuned kernels.}
      first-configuration: {about: Have Triton's autotuner take the first configuration that runs.}
      xla-tunings: {about: Note what XLA's autotuning chooses.}
  implementation:
    requests:
      inspect:
        about: >-
          Record batches and uses, and the layers and ops of these steps. Take the values that the
          launcher gives.
        fields: {first: int, last: int}
        read_by_others: true
      align:
        about: Record seeds, orders and draws. Replace the seeds whose keys are in `own` by those in `wanted`.
        fields: {own: ints, wanted: ints}
      compiler:
        about: >-
          Compile with this backend, the script's own for "own", or not at all for "none". Leave
          the ops from the first number up to the second to eager PyTorch, and skip these passes.
        fields: {backend: text, eager_ops: ints, passes_off: ints}
        read_by_others: true
      float64: {about: Compute the forward and backward passes in float64., read_by_others: true}
      passes:
        about: >-
          Record the inputs of forward passes. If any steps are named, record the layers of the first
          list, the ops of the second, and no other's outputs. Take the values that the launcher gives.
        fields: {with_layers: ints, with_ops: ints}
        read_by_others: true
      jitter:
        about: Move the output of each layer by chance, by up to 2 to the power of -`bits` of itself.
        fields: {bits: int}
        read_by_others: true
  batch-dependence:
    requests:
      rows:
        about: >-
          Run this call again with its rows varied in this way, and end. For call 0, vary the first
          calls in every way.
        fields:
          call: int
          axis: int
          variant: {again: again, alone: alone, reordered: reordered, beside: beside}
          row: int
          with_ops: bool
        read_by_others: true
  parallel-kernel:
    requests:
      hold:
        about: Keep the script from undoing this setting.
        fields:
          setting: {autotuning: autotuning, deterministic: deterministic, threads: threads}
        read_by_others: true
      ops: {about: Run each op of this step several times., fields: {step: int}, read_by_others: true}
  address-order:
    requests:
      identity:
        about: Make the hashes of objects follow their order of use.
        fields: {salt: int, replaces_id: bool}
  lost-state:
    requests:
      resume: {about: "Watch the script's own generators, and who restores the global ones."}
      carry:
        about: >-
          Carry the state with these keys, or `everything`, from a process that saves to one that
          resumes, as that enters the `loop` at this line.
        fields: {loop: int, everything: bool, keys: ints}
  replica-drift: {}

# Those that serve several causes.
requests:
  replay:
    about: >-
      Give back the values of the launcher's tape. If it `is_whole`, lines that are not on it read
      a clock that goes on from those that are.
    fields: {is_whole: bool}
    read_by_others: true
  native:
    about: >-
      Have the preloaded library answer native code that asks for this, with values that follow from
      `salt`. For `cores`, it answers that there is one.
    fields:
      source: {entropy: entropy, clock: clock, pid: pid, cores: cores}
      salt: int
  native-lines:
    about: Tell the preloaded library which line of the user's is running.
  follow:
    about: Note the lines that use what this `request` has replaced, and let `vary` change this `aspect` of it.
    fields: {request: text, aspect: text}
    read_by_others: true
  vary:
    about: Give other values at these lines.
    fields: {everywhere: bool, sites: ints}
    read_by_others: true
  statements:
    about: >-
      Note what each statement reads and leaves, around this step. Runs `across_releases` of a library
      count only the numbers in its objects, whose other attributes come and go.
    fields: {step: int, across_releases: bool}
