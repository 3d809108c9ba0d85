#include "platform/fatbin.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace platform {
namespace {

constexpr std::string_view kSignature{"\x50\xed\x55\xba\x01\x00\x10\x00", 8};
constexpr std::size_t kHeaderSize = 16;
constexpr std::size_t kMinImageHeaderSize = 48;

template <class Integer>
Integer read_integer(const char* address) {
    Integer value = 0;
    std::memcpy(&value, address, sizeof value);
    return value;
}

void read_image_header(const char* header, GpuCode& code) {
    const auto architecture = read_integer<std::int32_t>(header + 28);
    if (architecture < 10 || architecture > 999) return;
    const auto kind = read_integer<std::uint16_t>(header);
    if (kind == 1) {
        code.ptx.insert(architecture);
        code.ptx_version = std::max(
            code.ptx_version, {read_integer<std::uint16_t>(header + 26), read_integer<std::uint16_t>(header + 24)});
    } else if (kind == 2) {
        code.machine_code.insert(architecture);
    }
}

}  // namespace

bool GpuCode::runs_on(int architecture) const {
    // Machine code serves later GPUs of its own generation; PTX serves every later GPU.
    return (!ptx.empty() && *ptx.begin() <= architecture) || std::ranges::any_of(machine_code, [&](int built) {
               return built / 10 == architecture / 10 && built <= architecture;
           });
}

GpuCode find_gpu_code(std::string_view bytes) {
    GpuCode code;
    for (auto start = bytes.find(kSignature); start != std::string_view::npos;
         start = bytes.find(kSignature, start + 1)) {
        if (bytes.size() - start < kHeaderSize) break;
        const auto size = read_integer<std::uint64_t>(&bytes[start + kSignature.size()]);
        if (size > bytes.size() - start - kHeaderSize) continue;
        const std::size_t end = start + kHeaderSize + size;
        for (std::size_t image = start + kHeaderSize; image + kMinImageHeaderSize <= end;) {
            const auto header_size = read_integer<std::uint32_t>(&bytes[image + 4]);
            const auto payload_size = read_integer<std::uint64_t>(&bytes[image + 8]);
            if (header_size < kMinImageHeaderSize || payload_size > end - image ||
                header_size > end - image - payload_size)
                break;
            read_image_header(&bytes[image], code);
            image += header_size + payload_size;
            start = image - 1;
        }
    }
    return code;
}

std::string_view get_fatbin_bytes(const void* image) {
    const auto* bytes = static_cast<const char*>(image);
    return {bytes, kHeaderSize + read_integer<std::uint64_t>(bytes + kSignature.size())};
}

}  // namespace platform
