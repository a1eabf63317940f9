#pragma once

#include "energy/series.hpp"
#include "energy/summary.hpp"

namespace keel::report {

// Per kilowatt-hour, as the user gave them.
struct EnergyFactors {
  std::optional<double> price, co2_grams;
};

std::string energy_text(const energy::Summary& summary, const EnergyFactors& factors, bool colour);
std::string energy_json(const energy::Summary& summary, const EnergyFactors& factors);

// "812.4 J", "1.23 MJ"
std::string joules_in_words(double joules);

// A panel for each sensor that has power, with the windows and their fallback stretches marked.
std::string power_plot(const energy::Series& series, const std::vector<energy::SensorInfo>& sensors,
                       const std::vector<energy::Window>& windows);

}  // namespace keel::report
