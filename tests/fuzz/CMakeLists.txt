add_library(traindiff_fuzz_targets STATIC targets.cpp)
target_link_libraries(traindiff_fuzz_targets PUBLIC traindiff_formats traindiff_packages
                      traindiff_launch yaml-cpp::yaml-cpp)
target_include_directories(traindiff_fuzz_targets PUBLIC .)
target_compile_definitions(traindiff_fuzz_targets
                           PUBLIC TRAINDIFF_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")

# `tools/dev fuzz` sets this, with Clang and the sanitizers' flags.
if(TRAINDIFF_LIBFUZZER)
  add_executable(traindiff_fuzz libfuzzer_main.cpp)
  target_link_libraries(traindiff_fuzz PRIVATE traindiff_fuzz_targets)
  target_link_options(traindiff_fuzz PRIVATE -fsanitize=fuzzer)
endif()
