"""Sails, navigation patterns and shipping routes from raw AIS. docs/api.md describes `Aisnav` and `transforms`."""

from typing import TYPE_CHECKING, Any

from aisnav_spark.core.errors import UserError

if TYPE_CHECKING:
    from aisnav_spark.api import Aisnav

__all__ = ["Aisnav", "UserError"]


def __getattr__(name: str) -> Any:
    """The command line and every Spark worker import this package, and need none of the API's imports."""
    if name != "Aisnav":
        raise AttributeError(name)
    from aisnav_spark.api import Aisnav

    return Aisnav
