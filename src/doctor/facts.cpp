#include "doctor/facts.hpp"

#include "base/strings.hpp"

namespace keel::doctor {

std::string Evidence::text() const {
  return line == 0 ? formatted("{}: {}", source, quote) : formatted("{}:{}: {}", source, line, quote);
}

Seen Seen::shown() const {
  return where([](const Sighting& one) { return one.shown; });
}

Seen Seen::in_state() const {
  return where([](const Sighting& one) { return !one.shown; });
}

Seen Seen::valued(std::string_view value) const {
  return where([&](const Sighting& one) { return one.value == value; });
}

std::string Seen::value() const {
  const auto found = std::ranges::find_if(all_, [](const Sighting* one) { return !one->value.empty(); });
  return found == all_.end() ? "" : (*found)->value;
}

Seen Seen::operator+(const Seen& other) const {
  Seen both = *this;
  both.all_.insert(both.all_.end(), other.begin(), other.end());
  return both;
}

std::string Gpu::called() const {
  if (state) return formatted("GPU {} ({})", state->index, name);
  return !name.empty() ? "the " + name : target.empty() ? "the GPU" : formatted("the {} GPU", target);
}

Seen Facts::failures_shown() const {
  Seen found;
  for (const Sighting& one : sightings) {
    if (one.shown && is_failure(one.sign)) found.add(one);
  }
  return found;
}

Seen Facts::settings(std::string_view name) const {
  return seen(Sign::setting).where([&](const Sighting& one) {
    return std::string_view(one.value).substr(0, one.value.find('=')) == name;
  });
}

bool Facts::has(gpu::Vendor vendor) const { return std::ranges::count(gpus, vendor, &Gpu::vendor) > 0; }

// The machine knows better than a word in a text.
bool Facts::is_in(std::string_view place) const {
  const Seen places = seen(Sign::place).valued(place);
  return static_cast<bool>(has_machine ? places.in_state() : places);
}

bool Facts::in_container() const { return is_in("docker") || is_in("lxc") || is_in("apptainer"); }

void Facts::note(Sign sign, std::string source, std::string quote, std::string value) {
  sightings.push_back({sign, {std::move(source), 0, std::move(quote)}, std::move(value), false});
}

std::string_view assigned_value(const Sighting& setting) {
  std::string_view value = setting.value;
  take_until(value, '=');
  return value;
}

}  // namespace keel::doctor
