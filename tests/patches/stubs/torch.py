"""Just enough of torch to import a rewritten file, for the tests of how files import each other."""

import types


class Tensor:
    pass


nn = types.SimpleNamespace(Module=object)
