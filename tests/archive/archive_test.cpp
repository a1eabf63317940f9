#include "archive/tar.hpp"
#include "support/unit.hpp"

namespace keel::archive {

TEST(Compressions, WhatIsCompressedComesBack) {
  for (const Compression compression : {Compression::gzip, Compression::zstd, Compression::xz}) {
    std::string bytes;
    for (unsigned i = 0; i < 60000; ++i) bytes += std::to_string(i * i);
    const std::string packed = compress(bytes, compression).value();
    EXPECT_EQ(decompress(packed + packed, 1U << 24U).value(), bytes + bytes);
    EXPECT_FALSE(decompress(packed, bytes.size() - 1));
    EXPECT_EQ(decompress(packed.substr(0, packed.size() - 1), 1U << 24U).error().message, "it is cut short");
  }
}

TEST(Tars, AnyEntryComesBack) {
  test::check_property([](std::uint16_t length, const std::string& content, bool is_link) {
    const std::string path = "a/" + std::string(length % 1100 + 1U, 'x');
    const TarEntry entry{is_link ? TarEntry::Kind::symbolic_link : TarEntry::Kind::file, path,
                         is_link ? path : content};
    std::string tar;
    append_tar_entry(tar, entry);
    end_tar(tar);
    const Source source = source_of(tar);
    const TarEntry read = read_tar_entry(source, 4096).value().value();
    RC_ASSERT(read.kind == entry.kind && read.path == entry.path && read.content == entry.content);
    RC_ASSERT(!read_tar_entry(source, 4096).value());
  });
}

}  // namespace keel::archive
