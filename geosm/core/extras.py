"""Optional libraries, imported on use."""

from importlib import import_module
from types import ModuleType

from geosm.core.errors import MissingExtraError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra ({error}). Install it with: "
            f"pip install 'geosm[{extra}]'. On a cluster, every worker needs it too."
        ) from error
