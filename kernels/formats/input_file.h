#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "kernels/system/errors.h"

namespace md {

// A hash that is the same on every machine.
std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed = 0);

// One of the user's files, plain or gzipped, read once from start to end. Failures throw InputError.
class InputFile {
public:
    enum class Empty : std::uint8_t { kRefused, kAllowed };

    explicit InputFile(const std::filesystem::path& path, Empty empty = Empty::kRefused);
    ~InputFile();

    const std::string& name() const { return name_; }

    // The first megabyte, less any byte-order mark, to tell formats apart. Valid until the first read.
    std::string_view head() const { return chunk_; }

    // Empty at the end. Valid until the next read.
    std::string_view read_chunk();
    std::string read_bytes();
    std::string read_text();

    // Once all has been read. It is blind to white space and letter case.
    std::uint64_t digest() const;

    [[noreturn]] void fail(std::string_view cause) const;
    [[noreturn]] void fail(std::int64_t line, std::string_view cause) const;

private:
    void fill(std::string& chunk);

    struct Stream;
    std::unique_ptr<Stream> stream_;
    std::string name_, chunk_;
    bool chunk_is_read_ = false;
};

// Runs `action`, and puts the name of the file or place that is to blame before the text of any InputError.
template <class Action>
auto blaming(const std::string& culprit, const Action& action) {
    try {
        return action();
    } catch (const InputError& error) {
        throw InputError(culprit + ": " + error.what());
    }
}

}  // namespace md
