from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from app.learning.exploring.itemsets import MOST_OF_A_LENGTH, frequent
from tests.support.exploring import codes, explored
from tests.support.learning import table_of

GOODS = ["beer", "bread", "butter", "jam", "milk", "rye crisps"]
BOUGHT = np.random.default_rng(0).random((150, len(GOODS))) < 0.45
BOUGHT[:, 1] |= BOUGHT[:, 2] | ~BOUGHT.any(axis=1)
BASKETS = [[good for good, bought in zip(GOODS, row, strict=True) if bought] for row in BOUGHT]
LINES = [(number, good) for number, basket in enumerate(BASKETS) for good in basket]
SLOTS = [[[*basket, *[""] * 6][at] for basket in BASKETS] for at in range(6)]
LAYOUTS = {
    "flags": (dict(zip(GOODS, BOUGHT.T.astype(int), strict=True)), {}),
    "lists": ({"order_id": range(150), "goods": [", ".join(basket) for basket in BASKETS]}, {}),
    "own separator": ({"goods": [" / ".join(basket) for basket in BASKETS]}, {"separator": "/"}),
    "lines": (dict(zip(("order_id", "good"), zip(*LINES, strict=True), strict=True)), {}),
    "named basket": (dict(zip(("till", "good"), zip(*LINES * 2, strict=True), strict=True)), {"basket": "till"}),
    "slots": ({f"slot {at}": cells for at, cells in enumerate(SLOTS)}, {}),
    "own slots": (dict(zip("uvwxyz", SLOTS, strict=True)), {"pooled": True}),
    "transactions": (dict(zip(("Transaction", "Item"), zip(*LINES, strict=True), strict=True)), {}),
}


def counted(baskets, least, longest):
    subsets = (subset for basket in baskets for length in range(longest) for subset in combinations(basket, length + 1))
    return {subset: count for subset, count in Counter(subsets).items() if count >= least}


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 99), st.integers(1, 140), st.integers(1, 7), st.integers(1, 20), st.integers(2, 6))
def test_frequent_itemsets_are_those_of_a_brute_force_count(seed, rows, items, least, longest):
    present = np.random.default_rng(seed).random((rows, items)) < 0.6

    found = frequent(csr_array(present), least, longest)

    assert found.counts == counted([np.flatnonzero(row).tolist() for row in present], least, longest)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_baskets_give_the_same_rules_however_they_are_laid_out(layout):
    columns, params = LAYOUTS[layout]

    found = explored(table_of(**columns), "association_rules", params=params | {"min_support": 0.1}).findings

    counts, expected = counted(BASKETS, 15, 4), {}
    for itemset, both in counts.items():
        for then in itemset if len(itemset) > 1 else ():
            condition = tuple(item for item in itemset if item != then)
            confidence, lift = both / counts[condition], both * 150 / (counts[condition] * counts[then,])
            if confidence >= 0.5 and lift >= 1:
                sides = [[set(side) <= set(basket) for basket in BASKETS] for side in (condition, [then])]
                expected[condition, then] = pytest.approx((both / 150, confidence, lift, np.corrcoef(sides)[0, 1]))
    assert found.baskets == 150
    assert {tuple(itemset.items): itemset.count for itemset in found.itemsets} == counts
    assert expected == {
        (tuple(rule.antecedent), *rule.consequent): (rule.support, rule.confidence, rule.lift, rule.correlation)
        for rule in found.rules
    }


def sure_pairs(**columns):
    params = {"max_length": 2, "min_confidence": 1, "min_support": 0.1}
    found = explored(table_of(**columns), "association_rules", params=params).findings
    return found.baskets, {(*rule.antecedent, *rule.consequent) for rule in found.rules}


def test_the_lines_of_invoices_are_gathered_whatever_else_they_hold():
    invoices, goods = zip(*LINES, strict=True)

    baskets, pairs = sure_pairs(InvoiceNo=invoices, good=goods, shop=["north"] * len(LINES))

    assert (baskets, pairs) == (150, {("butter", "bread")})


def test_numbered_products_are_items_and_not_amounts():
    orders, goods = zip(*LINES, strict=True)

    assert sure_pairs(product_id=[101 + GOODS.index(good) for good in goods], order_id=orders)[1] == {("103", "102")}


def test_a_rank_is_no_basket_and_answers_are_not_pooled():
    answers = {"q1": ["low", "high"] * 20, "q2": ["low", "high"] * 19 + ["", ""]}

    assert sure_pairs(order=[1, 2, 3, 4] * 10, **answers)[0] == 40
    assert sure_pairs(**answers)[1] == {("q2 = low", "q1 = low"), ("q2 = high", "q1 = high")}


def test_a_rule_that_a_simpler_one_covers_comes_last():
    rules = explored(table_of(**LAYOUTS["flags"][0]), "association_rules").findings.rules

    with_butter = [rule for rule in rules if "butter" in rule.antecedent and rule.consequent == ["bread"]]
    assert [rule.redundant for rule in with_butter] == [False] + [True] * (len(with_butter) - 1)
    assert [rule.redundant for rule in rules] == sorted(rule.redundant for rule in rules)


def test_categories_ranges_and_words_are_items():
    ages = [20 + row * 7 % 60 for row in range(60)]
    notes = [f"Caller {row} asked about the {'pension' if age > 59 else 'loan'} today" for row, age in enumerate(ages)]
    table = table_of(age=ages, plan=["youth" if age <= 39 else "full" for age in ages], note=notes)

    rules = explored(table, "association_rules", params={"max_length": 2, "min_confidence": 1}).findings.rules

    found = {(*rule.antecedent, *rule.consequent): rule.count for rule in rules}
    assert found["age ≤ 39", "plan = youth"] == found["note has pension", "age > 59"] == 20
    assert found["39 < age ≤ 59", "plan = full"] == 20


def test_too_many_itemsets_raise_the_support_and_those_kept_are_exact():
    present = np.random.default_rng(0).random((64, 160)) < 0.5

    found = frequent(csr_array(present), 1, 2)

    pairs = np.triu(present.T.astype(int) @ present, 1)
    kept = {itemset: count for itemset, count in found.counts.items() if len(itemset) == 2}
    assert len(kept) <= MOST_OF_A_LENGTH
    assert kept == {(a, b): pairs[a, b] for a, b in np.argwhere(pairs >= found.raised[2]).tolist()}


def test_a_sample_takes_whole_baskets():
    found = explored(table_of(**LAYOUTS["lines"][0]), "association_rules", sample_rows=80)

    assert codes(found) == ["grouped_by_id", "sampled"]
    assert found.findings.baskets == 80
    [rule] = [rule for rule in found.findings.rules if (rule.antecedent, rule.consequent) == (["butter"], ["bread"])]
    assert rule.confidence == 1
