#define _GNU_SOURCE
#include "vram.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST = 1024, NOTHING = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };
static const size_t arena_size = (size_t)16 << 30;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct Region regions[MOST];
static struct Physical physicals[MOST];
static int regions_used;
static char* arena;

void vram_lock(void) { pthread_mutex_lock(&lock); }
void vram_unlock(void) { pthread_mutex_unlock(&lock); }

void vram_unsafe(const char* what) {
  fprintf(stderr, "UNSAFE: %s\n", what);
  _exit(99);
}

static const char* variable(const char* name, const char* otherwise) {
  return getenv(name) ? getenv(name) : otherwise;
}

int vram_fails(const char* call) { return strcmp(variable("FAKE_FAULT", ""), call) == 0; }
int vram_version(void) { return atoi(variable("FAKE_HIP_VERSION", "60342134")); }
int vram_gpu_count(void) { return ((int)strlen(variable("FAKE_GPUS", "0,1")) + 1) / 2; }

int vram_gpu(int device) {
  return device >= 0 && device < vram_gpu_count() ? variable("FAKE_GPUS", "0,1")[2 * device] - '0' : -1;
}

/* The innermost. */
struct Region* vram_find(const void* pointer, unsigned kinds) {
  struct Region* found = NULL;
  for (struct Region* one = regions; one < regions + regions_used; ++one) {
    const int holds =
        one->kind && (kinds & ONLY(one->kind)) && (uintptr_t)pointer - (uintptr_t)one->start < one->size;
    if (holds && (!found || one->kind > found->kind)) found = one;
  }
  return found;
}

static size_t whole_pages(size_t size) { return (size + PAGE - 1) / PAGE * PAGE; }

static char* first_gap(size_t size) {
  if (!arena) arena = (char*)mmap(NULL, arena_size, PROT_NONE, NOTHING, -1, 0) + PAGE;
  char* start = arena;
  for (int i = 0; i < regions_used; ++i) {
    const struct Region* one = &regions[i];
    if (!one->kind || one->kind > RESERVED || one->start >= start + size || one->start + one->size <= start)
      continue;
    start = one->start + whole_pages(one->size);
    i = -1;
  }
  return size < arena_size / 2 && start < arena + arena_size / 2 ? start : NULL;
}

struct Region* vram_add(enum Kind kind, char* start, size_t size, int device) {
  static unsigned last_id;
  struct Region* region = regions;
  while (region < regions + MOST && region->kind) ++region;
  if (!start) start = first_gap(size);
  if (!start || region == regions + MOST) return NULL;
  if (region == regions + regions_used) ++regions_used;
  *region = (struct Region){kind, start, size, device, 1, ++last_id, NULL};
  return region;
}

static struct Region* backed(struct Region* region, struct Physical* physical, int protection) {
  region->physical = physical;
  ++physical->references;
  if (mmap(region->start, region->size, protection, MAP_SHARED | MAP_FIXED, physical->file, 0) != MAP_FAILED)
    return region;
  vram_remove(region);
  return NULL;
}

static struct Region* place(enum Kind kind, size_t size, struct Physical* physical) {
  if (!physical) return NULL;
  struct Region* region = vram_add(kind, NULL, size, physical->device);
  if (region) region = backed(region, physical, PROT_READ | PROT_WRITE);
  vram_release(physical);
  return region;
}

struct Region* vram_allocate(enum Kind kind, size_t size, int device) {
  return place(kind, size, vram_create(size, device, 0));
}

void vram_remove(struct Region* region) {
  if (--region->references > 0) return;
  if (region->physical) {
    mmap(region->start, region->size, PROT_NONE, NOTHING | MAP_FIXED, -1, 0);
    vram_release(region->physical);
  }
  region->kind = 0;
}

