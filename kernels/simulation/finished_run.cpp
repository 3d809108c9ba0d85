#include "kernels/simulation/finished_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/formats/namd.h"
#include "kernels/formats/text.h"
#include "kernels/simulation/outputs.h"
#include "kernels/simulation/report.h"

namespace md {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLeadingColumns = 7;
constexpr double kHottestSoundRun = 2000;  // K

TableRow read_row(Text& text) {
    std::string line(text.next_line());
    std::ranges::replace(line, ',', ' ');
    std::vector<double> values;
    for (const std::string_view word : split(line)) {
        const std::optional<double> value = to_real(word);
        if (!value) text.fail(quote(word) + " is not a finite number");
        values.push_back(*value);
    }
    if (values.size() != kLeadingColumns + kTermCount) text.fail("the row is incomplete");
    const TableRow row = {values[0], values[1], values[2], values[3], values[4], values[5], values[6]};

    const double terms = std::accumulate(values.begin() + kLeadingColumns, values.end(), 0.0);
    if (std::abs(terms - row.potential) > 0.01 || std::abs(row.potential + row.kinetic - row.total) > 0.01) {
        text.fail("the energies do not add up");
    }
    if (row.temperature < 0 || row.temperature > kHottestSoundRun || row.kinetic < 0 || row.volume <= 0) {
        text.fail(fmt::format("{} K in {} nm^3 is absurd", row.temperature, row.volume));
    }
    // Ionic crystals, the most strongly bound matter that is simulated, reach 2e4 kJ/mol in a cubic nanometre.
    if (std::abs(row.potential) > 1e5 * row.volume) text.fail("the potential energy is absurd");
    return row;
}

std::vector<TableRow> read_table(const fs::path& path) {
    InputFile file(path);
    Text text(file);
    if (std::string(text.next_line()) + "\n" != table_heading()) text.fail("this is not slotmd's table");
    std::vector<TableRow> rows;
    while (!text.at_end()) {
        rows.push_back(read_row(text));
        if (rows.size() == 1) continue;
        // Only the last row may come early.
        const double gap = rows.back().step - rows[rows.size() - 2].step;
        const double period = rows.size() == 2 ? gap : rows[1].step - rows[0].step;
        if (gap <= 0 || gap > period || (gap < period && !text.at_end())) text.fail("a row is missing or repeated");
    }
    if (rows.empty()) text.fail("the table has no rows");
    return rows;
}

void require_finished(const fs::path& folder, const TableRow& last) {
    if (!fs::exists(folder / kCellFile)) {
        // A server may have been sent the table without the final state, but a slot without it is unfinished.
        if (!fs::exists(folder / kProgressFile) && !fs::exists(folder / kCheckpointFile)) return;
        throw InputError(fmt::format("{} is missing: the run has not finished", (folder / kCellFile).string()));
    }
    InputFile file(folder / kCellFile);
    const double volume = read_xsc(file).volume();
    InputFile again(folder / kCellFile);
    Text text(again);
    std::string_view line = text.next_line();
    while (line.starts_with('#')) line = text.next_line();
    if (to_real(take_word(line)) != last.step || std::abs(volume / last.volume - 1) > 1e-5) {
        text.fail("the final state is not that of the table's last row");
    }
}

void require_sound_state(const fs::path& path, const TableRow& last) {
    InputFile file(path);
    const std::vector<Vec3> vectors = read_namd_vectors(file, kAngstrom);
    if (!std::ranges::all_of(vectors, [](const Vec3& vector) { return length(vector) < 1e7; })) {
        throw InputError(path.string() + " holds an absurd value");
    }
    // A crash can leave a stretch of a file zeroed. Massless sites are at rest, but make up a quarter of the atoms at
    // most.
    const auto zeros = std::ranges::count(vectors, Vec3{0, 0, 0});
    const bool is_blank =
        path.filename() == kPositionsFile ? zeros > 1 : last.temperature > 0 && 4 * zeros > std::ssize(vectors);
    if (is_blank) throw InputError(fmt::format("{} holds only zeros for {} atoms", path.string(), zeros));
}

}  // namespace

FinishedRun read_finished_run(const fs::path& path) {
    if (!fs::is_directory(path)) return {read_table(path), {}, {}};
    FinishedRun run = {read_table(path / kTableFile), {}, {}};
    require_finished(path, run.rows.back());
    run.files.emplace();
    for (const fs::path& file : fs::directory_iterator(path)) {
        const bool holds_state = file.filename() == kPositionsFile || file.filename() == kVelocitiesFile;
        if (holds_state) require_sound_state(file, run.rows.back());
        if (holds_state || trajectory_format(file)) run.files->emplace(file.filename().string(), file);
    }
    if (fs::exists(path / kCheckpointFile)) run.stamp = read_checkpoint(path / kCheckpointFile).stamp;
    return run;
}

}  // namespace md
