/* A stand-in for ROCr, of the release that FAKE_HIP_VERSION names. */
#include <unistd.h>

#include "vram.h"

enum {
  INVALID_ARGUMENT = 0x1001,
  INVALID_ALLOCATION = 0x1003,
  INVALID_AGENT = 0x1004,
  OUT_OF_RESOURCES = 0x1008
};
enum { PROCESSOR = 100, GPU = 200 };

int hsa_iterate_agents(int (*visit)(uint64_t, void*), void* context) {
  return visit(PROCESSOR, context) || visit(GPU, context);
}

int hsa_agent_get_info(uint64_t agent, int attribute, int* answer) {
  *answer = agent == GPU;
  return attribute == 17 ? 0 : INVALID_ARGUMENT;
}

struct PointerInfo {
  uint32_t size;
  int type;
  void *start, *host_start;
  size_t bytes;
};

static int describe(const void* pointer, struct PointerInfo* info) {
  const struct Region* region =
      vram_find(pointer, ~(ONLY(CARVED) | ONLY(MANAGED) | (vram_version() < 70100000 ? ONLY(MAPPED) : 0)));
  if (info->size < sizeof *info) return INVALID_ARGUMENT;
  *info = (struct PointerInfo){info->size, 0, region ? region->start : NULL, NULL, region ? region->size : 0};
  if (region)
    info->type = region->kind == MAPPED      ? 6
                 : region->kind != RESERVED  ? 1
                 : vram_version() < 70000000 ? 0
                                             : 5;
  return 0;
}

int hsa_amd_pointer_info(const void* pointer, struct PointerInfo* info) {
  return LOCKED(describe(pointer, info));
}

static int create_handle(void* pointer, size_t size, struct Handle* handle) {
  struct PointerInfo info = {sizeof info, 0, NULL, NULL, 0};
  describe(pointer, &info);
  if (info.start != pointer || info.bytes != size || vram_fails("export")) return INVALID_ARGUMENT;
  if (info.type != 1) vram_unsafe("a legacy handle for VMM memory reached the driver");
  vram_export(vram_find(pointer, BLOCKS), handle);
  return 0;
}

int hsa_amd_ipc_memory_create(void* pointer, size_t size, struct Handle* handle) {
  return LOCKED(create_handle(pointer, size, handle));
}

#ifndef WITHOUT_VMM
/* A mapping's end counts as part of it. */
int hsa_amd_vmem_get_access(char* pointer, int* access, uint64_t agent) {
  *access = 3;
  const int is_mapped = LOCKED(vram_find(pointer, ONLY(MAPPED)) || vram_find(pointer - 1, ONLY(MAPPED)));
  return !is_mapped ? INVALID_ALLOCATION : agent == GPU ? 0 : INVALID_AGENT;
}

static int retain(struct Physical** handle, char* pointer) {
  const struct Region* region = vram_find(pointer, ONLY(MAPPED));
  if (!region || region->start != pointer) return INVALID_ALLOCATION;
  ++(*handle = region->physical)->references;
  return 0;
}

int hsa_amd_vmem_retain_alloc_handle(struct Physical** handle, char* pointer) {
  return LOCKED(retain(handle, pointer));
}
int hsa_amd_vmem_handle_release(struct Physical* handle) { return LOCKED((vram_release(handle), 0)); }

int hsa_amd_vmem_export_shareable_handle(int* file, struct Physical* handle, uint64_t flags) {
  *file = dup(handle->file);
  return *file >= 0 && flags == 0 ? 0 : OUT_OF_RESOURCES;
}
#endif
