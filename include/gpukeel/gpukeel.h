/* gpukeel: what GPUs a Linux machine has, and what they read.
 *
 * Every function is thread-safe, and none throws or prints. Enumerations only ever grow at their ends.
 * docs/library.md is the guide; docs/metrics.md explains each metric, status and note. */
#ifndef GPUKEEL_GPUKEEL_H
#define GPUKEEL_GPUKEEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* 0 is success. Any other status says why there is no value. */
typedef enum gpukeel_status {
  GPUKEEL_OK = 0,
  GPUKEEL_UNSUPPORTED = 1,
  GPUKEEL_ASLEEP = 2,
  GPUKEEL_IN_RESET = 3,
  GPUKEEL_PERMISSION_DENIED = 4,
  GPUKEEL_MALFORMED = 5,
  GPUKEEL_STALLED = 6,
  GPUKEEL_TIMED_OUT = 7,
  GPUKEEL_GONE = 8,
  GPUKEEL_READ_FAILED = 9,
  GPUKEEL_NO_DRIVER = 10,
  GPUKEEL_PASSED_THROUGH = 11,
  GPUKEEL_NO_LIBRARY = 12,
  GPUKEEL_UNKNOWN_LAYOUT = 13,
  GPUKEEL_UNKNOWN_SCALE = 14,
  GPUKEEL_IDLE = 15,
  GPUKEEL_OTHER_DIE = 16,
  GPUKEEL_NOT_RECORDED = 17,
  GPUKEEL_NO_AMD_SMI = 18,
  GPUKEEL_UNIDENTIFIED = 19,

  /* Faults of the call, not states of a GPU. gpukeel_last_error() says more. */
  GPUKEEL_BAD_ARGUMENT = 100,
  GPUKEEL_BAD_INPUT = 101,
  GPUKEEL_NO_SUCH_GPU = 102,
  GPUKEEL_NO_MEMORY = 103,
  GPUKEEL_INTERNAL_ERROR = 104,
  GPUKEEL_AMBIGUOUS = 105,
  GPUKEEL_NOT_SHAREABLE = 106,
  GPUKEEL_WITHDRAWN = 107,
  GPUKEEL_NO_ANSWER = 108,
  GPUKEEL_OTHER_USER = 109,
  GPUKEEL_NO_RUNTIME = 110,
  GPUKEEL_CALL_FAILED = 111,
  GPUKEEL_STATUS_32_BITS_ = 0x7fffffff
} gpukeel_status;

typedef enum gpukeel_metric {
  GPUKEEL_POWER = 0,                  /* W */
  GPUKEEL_POWER_CAP = 1,              /* W */
  GPUKEEL_ENERGY = 2,                 /* J */
  GPUKEEL_TEMPERATURE_EDGE = 3,       /* C */
  GPUKEEL_TEMPERATURE_HOTSPOT = 4,    /* C */
  GPUKEEL_TEMPERATURE_MEMORY = 5,     /* C */
  GPUKEEL_BUSY = 6,                   /* % */
  GPUKEEL_MEMORY_TOTAL = 7,           /* B */
  GPUKEEL_MEMORY_USED = 8,            /* B */
  GPUKEEL_CLOCK_GFX = 9,              /* Hz */
  GPUKEEL_CLOCK_MEMORY = 10,          /* Hz */
  GPUKEEL_POWER_AVERAGE = 11,         /* W */
  GPUKEEL_POWER_GFX = 12,             /* W */
  GPUKEEL_POWER_CAP_DEFAULT = 13,     /* W */
  GPUKEEL_POWER_CAP_MIN = 14,         /* W */
  GPUKEEL_POWER_CAP_MAX = 15,         /* W */
  GPUKEEL_TEMPERATURE_SOC = 16,       /* C */
  GPUKEEL_TEMPERATURE_VR_GFX = 17,    /* C */
  GPUKEEL_TEMPERATURE_VR_SOC = 18,    /* C */
  GPUKEEL_TEMPERATURE_VR_MEMORY = 19, /* C */
  GPUKEEL_BUSY_MEMORY = 20,           /* % */
  GPUKEEL_MEMORY_RESERVED = 21,       /* B */
  GPUKEEL_MEMORY_VISIBLE_TOTAL = 22,  /* B */
  GPUKEEL_MEMORY_VISIBLE_USED = 23,   /* B */
  GPUKEEL_MEMORY_SHARED_TOTAL = 24,   /* B */
  GPUKEEL_MEMORY_SHARED_USED = 25,    /* B */
  GPUKEEL_CLOCK_SOC = 26,             /* Hz */
  GPUKEEL_CLOCK_VIDEO = 27,           /* Hz */
  GPUKEEL_VOLTAGE_GFX = 28,           /* V */
  GPUKEEL_VOLTAGE_SOC = 29,           /* V */
  GPUKEEL_VOLTAGE_MEMORY = 30,        /* V */
  GPUKEEL_FAN_SPEED = 31,             /* RPM */
  GPUKEEL_FAN_DUTY = 32,              /* % */
  GPUKEEL_THROTTLE_POWER = 33,        /* 0 or 1 */
  GPUKEEL_THROTTLE_THERMAL = 34,      /* 0 or 1 */
  GPUKEEL_METRIC_32_BITS_ = 0x7fffffff
} gpukeel_metric;

