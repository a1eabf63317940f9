// Answers enough KFD and DRM ioctls for the real ROCr and HIP libraries to start on a synthetic
// root, list its GPUs, allocate, map, export, import and launch. x86-64 Linux with glibc only.
// hip_runtime.py builds and preloads it.
//
// The root's /dev/kfd and /dev/dri/* are empty ordinary files. The mock reports them as
// character devices, turns their mappings into anonymous memory, and takes the list of GPUs
// from the root's KFD topology. KFD_MOCK_LOG=1 prints each mocked ioctl to stderr.
// KFD_MOCK_XNACK is "on" (at first), "optional" (off until asked for) or, by default, off for good.
//
// It shows the runtime's own checks, and nothing of the driver or the GPU. Kernels complete without
// running, copies may never finish, no memory is really shared, and a KFD request that is not named
// below succeeds without doing anything. DRM describes every GPU as an MI100, whatever the root
// says. Do not preload it on a machine's own /dev.
#define _GNU_SOURCE
#include <errno.h>
#include <libdrm/amdgpu_drm.h>
#include <libdrm/drm.h>
#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

// A mocked file is named by its DRM minor, or by one of these.
enum { NOT_MOCKED = -1, KFD_DEVICE = 1000 };
enum { DRM_MAJOR = 226, KFD_MAJOR = 235, PAGE = 4096, MI100_DEVICE_ID = 0x738c };

// Newer than Debian 12's <linux/kfd_ioctl.h>.
enum { EXPORT_DMABUF = 0x24 };
struct export_dmabuf_args {
  uint64_t handle;
  uint32_t flags, fd;
};

static int device_of_path(const char* path) {
  int minor;
  if (sscanf(path, "/dev/dri/renderD%d", &minor) == 1) return minor;
  if (sscanf(path, "/dev/dri/card%d", &minor) == 1) return minor;
  return strcmp(path, "/dev/kfd") == 0 ? KFD_DEVICE : NOT_MOCKED;
}

static int device_of_fd(int fd) {
  char link[40], path[256];
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  const int saved = errno;
  const ssize_t length = readlink(link, path, sizeof path - 1);
  errno = saved;
  if (length < 0) return NOT_MOCKED;
  path[length] = '\0';
  return device_of_path(path);
}

// The kernel's interfaces pass addresses as integers.
static void* pointer(uint64_t address) { return (void*)address; }  // NOLINT(performance-no-int-to-ptr)

static int fail(int error) {
  errno = error;
  return -1;
}

