#include "host/ops/tensor_heap.hpp"

#include <cstring>
#include <random>

#include <gtest/gtest.h>

namespace toolkit::test {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

TEST(TensorHeaps, NeighbouringGapsHoldOneLargerBlock) {
  TensorHeap heap(64 * kMebibyte);
  std::array<void*, 4> blocks{};
  for (void*& block : blocks) block = heap.allocate(10 * kMebibyte);
  EXPECT_EQ(heap.allocate(30 * kMebibyte), nullptr);
  for (const int i : {0, 2, 1}) EXPECT_TRUE(heap.release(blocks[i]));
  EXPECT_EQ(heap.allocate(30 * kMebibyte), blocks[0]);
  EXPECT_EQ(heap.used_bytes() / kMebibyte, 40);
}

TEST(TensorHeaps, WhatIsTooLargeOrFromElsewhereIsLeftToMalloc) {
  TensorHeap heap(32 * kMebibyte);
  EXPECT_EQ(heap.allocate(33 * kMebibyte), nullptr);
  EXPECT_EQ(heap.allocate(INT64_MAX), nullptr);
  EXPECT_FALSE(heap.release(&heap));
  EXPECT_FALSE(heap.release(nullptr));
  EXPECT_EQ(TensorHeap(int64_t{1} << 60).allocate(kMebibyte), nullptr);
}

TEST(TensorHeaps, BlocksAreAlignedAndNeverOverlap) {
  TensorHeap heap(32 * kMebibyte);
  std::array<std::span<uint8_t>, 40> blocks;
  std::mt19937 random(1);
  for (int turn = 0; turn < 2000; ++turn) {
    const auto mark = static_cast<uint8_t>(random() % blocks.size());
    std::span<uint8_t>& block = blocks[mark];
    ASSERT_EQ(std::ranges::count(block, mark), std::ssize(block));
    heap.release(block.data());
    const auto size = static_cast<uint16_t>(random() % 9000 + 1);
    block = {static_cast<uint8_t*>(heap.allocate(size)), size};
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block.data()) % 64, 0);
    std::memset(block.data(), mark, size);
  }
  for (const std::span<uint8_t> block : blocks) heap.release(block.data());
  EXPECT_EQ(heap.used_bytes(), 0);
  EXPECT_NE(heap.allocate(31 * kMebibyte), nullptr);
}

}  // namespace
}  // namespace toolkit::test
