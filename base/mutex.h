#pragma once

#include <mutex>

// These macros tell clang's thread-safety analysis which mutex protects what. The clang builds
// treat a violation as an error; other compilers ignore them.
#ifdef __clang__
#define MILLRACE_ANNOTATE(attribute) __attribute__((attribute))
#else
#define MILLRACE_ANNOTATE(attribute)
#endif

// On a member: it may be used only while `mutex` is held.
#define GUARDED_BY(mutex) MILLRACE_ANNOTATE(guarded_by(mutex))
// On a function or lambda: its caller must hold the mutexes.
#define REQUIRES(...) MILLRACE_ANNOTATE(requires_capability(__VA_ARGS__))
// On a mutex: a thread that needs both takes this one first.
#define ACQUIRED_BEFORE(...) MILLRACE_ANNOTATE(acquired_before(__VA_ARGS__))

namespace millrace {

// Mutex is a std::mutex that the analysis can follow. Take it with a MutexLock.
class MILLRACE_ANNOTATE(capability("mutex")) Mutex {
  friend class MutexLock;
  std::mutex mutex_;
};

// MutexLock holds a Mutex until the end of its scope. It can be passed to the waits of a
// std::condition_variable_any.
class MILLRACE_ANNOTATE(scoped_lockable) MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) MILLRACE_ANNOTATE(acquire_capability(mutex))
      : lock_(mutex.mutex_) {}
  ~MutexLock() MILLRACE_ANNOTATE(release_capability()) = default;

  void lock() MILLRACE_ANNOTATE(acquire_capability()) { lock_.lock(); }
  void unlock() MILLRACE_ANNOTATE(release_capability()) { lock_.unlock(); }

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace millrace
