"""One module per subcommand. Its docstring is the summary in `relevo --help`, and `command` is what runs."""
