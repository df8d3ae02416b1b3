cmake_minimum_required(VERSION 3.24)
project(faultgraph VERSION ${SKBUILD_PROJECT_VERSION} LANGUAGES CXX)

# Without this file a clone named faultgraph would shadow the installed package.
file(WRITE ${CMAKE_BINARY_DIR}/__init__.py "__version__ = \"${PROJECT_VERSION}\"\n")
file(WRITE ${CMAKE_BINARY_DIR}/py.typed "")
install(FILES ${CMAKE_BINARY_DIR}/__init__.py ${CMAKE_BINARY_DIR}/py.typed DESTINATION faultgraph)

set(FAULTGRAPH_CUDA AUTO CACHE STRING "AUTO builds the CUDA kernel if nvcc is found, ON requires it, OFF skips it")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "faultgraph needs GCC or Clang for their vector extensions, and found ${CMAKE_CXX_COMPILER_ID}.")
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
# torch has loaded its libgomp by the time the module is imported, so both use one pool of threads.
find_package(OpenMP COMPONENTS CXX)
if(NOT OpenMP_CXX_FOUND)
  message(WARNING "No OpenMP was found, so the CPU kernel will use one thread.")
endif()

# NO_EXTRAS: link-time optimisation would mix the instruction sets, and stripping would drop the line tables.
pybind11_add_module(_kernel NO_EXTRAS csrc/bindings.cpp)
target_include_directories(_kernel PRIVATE csrc)
install(TARGETS _kernel DESTINATION faultgraph/models/ops)

function(add_cpu_variant name lanes)
  add_library(${name} OBJECT csrc/cpu/kernel.cpp csrc/cpu/dense.cpp)
  target_include_directories(${name} PRIVATE csrc)
  target_compile_definitions(${name} PRIVATE FG_VARIANT=${name} FG_LANES=${lanes})
  # The hot loops are vectorised by hand; the compiler's attempts only slow the short ones down.
  target_compile_options(${name} PRIVATE -g1 -Wall -Wextra -ffp-contract=fast -fno-math-errno -fno-tree-vectorize
                                         -fopenmp-simd ${ARGN})
  if(OpenMP_CXX_FOUND)
    target_link_libraries(${name} PUBLIC OpenMP::OpenMP_CXX)
  endif()
  target_link_libraries(_kernel PRIVATE ${name})
  target_compile_definitions(_kernel PRIVATE FG_HAS_${name})
endfunction()

add_cpu_variant(portable 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  add_cpu_variant(avx2 8 -mavx2 -mfma)
  add_cpu_variant(avx512 16 -mavx512f -mavx512vl -mavx512dq -mfma)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_cpu_variant(neon 4)
endif()

if(FAULTGRAPH_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(FAULTGRAPH_CUDA AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # sm_80 code serves 8.x; later cards compile the PTX of sm_90 on first use.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  endif()
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_banner)
  string(REGEX MATCH "release ([0-9]+\\.[0-9]+)" nvcc_release "${nvcc_banner}")
  set(nvcc_version ${CMAKE_MATCH_1})
endif()

if(nvcc_version VERSION_GREATER_EQUAL 11.8)
  enable_language(CUDA)
  target_sources(_kernel PRIVATE csrc/cuda/launch.cu)
  target_compile_definitions(_kernel PRIVATE FG_HAS_CUDA)
  target_compile_options(_kernel PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo --threads=0>)
  # With the static runtime, one build imports on machines with and without a GPU.
  set_target_properties(_kernel PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static
                                           CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
elseif(FAULTGRAPH_CUDA AND NOT FAULTGRAPH_CUDA STREQUAL "AUTO")
  message(FATAL_ERROR "FAULTGRAPH_CUDA is ${FAULTGRAPH_CUDA}, but no working nvcc of CUDA 11.8 or later was found. "
                      "Put one on PATH or name it in CUDACXX.")
else()
  message(STATUS "Building without the CUDA kernel.")
endif()
