# Each file is a libFuzzer target. Its seeds, if any, are written by seeds.py.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(fuzz_${name} "${source}")
  target_include_directories(fuzz_${name} PRIVATE "${PROJECT_SOURCE_DIR}/apps")
  target_link_libraries(fuzz_${name} PRIVATE gpukeel_core "${GPUKEEL_ZLIB}")
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
