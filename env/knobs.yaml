# Every setting that traindiff knows. docs/reference/settings.md is generated from this file.
#
#   name        a variable; or, with `switch`, a setting that is made inside the process
#   effect      repeat: removes variation between runs
#               results: changes the bits, so keep it equal on both sides
#               none: does nothing for determinism
#   read        start (of the process), load (of the library), first (use) or call (every use)
#   late_after  what has read it already, so that setting it afterwards does nothing; `libcuda` is
#               the driver, which starts as soon as anything asks for devices
#   pin         the value that profiles give it; "" means that it should be unset
#   switch      the values that it takes
#   flags       the value is a list of flags: the profile's go first, and the user's follow and win
#   yields_to   variables that it would mask, so it is not pinned when the user sets one
#   sweep       values for `traindiff sweep` to try; one may be {value, needs}
#   needs       what a run must use for the knob to matter: a package, perhaps as "torch>=2.10", or
#               x86, cuda, rocm, ranks, convolutions or python
#   cause       what `sweep` blames if it changes the result, where that is not `environment`
#   mends       what `explain` reports if reruns agree only with the pin: a cause, its summary and
#               perhaps a fix. Those knobs of `standard` that lack it have a pin in src/causes.

cuBLAS and CUDA:
  - name: CUBLAS_WORKSPACE_CONFIG
    effect: repeat
    read: call
    pin: ":4096:8"
    sweep: [":4096:8", ":16:8"]
    needs: cuda
    mends: [parallel-kernel, cuBLAS shares a workspace between streams]
    about: Gives each stream that shares a cuBLAS handle its own workspace, for 24 MiB. Deterministic PyTorch insists on it up to 2.9.
  - name: NVIDIA_TF32_OVERRIDE
    effect: results
    read: first
    late_after: cuda
    pin: "0"
    sweep: ["0"]
    needs: cuda
    about: 0 turns TF32 off whatever the framework asks for, so the framework's own getters can mislead.
  - name: CUBLAS_EMULATE_DOUBLE_PRECISION
    effect: repeat
    read: first
    pin: ""
    needs: cuda
    mends: [algorithm-choice, cuBLAS emulates float64 only where memory allows]
    about: Fixed-point emulation falls back to native arithmetic when an allocation fails.
  - name: CUBLAS_EMULATE_SINGLE_PRECISION
    effect: results
    read: first
    about: Emulates float32 products on tensor cores.
  - name: CUBLAS_EMULATION_STRATEGY
    effect: results
    read: first
    about: Chooses when emulation is used, performant or eager.
  - name: CUBLASLT_WORKSPACE_SIZE
    effect: results
    read: first
    sweep: ["1024"]
    needs: torch cuda
    about: PyTorch's workspace for cuBLASLt, in KiB. It limits the algorithms that can be chosen.
  - name: TORCH_BLAS_PREFER_CUBLASLT
    effect: results
    read: load
    late_after: torch
    sweep: ["1"]
    needs: torch cuda
    about: Sends PyTorch's matrix products to cuBLASLt, which has other kernels.
  - name: CUDA_LAUNCH_BLOCKING
    effect: none
    read: first
    late_after: libcuda
    pin: "1"
    sweep: ["1"]
    needs: cuda
    about: Makes launches synchronous, which hides races between streams and reports errors at the right call.
  - name: CUDA_MODULE_LOADING
    effect: none
    read: first
    late_after: libcuda
    sweep: [EAGER]
    needs: cuda
    about: Lazy by default since CUDA 12.2. Changes how much memory is free.
  - name: CUDA_DEVICE_ORDER
    effect: results
    read: first
    late_after: libcuda
    about: The default numbers the fastest device first; PCI_BUS_ID is stable.
  - name: CUDA_VISIBLE_DEVICES
    effect: results
    read: first
    late_after: libcuda
    about: Chooses devices, best by UUID. An invalid index cuts the list short.

