# fuselab_module(NAME [USES target...]) makes the current folder the library fuselab_NAME.
# Its headers are visible only to targets that link it, so an include that points the wrong way
# does not compile.
function(fuselab_module name)
  cmake_parse_arguments(ARG "" "" "USES;EXCEPT" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  foreach(source ${ARG_EXCEPT})
    list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  endforeach()

  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(view ${PROJECT_BINARY_DIR}/include/${name})
  get_filename_component(parent ${view}/${folder} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)

  if(sources)
    add_library(fuselab_${name} STATIC ${sources})
    set(scope PUBLIC)
  else()
    add_library(fuselab_${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_include_directories(fuselab_${name} ${scope} ${view})
  target_link_libraries(fuselab_${name} ${scope} ${ARG_USES})
endfunction()
