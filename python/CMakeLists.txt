# The agent is copied beside the recorder library, where the launcher looks for it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)
set(copies "")
foreach(source ${sources})
  set(copy ${TRAINDIFF_RUNTIME_DIR}/agent/${source})
  add_custom_command(OUTPUT ${copy} DEPENDS ${source} COMMENT "Copying ${source}"
                     COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${copy})
  list(APPEND copies ${copy})
endforeach()
# A module that has been moved would otherwise be found in its old place, and be installed.
file(GLOB_RECURSE stale ${TRAINDIFF_RUNTIME_DIR}/agent/*.py)
list(REMOVE_ITEM stale ${copies})
if(stale)
  file(REMOVE ${stale})
endif()
add_custom_target(traindiff_agent ALL DEPENDS ${copies})
