// Memory accounting. Every allocation that grows with the input is reserved here first, because an
// out-of-memory kill restarts every session on the server.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

namespace pgc {
namespace budget {

void set_statement_limit(size_t bytes);
void set_server_limit(size_t bytes);
// Moves this process's reserved bytes to `server_counter`, the server-wide total. Null detaches the process.
void attach_shared_counter(std::atomic<int64_t>* server_counter);

size_t get_statement_limit();
size_t get_reserved_bytes();
// Whether reserve_bytes(bytes) would succeed now.
bool can_reserve(size_t bytes);
// Throws unless `bytes` can be reserved, so that an operation fails at its start and reports its total
// requirement.
void require_available(size_t bytes, const std::string& detail = {});

void reserve_bytes(size_t bytes);
void release_bytes(size_t bytes) noexcept;

// Within this scope, small reservations reuse bytes that the same thread released, which avoids contention on
// the atomic counters.
class ThreadLocalQuota {
 public:
  ThreadLocalQuota();
  ThreadLocalQuota(const ThreadLocalQuota&) = delete;
  ThreadLocalQuota& operator=(const ThreadLocalQuota&) = delete;
  ~ThreadLocalQuota();
};

// "640 kB", "12 MB". Rounds up, so that the result is sufficient as the value of a setting.
std::string format_bytes(size_t bytes);

}  // namespace budget

// RAII reservation for memory that a library or PostgreSQL allocates.
class MemoryReservation {
 public:
  MemoryReservation() = default;
  explicit MemoryReservation(size_t bytes) { add_bytes(bytes); }
  MemoryReservation(const MemoryReservation& other) : MemoryReservation(other.bytes_) {}
  MemoryReservation(MemoryReservation&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryReservation& operator=(MemoryReservation other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MemoryReservation() { budget::release_bytes(bytes_); }

  void add_bytes(size_t bytes) {
    budget::reserve_bytes(bytes);
    bytes_ += bytes;
  }
  void merge_from(MemoryReservation other) { bytes_ += std::exchange(other.bytes_, 0); }
  size_t get_bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

}  // namespace pgc
