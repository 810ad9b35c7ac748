"""Every option, declared once: its default, its range, its help and its flag.

A group of options is a frozen dataclass that checks itself. Flags, keywords and the keys of stored
results are all made from its fields. The groups import only the standard library, which keeps
`wtsne --help` quick.
"""
