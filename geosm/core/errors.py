"""Users' mistakes. Each message says what was expected, what came and what to do."""

import warnings


class GeosmError(Exception):
    """Base of every error that the user can mend."""


class InputError(GeosmError):
    """A file or cube is missing, unreadable or not what it should be."""


class UnitsError(InputError):
    """The units of the values are wrong or in doubt."""


class GridError(InputError):
    """A CRS is missing, or grids or areas do not meet."""


class RecordError(InputError):
    """The dates are too few, or cover too little of the year."""


class OptionError(GeosmError):
    """An argument has a value that cannot be used."""


class OutputError(GeosmError):
    """The output folder cannot be written safely."""


class ClusterError(GeosmError):
    """The Dask cluster cannot be reached or has no workers."""


class ServiceError(GeosmError):
    """A remote service cannot be reached, refuses the credentials, or fails to send an asset."""


class MissingExtraError(GeosmError):
    """An optional library is not installed."""


class GeosmWarning(UserWarning):
    """The result stands, but the user should know how it came about."""


def unreadable(name: object, cause: object) -> InputError:
    return InputError(
        f"{name} cannot be read; it may be truncated or damaged ({cause}). "
        "Download it again, or move it away."
    )


def warn(message: str) -> None:
    warnings.warn(message, GeosmWarning, stacklevel=3)
