"""One module per subcommand, named after it, with `configure(parser)` and `execute(args)`.

Its docstring is its help. Heavy imports go inside `execute`, so that help answers at once.
"""
