"""Programs for mpi4py that outlive their processes. docs/python.md describes them.

bulkhead.recovery   checkpoints, and a loop that resumes by itself
bulkhead.futures    an executor that gives a dead worker's tasks to the others
"""
