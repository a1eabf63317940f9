// One power read through the C interface, beside a bare pread of the same table.
// usage: bench_read_power ROOT [Google Benchmark's options]
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <string>

#include <benchmark/benchmark.h>
#include <gpukeel/gpukeel.hpp>

int main(int count, char** words) {
  benchmark::Initialize(&count, words);
  if (count != 2) return 2;
  const gpukeel::Machine machine(words[1]);
  const std::string address = machine.gpus().at(0).pci_address();
  const int table =
      ::open((words[1] + ("/sys/bus/pci/devices/" + address + "/gpu_metrics")).c_str(), O_RDONLY);

  const auto bare = [&](benchmark::State& state) {
    std::array<char, 4096> buffer;
    while (state.KeepRunning()) {
      if (::pread(table, buffer.data(), buffer.size(), 0) <= 0) state.SkipWithError("cannot read the table");
    }
  };
  const auto ours = [&](benchmark::State& state) {
    double watts = 0;
    while (state.KeepRunning()) {
      if (gpukeel_read(machine.handle(), 0, GPUKEEL_POWER, &watts) != GPUKEEL_OK) {
        state.SkipWithError("no power");
      }
    }
  };
  benchmark::RegisterBenchmark("pread", bare);
  benchmark::RegisterBenchmark("gpukeel_read", ours);
  benchmark::RunSpecifiedBenchmarks();
}
