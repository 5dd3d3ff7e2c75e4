# As in Cargo, a release serves requests for earlier ones up to its first number that is not zero.
set(PACKAGE_VERSION "@VERSION@")
string(REGEX MATCH "^(0\\.)?[0-9]+" _kernmill_series "${PACKAGE_VERSION}")
if(PACKAGE_FIND_VERSION VERSION_GREATER_EQUAL _kernmill_series AND PACKAGE_FIND_VERSION VERSION_LESS_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
