"""A non-linear program as callbacks: its scaling, the search for a good optimum, and the bindings of its solvers.

Nothing here knows of Pyomo. The plugin compiles a model to `description.Functions`, and `stages.solve` does the rest.
"""
