// The terms are those of ITU-T T.81, annexes C and F.2.2.
#include "quick_huffman.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

#include <jpeglib.h>
// This one needs jpeglib.h first.
#include <jpegint.h>

namespace {

constexpr int kTableBits = 10;
constexpr int kLongestCode = 16;
constexpr int kLast = DCTSIZE2 - 1;
constexpr uint8_t kEndOfBlock = DCTSIZE2;
/// No block is longer, with what Bits reads ahead.
constexpr size_t kBlockBytes = DCTSIZE2 * 4 + 32;

/// Where the k-th coefficient goes. As in libjpeg, any past the last goes to the last.
constexpr auto kPlaces = [] {
  std::array<uint8_t, 2 * size_t{DCTSIZE2}> places{};
  places.fill(kLast);
  int k = 0;
  for (int diagonal = 0; diagonal < 2 * DCTSIZE - 1; ++diagonal) {
    for (int i = std::max(0, diagonal - DCTSIZE + 1); i <= std::min(diagonal, DCTSIZE - 1); ++i) {
      const int row = diagonal % 2 == 0 ? diagonal - i : i;
      places[k++] = row * DCTSIZE + diagonal - row;
    }
  }
  return places;
}();

/// A code with the bits of its value.
struct Symbol {
  uint8_t end = 0;   ///< In bits, from where the look-up began. 0 if it is not known.
  uint8_t step = 0;  ///< From the previous coefficient to this one.
  /// The value, less all the bits up to `end` as a number. It depends on only the first of the
  /// value's bits, so the rest need not be among those that were looked up.
  uint16_t bias = 0;

  JCOEF value(uint64_t bits) const { return static_cast<JCOEF>(bias + (bits >> (-end & 63))); }
};

/// Where there is no second symbol, it repeats the first with a step of 0.
struct Pair {
  Symbol first;
  Symbol second;
};

class Table {
 public:
  /// libjpeg has checked that the codes fit their lengths, and that a DC symbol is below 16.
  Table(const JHUFF_TBL& codes, bool is_dc) : codes_(codes), is_dc_(is_dc) {
    std::array<uint8_t, kSize> looked_at{};
    uint32_t code = 0;
    const UINT8* byte = codes.huffval;
    for (int length = 1; length < kTableBits; ++length, code *= 2) {
      for (int i = 0; i < codes.bits[length]; ++i, ++code, ++byte) {
        const int spare = kTableBits - length - 1;
        for (const uint32_t head : {2 * code, 2 * code + 1}) {
          const Symbol only = symbol(*byte, length, head);
          std::fill_n(&pairs_[head << spare], 1 << spare, alone(only));
          std::fill_n(&looked_at[head << spare], 1 << spare, std::min<int>(only.end, length + 1));
        }
      }
    }
    for (uint32_t index = 0; index < kSize && !is_dc; ++index) {
      Pair& pair = pairs_[index];
      const int used = pair.first.end;
      if (used == 0 || used >= kTableBits) continue;
      const uint32_t rest = (index << used) % kSize;
      Symbol next = pairs_[rest].first;
      if (next.end == 0 || used + looked_at[rest] > kTableBits) continue;
      next.bias -= index >> (kTableBits - used) << next.end;
      next.end += used;
      pair.second = next;
    }
  }

  /// Its first symbol has no end if the code is too long for the table.
  const Pair& look_up(uint64_t bits) const { return pairs_[bits >> (64 - kTableBits)]; }

  [[gnu::noinline]] Pair search(uint64_t bits) const {
    uint32_t first = 0;
    const UINT8* bytes = codes_.huffval;
    for (int length = 1; length <= kLongestCode; ++length) {
      const auto head = static_cast<uint32_t>(bits >> (63 - length));
      if (head / 2 - first < codes_.bits[length])
        return alone(symbol(bytes[head / 2 - first], length, head));
      first = 2 * (first + codes_.bits[length]);
      bytes += codes_.bits[length];
    }
    throw QuickHuffman::Declined();
  }

 private:
  static constexpr uint32_t kSize = 1 << kTableBits;

  static Pair alone(Symbol only) { return {only, {only.end, 0, only.bias}}; }

  /// `head` is the code and the bit after it, which is 0 for a negative value.
  Symbol symbol(int byte, int length, uint32_t head) const {
    const int size = byte % 16;
    const int run = byte / 16;
    const uint32_t negative = head % 2 == 0 ? (1 << size) - 1 : 0;
    const bool ends = !is_dc_ && size == 0 && run != 15;
    return {.end = static_cast<uint8_t>(length + size),
            .step = ends ? kEndOfBlock : static_cast<uint8_t>(run + 1),
            .bias = static_cast<uint16_t>(0 - (head / 2 << size) - negative)};
  }

  const JHUFF_TBL& codes_;
  bool is_dc_;
  std::array<Pair, kSize> pairs_{};
};

/// After `fill`, the highest 56 bits of `window` are the next of the stream. No pair takes more
/// than 31, so there are always enough for a look-up, which therefore need not wait for `fill`.
struct Bits {
  const uint8_t* next = nullptr;
  uint64_t window = 0;
  uint64_t count = 0;

