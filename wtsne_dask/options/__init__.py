"""Every option, declared once: its default, its range, its help and its flag.

A group of options is a frozen dataclass that checks itself. The command line builds its flags
from the fields and `run` sorts its keywords into the groups. Only the standard library is
imported here, which keeps `wtsne --help` quick.
"""
