#include "kernels/formats/input_file.h"

#include <fmt/core.h>
#include <zlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cerrno>
#include <cstring>
#include <future>
#include <utility>

namespace md {
namespace {

constexpr unsigned kChunkBytes = 1U << 20;
constexpr std::size_t kMaxWholeFileBytes = std::size_t{2} << 30;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

gzFile open_for_reading(const std::filesystem::path& path) {
#ifdef _WIN32
    return gzopen_w(path.c_str(), "rb");
#else
    return gzopen(path.c_str(), "rb");
#endif
}

}  // namespace

std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed) { return XXH64(bytes.data(), bytes.size(), seed); }

struct InputFile::Stream {
    std::unique_ptr<gzFile_s, int (*)(gzFile)> file{nullptr, gzclose};
    XXH64_state_t hash{};
    std::string squeezed;
    // A long file's next chunk is unpacked and hashed while the last is parsed.
    std::string next;
    std::future<void> reading;

    void add_to_hash(std::string_view bytes) {
        squeezed.resize(bytes.size());
        char* const kept = squeezed.data();
        std::size_t count = 0;
#pragma GCC unroll 8
        for (const char c : bytes) {
            kept[count] = static_cast<char>(c | 0x20);
            count += static_cast<unsigned char>(c) > ' ' ? 1 : 0;
        }
        XXH64_update(&hash, kept, count);
    }
};

InputFile::InputFile(const std::filesystem::path& path, Empty empty)
    : stream_(std::make_unique<Stream>()), name_(path.string()) {
    stream_->file.reset(open_for_reading(path));
    if (!stream_->file) fail(fmt::format("cannot be opened: {}", std::strerror(errno)));
    gzbuffer(stream_->file.get(), kChunkBytes / 8);
    XXH64_reset(&stream_->hash, 0);
    fill(chunk_);
    if (chunk_.starts_with(kByteOrderMark)) chunk_.erase(0, kByteOrderMark.size());
    stream_->add_to_hash(chunk_);
    if (chunk_.empty() && empty == Empty::kRefused) fail("is empty");
    if (chunk_.starts_with("<soft_link>")) fail("is a BOINC soft link: give the file <copy_file/> in its template");
}

InputFile::~InputFile() {
    if (stream_->reading.valid()) stream_->reading.wait();
}

void InputFile::fill(std::string& chunk) {
    chunk.resize(kChunkBytes);
    const int count = gzread(stream_->file.get(), chunk.data(), kChunkBytes);
    int status = Z_OK;
    gzerror(stream_->file.get(), &status);
    if (status == Z_ERRNO) fail(fmt::format("cannot be read: {}", std::strerror(errno)));
    if (status == Z_BUF_ERROR) fail("is cut short: its gzip stream does not end");
    if (status != Z_OK || count < 0) fail("is damaged: its gzip stream does not unpack");
    chunk.resize(count);
}

std::string_view InputFile::read_chunk() {
    Stream& stream = *stream_;
    if (std::exchange(chunk_is_read_, true)) {
        if (!stream.reading.valid()) return {};
        stream.reading.get();
        std::swap(chunk_, stream.next);
    }
    if (gzeof(stream.file.get()) == 0) {
        stream.reading = std::async(std::launch::async, [this, &stream] {
            fill(stream.next);
            stream.add_to_hash(stream.next);
        });
    }
    return chunk_;
}

std::string InputFile::read_bytes() {
    std::string bytes;
    for (std::string_view chunk = read_chunk(); !chunk.empty(); chunk = read_chunk()) {
        if (bytes.size() + chunk.size() > kMaxWholeFileBytes) fail("is larger than the limit of 2 GiB");
        bytes += chunk;
    }
    return bytes;
}

std::string InputFile::read_text() {
    if (head().find('\0') != std::string_view::npos) fail("is binary or UTF-16, where ASCII or UTF-8 text is needed");
    if (head().find('\n') == std::string_view::npos && head().find('\r') < head().size() - 1) {
        fail("ends its lines with a carriage return alone: save it with Unix or Windows line ends");
    }
    return read_bytes();
}

std::uint64_t InputFile::digest() const { return XXH64_digest(&stream_->hash); }

void InputFile::fail(std::string_view cause) const { throw InputError(fmt::format("{}: {}", name_, cause)); }

void InputFile::fail(std::int64_t line, std::string_view cause) const {
    throw InputError(fmt::format("{}, line {}: {}", name_, line, cause));
}

}  // namespace md
