// Plans and launches the kernels of device/fft.cuh.
#include <algorithm>
#include <cmath>

#include "kernels/cuda/host/convolution.h"

namespace md::cuda {
namespace {

constexpr std::size_t kMaxSharedBytes = 48 << 10;  // per block, on every GPU

constexpr std::size_t get_plane_bytes(int row_count, int row_size) {
    return sizeof(Wave) * (std::size_t{1} * row_count * (row_size + 1) + row_count + row_size);
}

constexpr std::size_t get_line_bytes(int size) {
    return size * (sizeof(Wave) + LineArguments::kLines * (sizeof(Wave) + sizeof(float)));
}

static_assert(get_plane_bytes(kMaxFusedCubeEdge, kMaxFusedCubeEdge / 2) <= kMaxSharedBytes);

// The fewest radices whose product is `size`, and of those the smallest. Empty if `max_count` are too few.
std::vector<int> choose_radices(int size, int max_count = FftPlan::kMaxStages) {
    if (size <= FftPlan::kMaxRadix) return {size};
    const auto get_cost = [](const std::vector<int>& radices) {
        return std::pair(radices.size(), std::ranges::max(radices));
    };
    std::vector<int> best;
    for (int radix = FftPlan::kMaxRadix; radix >= 2 && max_count > 1; --radix) {
        if (size % radix != 0) continue;
        std::vector<int> radices = choose_radices(size / radix, max_count - 1);
        if (radices.empty()) continue;
        radices.push_back(radix);
        if (best.empty() || get_cost(radices) < get_cost(best)) best = radices;
    }
    return best;
}

Wave get_root(double turns) {
    return {static_cast<float>(std::cos(2 * kPi * turns)), static_cast<float>(-std::sin(2 * kPi * turns))};
}

FftPlan make_plan(int size, Tables& tables) {
    std::vector<Wave> twiddles(size);
    for (int k = 0; k < size; ++k) twiddles[k] = get_root(1.0 * k / size);
    FftPlan plan{size, 0, {}, tables.add("twiddle factors", twiddles)};
    int length = size;
    for (const int radix : choose_radices(size)) {
        plan.stages[plan.stage_count++] = {radix, FastDivisor(length / radix), size / radix, size / length};
        length /= radix;
    }
    return plan;
}

// Where the forward transform leaves a mode.
int get_position(const FftPlan& plan, int mode) {
    int position = 0;
    for (int stage = 0; stage < plan.stage_count; ++stage) {
        position += mode % plan.stages[stage].radix * static_cast<int>(plan.stages[stage].stride.divisor);
        mode /= plan.stages[stage].radix;
    }
    return position;
}

class FusedConvolution final : public Convolution {
public:
    FusedConvolution(const ConvolutionInput& input, int values_per_thread)
        : launch_(input.launch), values_per_thread_(values_per_thread), tables_(launch_.gpu) {
        const Vector<int> points = input.arguments.points;
        const Vector<FftPlan> plans = {make_plan(points.x, tables_), make_plan(points.y, tables_),
                                       make_plan(points.z / 2, tables_)};
        lines_ = {input.arguments, plans.x, FastDivisor(plans.z.size)};
        lines_.mesh.waves = tables_.add_zeros<Wave>("mesh's transform", points.x * points.y * plans.z.size);
        for (int axis = 0; axis < 3; ++axis) {
            std::vector<Mode> modes(plans[axis].size);
            for (int mode = 0; mode < plans[axis].size; ++mode) {
                modes[get_position(plans[axis], mode)] = get_mode(input.plan, axis, mode);
            }
            lines_.mesh.modes[axis] = tables_.add("mesh's modes", modes);
        }
        std::vector<ModePair> pairs;
        for (int mode = 0; 2 * mode <= plans.z.size; ++mode) {
            pairs.push_back({get_position(plans.z, mode), get_position(plans.z, (plans.z.size - mode) % plans.z.size),
                             get_root(0.25 + 1.0 * mode / points.z)});
        }
        planes_ = {.along_b = plans.y,
                   .along_c = plans.z,
                   .row_count = FastDivisor(plans.y.size),
                   .row_size = FastDivisor(plans.z.size),
                   .mode_pairs = tables_.add("mesh's mode pairs", pairs),
                   .density = input.arguments.density,
                   .waves = lines_.mesh.waves,
                   .potential = reinterpret_cast<Wave*>(input.potential)};
    }

    void enqueue(OutputKind output) const override {
        const int plane_size = planes_.along_b.size * planes_.along_c.size;
        const LaunchOptions plane_launch = {
            .block_count = lines_.along_a.size,
            .block_size = std::min(divide_rounding_up(plane_size, values_per_thread_ * kWarpSize) * kWarpSize,
                                   PlaneArguments::kThreads),
            .shared_bytes = get_plane_bytes(planes_.along_b.size, planes_.along_c.size),
            .may_overlap = true};
        const LaunchOptions line_launch = {.block_count = plane_size / LineArguments::kLines,
                                           .shared_bytes = get_line_bytes(lines_.along_a.size),
                                           .may_overlap = true};
        launch_(launch_.forward_planes, plane_launch, planes_);
        if (output == OutputKind::kEnergy) return launch_(launch_.sum_line_energy, line_launch, lines_);
        launch_(launch_.convolve_lines, line_launch, lines_);
        launch_(launch_.inverse_planes, plane_launch, planes_);
    }

private:
    const Launcher& launch_;
    int values_per_thread_;
    Tables tables_;
    PlaneArguments planes_{};
    LineArguments lines_{};
};

}  // namespace

bool fits_fused_convolution(const Vector<int>& points) {
    return get_plane_bytes(points.y, points.z / 2) <= kMaxSharedBytes && get_line_bytes(points.x) <= kMaxSharedBytes &&
           std::ranges::none_of(std::array{points.x, points.y, points.z / 2},
                                [](int size) { return choose_radices(size).empty(); });
}

std::unique_ptr<Convolution> make_fused_convolution(const ConvolutionInput& input, int values_per_thread) {
    return std::make_unique<FusedConvolution>(input, values_per_thread);
}

}  // namespace md::cuda
