#include "runtime/memory_budget.h"

#include <algorithm>
#include <limits>

#include "runtime/error.h"
#include "runtime/statement_budget.h"

namespace pgc::budget {
namespace {

constexpr size_t kUnlimited = std::numeric_limits<int64_t>::max() / 2;

// A process runs one statement at a time, so `process_bytes` is its contribution to the statement's total,
// including open cursors.
std::atomic<int64_t> process_bytes{0};
std::atomic<int64_t>* server_counter = nullptr;
std::atomic<int64_t>* statement_counter = nullptr;
size_t statement_limit = kUnlimited;
size_t server_limit = kUnlimited;

// `quota_bytes` were released by this thread but are still included in the counters.
constexpr size_t kMaxQuotaBytes = size_t{1} << 20;
thread_local size_t quota_bytes = 0;
thread_local bool has_quota = false;

size_t get_other_session_bytes() {
  const int64_t other_bytes =
      server_counter != nullptr ? server_counter->load() - static_cast<int64_t>(get_statement_bytes()) : 0;
  return other_bytes > 0 ? other_bytes : 0;
}

[[noreturn]] void throw_out_of_memory(size_t required_bytes, std::string_view qualifier,
                                      const std::string& detail) {
  if (required_bytes > statement_limit) {
    throw Error(ErrorCode::out_of_memory,
                concat("clustering needs ", qualifier, " ", format_bytes(required_bytes),
                       " of memory, but cluster.max_memory is ", format_bytes(statement_limit)),
                "Use cluster.fit_from, cluster.assign or cluster.refresh with k-means, a fuzzy method or EM "
                "and without \"group_by\". Alternatively, fit on a sample and apply the model with "
                "cluster.assign or cluster.predict, or have a superuser increase cluster.max_memory.",
                detail);
  }
  throw Error(
      ErrorCode::out_of_memory,
      concat("clustering needs ", qualifier, " ", format_bytes(required_bytes),
             " of memory, but cluster.max_server_memory is ", format_bytes(server_limit),
             " and other sessions hold ", format_bytes(get_other_session_bytes())),
      "Retry when the other sessions have finished, or have a superuser increase cluster.max_server_memory.",
      detail);
}

void rebind_counter(std::atomic<int64_t>*& counter, std::atomic<int64_t>* new_counter) {
  if (counter != nullptr) *counter -= process_bytes;
  counter = new_counter;
  if (counter != nullptr) *counter += process_bytes;
}

}  // namespace

void set_statement_limit(size_t bytes) { statement_limit = bytes; }
void set_server_limit(size_t bytes) { server_limit = bytes; }

void attach_shared_counter(std::atomic<int64_t>* counter) { rebind_counter(server_counter, counter); }
void set_statement_counter(std::atomic<int64_t>* counter) { rebind_counter(statement_counter, counter); }

size_t get_statement_bytes() { return statement_counter != nullptr ? *statement_counter : process_bytes; }
size_t get_statement_limit() { return statement_limit; }
size_t get_reserved_bytes() { return process_bytes; }

bool can_reserve(size_t bytes) {
  const size_t total = get_statement_bytes() + bytes;
  return bytes <= statement_limit && total <= statement_limit &&
         total + get_other_session_bytes() <= server_limit;
}

void require_available(size_t bytes, const std::string& detail) {
  if (!can_reserve(bytes)) throw_out_of_memory(get_statement_bytes() + bytes, "about", detail);
}

ThreadLocalQuota::ThreadLocalQuota() { has_quota = true; }

ThreadLocalQuota::~ThreadLocalQuota() {
  has_quota = false;
  release_bytes(std::exchange(quota_bytes, 0));
}

void reserve_bytes(size_t bytes) {
  if (bytes <= quota_bytes) {
    quota_bytes -= bytes;
    return;
  }
  if (bytes > statement_limit) throw_out_of_memory(get_statement_bytes() + bytes, "at least", {});
  const auto delta = static_cast<int64_t>(bytes);
  const size_t process_total = process_bytes += delta;
  const size_t statement_total = statement_counter != nullptr ? (*statement_counter += delta) : process_total;
  const size_t server_total = server_counter != nullptr ? (*server_counter += delta) : statement_total;
  if (statement_total > statement_limit || server_total > server_limit) {
    release_bytes(bytes);
    throw_out_of_memory(statement_total, "at least", {});
  }
}

void release_bytes(size_t bytes) noexcept {
  if (bytes == 0) return;
  if (has_quota && quota_bytes + bytes <= std::min(kMaxQuotaBytes, statement_limit / 256)) {
    quota_bytes += bytes;
    return;
  }
  process_bytes -= static_cast<int64_t>(bytes);
  if (statement_counter != nullptr) *statement_counter -= static_cast<int64_t>(bytes);
  if (server_counter != nullptr) *server_counter -= static_cast<int64_t>(bytes);
}

std::string format_bytes(size_t bytes) {
  constexpr size_t kKibibyte = 1024;
  constexpr size_t kMebibyte = kKibibyte * kKibibyte;
  return bytes < kMebibyte ? concat((bytes + kKibibyte - 1) / kKibibyte, " kB")
                           : concat((bytes + kMebibyte - 1) / kMebibyte, " MB");
}

}  // namespace pgc::budget
