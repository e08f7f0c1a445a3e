// Owning arrays that stay off the heap while they are small: a tiny solve takes less time than a
// dozen allocations.
#pragma once

#include <algorithm>
#include <cstring>
#include <new>
#include <numeric>
#include <type_traits>

#include "support/view.hpp"

namespace fastwls {

inline constexpr struct Uninitialized {
} uninitialized;

// Returns a * b, or throws std::bad_alloc if no array could be that long.
inline Index area(Index a, Index b) {
  Index product;
  if (__builtin_mul_overflow(a, b, &product) || product > Index{1} << 56) throw std::bad_alloc();
  return product;
}

template <class T, Index Local = 32>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() {}
  Buffer(Index size, Uninitialized) : data_(size > Local ? new T[size] : local_), size_(size) {}
  explicit Buffer(Index size) : Buffer(size, uninitialized) { std::memset(data_, 0, size * sizeof(T)); }
  Buffer(const T* values, Index size) : Buffer(size, uninitialized) { std::copy_n(values, size, data_); }
  Buffer(const Buffer& other) : Buffer(other.data_, other.size_) {}
  Buffer(Buffer&& other) noexcept { take(other); }
  Buffer& operator=(const Buffer& other) { return *this = Buffer(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    release();
    take(other);
    return *this;
  }
  ~Buffer() { release(); }

  Index size() const { return size_; }
  void shrink(Index size) { size_ = size; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T& operator[](Index i) { return data_[i]; }
  const T& operator[](Index i) const { return data_[i]; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }

 private:
  void release() {
    if (data_ != local_) delete[] data_;
  }
  void take(Buffer& other) {
    size_ = other.size_;
    data_ = other.data_ == other.local_ ? local_ : other.data_;
    if (data_ == local_) std::memcpy(local_, other.local_, std::min(size_, Local) * sizeof(T));
    other.data_ = other.local_;
    other.size_ = 0;
  }

  T* data_ = local_;
  Index size_ = 0;
  T local_[Local];
};

using Vector = Buffer<double>;
using Indices = Buffer<Index>;

inline Indices sequence(Index first, Index count) {
  Indices values(count, uninitialized);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// Row-major and dense.
class Matrix {
 public:
  Matrix() {}
  Matrix(Index rows, Index columns) : rows_(rows), columns_(columns), values_(area(rows, columns)) {}
  Matrix(Index rows, Index columns, Uninitialized)
      : rows_(rows), columns_(columns), values_(area(rows, columns), uninitialized) {}

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  double* data() { return values_.data(); }
  const double* data() const { return values_.data(); }
  double* operator[](Index row) { return data() + row * columns_; }
  const double* operator[](Index row) const { return data() + row * columns_; }

 private:
  Index rows_ = 0, columns_ = 0;
  Buffer<double, 128> values_;
};

// Uninitialised doubles that start on a cache line.
class Workspace {
 public:
  explicit Workspace(Index doubles) : lines_(ceil_div(doubles, 8), uninitialized) {}
  double* data() { return reinterpret_cast<double*>(lines_.data()); }

 private:
  struct alignas(64) Line {
    double values[8];
  };
  Buffer<Line, 256> lines_;
};

}  // namespace fastwls
