/* A stand-in for libnvidia-ml.so.1, compiled against NVIDIA's own nvml.h so that the types are theirs.
 * GPU 0 is whole and GPU 1 has two MIG instances; two NVLinks join them.
 * FAKE_NVML: "mismatch", "lost" (GPU 1), "hang" (GPU 1's power), "switch" (NVSwitch), "no-address" or "old"
 * (no instant power, no memory v2). FAKE_NVML_LOG names a file that gets the address of each GPU that is
 * opened. */
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct nvmlDevice_st {
  unsigned gpu, instance;
};
static struct nvmlDevice_st devices[] = {{0, 0}, {1, 0}, {1, 1}, {1, 2}};

static int mode(const char* name) { return getenv("FAKE_NVML") && strcmp(getenv("FAKE_NVML"), name) == 0; }

static nvmlReturn_t address_of(unsigned gpu, nvmlPciInfo_t* pci) {
  memset(pci, 0, sizeof *pci);
  snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, 0U, 0xA0 + gpu, 0U);
  pci->pciDeviceId = 0x20B010DE;
  return NVML_SUCCESS;
}

static nvmlReturn_t open_gpu(unsigned gpu, nvmlDevice_t* device) {
  FILE* log = getenv("FAKE_NVML_LOG") ? fopen(getenv("FAKE_NVML_LOG"), "a") : NULL;
  if (log) {
    fprintf(log, "0000:%02x:00.0\n", 0xA0 + gpu);
    fclose(log);
  }
  *device = &devices[gpu];
  return NVML_SUCCESS;
}

static nvmlReturn_t give(nvmlDevice_t device, unsigned* out, unsigned value) {
  if (device->gpu == 1 && mode("lost")) return NVML_ERROR_GPU_IS_LOST;
  *out = value;
  return NVML_SUCCESS;
}

/* FAKE_NVML_LIFE names a file that gets a + for each start, and a - for each end. */
static void note_life(char sign) {
  FILE* log = getenv("FAKE_NVML_LIFE") ? fopen(getenv("FAKE_NVML_LIFE"), "a") : NULL;
  if (log) {
    (void)fputc(sign, log);
    (void)fclose(log);
  }
}

nvmlReturn_t nvmlShutdown(void) {
  note_life('-');
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlInit_v2(void) {
  note_life('+');
  return mode("mismatch") ? NVML_ERROR_LIB_RM_VERSION_MISMATCH : NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) { return give(devices, count, 2); }
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  return open_gpu(1 - index, device); /* Not in PCI order. */
}
nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* address, nvmlDevice_t* device) {
  const unsigned long bus = strtoul(address + 5, NULL, 16);
  return bus == 0xA0 || bus == 0xA1 ? open_gpu((unsigned)bus - 0xA0, device) : NVML_ERROR_NOT_FOUND;
}
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  return mode("no-address") ? NVML_ERROR_NOT_SUPPORTED : address_of(device->gpu, pci);
}
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned size) {
  snprintf(name, size, "NVIDIA A100 no. %u", device->gpu);
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned size) {
  snprintf(uuid, size, "%s-0000000%u-000%u", device->instance ? "MIG" : "GPU", device->gpu, device->instance);
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  *major = 8;
  *minor = 0;
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetNumGpuCores(nvmlDevice_t device, unsigned* cores) {
  return give(device, cores, 6912);
}
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
  return give(device, milliwatts, 60000);
}
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* field) {
  while (device->gpu == 1 && mode("hang")) sleep(1);
  const int known = field->fieldId == NVML_FI_DEV_POWER_INSTANT && !mode("old");
  field->nvmlReturn = known ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
  field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
  field->value.ullVal = ~0ULL; /* The other half of the union is not cleared. */
  return give(device, &field->value.uiVal, 61500 + 1000 * device->gpu);
}
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long* millijoules) {
  *millijoules = 9876543210123ULL;
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
  *rates = (nvmlUtilization_t){.gpu = 70, .memory = 30};
  return device->gpu == 1 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2 || mode("old")) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  memory->total = (device->instance ? 5ULL : 40ULL) << 30;
  memory->reserved = 1 << 29;
  memory->used = 1 << 30;
  memory->free = memory->total - memory->reserved - memory->used;
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  *memory = (nvmlMemory_t){.total = 40ULL << 30, .free = 38ULL << 30, .used = 2ULL << 30};
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* megahertz) {
  return give(device, megahertz, type == NVML_CLOCK_SM ? 1410 : type == NVML_CLOCK_MEM ? 1215 : 585);
}
nvmlReturn_t nvmlDeviceGetFanSpeedRPM(nvmlDevice_t device, nvmlFanSpeedInfo_t* fan) {
  return fan->version == nvmlFanSpeedInfo_v1 ? give(device, &fan->speed, 1234)
                                             : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
}
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long* reasons) {
  *reasons = device->gpu ? nvmlClocksThrottleReasonHwThermalSlowdown : nvmlClocksThrottleReasonSwPowerCap;
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t device, nvmlEnableState_t* now, nvmlEnableState_t* pending) {
  *now = NVML_FEATURE_ENABLED;
  *pending = NVML_FEATURE_DISABLED;
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t counter, unsigned long long* count) {
  *count = counter != NVML_VOLATILE_ECC ? 99 : type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? 5 : 1;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t* up) {
  *up = link < 2 ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
  return link < 4 ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}
nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t* type) {
  *type = mode("switch") ? NVML_NVLINK_DEVICE_TYPE_SWITCH : NVML_NVLINK_DEVICE_TYPE_GPU;
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link, nvmlPciInfo_t* pci) {
  return address_of(1 - device->gpu, pci);
}
nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t device, nvmlDevice_t other, nvmlGpuP2PCapsIndex_t what,
                                    nvmlGpuP2PStatus_t* status) {
  *status =
      device != other && what == NVML_P2P_CAPS_INDEX_READ ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_UNKNOWN;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* now, unsigned* pending) {
  *now = *pending = device->gpu ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned* count) {
  return give(device, count, 7);
}
nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned slot, nvmlDevice_t* instance) {
  *instance = &devices[slot == 0 ? 2 : 3];
  return slot == 0 || slot == 3 ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}
nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned* id) {
  return give(device, id, 6 + device->instance);
}
nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t device, unsigned* id) { return give(device, id, 0); }
nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t device, nvmlDeviceAttributes_t* attributes) {
  *attributes = (nvmlDeviceAttributes_t){.multiprocessorCount = 14 * device->instance, .memorySizeMB = 5120};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_t* list) {
  if (device == &devices[1]) return NVML_ERROR_NO_PERMISSION;
  list[0] = (nvmlProcessInfo_t){4000001 + device->instance, 1 << 20,
                                device->instance ? 6 + device->instance : ~0U, device->instance ? 0 : ~0U};
  list[1] = (nvmlProcessInfo_t){4000009, (unsigned long long)NVML_VALUE_NOT_AVAILABLE, ~0U, ~0U};
  *count = device->gpu ? 1 : 2;
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                      nvmlProcessInfo_t* list) {
  list[0] = (nvmlProcessInfo_t){4000001, 1 << 20, ~0U, ~0U};
  *count = device->gpu ? 0 : 1;
  return NVML_SUCCESS;
}
