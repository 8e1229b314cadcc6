#!/bin/sh
# The job runner reports failures as JSON on standard output, so look at both streams.
[ "$MINREPRO_STATUS" != 0 ] &&
    cat "$MINREPRO_STDOUT" "$MINREPRO_STDERR" | grep -q "Reverse-mode differentiation does not work"
