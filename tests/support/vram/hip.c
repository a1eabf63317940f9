/* A stand-in for HIP, with the quirks of the release that FAKE_HIP_VERSION names. A call that would crash the
 * real one ends the process. With FAKE_FAULT=backport, import takes the descriptor's value in any release. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "vram.h"

enum {
  INVALID_VALUE = 1,
  NO_MEMORY = 2,
  INVALID_POINTER = 17,
  INVALID_DEVICE = 101,
  INVALID_CONTEXT = 201,
  NOT_FOUND = 500,
  NOT_SUPPORTED = 801
};

int hsa_amd_ipc_memory_create(void* pointer, size_t size, struct Handle* handle);

static _Thread_local int last_error, current;

static int from(int major, int minor) { return vram_version() >= major * 10000000 + minor * 100000; }

static int noted(int status) {
  if (status != 0 || !from(7, 0)) last_error = status;
  return status;
}
#define API(expression) noted(LOCKED(expression))

int hipPeekAtLastError(void) { return last_error; }

int hipGetLastError(void) {
  const int error = last_error;
  last_error = 0;
  return error;
}

const char* hipGetErrorName(int error) {
  return error == INVALID_VALUE ? "hipErrorInvalidValue" : "hipErrorUnknown";
}
int hipRuntimeGetVersion(int* version) { return noted((*version = vram_version(), 0)); }
int hipInit(unsigned flags) { return noted(flags != 0); }
int hipGetDeviceCount(int* count) { return noted((*count = vram_gpu_count(), 0)); }
int hipGetDevice(int* device) { return noted((*device = current, 0)); }
int hipSetDevice(int device) { return noted(vram_gpu(device) < 0 ? INVALID_DEVICE : (current = device, 0)); }
int hipDeviceSynchronize(void) { return noted(0); }
int hipMemcpy(void* to, const void* source, size_t size) { return noted(memcpy(to, source, size) != to); }

/* As on many Radeons. */
int hipDeviceGetUuid(char* uuid) { return noted(!memcpy(uuid, "XX", 3)); }
int hipDeviceGetPCIBusId(char* text, int size, int device) {
  return noted(snprintf(text, (size_t)size, "0000:%02x:00.0", 3 + vram_gpu(device)) < 0);
}

static int give(char** pointer, const struct Region* region) {
  return region ? (*pointer = region->start, 0) : NO_MEMORY;
}

int hipMalloc(char** pointer, size_t size) { return API(give(pointer, vram_allocate(PLAIN, size, current))); }
int hipHostMalloc(char** pointer, size_t size) {
  return API(give(pointer, vram_allocate(HOST, size, current)));
}
int hipMallocManaged(char** pointer, size_t size) {
  return API(give(pointer, vram_allocate(MANAGED, size, current)));
}

static struct Region* carve(size_t size) {
  static char* next;
  if (!next) {
    struct Physical* physical = vram_create(8 * GRANULE, current, 0);
    next =
        vram_map(vram_add(RESERVED, NULL, physical->size, current)->start, physical->size, physical)->start;
    vram_allow(next, physical->size);
    vram_release(physical);
  }
  next += size;
  return vram_add(CARVED, next - size, size, current);
}

int hipMallocAsync(char** pointer, size_t size) {
  return API(give(pointer, from(7, 0) ? carve(size) : vram_allocate(PLAIN, size, current)));
}

static int remove_at(const char* pointer, unsigned kinds) {
  struct Region* region = vram_find(pointer, kinds);
  return region && region->start == pointer ? (vram_remove(region), 0) : INVALID_VALUE;
}

int hipFree(char* pointer) { return API(remove_at(pointer, ONLY(PLAIN) | ONLY(HOST) | ONLY(MANAGED))); }

struct Attributes {
  int type, device;
  const void *on_device, *on_host;
  int is_managed, flags;
};

static int describe(struct Attributes* about, const void* pointer) {
  const struct Region* region = vram_find(pointer, BLOCKS);
  *about = (struct Attributes){0, -2, NULL, NULL, 0, 0};
  if (!region) return from(6, 0) && pointer ? 0 : INVALID_VALUE;
  const int type = region->kind == HOST      ? from(6, 0)
                   : region->kind == MANAGED ? 3 * from(6, 0)
                                             : 1 + from(6, 0);
  *about = (struct Attributes){type, region->device, pointer, NULL, region->kind == MANAGED, 0};
  return 0;
}

int hipPointerGetAttributes(struct Attributes* about, const void* pointer) {
  return API(describe(about, pointer));
}

static int attribute_of(void* answer, int attribute, const void* pointer) {
  const struct Region* region = vram_find(pointer, BLOCKS);
  if (attribute != 7 && attribute != 11 && attribute != 12 && (attribute != 10 || !from(7, 11)))
    return NOT_SUPPORTED;
  if (!region) return INVALID_VALUE;
  if (attribute == 11) return give(answer, region);
  *(unsigned*)answer = attribute == 7    ? region->id
                       : attribute == 12 ? (unsigned)region->size
                                         : region->kind == PLAIN;
  return 0;
}

int hipPointerGetAttribute(void* answer, int attribute, const void* pointer) {
  return API(attribute_of(answer, attribute, pointer));
}

