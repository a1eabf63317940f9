/* The memory under the stand-ins for ROCr, HIP and CUDA in this folder. It is the host's, in memfds named
 * "fake-vram", so processes really share it. Blocks lie side by side, as that is what fools a probe.
 * FAKE_GPUS lists the numbers of the visible GPUs: "1,0". FAKE_FAULT names a call that fails. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { PAGE = 4096, GRANULE = 2 << 20 };
enum Kind { PLAIN = 1, HOST, MANAGED, POOL, OPENED, RESERVED, MAPPED, CARVED };

struct Physical {
  int file, references, device, handle_types;
  size_t size;
};

struct Region {
  enum Kind kind;
  char* start;
  size_t size;
  int device, references;
  unsigned id;
  struct Physical* physical;
};

struct Handle {
  int process, file; /* As /proc has them. */
  uint64_t inode, unused[2];
  size_t size, offset;
  int own_pid, device;
  uint64_t reserved;
};

/* Ends the process, and so the test: on real hardware this call would have crashed it, or the kernel. */
_Noreturn void vram_unsafe(const char* what);
int vram_fails(const char* call);
int vram_version(void);
int vram_gpu_count(void);
int vram_gpu(int device); /* -1 if there is no such device. */

void vram_lock(void);
void vram_unlock(void);
/* What follows needs the lock. `kinds` has a bit for each. */
struct Region* vram_find(const void* pointer, unsigned kinds);
struct Region* vram_add(enum Kind kind, char* start, size_t size, int device);
struct Region* vram_allocate(enum Kind kind, size_t size, int device);
void vram_remove(struct Region* region);

struct Physical* vram_create(size_t size, int device, int handle_types);
struct Physical* vram_import(int file, int device);
void vram_release(struct Physical* physical);
struct Region* vram_map(char* start, size_t size, struct Physical* physical);
int vram_allow(char* start, size_t size);
int vram_free_reservation(char* start, size_t size);

void vram_export(const struct Region* region, struct Handle* handle);
struct Region* vram_open(const struct Handle* handle, int device);

/* Regions and physical allocations, for the tests. */
int vram_live(size_t* regions, size_t* physicals);

#define ONLY(kind) (1U << (kind))
#define BLOCKS (~ONLY(RESERVED))
#define LOCKED(expression) (vram_lock(), vram_unlocked(expression))
static inline int vram_unlocked(int status) {
  vram_unlock();
  return status;
}
