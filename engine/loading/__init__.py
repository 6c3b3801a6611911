"""Finds and loads survey files, and the workspace that they belong to."""

from trailsift.engine.loading.survey_set import Surveys, SurveySet, as_survey_set, load_surveys

__all__ = ["SurveySet", "Surveys", "as_survey_set", "load_surveys"]
