#include "runtime/buffer.h"

#include <malloc.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

#include "runtime/memory_budget.h"

namespace pgc {
namespace {

constexpr size_t kVectorBytes = 64;
constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr size_t kInitialMmapThreshold = size_t{128} << 10;

// Large blocks use mmap: they return to the operating system when freed, and huge pages reduce page faults.
bool is_mapped(size_t bytes) { return bytes >= 2 * kHugePageBytes; }

size_t round_up_size(size_t bytes) {
  const size_t alignment = is_mapped(bytes) ? kHugePageBytes : kVectorBytes;
  return (bytes + alignment - 1) / alignment * alignment;
}

// With its initial thresholds, glibc returns freed blocks to the kernel, and each statement faults them in
// again. Freeing a larger block raises the mmap threshold to its size and the trim threshold to twice that,
// as any query does that frees a full-size block of a memory context. Unlike mallopt(), this keeps thresholds
// that the administrator has set.
void raise_malloc_thresholds() {
  constexpr size_t kThresholdBytes = size_t{8} << 20;
  static std::atomic_flag is_raised;
  if (is_raised.test() || is_raised.test_and_set()) return;
  void* volatile block = std::malloc(kThresholdBytes);
  std::free(block);
}

// A buffer that has grown from the heap into a mapping leaves its earlier blocks resident. Once it is large,
// they cost less to fault in again than they add to the peak.
void trim_heap_after_growth([[maybe_unused]] size_t old_bytes, [[maybe_unused]] size_t new_bytes) {
#ifdef __GLIBC__
  constexpr size_t kMinBytes = size_t{16} << 20;
  if (old_bytes < kMinBytes && new_bytes >= kMinBytes) malloc_trim(0);
#endif
}

void* allocate_aligned(size_t bytes) {
  if (!is_mapped(bytes)) {
    if (bytes >= kInitialMmapThreshold) raise_malloc_thresholds();
    // aligned_alloc is several times slower than malloc. The byte before the data stores `offset`.
    auto* block = static_cast<unsigned char*>(std::malloc(bytes + kVectorBytes));
    if (block == nullptr) return nullptr;
    const size_t offset = kVectorBytes - reinterpret_cast<uintptr_t>(block) % kVectorBytes;
    block[offset - 1] = offset;
    return block + offset;
  }
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

}  // namespace

Allocation::~Allocation() {
  if (is_mapped(bytes_)) {
    munmap(data_, bytes_);
  } else if (auto* data = static_cast<unsigned char*>(data_)) {
    std::free(data - data[-1]);
  }
  budget::release_bytes(bytes_);
}

void Allocation::resize(size_t bytes, size_t preserved_bytes) {
  bytes = round_up_size(bytes);
  if (bytes == bytes_) return;

  if (is_mapped(bytes) && is_mapped(bytes_)) {
    const size_t growth = bytes > bytes_ ? bytes - bytes_ : 0;
    budget::reserve_bytes(growth);
    void* remapped = mremap(data_, bytes_, bytes, MREMAP_MAYMOVE);
    if (remapped == MAP_FAILED) {
      budget::release_bytes(growth);
      throw std::bad_alloc();
    }
    budget::release_bytes(bytes_ + growth - bytes);
    trim_heap_after_growth(bytes_, bytes);
    data_ = remapped;
    bytes_ = bytes;
    return;
  }

  Allocation replacement;
  if (bytes > 0) {
    budget::reserve_bytes(bytes);
    replacement.data_ = allocate_aligned(bytes);
    if (replacement.data_ == nullptr) {
      budget::release_bytes(bytes);
      throw std::bad_alloc();
    }
    replacement.bytes_ = bytes;
    if (preserved_bytes > 0) std::memcpy(replacement.data_, data_, preserved_bytes);
  }
  swap(replacement);
}

}  // namespace pgc
