// The mesh's convolution in three launches, for a mesh whose planes fit in shared memory: forward along c and b in each
// plane; forward along a, the influence function, and inverse; inverse along b and c.
//
// The transforms work in place. The forward transform (decimation in frequency) leaves the modes in digit-reversed
// order, and the inverse (decimation in time) takes them so, so nothing is reordered. The inverse is the forward
// transform of the complex conjugate. A real row is transformed as half as many complex numbers, and its Nyquist mode,
// whose influence is zero, is dropped.
#pragma once

#include "kernels/cuda/device/convolution.cuh"

namespace md::cuda {

enum class TransformDirection { kForward, kInverse };

struct Division {
    int quotient, remainder;
};

MD_DEVICE Division divide(unsigned dividend, const FastDivisor& by) {
    const unsigned quotient = __umulhi(2 * dividend, by.multiplier);
    return {int(quotient), int(dividend - quotient * by.divisor)};
}

// Lines in shared memory that the block transforms together.
struct Lines {
    Wave* values;
    FastDivisor count;
    int line_pitch, point_pitch;
    const Wave* twiddles;
};

// Runs the stage if its radix is at most `Radix`. Adjacent lanes take adjacent lines.
template <TransformDirection Direction, int Radix = FftPlan::kMaxRadix>
MD_DEVICE void run_stage(const FftStage& stage, const Lines& lines) {
    if constexpr (Radix > 2) {
        if (stage.radix < Radix) return run_stage<Direction, Radix - 1>(stage, lines);
    }
    const int pitch = int(stage.stride.divisor) * lines.point_pitch;
    MD_UNROLL_BY(1)
    for (unsigned item = threadIdx.x; item < stage.butterfly_count * lines.count.divisor; item += blockDim.x) {
        const auto [butterfly, line] = divide(item, lines.count);
        const auto [group, offset] = divide(butterfly, stage.stride);
        Wave* first = lines.values + (line * lines.line_pitch + group * Radix * pitch + offset * lines.point_pitch);
        Wave values[Radix];
        MD_UNROLL
        for (int k = 0; k < Radix; ++k) values[k] = first[k * pitch];
        if constexpr (Direction == TransformDirection::kForward) apply_butterfly(values);
        if (stage.stride.divisor > 1) {
            MD_UNROLL
            for (int k = 1; k < Radix; ++k) values[k] = values[k] * lines.twiddles[k * offset * stage.twiddle_stride];
        }
        if constexpr (Direction == TransformDirection::kInverse) apply_butterfly(values);
        MD_UNROLL
        for (int k = 0; k < Radix; ++k) first[k * pitch] = values[k];
    }
}

// Starts and ends with the block synchronized.
template <TransformDirection Direction>
MD_DEVICE void transform_lines(const FftPlan& plan, const Lines& lines) {
    MD_UNROLL_BY(1)
    for (int index = 0; index < plan.stage_count; ++index) {
        run_stage<Direction>(
            plan.stages[Direction == TransformDirection::kForward ? index : plan.stage_count - 1 - index], lines);
        __syncthreads();
    }
}

MD_DEVICE void copy_twiddles(const FftPlan& plan, Wave* destination) {
    for (int k = int(threadIdx.x); k < plan.size; k += int(blockDim.x)) destination[k] = plan.twiddles[k];
}

// The block's plane in shared memory. Its rows are padded to an odd pitch, against bank conflicts.
class Plane {
public:
    MD_DEVICE explicit Plane(const PlaneArguments& plane)
        : plane_(plane),
          twiddles_b_(static_cast<Wave*>(get_dynamic_shared_memory())),
          twiddles_c_(twiddles_b_ + plane.along_b.size),
          values_(twiddles_c_ + plane.along_c.size),
          pitch_(plane.along_c.size + 1) {
        copy_twiddles(plane.along_b, twiddles_b_);
        copy_twiddles(plane.along_c, twiddles_c_);
    }

    // visit(value in shared memory, index in the mesh)
    template <class Visit>
    MD_DEVICE void for_each_value(Visit visit) const {
        const unsigned size = plane_.along_b.size * plane_.along_c.size;
        MD_UNROLL_BY(4)
        for (unsigned index = threadIdx.x; index < size; index += blockDim.x) {
            visit(values_[index + divide(index, plane_.row_size).quotient], blockIdx.x * size + index);
        }
    }

