/* A stand-in for CUDA's driver, compiled against NVIDIA's header. Its answers are those of driver 580 on an
 * H100. */
#include <cuda.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "vram.h"

#define CALL(expression) ((CUresult)LOCKED(expression))
#define IN_CONTEXT(expression) (device() < 0 ? CUDA_ERROR_INVALID_CONTEXT : CALL(expression))
#define AT(address) ((char*)(address))
#define PHYSICAL(handle) ((struct Physical*)(handle))

static char contexts[8];
static _Thread_local CUcontext stack[8];
static _Thread_local int top;

static int device(void) { return stack[top] ? (int)((char*)stack[top] - contexts) : -1; }

CUresult cuInit(unsigned flags) { return flags != 0; }
CUresult cuGetErrorName(CUresult error, const char** name) {
  return !(*name = error == 1 ? "CUDA_ERROR_INVALID_VALUE" : "CUDA_ERROR_UNKNOWN");
}
CUresult cuDeviceGetCount(int* count) { return *count = vram_gpu_count(), 0; }
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice which) {
  return !memset(uuid, 1 + vram_gpu(which), sizeof *uuid);
}
CUresult cuDeviceGetPCIBusId(char* text, int size, CUdevice which) {
  return snprintf(text, (size_t)size, "0000:%02X:00.0", 3 + vram_gpu(which)) < 0;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice which) {
  return vram_gpu(which) < 0 ? CUDA_ERROR_INVALID_DEVICE : !(*context = (CUcontext)&contexts[which]);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice which) { return vram_gpu(which) < 0; }
CUresult cuCtxSetCurrent(CUcontext context) { return stack[top] = context, 0; }
CUresult cuCtxGetCurrent(CUcontext* context) { return *context = stack[top], 0; }
CUresult cuCtxPushCurrent(CUcontext context) { return !context || !(stack[++top] = context); }
CUresult cuCtxPopCurrent(CUcontext* context) { return top == 0 || !(*context = stack[top--]); }
CUresult cuCtxGetDevice(CUdevice* which) { return IN_CONTEXT((*which = device(), 0)); }
CUresult cuCtxSynchronize(void) { return IN_CONTEXT(0); }
CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return IN_CONTEXT(!memcpy(AT(to), AT(from), size));
}

static int give(void* pointer, const struct Region* region) {
  return !region || !memcpy(pointer, &region->start, sizeof region->start);
}

static int remove_at(CUdeviceptr pointer, unsigned kinds) {
  struct Region* region = vram_find(AT(pointer), kinds);
  return !region || region->start != AT(pointer) || (vram_remove(region), 0);
}

CUresult cuMemAlloc(CUdeviceptr* pointer, size_t size) {
  return IN_CONTEXT(give(pointer, vram_allocate(PLAIN, size, device())));
}
CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned flags) {
  return IN_CONTEXT(flags || give(pointer, vram_allocate(HOST, size, device())));
}
CUresult cuMemAllocManaged(CUdeviceptr* pointer, size_t size, unsigned flags) {
  return IN_CONTEXT(!flags || give(pointer, vram_allocate(MANAGED, size, device())));
}
CUresult cuMemAllocAsync(CUdeviceptr* pointer, size_t size, CUstream stream) {
  return IN_CONTEXT(stream || give(pointer, vram_allocate(POOL, size, device())));
}
CUresult cuMemFree(CUdeviceptr pointer) {
  return CALL(remove_at(pointer, ONLY(PLAIN) | ONLY(MANAGED) | ONLY(POOL)));
}

