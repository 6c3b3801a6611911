from itertools import combinations, product
from random import Random

import pytest

from trailsift.engine.insights.candidates import Candidate, run_set, significant
from trailsift.engine.insights.statistics import Margins, exact_p, least_p, student_p, tarone_factor, wilson_floor


def test_the_exact_test_agrees_with_dealing_out_every_outcome():
    random = Random(1)
    for _ in range(60):
        sizes = [random.randint(1, 5) for _ in range(random.randint(1, 3))]
        strata = [Margins(size, random.randint(0, size), random.randint(0, size)) for size in sizes]
        deals = [
            [sum(run < having for run in chosen) for chosen in combinations(range(runs), failing)]
            for runs, failing, having in strata
        ]
        totals = [sum(deal) for deal in product(*deals)]
        for both in set(totals):
            assert exact_p(strata, both) == pytest.approx(sum(total >= both for total in totals) / len(totals))
        assert least_p(strata) == pytest.approx(totals.count(max(totals)) / len(totals))


def test_fishers_tea_tasting():
    assert exact_p([Margins(8, 4, 4)], 4) == pytest.approx(1 / 70)
    assert exact_p([Margins(8, 4, 4)], 3) == pytest.approx(17 / 70)


def test_a_thousand_runs_do_not_overflow():
    assert 0 <= exact_p([Margins(1000, 500, 500)], 500) < 1e-290


@pytest.mark.parametrize(
    ("t", "freedom", "p"),
    [(6.314, 1, 0.05), (2.920, 2, 0.05), (3.365, 5, 0.01), (4.144, 10, 0.001), (1.646, 1001, 0.05), (0, 7, 0.5)],
)
def test_students_t_matches_its_tables(t, freedom, p):
    assert student_p(t, freedom) == pytest.approx(p, rel=0.002)


def test_wilsons_interval_matches_its_tables():
    assert wilson_floor(5, 10) == pytest.approx(0.2366, abs=0.0001)


def test_tests_that_cannot_succeed_cost_nothing():
    assert tarone_factor([1e-9] * 3 + [0.2] * 500) == 3
    assert tarone_factor([1e-9] * 500) == 500


def test_among_many_unrelated_traits_a_false_claim_is_rare():
    """Both failing and the traits depend on the device, which an unstratified test would take for a link."""
    random = Random(2)
    strata = run_set(range(20)), run_set(range(20, 40))

    def drawn(*rates):
        return run_set(at for at in range(40) if random.random() < rates[at // 20])

    traits = [
        Candidate("event", str(number), 0, sum(strata), drawn(random.random(), random.random()), strata)
        for number in range(150)
    ]
    assert sum(bool(significant(traits, drawn(0.7, 0.1))[0]) for _ in range(300)) <= 15
    failed = drawn(0.7, 0.1)
    verdicts, _ = significant([*traits, traits[0]._replace(name="cause", holds=failed)], failed)
    assert "cause" in [verdict.candidate.name for verdict in verdicts]
