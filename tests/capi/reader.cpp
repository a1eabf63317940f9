// A long-lived user of the library, so that the sanitizers watch it too. It answers each line of input:
//   read GPU METRIC      the value, source and note bits, or why there is none
//   threads GPU METRIC   the distinct values that 4 threads see in 500 reads each
//   doctor               the JSON of the machine, then of a log line, on one line
//   pcie                 the JSON of the machine, then of a log line, on one line
//   support NAME ROCM    the JSON for that name and release, then for the machine, on one line
//   check INPUT GPU      the JSON for that GPU, then for the machine, on one line
//   device RUNTIME N     its GPU and partition, or why there is none
//   windows              the JSON of a window, and of one inside it from each of 4 threads
//   files                  the number of open descriptors
#include <filesystem>
#include <iostream>
#include <mutex>
#include <set>
#include <thread>

#include <gpukeel/gpukeel.hpp>

namespace {

gpukeel_metric metric_called(const std::string& name) {
  auto metric = GPUKEEL_POWER;
  while (gpukeel_metric_name(metric) != nullptr && gpukeel_metric_name(metric) != name) {
    metric = static_cast<gpukeel_metric>(metric + 1);
  }
  return metric;
}

void read_from_threads(const gpukeel::Gpu& gpu, gpukeel_metric metric) {
  std::mutex mutex;
  std::set<double> seen;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 500; ++i) {
          const double value = gpu.read(metric).value.value_or(-1);
          const std::lock_guard lock(mutex);
          seen.insert(value);
        }
      });
    }
  }
  for (const double value : seen) std::cout << value << ' ';
}

void measure_from_threads(const gpukeel::Machine& machine) {
  const gpukeel::Meter meter(machine);
  const gpukeel::Window outer = meter.begin("outer");
  std::vector<std::string> reports(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(reports.size());
    for (std::string& report : reports) {
      threads.emplace_back([&meter, &report] {
        const gpukeel::Window inner = meter.begin("inner");
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
        inner.end();
        report = ',' + inner.json();
      });
    }
  }
  outer.end();
  std::string all = '[' + (outer.energy(machine.find("0")).value().joules > 0 ? outer.json() : "null");
  for (const std::string& report : reports) all += report;
  std::erase(all, '\n');
  std::cout << all << ']';
}

void print_support(const gpukeel::Machine& machine) {
  std::string name;
  std::string rocm;
  std::cin >> name >> rocm;
  std::string both = '[' + gpukeel::support_json(name, rocm) + ',' + machine.support_json() + ']';
  std::erase(both, '\n');
  std::cout << both;
}

void print_check(const gpukeel::Machine& machine) {
  std::string input;
  std::string gpu;
  std::cin >> input >> gpu;
  gpukeel_check_options options{};
  options.gpu = gpu.c_str();
  options.kernels = 1;
  std::string both = '[' + gpukeel::check_json({input}, options) + ',' + machine.check_json({input}) + ']';
  std::erase(both, '\n');
  std::cout << both;
}

void print_device(const gpukeel::Machine& machine) {
  int number = 0;
  int ordinal = 0;
  std::cin >> number >> ordinal;
  const gpukeel_runtime runtime = number == 0 ? GPUKEEL_HIP : GPUKEEL_CUDA;
  std::size_t index = 0;
  int partition = 0;
  const gpukeel_status status = gpukeel_find_device(machine.handle(), runtime, ordinal, &index, &partition);
  if (const auto gpu = machine.find_device(runtime, ordinal)) {
    std::cout << gpu->index() << ' ' << partition;
  } else {
    std::cout << gpukeel_status_name(status);
  }
}

void answer(const gpukeel::Machine& machine, const std::string& verb) {
  if (verb == "pcie") {
    std::string both = '[' + machine.pcie_json() + ',' +
                       gpukeel::pcie_text_json("amdgpu 0000:03:00.0: PCIE atomic ops is not supported") + ']';
    std::erase(both, '\n');
    std::cout << both;
    return;
  }
  if (verb == "doctor") {
    std::string both =
        '[' + machine.doctor_json() + ',' + gpukeel::doctor_text_json("PCI rejects atomics") + ']';
    std::erase(both, '\n');
    std::cout << both;
    return;
  }
  if (verb == "check") return print_check(machine);
  if (verb == "device") return print_device(machine);
  if (verb == "support") return print_support(machine);
  if (verb == "windows") return measure_from_threads(machine);
  if (verb == "files") {
    std::cout << std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
    return;
  }
  std::string gpu;
  std::string metric;
  std::cin >> gpu >> metric;
  if (verb == "threads") return read_from_threads(machine.find(gpu), metric_called(metric));
  const gpukeel::Reading reading = machine.find(gpu).read(metric_called(metric));
  if (reading.value) std::cout << *reading.value << ' ' << reading.source << ' ' << reading.notes;
  std::cout << reading.why();
}

}  // namespace

int main() {
  const gpukeel::Machine machine;
  std::cout.precision(15);
  for (std::string verb; std::cin >> verb;) {
    try {
      answer(machine, verb);
    } catch (const gpukeel::Error& error) {
      std::cout << gpukeel_status_name(error.status()) << ": " << error.what();
    }
    std::cout << '\n' << std::flush;
  }
}
