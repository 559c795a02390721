file(GLOB probe_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} doctor/probes/*.cpp)
traindiff_component(commands EXCLUDE ${probe_sources} PUBLIC traindiff_baselines traindiff_packages
                    PRIVATE nlohmann_json::nlohmann_json yaml-cpp::yaml-cpp)

add_subdirectory(doctor/probes)
add_dependencies(traindiff_commands traindiff_probes)
