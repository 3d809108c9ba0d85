#include "wrapper/process/spawn_windows.h"

#include <psapi.h>
#include <winternl.h>

#include <algorithm>
#include <array>

#include "wrapper/job/command_line.h"
#include "wrapper/job/text.h"

namespace wrapper {
namespace {

namespace fs = std::filesystem;
using namespace platform::windows;

Handle inheritable(HANDLE handle) {
    HANDLE copy = nullptr;
    if (DuplicateHandle(GetCurrentProcess(), handle, GetCurrentProcess(), &copy, 0, TRUE, DUPLICATE_SAME_ACCESS) == 0) {
        throw_last_error("cannot pass on a stream");
    }
    return Handle(copy);
}

Handle stream(const fs::path& file, DWORD which) {
    if (file.empty()) {
        // Our console is not the child's.
        HANDLE ours = GetStdHandle(which);
        if (const DWORD type = GetFileType(ours); type == FILE_TYPE_DISK || type == FILE_TYPE_PIPE) {
            return inheritable(ours);
        }
        const Handle nothing(
            CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE, kShareAll, nullptr, OPEN_EXISTING, 0, nullptr));
        return inheritable(nothing.get());
    }
    if (which != STD_INPUT_HANDLE) return inheritable(open_for_appending(file).get());
    const Handle input = try_open(file, GENERIC_READ, OPEN_EXISTING);
    if (!input) throw_last_error("cannot open", file);
    return inheritable(input.get());
}

std::wstring command_line(const ProcessSpec& spec) {
    const auto program = replace_all(spec.arguments.front(), "/", "\\");
    const auto rest =
        spec.command_line.value_or(join_windows_arguments({spec.arguments.begin() + 1, spec.arguments.end()}));
    const auto line = '"' + program + "\" " + rest;
    // With /s, cmd.exe takes off the outer quotes and no others.
    return wide(is_batch_file(spec.program) ? "cmd.exe /d /s /c \"" + line + '"' : line);
}

std::wstring environment_block(const Environment& environment) {
    std::wstring block;
    for (const auto& [name, value] : environment) block.append(wide(name)).append(L"=").append(wide(value)) += L'\0';
    return block + L'\0';
}

DWORD priority_class(int priority) {
    constexpr std::array<DWORD, 5> kClasses{IDLE_PRIORITY_CLASS, BELOW_NORMAL_PRIORITY_CLASS, NORMAL_PRIORITY_CLASS,
                                            ABOVE_NORMAL_PRIORITY_CLASS, HIGH_PRIORITY_CLASS};
    return priority >= 1 && priority <= 5 ? kClasses.at(priority - 1) : 0;
}

class Attributes {
public:
    Attributes() {
        SIZE_T size = 0;
        InitializeProcThreadAttributeList(nullptr, kCount, 0, &size);
        memory_.resize(size);
        InitializeProcThreadAttributeList(get(), kCount, 0, &size);
    }
    ~Attributes() { DeleteProcThreadAttributeList(get()); }
    Attributes(const Attributes&) = delete;
    Attributes& operator=(const Attributes&) = delete;

    LPPROC_THREAD_ATTRIBUTE_LIST get() { return reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(memory_.data()); }

    // The handles must stay where they are until the process has been made.
    template <std::size_t N>
    void add(DWORD_PTR attribute, std::array<HANDLE, N>& handles) {
        UpdateProcThreadAttribute(get(), 0, attribute, static_cast<void*>(handles.data()), sizeof handles, nullptr,
                                  nullptr);
    }

private:
    static constexpr DWORD kCount = 2;
    std::vector<char> memory_;
};

bool is_in(const Handle& job, const Handle& process) {
    BOOL inside = FALSE;
    return IsProcessInJob(process.get(), job.get(), &inside) != 0 && inside != 0;
}

}  // namespace

Handle open_for_appending(const fs::path& file) {
    constexpr DWORD kAppendOnly = (FILE_GENERIC_WRITE & ~FILE_WRITE_DATA) | FILE_READ_ATTRIBUTES;
    Handle opened;
    if (!despite_scanners([&] { return static_cast<bool>(opened = try_open(file, kAppendOnly, OPEN_ALWAYS)); })) {
        throw_last_error("cannot open", file);
    }
    return opened;
}

bool is_batch_file(const fs::path& program) {
    const auto extension = lower_case(program.extension().string());
    return extension == ".bat" || extension == ".cmd";
}

Handle make_job(DWORD limits) {
    Handle job(CreateJobObjectW(nullptr, nullptr));
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION settings{};
    settings.BasicLimitInformation.LimitFlags = limits;
    if (!job ||
        SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &settings, sizeof settings) == 0) {
        throw_last_error("cannot make a job object");
    }
    return job;
}