static struct Physical* physical_of(int file, int device, int handle_types) {
  struct stat about;
  struct Physical* physical = physicals;
  while (physical < physicals + MOST && physical->references) ++physical;
  if (file < 0 || fstat(file, &about) != 0 || physical == physicals + MOST) return NULL;
  /* A driver holds memory without descriptors, so these keep out of the way of the tests' limits. */
  const int moved = fcntl(file, F_DUPFD_CLOEXEC, 2000);
  if (moved >= 0) close(file);
  *physical = (struct Physical){moved >= 0 ? moved : file, 1, device, handle_types, (size_t)about.st_size};
  return physical;
}

struct Physical* vram_create(size_t size, int device, int handle_types) {
  const int file = memfd_create("fake-vram", MFD_CLOEXEC);
  return ftruncate(file, (off_t)size) == 0 ? physical_of(file, device, handle_types) : NULL;
}

struct Physical* vram_import(int file, int device) {
  if (fcntl(file, F_GET_SEALS) < 0 || vram_fails("import")) return NULL;
  return physical_of(fcntl(file, F_DUPFD_CLOEXEC, 0), device, 1);
}

void vram_release(struct Physical* physical) {
  if (physical->references == 0) vram_unsafe("a handle was released twice");
  for (int i = 0; physical->references == 1 && i < regions_used; ++i) {
    const struct Region* one = &regions[i];
    if (one->kind == MAPPED && one->references > 0 && one->physical == physical)
      vram_unsafe("the reference of a mapping was released");
  }
  if (--physical->references == 0) close(physical->file);
}

struct Region* vram_map(char* start, size_t size, struct Physical* physical) {
  static int count;
  const struct Region* around = vram_find(start, ONLY(RESERVED));
  const int fits = around && start + size <= around->start + around->size && size <= physical->size;
  if (!fits || vram_find(start, BLOCKS) || vram_find(start + size - 1, BLOCKS) ||
      (++count == 2 && vram_fails("map")))
    return NULL;
  struct Region* region = vram_add(MAPPED, start, size, physical->device);
  return region ? backed(region, physical, PROT_NONE) : NULL;
}

int vram_allow(char* start, size_t size) {
  const int is_mapped = vram_find(start, ONLY(MAPPED)) && vram_find(start + size - 1, ONLY(MAPPED));
  return is_mapped && !vram_fails("access") && mprotect(start, size, PROT_READ | PROT_WRITE) == 0;
}

int vram_free_reservation(char* start, size_t size) {
  struct Region* region = vram_find(start, ONLY(RESERVED));
  if (!region || region->start != start || region->size != size) return 0;
  for (int i = 0; i < regions_used; ++i) {
    if (regions[i].kind == MAPPED && regions[i].start >= start && regions[i].start < start + size) return 0;
  }
  vram_remove(region);
  return 1;
}

static uint64_t inode_of(int file) {
  struct stat about;
  return fstat(file, &about) == 0 ? about.st_ino : 0;
}

void vram_export(const struct Region* region, struct Handle* handle) {
  char own[16] = "";
  if (readlink("/proc/self", own, sizeof own - 1) < 0) abort();
  handle->process = atoi(own);
  handle->file = region->physical->file;
  handle->inode = inode_of(handle->file);
}

struct Region* vram_open(const struct Handle* handle, int device) {
  for (struct Region* one = regions; one < regions + regions_used; ++one) {
    if (one->kind != OPENED || inode_of(one->physical->file) != handle->inode) continue;
    ++one->references;
    return one;
  }
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/fd/%d", handle->process, handle->file);
  const int file = open(path, O_RDWR | O_CLOEXEC);
  if (file >= 0 && inode_of(file) == handle->inode)
    return place(OPENED, handle->size, physical_of(file, device, 0));
  if (file >= 0) close(file);
  return NULL;
}

int vram_live(size_t* region_count, size_t* physical_count) {
  vram_lock();
  for (int i = 0; i < MOST; ++i) {
    *region_count += regions[i].kind != 0;
    *physical_count += (size_t)physicals[i].references;
  }
  return vram_unlocked(0);
}
