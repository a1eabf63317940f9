#include "report/page.hpp"

#include "base/strings.hpp"
#include "report/words.hpp"
#include "support/unit.hpp"
#include "text/printable.hpp"

namespace keel::report {

TEST(Pages, ColumnsLineUpAndAShortRowSpans) {
  Page page(false);
  page.table({{"Name"}, {"W", Column::Kind::right}, {"C"}},
             {{"a", "100", "5"}, {"longer", "is fast asleep"}});
  EXPECT_EQ(page.text(), "Name      W  C\na       100  5\nlonger  is fast asleep\n");
}

TEST(Pages, AShrinkingColumnKeepsAnyTextWithinThePage) {
  test::check_property([](const std::string& name) {
    Page page(false);
    page.table({{"#"}, {"Name", Column::Kind::shrinking}, {"Power"}}, {{"0", name, "750 W"}});
    const auto lines = split(page.text(), '\n');
    RC_ASSERT(lines.size() == 2U);
    RC_ASSERT(text::width_of(lines[1]) <= page_width && lines[1].ends_with("750 W"));
  });
}

TEST(Words, Quantities) {
  EXPECT_EQ(quantity(100, "W"), "100 W");
  EXPECT_EQ(quantity(0.775, "V"), "0.775 V");
  EXPECT_EQ(quantity(1502e6, "Hz"), "1502 MHz");
  EXPECT_EQ(quantity(1536, "B"), "1.5 KiB");
  EXPECT_EQ(gpus_named({0, 1, 2, 5}), "GPUs 0-2, 5");
}

}  // namespace keel::report
