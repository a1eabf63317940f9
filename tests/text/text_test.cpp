#include <nlohmann/json.hpp>

#include "support/unit.hpp"
#include "text/hex_dump.hpp"
#include "text/json_writer.hpp"
#include "text/printable.hpp"

namespace keel::text {

TEST(Printable, ControlsAndStrayBytesBecomeVisible) {
  EXPECT_EQ(printable("é\x1b[0m\n\xff\xc0\x80\xc2\x9b"), "é\\x1b[0m\\x0a\\xff\\xc0\\x80\\u009b");
}

TEST(Printable, WideCharactersTakeTwoColumns) {
  EXPECT_EQ(width_of("a显卡"), 5U);
  EXPECT_EQ(shorten("显卡显卡", 6), "显卡~");
  EXPECT_EQ(shorten("abc", 3), "abc");
}

TEST(Printable, AnyBytesEndUpHarmlessAndWithinTheWidth) {
  test::check_property([](const std::string& bytes, std::uint8_t width) {
    const std::string shown = printable(bytes);
    RC_ASSERT(printable(shown) == shown);
    RC_ASSERT(width_of(shorten(shown, width)) <= width);
  });
}

TEST(JsonWriters, AnotherParserReadsAnyTextAndNumber) {
  test::check_property([](const std::string& bytes, double number, std::uint64_t count) {
    JsonWriter json;
    json.object([&] {
      json.field("text", bytes);
      json.field("number", number);
      json.field("list", std::vector<std::optional<std::uint64_t>>{count, std::nullopt});
    });
    const auto parsed = nlohmann::json::parse(json.finish());
    RC_ASSERT(parsed.at("number").get<double>() == number);
    RC_ASSERT(parsed.at("list")[0].get<std::uint64_t>() == count);
    const bool ascii =
        std::ranges::all_of(bytes, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
    if (ascii) RC_ASSERT(parsed.at("text").get<std::string>() == bytes);
  });
}

TEST(HexDumps, AMissingLineIsNoticed) {
  EXPECT_THAT(meanings_of_dump("00000000: 6162  ab\n00000002: 63  c\n"), testing::ElementsAre("abc", "bac"));
  EXPECT_THAT(meanings_of_dump("00000000: 6162  ab\n00000004: 63  c\n"), testing::IsEmpty());
  EXPECT_THAT(meanings_of_dump(" 61 62\n*\n 63\n"), testing::IsEmpty());
}

}  // namespace keel::text
