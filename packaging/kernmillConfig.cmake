# Defines kernmill::command, kernmill::c, kernmill::c_static, kernmill::spvtools and kernmill::spvtools_static.
if(TARGET kernmill::command)
  return()
endif()
get_filename_component(_kernmill_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_executable(kernmill::command IMPORTED)
set_target_properties(kernmill::command PROPERTIES IMPORTED_LOCATION "${_kernmill_prefix}/bin/kernmill")

function(_kernmill_import name headers system_libraries)
  add_library(kernmill::${name} SHARED IMPORTED)
  set_target_properties(kernmill::${name} PROPERTIES
    IMPORTED_LOCATION "${_kernmill_prefix}/lib/libkernmill_${name}.so"
    IMPORTED_SONAME "libkernmill_${name}.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_kernmill_prefix}/${headers}")
  add_library(kernmill::${name}_static STATIC IMPORTED)
  set_target_properties(kernmill::${name}_static PROPERTIES
    IMPORTED_LOCATION "${_kernmill_prefix}/lib/libkernmill_${name}.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_kernmill_prefix}/${headers}"
    INTERFACE_LINK_LIBRARIES "${system_libraries}")
endfunction()

_kernmill_import(c include "pthread;${CMAKE_DL_LIBS};m")
_kernmill_import(spvtools include/kernmill "stdc++;pthread;${CMAKE_DL_LIBS};m")
unset(_kernmill_prefix)
