// Every formula in this folder is a template over its number type T: double in the reference, float on the GPU, and
// a vector of floats on the CPU. A number type has the arithmetic operators, comparisons, construction from a
// constant, and the functions below. Formulas never branch on a value; they `select`.
#pragma once

#include <cmath>
#include <concepts>

#ifdef __CUDACC__
#define MD_FORMULA __host__ __device__ __forceinline__
#define MD_UNROLL _Pragma("unroll")
#define MD_PRAGMA(text) _Pragma(#text)
#define MD_UNROLL_BY(count) MD_PRAGMA(unroll count)
#else
#define MD_FORMULA [[gnu::always_inline]] inline
#define MD_UNROLL _Pragma("GCC unroll 16")
#define MD_UNROLL_BY(count)
#endif

namespace md {

inline constexpr double kPi = 3.14159265358979323846;

template <std::floating_point T>
MD_FORMULA T select(bool condition, T yes, T no) {
    return condition ? yes : no;
}

template <std::floating_point T>
MD_FORMULA T minimum(T a, T b) {
#ifdef __CUDA_ARCH__
    return fmin(a, b);
#else
    return b < a ? b : a;
#endif
}

template <std::floating_point T>
MD_FORMULA T maximum(T a, T b) {
#ifdef __CUDA_ARCH__
    return fmax(a, b);
#else
    return a < b ? b : a;
#endif
}

template <std::floating_point T>
MD_FORMULA T nearest_whole(T x) {
    return std::rint(x);
}

template <std::floating_point T>
MD_FORMULA T square_root(T x) {
    return std::sqrt(x);
}

template <std::floating_point T>
MD_FORMULA T inverse_root(T x) {
#ifdef __CUDA_ARCH__
    return rsqrtf(x);
#else
    return 1 / std::sqrt(x);
#endif
}

// x^(-3/2) - y, which vectors refine from a rough root in fewer steps than the root itself would take.
template <std::floating_point T>
MD_FORMULA T inverse_root_cubed_minus(T x, T y) {
    const T root = inverse_root(x);
    return root * root * root - y;
}

template <std::floating_point T>
MD_FORMULA T reciprocal(T x) {
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return 1 / x;
#endif
}

template <std::floating_point T>
MD_FORMULA T arc_tangent(T y, T x) {
    return std::atan2(y, x);
}

template <std::floating_point T>
MD_FORMULA T logarithm(T x) {
    return std::log(x);
}

// sin(pi x) and cos(pi x), for x from -1 to 1.
template <std::floating_point T>
MD_FORMULA void sine_cosine_pi(T x, T& sine, T& cosine) {
#ifdef __CUDA_ARCH__
    __sincosf(T(kPi) * x, &sine, &cosine);  // within 2^-21 over this range
#else
    sine = std::sin(T(kPi) * x);
    cosine = std::cos(T(kPi) * x);
#endif
}

// c[0] + c[1] x + ... + c[Terms - 1] x^(Terms - 1)
template <int Terms, class T, class Coefficients>
MD_FORMULA T polynomial(const Coefficients& c, T x) {
    T sum = T(c[Terms - 1]);
    MD_UNROLL
    for (int n = Terms - 2; n >= 0; --n) sum = sum * x + T(c[n]);
    return sum;
}

}  // namespace md
