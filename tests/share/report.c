/* The steps of ROCm/clr#265, as a program or a plug-in. It exports plain memory once and VMM memory twice, by
 * the route that it is given, and prints the three statuses and the last error. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 2 << 20 };

int hipMalloc(void** pointer, size_t size);
int hipMemAddressReserve(void** pointer, size_t size, size_t alignment, void* wanted,
                         unsigned long long flags);
int hipMemCreate(void** handle, size_t size, const int* properties, unsigned long long flags);
int hipMemMap(void* pointer, size_t size, size_t offset, void* handle, unsigned long long flags);
int hipMemSetAccess(void* pointer, size_t size, const int* access, size_t count);
int hipIpcGetMemHandle(void* handle, void* pointer);
int hipGetLastError(void);

static int export_by(const char* route, void* pointer) {
  char handle[64];
  void* hip = dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD);
  int (*function)(void*, void*) = NULL;
  if (strcmp(route, "dlsym") == 0) function = dlsym(hip, "hipIpcGetMemHandle");
  if (strcmp(route, "dlvsym") == 0) function = dlvsym(hip, "hipIpcGetMemHandle", "hip_4.2");
  if (strcmp(route, "hipGetProcAddress") == 0) {
    int (*find)(const char*, void*, int, unsigned long, void*) = dlsym(hip, route);
    find("hipIpcGetMemHandle", &function, 603, 0, NULL);
  }
  if (strcmp(route, "ROCr") == 0) {
    int (*create)(void*, size_t, void*) = dlsym(hip, "hsa_amd_ipc_memory_create");
    return create(pointer, SIZE, handle);
  }
#ifdef TAKES_ADDRESS
  int (*volatile taken)(void*, void*) = hipIpcGetMemHandle;
  function = taken;
#endif
  const int status = strcmp(route, "call") == 0 && !function ? hipIpcGetMemHandle(handle, pointer)
                                                             : function(handle, pointer);
  return status;
}

int report(const char* route) {
  void *plain = NULL, *mapping = NULL, *physical = NULL;
  const int properties[8] = {1, 0, 1, 0}, access[3] = {1, 0, 3};
  if (hipMemAddressReserve(&mapping, SIZE, 0, NULL, 0) || hipMemCreate(&physical, SIZE, properties, 0) ||
      hipMemMap(mapping, SIZE, 0, physical, 0) || hipMemSetAccess(mapping, SIZE, access, 1) ||
      hipMalloc(&plain, SIZE)) {
    return 1;
  }
  printf("%d ", export_by(route, plain));
  printf("%d ", export_by(route, mapping));
  printf("%d ", export_by(route, mapping));
  printf("%d\n", hipGetLastError());
  return fflush(stdout);
}

int main(int count, char** words) { return report(count > 1 ? words[1] : "call"); }
