from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guide._lifecycle.failures import Blocker, Cause
from guide._lifecycle.offers import Offer, Stage
from guide._lifecycle.policy import Read, Serve, Situation, Wait, decide
from guide._lifecycle.versions import Origin, Version
from guide._settings.model import TargetSettings
from model_cache.delivery import Delivery

BROKEN = Blocker(Cause.INVALID, "broken")
RANKS = {Origin.SETTING: 0, Origin.USER: 1, Origin.SYSTEM: 2, Origin.BUILT_IN: 3}


def offer(number, stage=Stage.READ, origin=Origin.USER, suffix=""):
    source = f"/{origin}/{number}{suffix}"
    version = Version(name=str(number), digest=source, source=source, origin=origin)
    return Offer(
        Delivery(Path(source), number),
        origin,
        source,
        RANKS[origin],
        stage,
        version if stage is Stage.READ else None,
        BROKEN if stage is Stage.BLOCKED else None,
    )


ONE, TWO, TEN, PLAIN = offer(1), offer(2), offer(10), offer(None)
SETTING, ADMINS = offer(None, origin=Origin.SETTING), offer(99, origin=Origin.SYSTEM)
BUILT_IN = offer(None, origin=Origin.BUILT_IN)


@pytest.mark.parametrize(
    ("situation", "winner"),
    [
        (Situation(offers=[TWO, TEN, PLAIN]), TEN),
        (Situation(offers=[ADMINS, PLAIN]), PLAIN),
        (Situation(offers=[TEN], pin=ONE.version), ONE),
        (Situation(offers=[TEN, SETTING], pin=ONE.version), SETTING),
        (Situation(offers=[ONE], history=[TWO.version]), ONE),
        (Situation(offers=[BUILT_IN], history=[TWO.version]), TWO),
        (Situation(offers=[BUILT_IN], history=[SETTING.version]), BUILT_IN),
        (Situation(offers=[ONE, offer(2, Stage.BLOCKED)], history=[TWO.version]), TWO),
        (Situation(offers=[ONE, offer(2, Stage.COPYING)], history=[TWO.version]), TWO),
        (Situation(offers=[ONE, TWO, offer(2, suffix=".zip")]), ONE),
        (Situation(offers=[ONE, TWO, offer(2, suffix=".zip")], history=[TWO.version]), TWO),
        (Situation(offers=[ONE, TWO], rolled_back={TWO.version.digest}), ONE),
        (Situation(offers=[ONE, TWO], crashing={TWO.version.digest}), ONE),
        (Situation(offers=[TWO], crashing={TWO.version.digest}), TWO),
        (
            Situation(offers=[TWO, BUILT_IN], settings=TargetSettings(require_signature=True)),
            BUILT_IN,
        ),
    ],
)
def test_which_version_serves(situation, winner):
    assert decide(situation).step == Serve(winner.version)


def test_only_a_delivery_that_could_win_is_read_or_waited_for():
    unread, settling = offer(2, Stage.SETTLED), offer(2, Stage.SETTLING)

    assert decide(Situation(offers=[ONE, unread])).step == Read(unread)
    assert decide(Situation(offers=[ONE, settling])).step == Wait()
    for outranked in (unread, settling):
        assert decide(Situation(offers=[TEN, outranked])).step == Serve(TEN.version)


numbers = st.none() | st.integers(1, 4)
offers = st.builds(offer, numbers, st.sampled_from(Stage), st.sampled_from(Origin))
versions = st.builds(lambda number: offer(number).version, numbers)
digests = st.sets(versions.map(lambda version: version.digest))
situations = st.builds(
    Situation,
    offers=st.lists(offers, unique_by=lambda offer: offer.source),
    settings=st.builds(TargetSettings, blocked_versions=st.lists(numbers.map(str), max_size=2)),
    history=st.lists(versions, unique=True),
    pin=st.none() | versions,
    rolled_back=digests,
    failed=digests.map(lambda found: dict.fromkeys(found, BROKEN)),
    crashing=digests,
)


def is_allowed(version, situation):
    is_blocked = version.name in situation.settings.blocked_versions
    return not is_blocked and version.digest not in {*situation.rolled_back, *situation.failed}


@given(situations)
def test_a_barred_version_never_serves_and_a_good_one_is_never_lost(situation):
    step = decide(situation).step

    assert not isinstance(step, Serve) or is_allowed(step.version, situation)
    assert step is not None or not any(is_allowed(v, situation) for v in situation.history)


@given(situations)
def test_a_broken_delivery_changes_nothing_and_the_order_of_a_scan_does_not_matter(situation):
    disturbed = replace(situation, offers=[*reversed(situation.offers), offer(9, Stage.BLOCKED)])

    assert decide(disturbed).step == decide(situation).step


@given(situations)
def test_a_swap_is_never_followed_by_a_swap_back(situation):
    step = decide(situation).step
    if isinstance(step, Serve) and step.version.origin is not Origin.BUILT_IN:
        situation = replace(situation, history=[step.version, *situation.history])

    assert decide(situation).step == step