// libdrm refuses anything that is not a character device with DRM's major number.
static void disguise(struct stat* status, int device) {
  if (device == NOT_MOCKED) return;
  status->st_mode = S_IFCHR | 0666;
  status->st_rdev = device == KFD_DEVICE ? makedev(KFD_MAJOR, 0) : makedev(DRM_MAJOR, device);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
int fstat(int fd, struct stat* status) {
  const int result = (int)syscall(SYS_fstat, fd, status);
  if (result == 0 && S_ISREG(status->st_mode) && status->st_size == 0) disguise(status, device_of_fd(fd));
  return result;
}

int stat(const char* path, struct stat* status) {
  const int result = (int)syscall(SYS_stat, path, status);
  if (result == 0) disguise(status, device_of_path(path));
  return result;
}

int fstat64(int fd, struct stat64* status) { return fstat(fd, (struct stat*)status); }
int stat64(const char* path, struct stat64* status) { return stat(path, (struct stat*)status); }

// Libraries built against glibc before 2.33 call these two instead.
int __fxstat64(int version, int fd, struct stat64* status) {
  (void)version;
  return fstat64(fd, status);
}

int __xstat64(int version, const char* path, struct stat64* status) {
  (void)version;
  return stat64(path, status);
}

void* mmap(void* address, size_t length, int protection, int flags, int fd, off_t offset) {
  if (fd >= 0 && device_of_fd(fd) != NOT_MOCKED) {
    flags = (flags & MAP_FIXED) | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    fd = -1;
    offset = 0;
  }
  return pointer(syscall(SYS_mmap, address, length, protection, flags, fd, offset));
}

void* mmap64(void* address, size_t length, int protection, int flags, int fd, off64_t offset) {
  return mmap(address, length, protection, flags, fd, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// DRM strings are asked for twice: first the length, then the unterminated bytes.
static void copy_string(char* buffer, __kernel_size_t* capacity, const char* text) {
  const size_t length = strlen(text);
  if (buffer) memcpy(buffer, text, length < *capacity ? length : *capacity);
  *capacity = length;
}

static void describe_driver(struct drm_version* version) {
  version->version_major = 3;
  version->version_minor = 59;
  version->version_patchlevel = 0;
  copy_string(version->name, &version->name_len, "amdgpu");
  copy_string(version->date, &version->date_len, "20150101");
  copy_string(version->desc, &version->desc_len, "AMD GPU");
}

static void answer_query(const struct drm_amdgpu_info* request) {
  static const uint32_t working = 1;
  static const struct drm_amdgpu_info_device device = {
      .device_id = MI100_DEVICE_ID,
      .family = AMDGPU_FAMILY_AI,
      .num_shader_engines = 1,
      .gpu_counter_freq = 100000,
      .virtual_address_offset = 0x200000,
      .virtual_address_max = 1ull << 47,
      .virtual_address_alignment = PAGE,
  };
  void* out = pointer(request->return_pointer);
  const size_t room = request->return_size;
  memset(out, 0, room);
  if (request->query == AMDGPU_INFO_ACCEL_WORKING) {
    memcpy(out, &working, room < sizeof working ? room : sizeof working);
  }
  if (request->query == AMDGPU_INFO_DEV_INFO) {
    memcpy(out, &device, room < sizeof device ? room : sizeof device);
  }
}

static int drm_ioctl(unsigned number, void* argument) {
  switch (number) {
    case _IOC_NR(DRM_IOCTL_VERSION): describe_driver(argument); return 0;
    case _IOC_NR(DRM_IOCTL_GET_CLIENT): ((struct drm_client*)argument)->auth = 1; return 0;
    case _IOC_NR(DRM_IOCTL_AMDGPU_INFO): answer_query(argument); return 0;
    case _IOC_NR(DRM_IOCTL_PRIME_FD_TO_HANDLE): {
      static atomic_uint next_handle = 1;
      ((struct drm_prime_handle*)argument)->handle = next_handle++;
      return 0;
    }
    case _IOC_NR(DRM_IOCTL_AMDGPU_GEM_MMAP):
      ((union drm_amdgpu_gem_mmap*)argument)->out.addr_ptr = PAGE;
      return 0;
    case _IOC_NR(DRM_IOCTL_GEM_CLOSE):
    case _IOC_NR(DRM_IOCTL_AMDGPU_GEM_VA): return 0;
    default: return fail(EINVAL);
  }
}

static void read_clocks(struct kfd_ioctl_get_clock_counters_args* clocks) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  clocks->system_clock_freq = 1000000000;
  clocks->gpu_clock_counter = clocks->cpu_clock_counter = clocks->system_clock_counter =
      now.tv_sec * clocks->system_clock_freq + now.tv_nsec;
}

static void list_apertures(struct kfd_ioctl_get_process_apertures_new_args* request) {
  struct kfd_process_device_apertures* out = pointer(request->kfd_process_device_apertures_ptr);
  unsigned count = 0;
  for (int node = 0;; node++) {
    char path[64];
    snprintf(path, sizeof path, "/sys/class/kfd/kfd/topology/nodes/%d/gpu_id", node);
    FILE* file = fopen(path, "r");
    if (!file) break;
    unsigned gpu_id;
    if (fscanf(file, "%u", &gpu_id) != 1) gpu_id = 0;
    fclose(file);
    if (gpu_id == 0) continue;  // A CPU node.
    if (count < request->num_of_nodes) {
      out[count] = (struct kfd_process_device_apertures){
          .lds_base = 1ull << 48,
          .lds_limit = (1ull << 48) + UINT32_MAX,
          .scratch_base = 2ull << 48,
          .scratch_limit = (2ull << 48) + UINT32_MAX,
          .gpuvm_base = 0x10000,
          .gpuvm_limit = (1ull << 47) - 1,
          .gpu_id = gpu_id,
      };
    }
    count++;
  }
  request->num_of_nodes = count;
}

enum { MOST_QUEUES = 1024 };
static struct Queue {
  struct kfd_ioctl_create_queue_args made;
  pthread_t thread;
  atomic_bool running;
} queues[MOST_QUEUES];

// Completes each packet of a compute queue without running it.
static void* drain_queue(void* argument) {
  enum { PACKET_BYTES = 64, INVALID = 1, SIGNAL_AT = 56, SIGNAL_VALUE_AT = 8 };
  struct Queue* own = argument;
  const struct kfd_ioctl_create_queue_args* queue = &own->made;
  _Atomic uint64_t* next = pointer(queue->read_pointer_address);
  _Atomic uint64_t* end = pointer(queue->write_pointer_address);
  while (own->running) {
    char* packet = (char*)pointer(queue->ring_base_address) + *next * PACKET_BYTES % queue->ring_size;
    _Atomic uint16_t* header = (void*)packet;
    if (*next >= *end || (*header & 0xff) == INVALID) {
      usleep(200);
      continue;
    }
    char* signal = *(char**)(packet + SIGNAL_AT);
    *header = INVALID;
    ++*next;
    if (signal) --*(_Atomic int64_t*)(signal + SIGNAL_VALUE_AT);
  }
  return NULL;
}

static int create_queue(struct kfd_ioctl_create_queue_args* request) {
  static atomic_uint last_id;
  if ((request->queue_id = ++last_id) >= MOST_QUEUES) return fail(ENOMEM);
  if (request->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL) return 0;
  struct Queue* queue = &queues[request->queue_id];
  queue->made = *request;
  queue->running = 1;
  return pthread_create(&queue->thread, NULL, drain_queue, queue) ? fail(ENOMEM) : 0;
}

enum { KEPT_BUFFERS = 1 << 16 };
static struct Buffer {
  uint64_t size;
  uint32_t gpu_id;
} buffers[KEPT_BUFFERS];

static uint64_t new_buffer(struct Buffer buffer) {
  static atomic_ulong last_handle;
  const uint64_t handle = ++last_handle;
  buffers[handle % KEPT_BUFFERS] = buffer;
  return handle;
}

// A file of the buffer's size, which holds only its description.
static int export_buffer(struct export_dmabuf_args* request) {
  const struct Buffer* buffer = &buffers[request->handle % KEPT_BUFFERS];
  const int fd = memfd_create("kfd_mock", MFD_CLOEXEC);
  if (fd < 0 || write(fd, buffer, sizeof *buffer) < 0 || ftruncate(fd, (off_t)buffer->size) != 0) return -1;
  request->fd = fd;
  return 0;
}

// A negative mode asks for the default.
static int set_xnack(struct kfd_ioctl_set_xnack_mode_args* mode) {
  const char* setting = getenv("KFD_MOCK_XNACK");
  const int on = setting && strcmp(setting, "on") == 0;
  const int possible = on || (setting && strcmp(setting, "optional") == 0);
  if (mode->xnack_enabled > 0 && !possible) return fail(EPERM);
  if (mode->xnack_enabled < 0) mode->xnack_enabled = on;
  return 0;
}

static int kfd_ioctl(unsigned number, void* argument) {
  static atomic_uint next_event = 1;
  switch (number) {
    case _IOC_NR(AMDKFD_IOC_GET_VERSION):
      // VMM needs 1.15.
      *(struct kfd_ioctl_get_version_args*)argument = (struct kfd_ioctl_get_version_args){1, 15};
      return 0;
    case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS): read_clocks(argument); return 0;
    case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW): list_apertures(argument); return 0;
    case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU): {
      struct kfd_ioctl_alloc_memory_of_gpu_args* memory = argument;
      memory->handle = new_buffer((struct Buffer){memory->size, memory->gpu_id});
      memory->mmap_offset = memory->handle * PAGE;
      return 0;
    }
    case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
    case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU): {  // The two share a layout.
      struct kfd_ioctl_map_memory_to_gpu_args* mapping = argument;
      mapping->n_success = mapping->n_devices;
      return 0;
    }
    case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE): return create_queue(argument);
    case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE): {
      struct Queue* queue = &queues[((struct kfd_ioctl_destroy_queue_args*)argument)->queue_id];
      return atomic_exchange(&queue->running, 0) ? pthread_join(queue->thread, NULL) : 0;
    }
    case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY):
      ((struct kfd_ioctl_get_available_memory_args*)argument)->available = 16ull << 30;
      return 0;
    case EXPORT_DMABUF: return export_buffer(argument);
    case _IOC_NR(AMDKFD_IOC_GET_DMABUF_INFO): {
      struct kfd_ioctl_get_dmabuf_info_args* info = argument;
      struct Buffer buffer;
      if (pread((int)info->dmabuf_fd, &buffer, sizeof buffer, 0) != sizeof buffer) return fail(EINVAL);
      info->size = buffer.size;
      info->gpu_id = buffer.gpu_id;
      info->flags = KFD_IOC_ALLOC_MEM_FLAGS_VRAM;
      info->metadata_size = 0;
      return 0;
    }
    case _IOC_NR(AMDKFD_IOC_IMPORT_DMABUF): {
      struct kfd_ioctl_import_dmabuf_args* import = argument;
      struct Buffer buffer;
      if (pread((int)import->dmabuf_fd, &buffer, sizeof buffer, 0) != sizeof buffer) return fail(EINVAL);
      import->handle = new_buffer(buffer);
      return 0;
    }
    case _IOC_NR(AMDKFD_IOC_CREATE_EVENT): {
      struct kfd_ioctl_create_event_args* event = argument;
      event->event_id = event->event_slot_index = event->event_trigger_data = next_event++;
      event->event_page_offset = PAGE;
      return 0;
    }
    case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS):
      usleep(200);  // ROCr's event thread asks again at once.
      ((struct kfd_ioctl_wait_events_args*)argument)->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
      return 0;
    case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE): return set_xnack(argument);
    default: return 0;
  }
}

int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);

  const unsigned type = _IOC_TYPE(request), number = _IOC_NR(request);
  if ((type != DRM_IOCTL_BASE && type != AMDKFD_IOCTL_BASE) || device_of_fd(fd) == NOT_MOCKED) {
    return (int)syscall(SYS_ioctl, fd, request, argument);
  }
  if (getenv("KFD_MOCK_LOG")) fprintf(stderr, "kfd_mock: '%c' %#x\n", type, number);
  return type == DRM_IOCTL_BASE ? drm_ioctl(number, argument) : kfd_ioctl(number, argument);
}
