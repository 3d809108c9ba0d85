// A Stockham FFT in which each lane is a separate line of the mesh, so that it needs no shuffles. At our sizes that is
// what a general library cannot offer: lines that are already in vectors, transformed without leaving the cache.
#pragma once

#include <numbers>
#include <utility>

#include "kernels/cpu/simd/lanes.h"
#include "kernels/physics/butterfly.h"

namespace md::cpu::MD_ISA {

using Complex = md::Complex<Eight>;

// `done` is the product of the earlier passes' radices.
template <int Radix>
[[gnu::noinline]] void fft_pass(const FftPlan& plan, int done, const Complex* __restrict from, Complex* __restrict to) {
    const int size = plan.size;
    const float* twiddles = plan.twiddles;
    const int stride = size / Radix;
    const auto run = [&](int start, auto twiddled) __attribute__((always_inline)) {
        for (int q = 0; q < done; ++q) {
            Complex a[Radix];
            MD_UNROLL
            for (int k = 0; k < Radix; ++k) a[k] = from[start + q + k * stride];
            apply_butterfly(a);
            MD_UNROLL
            for (int k = 0; k < Radix; ++k) {
                if (twiddled && k > 0) {
                    a[k] = a[k] * Complex{Eight(twiddles[2 * k * start]), Eight(twiddles[2 * k * start + 1])};
                }
                to[Radix * start + q + k * done] = a[k];
            }
        }
    };
    run(0, std::false_type());
    for (int start = done; start < stride; start += done) run(start, std::true_type());
}

// Transforms `line`, with `spare` as working space. Returns whichever of the two holds the result.
inline Complex* fft(const FftPlan& plan, Complex* line, Complex* spare) {
    int done = 1;
    for (const int radix : plan.radices) {
        const auto pass = radix == 4   ? fft_pass<4>
                          : radix == 2 ? fft_pass<2>
                          : radix == 3 ? fft_pass<3>
                          : radix == 5 ? fft_pass<5>
                                       : fft_pass<7>;
        pass(plan, done, line, spare);
        done *= radix;
        std::swap(line, spare);
    }
    return line;
}

}  // namespace md::cpu::MD_ISA
