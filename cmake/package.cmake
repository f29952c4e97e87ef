# What is installed, and the two packages. Prompts, policies and examples are inside the program.

# RPATH rather than RUNPATH, because only RPATH also finds the libraries' own libraries.
set_property(TARGET kband PROPERTY INSTALL_RPATH "$ORIGIN/../lib/kband" ${CMAKE_INSTALL_RPATH})
target_link_options(kband PRIVATE LINKER:--disable-new-dtags)
# Else CMake pads the build's RPATH with empty entries, and those mean the current folder.
set_property(TARGET kband PROPERTY BUILD_WITH_INSTALL_RPATH ON)

add_custom_command(TARGET kband POST_BUILD
  COMMAND kband manual > kband.1
  COMMAND kband completion > kband.bash)

install(TARGETS kband RUNTIME_DEPENDENCY_SET libraries RUNTIME DESTINATION bin)
install(DIRECTORY benchmarks/cuda benchmarks/c benchmarks/python DESTINATION share/kband/problems
  PATTERN __pycache__ EXCLUDE)
install(DIRECTORY prompts config examples DESTINATION share/kband PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs/ DESTINATION share/doc/kband)
install(FILES ${PROJECT_BINARY_DIR}/kband.1 DESTINATION share/man/man1)
install(FILES ${PROJECT_BINARY_DIR}/kband.bash DESTINATION share/bash-completion/completions
  RENAME kband)
# For the relocatable archive alone: every library but glibc's and CUDA's.
install(RUNTIME_DEPENDENCY_SET libraries DESTINATION lib/kband COMPONENT libraries EXCLUDE_FROM_ALL
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|stdc\\+\\+|gcc_s)\\.so")

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME kband-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)

set(CPACK_PACKAGE_CONTACT "The kband authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Makes GPU kernels faster with a bandit and a language model")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "A language model rewrites CUDA, Triton and C kernels, and a strict judge checks and times them.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc, libc6-dev, ca-certificates")
include(CPack)
