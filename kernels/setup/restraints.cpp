#include "kernels/setup/restraints.h"

#include "kernels/formats/text.h"
#include "kernels/setup/selection.h"
#include "kernels/setup/settings.h"
#include "kernels/setup/starting_state.h"
#include "kernels/system/units.h"

namespace md {
namespace {

using Members = std::vector<Restraint::Member>;

// As in ACEMD, a schedule that starts late rises to its first set-point from nothing.
Schedule make_schedule(const RestraintRequest& request, double timestep) {
    Schedule schedule;
    for (const auto& [k, when] : request.set_points) {
        const std::int64_t step = steps_in(when, timestep);
        if (schedule.points.empty() && step > 0) schedule.points.push_back({0, 0});
        if (!schedule.points.empty() && step <= schedule.points.back().step) {
            throw InputError("each set-point must come at a later step than the one before");
        }
        schedule.points.push_back({step, k * kKcal / (kAngstrom * kAngstrom)});
    }
    return schedule;
}

// Waters' sites have no motion of their own to restrain.
std::vector<int> movable_atoms(const std::string& selection, const Atoms& atoms, const Topology& topology) {
    std::vector<int> chosen = select_atoms(selection, atoms);
    std::erase_if(chosen, [&](int atom) { return topology.masses[atom] == 0; });
    if (chosen.empty()) throw InputError(fmt::format("the selection {} matches no atoms", quote(selection)));
    return chosen;
}

Members by_mass(const std::vector<int>& atoms, const Topology& topology, double sign) {
    double total = 0;
    for (const int atom : atoms) total += topology.masses[atom];
    Members members;
    members.reserve(atoms.size());
    for (const int atom : atoms) members.push_back({atom, sign * topology.masses[atom] / total});
    return members;
}

Vec3 weighted_sum(const Members& members, const std::vector<Vec3>& positions) {
    Vec3 sum = {0, 0, 0};
    for (const auto& [atom, weight] : members) sum += positions[atom] * weight;
    return sum;
}

std::string describe(const RestraintRequest& request, const Vec3& width, const Schedule& schedule, std::size_t atoms) {
    const auto triple = [](const Vec3& v) { return fmt::format("\"{:.10g} {:.10g} {:.10g}\"", v.x, v.y, v.z); };
    std::string text = fmt::format("axes {}{}{} width {}", request.axes.x != 0 ? "x" : "",
                                   request.axes.y != 0 ? "y" : "", request.axes.z != 0 ? "z" : "", triple(width));
    if (request.centre) text += " fbcentre " + triple(*request.centre);
    if (length(request.centre_offset) > 0) text += " fbcentreoffset " + triple(request.centre_offset);
    text += " setpoints";
    for (const auto& [step, k] : schedule.points)
        text += fmt::format(" {:.10g}@{}", k * kAngstrom * kAngstrom / kKcal, step);
    return fmt::format("{} # {} atoms", text, atoms);
}

class RestraintBuilder {
public:
    RestraintBuilder(const RunFile& file, const Atoms& atoms, Input& input, Record& record)
        : timestep_(file.timestep),
          atoms_(atoms),
          topology_(input.topology),
          state_(input.state),
          record_(record),
          reference_(state_.positions) {
        if (file.fbrefcoor.empty()) return;
        const std::vector<Vec3> given =
            read_coordinates("fbrefcoor", file.fbrefcoor, topology_.size(), record).positions;
        for (int atom = 0; atom < topology_.size(); ++atom)
            reference_[atom] = image_near(given[atom], reference_[atom]);
    }

