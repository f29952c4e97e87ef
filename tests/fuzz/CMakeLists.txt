# Each target is a test that replays corpus/NAME. With KBAND_FUZZ it is a libFuzzer program too:
#
#   CC=clang cmake -B build-fuzz -DKBAND_FUZZ=ON && cmake --build build-fuzz -t fuzz_directives
#   mkdir found && build-fuzz/tests/fuzz/fuzz_directives found tests/fuzz/corpus/directives
#
# Set G_SLICE=always-malloc, so that the sanitizers see all of GLib's memory, and give the
# directives target -dict=tests/fuzz/directives.dict.
# Add the input of each finding to the corpus, named for what it shows.
option(KBAND_FUZZ "Build the fuzzers; needs clang" OFF)
set(instruments -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
if(KBAND_FUZZ)
  foreach(library kb_agent kb_common kb_model kb_problem kb_profiler)
    target_compile_options(${library} PUBLIC ${instruments})
    target_link_options(${library} PUBLIC ${instruments})
  endforeach()
endif()

function(kband_fuzz_target name library)
  add_executable(test_fuzz_${name} ${name}.c replay.c)
  target_link_libraries(test_fuzz_${name} PRIVATE ${library})
  target_compile_definitions(test_fuzz_${name}
    PRIVATE KB_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name}")
  add_test(NAME fuzz_${name} COMMAND test_fuzz_${name})
  if(KBAND_FUZZ)
    add_executable(fuzz_${name} ${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE ${library} -fsanitize=fuzzer)
  endif()
endfunction()

kband_fuzz_target(directives kb_problem)
kband_fuzz_target(expression kb_problem)
kband_fuzz_target(outline kb_problem)
kband_fuzz_target(trace kb_agent)
kband_fuzz_target(reply kb_model)
kband_fuzz_target(events kb_model)
kband_fuzz_target(tensor_file kb_profiler)
kband_fuzz_target(protocol kb_profiler)
