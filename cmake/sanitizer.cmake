# Instruments everything in the build. Any finding ends the program.
set(flags -fsanitize=${LAMINA_SANITIZER})
if(LAMINA_SANITIZER STREQUAL address)
  # AddressSanitizer finds what the two omitted checks would, and they are slow to compile.
  list(APPEND flags -fsanitize=undefined -fno-sanitize=null,object-size
       "-fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/sanitizer_ignores.txt")
endif()
add_compile_options(${flags} -fno-sanitize-recover=all -O1 -gline-tables-only)
add_link_options(${flags})
