// The part of CUDA's driver API that traindiff calls. It is declared here so that the recorder
// builds without the toolkit; module/driver_api_check.cpp holds it to cuda.h.
#pragma once

#include <cstddef>

struct CUctx_st;
struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;

namespace traindiff::cuda {

using Address = unsigned long long;
using Context = CUctx_st*;
using Function = CUfunc_st*;
using Module = CUmod_st*;
using Stream = CUstream_st*;

inline constexpr int kImplicitCapture = 906;
inline constexpr int kPointerContext = 1;
inline constexpr int kPointerMemoryType = 2;
inline constexpr int kPointerDevice = 9;
inline constexpr int kSmCount = 16;
inline constexpr int kCapabilityMajor = 75;
inline constexpr int kCapabilityMinor = 76;

}  // namespace traindiff::cuda

// X(our name, the symbol, its parameters). Each returns a CUresult, and enumerations are ints.
#define TRAINDIFF_DRIVER_FUNCTIONS(X)                                                             \
  X(error_name, cuGetErrorName, int, const char**)                                                \
  X(version, cuDriverGetVersion, int*)                                                            \
  X(device, cuDeviceGet, int*, int)                                                               \
  X(device_name, cuDeviceGetName, char*, int, int)                                                \
  X(device_attribute, cuDeviceGetAttribute, int*, int, int)                                       \
  X(primary_state, cuDevicePrimaryCtxGetState, int, unsigned*, int*)                              \
  X(retain_primary, cuDevicePrimaryCtxRetain, Context*, int)                                      \
  X(release_primary, cuDevicePrimaryCtxRelease_v2, int)                                           \
  X(push_context, cuCtxPushCurrent_v2, Context)                                                   \
  X(pop_context, cuCtxPopCurrent_v2, Context*)                                                    \
  X(context_id, cuCtxGetId, Context, unsigned long long*)                                         \
  X(wait_for_context, cuCtxSynchronize, void)                                                     \
  X(wait_for_stream, cuStreamSynchronize, Stream)                                                 \
  X(is_capturing, cuStreamIsCapturing, Stream, int*)                                              \
  X(pointer_attributes, cuPointerGetAttributes, unsigned, int*, void**, Address)                  \
  X(allocate, cuMemAlloc_v2, Address*, size_t)                                                    \
  X(free, cuMemFree_v2, Address)                                                                  \
  X(allocate_pinned, cuMemHostAlloc, void**, size_t, unsigned)                                    \
  X(free_pinned, cuMemFreeHost, void*)                                                            \
  X(upload, cuMemcpyHtoDAsync_v2, Address, const void*, size_t, Stream)                           \
  X(download, cuMemcpyDtoHAsync_v2, void*, Address, size_t, Stream)                               \
  X(load_module, cuModuleLoadData, Module*, const void*)                                          \
  X(find_function, cuModuleGetFunction, Function*, Module, const char*)                           \
  X(launch, cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**, void**)