  void fill() {
    uint64_t more = 0;
    std::memcpy(&more, next, sizeof(more));
    window |= (std::endian::native == std::endian::big ? more : __builtin_bswap64(more)) >> count;
    next += (63 - count) / 8;
    count |= 56;
  }
  void drop(uint8_t bits) {
    window <<= bits;
    count -= bits;
  }
};

/// The block comes zeroed. The end of a block is written as a last coefficient of 0.
inline void read_ac(Bits& bits, const Table& table, JCOEF* block) {
  Pair pair = table.look_up(bits.window);
  for (size_t k = 0; k < kLast;) {
    bits.fill();
    if (pair.first.end == 0) [[unlikely]]
      pair = table.search(bits.window);
    const JCOEF first = pair.first.value(bits.window);
    const JCOEF second = pair.second.value(bits.window);
    k += pair.first.step;
    if (k >= kLast) {
      block[kLast] = first;
      bits.drop(pair.first.end);
      return;
    }
    const size_t first_place = kPlaces[k];
    k += pair.second.step;
    const size_t second_place = kPlaces[k];
    bits.drop(pair.second.end);
    // Before the stores, since a processor may hold a load back until it knows where they go.
    pair = table.look_up(bits.window);
    block[first_place] = first;
    block[second_place] = second;
  }
}

inline JCOEF read_dc(Bits& bits, const Table& table) {
  Symbol symbol = table.look_up(bits.window).first;
  bits.fill();
  if (symbol.end == 0) symbol = table.search(bits.window).first;
  const JCOEF difference = symbol.value(bits.window);
  bits.drop(symbol.end);
  return difference;
}

/// The scan's bytes, without the 0 that follows each 0xFF. Leaves the source at the next marker.
std::vector<uint8_t> take_scan(jpeg_source_mgr& source) {
  const uint8_t* at = source.next_input_byte;
  const uint8_t* const end = at + source.bytes_in_buffer;
  std::vector<uint8_t> bytes;
  bytes.reserve(source.bytes_in_buffer + kBlockBytes);
  while (true) {
    const auto* mark = static_cast<const uint8_t*>(std::memchr(at, 0xFF, end - at));
    if (mark == nullptr || mark + 1 == end || mark[1] == 0xFF) throw QuickHuffman::Declined();
    if (mark[1] != 0) {
      bytes.insert(bytes.end(), at, mark);
      source.next_input_byte = mark;
      source.bytes_in_buffer = end - mark;
      return bytes;
    }
    bytes.insert(bytes.end(), at, mark + 1);
    at = mark + 2;
  }
}

}  // namespace

class QuickHuffman::Scan {
 public:
  explicit Scan(jpeg_decompress_struct& decoder)
      : bytes_(take_scan(*decoder.src)),
        size_(std::ssize(bytes_) * 8),
        units_left_(uint64_t{decoder.MCUs_per_row} * decoder.MCU_rows_in_scan) {
    bytes_.resize(bytes_.size() + kBlockBytes);
    bits_.next = bytes_.data();
    bits_.fill();
    for (int i = 0; i < decoder.blocks_in_MCU; ++i) {
      const int index = decoder.MCU_membership[i];
      const int dc = decoder.cur_comp_info[index]->dc_tbl_no;
      const int ac = decoder.cur_comp_info[index]->ac_tbl_no;
      if (!dc_[dc]) dc_[dc] = std::make_unique<Table>(*decoder.dc_huff_tbl_ptrs[dc], true);
      if (!ac_[ac]) ac_[ac] = std::make_unique<Table>(*decoder.ac_huff_tbl_ptrs[ac], false);
      blocks_.push_back({dc_[dc].get(), ac_[ac].get(), &last_dc_[index]});
    }
  }

  /// One minimum coded unit.
  void read(JBLOCKROW* blocks) {
    Bits bits = bits_;  // A local one stays in registers.
    int64_t unread = 0;
    for (const Block& kind : blocks_) {
      JCOEF* block = **blocks++;
      block[0] = *kind.last_dc = static_cast<JCOEF>(*kind.last_dc + read_dc(bits, *kind.dc));
      read_ac(bits, *kind.ac, block);
      unread = size_ - (bits.next - bytes_.data()) * 8 + static_cast<int64_t>(bits.count);
      if (unread < 0) throw Declined();
    }
    if (--units_left_ == 0 && unread >= 8) throw Declined();
    bits_ = bits;
  }

 private:
  struct Block {
    const Table* dc;
    const Table* ac;
    JCOEF* last_dc;
  };

  std::vector<uint8_t> bytes_;
  int64_t size_;  ///< In bits.
  uint64_t units_left_;
  Bits bits_;
  std::array<std::unique_ptr<Table>, NUM_HUFF_TBLS> dc_;
  std::array<std::unique_ptr<Table>, NUM_HUFF_TBLS> ac_;
  std::array<JCOEF, MAX_COMPS_IN_SCAN> last_dc_{};
  std::vector<Block> blocks_;
};

QuickHuffman::QuickHuffman(jpeg_decompress_struct& decoder) {
  if (decoder.arith_code != FALSE || decoder.restart_interval != 0 ||
      jpeg_has_multiple_scans(&decoder) != FALSE)
    return;
  scan_ = std::make_unique<Scan>(decoder);
  decoder.client_data = scan_.get();
  decoder.entropy->decode_mcu = [](j_decompress_ptr self, JBLOCKROW* blocks) -> boolean {
    static_cast<Scan*>(self->client_data)->read(blocks);
    return TRUE;
  };
}

QuickHuffman::~QuickHuffman() = default;