cuDNN:
  - name: torch.cudnn_benchmark
    switch: ["on", "off"]
    effect: repeat
    read: call
    pin: "off"
    sweep: ["on"]
    needs: cuda
    about: torch.backends.cudnn.benchmark. When on, convolution algorithms are chosen by timing. Deterministic mode leaves it on.
  - name: torch.cudnn_deterministic
    switch: ["on", "off"]
    effect: repeat
    read: call
    pin: "on"
    needs: cuda convolutions
    mends: [parallel-kernel, a convolution of cuDNN adds in a varying order, torch.backends.cudnn.deterministic = True]
    about: torch.backends.cudnn.deterministic. Leaves out algorithms that add in a varying order.
  - name: CUDNN_CONV_WSCAP_DBG
    effect: results
    read: first
    late_after: cuda
    sweep: ["64"]
    needs: cuda
    about: Limits the workspace, and so the algorithms that can be chosen.
  - name: TORCH_CUDNN_V8_API_DISABLED
    effect: results
    read: first
    about: 1 takes PyTorch back to cuDNN's older interface and its algorithms.
  - name: TORCH_CUDNN_USE_HEURISTIC_MODE_B
    effect: results
    read: first
    sweep: ["1"]
    needs: torch cuda convolutions
    about: Lets cuDNN's slower heuristic choose the convolutions' engines.
  - name: TORCH_CUDNN_SDPA_DEPRIORITIZED
    effect: results
    read: first
    about: Puts cuDNN's attention behind PyTorch's other kernels.
  - name: CUDNN_DETERMINISTIC
    effect: none
    read: call
    about: Folklore. This is the name of a constant in a header, and cuDNN reads no such variable.

