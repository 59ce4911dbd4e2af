"""Association rules: what the frequent itemsets of some baskets imply."""

import heapq
import math
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from app.learning.exploring.baskets import are_places, baskets_of
from app.learning.exploring.items import indicators, items_of, separators_of
from app.learning.exploring.itemsets import Frequent
from app.learning.exploring.methods import RuleParams
from app.learning.exploring.shapes import AssociationRule, Found, Itemset
from app.learning.exploring.subject import Subject
from app.notices import Notice


class Rule(NamedTuple):
    antecedent: tuple[int, ...]
    consequent: int
    baskets: int
    support: float
    confidence: float
    lift: float
    correlation: float
    redundant: bool


def find(subject: Subject, fit: Callable[..., Frequent]) -> Found:
    params: RuleParams = subject.params
    basket_of = baskets_of(subject)
    separators = separators_of(subject.rows, params.separator)
    names = subject.rows.signature.names
    if params.pooled is None and are_places(subject.rows):
        params = params.model_copy(update={"pooled": True})
        message = "A value was taken as the same item in whichever column it stands. `params.pooled` changes that."
        subject.notices.append(Notice("pooled_items", message))
    subject.screen(spared=names if len(names) == 1 or params.pooled else separators)
    drawn = subject.draw(int(basket_of.max()) + 1, subject.method.sample_rows, "baskets", "The counts are theirs.")
    subject.fitted = np.flatnonzero(np.isin(basket_of, drawn))
    items = items_of(subject.rows.take(subject.fitted), separators, params, subject.plan.preprocessing)
    total = len(drawn)
    present = indicators(np.searchsorted(drawn, basket_of[subject.fitted]), total).T.tocsr() @ items.present
    asked = "min_support" in params.model_fields_set
    least = max(math.ceil(params.min_support * total - 1e-9), 1 if asked else 2)  # Once is no pattern.
    found = fit(present, least, params.max_length)
    rules = list(_rules(found.counts, total, params))
    commonest = heapq.nlargest(params.max_results, found.counts.items(), lambda pair: pair[1])
    best = heapq.nlargest(
        params.max_results, rules, lambda rule: (not rule.redundant, getattr(rule, params.sort_by), rule.baskets)
    )
    findings = {
        "baskets": total,
        "itemset_count": len(found.counts),
        "rule_count": len(rules),
        "itemsets": [
            Itemset(items=[items.names[at] for at in key], count=n, support=n / total) for key, n in commonest
        ],
        "rules": [_named(rule, items.names) for rule in best],
    }
    return Found(findings, notices=tuple(_remarks(subject, separators, found, total, bool(rules))))


def _rules(counts: dict[tuple[int, ...], int], total: int, params: RuleParams) -> Iterator[Rule]:
    for itemset, both in counts.items():
        for at, consequent in enumerate(itemset if len(itemset) > 1 else ()):
            antecedent = itemset[:at] + itemset[at + 1 :]
            left, right = counts[antecedent], counts[consequent,]
            confidence, lift = both / left, both * total / (left * right)
            if confidence >= params.min_confidence and lift >= params.min_lift:
                spread = math.sqrt(left * right * (total - left) * (total - right))
                correlation = (both * total - left * right) / spread if spread else 0
                redundant = any(simpler >= confidence for simpler in _simpler(counts, antecedent, consequent))
                yield Rule(antecedent, consequent, both, both / total, confidence, lift, correlation, redundant)


def _simpler(counts: dict[tuple[int, ...], int], antecedent: tuple[int, ...], consequent: int) -> Iterator[float]:
    """The confidence of each rule that has only some of these conditions."""
    for length in range(1, len(antecedent)):
        for part in combinations(antecedent, length):
            yield counts[tuple(sorted((*part, consequent)))] / counts[part]


def _named(rule: Rule, names: list[str]) -> AssociationRule:
    return AssociationRule(
        antecedent=[names[at] for at in rule.antecedent],
        consequent=[names[rule.consequent]],
        count=rule.baskets,
        support=rule.support,
        confidence=rule.confidence,
        lift=rule.lift,
        correlation=rule.correlation,
        redundant=rule.redundant,
    )


def _remarks(
    subject: Subject, separators: dict[str, str], found: Frequent, total: int, any_rule: bool
) -> Iterator[Notice]:
    for name, mark in separators.items() if subject.params.separator is None else ():
        yield Notice("lists_of_items", f"The cells of {name!r} were read as lists, split at {mark!r}.", (name,))
    if found.raised:
        floors = ", ".join(f"{least / total:.3g} from length {length}" for length, least in found.raised.items())
        yield Notice("support_raised", f"There were too many itemsets, so the least support was raised: to {floors}.")
    if not any_rule:
        advice = (
            "Lower `params.min_support` or `params.min_confidence`. If a basket has several rows, set `params.basket`."
        )
        yield Notice("no_rules", f"No rule was found. {advice}")
