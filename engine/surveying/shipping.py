"""Gets a run's surveys to its workers. Those from files go as source, and a notebook's or script's by cloudpickle."""

import pickle
import sys
from typing import Any

import cloudpickle

from trailsift.engine.surveying.job import Code
from trailsift.snapshot.errors import UsageError


class _Pickled(Code):
    """Is pickled only once, however many tasks carry it."""

    data: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.data,)


def shipped(code: Code) -> Code:
    """The same code, ready to be sent. Raises UsageError if it holds something that cannot be."""
    made_in_code = [
        each for each in (*(selected.survey for selected in code.surveys), *code.streams) if not each._reload
    ]
    names = {str(each._home.get("__name__")) for each in made_in_code} - cloudpickle.list_registry_pickle_by_value()
    # A worker may be unable to import the module that they were defined in, so its helpers go along too.
    homes = [sys.modules[name] for name in names if name in sys.modules and not name.startswith("trailsift.")]
    for module in homes:
        cloudpickle.register_pickle_by_value(module)
    try:
        ready = _Pickled(*code)
        ready.data = cloudpickle.dumps(code)
    except Exception as error:
        raise UsageError(f"A survey holds something that cannot be sent to a worker process ({error}).") from None
    finally:
        for module in homes:
            cloudpickle.unregister_pickle_by_value(module)
    return ready
