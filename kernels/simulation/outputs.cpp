#include "kernels/simulation/outputs.h"

#include <fmt/core.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "kernels/formats/final_state.h"
#include "platform/files.h"

namespace md {
namespace {

namespace fs = std::filesystem;

// Returns the offset at which the bytes end.
std::int64_t write_at(const fs::path& path, std::int64_t offset, std::string_view bytes) {
    if (bytes.empty()) return offset;
    std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
    file.seekp(offset);
    file << bytes;
    if (file) file.close();
    const int cause = errno;
    if (!file) throw std::system_error(cause, std::generic_category(), "cannot write " + path.string());
    platform::flush_to_disk(path);
    return offset + std::ssize(bytes);
}

std::int64_t size_of(const fs::path& file) { return static_cast<std::int64_t>(fs::file_size(file)); }

// Returns the file's size.
std::int64_t begin_file(const fs::path& file, std::string_view header) {
    platform::replace_file(file, header);
    return std::ssize(header);
}

}  // namespace

std::string table_heading() {
    std::string heading = "step,time_ps,potential_kj_mol,kinetic_kj_mol,total_kj_mol,temperature_k,volume_nm3";
    for (const std::string_view term : kTermNames) heading += fmt::format(",{}_kj_mol", term);
    return heading + "\n";
}

Outputs::Outputs(const fs::path& folder, const Input& input)
    : folder_(folder),
      table_(folder / kTableFile),
      trajectory_(folder / input.run.trajectory_file),
      layout_{trajectory_format(trajectory_).value(), input.topology.size(), input.run.trajectory_period,
              input.physics.timestep} {
    if (!fs::is_directory(fs::absolute(trajectory_).parent_path()) || fs::is_directory(trajectory_)) {
        throw InputError(
            fmt::format("trajectoryfile {} must name a file in a folder that exists", trajectory_.string()));
    }
    if (input.run.holds_centre) held_centre_.emplace(input.topology, input.state);
}

std::optional<fs::path> Outputs::shorter_than(const OutputSizes& sizes) const {
    if (fs::exists(table_) && size_of(table_) < sizes.table_bytes) return table_;
    if (fs::exists(trajectory_) && size_of(trajectory_) < sizes.trajectory_bytes) return trajectory_;
    return std::nullopt;
}

bool Outputs::has_results() const {
    return (fs::exists(table_) && size_of(table_) > std::ssize(table_heading())) ||
           (fs::exists(trajectory_) && size_of(trajectory_) > std::ssize(trajectory_header(layout_, 0)));
}

std::vector<fs::path> Outputs::cut_back(const OutputSizes& sizes) {
    sizes_ = sizes;
    std::vector<fs::path> begun;
    if (sizes.table_bytes > 0 && fs::exists(table_)) {
        fs::resize_file(table_, sizes.table_bytes);
    } else {
        sizes_.table_bytes = begin_file(begun.emplace_back(table_), table_heading());
    }
    if (sizes.table_bytes > 0 && fs::exists(trajectory_)) {
        fs::resize_file(trajectory_, sizes.trajectory_bytes);
        write_at(trajectory_, 0, trajectory_header(layout_, sizes.frames));
    } else {
        sizes_.trajectory_bytes = begin_file(begun.emplace_back(trajectory_), trajectory_header(layout_, 0));
        sizes_.frames = 0;
    }
    return begun;
}

void Outputs::add_row(const Observation& row) {
    std::string line = fmt::format("{},{:.4f},{:.4f},{:.4f},{:.4f},{:.4f},{:.6f}", row.step, row.time,
                                   total(row.energies), row.kinetic, row.total_energy(), row.temperature, row.volume);
    for (const double energy : row.energies) line += fmt::format(",{:.4f}", energy);
    sizes_.table_bytes = write_at(table_, sizes_.table_bytes, line + "\n");
}

void Outputs::add_frame(State state) {
    if (held_centre_) held_centre_->apply(state);
    sizes_.trajectory_bytes = write_at(trajectory_, sizes_.trajectory_bytes, trajectory_frame(layout_, state));
    write_at(trajectory_, 0, trajectory_header(layout_, ++sizes_.frames));
}

void Outputs::write_final_state(State state) const {
    if (held_centre_) held_centre_->apply(state);
    platform::replace_file(folder_ / kPositionsFile, coor_file(state));
    platform::replace_file(folder_ / kVelocitiesFile, vel_file(state));
    platform::replace_file(folder_ / kCellFile, xsc_file(state));
}

}  // namespace md