    template <TransformDirection Direction>
    MD_DEVICE void transform() const {
        __syncthreads();
        // A loop, so that both edges run the same instructions.
        MD_UNROLL_BY(1)
        for (int pass = 0; pass < 2; ++pass) {
            const bool is_along_c = (pass == 0) == (Direction == TransformDirection::kForward);
            transform_lines<Direction>(is_along_c ? plane_.along_c : plane_.along_b,
                                       is_along_c ? Lines{values_, plane_.row_count, pitch_, 1, twiddles_c_}
                                                  : Lines{values_, plane_.row_size, 1, pitch_, twiddles_b_});
            if (pass == 0) combine_mode_pairs<Direction>();
        }
    }

private:
    // Converts between a row's transform as complex numbers and twice its transform as real numbers.
    template <TransformDirection Direction>
    MD_DEVICE void combine_mode_pairs() const {
        const unsigned item_count = (plane_.along_c.size / 2 + 1) * plane_.along_b.size;
        for (unsigned item = threadIdx.x; item < item_count; item += blockDim.x) {
            const auto [mode, row_index] = divide(item, plane_.row_count);
            const ModePair pair = load_constant(plane_.mode_pairs + mode);
            Wave* row = values_ + row_index * pitch_;
            const bool is_nyquist = mode == 0 && Direction == TransformDirection::kInverse;
            const Wave mirror = is_nyquist ? Wave{} : row[pair.mirror_position].conjugated();
            const Wave even = row[pair.position] + mirror;
            const Wave odd = (row[pair.position] - mirror) * pair.factor;
            // Mode 0's mirror has its position, and is overwritten.
            row[pair.mirror_position] = (even - odd).conjugated();
            row[pair.position] = even + odd;
        }
        __syncthreads();
    }

    const PlaneArguments& plane_;
    Wave *twiddles_b_, *twiddles_c_, *values_;
    int pitch_;
};

// Also clears the density.
MD_DEVICE void transform_planes_forward(const PlaneArguments& arguments) {
    release_successor();
    const Plane plane(arguments);
    wait_for_predecessor();
    plane.for_each_value([&](Wave& value, unsigned index) { value = arguments.density[index]; });
    plane.transform<TransformDirection::kForward>();
    plane.for_each_value([&](const Wave& value, unsigned index) {
        arguments.waves[index] = value * 0.5f;
        arguments.density[index] = {};
    });
}

MD_DEVICE void transform_planes_inverse(const PlaneArguments& arguments) {
    release_successor();
    const Plane plane(arguments);
    wait_for_predecessor();
    plane.for_each_value([&](Wave& value, unsigned index) { value = arguments.waves[index]; });
    plane.transform<TransformDirection::kInverse>();
    plane.for_each_value([&](const Wave& value, unsigned index) { arguments.potential[index] = value.conjugated(); });
}

// A block takes kLines adjacent lines along a. A plane's size is a multiple of that.
template <OutputKind Output>
MD_DEVICE void convolve_lines(const LineArguments& arguments) {
    constexpr int kLines = LineArguments::kLines;
    const ConvolutionArguments& mesh = arguments.mesh;
    const int point_count = mesh.points.x;
    Wave* twiddles = static_cast<Wave*>(get_dynamic_shared_memory());
    Wave* values = twiddles + point_count;
    float* factors = reinterpret_cast<float*>(values + point_count * kLines);
    const Lines lines = {values, FastDivisor(kLines), 1, kLines, twiddles};

    const int line = int(blockIdx.x * kLines + threadIdx.x % kLines);
    const auto [position_b, position_c] = divide(line, arguments.row_size);
    const auto for_each_value = [&](auto visit) {
        MD_UNROLL_BY(4)
        for (int index = int(threadIdx.x); index < point_count * kLines; index += LineArguments::kThreads) {
            visit(index, mesh.waves[index / kLines * int(gridDim.x) * kLines + line]);
        }
    };
    const Vector<int> line_position = {0, position_b, position_c};

    release_successor();
    copy_twiddles(arguments.along_a, twiddles);
    for_each_value([&](int index, const Wave&) {
        factors[index] = get_influence<Output>(mesh, line_position + Vector<int>{index / kLines, 0, 0});
    });
    wait_for_predecessor();
    for_each_value([&](int index, const Wave& wave) { values[index] = wave; });
    __syncthreads();
    transform_lines<TransformDirection::kForward>(arguments.along_a, lines);
    if constexpr (Output == OutputKind::kEnergy) {
        float energy = 0;
        for_each_value(
            [&](int index, const Wave&) { energy += factors[index] * get_squared_magnitude(values[index]); });
        add_energy(mesh.atoms, kCoulomb, energy);
    } else {
        for_each_value([&](int index, const Wave&) { values[index] = values[index].conjugated() * factors[index]; });
        __syncthreads();
        transform_lines<TransformDirection::kInverse>(arguments.along_a, lines);
        for_each_value([&](int index, Wave& wave) { wave = values[index]; });
    }
}

}  // namespace md::cuda
