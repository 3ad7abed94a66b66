"""Rich output for Jupyter: self-contained HTML that takes its colours from the theme."""

from collections.abc import Sequence

from workings.lessons.lesson import Lesson
from workings.lessons.overview import Overview
from workings.lessons.working import Level
from workings.marking.marks import Marking
from workings.render.document.html import html_fragment
from workings.render.document.lessons import lesson_document, overview_document, why_document
from workings.render.report_documents import report_document

_MOST_UNFOLDED = 8  # sections; a longer lesson would bury the rest of the notebook


def lesson_html(lesson: Lesson) -> str:
    return html_fragment(lesson_document(lesson), folded=len(lesson.sections) > _MOST_UNFOLDED)


def overview_html(overview: Overview) -> str:
    return html_fragment(overview_document(overview))


def why_html(levels: Sequence[Level]) -> str:
    return html_fragment(why_document(levels), folded=len(levels) > 2)


def report_html(marking: Marking) -> str:
    return html_fragment(report_document(marking))
