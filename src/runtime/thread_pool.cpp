#include "runtime/thread_pool.h"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "runtime/interrupt.h"
#include "runtime/memory_budget.h"

namespace pgc {
namespace {

// Unwinds a worker after another thread has failed in the same batch.
struct TaskCanceled {};

// Spins for at most 100 microseconds: the interval between batches is usually much shorter than a thread's
// wake-up latency.
template <class Condition>
void spin_until(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!condition() && std::chrono::steady_clock::now() < deadline) {
  }
}

}  // namespace

bool initialize_thread_locals() noexcept {
  // After free(), `probe` stays in the thread's malloc arena and covers the two small allocations below.
  void* volatile probe = std::malloc(size_t{16} << 10);
  if (probe == nullptr) return false;
  std::free(probe);
  // Allocates the thread-local storage of this library and the C++ runtime's exception state.
  static thread_local volatile int exception_count;
  exception_count = std::uncaught_exceptions();
  return exception_count >= 0;
}

ThreadPool::ThreadPool(size_t worker_count, void (*on_start)(ThreadPool*)) {
  workers_.reserve(worker_count);
  // Threads inherit the signal mask, and PostgreSQL's signal handlers must run on the main thread.
  sigset_t all_signals;
  sigset_t previous_mask;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
  try {
    while (workers_.size() < worker_count) {
      workers_.emplace_back([this, on_start] {
        if (!initialize_thread_locals()) return;
        on_start(this);
        run_worker_loop();
      });
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // No result depends on the thread count, so continue with the threads that started.
  }
  pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    is_shutdown_ = true;
    ++generation_;
  }
  worker_condition_.notify_all();
  workers_.clear();
}

void ThreadPool::run_batch(size_t task_count, void (*task)(const void*, size_t), const void* closure) {
  {
    const std::lock_guard lock(mutex_);
    task_ = task;
    closure_ = closure;
    task_count_ = task_count;
    next_task_index_ = 0;
    has_failed_ = false;
    is_batch_open_ = true;
    ++generation_;
  }
  worker_condition_.notify_all();
  run_pending_tasks();
  wait_for_workers();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::wait_for_workers() {
  const auto is_idle = [&] { return active_count_ == 0; };
  spin_until(is_idle);
  std::unique_lock lock(mutex_);
  is_batch_open_ = false;
  while (!main_condition_.wait_for(lock, std::chrono::milliseconds(2), is_idle)) {
    lock.unlock();
    try {
      if (!has_failed_) check_for_interrupts();
    } catch (...) {
      record_error(std::current_exception());
    }
    lock.lock();
  }
}

void ThreadPool::run_worker_loop() {
  for (uint64_t seen_generation = 0;;) {
    const auto has_new_generation = [&] { return generation_ != seen_generation; };
    spin_until(has_new_generation);
    std::unique_lock lock(mutex_);
    worker_condition_.wait(lock, has_new_generation);
    if (is_shutdown_) return;
    seen_generation = generation_;
    if (!is_batch_open_) continue;

    ++active_count_;
    lock.unlock();
    run_pending_tasks();
    lock.lock();
    --active_count_;
    lock.unlock();
    main_condition_.notify_one();
  }
}

void ThreadPool::run_pending_tasks() {
  const budget::ThreadLocalQuota quota;
  try {
    for (size_t i = next_task_index_++; i < task_count_ && !has_failed_; i = next_task_index_++) {
      check_for_interrupts();
      task_(closure_, i);
    }
  } catch (const TaskCanceled&) {  // NOLINT(bugprone-empty-catch)
    // The error that canceled the batch is already in `error_`.
  } catch (...) {
    record_error(std::current_exception());
  }
}

void ThreadPool::record_error(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  // A host error, such as a query cancellation, takes precedence over a task's error, because the host has
  // already acted on it.
  if (!error_ || std::this_thread::get_id() == main_thread_) error_ = std::move(error);
  has_failed_ = true;
}

void ThreadPool::check_worker_interrupts() {
  if (is_paused_) {
    std::unique_lock lock(mutex_);
    ++parked_count_;
    main_condition_.notify_one();
    worker_condition_.wait(lock, [&] { return !is_paused_; });
    --parked_count_;
  }
  if (has_failed_) throw TaskCanceled();
}

ThreadPool::PauseGuard::PauseGuard(ThreadPool* pool) : pool_(pool) {
  if (pool_ == nullptr) return;
  std::unique_lock lock(pool_->mutex_);
  pool_->is_paused_ = true;
  pool_->main_condition_.wait(lock, [&] { return pool_->parked_count_ == pool_->active_count_; });
}

ThreadPool::PauseGuard::~PauseGuard() {
  if (pool_ == nullptr) return;
  {
    const std::lock_guard lock(pool_->mutex_);
    pool_->is_paused_ = false;
  }
  pool_->worker_condition_.notify_all();
}

}  // namespace pgc
