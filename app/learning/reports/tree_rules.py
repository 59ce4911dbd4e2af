"""A decision tree in the user's own words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.arrays import Floats
from app.inference.encoding import Encoding, Form, Output, Read
from app.inference.scorers import Trees
from app.inference.tasks import Classification
from app.inference.values import Values
from app.learning.reports.anatomy import Anatomy, origins
from app.learning.reports.version_shapes import Branch, Rule, Tree
from app.learning.rows import Rows
from app.tables.columns import ColumnType, Label

MOST_RULES = 100
SHOWN_DEPTH = 4
MOST_LEVELS = 10


def tree_of(anatomy: Anatomy, scorer: Trees, rows: Rows) -> Tree:
    reader = _Reader(anatomy, scorer, rows)
    largest = np.argsort(-scorer.covers, kind="stable")[:MOST_RULES].tolist()
    root = reader.branch(0 if len(scorer.children) else ~0, None, SHOWN_DEPTH)
    return Tree(leaves=len(scorer.covers), rules=[reader.rule(~leaf) for leaf in largest], root=root)


@dataclass(frozen=True)
class _Reader:
    """A node is named as the scorer names it: a split's number, or ~ a leaf's."""

    anatomy: Anatomy
    tree: Trees
    rows: Rows

    def branch(self, node: int, condition: str | None, depth: int) -> Branch:
        below = self.tree.children[node].tolist() if node >= 0 and depth else []
        children = [self.branch(child, self._condition(node, not side), depth - 1) for side, child in enumerate(below)]
        prediction, probability, share = self._answer(node)
        return Branch(
            condition=condition,
            prediction=prediction,
            probability=probability,
            share=share,
            children=children,
            cut_short=node >= 0 and not depth,
        )

    def rule(self, node: int) -> Rule:
        prediction, probability, share = self._answer(node)
        conditions: list[str] = []
        while node in self._parents:
            node, side = self._parents[node]
            conditions.append(self._condition(node, left=not side))
        return Rule(conditions=conditions[::-1], prediction=prediction, probability=probability, share=share)

    @cached_property
    def _parents(self) -> dict[int, tuple[int, int]]:
        return {child: divmod(place, 2) for place, child in enumerate(self.tree.children.ravel().tolist())}

    @cached_property
    def _sums(self) -> Floats:
        """By node, its weight and its weighted outputs. Leaves come last and backwards, so that ~leaf indexes them."""
        tree = self.tree
        leaves = np.column_stack([np.ones(len(tree.leaves)), tree.leaves + tree.bias]) * tree.covers[:, None]
        sums = np.vstack([np.zeros((len(tree.children), leaves.shape[1])), leaves[::-1]])
        for split, (left, right) in reversed(list(enumerate(tree.children.tolist()))):
            sums[split] = sums[left] + sums[right]
        return sums

    @cached_property
    def _columns(self) -> list[tuple[str, Output | None]]:
        features, signature = self.anatomy.features, self.rows.signature
        return list(zip(features.names(signature), origins(features, signature), strict=True))

    def _answer(self, node: int) -> tuple[Label, float | None, float]:
        task, weight = self.rows.task, self._sums[node, 0]
        outputs = self.anatomy.finished(self._sums[[node], 1:] / weight)
        probability = float(outputs[0, task.decide(outputs)[0]]) if isinstance(task, Classification) else None
        return task.predictions(outputs)[0], probability, float(weight / self._sums[0, 0])

    def _condition(self, split: int, left: bool) -> str:
        (name, origin), threshold = self._columns[self.tree.features[split]], float(self.tree.thresholds[split])
        if origin is None:
            return f"{name} {'<=' if left else '>'} {threshold:.7g}"
        item = self.rows.signature.inputs[origin.source]
        if origin.form is Form.MISSING or threshold > origin.high:
            return f"{item.column.name} is {'not ' * left}missing"
        if origin.form is Form.EQUALS:
            sign = name.index(" = ", len(item.column.name))
            return f"{name[:sign]} !={name[sign + 2 :]}" if left else name
        if item.column.type in (ColumnType.CATEGORY, ColumnType.BOOLEAN):
            condition = self._among(origin, split, left)
        else:
            condition = self._beside(name, origin, threshold * origin.scale + origin.shift, left)
        has_gaps = np.isnan(self.rows.values.numbers[:, origin.source]).any()
        return condition + " or missing" * bool(has_gaps and self._go_left(origin, split, [np.nan]) == [left])

    def _among(self, origin: Output, split: int, left: bool) -> str:
        item = self.rows.signature.inputs[origin.source]
        codes = [float(code) for code in range(len(item.levels) or 2)]
        sides = zip(codes, self._go_left(origin, split, codes), strict=True)
        names = [str(item.show(code)) for code, side in sides if side == left]
        more = f" and {len(names) - MOST_LEVELS} more" * (len(names) > MOST_LEVELS)
        if len(names) == 1:
            return f"{item.column.name} = {names[0]}"
        return f"{item.column.name} in {{{', '.join(names[:MOST_LEVELS])}{more}}}"

    def _beside(self, name: str, origin: Output, bound: float, left: bool) -> str:
        column, sign = self.rows.signature.inputs[origin.source].column, "<=" if left else ">"
        if origin.form is Form.INTERPOLATE:
            knots, values = np.split(np.asarray(origin.table), 2)
            bound = float(np.interp(bound, values, knots))
        if origin.read is Read.LOG:
            name = f"{'length of ' * (column.type is ColumnType.TEXT)}{column.name}"
            bound = float(np.sign(bound) * np.expm1(abs(bound)))
        if origin.read is Read.VALUE and column.type is ColumnType.DATETIME:
            return f"{name} {sign} {column.show(float(round(bound)))}"
        return f"{name} {sign} {bound:.7g}"

    def _go_left(self, origin: Output, split: int, inputs: list[float]) -> list[bool]:
        width = len(self.rows.signature.inputs)
        encoded = Encoding.of(width, [origin]).transform(Values(np.repeat(np.array(inputs)[:, None], width, axis=1)))
        sides = np.where(np.isnan(encoded), self.tree.missing_left[split], encoded <= self.tree.thresholds[split])
        return [bool(side) for side in sides[:, 0]]
