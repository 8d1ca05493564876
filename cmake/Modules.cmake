# Every module, for the tests.
add_library(fuselab_modules INTERFACE)

# fuselab_module(NAME [USES target...] [PRIVATE target...]) makes the current folder the library fuselab_NAME.
# Its headers are visible only to targets that link it, so an include that points the wrong way
# does not compile. USES is for what its headers include, and PRIVATE for what only its sources do.
function(fuselab_module name)
  cmake_parse_arguments(ARG "" "" "USES;PRIVATE;EXCEPT" ${ARGN})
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
    target_link_libraries(fuselab_${name} PRIVATE ${ARG_PRIVATE})
    set(scope PUBLIC)
  else()
    add_library(fuselab_${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_include_directories(fuselab_${name} ${scope} ${view})
  target_link_libraries(fuselab_${name} ${scope} ${ARG_USES})
  target_link_libraries(fuselab_modules INTERFACE fuselab_${name})
endfunction()

# fuselab_embed(MODULE NAME FILE) gives the module `extern const std::string_view fuselab::NAME`,
# which holds the file's text.
function(fuselab_embed module name file)
  file(READ ${file} text)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include <string_view>
namespace fuselab {
extern const std::string_view @name@;
const std::string_view @name@ = R"embedded(@text@)embedded";
}
]])
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -w)
  target_sources(fuselab_${module} PRIVATE ${source})
endfunction()
