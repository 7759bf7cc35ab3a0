from functools import partial

from ebb.compat._redirect import replace_stub

__getattr__ = partial(getattr, replace_stub(__name__))  # for threads that waited for this import
