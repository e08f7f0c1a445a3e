// GetProcAddress searches one module only, and the DLL's name varies between NumPy builds, so this
// walks the module's import table.
#include <windows.h>

#include <filesystem>

#include "lapack/loader.hpp"

namespace fastwls::lapack {

void* find_symbol(const std::string& path, const std::string& name) {
  const std::filesystem::path file(std::u8string(path.begin(), path.end()));
  const HMODULE module = GetModuleHandleW(file.c_str());
  if (!module) return nullptr;
  if (const FARPROC address = GetProcAddress(module, name.c_str())) return reinterpret_cast<void*>(address);
  const char* base = reinterpret_cast<const char*>(module);
  const auto* dos_header = reinterpret_cast<const IMAGE_DOS_HEADER*>(base);
  const auto* headers = reinterpret_cast<const IMAGE_NT_HEADERS*>(base + dos_header->e_lfanew);
  const DWORD table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
  if (!table) return nullptr;
  for (auto* entry = reinterpret_cast<const IMAGE_IMPORT_DESCRIPTOR*>(base + table); entry->Name; ++entry) {
    const HMODULE library = GetModuleHandleA(base + entry->Name);
    if (const FARPROC address = library ? GetProcAddress(library, name.c_str()) : nullptr) {
      return reinterpret_cast<void*>(address);
    }
  }
  return nullptr;
}

std::string file_of(void* address) {
  HMODULE library;
  wchar_t name[4096];
  const DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  if (!GetModuleHandleExW(flags, static_cast<LPCWSTR>(address), &library) ||
      !GetModuleFileNameW(library, name, 4096)) {
    return "unknown";
  }
  const std::u8string text = std::filesystem::path(name).u8string();
  return {text.begin(), text.end()};
}

}  // namespace fastwls::lapack
