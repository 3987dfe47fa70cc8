#include "pg/bridge/settings.h"

#include <climits>

#include "pg/bridge/configured_value.h"
#include "pg/bridge/error_boundary.h"
#include "pg/bridge/idle.h"
#include "pg/bridge/text.h"
#include "runtime/machine.h"
#include "runtime/memory_budget.h"
#include "runtime/thread_pool.h"

namespace pgc::pg {
namespace {

constexpr size_t kKilobyte = 1024;

int cpu_count = 1;
int thread_count = 0;
int progress_ms = 0;
int max_memory_kb = 0;
int max_server_memory_kb = 0;

// Without this flag PostgreSQL discards a configured value if the library loads inside a parallel plan.
constexpr int kSettingFlags = GUC_ALLOW_IN_PARALLEL;

void define_memory_limit(const char* name, const char* description, int* kilobytes, int default_kilobytes,
                         GucIntAssignHook assign) {
  const bool had_placeholder = GetConfigOption(name, true, false) != nullptr;
  DefineCustomIntVariable(name, description, nullptr, kilobytes, default_kilobytes, kKilobyte, INT_MAX,
                          PGC_SUSET, kSettingFlags | GUC_UNIT_KB, nullptr, assign, nullptr);
  if (had_placeholder && *kilobytes == default_kilobytes) apply_configured_value(name);
}

// The prefix is not reserved, because that deletes a user's own cluster.* settings.
void define_settings(size_t memory_bytes) {
  const auto get_memory_fraction_kb = [&](size_t divisor) {
    return static_cast<int>(
        std::clamp<size_t>(memory_bytes / divisor / kKilobyte / kKilobyte, 1, INT_MAX / kKilobyte) *
        kKilobyte);
  };
  DefineCustomIntVariable("cluster.threads", "Sets the maximum number of threads per clustering call.",
                          "The number of available CPUs is an upper bound.", &thread_count,
                          std::min(cpu_count, 4), 1, 1024, PGC_USERSET, kSettingFlags, nullptr, nullptr,
                          nullptr);
  DefineCustomIntVariable("cluster.progress", "Sets the time between progress notices.",
                          "0 disables progress notices.", &progress_ms, 10'000, 0, INT_MAX, PGC_USERSET,
                          kSettingFlags | GUC_UNIT_MS, nullptr, nullptr, nullptr);
  define_memory_limit("cluster.max_memory", "Sets the maximum memory for clustering in one statement.",
                      &max_memory_kb, get_memory_fraction_kb(4),
                      [](int kb, void*) { budget::set_statement_limit(kb * kKilobyte); });
  define_memory_limit("cluster.max_server_memory",
                      "Sets the maximum total memory for clustering in all sessions.", &max_server_memory_kb,
                      get_memory_fraction_kb(2),
                      [](int kb, void*) { budget::set_server_limit(kb * kKilobyte); });
}

void load_module() {
  if (!initialize_thread_locals()) throw std::bad_alloc();
  cpu_count = static_cast<int>(machine::get_cpu_count());
  const size_t memory_bytes = machine::get_memory_bytes();
  call_postgres([&] { define_settings(memory_bytes); });
  install_idle_hook();
  set_host_callbacks({
      // Every kind of interrupt, not only a cancel: DROP DATABASE waits for all backends to answer one.
      .is_interrupt_pending = [] { return InterruptPending != 0; },
      .handle_interrupt = [] { call_postgres([] { CHECK_FOR_INTERRUPTS(); }); },
      .report_progress =
          [](const char* phase, double progress) {
            send_notice(
                {concat("clustering: ", phase, ", ", static_cast<int>(100 * progress), "% done"), {}, {}});
          },
  });
}

}  // namespace

ExecutionContext create_execution_context() {
  return ExecutionContext(std::min(thread_count, cpu_count), progress_ms);
}

void send_notices(const NoticeCollector& collector) {
  for (const Message& notice : collector.build_notices()) send_notice(notice);
}

}  // namespace pgc::pg

extern "C" {
PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier): PostgreSQL requires this name.
PGDLLEXPORT void _PG_init() { pgc::pg::call_from_postgres(pgc::pg::load_module); }
}
