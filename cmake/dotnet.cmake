# The .NET start-up hook. The SDK's compiler is called directly, so no package is restored.

find_program(DOTNET dotnet HINTS $ENV{DOTNET_ROOT})
if(DOTNET)
  file(REAL_PATH ${DOTNET} dotnet_program)
  cmake_path(GET dotnet_program PARENT_PATH dotnet_root)
  file(GLOB compilers ${dotnet_root}/sdk/*/Roslyn/bincore/csc.dll)
  list(FILTER compilers EXCLUDE REGEX "/sdk/[1-7]\\.")
endif()
if(NOT compilers)
  message(WARNING "No .NET SDK (8 or later) is on PATH or in DOTNET_ROOT, so the start-up hook is "
    "left out. .NET jobs get stacks and a ledger, but no `undisposed`, no `held` and no --force-gc.")
  return()
endif()

list(SORT compilers COMPARE NATURAL ORDER DESCENDING)
list(GET compilers 0 compiler)
string(REPLACE Roslyn/bincore/csc.dll ref/netstandard.dll standard_library ${compiler})
set(hook ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/Memwhy.StartupHook.dll)
file(GLOB hook_sources CONFIGURE_DEPENDS src/injected/dotnet/*.cs)
add_custom_command(OUTPUT ${hook} DEPENDS ${hook_sources} VERBATIM
  COMMAND ${CMAKE_COMMAND} -E env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
    ${dotnet_program} ${compiler} -nologo -noconfig -nostdlib -deterministic -optimize -warnaserror
    -nullable:enable -langversion:12 -target:library -reference:${standard_library} -out:${hook}
    ${hook_sources})
add_custom_target(dotnet_hook ALL DEPENDS ${hook})
list(APPEND job_files ${hook})