/* Bits that say what to know about a value. */
enum {
  GPUKEEL_NOTE_UNCHECKED_COUNTER = 1,
  GPUKEEL_NOTE_INCLUDES_CPU = 2,
  GPUKEEL_NOTE_BOTH_DIES = 4,
  GPUKEEL_NOTE_CARVE_OUT = 8,
  GPUKEEL_NOTE_MAY_READ_LOW = 16,
  GPUKEEL_NOTE_MAY_WRAP = 32,
  GPUKEEL_NOTE_ASSUMED_UNIT = 64
};

typedef enum gpukeel_property {
  GPUKEEL_NAME = 0,        /* "Radeon RX 7900 XT" */
  GPUKEEL_VENDOR = 1,      /* "amd" or "nvidia" */
  GPUKEEL_PCI_ADDRESS = 2, /* "0000:03:00.0"; on WSL2 there may be none */
  GPUKEEL_PCI_ID = 3,      /* "1002:744c" */
  GPUKEEL_UUID = 4,        /* as rocminfo or nvidia-smi spells it */
  GPUKEEL_TARGET = 5,      /* "gfx1100", "sm_90" */
  GPUKEEL_DRIVER = 6,      /* "amdgpu", "vfio-pci" */
  GPUKEEL_PROPERTY_32_BITS_ = 0x7fffffff
} gpukeel_property;

typedef struct gpukeel_machine gpukeel_machine;

/* Finds the GPUs of `root`: a folder that holds sys/, or a snapshot. With NULL, it is the root that
 * GPUKEEL_ROOT names, else this machine. A machine without GPUs opens too. On failure *out is NULL. */
gpukeel_status gpukeel_open(const char* root, gpukeel_machine** out);
/* No other call on the machine may be under way. NULL is allowed. */
void gpukeel_close(gpukeel_machine* machine);

/* Physical GPUs, numbered from 0 in PCI order. That is not the order of HIP or CUDA. */
size_t gpukeel_gpu_count(const gpukeel_machine* machine);
/* Valid until the machine is closed. NULL if it is unknown. */
const char* gpukeel_gpu_property(const gpukeel_machine* machine, size_t gpu, gpukeel_property property);
/* By index, PCI address or UUID. */
gpukeel_status gpukeel_find_gpu(const gpukeel_machine* machine, const char* name, size_t* gpu);

/* A fresh value in the metric's unit. Without one, *value is NaN. It never wakes a sleeping GPU.
 * It runs on the caller's thread, so a hung GPU blocks it, and other reads of that GPU alone. */
gpukeel_status gpukeel_read(gpukeel_machine* machine, size_t gpu, gpukeel_metric metric, double* value);
/* The same, with where the value came from (a static string) and its GPUKEEL_NOTE_ bits. Either may be NULL.
 */
gpukeel_status gpukeel_read_detail(gpukeel_machine* machine, size_t gpu, gpukeel_metric metric, double* value,
                                   const char** source, uint32_t* notes);

/* What `gpukeel info --json` and `gpukeel ps --json` print; docs/json.md has the fields. Give *json to
 * gpukeel_free(); on failure it is NULL. */
gpukeel_status gpukeel_info_json(gpukeel_machine* machine, char** json);
gpukeel_status gpukeel_ps_json(gpukeel_machine* machine, char** json);

typedef enum gpukeel_runtime {
  GPUKEEL_HIP = 0,
  GPUKEEL_CUDA = 1,
  GPUKEEL_RUNTIME_32_BITS_ = 0x7fffffff
} gpukeel_runtime;

/* Which GPU the runtime's device `ordinal` is. It asks the runtime that this process has loaded, which starts
 * it; else one in a child process; with none installed it predicts. It never guesses: GPUKEEL_AMBIGUOUS, with
 * the candidates in gpukeel_last_error(), or GPUKEEL_NO_SUCH_GPU. *partition is 0 for a whole GPU, and -1 if
 * only the GPU is sure; the pointer may be NULL. */
