/* A stand-in for libcuda, compiled against NVIDIA's header. FAKE_CUDA describes its devices as fake_devices.h
 * says: "0000:A0:00.0,GPU-01234567-89ab-cdef-0123-456789abcdef,90,NVIDIA H100,132;...". It heeds
 * CUDA_VISIBLE_DEVICES. */
#include <cuda.h>

#include "fake_devices.h"
#include "fake_memory.h"

CUresult cuInit(unsigned Flags) {
  static int status = -1;
  if (status < 0) status = read_devices("FAKE_CUDA", getenv("CUDA_VISIBLE_DEVICES"));
  return Flags == 0 ? (CUresult)status : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int* driverVersion) {
  *driverVersion = 13000;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = visible;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int len, CUdevice dev) {
  return (CUresult)copy_field(name, len, dev, NAME);
}

CUresult cuDeviceGetPCIBusId(char* pciBusId, int len, CUdevice dev) {
  return (CUresult)copy_field(pciBusId, len, dev, ADDRESS);
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice dev) {
  const char* text = field_of(dev, UUID);
  if (!text) return CUDA_ERROR_NOT_SUPPORTED;
  text += 3;
  for (size_t i = 0; i < sizeof uuid->bytes; ++i, text += 2) {
    text += *text == '-';
    const char digits[] = {text[0], text[1], '\0'};
    uuid->bytes[i] = (char)strtol(digits, NULL, 16);
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice dev) {
  *bytes = (size_t)80 << 30;
  return dev < visible ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice dev) {
  const char* text = field_of(dev, attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? PROCESSORS : TARGET);
  if (!text) return CUDA_ERROR_NOT_SUPPORTED;
  *pi = (int)strtol(text, NULL, 10);
  if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *pi /= 10;
  if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) *pi %= 10;
  if (attrib == CU_DEVICE_ATTRIBUTE_CLOCK_RATE) *pi = 1980000;
  if (attrib == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *pi = 2619000;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
  *pctx = (CUcontext)devices[dev];
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) { return ctx ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT; }
CUresult cuCtxSynchronize(void) { return CUDA_SUCCESS; }

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
  *dptr = (CUdeviceptr)allocate(bytesize);
  return *dptr ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static void* on_the_host(CUdeviceptr address) {
  void* pointer = NULL;
  memcpy((void*)&pointer, &address, sizeof pointer);
  return pointer;
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void* srcHost, size_t ByteCount) {
  memcpy(on_the_host(dstDevice), srcHost, ByteCount);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
  return (CUresult)copy_back(dstHost, on_the_host(srcDevice), ByteCount);
}

CUresult cuMemcpyPeer(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                      CUcontext srcContext, size_t ByteCount) {
  if (dstContext == srcContext) return CUDA_ERROR_INVALID_CONTEXT;
  return (CUresult)copy_to_peer(on_the_host(dstDevice), on_the_host(srcDevice), ByteCount);
}
