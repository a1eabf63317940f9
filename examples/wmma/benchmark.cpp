// Checks the example kernels on this machine's GPU, and times the GEMMs. run.sh builds and runs it.
// usage: benchmark [SIZE]
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>

#include "attention.hpp"
#include "plain_gemm.hpp"
#include "simple_gemm.hpp"
#include "tuned_gemm.hpp"
#include "vendor_gemm.hpp"

namespace example {
namespace {

// Eighths from -1 to 1, whose products and sums are exact in float, in whatever order.
std::vector<f16> random_values(std::size_t count, unsigned seed) {
  std::minstd_rand dice(seed);
  std::vector<f16> values(count);
  for (f16& value : values) value = static_cast<f16>(static_cast<float>(dice() % 17) / 8 - 1);
  return values;
}

double value_of(f16 value) { return static_cast<float>(value); }

// matrix x vector, or transpose(matrix) x vector, for a square matrix stored by rows.
template <class T>
std::vector<double> times(const std::vector<T>& matrix, const std::vector<double>& vector, bool transposed) {
  const std::size_t size = vector.size();
  std::vector<double> result(size);
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j < size; ++j) {
      result[transposed ? j : i] += static_cast<float>(matrix[i * size + j]) * vector[transposed ? i : j];
    }
  }
  return result;
}

// The best of five rounds, each long enough for the clock.
double seconds_for(const std::function<void()>& run) {
  double best = 1e9;
  for (int round = 0, count = 1; round < 5;) {
    const auto began = std::chrono::steady_clock::now();
    for (int i = 0; i < count; ++i) run();
    wait();
    const double took = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    if (took < 0.1) {
      count *= 2;
      continue;
    }
    best = std::min(best, took / count);
    round += took > 1 ? 5 : 1;
  }
  return best;
}

class Product {
 public:
  explicit Product(unsigned size)
      : size_(size),
        a_(random_values(std::size_t{size} * size, 1)),
        b_(random_values(a_.size(), 2)),
        probe_(size) {
    std::minstd_rand dice(3);
    for (double& value : probe_) value = static_cast<double>(1 + dice() % 1000);
    expected_ = times(a_, times(b_, probe_, true), false);
  }

  // Every output counts in the check, at the cost of a product with a vector: c x probe = a x (b x probe).
  bool check_and_time(const char* name,
                      const std::function<void(const f16*, const f16*, float*)>& gemm) const {
    const Buffer<f16> a(a_), b(b_);
    const Buffer<float> c(std::vector<float>(a_.size(), 1e9F));
    const auto run = [&] { gemm(a.get(), b.get(), c.get()); };
    run();
    const bool exact = times(c.read(), probe_, false) == expected_;
    std::printf("%-12s %s", name, exact ? "exact" : "WRONG");
    if (on_gpu && exact) {
      const double seconds = seconds_for(run);
      std::printf(" %10.3f ms %9.2f TFLOP/s", seconds * 1e3, 2.0 * size_ * size_ * size_ / seconds / 1e12);
    }
    std::printf("\n");
    std::fflush(stdout);
    return exact;
  }

 private:
  unsigned size_;
  std::vector<f16> a_, b_;
  std::vector<double> probe_, expected_;
};

// The largest difference from the definition, worked out in double.
double attention_error(unsigned lanes, bool causal) {
  constexpr unsigned heads = 2, length = 96;
  constexpr std::size_t head = attend::head, rows = std::size_t{heads} * length;
  const auto q = random_values(rows * head, 4), k = random_values(rows * head, 5),
             v = random_values(rows * head, 6);
  const Buffer<f16> queries(q), keys(k), values(v);
  const Buffer<float> out(std::vector<float>(q.size(), 1e9F));
  start(attention, dim3(length / attend::tile, heads), lanes, queries.get(), keys.get(), values.get(),
        out.get(), length, causal);
  const std::vector<float> got = out.read();

  double worst = 0;
  for (std::size_t query = 0; query < rows; ++query) {
    const std::size_t first = query / length * length;
    std::vector<double> sums(head);
    double total = 0;
    for (std::size_t key = first; key < (causal ? query + 1 : first + length); ++key) {
      double score = 0;
      for (std::size_t i = 0; i < head; ++i) {
        score += value_of(q[query * head + i]) * value_of(k[key * head + i]);
      }
      const double weight = std::exp(score / 8);
      total += weight;
      for (std::size_t i = 0; i < head; ++i) sums[i] += weight * value_of(v[key * head + i]);
    }
    for (std::size_t i = 0; i < head; ++i) {
      const double error = std::abs(got[query * head + i] - sums[i] / total);
      if (std::isnan(error)) return error;
      worst = std::max(worst, error);
    }
  }
  return worst;
}

bool check_and_time_all(unsigned size) {
  const unsigned lanes = wave_size_in_use();
  std::printf("%ux%ux%u, f16 to f32, waves of %u lanes%s\n", size, size, size, lanes,
              on_gpu ? "" : ", on the host model, which is not timed");
  const double full = attention_error(lanes, false), causal = attention_error(lanes, true);
  const double error = std::isnan(causal) ? causal : std::max(full, causal);
  bool right = error < 1e-3;  // The weights are rounded to f16.
  std::printf("%-12s %s, off by %.1e at most\n", "attention", right ? "right" : "WRONG", error);

  const Product product(size);
  const auto by = [size](auto kernel, unsigned tile, unsigned threads) {
    return [=](const f16* a, const f16* b, float* c) {
      start(kernel, dim3(size / tile, size / tile), threads, a, b, c, size, size);
    };
  };
  right &= product.check_and_time("simple GEMM", by(simple_gemm, 16, lanes));
  right &= product.check_and_time("tuned GEMM", by(tuned_gemm, tuned::tile, tuned::threads));
  right &= product.check_and_time("plain GEMM", by(plain_gemm, plain::tile, plain::threads));
  // Last, as rocBLAS ends the process on a GPU that it has no kernels for.
  try {
    const VendorGemm vendor = find_vendor_gemm();
    const auto side = static_cast<int>(size);
    if (vendor) {
      product.check_and_time(
          vendor_name, [&](const f16* a, const f16* b, float* c) { vendor(a, b, c, side, side, side); });
    } else if (on_gpu) {
      std::printf("%-12s is not installed\n", vendor_name);
    }
  } catch (const std::runtime_error& failure) {
    std::printf("%-12s failed: %s\n", vendor_name, failure.what());
  }
  return right;
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  char* end = nullptr;
  const unsigned long size = argc > 1 ? std::strtoul(argv[1], &end, 10) : example::on_gpu ? 4096 : 128;
  if (argc > 2 || (end != nullptr && *end != '\0') || size == 0 || size % 128 != 0 || size > 16384) {
    std::fprintf(stderr, "the size must be a multiple of 128, up to 16384\n");
    return 2;
  }
  try {
    return example::check_and_time_all(static_cast<unsigned>(size)) ? 0 : 1;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 3;
  }
}
