/* The memory of a stand-in runtime, which is the host's. FAKE_MEMORY makes it misbehave: "full", "flips" (a
 * bit on the way back), "peer-lost" (a copy between devices does nothing), "peer-hangs" or "no-export". */
#pragma once

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int memory_is(const char* mode) {
  return getenv("FAKE_MEMORY") && strcmp(getenv("FAKE_MEMORY"), mode) == 0;
}

static void* allocate(size_t size) {
  static char room[8 << 20];
  static size_t used;
  if (memory_is("full") || used + size > sizeof room) return NULL;
  used += size;
  return room + used - size;
}

static int copy_back(void* to, const void* from, size_t size) {
  memcpy(to, from, size);
  if (memory_is("flips")) ((char*)to)[size / 2] ^= 1;
  return 0;
}

static int copy_to_peer(void* to, const void* from, size_t size) {
  while (memory_is("peer-hangs")) pause();
  if (!memory_is("peer-lost")) memcpy(to, from, size);
  return 0;
}
