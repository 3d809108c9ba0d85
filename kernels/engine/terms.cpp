#include "kernels/engine/terms.h"

#include <algorithm>
#include <cmath>

#include "kernels/engine/numerics.h"

namespace md {
namespace {

// Row i gives the slope at point i of the periodic cubic spline through `size` equally spaced values.
Matrix spline_slopes(int size) {
    Matrix continuity(size, std::vector<double>(size));
    for (int i = 0; i < size; ++i) {
        continuity[i][i] += 4;
        continuity[i][(i + 1) % size] += 1;
        continuity[i][(i + size - 1) % size] += 1;
    }
    std::vector<double> spike(size);
    spike[size - 1] += 3;
    spike[1 % size] -= 3;
    const std::vector<double> response = solve(continuity, spike);
    Matrix slopes(size, std::vector<double>(size));
    for (int i = 0; i < size; ++i) {
        for (int j = 0; j < size; ++j) slopes[i][j] = response[(i + size - j) % size];
    }
    return slopes;
}

std::vector<double> atoms_of_each_type(const Topology& topology) {
    std::vector<double> counts(topology.lj.types);
    for (const int type : topology.lj_types) ++counts[type];
    return counts;
}

}  // namespace

std::vector<TorsionSeries> merge_torsions(const std::vector<Torsion>& torsions) {
    std::vector<const Torsion*> sorted;
    for (const Torsion& torsion : torsions) {
        if (torsion.k != 0) sorted.push_back(&torsion);
    }
    std::ranges::stable_sort(sorted, {}, &Torsion::atoms);
    std::vector<TorsionSeries> merged;
    merged.reserve(sorted.size());
    for (const Torsion* torsion : sorted) {
        if (merged.empty() || merged.back().atoms != torsion->atoms) merged.push_back({torsion->atoms, 0, {}});
        TorsionSeries& series = merged.back();
        const int n = torsion->periodicity;
        series.harmonics = std::max(series.harmonics, n);
        series.coefficients[0] += torsion->k;
        series.coefficients.at(std::max(2 * n - 1, 0)) += torsion->k * std::cos(torsion->phase);
        if (n > 0) series.coefficients.at(2 * n) += torsion->k * std::sin(torsion->phase);
    }
    return merged;
}

std::vector<double> bicubic_patches(const CorrectionMap& map) {
    const int size = map.size;
    const Matrix slopes = spline_slopes(size);
    // grids[a][b]: the energy differentiated a times along phi and b times along psi.
    std::vector<double> grids[2][2] = {{map.energy, {}}, {}};
    const auto differentiate = [&](const std::vector<double>& values, int stride, int other_stride) {
        std::vector<double> result(values.size());
        for (int line = 0; line < size; ++line) {
            for (int i = 0; i < size; ++i) {
                for (int j = 0; j < size; ++j) {
                    result[line * other_stride + i * stride] += slopes[i][j] * values[line * other_stride + j * stride];
                }
            }
        }
        return result;
    };
    grids[1][0] = differentiate(grids[0][0], size, 1);
    grids[0][1] = differentiate(grids[0][0], 1, size);
    grids[1][1] = differentiate(grids[0][1], size, 1);

    // From (value at 0, value at 1, slope at 0, slope at 1) to a cubic's coefficients.
    constexpr double kHermite[4][4] = {{1, 0, 0, 0}, {0, 0, 1, 0}, {-3, 3, -2, -1}, {2, -2, 1, 1}};
    std::vector<double> patches(16 * size * size);
    for (int patch = 0; patch < size * size; ++patch) {
        for (int known = 0; known < 16; ++known) {
            const int a = known / 4;
            const int b = known % 4;
            const double value = grids[a / 2][b / 2][(patch / size + a % 2) % size * size + (patch + b % 2) % size];
            for (int c = 0; c < 16; ++c) patches[16 * patch + c] += kHermite[c / 4][a] * kHermite[c % 4][b] * value;
        }
    }
    return patches;
}

double dispersion_coefficient(const Topology& topology, const Physics& physics) {
    if (!physics.dispersion_correction) return 0;
    // Averages over all N (N + 1) / 2 pairs, self pairs included, as OpenMM takes them.
    const std::vector<double> counts = atoms_of_each_type(topology);
    const int types = topology.lj.types;
    const double atoms = topology.size();
    double c6 = 0;
    double c12 = 0;
    for (int i = 0; i < types; ++i) {
        for (int j = 0; j < types; ++j) {
            const double share = counts[i] * (counts[j] + (i == j ? 1 : 0)) / (atoms * (atoms + 1));
            c6 += share * topology.lj.c6[i * types + j];
            c12 += share * topology.lj.c12[i * types + j];
        }
    }
    double missing = c12 / (9 * std::pow(physics.cutoff, 9)) - c6 / (3 * std::pow(physics.cutoff, 3));
    if (physics.switch_start) {
        for (const auto& [r, weight] : quadrature(*physics.switch_start, physics.cutoff, 4)) {
            const PairTerm<double> whole = lennard_jones(1 / (r * r), c6, c12);
            const PairTerm<double> kept = lennard_jones(1 / (r * r), c6, c12, lj_switch<double>(physics).at(r));
            missing += weight * r * r * (whole.energy - kept.energy);
        }
    }
    return 2 * kPi * atoms * atoms * missing;
}

double force_constant_at(const Schedule& schedule, std::int64_t step) {
    const auto next = std::ranges::upper_bound(schedule.points, step, {}, &Schedule::Point::step);
    if (next == schedule.points.begin()) return next->k;
    const auto last = next - 1;
    if (next == schedule.points.end()) return last->k;
    return std::lerp(last->k, next->k,
                     static_cast<double>(step - last->step) / static_cast<double>(next->step - last->step));
}

Vec3 scaling_pivot(const Topology& topology) {
    Vec3 sum{};
    Vec3 count{};
    for (const Restraint& restraint : topology.restraints) {
        const bool follows_others = restraint.members.back().weight < 0;
        if (follows_others) continue;
        sum += scale_axes(restraint.centre, restraint.axes);
        count += restraint.axes;
    }
    for (int axis = 0; axis < 3; ++axis) sum[axis] /= std::max(1.0, count[axis]);
    return sum;
}

std::vector<LjType> classify_lj_types(const Topology& topology) {
    const LjTable& table = topology.lj;
    std::vector<LjType> types(table.types, {false, true, 0, 0});
    for (int i = 0; i < table.types; ++i) {
        const int row = i * table.types;
        for (int j = 0; j < table.types; ++j) types[i].interacts |= table.c6[row + j] != 0 || table.c12[row + j] != 0;
        const double c6 = table.c6[row + i];
        const double c12 = table.c12[row + i];
        if (c6 > 0 && c12 > 0) {
            types[i].half_sigma = 0.5 * std::pow(c12 / c6, 1.0 / 6);
            types[i].root_epsilon = c6 / std::sqrt(c12);
        }
    }
    // Of two types that break the rule, the rarer takes the blame, so that most pairs stay on the quick path.
    const std::vector<double> counts = atoms_of_each_type(topology);
    const auto differs = [](double a, double b) { return std::abs(a - b) > 1e-6 * std::abs(b); };
    for (int i = 0; i < table.types; ++i) {
        for (int j = 0; j <= i; ++j) {
            if (!types[i].regular || !types[j].regular) continue;
            double c6 = 0;
            double c12 = 0;
            combine_lj(types[i].half_sigma, types[i].root_epsilon, types[j].half_sigma, types[j].root_epsilon, c6, c12);
            if (differs(c6, table.c6[i * table.types + j]) || differs(c12, table.c12[i * table.types + j])) {
                types[counts[i] < counts[j] ? i : j].regular = false;
            }
        }
    }
    return types;
}

void move_site_forces(const Topology& topology, std::vector<Vec3>& forces) {
    for (const auto& [atoms, site] : topology.waters.molecules) {
        if (site < 0) continue;
        Vec3 shared[3] = {};
        share_site_force(forces[site], topology.waters.site_weight, shared);
        for (int k = 0; k < 3; ++k) forces[atoms[k]] += shared[k];
        forces[site] = {};
    }
}

std::vector<int> free_atoms(const Topology& topology) {
    std::vector<bool> held(topology.size());
    for (const auto& [atoms, site] : topology.waters.molecules) {
        for (const int atom : atoms) held[atom] = true;
        if (site >= 0) held[site] = true;
    }
    for (const HydrogenStar& star : topology.stars) {
        held[star.centre] = true;
        for (int k = 0; k < star.count; ++k) held[star.hydrogens[k]] = true;
    }
    std::vector<int> atoms;
    for (int atom = 0; atom < topology.size(); ++atom) {
        if (!held[atom]) atoms.push_back(atom);
    }
    return atoms;
}

}  // namespace md
