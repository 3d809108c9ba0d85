#include "kernels/simulation/barostat.h"

#include <algorithm>

#include "kernels/engine/terms.h"
#include "kernels/physics/integrator.h"
#include "kernels/system/molecules.h"

namespace md {
namespace {

// Engines keep their pair lists through a move, so no edge may change by more than this fraction.
constexpr double kMaxStrain = 0.01;
// nm. They also keep the atoms' sorted order, and scaling about a far pivot slides the whole system through the cell.
constexpr double kMaxTranslation = 0.1;

std::vector<Vec3> get_axis_weights(BarostatMode mode) {
    switch (mode) {
        case BarostatMode::kAnisotropic:
            return {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
        case BarostatMode::kConstantRatio:
            return {{0.5, 0.5, 0}, {0, 0, 1}};
        case BarostatMode::kConstantArea:
            return {{0, 0, 1}};
        case BarostatMode::kIsotropic:
            break;
    }
    return {{1.0 / 3, 1.0 / 3, 1.0 / 3}};
}

}  // namespace

Barostat make_barostat(const BarostatSettings& settings, const Topology& topology, const Physics& physics) {
    const std::vector<Vec3> axis_weights = get_axis_weights(settings.mode);
    Barostat barostat{
        .kind_count = static_cast<int>(axis_weights.size()),
        .axis_weights = {},
        .max_strain = kMaxTranslation / std::max(length(scaling_pivot(topology)), kMaxTranslation / kMaxStrain),
        .pressure = settings.pressure,
        .molecule_count = static_cast<double>(find_molecules(topology).size()),
        .thermal_energy = kBoltzmann * physics.temperature,
        .seed = physics.seed};
    std::ranges::copy(axis_weights, barostat.axis_weights.begin());
    return barostat;
}

}  // namespace md
