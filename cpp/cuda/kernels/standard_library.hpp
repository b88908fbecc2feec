// NVRTC has no standard library. This is as much of one as the kernels' headers need.
#pragma once

#define INT64_MAX 0x7FFFFFFFFFFFFFFFLL
#define INT64_MIN (-INT64_MAX - 1)
#define UINT32_MAX 0xFFFFFFFFU

namespace std {
inline namespace for_kernels {

using uint8_t = unsigned char;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long long;
using uint64_t = unsigned long long;
using size_t = decltype(sizeof 0);

template <class To, class From>
To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// NVRTC 12.0 has no constant expression for these values.
struct DoubleBits {
  uint64_t bits;
  operator double() const { return bit_cast<double>(bits); }
};

template <class T>
struct numeric_limits {
  static constexpr DoubleBits infinity() { return {0x7FF0000000000000}; }
  static constexpr DoubleBits quiet_NaN() { return {0x7FF8000000000000}; }
};

// As in the standard, these two give the first argument unless the second is beyond it.
template <class T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}

inline double abs(double x) { return fabs(x); }
inline double sqrt(double x) { return ::sqrt(x); }
inline float sqrt(float x) { return sqrtf(x); }

template <class T>
void swap(T& a, T& b) {
  const T first = a;
  a = b;
  b = first;
}

template <class T, class Value>
void fill_n(T* first, size_t n, Value value) {
  for (size_t i = 0; i < n; ++i) first[i] = value;
}

template <class T, size_t kSize>
struct array {
  constexpr T operator[](size_t i) const { return items[i]; }
  T items[kSize > 0 ? kSize : 1];
};

struct string_view {
  constexpr string_view(const char*) {}
};

template <class From, class To>
concept convertible_to = requires(From from) { To(from); };

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class A>
inline constexpr bool is_same_v<A, A> = true;
template <class A, class B>
concept same_as = is_same_v<A, B>;

template <class T>
inline constexpr bool is_trivially_copyable_v = __is_trivially_copyable(T);

// The rest is only declared. The headers name it in functions that run on the host alone.

template <class... Types>
class variant;
template <class Signature>
class function;

template <class T>
struct span {
  template <class Container>
  span(Container&);
  T* begin() const;
  T* end() const;
  size_t size() const;
};

template <class T>
struct vector {
  explicit vector(size_t = 0);
  T& operator[](size_t) const;
  size_t size() const;
  void push_back(T);
};

double clamp(double, double, double);
double ldexp(double, int);
int ilogb(double);
int bit_width(uint64_t);
int popcount(uint32_t);
uint32_t bit_ceil(uint32_t);

}  // namespace for_kernels
}  // namespace std
