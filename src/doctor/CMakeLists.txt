file(GLOB probe_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} probes/*.cpp)
traindiff_component(doctor EXCLUDE ${probe_sources} PUBLIC traindiff_launch traindiff_report)

add_subdirectory(probes)
add_dependencies(traindiff_doctor traindiff_probes)
