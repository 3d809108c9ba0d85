#include "kernels/cuda/host/integrator.h"

#include <algorithm>

#include "kernels/engine/terms.h"

namespace md::cuda {
namespace {

// Sorted by size, so that few warps hold two sizes, and the slowest start first.
std::vector<StarGroup> make_star_groups(const Topology& topology) {
    std::vector<StarGroup> groups;
    for (const HydrogenStar& star : topology.stars) {
        StarGroup& group = groups.emplace_back(StarGroup{star.count, {star.centre}, {}});
        std::copy_n(star.hydrogens.begin(), star.count, group.atoms + 1);
        std::copy_n(star.lengths.begin(), star.count, group.lengths);
    }
    for (const int atom : free_atoms(topology)) groups.push_back({0, {atom}, {}});
    std::ranges::sort(groups, {}, [](const StarGroup& group) { return std::pair(-group.hydrogens, group.atoms[0]); });
    return groups;
}

std::vector<WaterGroup> make_water_groups(const Topology& topology) {
    std::vector<WaterGroup> groups;
    groups.reserve(topology.waters.molecules.size());
    for (const auto& [atoms, site] : topology.waters.molecules)
        groups.push_back({{atoms[0], atoms[1], atoms[2]}, site});
    return groups;
}

}  // namespace

Integrator::Integrator(const Launcher& launch, const Topology& topology, const Physics& physics, const Atoms& atoms)
    : launch_(launch),
      tables_(launch.gpu),
      has_water_sites_(!topology.waters.molecules.empty() && topology.waters.molecules.front().site >= 0) {
    const std::vector<StarGroup> stars = make_star_groups(topology);
    arguments_.atoms = atoms;
    arguments_.stars = tables_.add("constraints", stars);
    arguments_.star_count = static_cast<int>(stars.size());
    arguments_.waters = tables_.add("waters", make_water_groups(topology));
    arguments_.water_count = static_cast<int>(topology.waters.molecules.size());
    if (arguments_.water_count > 0) arguments_.water = rigid_water<float>(topology);
    arguments_.site_weight = static_cast<float>(topology.waters.site_weight);
    arguments_.factors = step_factors<float>(physics.timestep, physics.friction, physics.temperature);
    arguments_.seed = physics.seed;
}

void Integrator::integrate(int step_offset, bool may_overlap) const {
    IntegratorArguments arguments = arguments_;
    arguments.step_offset = step_offset;
    const int block_count =
        divide_rounding_up(arguments.star_count + arguments.water_count, IntegratorArguments::kThreads);
    launch_(launch_.integrate, {.block_count = block_count, .may_overlap = may_overlap}, arguments);
}

void Integrator::advance_clock(int step_count) const {
    launch_(launch_.advance_clock, {.block_count = 1}, ClockArguments{arguments_.atoms, step_count});
}

void Integrator::place_water_sites() const {
    if (has_water_sites_) launch_(launch_.place_water_sites, arguments_.water_count, arguments_);
}

}  // namespace md::cuda
