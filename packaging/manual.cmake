# Writes the man page from the program's own help, so that it cannot fall behind.
execute_process(COMMAND ${PROGRAM} --help-all OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "^.*\nSubcommands:\n" "\n" help "${help}")
string(REPLACE "-" "\\-" help "${help}")
string(REGEX REPLACE "\n([a-z]+)\n  ([^\n]+)" "\n.SS fuselab \\1\n\\2." help "${help}")
string(REGEX REPLACE "\n  (Positionals|Options):" "" help "${help}")
# A name is followed by its text, in a column or on the next line.
string(REGEX REPLACE "\n      +" "  " help "${help}")
string(REGEX REPLACE "\n    ([^ \n]+( [^ \n]+)*) +" "\n.TP\n.B \\1\n" help "${help}")
string(REGEX REPLACE "\n\n+" "\n" help "${help}")
string(STRIP "${help}" COMMANDS)
configure_file(${CMAKE_CURRENT_LIST_DIR}/fuselab.1.in ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})