Spawned spawn(const ProcessSpec& spec, const Handle& job) {
    const std::array streams{stream(spec.stdin_file, STD_INPUT_HANDLE), stream(spec.stdout_file, STD_OUTPUT_HANDLE),
                             stream(spec.stderr_file, STD_ERROR_HANDLE)};
    std::array inherited{streams[0].get(), streams[1].get(), streams[2].get()};
    std::array jobs{job.get()};
    Attributes attributes;
    attributes.add(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, inherited);
    // Born in the job, it dies with us even if we are killed at once.
    constexpr DWORD_PTR kJobList = 13 | PROC_THREAD_ATTRIBUTE_INPUT;
    attributes.add(kJobList, jobs);

    STARTUPINFOEXW startup{};
    startup.StartupInfo.cb = sizeof startup;
    startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES | STARTF_FORCEOFFFEEDBACK;
    startup.StartupInfo.hStdInput = inherited[0];
    startup.StartupInfo.hStdOutput = inherited[1];
    startup.StartupInfo.hStdError = inherited[2];
    startup.lpAttributeList = attributes.get();

    const auto file = is_batch_file(spec.program) ? system_folder() / "cmd.exe" : spec.folder / spec.program;
    const auto program = fs::absolute(file.lexically_normal());  // neither of these may be in the long form
    const auto folder = fs::absolute(spec.folder.empty() ? "." : spec.folder);
    auto line = command_line(spec);
    auto environment = environment_block(spec.environment);
    const DWORD flags = CREATE_SUSPENDED | CREATE_NO_WINDOW | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
    SetConsoleCtrlHandler(nullptr, FALSE);  // or the child would inherit deafness to Ctrl-C
    PROCESS_INFORMATION made{};
    const auto create = [&] {
        return CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, TRUE, flags, environment.data(),
                              folder.c_str(), &startup.StartupInfo, &made) != 0;
    };
    // Wine gives that error for a process that it failed to set up, which happens rarely and by chance.
    if (!despite_scanners(create, ERROR_INTERNAL_ERROR)) {
        GetLastError() == ERROR_DIRECTORY ? throw_last_error("cannot enter", spec.folder)
                                          : throw_last_error("cannot start", spec.program);
    }
    Spawned spawned{made.dwProcessId, Handle(made.hProcess), Handle(made.hThread)};
    if (const DWORD priority = priority_class(spec.priority)) SetPriorityClass(made.hProcess, priority);
    // Before Windows 10 there is no kJobList.
    if (!is_in(job, spawned.process) && AssignProcessToJobObject(job.get(), made.hProcess) == 0) {
        TerminateProcess(made.hProcess, 1);
        throw_last_error("cannot contain", spec.program);
    }
    return spawned;
}

std::vector<DWORD> pids_in(const Handle& job) {
    for (std::vector<ULONG_PTR> memory(64);; memory.resize(4 * memory.size())) {
        auto* const list = reinterpret_cast<JOBOBJECT_BASIC_PROCESS_ID_LIST*>(memory.data());
        const auto size = static_cast<DWORD>(memory.size() * sizeof(ULONG_PTR));
        if (QueryInformationJobObject(job.get(), JobObjectBasicProcessIdList, list, size, nullptr) != 0) {
            const auto ids =
                memory.begin() + offsetof(JOBOBJECT_BASIC_PROCESS_ID_LIST, ProcessIdList) / sizeof(ULONG_PTR);
            return {ids, ids + list->NumberOfProcessIdsInList};
        }
        if (GetLastError() != ERROR_MORE_DATA) return {};
    }
}

Handle open_member(const Handle& job, DWORD pid) {
    constexpr DWORD kAccess =
        SYNCHRONIZE | PROCESS_QUERY_INFORMATION | PROCESS_VM_READ | PROCESS_SUSPEND_RESUME | PROCESS_TERMINATE;
    Handle process(OpenProcess(kAccess, FALSE, pid));
    return process && is_in(job, process) ? std::move(process) : Handle();
}

bool has_ended(const Handle& process) { return WaitForSingleObject(process.get(), 0) != WAIT_TIMEOUT; }

std::map<DWORD, double> cpu_seconds_by_pid() {
    const auto ask =
        entry_point<decltype(NtQuerySystemInformation)>(GetModuleHandleW(L"ntdll.dll"), "NtQuerySystemInformation");
    std::vector<char> memory(1 << 16);
    for (ULONG needed = 0; ask(SystemProcessInformation, memory.data(), memory.size(), &needed) != 0;) {
        if (needed <= memory.size()) return {};
        memory.resize(2 * needed);
    }
    std::map<DWORD, double> seconds;
    for (const char* at = memory.data();;) {
        const auto& process = *reinterpret_cast<const SYSTEM_PROCESS_INFORMATION*>(at);
        seconds[HandleToULong(process.UniqueProcessId)] =
            static_cast<double>(process.UserTime.QuadPart + process.KernelTime.QuadPart) * 1e-7;
        if (process.NextEntryOffset == 0) return seconds;
        at += process.NextEntryOffset;
    }
}

std::vector<fs::path> dlls_in(const Handle& process) {
    std::vector<HMODULE> modules(4096);
    DWORD bytes = 0;
    const auto room = static_cast<DWORD>(modules.size() * sizeof(HMODULE));
    if (EnumProcessModulesEx(process.get(), modules.data(), room, &bytes, LIST_MODULES_ALL) == 0) return {};
    modules.resize(std::min(bytes, room) / sizeof(HMODULE));
    std::vector<fs::path> files;
    for (HMODULE module : modules) {
        auto file = path_from(
            [&](wchar_t* text, DWORD size) { return GetModuleFileNameExW(process.get(), module, text, size); });
        if (!file.empty() && lower_case(file.extension().string()) != ".exe") files.push_back(file.lexically_normal());
    }
    return files;
}

}  // namespace wrapper