static int range_of(char** start, size_t* size, const void* pointer) {
  const struct Region* region = vram_find(pointer, BLOCKS);
  if (!region) return NOT_FOUND;
  if (!start || !size) vram_unsafe("hipMemGetAddressRange with a null output");
  *size = region->size;
  return give(start, region);
}

int hipMemGetAddressRange(char** start, size_t* size, const void* pointer) {
  return API(range_of(start, size, pointer));
}

static int get_handle(struct Handle* handle, char* pointer) {
  const struct Region* region = vram_find(pointer, BLOCKS);
  if (!handle || !region || (region->kind == MAPPED && from(7, 13))) return INVALID_VALUE;
  if (region->kind == HOST) vram_unsafe("a legacy handle for host memory reached the driver");
  if (hsa_amd_ipc_memory_create(region->start, region->size, handle) != 0) return INVALID_VALUE;
  handle->size = region->size;
  handle->offset = (size_t)(pointer - region->start);
  handle->own_pid = getpid();
  if (from(7, 1)) handle->device = current;
  return 0;
}

int hipIpcGetMemHandle(struct Handle* handle, char* pointer) { return API(get_handle(handle, pointer)); }

static int open_handle(char** pointer, const struct Handle* handle, unsigned flags) {
  if (!pointer || flags != 1 || handle->size == 0 || (from(7, 1) && vram_gpu(handle->device) < 0))
    return INVALID_VALUE;
  if (handle->own_pid == getpid()) return INVALID_CONTEXT;
  return give(pointer, vram_open(handle, current)) == 0 ? 0 : INVALID_POINTER;
}

int hipIpcOpenMemHandle(char** pointer, struct Handle handle, unsigned flags) {
  return API(open_handle(pointer, &handle, flags));
}
int hipIpcCloseMemHandle(char* pointer) { return API(remove_at(pointer, ONLY(OPENED))); }

int hipMemGetAllocationGranularity(size_t* size) { return noted((*size = GRANULE, 0)); }
int hipMemAddressReserve(char** pointer, size_t size) {
  return API(from(6, 1) ? give(pointer, vram_add(RESERVED, NULL, size, 0)) : NO_MEMORY);
}
int hipMemAddressFree(char* pointer, size_t size) { return API(!vram_free_reservation(pointer, size)); }

/* The example is compiled with the headers of HIP 5.2, whose properties are in another order. */
int hipMemCreate(struct Physical** handle, size_t size, const int* properties) {
  const int is_old = properties[0] == 0;
  return API(!(*handle = vram_create(size, properties[is_old ? 2 : 3], properties[is_old ? 3 : 1])));
}

int hipMemRelease(struct Physical* handle) { return API((vram_release(handle), 0)); }
int hipMemMap(char* pointer, size_t size, size_t offset, struct Physical* handle) {
  return API(offset != 0 || (!vram_map(pointer, size, handle) && from(7, 15)));
}
int hipMemSetAccess(char* pointer, size_t size, const int* access) {
  return API(access[0] != 1 || vram_gpu(access[1]) < 0 || access[2] != 3 || !vram_allow(pointer, size));
}

static int unmap(char* pointer, size_t size) {
  const struct Region* region = vram_find(pointer, ONLY(MAPPED));
  if (!region || region->start != pointer || region->size != size)
    vram_unsafe("hipMemUnmap of other than one mapping");
  return remove_at(pointer, ONLY(MAPPED));
}

int hipMemUnmap(char* pointer, size_t size) { return API(unmap(pointer, size)); }

/* It asks ROCr about the block's start, and ROCr counts a mapping's end as part of it. */
static int access_of(const char* pointer) {
  const struct Region* region = vram_find(pointer, BLOCKS);
  if (!from(6, 1)) return !pointer;
  return !region || !(vram_find(region->start, ONLY(MAPPED)) || vram_find(region->start - 1, ONLY(MAPPED)));
}

int hipMemGetAccess(unsigned long long* flags, const int* location, const char* pointer) {
  return API((*flags = 3, location[0] != 1 || access_of(pointer)));
}

static int retain(struct Physical** handle, const char* pointer) {
  const struct Region* region = vram_find(pointer, BLOCKS);
  if (region && region->kind != MAPPED && from(6, 2) && !from(7, 14))
    vram_unsafe("hipMemRetainAllocationHandle on other memory than VMM");
  if (!region || region->kind != MAPPED) return INVALID_VALUE;
  (*handle = region->physical)->references += from(7, 12);
  return 0;
}

int hipMemRetainAllocationHandle(struct Physical** handle, const char* pointer) {
  return API(retain(handle, pointer));
}

int hipMemExportToShareableHandle(int* file, const struct Physical* handle, int type) {
  return noted(!from(6, 2) ? NOT_SUPPORTED : handle->handle_types != type || (*file = dup(handle->file)) < 0);
}

static int import(struct Physical** handle, const int* given) {
  if (!from(6, 2)) return NOT_SUPPORTED;
  if (!given) return INVALID_VALUE;
  const int by_value = from(7, 1) || vram_fails("backport");
  if (!by_value && (uintptr_t)given < 1U << 20) vram_unsafe("import was given the descriptor's value");
  int file = (int)(uintptr_t)given;
  if (!by_value) memcpy(&file, given, sizeof file);
  return !(*handle = vram_import(file, current));
}

int hipMemImportFromShareableHandle(struct Physical** handle, const int* given, int type) {
  return API(type != 1 ? INVALID_VALUE : import(handle, given));
}
