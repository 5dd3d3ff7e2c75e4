# Gives kernmill to a project that asks for SPIRV-Tools-opt. CMake looks here only if SPIRV-Tools-opt_DIR says so.
include(CMakeFindDependencyMacro)
find_dependency(SPIRV-Tools)
include("${CMAKE_CURRENT_LIST_DIR}/../kernmillConfig.cmake")

if(NOT TARGET SPIRV-Tools-opt)
  add_library(SPIRV-Tools-opt INTERFACE IMPORTED)
  # kernmill comes first, for its header and its options. It refers to the validator only weakly, so the linker is
  # told to keep that.
  target_link_libraries(SPIRV-Tools-opt INTERFACE kernmill::spvtools ${SPIRV-Tools_LIBRARIES})
  target_link_options(SPIRV-Tools-opt INTERFACE "LINKER:-u,spvValidateWithOptions")
endif()
set(SPIRV-Tools-opt_LIBRARIES SPIRV-Tools-opt)
