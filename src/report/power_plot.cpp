#include <algorithm>
#include <cmath>

#include "report/energy.hpp"
#include "report/words.hpp"
#include "text/printable.hpp"

namespace keel::report {
namespace {

constexpr double plot_left = 64, plot_right = 940, plot_top = 62, panel_height = 130, panel_gap = 44;
constexpr std::string_view line_colour = "#1f5fbf", window_colour = "#e3ecf7", fallback_colour = "#f6c177";

std::string xml_text(std::string_view raw, std::size_t width) {
  std::string out;
  const std::string shown = text::shorten(text::printable(raw), width);
  for (std::string_view rest = shown; !rest.empty();) {
    const char32_t c = text::take_character(rest).value_or(U'?');
    if (c == '&' || c == '<' || c == '>' || c == '"') {
      out += formatted("&#{};", static_cast<std::uint32_t>(c));
    } else {
      text::append_utf8(out, c == 0xfffe || c == 0xffff ? U'?' : c);
    }
  }
  return out;
}

// 1, 2 or 5 times a power of ten, giving about that many ticks.
double tick_step(double span, double ticks) {
  const double decade = std::pow(10, std::floor(std::log10(span / ticks)));
  const double rest = span / ticks / decade;
  return decade * (rest > 5 ? 10 : rest > 2 ? 5 : rest > 1 ? 2 : 1);
}

class Plot {
 public:
  Plot(const energy::Series& series, const std::vector<energy::Window>& windows)
      : series_(series), windows_(windows), seconds_(std::max(series.last_time(), 0.01)) {}

  void add_panel(std::size_t index, const energy::SensorInfo& sensor,
                 const std::vector<energy::Series::Bucket>& buckets) {
    const double top = bottom_ + panel_gap;
    bottom_ = top + panel_height;
    double most = 1;
    for (const auto& bucket : buckets) most = std::max(most, bucket.most);
    const double step = tick_step(most, 4);
    const double scale = std::ceil(most * 1.02 / step) * step;
    const auto y = [&](double watts) { return bottom_ - std::max(watts, 0.0) / scale * panel_height; };

    add_label(plot_left, top - 20, "start",
              formatted("GPU {}  {}  {}", sensor.gpu.value_or(0), sensor.pci_address, sensor.name),
              "font-weight=\"bold\"");
    for (const energy::Window& window : windows_) {
      add_band(window.span, top, panel_height, window_colour);
      for (const energy::Stretch part : window.tallies[index].fallbacks) {
        add_band(part, top, panel_height, fallback_colour);
      }
      const auto energy = window.tallies[index].bounded();
      const std::string label = window.name + (energy ? ": " + joules_in_words(energy->joules) : "");
      const double room = (x(window.span.to) - x(window.span.from)) / 6.6;
      if (room >= 6) {
        add_label(x(window.span.from) + 2, top - 4, "start",
                  text::shorten(text::printable(label), static_cast<std::size_t>(room)), "fill=\"#555\"");
      }
    }
    for (int tick = 0; tick * step <= scale * 1.001; ++tick) {
      body_ += formatted("<path d=\"M{} {:.1f}H{}\" stroke=\"#000\" stroke-opacity=\"0.14\"/>\n", plot_left,
                         y(tick * step), plot_right);
      add_label(plot_left - 6, y(tick * step) + 4, "end", decimal(tick * step, 2) + " W");
    }
    std::string mean;
    std::string spread;
    double last_time = -1e9;
    for (const auto& bucket : buckets) {
      if (bucket.count == 0) continue;
      const auto count = static_cast<double>(bucket.count);
      const double time = bucket.time_sum / count;
      const bool joined =
          time - last_time <= energy::longest_interval + 2 * series_.width();  // A gap stays a gap.
      mean += formatted("{}{:.1f} {:.1f}", joined ? 'L' : 'M', x(time), y(bucket.sum / count));
      if (bucket.most > bucket.least) {
        spread += formatted("M{:.1f} {:.1f}V{:.1f}", x(time), y(bucket.least), y(bucket.most));
      }
      last_time = time;
    }
    body_ += formatted("<path d=\"{}\" stroke=\"{}\" stroke-opacity=\"0.3\"/>\n", spread, line_colour);
    body_ += formatted(
        "<path d=\"{}\" stroke=\"{}\" stroke-width=\"1.4\" stroke-linejoin=\"round\" fill=\"none\"/>\n", mean,
        line_colour);
  }

  std::string finish() {
    if (body_.empty()) add_label(plot_left, bottom_ += panel_gap, "start", "No GPU gave a power reading.");
    const double unit = seconds_ > 7200 ? 3600 : seconds_ > 600 ? 60 : 1;
    const double step = tick_step(seconds_ / unit, 10);
    for (int tick = 0; tick * step * unit <= seconds_; ++tick) {
      add_label(x(tick * step * unit), bottom_ + 18, "middle",
                decimal(tick * step, 3) + (unit == 1    ? " s"
                                           : unit == 60 ? " min"
                                                        : " h"));
    }
    double at = plot_left;
    for (const auto& [colour, words] :
         {std::pair{line_colour, "power"}, std::pair{window_colour, "measured window"},
          std::pair{fallback_colour, "faulty counter: power was integrated"}}) {
      body_ += formatted("<rect x=\"{}\" y=\"10\" width=\"14\" height=\"10\" fill=\"{}\"/>\n", at, colour);
      add_label(at + 20, 19, "start", words);
      at += 50 + 6.6 * static_cast<double>(std::string_view(words).size());
    }
    return formatted(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
        "font-family=\"sans-serif\" "
        "font-size=\"12\">\n<title>Power over time</title>\n<rect width=\"{0}\" height=\"{1}\" "
        "fill=\"#fff\"/>\n{2}</svg>\n",
        plot_right + 24, bottom_ + 30, body_);
  }

 private:
  double x(double time) const {
    return plot_left + std::clamp(time / seconds_, 0.0, 1.0) * (plot_right - plot_left);
  }

  void add_band(energy::Stretch span, double top, double height, std::string_view colour) {
    body_ += formatted(
        "<rect x=\"{:.1f}\" y=\"{}\" width=\"{:.1f}\" height=\"{}\" fill=\"{}\" stroke=\"#fff\" "
        "stroke-width=\"0.5\"/>\n",
        x(span.from), top, std::max(x(span.to) - x(span.from), 1.5), height, colour);
  }

  void add_label(double left, double baseline, std::string_view anchor, std::string_view words,
                 std::string_view style = "") {
    body_ += formatted("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\" {}>{}</text>\n", left, baseline,
                       anchor, style, xml_text(words, 130));
  }

  const energy::Series& series_;
  const std::vector<energy::Window>& windows_;
  double seconds_;
  double bottom_ = plot_top - panel_gap;
  std::string body_;
};

}  // namespace

std::string power_plot(const energy::Series& series, const std::vector<energy::SensorInfo>& sensors,
                       const std::vector<energy::Window>& windows) {
  Plot plot(series, windows);
  for (const auto& [index, buckets] : series.buckets()) plot.add_panel(index, sensors.at(index), buckets);
  return plot.finish();
}

}  // namespace keel::report
