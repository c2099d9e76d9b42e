"""The one update loop. It knows arrays, and nothing of geometry or files.

`inputs` is what it takes and `simulation` is the loop in Python, once a period. `steps` is the
compiled loop within a period; every other file holds one part of a step.
"""
