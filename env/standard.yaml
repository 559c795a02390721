# The default. Removes the variation that comes from kernels, and keeps threads and streams.
seed: 0
pin:
  - CUBLAS_WORKSPACE_CONFIG
  - CUBLAS_EMULATE_DOUBLE_PRECISION
  - torch.cudnn_benchmark
  - torch.cudnn_deterministic
  - torch.deterministic
  - PYTORCH_CUDA_ALLOC_CONF
  - TORCHINDUCTOR_DETERMINISTIC
  - XLA_FLAGS
  - TF_DETERMINISTIC_OPS
  - TF_CUDNN_DETERMINISTIC
  - NCCL_ALGO
  - NCCL_NVLS_ENABLE
  - FLASH_ATTENTION_DETERMINISTIC
  - NVTE_ALLOW_NONDETERMINISTIC_ALGO
  - ROCBLAS_DEFAULT_ATOMICS_MODE
  - MIOPEN_DEBUG_CONVOLUTION_DETERMINISTIC
  - OMP_DYNAMIC
  - MKL_DYNAMIC
  - MKL_CBWR
  - PYTHONHASHSEED
set:
  torch.fill_uninitialized: "off"  # Deterministic mode would turn it on.
