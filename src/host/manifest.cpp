#include "host/manifest.hpp"

#include <cerrno>
#include <cstring>

#include <nlohmann/json.hpp>

namespace keel::host {
namespace {

constexpr int deepest_json = 16;

int errno_named(std::string_view name) {
  constexpr int highest = 200;
  for (int code = 1; code <= highest; ++code) {
    if (const char* known = ::strerrorname_np(code); known != nullptr && name == known) return code;
  }
  return EIO;
}

Result<Manifest> manifest_in(const nlohmann::json& json) {
  Manifest manifest;
  const auto format = json.at("format").get<double>();
  if (format > snapshot_format) {
    return fail("it has snapshot format {}, and this gpukeel reads up to {}; use a newer gpukeel", format,
                snapshot_format);
  }
  if (format != snapshot_format) return fail("there is no snapshot format {}", format);
  manifest.written_by = json.value("written_by", "");
  manifest.time = json.value("time", 0.0);
  manifest.example = json.value("example", false);
  manifest.variables = json.value("variables", manifest.variables);
  for (const auto& error : json.value("errors", nlohmann::json::array())) {
    manifest.errors[{error.at("call").get<std::string>(), error.at("path").get<std::string>()}] =
        errno_named(error.at("error").get<std::string>());
  }
  return manifest;
}

}  // namespace

std::string_view errno_name(int code) {
  const char* name = ::strerrorname_np(code);
  return name == nullptr ? "EIO" : name;
}

void write_variables_and_errors(text::JsonWriter& json, const Manifest& manifest) {
  json.key("variables").object([&] {
    for (const auto& [name, value] : manifest.variables) json.field(name, value);
  });
  json.key("errors").objects(
      manifest.errors,
      [&](const auto& error) {
        json.field("call", error.first.name);
        json.field("path", error.first.path);
        json.field("error", errno_name(error.second));
      },
      text::JsonWriter::Layout::flat);
}

std::string manifest_text(const Manifest& manifest) {
  text::JsonWriter json;
  json.object([&] {
    json.field("format", manifest.format);
    json.field("written_by", manifest.written_by);
    json.field("time", manifest.time);
    json.field("example", manifest.example);
    write_variables_and_errors(json, manifest);
  });
  return json.finish();
}

Result<Manifest> parse_manifest(std::string_view text) {
  using Json = nlohmann::json;
  struct TooDeep {};
  try {
    return manifest_in(Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      if (depth > deepest_json) throw TooDeep{};
      return true;
    }));
  } catch (const Json::exception&) {
    return fail("its {} is damaged", manifest_name);
  } catch (const TooDeep&) {
    return fail("its {} is nested deeper than the limit of {}", manifest_name, deepest_json);
  }
}

}  // namespace keel::host
