// Prints each GPU's power, or why it has none to give.
#include <iostream>

#include <gpukeel/gpukeel.hpp>

int main() try {
  for (const gpukeel::Gpu& gpu : gpukeel::Machine().gpus()) {
    const gpukeel::Reading power = gpu.read(GPUKEEL_POWER);
    if (power.value) {
      std::cout << gpu.pci_address() << ' ' << *power.value << ' ' << power.unit << '\n';
    } else {
      std::cout << gpu.pci_address() << ' ' << power.why() << '\n';
    }
  }
} catch (const gpukeel::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