gpukeel_status gpukeel_find_device(gpukeel_machine* machine, gpukeel_runtime runtime, int ordinal,
                                   size_t* gpu, int* partition);
/* What `gpukeel map --json` prints; docs/map.md has the fields. */
gpukeel_status gpukeel_map_json(gpukeel_machine* machine, char** json);

/* What `gpukeel pcie --json` prints; docs/pcie.md has the fields. A GPU without atomics is no failure of the
 * call. Give *json to gpukeel_free(); on failure it is NULL. A hung device blocks the caller. */
gpukeel_status gpukeel_pcie_json(gpukeel_machine* machine, char** json);
/* The same for `size` bytes of pasted lspci or dmesg text. GPUKEEL_BAD_INPUT if they hold neither. */
gpukeel_status gpukeel_pcie_text_json(const char* text, size_t size, char** json);
/* What `gpukeel doctor --json` prints; docs/doctor.md has the fields. It judges the machine, `size` bytes of
 * pasted text, or both together; one of the two may be NULL. A fault that it finds is no failure of the call.
 */
gpukeel_status gpukeel_doctor_json(gpukeel_machine* machine, const char* text, size_t size, char** json);
/* What `gpukeel support --json` prints; docs/support.md has the fields. `names` are GPUs and libraries, as
 * the command takes them, and `rocm` is a release such as "6.4.1". With a machine it is the answer of --here.
 * Any of the three may be NULL; all three give the whole matrix. GPUKEEL_BAD_INPUT for an unknown name. */
gpukeel_status gpukeel_support_json(gpukeel_machine* machine, const char* names, const char* rocm,
                                    char** json);

/* Each field is the option of that name of `gpukeel check`; 0 or NULL leaves it out. Lists take commas. */
typedef struct gpukeel_check_options {
  size_t size; /* Set it to sizeof(gpukeel_check_options): later releases add fields. */
  const char* gpu;
  const char* require;
  const char* atomics;
  const char* hip;
  const char* cuda;
  const char* sysroot;
  const char* python;
  uint64_t pid;
  uint64_t jobs;
  int32_t no_hostcall;
  int32_t kernels;
} gpukeel_check_options;

/* What `gpukeel check INPUTS --json` prints; docs/check.md has the fields. Without a machine, this computer
 * is looked at if its GPUs are wanted. `options` may be NULL. An input that cannot be read is an "error" in
 * the document; GPUKEEL_BAD_INPUT is for options that make no sense. */
gpukeel_status gpukeel_check_json(gpukeel_machine* machine, const char* const* inputs, size_t count,
                                  const gpukeel_check_options* options, char** json);

/* NULL is allowed. */
void gpukeel_free(char* json);

/* A meter samples all of a machine's GPUs on threads of its own, for any number of windows, which may nest
 * and overlap. docs/energy.md explains the figures. It cannot be used in a child after fork(). */
typedef struct gpukeel_meter gpukeel_meter;
typedef uint64_t gpukeel_window;

typedef enum gpukeel_method {
  GPUKEEL_METHOD_NONE = 0,
  GPUKEEL_METHOD_COUNTER = 1,
  GPUKEEL_METHOD_POWER = 2,
  GPUKEEL_METHOD_MIXED = 3,
  GPUKEEL_METHOD_32_BITS_ = 0x7fffffff
} gpukeel_method;

typedef struct gpukeel_energy {
  double seconds, joules, joules_low, joules_high, peak_watts;
  gpukeel_method method;
} gpukeel_energy;

/* Returns once it has learnt the sensors' periods: 0.1 to 0.5 s. The machine may be closed before the meter.
 */
gpukeel_status gpukeel_meter_open(gpukeel_machine* machine, gpukeel_meter** out);
/* No other call on the meter may be under way. NULL is allowed. */
void gpukeel_meter_close(gpukeel_meter* meter);
/* Neither waits for a sample. The name may be NULL. */
gpukeel_status gpukeel_window_begin(gpukeel_meter* meter, const char* name, gpukeel_window* window);
gpukeel_status gpukeel_window_end(gpukeel_meter* meter, gpukeel_window window);
/* Waits, 2 s at most, until the sensors have reported on the window's end. Of an open window, it gives the
 * figures so far. If the energy is unknown, the status says why and the joules are NaN. */
gpukeel_status gpukeel_window_energy(gpukeel_meter* meter, gpukeel_window window, size_t gpu,
                                     gpukeel_energy* out);