    void add(const RestraintRequest& request) {
        constexpr double kMostMembers = 2e7;
        topology_.schedules.push_back(make_schedule(request, timestep_));
        const std::vector<int> chosen = movable_atoms(request.selection, atoms_, topology_);
        Members anchor;
        if (!request.centre_selection.empty()) {
            anchor = by_mass(movable_atoms(request.centre_selection, atoms_, topology_), topology_, -1);
        }
        // As in ACEMD, atoms that are sent to one centre get a box that can hold them as they are.
        const Vec3 width = request.width.value_or(request.centre && !request.group ? extent_of(chosen) : Vec3{0, 0, 0});
        if (request.group) {
            add_one(request, width, by_mass(chosen, topology_, 1), anchor);
        } else if (1.0 * std::ssize(chosen) * std::ssize(anchor) > kMostMembers) {
            throw InputError("too many atoms are each held near too large a group: use a grouprestraint");
        } else {
            for (const int atom : chosen) add_one(request, width, {{atom, 1}}, anchor);
        }
        keep_record(request, width, chosen, anchor);
    }

private:
    // In a leaning cell, a gap along a free axis moves the nearest image along the others too. That is right if the
    // target has been wrapped, and wrong if the gap is arbitrary, so the image that ends up nearer along `axes` wins.
    Vec3 image_near(const Vec3& point, const Vec3& target, const Vec3& axes = {1, 1, 1}) const {
        const auto across = [&](const Vec3& gap) {
            return point + nearest_lattice_vector(gap, state_.box, state_.box.inverse_diagonal());
        };
        return std::ranges::min(across(target - point), across(scale_axes(target - point, axes)), {},
                                [&](const Vec3& image) { return length(scale_axes(target - image, axes)); });
    }

    // In A, as the run file's widths are.
    Vec3 extent_of(const std::vector<int>& atoms) const {
        Vec3 extent{};
        for (int axis = 0; axis < 3; ++axis) {
            const auto along = [&](int atom) { return reference_[atom][axis]; };
            const auto [lowest, highest] = std::ranges::minmax(atoms, {}, along);
            extent[axis] = (along(highest) - along(lowest)) / kAngstrom;
        }
        return extent;
    }

    void add_one(const RestraintRequest& request, const Vec3& width, Members members, const Members& anchor) {
        const Vec3 given = request.centre   ? *request.centre * kAngstrom
                           : anchor.empty() ? weighted_sum(members, reference_)
                                            : Vec3{0, 0, 0};
        members.insert(members.end(), anchor.begin(), anchor.end());
        const Vec3 centre = image_near(given + request.centre_offset * kAngstrom,
                                       weighted_sum(members, state_.positions), request.axes);
        topology_.restraints.push_back({std::move(members), centre, width * (kAngstrom / 2), request.axes,
                                        static_cast<int>(topology_.schedules.size()) - 1});
    }

    // The stamp takes the atoms chosen, however the selections were spelled.
    void keep_record(const RestraintRequest& request, const Vec3& width, const std::vector<int>& chosen,
                     const Members& anchor) {
        const std::string_view keyword = request.group ? "grouprestraint" : "atomrestraint";
        const std::string details = describe(request, width, topology_.schedules.back(), chosen.size());
        const std::string around = anchor.empty() ? "" : " fbcentresel " + quote(request.centre_selection);
        record_.echo_only(keyword, fmt::format("{}{} {}", quote(request.selection), around, details));
        std::string numbers;
        for (const int atom : chosen) numbers += fmt::format(" {}", atom);
        for (const auto& member : anchor) numbers += fmt::format(" -{}", member.atom);
        record_.stamp(fmt::format("{} {}{}", keyword, details, numbers));
    }

    double timestep_;
    const Atoms& atoms_;
    Topology& topology_;
    const State& state_;
    Record& record_;
    std::vector<Vec3> reference_;
};

}  // namespace

void add_restraints(const std::string& run_file_name, const RunFile& file, const Atoms& atoms, Input& input,
                    Record& record) {
    RestraintBuilder builder(file, atoms, input, record);
    for (const RestraintRequest& request : file.restraints) {
        blaming(fmt::format("{}, line {}", run_file_name, request.line), [&] { builder.add(request); });
    }
}

}  // namespace md
