// Compiles only if driver_api.hpp agrees with the toolkit's cuda.h.
#include <cuda.h>

#include <type_traits>

#include "cuda/driver_api.hpp"

namespace traindiff::cuda {
namespace {

template <typename T>
struct WithoutEnums {
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <typename T>
requires std::is_enum_v<T>
struct WithoutEnums<T*> {
  using Type = typename WithoutEnums<T>::Type*;
};
template <typename... Parameters>
struct WithoutEnums<CUresult(Parameters...)> {
  using Type = int(typename WithoutEnums<Parameters>::Type...);
};

#define TRAINDIFF_CHECK(name, symbol, ...) \
  static_assert(std::is_same_v<WithoutEnums<decltype(::symbol)>::Type, int(__VA_ARGS__)>);
TRAINDIFF_DRIVER_FUNCTIONS(TRAINDIFF_CHECK)

static_assert(kImplicitCapture == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
static_assert(kPointerContext == CU_POINTER_ATTRIBUTE_CONTEXT);
static_assert(kPointerMemoryType == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
static_assert(kPointerDevice == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
static_assert(kSmCount == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(sizeof(CUresult) == sizeof(int) && sizeof(CUpointer_attribute) == sizeof(int) &&
              sizeof(CUstreamCaptureStatus) == sizeof(int));
static_assert(CUDA_SUCCESS == 0 && CU_STREAM_CAPTURE_STATUS_NONE == 0);

}  // namespace
}  // namespace traindiff::cuda
