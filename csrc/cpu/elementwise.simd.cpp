// The table of elementwise functions. NAME/0 is the gradient for operand 0, from the result's gradient and
// either the operands or, where it is named `out`, the result.
#include "cpu/elementwise_activations.h"
#include "cpu/elementwise_exact.h"
#include "cpu/elementwise_float64.h"
#include "cpu/elementwise_loops.h"

namespace torchtf::elementwise {
namespace {

template <class S>
constexpr Number kNumber = std::is_same_v<S, float>    ? Number::float32
                           : std::is_same_v<S, double> ? Number::float64
                           : sizeof(S) == 4            ? Number::int32
                                                       : Number::int64;

template <class Body, class V>
constexpr int kOperands = std::is_invocable_v<Body, V> ? 1 : std::is_invocable_v<Body, V, V> ? 2 : 3;

// Reads In as lanes of T, and writes Out.
template <class Body, class In, class T, class Out = In>
__attribute__((flatten)) bool each_vector(const void* const* operands, void* out, int64_t count) {
  [&]<size_t... I>(std::index_sequence<I...>) {
    const In* const from[] = {static_cast<const In*>(operands[I])...};
    for (int64_t i = 0; i < count; i += vec::kLanes<T>) {
      vec::store(static_cast<Out*>(out) + i, Body{}(vec::load<T>(from[I] + i)...));
    }
  }(std::make_index_sequence<kOperands<Body, vec::Vec<T>>>{});
  return true;
}

// The compiler packs the results of several vectors at once, on any instruction set.
template <class Body, class S, class Out>
__attribute__((flatten)) bool each_byte(const void* const* operands, void* out, int64_t count) {
  [&]<size_t... I>(std::index_sequence<I...>) {
    const S* const from[] = {static_cast<const S*>(operands[I])...};
    Out* __restrict bytes = static_cast<Out*>(out);
    for (int64_t i = 0, end = count; i < end; ++i) bytes[i] = Body{}(from[I][i]...);
  }(std::make_index_sequence<kOperands<Body, S>>{});
  return true;
}

template <class Body, class S, class T>
bool each_quotient(const void* const* operands, void* out, int64_t count) {
  vec::Mask<vec::Vec<S>> zeros{};
  const S* divisors = static_cast<const S*>(operands[1]);
  for (int64_t i = 0; i < count; i += vec::kLanes<S>) zeros |= vec::load<S>(divisors + i) == 0;
  return !any(zeros) && each_vector<Body, S, T>(operands, out, count);
}

// A function of elements of type S, computed in lanes of type T.
template <class S, class T = S, class Body>
constexpr Function row(const char* name, Body) {
  return {name, kNumber<S>, kOperands<Body, vec::Vec<T>>, Result::same, each_vector<Body, S, T>};
}

// The same with a result of one byte, written for single elements.
template <class S, class Out = bool, class Body>
constexpr Function byte_row(const char* name, Body) {
  const Result result = std::is_same_v<Out, bool> ? Result::boolean : Result::uint8;
  return {name, kNumber<S>, kOperands<Body, S>, result, each_byte<Body, S, Out>};
}

// The same for integers, with no zero in the second operand.
template <class S, class T, class Body>
constexpr Function division(const char* name, Body) {
  return {name, kNumber<S>, 2, Result::same, each_quotient<Body, S, T>};
}

#define OF1(x, ...) [](auto x) { return __VA_ARGS__; }
#define OF2(x, y, ...) [](auto x, auto y) { return __VA_ARGS__; }
#define OF3(x, y, z, ...) [](auto x, auto y, auto z) { return __VA_ARGS__; }
#define SINGLE(...) row<float>(__VA_ARGS__)
#define WIDENED(...) row<float, double>(__VA_ARGS__)
#define FLOATING(...) row<float>(__VA_ARGS__), row<double>(__VA_ARGS__)
#define FLOAT_TEST(...) byte_row<float>(__VA_ARGS__), byte_row<double>(__VA_ARGS__)
#define COMPARISON(...) FLOAT_TEST(__VA_ARGS__), byte_row<int32_t>(__VA_ARGS__), byte_row<int64_t>(__VA_ARGS__)
#define INTEGERS(...) row<int32_t>(__VA_ARGS__), row<int64_t>(__VA_ARGS__)
#define DIVISION(name, ...)                                                      \
  division<int32_t, double>(name, OF2(x, y, int32_divided<__VA_ARGS__>(x, y))), \
      division<int64_t, int64_t>(name, OF2(x, y, int64_divided<__VA_ARGS__>(x, y)))

constexpr Function kFunctions[] = {
    COMPARISON("equal", OF2(x, y, x == y)),
    COMPARISON("not_equal", OF2(x, y, x != y)),
    COMPARISON("less", OF2(x, y, x < y)),
    COMPARISON("less_equal", OF2(x, y, x <= y)),
    COMPARISON("greater", OF2(x, y, x > y)),
    COMPARISON("greater_equal", OF2(x, y, x >= y)),
    FLOAT_TEST("is_nan", OF1(x, x != x)),
    FLOAT_TEST("is_inf", OF1(x, (x == kInfinity) | (x == -kInfinity))),
    FLOAT_TEST("is_finite", OF1(x, x - x == 0)),
    byte_row<float, uint8_t>("saturate_to_uint8", OF1(x, int32_t(x > 0 ? x < 255 ? x : 255 : 0))),
    INTEGERS("left_shift", OF2(x, y, left_shift(x, y))),
    INTEGERS("right_shift", OF2(x, y, x >> shift_count(y))),

    FLOATING("sign", OF1(x, x == x ? vec::sign(x) : x)),
    FLOATING("abs", OF1(x, abs(x))),
    FLOATING("abs/0", OF2(g, x, g * vec::sign(x))),
    FLOATING("square", OF1(x, x * x)),
    FLOATING("square/0", OF2(g, x, g * (2 * x))),
    FLOATING("squared_difference", OF2(x, y, (x - y) * (x - y))),
    FLOATING("multiply_no_nan", OF2(x, y, unless_zero(y, x * y))),
    FLOATING("multiply_no_nan/0", OF3(g, , y, unless_zero(y, g * y))),
    FLOATING("multiply_no_nan/1", OF3(g, x, , unless_zero(g, g * x))),
    FLOATING("reciprocal_no_nan", OF1(x, unless_zero(x, 1 / x))),
    FLOATING("reciprocal_no_nan/0", OF2(g, x, unless_zero(x, -g * (1 / x / x)))),
    FLOATING("divide_no_nan", OF2(x, y, unless_zero(y, x / y))),
    FLOATING("divide_no_nan/0", OF3(g, , y, unless_zero(y, g / y))),
    FLOATING("divide_no_nan/1", OF3(g, x, y, unless_zero(y, -g * (x / y / y)))),
    FLOATING("xdivy", OF2(x, y, unless_zero(x, x / y))),
    FLOATING("xdivy/0", OF3(g, x, y, unless_zero(x, g / y))),
    FLOATING("xdivy/1", OF3(g, x, y, unless_zero(x, -g * (x / y / y)))),
    SINGLE("xlogy", OF2(x, y, unless_zero(x, x * log(y)))),
    SINGLE("xlogy/0", OF3(g, , y, g * log(y))),
    SINGLE("xlogy/1", OF3(g, x, y, g * unless_zero(x, x / y))),
    SINGLE("xlog1py", OF2(x, y, unless_zero(x, x * log1p(y)))),
    SINGLE("xlog1py/0", OF3(g, , y, g * log1p(y))),
    SINGLE("xlog1py/1", OF3(g, x, y, g * unless_zero(x, x / (y + 1)))),
    DIVISION("floordiv", true, false),
    DIVISION("floormod", true, true),
    DIVISION("truncatediv", false, false),
    DIVISION("truncatemod", false, true),
    WIDENED("float_floormod", OF2(x, y, floormod(x, y))),
    WIDENED("float_truncatemod", OF2(x, y, truncatemod(x, y))),

    FLOATING("sqrt", OF1(x, sqrt(x))),
    FLOATING("sqrt/0", OF2(g, out, g / (2 * out))),
    SINGLE("rsqrt", OF1(x, rsqrt(x))),
    SINGLE("rsqrt/0", OF2(g, out, -0.5f * g * (out * out * out))),
    SINGLE("exp", OF1(x, exp_rounded_once(x))),
    row<double>("exp", OF1(x, exp(x))),
    FLOATING("exp/0", OF2(g, out, g * out)),
    WIDENED("expm1", OF1(x, expm1(x))),
    SINGLE("expm1/0", OF2(g, out, g * (out + 1))),
    WIDENED("pow", OF2(x, y, pow(x, y))),
    WIDENED("pow/0", OF3(g, x, y, unless_zero(y, g * y * pow(x, y - 1)))),
    WIDENED("pow/1", OF3(g, x, y, x > 0 ? g * pow(x, y) * wide_log(x) : Doubles{})),
    SINGLE("log", OF1(x, log(x))),
    SINGLE("log/0", OF2(g, x, g / x)),
    SINGLE("log1p", OF1(x, log1p(x))),
    SINGLE("log1p/0", OF2(g, x, g / (x + 1))),

    WIDENED("sin", OF1(x, sin(x))),
    WIDENED("sin/0", OF2(g, x, g * cos(x))),
    WIDENED("cos", OF1(x, cos(x))),
    WIDENED("cos/0", OF2(g, x, -g * sin(x))),
    WIDENED("tan", OF1(x, tan(x))),
    SINGLE("tan/0", OF2(g, out, g * (1 + out * out))),
    SINGLE("asin", OF1(x, asin(x))),
    SINGLE("asin/0", OF2(g, x, g * rsqrt((1 - x) * (1 + x)))),
    SINGLE("acos", OF1(x, acos(x))),
    SINGLE("acos/0", OF2(g, x, -g * rsqrt((1 - x) * (1 + x)))),
    SINGLE("atan", OF1(x, atan(x))),
    SINGLE("atan/0", OF2(g, x, g / (1 + x * x))),
    WIDENED("atan2", OF2(y, x, atan2(y, x))),
    WIDENED("atan2/0", OF3(g, y, x, g * x / (x * x + y * y))),
    WIDENED("atan2/1", OF3(g, y, x, -g * y / (x * x + y * y))),
    WIDENED("sinh", OF1(x, sinh(x))),
    WIDENED("sinh/0", OF2(g, x, g * cosh(x))),
    WIDENED("cosh", OF1(x, cosh(x))),
    WIDENED("cosh/0", OF2(g, x, g * sinh(x))),
    FLOATING("tanh", OF1(x, tanh(x))),
    FLOATING("tanh/0", OF2(g, out, g * ((1 - out) * (1 + out)))),
    WIDENED("asinh", OF1(x, asinh(x))),
    SINGLE("asinh/0", OF2(g, x, g * rsqrt(x * x + 1))),
    WIDENED("acosh", OF1(x, acosh(x))),
    SINGLE("acosh/0", OF2(g, x, g * rsqrt((x - 1) * (x + 1) + 0.f))),
    WIDENED("atanh", OF1(x, atanh(x))),
    SINGLE("atanh/0", OF2(g, x, g / ((1 - x) * (1 + x)))),

    SINGLE("erf", OF1(x, erf(x))),
    SINGLE("erf/0", OF2(g, x, g * (kErfPeak * bell(x, 1)))),
    WIDENED("erfc", OF1(x, erfc(x))),
    SINGLE("erfc/0", OF2(g, x, g * (-kErfPeak * bell(x, 1)))),
    WIDENED("erfinv", OF1(x, erfinv(x))),
    WIDENED("erfinv/0", OF2(g, x, g * erfinv_slope(erfinv(x)))),
    WIDENED("ndtri", OF1(x, ndtri(x))),
    WIDENED("ndtri/0", OF2(g, x, g * (2 * kRoot2) * erfinv_slope(ndtri(x) * (1 / kRoot2)))),
    WIDENED("lgamma", OF1(x, lgamma(x))),
    WIDENED("lgamma/0", OF2(g, x, g * digamma(x))),
    WIDENED("digamma", OF1(x, digamma(x))),
    WIDENED("digamma/0", OF2(g, x, g * trigamma(x))),
    SINGLE("bessel_i0", OF1(x, bessel_i0(x))),
    SINGLE("bessel_i0/0", OF2(g, x, g * bessel_i1(x))),
    SINGLE("bessel_i0e", OF1(x, bessel_i0e(x))),
    SINGLE("bessel_i0e/0", OF2(g, x, g * (bessel_i1e(x) - vec::sign(x) * bessel_i0e(x)))),
    SINGLE("bessel_i1", OF1(x, bessel_i1(x))),
    SINGLE("bessel_i1/0", OF2(g, x, g * (scaled_i1_slope(x) * exp(abs(x))))),
    SINGLE("bessel_i1e", OF1(x, bessel_i1e(x))),
    SINGLE("bessel_i1e/0", OF2(g, x, g * (scaled_i1_slope(x) - bessel_i1e(abs(x))))),

    SINGLE("sigmoid", OF1(x, sigmoid(x))),
    SINGLE("sigmoid/0", OF2(g, out, g * (1 - out) * out)),
    SINGLE("softplus", OF1(x, softplus(x))),
    SINGLE("softplus/0", OF2(g, x, g * sigmoid(x))),
    SINGLE("log_sigmoid", OF1(x, log_sigmoid(x))),
    SINGLE("log_sigmoid/0", OF2(g, x, g * sigmoid(-x))),
    FLOATING("elu", OF1(x, elu(x))),
    FLOATING("elu/0", OF2(g, x, x < 0 ? g * exp(x) : g)),
    SINGLE("selu", OF1(x, selu(x))),
    SINGLE("selu/0", OF2(g, x, g * (x < 0 ? kSeluDepth * decay(abs(x)) : splat(kSeluScale)))),
    FLOATING("softsign", OF1(x, x / (abs(x) + 1))),
    FLOATING("softsign/0", OF2(g, x, g / ((abs(x) + 1) * (abs(x) + 1)))),
    SINGLE("silu", OF1(x, silu(x))),
    SINGLE("silu/0", OF2(g, x, g * gated_slope(x, x))),
    SINGLE("gelu", OF1(x, x * normal<false>(x))),
    SINGLE("gelu/0", OF2(g, x, g * normal<true>(x))),
    row<double>("gelu_float64", OF1(x, gelu(x))),
    SINGLE("gelu_tanh", OF1(x, gelu_tanh(x))),
    SINGLE("gelu_tanh/0", OF2(g, x, g * gelu_tanh_slope(x))),
    SINGLE("binary_loss", OF2(x, label, binary_loss(x, label))),
    SINGLE("binary_loss/0", OF3(g, x, label, g * binary_loss_slope(x, label))),
    SINGLE("binary_loss/1", OF3(g, x, , -g * x)),
    SINGLE("weighted_loss", OF3(x, label, weight, weighted_loss(x, label, weight))),
};

template <class Half>
constexpr Conversion conversion() {
  using Same = decltype(OF1(x, x));
  return {each_vector<Same, Half, float, float>, each_vector<Same, float, float, Half>};
}

}  // namespace
}  // namespace torchtf::elementwise

namespace torchtf::TORCHTF_ISA {

using namespace elementwise;

const Function* find_function(const char* name, Number number) {
  for (const Function& function : kFunctions) {
    if (function.name[0] == name[0] && function.number == number && !std::strcmp(function.name, name)) return &function;
  }
  return nullptr;
}

Conversion conversion_of(Number half) {
  return half == Number::float16 ? conversion<vec::Half>() : conversion<vec::BFloat16>();
}

}  // namespace torchtf::TORCHTF_ISA
