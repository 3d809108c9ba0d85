#include "platform/cuda_driver.h"

#include <fmt/format.h>

#include <array>

namespace platform {
namespace {

#ifdef _WIN32
constexpr const char* kDriverFile = "nvcuda.dll";
#else
constexpr const char* kDriverFile = "libcuda.so.1";
#endif

// Values of CUresult and CUdevice_attribute, which are part of the driver's binary interface.
constexpr int kSuccess = 0;
constexpr int kNoDevice = 100;
constexpr int kMultiprocessorCount = 16;
constexpr int kKernelExecTimeout = 17;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

std::string uuid_text(const std::array<unsigned char, 16>& bytes) {
    std::string text = "GPU";
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
        text += fmt::format("{:02x}", bytes[i]);
    }
    return text;
}

}  // namespace

template <class... Arguments>
void CudaDriver::call(const char* symbol, Arguments... arguments) const {
    int (*entry)(Arguments...) = nullptr;
    library_.bind(entry, symbol);
    check(entry(arguments...), fmt::format("ask the CUDA driver ({})", symbol));
}

CudaDriver::CudaDriver() : library_(kDriverFile) {
    int (*init)(unsigned) = nullptr;
    library_.bind(init, "cuInit");
    const int result = init(0);
    sees_cards_ = result != kNoDevice;
    if (sees_cards_) check(result, "start the CUDA driver");
}

int CudaDriver::version() const {
    int version = 0;
    call("cuDriverGetVersion", &version);
    return version;
}

std::vector<CudaDevice> CudaDriver::devices() const {
    int count = 0;
    if (sees_cards_) call("cuDeviceGetCount", &count);
    std::vector<CudaDevice> devices;
    devices.reserve(count);
    for (int ordinal = 0; ordinal < count; ++ordinal) devices.push_back(describe(ordinal));
    return devices;
}

CudaDevice CudaDriver::describe(int ordinal) const {
    int handle = 0;
    call("cuDeviceGet", &handle, ordinal);
    const auto attribute = [&](int which) {
        int value = 0;
        call("cuDeviceGetAttribute", &value, which, handle);
        return value;
    };
    const auto text = [&](const char* symbol) {
        std::array<char, 256> buffer{};
        call(symbol, buffer.data(), static_cast<int>(buffer.size() - 1), handle);
        return std::string(buffer.data());
    };
    std::array<unsigned char, 16> uuid{};
    call("cuDeviceGetUuid", uuid.data(), handle);

    CudaDevice device;
    device.ordinal = ordinal;
    device.name = text("cuDeviceGetName");
    device.uuid = uuid_text(uuid);
    device.pci_bus_id = text("cuDeviceGetPCIBusId");
    device.architecture = 10 * attribute(kCapabilityMajor) + attribute(kCapabilityMinor);
    device.multiprocessors = attribute(kMultiprocessorCount);
    device.has_kernel_timeout = attribute(kKernelExecTimeout) != 0;
    call("cuDeviceTotalMem_v2", &device.memory_bytes, handle);
    return device;
}

void CudaDriver::check(int result, const std::string& action) const {
    if (result == kSuccess) return;
    const auto lookup = [&](const char* symbol, const char* otherwise) {
        const auto entry = reinterpret_cast<int (*)(int, const char**)>(library_.find(symbol));
        const char* text = nullptr;
        return entry != nullptr && entry(result, &text) == kSuccess ? text : otherwise;
    };
    throw CudaError(fmt::format("cannot {}: {} ({}): {}", action, lookup("cuGetErrorName", "CUDA_ERROR"), result,
                                lookup("cuGetErrorString", "no description")),
                    result);
}

}  // namespace platform
