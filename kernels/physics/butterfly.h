// Complex numbers, and the short Fourier transforms in registers from which the CPU's and the GPU's FFTs are built.
#pragma once

#include "kernels/physics/number.h"

namespace md {

template <class T>
struct alignas(sizeof(T) == sizeof(float) ? 2 * sizeof(T) : alignof(T)) Complex {
    T re, im;

    MD_FORMULA friend Complex operator+(const Complex& a, const Complex& b) { return {a.re + b.re, a.im + b.im}; }
    MD_FORMULA friend Complex operator-(const Complex& a, const Complex& b) { return {a.re - b.re, a.im - b.im}; }
    MD_FORMULA friend Complex operator*(const Complex& a, T s) { return {a.re * s, a.im * s}; }
    MD_FORMULA friend Complex operator*(const Complex& a, const Complex& b) {
        return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    }
    MD_FORMULA Complex minus_i_times(const Complex& b) const { return {re + b.im, im - b.re}; }
    MD_FORMULA Complex plus_i_times(const Complex& b) const { return {re - b.im, im + b.re}; }
    // The inverse transform is the forward one with either of these applied before and after.
    MD_FORMULA Complex swapped() const { return {im, re}; }
    MD_FORMULA Complex conjugated() const { return {re, -im}; }
};

// exp(-2 pi i k / Radix), by Taylor series, because std::cos is not constexpr.
template <int Radix>
struct RootsOfUnity {
    float re[Radix]{}, im[Radix]{};

    consteval RootsOfUnity() {
        for (int k = 0; k < Radix; ++k) {
            double sums[2] = {};
            double term = 1;
            for (int n = 0; n < 48; ++n) {
                sums[n % 2] += n % 4 < 2 ? term : -term;
                term *= -2 * kPi * k / Radix / (n + 1);
            }
            re[k] = float(sums[0]);
            im[k] = float(sums[1]);
        }
    }
};

// The forward transform of `a`, in place.
template <int Radix, class T>
MD_FORMULA void apply_butterfly(Complex<T> (&a)[Radix]) {
    constexpr int kHalf = Radix / 2;
    [[maybe_unused]] constexpr RootsOfUnity<Radix> kRoots;
    if constexpr (Radix % 2 == 0) {
        Complex<T> even[kHalf], odd[kHalf];
        MD_UNROLL
        for (int k = 0; k < kHalf; ++k) {
            even[k] = a[2 * k];
            odd[k] = a[2 * k + 1];
        }
        apply_butterfly(even);
        apply_butterfly(odd);
        MD_UNROLL
        for (int k = 0; k < kHalf; ++k) {
            if (2 * k == kHalf) {
                a[k] = even[k].minus_i_times(odd[k]);
                a[k + kHalf] = even[k].plus_i_times(odd[k]);
                continue;
            }
            if (k > 0) odd[k] = odd[k] * Complex<T>{T(kRoots.re[k]), T(kRoots.im[k])};
            a[k] = even[k] + odd[k];
            a[k + kHalf] = even[k] - odd[k];
        }
    } else if constexpr (Radix > 1) {
        Complex<T> sums[kHalf], differences[kHalf];
        const Complex<T> first = a[0];
        MD_UNROLL
        for (int j = 0; j < kHalf; ++j) {
            sums[j] = a[j + 1] + a[Radix - 1 - j];
            differences[j] = a[j + 1] - a[Radix - 1 - j];
            a[0] = a[0] + sums[j];
        }
        MD_UNROLL
        for (int k = 1; k <= kHalf; ++k) {
            Complex<T> even = first, odd{};
            MD_UNROLL
            for (int j = 0; j < kHalf; ++j) {
                const int root = (j + 1) * k % Radix;
                even = even + sums[j] * T(kRoots.re[root]);
                odd = j == 0 ? differences[j] * T(kRoots.im[root]) : odd + differences[j] * T(kRoots.im[root]);
            }
            a[k] = even.plus_i_times(odd);
            a[Radix - k] = even.minus_i_times(odd);
        }
    }
}

}  // namespace md
