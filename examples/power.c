/* Prints each GPU's power, or why it has none to give. */
#include <stdio.h>

#include <gpukeel/gpukeel.h>

int main(void) {
  gpukeel_machine* machine = NULL;
  if (gpukeel_open(NULL, &machine) != GPUKEEL_OK) {
    fprintf(stderr, "%s\n", gpukeel_last_error());
    return 2;
  }
  for (size_t gpu = 0; gpu < gpukeel_gpu_count(machine); ++gpu) {
    const char* address = gpukeel_gpu_property(machine, gpu, GPUKEEL_PCI_ADDRESS);
    double watts = 0;
    const gpukeel_status status = gpukeel_read(machine, gpu, GPUKEEL_POWER, &watts);
    if (status == GPUKEEL_OK) {
      printf("%s %g W\n", address, watts);
    } else {
      printf("%s %s\n", address, gpukeel_status_name(status));
    }
  }
  gpukeel_close(machine);
  return 0;
}
