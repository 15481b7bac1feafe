# Installs the licence texts of what is linked in, as the system's packages have them.

function(install_licences folder)
  foreach(package libbz2-dev libcli11-dev libdw-dev libevent-dev libfmt-dev libiberty-dev
      libjs-dygraphs liblzma-dev libncurses-dev libprotozero-dev libsqlite3-dev libstdc++6
      libtomlplusplus-dev libzstd-dev nlohmann-json3-dev zlib1g-dev)
    string(REGEX REPLACE "-dev$" "" name ${package})
    file(REAL_PATH /usr/share/doc/${package}/copyright text)
    if(EXISTS ${text})
      install(FILES ${text} DESTINATION ${folder}/bundled RENAME ${name}.txt)
    else()
      list(APPEND lacking ${package})
    endif()
  endforeach()
  # Debian's files refer to these by name.
  foreach(name BSD GPL-2 GPL-3 LGPL-2 LGPL-2.1 LGPL-3)
    install(FILES /usr/share/common-licenses/${name} DESTINATION ${folder}/bundled OPTIONAL)
  endforeach()
  if(lacking AND MEMWHY_RELEASE)
    message(FATAL_ERROR "A release needs the licence texts of ${lacking}, from /usr/share/doc.")
  endif()
endfunction()