PyTorch:
  - name: torch.deterministic
    switch: ["on", warn, "off"]
    effect: repeat
    read: call
    pin: "on"
    sweep: [warn]
    needs: torch
    about: torch.use_deterministic_algorithms. `on` refuses an op that has no deterministic kernel; `warn` runs it, and leaves attention nondeterministic.
  - name: torch.fill_uninitialized
    switch: ["on", "off"]
    effect: repeat
    read: call
    pin: "on"
    about: In deterministic mode, torch.empty gives NaN or the largest integer. The fill races with side streams, and fails for the smallest dtypes.
  - name: torch.mkldnn_deterministic
    switch: ["on", "off"]
    effect: repeat
    read: call
    about: torch.backends.mkldnn.deterministic. Deterministic mode implies it.
  - name: torch.tf32
    switch: ["on", "off"]
    effect: results
    read: call
    pin: "off"
    sweep: ["on", "off"]
    needs: cuda
    about: TF32 in matrix products (off by default) and cuDNN (on by default).
  - name: torch.math_attention
    switch: ["on", "off"]
    effect: repeat
    read: call
    pin: "on"
    sweep: ["on"]
    needs: torch
    about: Allows only the plain attention kernel. The fused kernels' backward passes vary on a GPU.
  - name: PYTORCH_CUDA_ALLOC_CONF
    effect: results
    read: load
    late_after: cuda
    pin: ""
    sweep: ["expandable_segments:True", "backend:cudaMallocAsync"]
    needs: cuda
    mends: [algorithm-choice, the allocator's mode lets free memory change the choice of kernels]
    about: The allocator decides how much memory is free, and cuDNN chooses by that. It hides PYTORCH_HIP_ALLOC_CONF and PYTORCH_ALLOC_CONF, even a script's.
  - name: PYTORCH_ALLOC_CONF
    effect: results
    read: load
    late_after: cuda
    about: The newer name, which PyTorch 2.8 ignores.
  - name: PYTORCH_NO_CUDA_MEMORY_CACHING
    effect: none
    read: first
    late_after: cuda
    pin: "1"
    sweep: ["1"]
    needs: cuda
    about: Returns every block to the driver. Slow, and no CUDA graph can be captured.
  - name: TORCH_ALLOW_TF32_CUBLAS_OVERRIDE
    effect: results
    read: load
    late_after: torch
    about: 1 turns TF32 on for matrix products.
  - name: TORCHINDUCTOR_DETERMINISTIC
    effect: repeat
    read: load
    pin: "1"
    about: Stops torch.compile from autotuning in ways that change the bits. Read from PyTorch 2.10 on.
  - name: TORCHINDUCTOR_BATCH_INVARIANT
    effect: results
    read: load
    about: Changes the kernels that torch.compile generates.
  - name: TORCHINDUCTOR_EMULATE_PRECISION_CASTS
    effect: results
    read: load
    about: Makes compiled code round where eager code does.
  - name: ATEN_CPU_CAPABILITY
    effect: results
    read: first
    sweep: [avx2, default]
    needs: torch x86
    about: The instruction set of PyTorch's CPU kernels. Changes softmax and even seeded randn.

Autotuning:
  - name: cold_rerun
    switch: ["on", "off"]
    effect: none
    read: start
    about: Unless it is off, `check` and `explain` give a rerun empty caches of compiled kernels. Turn it off if you ship those caches.
  - name: TORCHINDUCTOR_MAX_AUTOTUNE
    effect: results
    read: load
    about: 1 chooses the kernels of matrix products and convolutions by timing them.
  - name: TRITON_CACHE_AUTOTUNING
    effect: results
    read: load
    about: 1 keeps the choices of `@triton.autotune` on the disk, so they repeat on one machine and no further.
  - name: PYTORCH_TUNABLEOP_ENABLED
    effect: results
    read: first
    about: 1 chooses matrix products by timing them, and keeps the choices in tunableop_results0.csv. It overrides the script's own call.
  - name: PYTORCH_TUNABLEOP_TUNING
    effect: results
    read: first
    about: 0 makes TunableOp use only the choices in its file.

ROCm:
  - name: ROCBLAS_DEFAULT_ATOMICS_MODE
    effect: repeat
    read: first
    pin: "0"
    needs: rocm
    mends: [parallel-kernel, rocBLAS adds with atomics]
    about: 0 keeps rocBLAS from adding with atomics.
  - name: MIOPEN_DEBUG_CONVOLUTION_DETERMINISTIC
    effect: repeat
    read: first
    pin: "1"
    needs: rocm
    mends: [parallel-kernel, a convolution of MIOpen adds with atomics]
    about: Leaves out MIOpen's solvers that add with atomics. Convolutions can be much slower.
  - name: MIOPEN_FIND_MODE
    effect: results
    read: first
    sweep: [FAST]
    needs: rocm
    about: How MIOpen chooses a solver. FAST times nothing.
  - name: ROCBLAS_USE_HIPBLASLT
    effect: results
    read: first
    sweep: ["0", "1"]
    needs: rocm
    about: Whether rocBLAS takes its matrix products from hipBLASLt or from Tensile.
  - name: TORCH_BLAS_PREFER_HIPBLASLT
    effect: results
    read: load
    late_after: torch
    sweep: ["0", "1"]
    needs: torch rocm
    about: Whether PyTorch sends its matrix products to hipBLASLt or to rocBLAS.
  - name: TORCH_ROCM_FA_PREFER_CK
    effect: results
    read: load
    late_after: torch
    about: 1 takes PyTorch's attention from Composable Kernel in place of AOTriton.
  - name: PYTORCH_HIP_ALLOC_CONF
    effect: results
    read: load
    late_after: cuda
    sweep: ["expandable_segments:True"]
    needs: torch rocm
    about: ROCm's name for PYTORCH_CUDA_ALLOC_CONF.
  - name: HIP_VISIBLE_DEVICES
    effect: results
    read: first
    late_after: cuda
    about: Chooses devices.

JAX and XLA:
  - name: XLA_FLAGS
    effect: repeat
    read: first
    late_after: xla
    flags: true
    pin: --xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0
    sweep: [--xla_cpu_max_isa=SSE4_2, --xla_cpu_enable_fast_math=true]
    needs: jax x86
    about: Deterministic GPU ops and no autotuning; a scatter can then be very slow. A word without dashes makes XLA drop every flag after it, so the profile's flags go first, also where the script sets its own.
  - name: PJRT_NPROC
    effect: results
    read: first
    late_after: xla
    pin: "1"
    yields_to: [NPROC]
    sweep: ["1", "3"]
    needs: jax
    about: The size of XLA's CPU thread pool, which OMP_NUM_THREADS does not set.
  - name: NPROC
    effect: results
    read: first
    late_after: xla
    about: Another name for PJRT_NPROC.
  - name: XLA_PYTHON_CLIENT_ALLOCATOR
    effect: results
    read: first
    late_after: xla
    pin: platform
    sweep: [platform, cuda_async]
    needs: jax cuda
    about: "`platform` allocates on demand and keeps nothing. Very slow."
  - name: XLA_PYTHON_CLIENT_PREALLOCATE
    effect: results
    read: first
    late_after: xla
    pin: "false"
    sweep: ["false"]
    needs: jax cuda
    about: By default JAX takes 75% of the device's memory at once.
  - name: XLA_PYTHON_CLIENT_MEM_FRACTION
    effect: results
    read: first
    late_after: xla
    about: The share to take. It is an error to set XLA_CLIENT_MEM_FRACTION too.
  - name: JAX_DEFAULT_MATMUL_PRECISION
    effect: results
    read: load
    late_after: jax
    pin: highest
    sweep: [highest]
    needs: jax cuda
    about: The default on a GPU is TF32.
  - name: JAX_THREEFRY_PARTITIONABLE
    effect: results
    read: load
    late_after: jax
    sweep: ["0"]
    needs: jax
    about: Changes the numbers drawn from a key. On by default since JAX 0.5.
  - name: JAX_ENABLE_X64
    effect: results
    read: load
    late_after: jax
    about: Changes default dtypes and seeded draws.

TensorFlow:
  - name: TF_DETERMINISTIC_OPS
    effect: repeat
    read: first
    pin: "1"
    needs: tensorflow cuda
    mends: [parallel-kernel, an op of TensorFlow adds in a varying order, tf.config.experimental.enable_op_determinism()]
    about: Deterministic ops. Slower, and random ops then need a seed.
  - name: TF_CUDNN_DETERMINISTIC
    effect: repeat
    read: first
    pin: "1"
    needs: tensorflow cuda
    mends: [algorithm-choice, TensorFlow chooses cuDNN's algorithms by timing them]
    about: The older switch, for cuDNN alone.
  - name: TF_ENABLE_ONEDNN_OPTS
    effect: results
    read: load
    late_after: tensorflow
    sweep: ["0", "1"]
    needs: tensorflow
    about: Its default depends on the CPU.
  - name: TF_GPU_ALLOCATOR
    effect: results
    read: first
    sweep: [cuda_malloc_async]
    needs: tensorflow cuda
    about: cuda_malloc, cuda_malloc_async or memory_guard.
  - name: TF_NUM_INTRAOP_THREADS
    effect: repeat
    read: first
    pin: "1"
    sweep: ["1"]
    needs: tensorflow
    about: Threads within an op. The script's own setting wins.
  - name: TF_NUM_INTEROP_THREADS
    effect: repeat
    read: first
    pin: "1"
    about: Ops that run at once. The script's own setting wins.

NCCL and attention:
  - name: NCCL_ALGO
    effect: repeat
    read: first
    pin: Ring
    sweep: [Ring, {value: "allreduce:Tree", needs: NCCL>=2.24}]
    needs: cuda ranks
    mends: [parallel-kernel, NCCL's choice of algorithm changes the order of sums]
    about: Fixes the reduction algorithm. The placement of ranks still changes the order of sums. `Tree` alone fails, as other collectives have no tree.
  - name: NCCL_NVLS_ENABLE
    effect: repeat
    read: first
    pin: "0"
    needs: cuda ranks
    mends: [parallel-kernel, NCCL's reduction inside the switch can vary]
    about: Reduction inside the switch can vary from call to call.
  - name: NCCL_PROTO
    effect: results
    read: first
    about: The wire protocol. Forcing LL128 can corrupt data.
  - name: NCCL_MIN_CTAS
    effect: results
    read: first
    about: The fewest channels that a reduction is split over.
  - name: NCCL_MAX_CTAS
    effect: results
    read: first
    about: The most channels that a reduction is split over.
  - name: FLASH_ATTENTION_DETERMINISTIC
    effect: repeat
    read: call
    pin: "1"
    needs: transformers flash_attn
    mends: [parallel-kernel, FlashAttention's backward pass adds in a varying order]
    about: Transformers passes it on as FlashAttention's `deterministic` argument. FlashAttention itself does not read it.
  - name: NVTE_ALLOW_NONDETERMINISTIC_ALGO
    effect: repeat
    read: load
    late_after: transformer_engine
    pin: "0"
    needs: transformer_engine
    mends: [parallel-kernel, Transformer Engine's attention adds in a varying order]
    about: Transformer Engine's attention. Needs flash-attention 2.4.1 or later.

OpenMP, MKL and the CPU:
  - name: OMP_NUM_THREADS
    effect: results
    read: load
    late_after: torch
    pin: "1"
    sweep: ["1", "2", "3"]
    about: The number of threads changes the order of sums. torchrun sets it to 1 if it is unset.
  - name: MKL_NUM_THREADS
    effect: results
    read: load
    late_after: torch
    pin: "1"
    yields_to: [OMP_NUM_THREADS]
    about: In builds with MKL it overrides OMP_NUM_THREADS, even for PyTorch's own pool.
  - name: OPENBLAS_NUM_THREADS
    effect: results
    read: load
    late_after: numpy
    pin: "1"
    yields_to: [OMP_NUM_THREADS]
    about: Threads of the BLAS that NumPy usually has.
  - name: OMP_DYNAMIC
    effect: repeat
    read: load
    late_after: torch
    pin: "FALSE"
    mends: [parallel-kernel, OpenMP chooses its number of threads by the load]
    about: Stops OpenMP from choosing fewer threads under load.
  - name: MKL_DYNAMIC
    effect: repeat
    read: load
    late_after: torch
    pin: "FALSE"
    mends: [parallel-kernel, MKL chooses its own number of threads]
    about: Stops MKL from choosing fewer threads than it was given.
  - name: MKL_CBWR
    effect: repeat
    read: load
    late_after: torch
    pin: AUTO
    sweep: [COMPATIBLE]
    needs: torch x86
    mends: [algorithm-choice, MKL chooses its code path by the alignment of memory]
    about: One code path whatever the alignment. COMPATIBLE also holds across CPUs; on AMD, AVX2 silently means AUTO.
  - name: OPENBLAS_CORETYPE
    effect: results
    read: load
    late_after: numpy
    sweep: [NEHALEM]
    needs: numpy x86
    about: The CPU that OpenBLAS picks its kernels for.
  - name: ONEDNN_MAX_CPU_ISA
    effect: results
    read: first
    sweep: [SSE41]
    needs: torch x86
    about: The instruction set of CPU convolutions. Also read as DNNL_MAX_CPU_ISA and MKLDNN_MAX_CPU_ISA.
  - name: ONEDNN_DEFAULT_FPMATH_MODE
    effect: results
    read: load
    late_after: torch
    about: Any mode but STRICT, the default, allows lower precision.
  - name: MALLOC_PERTURB_
    cause: uninitialised-memory
    effect: none
    read: start
    sweep: ["165"]
    about: Fills new allocations with a pattern. A result that depends on it reads memory that was never written.
  - name: GLIBC_TUNABLES
    effect: results
    read: start
    sweep: ["glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F"]
    needs: x86
    about: Masking CPU features changes exp, log and sin.
  - name: LD_PRELOAD
    effect: results
    read: start
    about: Another allocator can change alignment and stale contents.
  - name: aslr
    switch: ["on", "off"]
    effect: repeat
    read: start
    pin: "off"
    about: Address randomisation. With it off and the hash seed fixed, id() and sets of objects repeat.

Python and Julia:
  - name: PYTHONHASHSEED
    cause: hash-seed
    effect: repeat
    read: start
    pin: "0"
    sweep: ["1", "2"]
    needs: python
    about: Fixes the hashes of strings, and so the order of their sets.
  - name: JULIA_NUM_THREADS
    effect: results
    read: start
    pin: "1"
    about: startup.jl is too late for it.
  - name: JULIA_CUDA_MEMORY_POOL
    effect: results
    read: first
    pin: none
    about: "`none` turns off CUDA.jl's pool. Slower."
