"""Each name is the exception that Ebb raises in its place, so the figures are still there."""

import ebb

EPFail = ebb.BackendError
Fail = RuntimeException = ebb.Error
InvalidArgument = ebb.InputError
InvalidGraph = InvalidProtobuf = NoSuchFile = ebb.ModelError
NotImplemented = ebb.UnsupportedError
