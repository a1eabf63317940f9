find_package(benchmark REQUIRED)
add_executable(bench_read_power read_power.cpp)
target_link_libraries(bench_read_power PRIVATE gpukeel::gpukeel benchmark::benchmark)
