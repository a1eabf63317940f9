// HIP or CUDA, as sharing needs it. Each hides the quirks of its versions.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/descriptor.hpp"
#include "host/loaded_library.hpp"
#include "share/terms.hpp"

namespace keel::share {

// A device as the place of some calls. It keeps CUDA's context alive.
class Seat {
 public:
  virtual ~Seat() = default;
  // Like Runtime::aside(), with the device current.
  virtual Outcome<void> run(const std::function<Outcome<void>()>& work) = 0;
};

class Runtime {
 public:
  // The first that the program has loaded, or the one from `path`. It lives as long as the process.
  static Outcome<Runtime*> find(Family family, const std::string& path = "");
  virtual ~Runtime() = default;

  Family family() const { return family_; }

  // Runs `work` where its calls leave the caller's last error and current device as they were.
  virtual void aside(const std::function<void()>& work) = 0;
  virtual Outcome<std::unique_ptr<Seat>> seat(int device) = 0;
  // The caller's own. Before HIP 7, asking clears the last error.
  virtual int current_device() = 0;

  // All the rest must run aside, or on a thread of ours.

  virtual Block classify(Address pointer) = 0;
  // Differs once other memory has come to that address. 0 if there is none, or the runtime does not tell.
  std::uint64_t stamp_of(Address pointer) const;
  // Nothing if the runtime does not tell.
  virtual std::optional<Range> reservation_around(Address pointer) = 0;
  GpuName name_of(int device) const;
  std::optional<int> device_called(const GpuName& name) const;

  virtual Outcome<LegacyHandle> export_plain(const Block& block) = 0;
  virtual Outcome<Descriptor> export_mapping(const Block& block) = 0;

  // These need a seat. `owner` is this process's ordinal for the GPU that has the memory, else the seat's.
  virtual Outcome<Address> open_plain(LegacyHandle handle, int owner) = 0;
  // Gives the runtime's handle.
  virtual Outcome<std::uint64_t> import_mapping(int file, std::uint64_t size) = 0;
  virtual bool is_mapped(Address pointer) = 0;
  virtual void wait_for_device() = 0;

  // For a function whose name differs only by "hip" and "cu".
  template <class... Args>
  Outcome<void> call(std::string_view name, Args... arguments) const {
    return checked((family_ == Family::hip ? "hip" : "cu") + std::string(name), arguments...);
  }

 protected:
  Runtime(Family family, host::LoadedLibrary library);

  template <class... Args>
  Outcome<void> checked(const std::string& name, Args... arguments) const {
    return outcome_of(name, library_.call(name.c_str(), arguments...));
  }
  Outcome<void> outcome_of(std::string_view name, int status) const;
  virtual std::string name_of_error(int status) const = 0;

  const host::LoadedLibrary library_;

 private:
  Family family_;
  // Looked up beforehand, so that the thread which answers importers does not wait while a library is loaded.
  int (*pointer_attribute_)(void*, int, Address);
  Runtime* earlier_ = nullptr;
};

std::unique_ptr<Runtime> hip_runtime(host::LoadedLibrary library);
std::unique_ptr<Runtime> cuda_runtime(host::LoadedLibrary library);

}  // namespace keel::share
