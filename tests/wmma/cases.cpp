// Runs kernels.hpp on the host model or on a GPU, and compares every byte of the results.
// usage: cases [PART_OF_A_NAME]. On the host, standard input may have tables of registers if TABLES is set.
#include <algorithm>
#include <cstdio>
#include <random>

#include "../../examples/wmma/runtime.hpp"
#include "kernels.hpp"

namespace cases {
namespace {

struct Format {
  const char* name;
  u32 bytes;
  int largest;  // Of the values that a test gives it.
  void (*encode)(void* to, int value);
};

template <class T>
void encode(void* to, int value) {
  const auto own = static_cast<T>(static_cast<std::conditional_t<std::is_integral_v<T>, int, float>>(value));
  std::memcpy(to, &own, sizeof own);
}

template <class T>
constexpr Format format_of() {
  if constexpr (std::is_same_v<T, f16> || std::is_same_v<T, __half>) {
    return {std::is_class_v<T> ? "half" : "f16", 2, 15, encode<f16>};
  }
  if constexpr (std::is_same_v<T, bf16>) return {"bf16", 2, 15, encode<bf16>};
  if constexpr (std::is_same_v<T, i8>) return {"i8", 1, 127, encode<i8>};
  if constexpr (std::is_same_v<T, i32>) return {"i32", 4, 1 << 29, encode<i32>};
  return {"f32", 4, 200, encode<float>};
}

// Matrices of whole numbers, one for each of two waves, with a gap after each line that no store may touch.
struct Matrix {
  Format format;
  u32 rows, columns;
  layout_t layout;
  std::vector<int> values = std::vector<int>(std::size_t{2} * rows * columns);

  int& at(std::size_t wave, std::size_t row, std::size_t column) {
    return values[(wave * rows + row) * columns + column];
  }

  // Only NVIDIA needs its lines aligned.
  u32 ldm() const {
    const u32 line = layout == mem_row_major ? columns : rows;
    return detail::is_nvidia ? (line + 31) / 16 * 16 : line + 3;
  }
  u32 apart() const { return ldm() * (layout == mem_row_major ? rows : columns); }

  std::vector<char> blank() const {
    return std::vector<char>(std::size_t{2} * apart() * format.bytes, '\x7f');
  }
  std::vector<char> bytes(std::size_t waves = 2) {
    std::vector<char> out = blank();
    for (std::size_t i = 0; i < waves * rows * columns; ++i) {
      const std::size_t wave = i / columns / rows, row = i / columns % rows, column = i % columns;
      const std::size_t place = layout == mem_row_major ? row * ldm() + column : column * ldm() + row;
      format.encode(&out[(wave * apart() + place) * format.bytes], values[i]);
    }
    return out;
  }
  Memory in(const example::Buffer<char>& buffer) const { return {buffer.get(), ldm(), apart(), layout}; }
};

Matrix random_matrix(Format format, u32 rows, u32 columns, u32 layout) {
  static std::minstd_rand dice(1);
  Matrix matrix{format, rows, columns, static_cast<layout_t>(layout & 1)};
  const auto range = 2 * static_cast<u32>(format.largest) + 1;
  for (int& value : matrix.values) value = static_cast<int>(dice() % range) - format.largest;
  return matrix;
}

class Driver {
 public:
  explicit Driver(std::string filter) : filter_(std::move(filter)) {}

  int finish() const {
    std::printf("%d right, %d wrong, with %u lanes\n", right_, wrong_, lanes_);
    return wrong_ == 0 && right_ > 0 ? 0 : 1;
  }

  enum class Kind { any_layouts, fixed_layouts, by_elements };

  void multiply(Kind kind, Kernel kernel, Format in, Format out, u32 m, u32 n, u32 k) {
    const char* const names[] = {"product", "turned", "elements"};
    if (!begin(names[static_cast<int>(kind)], in,
               std::string(out.name) + ' ' + shape(m, n) + 'x' + std::to_string(k))) {
      return;
    }
    for (u32 layouts = 0; layouts < (kind == Kind::any_layouts ? 4 : 2); ++layouts) {
      const bool any = kind == Kind::any_layouts, elements = kind == Kind::by_elements;
      Matrix a = random_matrix(in, m, k, any ? layouts : 0),
             b = random_matrix(in, k, n, any ? layouts / 2 : 1);
      Matrix c = random_matrix(elements ? format_of<i8>() : out, m, n,
                               kind == Kind::fixed_layouts ? 0 : layouts + layouts / 2);
      Matrix d{out, m, n, static_cast<layout_t>(~layouts & 1), c.values};
      for (std::size_t i = 0; i < d.values.size(); ++i) {
        const std::size_t wave = i / n / m, row = i / n % m, column = i % n;
        for (u32 j = 0; j < k; ++j) {
          d.values[i] += elements ? (a.at(wave, row, j) + 3) * 5 : a.at(wave, row, j) * b.at(wave, j, column);
        }
      }
      const example::Buffer<char> left(a.bytes()), right(b.bytes()), added(c.bytes()), result(d.blank());
      example::start(kernel, 1, 2 * lanes_, a.in(left), b.in(right), c.in(added), d.in(result));
      judge(result.read() == d.bytes());
    }
  }

  // `enough` and `too_few` say which waves take part, in the kernel's own way.
  void copy(const char* name, Kernel kernel, Format format, u32 rows, u32 columns, dim3 waves, u32 enough,
            u32 too_few) {
    if (!begin(name, format, shape(rows, columns) + " by " + shape(waves.x, waves.y))) return;
    Matrix from = random_matrix(format, rows, columns, mem_row_major);
    Matrix to{format, rows, columns, mem_col_major, from.values};
    for (const u32 taking_part : {enough, too_few}) {
      const example::Buffer<char> source(from.bytes()), result(to.blank());
      example::start(kernel, 1, dim3(waves.x * lanes_, waves.y), from.in(source), Memory{},
                     Memory{nullptr, taking_part, 0, mem_row_major}, to.in(result));
      judge((result.read() == to.bytes(1)) == (taking_part == enough));
    }
  }

