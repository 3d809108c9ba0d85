#include "wrapper/slotctl/app/binary.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <map>

#include "platform/files.h"
#include "wrapper/job/text.h"

namespace slotctl {
namespace {

using Offset = std::uint64_t;

constexpr std::string_view kElfMagic = "\177ELF";
constexpr std::string_view kDosMagic = "MZ";
// Far above any real file, so that a damaged one cannot keep us busy.
constexpr std::size_t kMostEntries = 4096;
constexpr std::size_t kLongestName = 1 << 16;

// Little-endian fields, with every access checked.
class Bytes {
public:
    explicit Bytes(std::string_view bytes) : bytes_(bytes) {}

    bool holds(Offset at, Offset count) const { return at <= bytes_.size() && count <= bytes_.size() - at; }

    void require(Offset at, Offset count) const {
        if (!holds(at, count)) throw DamagedBinary("the file is cut short or damaged");
    }

    Offset number(Offset at, std::size_t width) const {
        require(at, width);
        Offset value = 0;
        std::memcpy(&value, bytes_.data() + at, width);
        return value;
    }

    std::string text(Offset at) const {
        require(at, 1);
        const auto rest = bytes_.substr(at, kLongestName);
        return std::string(rest.substr(0, rest.find('\0')));
    }

private:
    std::string_view bytes_;
};

// Where the loader puts each part of the file.
class AddressMap {
public:
    void add(Offset address, Offset size, Offset offset) { parts_.push_back({address, size, offset}); }

    Offset offset_of(Offset address) const {
        for (const auto& part : parts_) {
            if (address - part.address < part.size) return address - part.address + part.offset;
        }
        throw DamagedBinary("a table lies outside the file");
    }

private:
    struct Part {
        Offset address, size, offset;
    };
    std::vector<Part> parts_;
};

std::string processor_name(Offset code) {
    static const std::map<Offset, std::string> kNames{
        {3, "i686"},     {40, "arm"},    {62, "x86_64"},     {183, "aarch64"},  // ELF
        {0x14c, "i686"}, {0x1c4, "arm"}, {0x8664, "x86_64"}, {0xaa64, "aarch64"}};
    const auto name = kNames.find(code);
    return name == kNames.end() ? fmt::format("processor {}", code) : name->second;
}

void note_symbol_version(const std::string& name, Binary& binary) {
    for (const auto& [prefix, newest] : {std::pair{"GLIBC_", &binary.glibc}, std::pair{"GLIBCXX_", &binary.glibcxx}}) {
        if (!name.starts_with(prefix)) continue;
        auto parts = wrapper::split(name.substr(std::strlen(prefix)), ".");
        parts.resize(3);
        const auto part = [&](int i) {
            return std::clamp(wrapper::to_int(wrapper::whole_number(parts[i]).value_or(0)), 0, 9999);
        };
        Version version{part(0), part(1), part(2)};
        if (name == "GLIBC_ABI_DT_RELR") version = {2, 36};
        *newest = std::max(*newest, version);
    }
}

class ElfReader {
public:
    explicit ElfReader(Bytes bytes) : bytes_(bytes), word_(bytes.number(4, 1) == 2 ? 8 : 4) {}

    Binary read() {
        if (bytes_.number(5, 1) != 1) throw DamagedBinary("it is for a big-endian processor");
        binary_.processor = processor_name(bytes_.number(18, 2));
        read_segments();
        if (dynamic_.contains(kStrings)) read_names();
        const bool is_pie = (value(kFlags1) & 0x08000000) != 0;
        binary_.is_library = bytes_.number(16, 2) == 3 && !is_pie && (!has_interpreter_ || !binary_.soname.empty());
        return binary_;
    }

private:
    enum Tag : Offset {
        kNeeded = 1,
        kStrings = 5,
        kSoname = 14,
        kRpath = 15,
        kRunpath = 29,
        kFlags1 = 0x6ffffffb,
        kVersionsNeeded = 0x6ffffffe
    };

    Offset word(Offset at) const { return bytes_.number(at, word_); }
    Offset value(Tag tag) const { return dynamic_.contains(tag) ? dynamic_.find(tag)->second : 0; }

