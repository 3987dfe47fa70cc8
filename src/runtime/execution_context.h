// The worker threads, interrupt handling and progress reporting of one call from the host.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace pgc {

// Callbacks into the host program. Called on the main thread only.
struct HostCallbacks {
  bool (*is_interrupt_pending)() = nullptr;
  // These two run while every worker is parked. They may throw or terminate the process.
  void (*handle_interrupt)() = nullptr;
  void (*report_progress)(const char* phase, double progress) = nullptr;
};

void set_host_callbacks(const HostCallbacks& callbacks);

class ThreadPool;

// Provides the threads for parallel loops in its scope. They start on first use and are joined by the
// destructor.
class ExecutionContext {
 public:
  // A `progress_interval_ms` of 0 reports no progress.
  explicit ExecutionContext(size_t thread_count, int64_t progress_interval_ms = 0);
  ExecutionContext(const ExecutionContext&) = delete;
  ExecutionContext& operator=(const ExecutionContext&) = delete;
  ~ExecutionContext();

 private:
  friend class ProgressPhase;
  friend void check_for_interrupts();
  friend void run_tasks(size_t task_count, void (*task)(const void*, size_t), const void* closure);

  bool is_progress_due() const;
  void report_progress();

  ExecutionContext* parent_;  // Contexts nest when a source query calls a clustering function.
  std::unique_ptr<ThreadPool> pool_;
  size_t thread_count_;
  // Integers, because <chrono> would add a second to the compilation of nearly every file.
  int64_t progress_interval_ms_;
  int64_t last_report_ms_;
  class ProgressPhase* phase_ = nullptr;
};

// Names the current phase in progress reports. Inside a parallel task it has no effect, and the enclosing
// phase is reported.
class ProgressPhase {
 public:
  explicit ProgressPhase(const char* name);
  ProgressPhase(const ProgressPhase&) = delete;
  ProgressPhase& operator=(const ProgressPhase&) = delete;
  ~ProgressPhase();

  // `progress` is in [0, 1]; the reported value never decreases. Callable from any thread.
  void set_progress(double progress);

 private:
  friend class ExecutionContext;

  ExecutionContext* context_;
  ProgressPhase* parent_ = nullptr;
  const char* name_;
  std::atomic<double> progress_{0};
};

// Runs task(closure, i) for i in [0, task_count), in any order. See parallel.h for the typed wrappers.
void run_tasks(size_t task_count, void (*task)(const void*, size_t), const void* closure);

}  // namespace pgc