 private:
  static std::string shape(u32 rows, u32 columns) {
    return std::to_string(rows) + 'x' + std::to_string(columns);
  }

  bool begin(const char* kind, Format format, const std::string& rest) {
    name_ = std::string(kind) + ' ' + format.name + ' ' + rest + ' ';
    return name_.find(filter_) != std::string::npos;
  }

  void judge(bool is_right) {
    ++(is_right ? right_ : wrong_);
    if (!is_right) std::printf("wrong: %s\n", name_.c_str());
  }

  std::string filter_, name_;
  u32 lanes_ = example::wave_size_in_use();
  int right_ = 0, wrong_ = 0;
};

template <class In, class Out, u32 M, u32 N, u32... K>
void products(Driver& driver) {
  (driver.multiply(Driver::Kind::any_layouts, product<In, Out, M, N, K>, format_of<In>(), format_of<Out>(), M,
                   N, K),
   ...);
}

template <class In, class Out, u32 M, u32 N, u32 K, class Layout>
void turned(Driver& driver) {
  driver.multiply(Driver::Kind::fixed_layouts, turned_product<In, Out, M, N, K, Layout>, format_of<In>(),
                  format_of<Out>(), M, N, K);
}

template <class In, class Out>
void all_shapes(Driver& driver) {
  products<In, Out, 16, 16, 1, 2, 4, 8, 16, 32, 64, 128>(driver);
  products<In, Out, 32, 32, 2, 8, 16, 32>(driver);
  turned<In, Out, 32, 16, 32, row_major>(driver);
  turned<In, Out, 32, 32, 16, col_major>(driver);
}

template <class T, u32 M, u32 K, u32 Waves>
void copy_in_1x(Driver& driver, u32 waves) {
  driver.copy("1.x", copy_1x<T, M, K, Waves>, format_of<T>(), M, K, waves, waves,
              M * K < 64   ? 0
              : Waves == 0 ? waves / 2
                           : waves - 1);
}

template <class Use, class T, Sharing How>
void copy_in_2x(Driver& driver, u32 enough, u32 too_few) {
  driver.copy("2.x", copy_2x<Use, T, How>, format_of<T>(), 64, 64, {2, 2}, enough, too_few);
}

void run_all(Driver& driver) {
  all_shapes<f16, float>(driver);
  all_shapes<bf16, float>(driver);
  all_shapes<i8, i32>(driver);
  all_shapes<float, float>(driver);
  products<f16, float, 16, 16, 256>(driver);
  products<f16, float, 64, 32, 16>(driver);
  products<i8, i32, 16, 48, 16>(driver);
  products<f16, f16, 16, 16, 16>(driver);
  products<__half, __half, 32, 32, 8>(driver);
  products<bf16, bf16, 16, 16, 16>(driver);
  turned<bf16, bf16, 32, 32, 8, row_major>(driver);
  driver.multiply(Driver::Kind::by_elements, by_elements<16, 1>, format_of<f16>(), format_of<i32>(), 16, 16,
                  1);
  driver.multiply(Driver::Kind::by_elements, by_elements<32, 4>, format_of<f16>(), format_of<i32>(), 32, 32,
                  4);

  for (const u32 waves : {1U, 3U, 4U}) copy_in_1x<f16, 48, 16, 0>(driver, waves);
  copy_in_1x<float, 16, 2, 0>(driver, 2);
  copy_in_1x<i8, 128, 16, 2>(driver, 2);
  copy_in_1x<float, 64, 16, 3>(driver, 3);
  copy_in_1x<bf16, 128, 32, 4>(driver, 4);
  driver.copy("1.x", copy_1x<bf16, 128, 32, 4>, format_of<bf16>(), 128, 32, {2, 2}, 4, 3);
  copy_in_2x<matrix_a, f16, Sharing::by_rows>(driver, 0b1111, 0b1011);
  copy_in_2x<accumulator, float, Sharing::by_columns>(driver, 0b1111, 0b1101);
  copy_in_2x<matrix_a, i8, Sharing::row_slice>(driver, 0b1100, 0b1010);
  copy_in_2x<matrix_b, bf16, Sharing::column_slice>(driver, 0b1010, 0b1100);
  copy_in_2x<accumulator, i8, Sharing::third_wave>(driver, 0b0100, 0b1011);
}

#if !defined(__HIP__) && !defined(__CUDACC__)
// Lines of "FORMAT BLOCK DEPTH MATRIX ROW K_OR_COLUMN", by lane and slot.
void read_tables() {
  u32 format = 0, block = 0, depth = 0, first = 0, second = 0;
  for (char matrix = 0;
       std::scanf("%u %u %u %c %u %u", &format, &block, &depth, &matrix, &first, &second) == 6;) {
    auto& table = detail::given_registers()[{static_cast<detail::Number>(format), block, depth}];
    (matrix == 'A' ? table.a : matrix == 'B' ? table.b : table.d).emplace_back(first, second);
  }
}
#endif

}  // namespace
}  // namespace cases

int main(int argc, char** argv) {
#if !defined(__HIP__) && !defined(__CUDACC__)
  if (std::getenv("TABLES") != nullptr) cases::read_tables();
#endif
  cases::Driver driver(argc > 1 ? argv[1] : "");
  cases::run_all(driver);
  return driver.finish();
}
