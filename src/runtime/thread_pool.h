// Fork-join thread pool of one ExecutionContext. Use it through parallel.h.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace pgc {

// The thread-local variables of a dynamically loaded library are allocated on first use, and glibc aborts if
// that fails. Each thread therefore calls this first. Returns false if out of memory.
bool initialize_thread_locals() noexcept;

class ThreadPool {
 public:
  // Starts up to `worker_count` threads, as the system allows. Each first calls `on_start`.
  ThreadPool(size_t worker_count, void (*on_start)(ThreadPool*));
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Runs task(closure, i) for i in [0, task_count), on the calling thread too. No worker is inside a task
  // when this returns or throws.
  void run_batch(size_t task_count, void (*task)(const void*, size_t), const void* closure);
  void check_worker_interrupts();

  // Parks every worker at its next interrupt check. A FATAL error frees memory without unwinding, so no task
  // may run while the main thread calls PostgreSQL.
  class PauseGuard {
   public:
    explicit PauseGuard(ThreadPool* pool);
    PauseGuard(const PauseGuard&) = delete;
    PauseGuard& operator=(const PauseGuard&) = delete;
    ~PauseGuard();

   private:
    ThreadPool* pool_;
  };

 private:
  void run_worker_loop();
  void run_pending_tasks();
  void record_error(std::exception_ptr error);
  void wait_for_workers();

  std::mutex mutex_;
  std::condition_variable worker_condition_;
  std::condition_variable main_condition_;

  void (*task_)(const void*, size_t) = nullptr;
  const void* closure_ = nullptr;
  size_t task_count_ = 0;
  std::atomic<size_t> next_task_index_{0};

  // Written under `mutex_`; atomic so that a spinning thread can read them without the lock.
  std::atomic<uint64_t> generation_{0};
  std::atomic<size_t> active_count_{0};
  std::atomic<bool> is_paused_{false};
  std::atomic<bool> has_failed_{false};
  size_t parked_count_ = 0;
  bool is_batch_open_ = false;
  bool is_shutdown_ = false;
  std::exception_ptr error_;

  std::thread::id main_thread_ = std::this_thread::get_id();
  std::vector<std::jthread> workers_;
};

}  // namespace pgc