    void read_segments() {
        const Offset table = word(24 + word_);
        const Offset entry_size = bytes_.number(30 + 3 * word_, 2);
        for (Offset i = 0; i < bytes_.number(32 + 3 * word_, 2); ++i) {
            const Offset entry = table + i * entry_size;
            const Offset offset = word(entry + word_);
            const Offset size = word(entry + 4 * word_);
            const Offset type = bytes_.number(entry, 4);
            if (type == 1 && size > 0) {
                bytes_.require(offset, size);
                addresses_.add(word(entry + 2 * word_), size, offset);
            }
            if (type == 2 && size > 0 && dynamic_.empty()) read_dynamic(offset);
            if (type == 3) has_interpreter_ = true;
        }
    }

    void read_dynamic(Offset at) {
        for (; word(at) != 0 && dynamic_.size() < kMostEntries; at += 2 * word_)
            dynamic_.emplace(word(at), word(at + word_));
    }

    void read_names() {
        const Offset strings = addresses_.offset_of(value(kStrings));
        for (const auto& [tag, name] : dynamic_) {
            if (tag == kNeeded) binary_.needed.push_back(bytes_.text(strings + name));
            if (tag == kSoname) binary_.soname = bytes_.text(strings + name);
            if (tag == kRpath || tag == kRunpath) {
                for (auto& path : wrapper::split(bytes_.text(strings + name), ":"))
                    binary_.search_paths.push_back(path);
            }
        }
        if (!dynamic_.contains(kVersionsNeeded)) return;
        // A chain of libraries, each with a chain of versions.
        std::size_t seen = 0;
        for (Offset library = addresses_.offset_of(value(kVersionsNeeded)), next = 1; next != 0; library += next) {
            for (Offset version = library + bytes_.number(library + 8, 4), step = 1; step != 0; version += step) {
                if (++seen > kMostEntries) throw DamagedBinary("its list of symbol versions has no end");
                note_symbol_version(bytes_.text(strings + bytes_.number(version + 8, 4)), binary_);
                step = bytes_.number(version + 12, 4);
            }
            next = bytes_.number(library + 12, 4);
        }
    }

