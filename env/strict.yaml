# Removes all the variation that settings can, whatever it costs in speed.
extends: standard
pin:
  - aslr
  - OMP_NUM_THREADS
  - MKL_NUM_THREADS
  - OPENBLAS_NUM_THREADS
  - PJRT_NPROC
  - TF_NUM_INTRAOP_THREADS
  - TF_NUM_INTEROP_THREADS
  - JULIA_NUM_THREADS
  - torch.math_attention
  - CUDA_LAUNCH_BLOCKING
  - torch.tf32
  - NVIDIA_TF32_OVERRIDE
  - JAX_DEFAULT_MATMUL_PRECISION
  - XLA_PYTHON_CLIENT_ALLOCATOR
  - JULIA_CUDA_MEMORY_POOL
