#pragma once

#include <memory>
#include <new>

namespace millrace {

template <auto Release>
struct Releaser {
  void operator()(auto* object) const { Release(object); }
};

// Owned holds a C library's object, and frees it with `Release`, as in Owned<BIO, BIO_free>.
template <typename T, auto Release>
using Owned = std::unique_ptr<T, Releaser<Release>>;

// Takes over what a C library has just allocated. Throws std::bad_alloc if that is null.
template <auto Release, typename T>
Owned<T, Release> Own(T* object) {
  if (object == nullptr) throw std::bad_alloc();
  return Owned<T, Release>(object);
}

}  // namespace millrace
