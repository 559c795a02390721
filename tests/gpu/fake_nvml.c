/* A libnvidia-ml.so.1 with two GPUs, the second of which answers little. With FAKE_NVML_BROKEN it
 * fails as after a driver upgrade without a reboot. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { NOT_SUPPORTED = 3, VERSION_MISMATCH = 18 };

static int put(char* text, unsigned size, const char* value) {
  return snprintf(text, size, "%s", value) < 0;
}

int nvmlInit_v2(void) { return getenv("FAKE_NVML_BROKEN") ? VERSION_MISMATCH : 0; }
int nvmlShutdown(void) { return 0; }
const char* nvmlErrorString(int result) {
  return result == VERSION_MISMATCH ? "Driver/library version mismatch" : "Not Supported";
}
int nvmlSystemGetDriverVersion(char* text, unsigned size) { return put(text, size, "570.1.2"); }
int nvmlSystemGetCudaDriverVersion_v2(int* version) { return (*version = 12080, 0); }
int nvmlDeviceGetCount_v2(unsigned* count) { return (*count = 2, 0); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
  return (*device = (void*)(uintptr_t)index, 0);
}
int nvmlDeviceGetName(void* device, char* text, unsigned size) {
  return put(text, size, device ? "Mock B" : "Mock A");
}
int nvmlDeviceGetUUID(void* device, char* text, unsigned size) {
  return put(text, size, device ? "GPU-bbbb" : "GPU-aaaa");
}
int nvmlDeviceGetCudaComputeCapability(void* device, int* major, int* minor) {
  return (*major = device ? 7 : 8, *minor = device ? 5 : 0, 0);
}
int nvmlDeviceGetNumGpuCores(void* device, unsigned* cores) {
  return device ? NOT_SUPPORTED : (*cores = 6912, 0);
}
int nvmlDeviceGetMemoryInfo(void* device, unsigned long long* memory) {
  memory[0] = 40ULL << 30;
  memory[2] = (device ? 0ULL : 30ULL) << 30;
  memory[1] = memory[0] - memory[2];
  return 0;
}
