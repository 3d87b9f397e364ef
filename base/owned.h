#pragma once

#include <memory>

namespace millrace {

template <auto Release>
struct Releaser {
  void operator()(auto* object) const { Release(object); }
};

// Owned holds a C library's object, and frees it with `Release`, as in Owned<BIO, BIO_free>.
template <typename T, auto Release>
using Owned = std::unique_ptr<T, Releaser<Release>>;

}  // namespace millrace
