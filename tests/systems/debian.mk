# The README's commands and the release's packages, in roots of other releases of Debian.

SYSTEM_TESTS += debian
NEEDS_debian = release-files
