"""`python -m tui` is the `gpulens` command, for use in a checkout."""

from tui.launcher import main

main()
