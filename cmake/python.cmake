# The runner as a library, which Python loads. It has objects of its own, since Python is not built
# with sanitizers.
file(GLOB runner_sources CONFIGURE_DEPENDS
  common/*.c profiler/backend.c profiler/compile/elf.c profiler/compile/toolchain.c
  profiler/cpu/*.c profiler/problem/types.c
  profiler/process/*.c profiler/python/host/*.c profiler/runner/entries.c profiler/runner/serve.c
  ${cuda_sources})
add_library(kband-runner MODULE ${runner_sources})
set_target_properties(kband-runner kb_assets PROPERTIES
  C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
foreach(target kband-runner kb_assets)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
endforeach()
target_link_options(kband-runner PRIVATE -fno-sanitize=all LINKER:-z,defs,--disable-new-dtags)
target_link_libraries(kband-runner PRIVATE
  kb_assets kb_cuda_headers PkgConfig::BASE PkgConfig::SECCOMP m ${CMAKE_DL_LIBS})
set_target_properties(kband-runner PROPERTIES
  INSTALL_RPATH "$ORIGIN;${CMAKE_INSTALL_RPATH}" BUILD_WITH_INSTALL_RPATH ON)
add_dependencies(kband kband-runner)
install(TARGETS kband-runner LIBRARY DESTINATION lib/kband)
