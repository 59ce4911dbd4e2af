"""The arithmetic of fitted models. Importing this package makes every scorer loadable from a bundle."""

from app.inference.scorers.base import Link, Matrix, Scorer
from app.inference.scorers.kernel import Kernel
from app.inference.scorers.linear import Linear
from app.inference.scorers.network import Network
from app.inference.scorers.stock import Stock
from app.inference.scorers.symmetric import SymmetricTrees
from app.inference.scorers.trees import Trees

__all__ = ["Kernel", "Linear", "Link", "Matrix", "Network", "Scorer", "Stock", "SymmetricTrees", "Trees"]
