add_executable(example_power_c power.c)
set_target_properties(example_power_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(example_power_c PRIVATE gpukeel::gpukeel)
if(GPUKEEL_SANITIZE)  # The library then needs the sanitizers' C++ runtime.
  set_target_properties(example_power_c PROPERTIES LINKER_LANGUAGE CXX)
endif()

add_executable(example_power_cpp power.cpp)
set_target_properties(example_power_cpp PROPERTIES CXX_STANDARD 17)
target_link_libraries(example_power_cpp PRIVATE gpukeel::gpukeel)

# The wave-matrix examples, on the host model. wmma/run.sh builds them for a GPU.
add_executable(example_wmma EXCLUDE_FROM_ALL wmma/benchmark.cpp)
set_target_properties(example_wmma PROPERTIES CXX_STANDARD 17)
target_include_directories(example_wmma PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(example_wmma PRIVATE ${CMAKE_DL_LIBS})
