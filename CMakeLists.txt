cmake_minimum_required(VERSION 3.20)

# Visual Studio's own compiler lacks vector extensions, but it offers Clang.
if(CMAKE_GENERATOR MATCHES "Visual Studio" AND NOT CMAKE_GENERATOR_TOOLSET)
  set(program_files "ProgramFiles(x86)")
  execute_process(
    COMMAND "$ENV{${program_files}}/Microsoft Visual Studio/Installer/vswhere.exe" -products * -property installationPath
            -requires Microsoft.VisualStudio.Component.VC.Llvm.ClangToolset
    OUTPUT_VARIABLE installations_with_clang)
  if(installations_with_clang)
    set(CMAKE_GENERATOR_TOOLSET ClangCL CACHE INTERNAL "")
  endif()
endif()

project(fastwls LANGUAGES CXX)

option(FASTWLS_PYTHON "Build the Python extension, and not just the core library" ON)
option(FASTWLS_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# MinGW's GCC misaligns the AVX registers that it spills (GCC bug 54412).
if(WIN32 AND NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "On Windows, fastwls needs Clang. In the Visual Studio Installer, add \"C++ Clang tools for Windows\" "
                      "under \"Desktop development with C++\", and run pip again.")
endif()
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #include <algorithm>
  typedef double Two __attribute__((vector_size(16)));
  int main() { int a[1]{}; return std::ranges::any_of(a, [](int) { return __builtin_shufflevector(Two{}, Two{}, 0, 2)[0] > 0; }); }"
  FASTWLS_CAN_COMPILE)
if(NOT FASTWLS_CAN_COMPILE)
  message(FATAL_ERROR "fastwls needs vector extensions and C++20 ranges: GCC 12+, Clang 14+ with libstdc++, Clang 16+ with "
                      "libc++, or Xcode 15+.")
endif()

find_package(Threads REQUIRED)

# clang-cl takes GCC's options only behind a prefix.
if(MSVC)
  set(gnu /clang:)
endif()
if(WIN32)
  add_compile_definitions(NOMINMAX _CRT_SECURE_NO_WARNINGS)
endif()
# Contraction would fuse a * b + c on its own, which breaks double-double arithmetic.
add_compile_options(${gnu}-Wall ${gnu}-Wextra ${gnu}-ffp-contract=off ${gnu}-fno-math-errno
                    $<$<BOOL:${FASTWLS_WERROR}>:${gnu}-Werror>)
# Comparisons are combined with & and | on purpose: the same code runs on doubles and on vector masks.
add_compile_options("$<$<CXX_COMPILER_ID:Clang,AppleClang>:${gnu}-Wno-bitwise-instead-of-logical;${gnu}-Wno-bitwise-conditional-parentheses>")
include_directories(cpp)

# The core knows nothing of Python.
set(folders support rows factor accuracy rank constrain stats driver)
list(TRANSFORM folders REPLACE ".+" "cpp/\\0/*.cpp")
file(GLOB core_sources CONFIGURE_DEPENDS ${folders})
add_library(fastwls_core STATIC ${core_sources} cpp/kernel/dispatch.cpp cpp/lapack/library.cpp
            cpp/lapack/routines.cpp cpp/lapack/loader_$<IF:$<PLATFORM_ID:Windows>,windows,posix>.cpp)
target_precompile_headers(fastwls_core PRIVATE <algorithm> <cmath> <functional> <memory> <numeric> <optional> <vector>)
target_link_libraries(fastwls_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# The kernel is vectorised by hand, and its loops are short. GCC should unroll them, and neither call memset for
# them nor join scalar stores into wide loads, which stalls.
set(gcc_kernel_options --param=max-completely-peeled-insns=1200 -fno-tree-loop-distribute-patterns -fno-tree-vectorize)

# Each kernel is compiled apart, and never with link-time optimisation, which could mix instruction sets.
function(add_kernel name)
  add_library(kernel_${name} OBJECT cpp/kernel/kernel.cpp)
  list(TRANSFORM ARGN PREPEND "${gnu}" OUTPUT_VARIABLE instruction_set)
  target_compile_options(kernel_${name} PRIVATE ${instruction_set} "$<$<CXX_COMPILER_ID:GNU>:${gcc_kernel_options}>")
  target_compile_definitions(kernel_${name} PRIVATE FASTWLS_KERNEL=${name}_kernel FASTWLS_KERNEL_NAME="${name}")
  set_target_properties(kernel_${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_sources(fastwls_core PRIVATE $<TARGET_OBJECTS:kernel_${name}>)
endfunction()

add_kernel(baseline)
check_cxx_source_compiles("#ifndef __x86_64__\n#error\n#endif\nint main() {}" FASTWLS_X86)
if(FASTWLS_X86)
  add_kernel(avx2 -mavx2 -mfma)
  add_kernel(avx512 -mavx512f -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512)
  target_compile_definitions(fastwls_core PRIVATE FASTWLS_X86_KERNELS)
endif()

if(FASTWLS_PYTHON)
  find_package(Python REQUIRED COMPONENTS Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core ${binding_sources})
  target_link_libraries(_core PRIVATE fastwls_core)
  target_include_directories(_core PRIVATE cpp/include)
  # Most of the time for each of these files goes to pybind11 itself.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  install(TARGETS _core LIBRARY DESTINATION fastwls)
  install(FILES cpp/include/fastwls.h DESTINATION fastwls)
else()
  add_executable(core_alone tests/core_alone.cpp)
  target_link_libraries(core_alone PRIVATE fastwls_core)
endif()
