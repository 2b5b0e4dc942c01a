"""Searching for faster schedules, by measuring them. `tvmlite.meta_schedule` does so for one function."""

from tvmlite import _names
from tvmlite.tune._model import tune_model
from tvmlite.tune._search import Report

__all__ = ["Report", "tune_model"]

_names.attach(__name__)