/* The same for all GPUs, with the total and the notes, as `gpukeel measure --json` writes it. */
gpukeel_status gpukeel_window_json(gpukeel_meter* meter, gpukeel_window window, char** json);
/* A window is kept until this, or until the meter is closed. */
void gpukeel_window_release(gpukeel_meter* meter, gpukeel_window window);

/* The efficiency monitor tells a benchmark how fast one device ran in a region, and what share of its peak at
 * that clock the work reached. docs/efficiency.md explains the figures. NULL is a monitor that does nothing,
 * so a benchmark need check no status. It cannot be used in a child after fork(). */
typedef struct gpukeel_monitor gpukeel_monitor;

typedef enum gpukeel_monitor_mode {
  GPUKEEL_MONITOR_ON = 0,         /* unless the variable GPUKEEL_MONITOR is 0 */
  GPUKEEL_MONITOR_ON_REQUEST = 1, /* only if it is 1 */
  GPUKEEL_MONITOR_OFF = 2,
  GPUKEEL_MONITOR_MODE_32_BITS_ = 0x7fffffff
} gpukeel_monitor_mode;

typedef struct gpukeel_monitor_options {
  size_t size; /* Set it to sizeof(gpukeel_monitor_options), and what you do not need to 0. */
  gpukeel_runtime runtime;
  int32_t ordinal;
  gpukeel_monitor_mode mode;
  int32_t no_energy; /* Clocks alone: opening and asking for figures then wait for no sensor. */
  const char* root;  /* As for gpukeel_open(). */
  /* Says why figures are missing: once at most, on the thread of the call that found out. It may be NULL. */
  void (*warn)(const char* message, void* context);
  void* context;
} gpukeel_monitor_options;

typedef struct gpukeel_work {
  size_t size;       /* Set it to sizeof(gpukeel_work). */
  double operations; /* In the whole region. A multiply-add is two, so a GEMM has 2mnk. */
  const char* type;  /* "bf16", "tf32", "fp64:vector" */
  double seconds;    /* As your events timed it; 0 for the time from start to stop. */
} gpukeel_work;

typedef struct gpukeel_clock {
  double mean, median; /* Hz */
} gpukeel_clock;

/* What is unknown is NaN. */
typedef struct gpukeel_figures {
  size_t size; /* Set it to sizeof(gpukeel_figures). */
  double seconds;
  uint64_t samples;
  double efficiency; /* % */
  double operations_per_second, peak_per_second;
  gpukeel_clock slowest, memory;
  double throttled_power, throttled_thermal; /* % of the time */
  double mean_watts;                         /* Unknown too if the energy's bounds are far apart. */
  gpukeel_energy energy;
  size_t die_count;
  gpukeel_clock dies[32];
  char why[256]; /* There is no clock, or no efficiency for the work. Else empty. */
} gpukeel_figures;

/* Only JSON ends in a line feed. The CSV columns are hipBLASLt's, for the slowest die or for each. */
typedef enum gpukeel_format {
  GPUKEEL_AS_LINE = 0,
  GPUKEEL_AS_JSON = 1,
  GPUKEEL_AS_CSV_HEADER = 2,
  GPUKEEL_AS_CSV_ROW = 3,
  GPUKEEL_AS_DIE_CSV_HEADER = 4,
  GPUKEEL_AS_DIE_CSV_ROW = 5,
  GPUKEEL_FORMAT_32_BITS_ = 0x7fffffff
} gpukeel_format;

/* If the monitor is off, this touches no file, library or thread, and gives GPUKEEL_OK with *out NULL. With
 * no sure match or no telemetry it warns, *out is NULL, and the status says why. */
gpukeel_status gpukeel_monitor_open(const gpukeel_monitor_options* options, gpukeel_monitor** out);
/* No other call on the monitor may be under way. */
void gpukeel_monitor_close(gpukeel_monitor* monitor);
/* Neither waits for a sample or for the GPU: synchronise before both. A start drops the region before it. */
gpukeel_status gpukeel_monitor_start(gpukeel_monitor* monitor);
gpukeel_status gpukeel_monitor_stop(gpukeel_monitor* monitor);
/* Of the latest region; `work` may be NULL. Waits as gpukeel_window_energy() does. GPUKEEL_OK if there is a
 * clock, and an efficiency for any work; else the rest is still filled in. */
gpukeel_status gpukeel_monitor_figures(gpukeel_monitor* monitor, const gpukeel_work* work,
                                       gpukeel_figures* out);
