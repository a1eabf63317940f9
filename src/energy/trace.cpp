#include "energy/trace.hpp"

#include <algorithm>
#include <cmath>

#include "base/strings.hpp"

namespace keel::energy {
namespace {

constexpr std::string_view trace_columns = "event,number,time,watts,joules,read_seconds,text";
constexpr std::size_t longest_row = 65536;
constexpr std::size_t most_sensors = 1024;
constexpr std::size_t most_windows = 100'000;

// Percent signs keep any text in one plain cell, which no spreadsheet takes for a formula.
std::string as_cell(std::string_view text) {
  std::string cell;
  for (const char c : text.substr(0, 1000)) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                       (!cell.empty() && contains(" -_./:", {&c, 1}));
    cell += plain ? std::string(1, c) : formatted("%{:02X}", static_cast<unsigned char>(c));
  }
  return cell;
}

std::string from_cell(std::string_view cell) {
  std::string text;
  while (!cell.empty()) {
    const auto byte = cell.front() == '%' && cell.size() >= 3 ? parse_hex(cell.substr(1, 2)) : std::nullopt;
    text += byte ? static_cast<char>(*byte) : cell.front();
    cell.remove_prefix(byte ? 3 : 1);
  }
  return text;
}

std::string number_cell(std::optional<double> value) { return value ? formatted("{}", *value) : ""; }

class TraceReader {
 public:
  explicit TraceReader(const Meter::Listener& listener) : listener_(listener) {}

  Result<void> read_row(std::string_view row) {
    if (row.starts_with("\xef\xbb\xbf")) row.remove_prefix(3);
    // A spreadsheet may have saved it with quotes, or with semicolons and decimal commas.
    const char separator = contains(row, ";") ? ';' : contains(row, "\t") ? '\t' : ',';
    std::array<std::string, 7> cells;
    for (std::string& cell : cells) {
      cell = take_until(row, separator);
      std::erase(cell, '"');
      std::ranges::replace(cell, ',', '.');
      cell = std::string(trim(cell));
    }
    const auto& [event, number, time, watts, joules, read_seconds, text] = cells;
    if (event.empty() || event == "event") return {};
    const auto index = parse_unsigned(number);
    const auto moment = parse_real(time);
    if (event == "gpukeel-trace" && index && moment && !started_) {
      if (index != trace_format) {
        return fail("it has trace format {}, and this gpukeel reads up to {}", *index, trace_format);
      }
      started_ = true;
      out_.head = {from_cell(text), *moment, {}};
      return {};
    }
    if (!started_) return fail("it is not a gpukeel trace");
    if (event == "sensor" && index == out_.head.sensors.size() && index < most_sensors && !ledger_) {
      out_.head.sensors.push_back(sensor_in(text, parse_real(watts)));
      return {};
    }
    const auto readable = [](const std::string& cell) {
      return cell.empty() || std::abs(parse_real(cell).value_or(1e99)) < 1e18;
    };
    if (!index || !moment || std::abs(*moment) > 1e9 || !readable(watts) || !readable(joules) ||
        !readable(read_seconds)) {
      return fail("a cell is not a number");
    }
    Sample sample{*moment, std::abs(parse_real(read_seconds).value_or(0)), parse_real(watts),
                  parse_real(joules)};
    const auto* why = std::ranges::find(reason_table, text, &Term::name);
    if (why != reason_table.end()) sample.why = static_cast<Why>(why - reason_table.begin());
    return apply(event, *index, sample, text);
  }

  Result<Replayed> finish() {
    if (!started_) return fail("it is not a gpukeel trace");
    for (const auto& [number, id] : ids_) {
      out_.cut = ledger().end(id, last_time_) || out_.cut;
      out_.windows.push_back(ledger().result(id, last_time_).value());
    }
    return std::move(out_);
  }

 private:
  // "gpu=0|address=0000:03:00.0|name=..."
  static SensorInfo sensor_in(std::string text, std::optional<double> cap) {
    std::ranges::replace(text, '|', '\n');
    const auto value = [&](std::string_view key) { return from_cell(value_of(text, key, '=').value_or("")); };
    const std::string flags = value("flags");
    return {parse_unsigned(value("gpu")),
            value("name"),
            value("address"),
            value("uuid").empty() ? std::nullopt : std::optional(value("uuid")),
            {cap, contains(flags, "spotty"), contains(flags, "garbled")},
            contains(flags, "includes_cpu"),
            contains(flags, "both_dies"),
            contains(flags, "may_wrap")};
  }

