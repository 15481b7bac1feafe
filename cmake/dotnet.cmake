# The .NET start-up hook. Debian has no .NET SDK, so Mono's compiler serves where there is none.

find_program(DOTNET dotnet HINTS $ENV{DOTNET_ROOT})
if(DOTNET)
  file(REAL_PATH ${DOTNET} dotnet_program)
  cmake_path(GET dotnet_program PARENT_PATH dotnet_root)
  file(GLOB compilers ${dotnet_root}/sdk/*/Roslyn/bincore/csc.dll)
  list(FILTER compilers EXCLUDE REGEX "/sdk/[1-7]\\.")
endif()

if(compilers)
  # The SDK's compiler is called directly, so no package is restored.
  list(SORT compilers COMPARE NATURAL ORDER DESCENDING)
  list(GET compilers 0 compiler)
  string(REPLACE Roslyn/bincore/csc.dll ref/netstandard.dll standard_library ${compiler})
  set(compile_hook ${CMAKE_COMMAND} -E env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
    ${dotnet_program} ${compiler} -nologo -nostdlib -deterministic -reference:${standard_library})
else()
  find_program(MCS mcs)
  if(NOT MCS)
    message(FATAL_ERROR "No C# compiler was found for the .NET start-up hook. Install Mono's mcs, "
      "or put the .NET SDK (8 or later) on PATH or in DOTNET_ROOT. On Debian or Ubuntu mcs is in "
      "mono-mcs; scripts/install-packages installs all that the build needs.")
  endif()
  # .NET forwards the types of Mono's mscorlib and System to its own, so the job needs no Mono.
  set(compile_hook ${MCS} -reference:System)
endif()

set(hook ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/Memwhy.StartupHook.dll)
file(GLOB hook_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/../src/injected/dotnet/*.cs)
add_custom_command(OUTPUT ${hook} DEPENDS ${hook_sources} VERBATIM
  COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
  COMMAND ${compile_hook} -noconfig -optimize -warnaserror -langversion:7 -target:library
    -out:${hook} ${hook_sources})
add_custom_target(dotnet_hook ALL DEPENDS ${hook})
list(APPEND job_files ${hook})
