# Hosts of the installed libraries. `run` builds and runs them.
cmake_minimum_required(VERSION 3.18)
project(hosts C CXX)
set(CMAKE_CXX_STANDARD 17)
add_compile_options(-Wall -Werror)
include_directories(${CMAKE_BINARY_DIR})

# Without SPIRV-Tools, and with both static libraries, each of which holds the Rust runtime.
find_package(kernmill 0.1 REQUIRED)
add_executable(alone contract.cpp)
target_compile_definitions(alone PRIVATE KERNMILL_SPVTOOLS_ALONE COUNTS_LEAKS)
target_link_libraries(alone kernmill::spvtools_static kernmill::c_static)
target_link_options(alone PRIVATE -fsanitize=leak LINKER:-u,kernmill_version)

# As glslang asks for its optimizer.
find_package(SPIRV-Tools-opt REQUIRED)
add_executable(beside_spirv_tools contract.cpp)
target_link_libraries(beside_spirv_tools SPIRV-Tools-opt)

add_executable(c_host ../../examples/host.c)
target_link_libraries(c_host kernmill::c)
