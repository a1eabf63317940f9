/* Prints how often memory is allocated in 1000 power reads of GPU 0, the first included, and in one open. */
#include <stdio.h>

#include <gpukeel/gpukeel.h>

void* __libc_malloc(size_t size);
static unsigned long allocations;

void* malloc(size_t size) {
  ++allocations;
  return __libc_malloc(size);
}

int main(void) {
  gpukeel_machine* machine = NULL;
  if (gpukeel_open(NULL, &machine) != GPUKEEL_OK) return 2;
  const unsigned long in_open = allocations;
  double watts = 0;
  for (int i = 0; i < 1000; ++i) {
    if (gpukeel_read(machine, 0, GPUKEEL_POWER, &watts) != GPUKEEL_OK) return 1;
  }
  const unsigned long in_reads = allocations - in_open;
  printf("%lu %lu\n", in_reads, in_open);
  return 0;
}
