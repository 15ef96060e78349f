from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbtree.errors import UserError
from arbtree.learners import NAMED
from arbtree.learners.notation import parse_recipe
from arbtree.search.evaluation import Loss
from arbtree.search.generators import generators_for, standard_generators
from arbtree.search.knowledge import Knowledge, RunningMean
from arbtree.search.schemes import Scheme, abstracted, is_committee, mutated, parts, transforms
from arbtree.search.splits import cross_validated
from tests.samples import noisy_rows


@given(st.integers())
def test_mutation_changes_only_free_parameters_and_the_result_reads_back(seed):
    recipe = start = parse_recipe("select(keep=3) | vote(boost, bayes)")
    random = Random(seed)
    for _ in range(30):
        recipe = mutated(recipe, {"keep"}, random)
    assert recipe != start and recipe.transform.keep == 3
    assert [part.name for part in parts(recipe)] == [part.name for part in parts(start)]
    assert parse_recipe(str(recipe)) == recipe


def test_a_hole_takes_a_whole_recipe_from_another_scheme():
    inner = parse_recipe("standardize | bayes")
    assert str(Scheme("vote(?classifier, cart)").filled(lambda _: inner)) == "vote(standardize | bayes, cart)"


@pytest.mark.parametrize("text", ["?learner", "?transform", "?classifier | bayes", "select(rank=?) | id3"])
def test_a_scheme_with_a_wrong_hole_is_refused(text):
    with pytest.raises(UserError):
        Scheme(text)


def test_generators_keep_to_the_users_scheme(splits):
    for generator in generators_for(
        [Scheme("select(rank=?ranking, keep=2) | ?classifier")], Knowledge(), splits
    ):
        for trial in generator.candidates([]):
            assert trial.recipe.transform.keep == 2 and trial.recipe.learner.name == generator.name


def test_a_winner_is_abstracted_to_its_transforms():
    assert (
        abstracted(parse_recipe("standardize | select(keep=4) | cart"))
        == "standardize | select | ?classifier"
    )


def test_knowledge_steers_the_generators_and_counts_most_from_like_data(splits):
    knowledge, like = Knowledge(), "rows <= 1000, numbers <= 0.5, columns <= 40, classes > 2"
    knowledge.add("rules", like, "cart", RunningMean(0, 9))
    knowledge.add(
        "rules", "rows > 8000, numbers > 0.5, columns > 40, classes <= 2", "cart", RunningMean(81, 9)
    )
    for text in "standardize | cart(min_leaf=7)", "unheard_of(x=1)", "composition | cart":
        knowledge.add("portfolio", like, text, RunningMean(1, 1))
    knowledge.statements["portfolio", "rows > 1000", "cart(min_leaf=9)"] = 1
    (generator,) = (each for each in standard_generators(knowledge, splits) if each.name == "cart")
    assert generator.prior < 0.5
    assert [trial.name for trial in generator.warm_start] == ["standardize | cart(min_leaf=7)", "cart"]


@pytest.fixture(scope="module")
def proposed():
    """What the standard generators propose for DNA, where each proposal becomes the incumbent."""
    rows = noisy_rows(50)
    layout = replace(rows.layout, sizes=(5,) * 30, ordered=(False,) * 30)
    splits = cross_validated(rows, 0)
    generators = standard_generators(Knowledge(), replace(splits, rows=replace(splits.rows, layout=layout)))
    trials, random = [], Random(0)
    for _ in range(60):
        for generator in generators:
            generator.warm_start = []
            leaders = [each.best[0] for each in random.sample(generators, 5) if each.best]
            if trial := next(generator.candidates(leaders), None):
                trial.losses[len(splits.steps) - 1], generator.best = Loss(0, 1, 1), [trial]
                trials.append(trial)
    return [trial.recipe for trial in trials]


def test_every_declared_part_and_parameter_can_come_up(proposed):
    """But for a plug-in, `mix`, which acts only in a tree, and the two that the winner is made with."""
    seen, random = defaultdict(set), Random(0)
    for recipe in proposed:
        for part in parts(recipe):
            seen[part.name].add(part)
    assert seen.keys() == NAMED.keys() - {"sklearn", "mix", "blend", "adjust"}
    for own in seen.values():
        first = min(own, key=lambda part: len(str(part)))
        for _ in range(400 * bool(first.parameters())):
            with suppress(UserError):
                own.add(mutated(first, {"members"}, random))
        for name, declared in (first.parameters() | first.slots()).items():
            values = {getattr(part, name) for part in own} - {""}  # which stands for free text
            assert values == {*declared.allowed} if declared.kind is str else len(values) > 1, (first, name)


def test_structures_grow_past_the_standard_schemes(proposed):
    committees = [recipe for recipe in proposed if is_committee(recipe)]
    assert max(len(transforms(recipe)) for recipe in proposed) > 2
    assert max(len(recipe.members) for recipe in committees) > 3
    assert any(is_committee(member) for recipe in committees for member in recipe.members)
