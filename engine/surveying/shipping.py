"""Gets a run's surveys to its workers. Those from files go as source, and a notebook's or script's by cloudpickle."""

import pickle
import sys
from typing import Any

import cloudpickle

from trailsift.engine.surveying.job import SurveyCode
from trailsift.snapshot.errors import UsageError
from trailsift.surveys.define.naming import origin_of


class _Pickled(SurveyCode):
    """Is pickled only once, however many tasks carry it."""

    data: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.data,)


def shipped(code: SurveyCode) -> SurveyCode:
    """The same code, ready to be sent. Raises UsageError if it holds something that cannot be."""
    origins = map(origin_of, (*(selected.survey for selected in code.surveys), *code.streams))
    made_in_code = {origin.module for origin in origins if not (origin.reload or origin.is_trailsift)}
    names = made_in_code - cloudpickle.list_registry_pickle_by_value()
    # A worker may be unable to import the module that they were defined in, so its helpers go along too.
    modules = [sys.modules[name] for name in names if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        ready = _Pickled(*code)
        ready.data = cloudpickle.dumps(code)
    except Exception as error:
        raise UsageError(f"A survey holds something that cannot be sent to a worker process ({error}).") from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return ready
