#include "runtime/execution_context.h"

#include <algorithm>
#include <chrono>

#include "runtime/interrupt.h"
#include "runtime/thread_pool.h"

namespace pgc {
namespace {

HostCallbacks host_callbacks;
// Main thread only, except for the thread-local variables below.
ExecutionContext* current_context = nullptr;
thread_local ThreadPool* worker_pool = nullptr;
thread_local bool is_inside_task = false;

int64_t get_monotonic_ms() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

class TaskScope {
 public:
  TaskScope() { is_inside_task = true; }
  TaskScope(const TaskScope&) = delete;
  TaskScope& operator=(const TaskScope&) = delete;
  ~TaskScope() { is_inside_task = false; }
};

}  // namespace

void set_host_callbacks(const HostCallbacks& callbacks) { host_callbacks = callbacks; }

ExecutionContext::ExecutionContext(size_t thread_count, int64_t progress_interval_ms)
    : parent_(current_context),
      thread_count_(thread_count),
      progress_interval_ms_(progress_interval_ms),
      last_report_ms_(get_monotonic_ms()) {
  current_context = this;
}

ExecutionContext::~ExecutionContext() { current_context = parent_; }

bool ExecutionContext::is_progress_due() const {
  return progress_interval_ms_ > 0 && phase_ != nullptr && host_callbacks.report_progress != nullptr &&
         get_monotonic_ms() - last_report_ms_ >= progress_interval_ms_;
}

void ExecutionContext::report_progress() {
  host_callbacks.report_progress(phase_->name_, phase_->progress_);
  last_report_ms_ = get_monotonic_ms();
}

ProgressPhase::ProgressPhase(const char* name)
    : context_(is_inside_task ? nullptr : current_context), name_(name) {
  if (context_ == nullptr) return;
  parent_ = context_->phase_;
  context_->phase_ = this;
}

ProgressPhase::~ProgressPhase() {
  if (context_ != nullptr) context_->phase_ = parent_;
}

void ProgressPhase::set_progress(double progress) {
  // 100% is never reported: the estimated total may be too low, and the phase has not ended.
  if (progress > progress_.load(std::memory_order_relaxed))
    progress_.store(std::min(progress, 0.99), std::memory_order_relaxed);
}

void check_for_interrupts() {
  if (worker_pool != nullptr) {
    worker_pool->check_worker_interrupts();
    return;
  }
  ExecutionContext* context = current_context;
  const bool is_interrupted =
      host_callbacks.is_interrupt_pending != nullptr && host_callbacks.is_interrupt_pending();
  const bool should_report = context != nullptr && context->is_progress_due();
  if (!is_interrupted && !should_report) return;

  const ThreadPool::PauseGuard pause(context != nullptr ? context->pool_.get() : nullptr);
  if (is_interrupted) host_callbacks.handle_interrupt();
  if (should_report) context->report_progress();
}

void run_tasks(size_t task_count, void (*task)(const void*, size_t), const void* closure) {
  if (task_count == 1) {
    task(closure, 0);
    return;
  }
  const auto run_serially = [&] {
    for (size_t i = 0; i < task_count; ++i) {
      check_for_interrupts();
      task(closure, i);
    }
  };
  if (is_inside_task) {
    run_serially();
    return;
  }

  const TaskScope task_scope;
  ExecutionContext* context = current_context;
  if (context == nullptr || context->thread_count_ <= 1 || task_count == 0) {
    run_serially();
    return;
  }
  if (!context->pool_) {
    context->pool_ = std::make_unique<ThreadPool>(context->thread_count_ - 1, [](ThreadPool* pool) {
      worker_pool = pool;
      is_inside_task = true;
    });
  }
  context->pool_->run_batch(task_count, task, closure);
}

}  // namespace pgc
