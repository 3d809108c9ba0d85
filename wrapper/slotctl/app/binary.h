// What an ELF or PE file needs of the machine that runs it. The file is only read, so any platform's can be inspected.
#pragma once

#include <compare>
#include <filesystem>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "platform/fatbin.h"

namespace slotctl {

struct Version {
    int first = 0;
    int second = 0;
    int third = 0;

    auto operator<=>(const Version&) const = default;
    explicit operator bool() const { return *this != Version{}; }
    std::string text() const;
};

struct GpuCode : platform::GpuCode {
    Version toolkit;  // the CUDA release that built it, where that shows
};

struct Binary {
    enum class Format { kElf, kPe };
    Format format = Format::kElf;
    std::string processor;  // "x86_64", "i686", "aarch64", "arm"
    bool is_library = false;
    std::string soname;
    std::vector<std::string> needed;
    std::vector<std::string> search_paths;  // RPATH and RUNPATH
    std::set<std::string> opens;            // GPU libraries that it may load at run time; "*" stands for any release
    std::string cufft_condition;            // when it needs cuFFT, if it says so
    Version glibc;
    Version glibcxx;
    GpuCode gpu;
};

struct DamagedBinary : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// None if it is neither ELF nor PE. Throws DamagedBinary.
std::optional<Binary> parse_binary(std::string_view bytes);
std::optional<Binary> read_binary(const std::filesystem::path& path);

// The first bytes of a file.
std::string file_start(const std::filesystem::path& path, std::size_t count);

}  // namespace slotctl
