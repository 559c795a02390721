# The default. Removes the variation that costs little to remove.
seed: 0
pin:
  - CUBLAS_WORKSPACE_CONFIG
  - CUBLAS_EMULATE_DOUBLE_PRECISION
  - torch.cudnn_benchmark
  - torch.cudnn_deterministic
  - torch.deterministic
  - torch.fill_uninitialized
  - PYTORCH_CUDA_ALLOC_CONF
  - TORCHINDUCTOR_DETERMINISTIC
  - XLA_FLAGS
  - TF_DETERMINISTIC_OPS
  - TF_CUDNN_DETERMINISTIC
  - NCCL_ALGO
  - NCCL_NVLS_ENABLE
  - NVTE_ALLOW_NONDETERMINISTIC_ALGO
  - OMP_DYNAMIC
  - MKL_DYNAMIC
  - MKL_CBWR
  - PYTHONHASHSEED
