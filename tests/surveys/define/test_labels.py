"""Label phases."""

import copy

import pytest

from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.snapshot import UsageError
from trailsift.surveys import Finding, Label, label_survey, survey


def drinks(**options):
    def handler(session):
        for event in session.analytics:
            yield Finding(event.name, [event], {"drink": event.name})

    return survey(handler, **{"name": "drinks", **options})


def by_drink(batch):
    for drink, findings in batch.group_by(lambda finding: finding.data["drink"]).items():
        yield Label(drink, type="drink", findings=findings)


def labelled(phase=by_drink, **options):
    made = drinks(**options)
    made.label(phase)
    return made


def run(surveys, **options):
    sessions = (
        SessionBuilder("a").analytics("Tea").analytics("Mocha").analytics("Tea"),
        SessionBuilder("b", platform="ios").analytics("Mocha"),
        SessionBuilder("c", platform="ios"),
    )
    return try_survey(surveys, *sessions, **options)


def shape(labels):
    return [(label.name, label.runs, [f"{each.session}{each.index}" for each in label.findings]) for label in labels]


def test_labels_cite_findings_by_position_and_are_listed_under_their_runs():
    trial = run(labelled())
    assert shape(trial.labels) == [("Tea", ["a"], ["a0", "a2"]), ("Mocha", ["a", "b"], ["a1", "b0"])]
    assert [[label.name for label in each.labels] for each in trial.report.sessions] == [
        ["Tea", "Mocha"],
        ["Mocha"],
        [],
    ]


def test_the_batch_holds_what_is_in_scope_and_can_log():
    def phase(batch):
        batch.log(f"{[each.id for each in batch.sessions]} {[each.summary for each in batch.findings]}")

    assert run(labelled(phase, platforms=["iOS"])).log == ["[drinks] ['b', 'c'] ['Mocha']"]


async def later(batch):
    return Label("All", batch.findings)


@pytest.mark.parametrize(
    ("phase", "names"),
    [(lambda batch: None, []), (lambda batch: Label("All", batch.findings), ["All"]), (later, ["All"])],
)
def test_a_phase_gives_a_label_or_nothing_and_may_be_async(phase, names):
    assert [label.name for label in run(labelled(phase)).labels] == names


def test_labels_of_one_type_and_name_merge_within_a_survey_only():
    def phase(batch):
        first, second, _, last = batch.findings
        yield Label("X", [last], reasoning="first", data={"n": 1})
        yield Label("X", [first], type="other")
        yield Label("X", [second, last], type="", reasoning="second", data={"n": 2})

    labels = run([labelled(phase), labelled(phase, name="twin")]).labels
    assert shape(labels) == [("X", ["a", "b"], ["b0", "a1"]), ("X", ["a"], ["a0"])] * 2
    assert (labels[0].reasoning, labels[0].data) == ("first", {"n": 1})


@pytest.mark.parametrize(
    ("invalid", "message"),
    [
        (lambda batch: Label(" ", batch.findings), "name is a string that is not blank"),
        (lambda batch: Label(500, batch.findings), "name is a string that is not blank"),
        (lambda batch: Label("X", batch.findings, type=1), "type is a string"),
        (lambda batch: Label("X", []), "cites no findings"),
        (lambda batch: Label("X", [copy.copy(batch.findings[0])]), "Pass no copies"),
        (lambda batch: "X", "This gave a str"),
        (lambda batch: batch.of(drinks()), "needs it listed in depends_on"),
        (lambda batch: 1 / 0, f"ZeroDivisionError: division by zero ({__file__}:"),
    ],
)
def test_one_invalid_label_drops_them_all_and_leaves_the_findings(invalid, message):
    trial = run(labelled(lambda batch: [Label("Fine", batch.findings), invalid(batch)]), allow_errors=True)
    (error,) = trial.errors
    assert error.startswith("label phase failed: ")
    assert message in error
    assert (len(trial.findings), trial.labels) == (4, [])


def test_a_dependency_is_pulled_in_runs_first_and_is_narrowed_to_the_readers_scope():
    source, seen = labelled(), []

    @label_survey(depends_on=[source], platforms=["ios"])
    def on_ios(batch):
        seen.append([(label.survey, label.name, label.runs) for label in batch.of(source).labels])
        seen.append([finding.session for finding in batch.of(source).findings])
        return Label("Seen", batch.of(source).labels[0].findings)

    trial = run(on_ios)
    assert seen == [[("drinks", "Mocha", ["b"])], ["b"]]
    assert [(label.survey, label.name) for label in trial.report.labels] == [
        ("drinks", "Tea"),
        ("drinks", "Mocha"),
        ("on_ios", "Seen"),
    ]
    assert trial.labels[0].findings[0].survey == "drinks"
    assert [(row.id, row.needed_by) for row in trial.report.surveys] == [("on_ios", None), ("drinks", ["on_ios"])]
    assert trial.log == ["drinks runs because on_ios needs it."]
    assert trial.skipped == []


def test_a_dependency_does_not_rename_a_survey_that_shares_its_name():
    reader = label_survey(depends_on=[drinks()], name="reader")(lambda batch: None)
    assert [row.id for row in run([reader, drinks()]).report.surveys] == ["reader", "drinks", "drinks#2"]


def test_a_failed_phase_skips_every_dependant_and_no_other():
    broken = labelled(lambda batch: 1 / 0, name="broken")
    child = label_survey(depends_on=[broken], name="child")(lambda batch: None)
    grandchild = label_survey(depends_on=[child], name="grandchild")(lambda batch: None)
    report = run([grandchild, labelled()], allow_errors=True).report
    assert [(error.survey, error.message) for error in report.label_errors[1:]] == [
        (name, "label phase skipped: it depends on broken, which failed") for name in ("child", "grandchild")
    ]
    assert {label.survey for label in report.labels} == {"drinks"}


def test_a_handlers_error_does_not_block_labelling():
    @survey
    def first_drink(session):
        event = session.analytics.all()[0]
        return Finding(event.name, [event], {"drink": event.name})

    first_drink.label(by_drink)
    trial = run(first_drink, allow_errors=True)
    assert (len(trial.errors), [label.name for label in trial.labels]) == (1, ["Tea", "Mocha"])


def test_a_cycle_is_spelled_out():
    a, b = drinks(name="a"), drinks(name="b")
    a.label(depends_on=[b])(by_drink)
    b.label(depends_on=[a])(by_drink)
    with pytest.raises(UsageError, match="a → b → a"):
        run(a)


def test_a_phase_cannot_change_the_report():
    trial = run(labelled(lambda batch: batch.findings[0].data.clear()))
    assert trial.findings[0].data == {"drink": "Tea"}
