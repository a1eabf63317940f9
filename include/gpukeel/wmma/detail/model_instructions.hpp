// Matrix instructions on the host. They know the hardware's registers, and nothing of plan.hpp.
#pragma once

#include <map>
#include <tuple>

#include "model_lanes.hpp"

GPUKEEL_WMMA_DETAIL_BEGIN
namespace detail {

// What each slot of each lane holds, as [lane][slot]. An operand's are (row of A or column of B, k).
struct Registers {
  using Places = std::vector<std::pair<u32, u32>>;
  Places a, b, d;
};

// By format, block and depth. A test puts the vendor's own tables here, before the first use.
inline std::map<std::tuple<Number, u32, u32>, Registers>& given_registers() {
  static std::map<std::tuple<Number, u32, u32>, Registers> tables;
  return tables;
}

inline Registers registers_of(Number format, u32 block, u32 depth) {
  const auto given = given_registers().find({format, block, depth});
  if (given != given_registers().end()) return given->second;
  Registers places;
  const u32 slots = family == Family::gfx1100 ? depth : block * depth / wave_size;
  const u32 in_word = format == Number::i8 ? 4 : 2;
  for (u32 lane = 0; lane < wave_size; ++lane) {
    for (u32 slot = 0; slot < slots; ++slot) {
      if (is_nvidia) {
        const u32 along = slot % (slots / 2);
        places.a.emplace_back(lane / 4 + slot / (slots / 2) * 8,
                              (lane % 4 + along / in_word * 4) * in_word + along % in_word);
      } else {
        places.a.emplace_back(lane % block, (lane / block * slots + slot) % depth);
      }
    }
    for (u32 slot = 0; slot < block * block / wave_size; ++slot) {
      const u32 group = lane / block;
      const u32 row = is_nvidia                   ? lane / 4 + slot / 4 * 8
                      : family == Family::gfx1100 ? 2 * slot + group
                      : family == Family::gfx1201 ? 8 * group + slot
                                                  : 4 * group + slot % 4 + slot / 4 * 8;
      places.d.emplace_back(row, is_nvidia ? lane % 4 * 2 + slot % 2 + slot / 2 % 2 * 8 : lane % block);
    }
  }
  places.b = places.a;
  return places;
}

template <Number Format, u32 Block, u32 Depth>
struct Instruction {
  template <class T, class S>
  struct Operands {
    const T *a, *b;
    S* sums;

    static void gather(u32 (&matrix)[Block][Depth], const Registers::Places& places, void* const* lanes,
                       const T* Operands::* operand) {
      const std::size_t slots = places.size() / wave_size;
      bool seen[Block][Depth]{};
      for (std::size_t i = 0; i < places.size(); ++i) {
        const S value = widened((static_cast<Operands*>(lanes[i / slots])->*operand)[i % slots]);
        const auto [row, k] = places[i];
        if (std::exchange(seen[row][k], true) && matrix[row][k] != bits_at<u32>(&value)) {
          throw kernel_error("the two halves of a gfx11 wave hold different copies of an operand");
        }
        matrix[row][k] = bits_at<u32>(&value);
      }
    }

    static void multiply(void* const* lanes) {
      static const Registers places = registers_of(Format, Block, Depth);
      u32 left[Block][Depth]{};
      u32 right[Block][Depth]{};
      gather(left, places.a, lanes, &Operands::a);
      gather(right, places.b, lanes, &Operands::b);
      constexpr std::size_t slots = std::size_t{Block} * Block / wave_size;
      for (std::size_t i = 0; i < places.d.size(); ++i) {
        S& sum = static_cast<Operands*>(lanes[i / slots])->sums[i % slots];
        const auto [row, column] = places.d[i];
        for (u32 k = 0; k < Depth; ++k) sum = plain_dot<number_of<S>>(left[row][k], right[column][k], sum);
      }
    }
  };

  template <class T, class S>
  static void run(const T* a, const T* b, S* sums) {
    Operands<T, S> own{a, b, sums};
    Workgroup::current().meet(Operands<T, S>::multiply, &own);
  }
};

// NVIDIA loads whole tiles here, which needs aligned rows. The model leaves the load to the general code.
template <class Order, bool IsA, bool KContiguous, class T>
bool load_tiles(T* /*x*/, const T* memory, u32 ldm) {
  if constexpr (Order::Inner::extent * sizeof(T) >= 32) {
    check_alignment<16 / sizeof(T)>(memory);
    check_alignment<16 / sizeof(T)>(memory + ldm);
  }
  return false;
}

}  // namespace detail
GPUKEEL_WMMA_DETAIL_END
