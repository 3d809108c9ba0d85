#include "kernels/simulation/checkpoint.h"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "platform/files.h"

namespace md {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little && sizeof(int) == 4);
static_assert(sizeof(Vec3) == 24 && sizeof(Vector<int>) == 12 && sizeof(Box) == 72);

constexpr std::array<char, 8> kMagic = {'s', 'l', 'o', 't', 'm', 'd', 'c', 'k'};
constexpr std::uint32_t kFormat = 1;

// The format's one description, for both directions. Each field is named, so no change to a struct can alter it unseen.
template <class File, class SomeCheckpoint, class SomeMinimiser>
void transfer(File& file, SomeCheckpoint& checkpoint, std::uint32_t& minimising, SomeMinimiser& minimiser) {
    auto& method = checkpoint.method;
    auto& [state, barostat] = checkpoint.snapshot;
    file(checkpoint.stamp, checkpoint.seed);
    file(method.coulomb_cutoff, method.split_terms, method.bandwidth, method.mesh, method.mesh_spacing);
    file(method.list_period, method.list_travel);
    file(checkpoint.outputs.table_bytes, checkpoint.outputs.trajectory_bytes, checkpoint.outputs.frames);
    file(minimising, minimiser.iterations, minimiser.downhill_run, minimiser.timestep, minimiser.steering);
    file(barostat.volume);
    for (auto& size : barostat.move_sizes) file(size.max_log_change, size.trial_count, size.accepted_count);
    file(state.step, state.box);
    file.list(state.positions);
    file.list(state.images);
    file.list(state.velocities);
}

class Checksum {
public:
    Checksum() { XXH64_reset(&state_, 0); }
    // Not inlined: GCC 16 would then warn of reads past a small value, on a path that its size rules out.
    [[gnu::noipa]] void add(const void* bytes, std::size_t size) { XXH64_update(&state_, bytes, size); }
    std::uint64_t value() const { return XXH64_digest(&state_); }

private:
    XXH64_state_t state_{};
};

class Writer {
public:
    explicit Writer(const fs::path& path) : path_(path), file_(path, std::ios::binary) {}

    void operator()(const auto&... values) { (write(&values, sizeof values), ...); }

    template <class T>
    void list(const std::vector<T>& items) {
        (*this)(std::uint64_t{items.size()});
        write(items.data(), items.size() * sizeof(T));
    }

    void seal() {
        const std::uint64_t checksum = checksum_.value();
        (*this)(checksum);
        file_.close();
        const int cause = errno;
        if (!file_) throw std::system_error(cause, std::generic_category(), "cannot write " + path_.string());
    }

private:
    void write(const void* bytes, std::size_t size) {
        checksum_.add(bytes, size);
        file_.write(static_cast<const char*>(bytes), static_cast<std::streamsize>(size));
    }

    fs::path path_;
    std::ofstream file_;
    Checksum checksum_;
};

// Checks the whole file before any field is believed, then reads on from the magic number.
class Reader {
public:
    explicit Reader(const fs::path& path) : path_(path), file_(path, std::ios::binary) {
        std::error_code error;
        size_ = fs::file_size(path, error);
        if (error || !file_) fail("it cannot be opened");
        std::uint64_t recorded = 0;
        std::array<char, 8> magic{};
        (*this)(magic);
        if (magic != kMagic) throw ForeignCheckpoint(path.string() + " is not slotmd's");
        file_.seekg(0);
        Checksum checksum;
        std::vector<char> block(1 << 16);
        for (std::uintmax_t left = size_ - sizeof recorded; left > 0; left -= block.size()) {
            block.resize(std::min<std::uintmax_t>(left, block.size()));
            read(block.data(), block.size());
            checksum.add(block.data(), block.size());
        }
        (*this)(recorded);
        if (recorded != checksum.value()) fail("its checksum is wrong");
        file_.seekg(sizeof kMagic);
    }

    void operator()(auto&... values) { (read(&values, sizeof values), ...); }

    template <class T>
    void list(std::vector<T>& items) {
        std::uint64_t count = 0;
        (*this)(count);
        if (count > size_ / sizeof(T)) fail("it is cut short");
        items.resize(count);
        read(items.data(), count * sizeof(T));
    }

    [[noreturn]] void fail(const char* cause) const {
        throw DamagedCheckpoint(fmt::format("{} is damaged: {}", path_.string(), cause));
    }

private:
    void read(void* bytes, std::size_t size) {
        if (!file_.read(static_cast<char*>(bytes), static_cast<std::streamsize>(size))) fail("it is cut short");
    }

    fs::path path_;
    std::ifstream file_;
    std::uintmax_t size_ = 0;
};

void write_checkpoint(const fs::path& path, const Checkpoint& checkpoint) {
    Writer file(path);
    file(kMagic, kFormat);
    std::uint32_t minimising = checkpoint.minimiser ? 1 : 0;
    const Minimiser minimiser = checkpoint.minimiser.value_or(Minimiser{});
    transfer(file, checkpoint, minimising, minimiser);
    file.seal();
    platform::flush_to_disk(path);
}

}  // namespace

Checkpoint read_checkpoint(const fs::path& file) {
    Reader reader(file);
    std::uint32_t format = 0;
    reader(format);
    if (format != kFormat) {
        throw InputError(fmt::format("{} has checkpoint format {}, which needs a later slotmd", file.string(), format));
    }
    Checkpoint checkpoint;
    std::uint32_t minimising = 0;
    Minimiser minimiser;
    transfer(reader, checkpoint, minimising, minimiser);
    if (minimising != 0) checkpoint.minimiser = minimiser;
    return checkpoint;
}

void store_checkpoint(const fs::path& folder, const Checkpoint& checkpoint) {
    const fs::path newest = folder / kCheckpointFile;
    const fs::path draft = fs::path(newest) += ".tmp";
    try {
        write_checkpoint(draft, checkpoint);
    } catch (const std::system_error&) {
        std::error_code ignored;
        fs::remove(draft, ignored);
        throw;
    }
    if (fs::exists(newest)) platform::rename_durably(newest, folder / kPreviousCheckpointFile);
    platform::rename_durably(draft, newest);
}

void keep_trusted_checkpoint(const fs::path& folder) {
    const fs::path trusted = folder / kTrustedCheckpointFile;
    if (!fs::exists(trusted)) platform::replace_file(trusted, platform::read_file(folder / kCheckpointFile));
}

bool return_to_trusted_checkpoint(const fs::path& folder) {
    const fs::path trusted = folder / kTrustedCheckpointFile;
    if (!fs::exists(trusted)) return false;
    platform::replace_file(folder / kPreviousCheckpointFile, platform::read_file(trusted));
    platform::rename_durably(trusted, folder / kCheckpointFile);
    return true;
}

}  // namespace md