  Ledger& ledger() {
    if (ledger_) return *ledger_;
    std::vector<Traits> traits;
    traits.reserve(out_.head.sensors.size());
    for (const SensorInfo& sensor : out_.head.sensors) traits.push_back(sensor.traits);
    return ledger_.emplace(traits);
  }

  Result<void> apply(const std::string& kind, std::uint64_t number, const Sample& sample,
                     const std::string& text) {
    Event event{Event::Kind::sample, number, sample};
    if (kind == "sample" && number < out_.head.sensors.size()) {
      ledger().add(number, sample);
    } else if (kind == "begin" && !ids_.contains(number)) {
      if (ids_.size() * std::max<std::size_t>(out_.head.sensors.size() / 16, 1) >= most_windows) {
        return fail("it has more than the limit of {} windows", most_windows);
      }
      event.kind = Event::Kind::begin;
      event.name = from_cell(text);
      ids_[number] = ledger().begin(event.name, sample.time);
    } else if (kind == "end" && ids_.contains(number) && ledger().end(ids_[number], sample.time)) {
      event.kind = Event::Kind::end;
    } else {
      return fail("\"{} {}\" does not fit what came before", kind, number);
    }
    last_time_ = std::max(last_time_, sample.time);
    if (listener_) listener_({&event, 1});
    return {};
  }

  const Meter::Listener& listener_;
  bool started_ = false;
  Replayed out_;
  std::optional<Ledger> ledger_;
  std::map<std::uint64_t, WindowId> ids_;
  double last_time_ = 0;
};

}  // namespace

std::string trace_head_text(const TraceHead& head) {
  std::string text = formatted("{}\ngpukeel-trace,{},{:.6f},,,,{}\n", trace_columns, trace_format, head.epoch,
                               as_cell(head.host));
  for (std::size_t i = 0; i < head.sensors.size(); ++i) {
    const SensorInfo& sensor = head.sensors[i];
    text += formatted("sensor,{},,{},,,gpu={}|address={}|uuid={}|name={}|flags={}{}{}{}{}\n", i,
                      number_cell(sensor.traits.cap_watts), sensor.gpu ? std::to_string(*sensor.gpu) : "",
                      as_cell(sensor.pci_address), as_cell(sensor.uuid.value_or("")), as_cell(sensor.name),
                      sensor.traits.spotty ? " spotty" : "", sensor.traits.garbled_fraction ? " garbled" : "",
                      sensor.includes_cpu ? " includes_cpu" : "", sensor.both_dies ? " both_dies" : "",
                      sensor.may_wrap ? " may_wrap" : "");
  }
  return text;
}

std::string trace_rows(std::span<const Event> events) {
  std::string rows;
  for (const Event& event : events) {
    const Sample& sample = event.sample;
    if (event.kind == Event::Kind::sample) {
      rows += formatted("sample,{},{:.6f},{},{},{:.6f},{}\n", event.number, sample.time,
                        number_cell(sample.watts), number_cell(sample.joules), sample.read_seconds,
                        sample.watts && sample.joules ? "" : about(sample.why).name);
    } else {
      rows += formatted("{},{},{:.6f},,,,{}\n", event.kind == Event::Kind::begin ? "begin" : "end",
                        event.number, sample.time, as_cell(event.name));
    }
  }
  return rows;
}

Result<Replayed> replay_trace(const archive::Source& source, const Meter::Listener& listener) {
  TraceReader reader(listener);
  std::string pending;
  std::array<char, 16384> buffer;
  for (std::size_t line = 1;;) {
    const auto count = source(buffer);
    KEEL_TRY(count);
    if (*count == 0) break;
    pending.append(buffer.data(), *count);
    std::string_view rest = pending;
    for (; contains(rest, "\n"); ++line) {
      if (const auto read = reader.read_row(take_until(rest, '\n')); !read) {
        return fail("line {}: {}", line, read.error().message);
      }
    }
    if (rest.size() > longest_row) {
      return fail("line {} is longer than the limit of {} bytes", line, longest_row);
    }
    pending = std::string(rest);
  }
  // A killed run may have left half a row; one with all of its cells only lacks its line feed.
  if (std::ranges::count_if(pending, [](char c) { return c == ',' || c == ';' || c == '\t'; }) >= 6) {
    (void)reader.read_row(pending);
  }
  return reader.finish();
}

}  // namespace keel::energy
