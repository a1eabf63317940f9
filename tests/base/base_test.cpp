#include "base/byte_reader.hpp"
#include "base/pci_address.hpp"
#include "base/reading.hpp"
#include "base/strings.hpp"
#include "support/unit.hpp"

namespace keel {

TEST(Strings, NumbersTakeTheWholeTextOrNothing) {
  using namespace std::string_view_literals;
  EXPECT_EQ(parse_unsigned(" 42\n\0\0"sv), 42U);
  EXPECT_EQ(parse_signed("-1\n"), -1);
  EXPECT_EQ(parse_hex("0x1002\n"), 0x1002U);
  for (const char* bad : {"", "4 2", "42x", "-1", "18446744073709551616"}) {
    EXPECT_FALSE(parse_unsigned(bad)) << bad;
  }
  EXPECT_FALSE(parse_real("nan"));
}

TEST(Strings, AKeyIsNotFoundByItsBeginning) {
  EXPECT_EQ(value_of("capability2 7\ncapability 9\n", "capability", ' '), "9");
  EXPECT_FALSE(value_of("capability2 7\n", "capability", ' '));
}

TEST(Strings, OnlyNearMissesAreGuessed) {
  EXPECT_EQ(closest("metrics", {"list", "metric"}), "metric");
  EXPECT_FALSE(closest("banana", {"list", "metric"}));
}

TEST(PciAddresses, EverySpellingIsOneAddress) {
  for (const char* text : {"0a:00.0", "0000:0a:00.0", "00000000:0A:00.0"}) {
    EXPECT_EQ(PciAddress::parse(text), (PciAddress{0, 10, 0, 0})) << text;
  }
  for (const char* bad : {"", "3:00.0", "03:20.0", "03:00.8", "03:00", "0x:00.0", "1:2:03:00.0"}) {
    EXPECT_FALSE(PciAddress::parse(bad)) << bad;
  }
}

TEST(PciAddresses, TextParsesBack) {
  test::check_property([](std::uint32_t domain, std::uint8_t bus, std::uint8_t slot) {
    const PciAddress address{domain, bus, static_cast<std::uint8_t>(slot / 8),
                             static_cast<std::uint8_t>(slot % 8)};
    RC_ASSERT(PciAddress::parse(address.text()) == address);
  });
}

TEST(ByteReaders, NoOffsetLeavesTheBuffer) {
  const ByteReader reader("\x01\x02\x03");
  EXPECT_EQ(reader.little_endian(1, 2), 0x0302U);
  EXPECT_FALSE(reader.little_endian(2, 2));
  EXPECT_FALSE(reader.little_endian(SIZE_MAX, 2));
  EXPECT_FALSE(reader.slice(1, SIZE_MAX));
}

TEST(Readings, TheReasonThatSaysMoreWins) {
  const auto gives = [](Reading reading) { return [reading] { return reading; }; };
  EXPECT_TRUE(or_else(Why::malformed, gives(Why::unsupported)).lacks(Why::malformed));
  EXPECT_TRUE(or_else(Why::unsupported, gives(Why::asleep)).lacks(Why::asleep));
  EXPECT_EQ(or_else(Why::malformed, gives({3, "next"})).value(), 3);
  EXPECT_EQ(or_else({2, "first"}, gives({3, "next"})).value(), 2);
}

}  // namespace keel
