traindiff_component(launch PUBLIC traindiff_workspace
                    PRIVATE traindiff_formats yaml-cpp::yaml-cpp OpenSSL::Crypto)

foreach(name frameworks knobs none standard strict)
  set(path ${PROJECT_SOURCE_DIR}/env/${name}.yaml)
  file(READ ${path} ${name}_yaml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
configure_file(settings/built_in_yaml.hpp.in generated/launch/settings/built_in_yaml.hpp @ONLY)
target_include_directories(traindiff_launch PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