/* The same as text, for gpukeel_free(). It is empty for a NULL monitor. A header needs no region. */
gpukeel_status gpukeel_monitor_text(gpukeel_monitor* monitor, const gpukeel_work* work, gpukeel_format format,
                                    char** text);

/* Sharing GPU memory between the processes of one user; docs/sharing.md is the guide. These use the runtime
 * that the program has loaded (else GPUKEEL_NO_RUNTIME), start it if need be, and leave the thread's last
 * error, current device and context as they were. */
typedef enum gpukeel_memory_kind {
  GPUKEEL_MEMORY_IS_UNKNOWN = 0,
  GPUKEEL_MEMORY_IS_PLAIN = 1, /* hipMalloc; before HIP 7 also hipMallocAsync, which cannot be told from it */
  GPUKEEL_MEMORY_IS_VMM = 2,   /* hipMemCreate and hipMemMap */
  GPUKEEL_MEMORY_IS_POOL = 3,  /* hipMallocAsync */
  GPUKEEL_MEMORY_IS_MANAGED = 4, /* hipMallocManaged */
  GPUKEEL_MEMORY_IS_HOST = 5,    /* pinned or registered */
  GPUKEEL_MEMORY_KIND_32_BITS_ = 0x7fffffff
} gpukeel_memory_kind;

/* Some bytes, and the block that they lie in. For unknown memory the device is -1, and the rest 0. */
typedef struct gpukeel_memory {
  size_t size; /* Set it to sizeof(gpukeel_memory). */
  gpukeel_memory_kind kind;
  int32_t device; /* This process's ordinal for the GPU that has the memory; -1 if it has none. */
  void* pointer;
  size_t bytes;
  void* base;
  size_t base_bytes;
  size_t offset; /* From base to pointer. */
} gpukeel_memory;

/* Safe on any pointer, and takes no reference. The block is the allocation, or of VMM memory one mapping, and
 * the bytes reach to its end. A pointer that the runtime does not know is no failure. */
gpukeel_status gpukeel_classify(gpukeel_runtime runtime, const void* pointer, gpukeel_memory* out);

/* Send it as it is, by any channel. It is a secret: with it, any process of this user has the memory. */
typedef struct gpukeel_token {
  unsigned char bytes[32];
} gpukeel_token;

/* An export or an import. */
typedef struct gpukeel_share gpukeel_share;

enum { GPUKEEL_OWNERS_GPU = -1 };

/* Offers plain or VMM memory to any number of importers, until *out is released. The pointer may be an
 * interior one, and the range may cover many mappings; with 0 bytes it ends with the pointer's block.
 * Importers can read and write all of each block that it touches. GPUKEEL_NOT_SHAREABLE comes with the reason
 * and the way out. */
gpukeel_status gpukeel_share_export(gpukeel_runtime runtime, void* pointer, size_t bytes,
                                    gpukeel_token* token, gpukeel_share** out);
/* Maps it for this process's `device`, or GPUKEEL_OWNERS_GPU. It waits that many seconds for the owner, or
 * with 0 for 10, and then gives GPUKEEL_NO_ANSWER. GPUKEEL_WITHDRAWN if the owner has ended, has released the
 * share, or has since freed or remapped the memory. In the owner's own process it gives the owner's pointer,
 * for the owner's device alone, and holds nothing. */
gpukeel_status gpukeel_share_import(const gpukeel_token* token, int device, double seconds,
                                    gpukeel_share** out);
/* Where the shared bytes are in this process. The block is all that an importer can reach. */
gpukeel_status gpukeel_share_memory(const gpukeel_share* share, gpukeel_memory* out);
/* GPUKEEL_OK while both sides still have the same memory; else what an import would now give. */
gpukeel_status gpukeel_share_check(const gpukeel_share* share, double seconds);
/* Withdraws an export; imports that were made stay mapped. Unmaps an import, once its device is idle. No
 * other call on the share may be under way. NULL is allowed. */
void gpukeel_share_release(gpukeel_share* share);

/* Static strings. The metrics count up from 0 without gaps, and past the last these two give NULL. */
const char* gpukeel_metric_name(gpukeel_metric metric);
const char* gpukeel_metric_unit(gpukeel_metric metric);
/* "asleep", as in JSON; and the same in a sentence. Never NULL. */
const char* gpukeel_status_name(gpukeel_status status);
const char* gpukeel_status_message(gpukeel_status status);
const char* gpukeel_version(void);

/* The cause of this thread's latest status from 100 up. Valid until the thread's next call. Never NULL. */
const char* gpukeel_last_error(void);

#ifdef __cplusplus
}
#endif

#endif /* GPUKEEL_GPUKEEL_H */