static int attribute_of(void* answer, CUpointer_attribute attribute, char* pointer) {
  const struct Region* region = vram_find(pointer, BLOCKS);
  if (!region) return CUDA_ERROR_INVALID_VALUE;
  const struct Region* range = region->kind == MAPPED ? vram_find(pointer, ONLY(RESERVED)) : region;
  const int has_context = region->kind != MAPPED && region->kind != POOL;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return *(void**)answer = has_context ? &contexts[region->device] : NULL, 0;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return *(int*)answer = region->kind == HOST ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE, 0;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return *(uint64_t*)answer = region->id, 0;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return *(int*)answer = region->kind == MANAGED, 0;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return *(int*)answer = region->device, 0;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE: return *(int*)answer = region->kind == PLAIN, 0;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(answer, range);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return *(size_t*)answer = range->size, 0;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: return *(int*)answer = region->physical->handle_types, 0;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return *(void**)answer = region->kind == POOL ? contexts : NULL, 0;
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return *(size_t*)answer = region->size, 0;
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return give(answer, region);
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuPointerGetAttribute(void* answer, CUpointer_attribute attribute, CUdeviceptr pointer) {
  return CALL(attribute_of(answer, attribute, AT(pointer)));
}

static int get_handle(struct Handle* handle, char* pointer) {
  const struct Region* region = vram_find(pointer, ONLY(PLAIN));
  if (!region || vram_fails("export")) return CUDA_ERROR_INVALID_VALUE;
  *handle = (struct Handle){.size = region->size, .own_pid = getpid()};
  vram_export(region, handle);
  return 0;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr pointer) {
  return IN_CONTEXT(get_handle((struct Handle*)handle, AT(pointer)));
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* pointer, CUipcMemHandle given, unsigned flags) {
  struct Handle handle;
  memcpy(&handle, &given, sizeof handle);
  return handle.own_pid == getpid()
             ? CUDA_ERROR_INVALID_CONTEXT
             : IN_CONTEXT(flags > 1 || !handle.size || give(pointer, vram_open(&handle, device())));
}

CUresult cuIpcCloseMemHandle(CUdeviceptr pointer) { return IN_CONTEXT(remove_at(pointer, ONLY(OPENED))); }

CUresult cuMemGetAllocationGranularity(size_t* size, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags flags) {
  return *size = GRANULE, !properties || flags > 1;
}

CUresult cuMemAddressReserve(CUdeviceptr* pointer, size_t size, size_t alignment, CUdeviceptr wanted,
                             unsigned long long flags) {
  return CALL(size % GRANULE || alignment || wanted || flags ||
              give(pointer, vram_add(RESERVED, NULL, size, 0)));
}

CUresult cuMemAddressFree(CUdeviceptr pointer, size_t size) {
  return CALL(!vram_free_reservation(AT(pointer), size));
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* properties,
                     unsigned long long flags) {
  return CALL(flags || !(*handle = (uintptr_t)vram_create(size, properties->location.id,
                                                          (int)properties->requestedHandleTypes)));
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return CALL((vram_release(PHYSICAL(handle)), 0));
}

CUresult cuMemMap(CUdeviceptr pointer, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return CALL(offset || flags || !vram_map(AT(pointer), size, PHYSICAL(handle)));
}

CUresult cuMemUnmap(CUdeviceptr pointer, size_t size) {
  return CALL(!size || remove_at(pointer, ONLY(MAPPED)));
}

CUresult cuMemSetAccess(CUdeviceptr pointer, size_t size, const CUmemAccessDesc* access, size_t count) {
  return CALL(count != 1 || access->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
              access->flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE || !vram_allow(AT(pointer), size));
}

static int retain(CUmemGenericAllocationHandle* handle, const void* pointer) {
  const struct Region* region = vram_find(pointer, ONLY(MAPPED));
  return !region || (*handle = (uintptr_t)region->physical, !++region->physical->references);
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* pointer) {
  return CALL(retain(handle, pointer));
}

CUresult cuMemExportToShareableHandle(void* file, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
  return flags || !(PHYSICAL(handle)->handle_types & (int)type) ||
         (*(int*)file = dup(PHYSICAL(handle)->file)) < 0;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* file,
                                        CUmemAllocationHandleType type) {
  return CALL(type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ||
              !(*handle = (uintptr_t)vram_import((int)(uintptr_t)file, 0)));
}

/* The library is linked with -Bsymbolic, so these addresses do not come from its symbols. */
CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* found) {
  *function = strcmp(name, "cuIpcGetMemHandle") == 0  ? (void*)cuIpcGetMemHandle
              : strcmp(name, "cuGetProcAddress") == 0 ? (void*)cuGetProcAddress
                                                      : NULL;
  if (found) *found = CU_GET_PROC_ADDRESS_SUCCESS;
  return version < 12000 || flags || !*function;
}
