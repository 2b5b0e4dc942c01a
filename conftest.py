import ml_dtypes  # noqa: F401  (So that NumPy knows the name "bfloat16".)
import pytest
import sanitizing

from tvmlite.passes._base import show

# It has no doctests, and each worker would take seconds to import it.
collect_ignore = ["tvmlite/frontend/_torch"]

if sanitizing.IS_ON:
    sanitizing.allocate_buffers_apart()


@pytest.fixture(autouse=True)
def _names_for_doctests(doctest_namespace):
    doctest_namespace["show"] = show
