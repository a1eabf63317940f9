/* A stand-in for libamdhip64, compiled against AMD's header. FAKE_HIP describes its devices as fake_devices.h
 * says: "0000:03:00.0,a60c2956cd9dd4c5,gfx1100,Radeon RX 7900 XT,42;...". RDNA's processors are pairs of
 * compute units. It heeds HIP_VISIBLE_DEVICES. */
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

#include "fake_devices.h"
#include "fake_memory.h"

hipError_t hipGetDeviceCount(int* count) {
  static int status = -1;
  if (status < 0) status = read_devices("FAKE_HIP", getenv("HIP_VISIBLE_DEVICES"));
  *count = visible;
  return (hipError_t)status;
}

/* As in a program that has made its first call. */
__attribute__((constructor)) static void start_early(void) {
  int count = 0;
  if (getenv("FAKE_HIP_STARTED")) (void)hipGetDeviceCount(&count);
}

hipError_t hipRuntimeGetVersion(int* runtimeVersion) {
  *runtimeVersion = 60443484;
  return hipSuccess;
}

hipError_t hipDeviceGetName(char* name, int len, hipDevice_t device) {
  return (hipError_t)copy_field(name, len, device, NAME);
}

hipError_t hipDeviceGetPCIBusId(char* pciBusId, int len, int device) {
  return (hipError_t)copy_field(pciBusId, len, device, ADDRESS);
}

hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t device) {
  char text[17] = "XX";
  copy_field(text, sizeof text, device, UUID);
  memcpy(uuid->bytes, text, sizeof uuid->bytes);
  return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t device) {
  *bytes = (size_t)20 << 30;
  return device < visible ? hipSuccess : hipErrorInvalidDevice;
}

hipError_t hipDeviceGetAttribute(int* pi, hipDeviceAttribute_t attr, int deviceId) {
  const char* processors = field_of(deviceId, PROCESSORS);
  *pi = attr == hipDeviceAttributeClockRate         ? 2400000
        : attr == hipDeviceAttributeMemoryClockRate ? 1250000
                                                    : 0;
  if (attr == hipDeviceAttributeMultiprocessorCount && processors) *pi = (int)strtol(processors, NULL, 10);
  return *pi != 0 ? hipSuccess : hipErrorNotSupported;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* prop, int deviceId) {
  memset(prop, 0, sizeof *prop);
  return (hipError_t)copy_field(prop->gcnArchName, sizeof prop->gcnArchName, deviceId, TARGET);
}

const char* hipGetErrorName(hipError_t hip_error) {
  return hip_error == hipErrorNoDevice       ? "hipErrorNoDevice"
         : hip_error == hipErrorOutOfMemory  ? "hipErrorOutOfMemory"
         : hip_error == hipErrorInvalidValue ? "hipErrorInvalidValue"
                                             : "hipErrorUnknown";
}

hipError_t hipSetDevice(int deviceId) { return deviceId < visible ? hipSuccess : hipErrorInvalidDevice; }
hipError_t hipDeviceSynchronize(void) { return hipSuccess; }

hipError_t hipMalloc(void** ptr, size_t size) {
  *ptr = allocate(size);
  return *ptr ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipMemcpy(void* dst, const void* src, size_t sizeBytes, hipMemcpyKind kind) {
  if (kind == hipMemcpyDeviceToHost) return (hipError_t)copy_back(dst, src, sizeBytes);
  memcpy(dst, src, sizeBytes);
  return kind == hipMemcpyHostToDevice ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipMemcpyPeer(void* dst, int dstDeviceId, const void* src, int srcDeviceId, size_t sizeBytes) {
  return dstDeviceId == srcDeviceId ? hipErrorInvalidDevice : (hipError_t)copy_to_peer(dst, src, sizeBytes);
}

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t* handle, void* devPtr) {
  memset(handle, 1, sizeof *handle);
  return devPtr && !memory_is("no-export") ? hipSuccess : hipErrorInvalidValue;
}