    Bytes bytes_;
    std::size_t word_;
    Binary binary_;
    AddressMap addresses_;
    std::multimap<Offset, Offset> dynamic_;
    bool has_interpreter_ = false;
};

// None for a file that merely begins with the two letters.
std::optional<Binary> read_pe(const Bytes& bytes) {
    const Offset header = bytes.holds(0x3c, 4) ? bytes.number(0x3c, 4) : 0;
    if (!bytes.holds(header, 4) || bytes.number(header, 4) != 0x4550) return {};
    Binary binary;
    binary.format = Binary::Format::kPe;
    binary.processor = processor_name(bytes.number(header + 4, 2));
    binary.is_library = (bytes.number(header + 22, 2) & 0x2000) != 0;

    const Offset optional = header + 24;
    AddressMap addresses;
    for (Offset i = 0; i < bytes.number(header + 6, 2); ++i) {
        const Offset section = optional + bytes.number(header + 20, 2) + 40 * i;
        const Offset size = bytes.number(section + 16, 4);
        bytes.require(bytes.number(section + 20, 4), size);
        addresses.add(bytes.number(section + 12, 4), size, bytes.number(section + 20, 4));
    }

    struct ImportTable {
        Offset directory, entry_size, name_field;
    };
    const Offset directories = optional + (bytes.number(optional, 2) == 0x20b ? 112 : 96);
    for (const auto& table : {ImportTable{1, 20, 12}, ImportTable{13, 32, 4}}) {  // the second is delay-loaded
        if (table.directory >= bytes.number(directories - 4, 4)) continue;
        const Offset address = bytes.number(directories + 8 * table.directory, 4);
        if (address == 0) continue;
        for (Offset field = addresses.offset_of(address) + table.name_field;
             bytes.number(field, 4) != 0 && binary.needed.size() < kMostEntries; field += table.entry_size) {
            binary.needed.push_back(bytes.text(addresses.offset_of(bytes.number(field, 4))));
        }
    }
    return binary;
}

// The first CUDA release that wrote this version of PTX.
Version toolkit_of_ptx(int major, int minor) {
    if (major == 8) return {12, minor < 6 ? minor : minor + 1};
    if (major == 6) return minor < 3 ? Version{9, minor} : Version{10, minor - 3};
    return major >= 7 ? Version{major + 4, minor} : Version{8, 0};
}

// The sentence in which a program says when it needs cuFFT, as slotmd's error message does.
std::string find_cufft_condition(std::string_view text) {
    constexpr std::size_t kMaxLength = 200;
    const auto start = text.find("cuFFT is needed only ");
    if (start == std::string_view::npos) return {};
    const std::string_view rest = text.substr(start, kMaxLength);
    return {rest.begin(),
            std::ranges::find_if(rest, [](char character) { return character < ' ' || character > '~'; })};
}

std::set<std::string> find_gpu_library_names(std::string_view text, Binary::Format format) {
    using Prefixes = std::array<std::string_view, 4>;
    constexpr Prefixes kElfNames{"libcuda.so", "libOpenCL.so", "libcufft.so.", "libnvrtc.so."};
    constexpr Prefixes kPeNames{"nvcuda.dll", "OpenCL.dll", "cufft64_", "nvrtc64_"};
    std::set<std::string> names;
    for (const auto prefix : format == Binary::Format::kElf ? kElfNames : kPeNames) {
        for (auto at = text.find(prefix); at != std::string_view::npos; at = text.find(prefix, at + 1)) {
            const auto rest = text.substr(at, 32);
            const auto end = rest.find_first_not_of("0123456789._dl", prefix.size());
            if (end == std::string_view::npos) continue;
            const bool is_whole = std::isalnum(rest[end - 1]) != 0;
            if (is_whole && rest[end] == '\0') names.emplace(rest.substr(0, end));
            if (!is_whole && (rest[end] == '{' || rest[end] == '%')) names.insert(std::string(prefix) + '*');
        }
    }
    // A compiler may build a short name into its code, but the entry point is still sought by its text.
    const auto seeks = [&](std::string_view entry) { return wrapper::contains(text, std::string(entry) + '\0'); };
    const bool is_elf = format == Binary::Format::kElf;
    if (seeks("cuInit")) names.emplace(is_elf ? "libcuda.so.1" : "nvcuda.dll");
    if (seeks("clGetPlatformIDs")) names.emplace(is_elf ? "libOpenCL.so.1" : "OpenCL.dll");
    return names;
}

}  // namespace

std::string Version::text() const {
    return third == 0 ? fmt::format("{}.{}", first, second) : fmt::format("{}.{}.{}", first, second, third);
}

std::optional<Binary> parse_binary(std::string_view bytes) {
    std::optional<Binary> binary;
    if (bytes.starts_with(kElfMagic)) {
        // GPU code and object files are data that a program reads.
        const Offset type = Bytes(bytes).number(16, 2);
        const Offset processor = Bytes(bytes).number(18, 2);
        if (type == 1 || processor == 190 || processor == 224) return {};
        binary = ElfReader(Bytes(bytes)).read();
    }
    if (bytes.starts_with(kDosMagic)) binary = read_pe(Bytes(bytes));
    if (!binary) return {};
    binary->gpu = {platform::find_gpu_code(bytes), {}};
    const auto [major, minor] = binary->gpu.ptx_version;
    if (!binary->gpu.ptx.empty()) binary->gpu.toolkit = toolkit_of_ptx(major, minor);
    binary->cufft_condition = find_cufft_condition(bytes);
    binary->opens = find_gpu_library_names(bytes, binary->format);
    binary->opens.erase(binary->soname);
    for (const auto& name : binary->needed) binary->opens.erase(name);
    return binary;
}

std::string file_start(const std::filesystem::path& path, std::size_t count) {
    std::string start(count, '\0');
    start.resize(std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
    return start;
}

std::optional<Binary> read_binary(const std::filesystem::path& path) {
    const auto start = file_start(path, kElfMagic.size());
    if (start != kElfMagic && !start.starts_with(kDosMagic)) return {};
    return parse_binary(platform::read_file(path));
}

}  // namespace slotctl
