// The driver calls that list cards, including the first-version ones that the BOINC client makes. They build without
// the CUDA toolkit, so the numbers here are those of cuda.h written out.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/standin/cards.h"

namespace {

using standin::Card;

enum Result {
    kSuccess = 0,
    kInvalidValue = 1,
    kOutOfMemory = 2,
    kNotInitialized = 3,
    kNoDevice = 100,
    kBadDevice = 101
};

struct ErrorText {
    int code;
    const char* name;
    const char* description;
};

constexpr ErrorText kErrors[] = {
    {0, "CUDA_SUCCESS", "no error"},
    {1, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {2, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {3, "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    {100, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {101, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {200, "CUDA_ERROR_INVALID_IMAGE", "device kernel image is invalid"},
    {201, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {209, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no kernel image is available for execution on the device"},
    {400, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    {401, "CUDA_ERROR_ILLEGAL_STATE", "the operation cannot be performed in the present state"},
    {500, "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered"},
    {701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch"},
    {719, "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"},
    {900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "operation not permitted when stream is capturing"},
    {901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "operation failed due to a previous error during capture"},
    {903, "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", "the capture was not initiated in this stream"},
    {904, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED", "capturing stream has unjoined work"},
    {905, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION", "dependency created on uncaptured work in another stream"},
    {907, "CUDA_ERROR_CAPTURED_EVENT", "operation not permitted on an event last recorded in a capturing stream"},
    {999, "CUDA_ERROR_UNKNOWN", "unknown error"},
};

std::atomic<bool> initialized;

template <class Answer>
int with_card(int device, Answer answer) {
    if (!initialized) return kNotInitialized;
    if (device < 0 || device >= static_cast<int>(standin::visible_cards().size())) return kBadDevice;
    answer(standin::visible_cards()[device]);
    return kSuccess;
}

int error_text(int code, const char* ErrorText::* field, const char** text) {
    const auto* error = std::ranges::find(kErrors, code, &ErrorText::code);
    *text = error == std::end(kErrors) ? nullptr : error->*field;
    return *text == nullptr ? kInvalidValue : kSuccess;
}

int attribute_of(const Card& card, int attribute) {
    switch (attribute) {
        case 8:  // shared memory per block
            return 48 << 10;
        case 10:  // warp size
            return 32;
        case 12:  // registers per block
            return 64 << 10;
        case 13:  // clock in kHz
            return 1500000;
        case 16:  // multiprocessors
            return 16;
        case 33:  // PCI bus
            return card.bus;
        case 17:  // a time limit on kernels
            return std::getenv("STANDIN_KERNEL_TIMEOUT") != nullptr ? 1 : 0;
        case 20:  // compute mode
        case 34:  // PCI device
        case 50:  // PCI domain
            return 0;
        case 75:
            return card.architecture / 10;
        case 76:
            return card.architecture % 10;
        default:
            return 1024;
    }
}

}  // namespace

STANDIN_API int cuInit(unsigned flags) {
    if (flags != 0) return kInvalidValue;
    initialized = !standin::visible_cards().empty();
    return initialized ? kSuccess : kNoDevice;
}

STANDIN_API int cuDriverGetVersion(int* version) {
    *version = 13000;
    return kSuccess;
}

STANDIN_API int cuGetErrorName(int code, const char** text) { return error_text(code, &ErrorText::name, text); }

STANDIN_API int cuGetErrorString(int code, const char** text) {
    return error_text(code, &ErrorText::description, text);
}

STANDIN_API int cuDeviceGetCount(int* count) {
    return with_card(0, [&](const Card&) { *count = static_cast<int>(standin::visible_cards().size()); });
}

STANDIN_API int cuDeviceGet(int* device, int ordinal) {
    return with_card(ordinal, [&](const Card&) { *device = ordinal; });
}

STANDIN_API int cuDeviceGetName(char* text, int size, int device) {
    return with_card(device, [&](const Card& card) { std::snprintf(text, size, "%s", card.name.c_str()); });
}

STANDIN_API int cuDeviceGetUuid(void* uuid, int device) {
    return with_card(device, [&](const Card& card) { std::memcpy(uuid, card.uuid.data(), card.uuid.size()); });
}

STANDIN_API int cuDeviceGetUuid_v2(void* uuid, int device) { return cuDeviceGetUuid(uuid, device); }

STANDIN_API int cuDeviceGetPCIBusId(char* text, int size, int device) {
    return with_card(device, [&](const Card& card) { std::snprintf(text, size, "%s", card.pci_bus_id().c_str()); });
}

STANDIN_API int cuDeviceGetAttribute(int* value, int attribute, int device) {
    return with_card(device, [&](const Card& card) { *value = attribute_of(card, attribute); });
}

STANDIN_API int cuDeviceComputeCapability(int* major, int* minor, int device) {
    return with_card(device, [&](const Card& card) {
        *major = card.architecture / 10;
        *minor = card.architecture % 10;
    });
}

STANDIN_API int cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
    return with_card(device, [&](const Card&) { *bytes = standin::kCardMemory; });
}

// A first-version context computes nothing: the client makes one to ask for the free memory, and test programs make
// one to show up in NVML.
STANDIN_API int cuCtxCreate(const void** context, unsigned /*flags*/, int device) {
    return with_card(device, [&](const Card& card) {
        standin::announce_use(card);
        *context = &card;
    });
}

STANDIN_API int cuCtxDestroy(void* /*context*/) { return kSuccess; }

STANDIN_API int cuMemGetInfo(std::size_t* free, std::size_t* total) {
    *free = *total = standin::kCardMemory;
    return kSuccess;
}

STANDIN_API int cuMemAlloc(void* /*address*/, std::size_t /*bytes*/) { return kOutOfMemory; }

STANDIN_API int cuMemFree(unsigned /*address*/) { return kSuccess; }
